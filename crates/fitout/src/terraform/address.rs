//! The address of a resource instance. It is parsed, so that nothing else from a state can get into HCL.

use std::fmt;

use fitout_spec::Escaped;

/// Tells the instances of one block apart.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Key {
    /// From `count`.
    Index(u64),
    /// From `for_each`, as HCL writes it between quotes.
    Name(String),
}

/// `module.NAME` or `TYPE.NAME`, with the key of one instance.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Step {
    /// `module`, or the resource's type.
    pub word: String,
    /// The block's name.
    pub name: String,
    /// `None` for a block with neither `count` nor `for_each`.
    pub key: Option<Key>,
}

/// The module calls from the root down, then the resource.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Address(Vec<Step>);

impl Address {
    /// `None` unless it is the address of a managed resource's instance.
    pub fn parse(mut text: &str) -> Option<Self> {
        let mut steps = Vec::new();
        loop {
            let (word, rest) = identifier(text)?;
            let (name, rest) = identifier(rest.strip_prefix('.')?)?;
            let (key, rest) = match rest.strip_prefix('[') {
                Some(inside) => key(inside).map(|(key, rest)| (Some(key), rest))?,
                None => (None, rest),
            };
            steps.push(Step { word: word.into(), name: name.into(), key });
            if word != "module" {
                return rest.is_empty().then_some(Self(steps));
            }
            text = rest.strip_prefix('.')?;
        }
    }

    /// There is at least one.
    pub fn steps(&self) -> &[Step] {
        &self.0
    }

    /// Such as `aws_iam_role`.
    pub fn resource_type(&self) -> &str {
        self.0.last().map_or("", |step| &step.word)
    }

    /// Without any key, which is all that a `removed` block takes.
    pub fn block(&self) -> String {
        self.0.iter().map(Step::block).collect::<Vec<_>>().join(".")
    }

    /// The root's call of the module that it lies in.
    pub fn outer_module(&self) -> Option<String> {
        (self.0.len() > 1).then(|| self.0[0].block())
    }

    /// Whether `count` would give `other`, an instance of the same block, a lower index once this one is gone.
    pub fn is_counted_before(&self, other: &Self) -> bool {
        let parting = self.0.iter().zip(&other.0).find(|(own, others)| own != others);
        parting.is_some_and(|(own, others)| matches!(own.key, Some(Key::Index(_))) && own.key < others.key)
    }
}

impl Step {
    fn block(&self) -> String {
        format!("{}.{}", self.word, self.name)
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (at, step) in self.0.iter().enumerate() {
            write!(f, "{}{}", if at == 0 { "" } else { "." }, step.block())?;
            match &step.key {
                Some(Key::Index(index)) => write!(f, "[{index}]")?,
                Some(Key::Name(name)) => write!(f, "[\"{name}\"]")?,
                None => {}
            }
        }
        Ok(())
    }
}

fn identifier(text: &str) -> Option<(&str, &str)> {
    let end = text.find(|c: char| !c.is_alphanumeric() && c != '_' && c != '-').unwrap_or(text.len());
    text.starts_with(|c: char| c.is_alphabetic() || c == '_').then(|| text.split_at(end))
}

/// Takes what follows `[`, and gives back what follows `]`.
fn key(text: &str) -> Option<(Key, &str)> {
    let Some(quoted) = text.strip_prefix('"') else {
        let (digits, rest) = text.split_once(']')?;
        return Some((Key::Index(digits.parse().ok()?), rest));
    };
    let (mut name, mut chars) = (String::new(), quoted.chars());
    loop {
        match chars.next()? {
            '"' => break,
            '\\' => name.extend(['\\', chars.next().filter(|c| "nrt\"\\uU".contains(*c))?]),
            c if Escaped(&c.to_string()).to_string() == c.to_string() => name.push(c),
            // What a terminal would obey.
            c => name += &format!("\\U{:08x}", u32::from(c)),
        }
    }
    // Terraform doubles the sign of what would begin a template.
    let plain = name.replace("$${", "").replace("%%{", "");
    let rest = chars.as_str().strip_prefix(']').filter(|_| !plain.contains("${") && !plain.contains("%{"))?;
    Some((Key::Name(name), rest))
}
