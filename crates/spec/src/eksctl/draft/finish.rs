//! From a draft to a valid stack, and the list of what did not make it.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::{Draft, Requirement, Source, is_empty};
use crate::eksctl::{Imported, reasons, variables};
use crate::problem::Step;
use crate::tree::Node;
use crate::{API_VERSION, Errors, Escaped, KeyPath, Problem, load};

impl Draft {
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

    fn drop_incomplete_entries(&mut self) {
        let kept: HashMap<_, _> = self.settings.iter().map(|setting| (&setting.to, &setting.from)).collect();
        let mut gone = Vec::new();
        for Requirement { entry, setting, effect } in &self.requirements {
            let is_met = setting.as_ref().is_some_and(|setting| kept.contains_key(setting));
            if let Some(from) = kept.get(entry).filter(|_| !is_met) {
                self.skipped.push(((*from).clone(), format!("is left out whole, as {effect}")));
                gone.push(entry);
            }
        }
        self.settings.retain(|setting| !gone.iter().any(|entry| setting.to.0.starts_with(&entry.0)));
    }

    /// Free text may mean its `${NAME}`, so it stays. In a script that is the rule, and not worth a word.
    fn note_variables(&mut self) {
        for setting in &self.settings {
            if setting.to.last_key() != "scripts" && variables::are_in(&setting.value) {
                let reason =
                    format!("is carried with what looks like a shell variable; if it is one, {}", variables::FIX);
                self.skipped.push((setting.from.clone(), reason));
            }
        }
    }

    /// Drops and reports whatever keeps the stack from being valid.
    pub(in crate::eksctl) fn finish(mut self, file: &Source) -> Result<Imported, Errors> {
        let stack = loop {
            self.drop_incomplete_entries();
            let (document, places) = self.assemble();
            let (stack, problems) = load::interpret(&Node::from_json(&document, file.node));
            if problems.is_empty() {
                break stack;
            }
            let (mut dropped, mut fatal) = (Vec::new(), Vec::new());
            for (path, message) in problems.iter() {
                let hint =
                    if variables::are_in_text(message) { format!("; {}", variables::FIX) } else { String::new() };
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
        self.note_variables();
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
        if self.taken.contains(&source.path) || (is_empty(source.node) && reasons::is_known(source.path.last_key())) {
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
