//! A stack under construction that remembers where each setting came from, so that none is lost unreported.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::{Imported, reasons};
use crate::problem::Step;
use crate::tree::Node;
use crate::{API_VERSION, Errors, Escaped, KeyPath, Problem, free_form, load, shape};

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

    /// The value as text throughout. The loader gives it its type.
    pub(super) fn value(&self) -> Value {
        free_form::textual(self.node)
    }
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
    targets: HashSet<KeyPath>,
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

    pub(super) fn set(&mut self, from: &Source, to: KeyPath, value: impl Into<Value>) {
        self.targets.insert(to.clone());
        self.settings.push(Setting { from: from.path.clone(), to, value: value.into(), is_list_item: false });
    }

    pub(super) fn push(&mut self, from: &Source, to: KeyPath, value: impl Into<Value>) {
        self.targets.insert(to.clone());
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
            if let Some(source) = self.take(parent, theirs).filter(|source| source.node.text() != Some("")) {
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

    /// The stack file so far, and where each setting stands in it.
    fn assemble(&self) -> (Value, Vec<KeyPath>) {
        let mut document = json!({"apiVersion": API_VERSION, "cluster": {}});
        let mut places = Vec::new();
        for setting in &self.settings {
            let keys = setting.to.0.iter().filter_map(|step| if let Step::Key(key) = step { Some(key) } else { None });
            let slot = keys.fold(&mut document, |parent, key| &mut parent[key]);
            if setting.is_list_item {
                let mut items = slot.take().as_array_mut().map(std::mem::take).unwrap_or_default();
                places.push(setting.to.index(items.len()));
                items.push(setting.value.clone());
                *slot = items.into();
            } else {
                places.push(setting.to.clone());
                *slot = setting.value.clone();
            }
        }
        (document, places)
    }

    /// The settings to blame for a problem: those at or under its path, or else the closest above.
    fn culprits(&self, places: &[KeyPath], problem: &KeyPath) -> Vec<usize> {
        let under = |index: &usize| match problem.0.split_last() {
            Some((Step::Item(text), list)) => {
                self.settings[*index].to.0 == list && self.settings[*index].value == *text
            }
            _ => places[*index].0.starts_with(&problem.0),
        };
        let found: Vec<_> = (0..places.len()).filter(under).collect();
        if !found.is_empty() {
            return found;
        }
        let above = (0..places.len()).filter(|index| problem.0.starts_with(&places[*index].0));
        above.max_by_key(|index| places[*index].0.len()).into_iter().collect()
    }

    /// Drops and reports whatever keeps the stack from being valid.
    pub(super) fn finish(mut self, file: &Source) -> Result<Imported, Errors> {
        let stack = loop {
            let (document, places) = self.assemble();
            let (stack, problems) = load::interpret(&Node::from_json(&document, file.node));
            if problems.is_empty() {
                break stack;
            }
            let (mut dropped, mut fatal) = (Vec::new(), Vec::new());
            for (path, message) in problems.iter() {
                let hint = if message.contains("${") {
                    "; fill in the variables first, with envsubst for example"
                } else {
                    ""
                };
                let culprits = self.culprits(&places, path);
                let essential = ["name", "region"].into_iter().find(|key| *path == ["cluster", key].into());
                if essential.is_some() || culprits.is_empty() || path.0.is_empty() {
                    let at = essential.map(|key| KeyPath::from(["metadata", key])).unwrap_or_default();
                    fatal.push(Problem::new(file.node.nearest(&at).location(), &at, format!("{message}{hint}")));
                }
                for index in culprits {
                    self.note(self.settings[index].from.clone(), format!("{path}: {message}{hint}"));
                    dropped.push(&places[index]);
                }
            }
            if !fatal.is_empty() {
                return Err(Errors::sorted(fatal));
            }
            let mut kept = places.iter().map(|place| !dropped.iter().any(|gone| place.0.starts_with(&gone.0)));
            self.settings.retain(|_| kept.next().unwrap_or(true));
        };
        self.sweep(file);
        self.skipped.sort_by_cached_key(|(path, _)| file.node.nearest(path).location());
        let printable = |text: &str| Escaped(text).to_string();
        let mut skipped: Vec<_> =
            self.skipped.iter().map(|(path, reason)| (printable(&path.to_string()), printable(reason))).collect();
        skipped.dedup();
        Ok(Imported { stack, skipped })
    }

    /// Reports everything that nothing took.
    fn sweep(&mut self, source: &Source) {
        if self.taken.contains(&source.path) {
            return;
        }
        if !self.entered.contains(&source.path) {
            return self.skip(source, reasons::left_out(source.path.last_key()));
        }
        for (key, node) in source.node.map().into_iter().flatten() {
            self.sweep(&Source { node, path: source.path.key(key) });
        }
        for (index, node) in source.node.list().into_iter().flatten().enumerate() {
            self.sweep(&Source { node, path: source.path.index(index) });
        }
    }
}
