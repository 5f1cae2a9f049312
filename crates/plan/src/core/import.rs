//! A stack file that is being written from a live cluster. Each kind adds its own part.

use std::collections::BTreeSet;

use fitout_spec::{Ignore, Stack};

use super::Address;
use super::marks::OtherOwner;
use crate::KindId;
use crate::live::Tags;

/// The file so far.
pub struct Imported {
    /// It is valid after every step.
    pub stack: Stack,
    /// What was not carried over, and why.
    pub skipped: Vec<(String, String)>,
    /// Whether values that may hold secrets go into the file.
    pub(crate) reveal: bool,
    /// The ids of what an entry has taken. What is shared can be adopted only once.
    pub(crate) taken: BTreeSet<String>,
    /// The entry that each live thing has become, for the kinds that are part of it.
    pub(crate) entries: Vec<ImportedEntry>,
}

/// An entry of the file, and the live thing that it stands for.
#[derive(Clone)]
pub(crate) struct ImportedEntry {
    pub kind: KindId,
    pub id: String,
    pub name: String,
}

impl Imported {
    pub(crate) fn skip(&mut self, what: impl Into<String>, reason: impl Into<String>) {
        self.skipped.push((what.into(), reason.into()));
    }

    pub(crate) fn ignore(&mut self, address: &Address, field: &str, reason: &str) {
        self.skip(format!("{address}: {field}"), format!("{reason}, so the file ignores it"));
        match self.stack.ignore.iter_mut().find(|ignore| ignore.resource == address.as_str()) {
            Some(ignore) => ignore.fields.push(field.into()),
            None => self.stack.ignore.push(Ignore { resource: address.to_string(), fields: vec![field.into()] }),
        }
    }

    /// The entries of this kind so far.
    pub(crate) fn entries_of(&self, kind: KindId) -> Vec<ImportedEntry> {
        self.entries.iter().filter(|entry| entry.kind == kind).cloned().collect()
    }

    /// Whether no fitout stack owns it yet.
    pub(crate) fn is_free(&mut self, what: &str, tags: &Tags) -> bool {
        let OtherOwner::Stack(owner) = OtherOwner::of_resource(tags) else { return true };
        self.skip(what, format!("it belongs to {owner}"));
        false
    }

    /// Keeps an edit only if the stack is still valid with it.
    pub(crate) fn add(&mut self, what: &str, edit: impl FnOnce(&mut Stack)) -> bool {
        let mut edited = self.stack.clone();
        edit(&mut edited);
        let problem = edited.validate().iter().next().map(|(path, message)| format!("{path}: {message}"));
        match &problem {
            Some(problem) => self.skip(what, format!("a stack file cannot hold it ({problem})")),
            None => self.stack = edited,
        }
        problem.is_none()
    }
}

/// The tags that a person chose, as opposed to the marks of AWS and of tools.
pub(crate) fn own_tags(tags: &Tags) -> Tags {
    let marks = ["aws:", "fitout:", "eks:", "kubernetes.io/", "k8s.io/", "alpha.eksctl.io/", "eksctl."];
    let chosen = |key: &str| key != "Name" && !marks.iter().any(|prefix| key.starts_with(prefix));
    tags.iter().filter(|(key, _)| chosen(key)).map(|(key, value)| (key.clone(), value.clone())).collect()
}

/// A name for an entry, from one that AWS allowed, and unlike those that are `taken`.
pub(crate) fn entry_name(live: &str, taken: impl Fn(&String) -> bool) -> String {
    let words: Vec<_> = live.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let base: String = words.join("-").to_lowercase().chars().take(40).collect();
    let base = Some(base.trim_end_matches('-')).filter(|base| !base.is_empty()).unwrap_or("entry");
    [base.to_owned()]
        .into_iter()
        .chain((2..).map(|n| format!("{base}-{n}")))
        .find(|name| !taken(name))
        .unwrap_or_default()
}
