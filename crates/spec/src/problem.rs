//! What is wrong with a file, and where.

use std::fmt::{self, Display};

use serde::Serialize;

use crate::Escaped;

/// Past this many, a file is not worth more time.
pub(crate) const MAX_PROBLEMS: usize = 1000;

/// One step into a file.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Step {
    Key(String),
    Index(usize),
    /// The list item with this text, for lists that are read into sets.
    Item(String),
}

/// The way to a value, such as `nodeGroups.main.taints[0].key`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct KeyPath(pub(crate) Vec<Step>);

impl KeyPath {
    fn then(&self, step: Step) -> Self {
        Self(self.0.iter().cloned().chain([step]).collect())
    }

    pub(crate) fn last_key(&self) -> &str {
        if let Some(Step::Key(key)) = self.0.last() { key } else { "" }
    }

    /// Its keys and indices, as text.
    pub fn parts(&self) -> Vec<String> {
        let part = |step: &Step| match step {
            Step::Key(text) | Step::Item(text) => text.clone(),
            Step::Index(index) => index.to_string(),
        };
        self.0.iter().map(part).collect()
    }

    /// The value under a key of this map.
    pub fn key(&self, key: &str) -> Self {
        self.then(Step::Key(key.to_owned()))
    }

    /// An item of this list, counted from 0.
    pub fn index(&self, index: usize) -> Self {
        self.then(Step::Index(index))
    }

    /// The item of this list that has the given text.
    pub fn item(&self, text: &str) -> Self {
        self.then(Step::Item(text.to_owned()))
    }
}

impl<S: AsRef<str>> From<&[S]> for KeyPath {
    fn from(keys: &[S]) -> Self {
        Self(keys.iter().map(|key| Step::Key(key.as_ref().to_owned())).collect())
    }
}

impl<S: AsRef<str>, const N: usize> From<[S; N]> for KeyPath {
    fn from(keys: [S; N]) -> Self {
        keys.as_slice().into()
    }
}

impl<S: AsRef<str>, const N: usize> From<&[S; N]> for KeyPath {
    fn from(keys: &[S; N]) -> Self {
        keys.as_slice().into()
    }
}

impl From<&KeyPath> for KeyPath {
    fn from(path: &KeyPath) -> Self {
        path.clone()
    }
}

impl Display for KeyPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (position, step) in self.0.iter().enumerate() {
            match step {
                Step::Key(key) if position == 0 => f.write_str(&shortened(key))?,
                Step::Key(key) => write!(f, ".{}", shortened(key))?,
                Step::Index(index) => write!(f, "[{index}]")?,
                Step::Item(_) => {}
            }
        }
        Ok(())
    }
}

/// Problems that validation has found and the loader has yet to locate.
#[derive(Clone, Debug, Default)]
pub struct Problems {
    pub(crate) errors: Vec<(KeyPath, String)>,
    pub(crate) warnings: Vec<(KeyPath, String)>,
}

impl Problems {
    /// Records an error. If the file lacks the path, the error is shown at the nearest parent that it has.
    pub fn add(&mut self, path: impl Into<KeyPath>, message: impl Into<String>) {
        if !self.is_full() {
            self.errors.push((path.into(), message.into()));
        }
    }

    pub(crate) fn is_full(&self) -> bool {
        self.errors.len() >= MAX_PROBLEMS
    }

    /// Records something that works but is probably not meant.
    pub fn warn(&mut self, path: impl Into<KeyPath>, message: impl Into<String>) {
        self.warnings.push((path.into(), message.into()));
    }

    /// Whether there is no error.
    pub fn is_empty(&self) -> bool {
        self.errors.is_empty()
    }

    /// Each error's path and message.
    pub fn iter(&self) -> impl Iterator<Item = (&KeyPath, &str)> {
        self.errors.iter().map(|(path, message)| (path, message.as_str()))
    }
}

/// A place in a file. Lines and columns count from 1.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Location {
    /// As the user named it.
    pub file: String,
    /// From 1.
    pub line: usize,
    /// From 1.
    pub column: usize,
}

impl Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}", Escaped(&self.file), self.line, self.column)
    }
}

/// One located error or warning.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Problem {
    /// As the user named it.
    pub file: String,
    /// From 1.
    pub line: usize,
    /// From 1.
    pub column: usize,
    /// Empty when the problem is with the file as a whole.
    pub path: String,
    /// The cause and the fix.
    pub message: String,
}

impl Problem {
    /// About the key with this path, which stands at this place.
    pub fn new(at: Location, path: &KeyPath, message: impl Into<String>) -> Self {
        Self { file: at.file, line: at.line, column: at.column, path: path.to_string(), message: message.into() }
    }
}

impl Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}: ", Escaped(&self.file), self.line, self.column)?;
        if !self.path.is_empty() {
            write!(f, "{}: ", Escaped(&self.path))?;
        }
        Escaped(&self.message).fmt(f)
    }
}

/// Every problem that keeps a file from loading, in the order of the file. It prints one a line.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Errors(pub Vec<Problem>);

impl Errors {
    pub(crate) fn sorted(mut problems: Vec<Problem>) -> Self {
        problems.sort();
        problems.dedup();
        Self(problems)
    }

    /// A problem with a file as a whole.
    /// One problem, of a file as a whole.
    pub fn of_file(file: &str, message: impl Into<String>) -> Self {
        Self(vec![Problem::new(Location { file: file.to_owned(), line: 1, column: 1 }, &KeyPath::default(), message)])
    }
}

impl Display for Errors {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.iter().map(Problem::to_string).collect::<Vec<_>>().join("\n"))
    }
}

impl std::error::Error for Errors {}

/// A user's text, cut to a length that suits a message.
pub(crate) fn shortened(text: &str) -> String {
    match text.char_indices().nth(100) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text.to_owned(),
    }
}
