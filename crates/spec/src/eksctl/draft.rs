//! A stack under construction that remembers where each setting came from, so that none is lost unreported.

mod finish;

use std::collections::HashSet;

use serde_json::{Value, json};

use crate::tree::Node;
use crate::{KeyPath, free_form, shape};

/// A value in the eksctl file.
#[derive(Clone)]
pub(super) struct Source<'a> {
    pub(super) node: &'a Node,
    pub(super) path: KeyPath,
}

impl Source<'_> {
    pub(super) fn text(&self) -> &str {
        self.node.text().unwrap_or_default()
    }

    /// The text under a key, without taking responsibility for it.
    pub(super) fn text_of(&self, key: &str) -> &str {
        self.node.get(key).filter(|node| !node.is_null()).and_then(Node::text).unwrap_or_default()
    }

    /// Whether the key holds anything. To eksctl an empty value is an absent one, and its `--dry-run` writes many.
    pub(super) fn gives(&self, key: &str) -> bool {
        self.node.get(key).is_some_and(|node| !is_empty(node))
    }

    /// The value as text throughout. The loader gives it its type.
    pub(super) fn value(&self) -> Value {
        free_form::textual(self.node)
    }
}

fn is_empty(node: &Node) -> bool {
    node.is_null()
        || node.text() == Some("")
        || node.list().is_some_and(<[_]>::is_empty)
        || node.map().is_some_and(|entries| entries.is_empty())
}

/// An entry that must not be in the stack without one of its settings.
struct Requirement {
    entry: KeyPath,
    /// `None` for what no stack file can say.
    setting: Option<KeyPath>,
    /// What would happen otherwise.
    effect: &'static str,
}

/// The least that is kept or dropped as one. A policy is a single setting, as dropping a part could widen it.
struct Setting {
    from: KeyPath,
    to: KeyPath,
    value: Value,
    is_list_item: bool,
}

#[derive(Default)]
pub(super) struct Draft {
    settings: Vec<Setting>,
    skipped: Vec<(KeyPath, String)>,
    /// Paths that are accounted for, with everything under them.
    taken: HashSet<KeyPath>,
    /// Paths whose children are accounted for one by one.
    entered: HashSet<KeyPath>,
    /// Paths in the stack at or under which something is set.
    targets: HashSet<KeyPath>,
    requirements: Vec<Requirement>,
}

impl Draft {
    /// Looks at a key. Unless it is then taken, what it holds is reported as skipped.
    pub(super) fn get<'a>(&mut self, parent: &Source<'a>, key: &str) -> Option<Source<'a>> {
        let entries = parent.node.map()?;
        self.entered.insert(parent.path.clone());
        let child = Source { node: entries.get(key)?, path: parent.path.key(key) };
        if child.node.is_null() {
            self.taken.insert(child.path);
            return None;
        }
        Some(child)
    }

    /// Looks at a key and takes responsibility for it.
    pub(super) fn take<'a>(&mut self, parent: &Source<'a>, key: &str) -> Option<Source<'a>> {
        self.get(parent, key).inspect(|child| self.accept(child))
    }

    /// Takes a key, and returns it unless it is empty.
    pub(super) fn given<'a>(&mut self, parent: &Source<'a>, key: &str) -> Option<Source<'a>> {
        self.take(parent, key).filter(|source| !is_empty(source.node))
    }

    pub(super) fn accept(&mut self, source: &Source) {
        self.taken.insert(source.path.clone());
    }

    pub(super) fn skip(&mut self, source: &Source, reason: impl Into<String>) {
        self.accept(source);
        self.note(source.path.clone(), reason);
    }

    pub(super) fn note(&mut self, path: KeyPath, reason: impl Into<String>) {
        self.skipped.push((path, reason.into()));
    }

    pub(super) fn flag<'a>(&mut self, parent: &Source<'a>, key: &str) -> Option<(Source<'a>, bool)> {
        let source = self.take(parent, key)?;
        let value = shape::boolean(source.text());
        if value.is_none() {
            self.skip(&source, "is neither `true` nor `false`");
        }
        value.map(|value| (source, value))
    }

    /// The flag, if it is set to true.
    pub(super) fn switched_on<'a>(&mut self, parent: &Source<'a>, key: &str) -> Option<Source<'a>> {
        self.flag(parent, key).and_then(|(source, on)| on.then_some(source))
    }

    /// Takes a flag of which a stack can only be `usual`, and lists its other value.
    pub(super) fn only_if(&mut self, parent: &Source, key: &str, usual: bool, reason: &str) {
        if let Some((source, _)) = self.flag(parent, key).filter(|(_, value)| *value != usual) {
            self.skip(&source, reason);
        }
    }

    pub(super) fn items<'a>(&mut self, parent: &Source<'a>, key: &str) -> Vec<Source<'a>> {
        let Some(list) = self.get(parent, key) else { return Vec::new() };
        let Some(items) = list.node.list() else {
            self.skip(&list, "is not a list");
            return Vec::new();
        };
        self.entered.insert(list.path.clone());
        items.iter().enumerate().map(|(index, node)| Source { node, path: list.path.index(index) }).collect()
    }

    pub(super) fn members<'a>(&mut self, parent: &Source<'a>, key: &str) -> Vec<(&'a str, Source<'a>)> {
        let Some(map) = self.get(parent, key) else { return Vec::new() };
        let Some(entries) = map.node.map() else {
            self.skip(&map, "is not a map");
            return Vec::new();
        };
        self.entered.insert(map.path.clone());
        entries.iter().map(|(key, node)| (key.as_str(), Source { node, path: map.path.key(key) })).collect()
    }

    pub(super) fn has(&self, to: &KeyPath) -> bool {
        self.targets.contains(to)
    }

    fn aim_at(&mut self, to: &KeyPath) {
        self.targets.extend((1..=to.0.len()).map(|length| KeyPath(to.0[..length].to_vec())));
    }

    pub(super) fn set(&mut self, from: &Source, to: KeyPath, value: impl Into<Value>) {
        self.aim_at(&to);
        self.settings.push(Setting { from: from.path.clone(), to, value: value.into(), is_list_item: false });
    }

    pub(super) fn push(&mut self, from: &Source, to: KeyPath, value: impl Into<Value>) {
        self.aim_at(&to);
        self.settings.push(Setting { from: from.path.clone(), to, value: value.into(), is_list_item: true });
    }

    /// Starts an entry, unless an earlier one has its name.
    pub(super) fn entry(&mut self, from: &Source, to: &KeyPath) -> bool {
        let is_new = !self.has(to);
        if is_new {
            self.set(from, to.clone(), json!({}));
        } else {
            self.skip(from, format!("an earlier item already became {to}"));
        }
        is_new
    }

    /// Keeps the entry only if the setting is kept too.
    pub(super) fn require(&mut self, entry: &KeyPath, setting: KeyPath, effect: &'static str) {
        self.requirements.push(Requirement { entry: entry.clone(), setting: Some(setting), effect });
    }

    /// Leaves the entry out, with all that is set under it.
    pub(super) fn withdraw(&mut self, entry: &KeyPath, effect: &'static str) {
        self.requirements.push(Requirement { entry: entry.clone(), setting: None, effect });
    }

    /// A free and valid entry name that resembles `wanted`.
    pub(super) fn entry_path(&self, section: &str, wanted: &str) -> KeyPath {
        let plain = wanted.chars().map(|c| if c.is_ascii_alphanumeric() || c == '_' { c } else { '-' }).take(56);
        let plain = plain.collect::<String>().to_lowercase();
        let stem = Some(plain.trim_matches(['-', '_'])).filter(|stem| !stem.is_empty()).unwrap_or("imported");
        let path = KeyPath::from([section, stem]);
        if self.has(&path) { [section, &format!("{stem}-{}", self.settings.len())].into() } else { path }
    }

    /// Carries keys over under new names.
    pub(super) fn copy_all(&mut self, parent: &Source, to: &KeyPath, keys: &[(&str, &str)]) {
        for (theirs, ours) in keys {
            if let Some(source) = self.given(parent, theirs) {
                self.set(&source, to.key(ours), source.value());
            }
        }
    }

    pub(super) fn copy_items(&mut self, parent: &Source, key: &str, to: &KeyPath) {
        for item in self.items(parent, key) {
            self.accept(&item);
            self.push(&item, to.clone(), item.value());
        }
    }

    pub(super) fn copy_members(&mut self, parent: &Source, key: &str, to: &KeyPath) {
        for (name, member) in self.members(parent, key) {
            self.accept(&member);
            self.set(&member, to.key(name), member.value());
        }
    }
}
