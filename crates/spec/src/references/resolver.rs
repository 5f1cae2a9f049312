//! Replaces each reference in a tree by its value. It works on parsed data, so a value can add no key and end no
//! string, and what it has put in it never scans again.

use std::collections::{BTreeMap, BTreeSet};

use super::{ClusterFacts, OPENING, OutputReference, cluster};
use crate::check::is_like;
use crate::problem::{MAX_PROBLEMS, shortened};
use crate::tree::{self, Kind, MAX_DEPTH, Node, Weight};
use crate::{KeyPath, Problem, free_form, nearest, partition};

/// How many variables may refer to one another in a row.
const MAX_CHAIN: usize = 32;

/// A piece of a value.
enum Piece<'t> {
    Text(&'t str),
    Reference(&'t str),
}

/// `None` if a reference is not closed.
fn pieces(mut text: &str) -> Option<Vec<Piece<'_>>> {
    let mut found = Vec::new();
    while let Some((before, after)) = text.split_once(OPENING) {
        if let Some(before) = before.strip_suffix('$') {
            found.extend([Piece::Text(before), Piece::Text(OPENING)]);
            text = after;
        } else {
            let (name, rest) = after.split_once("}}")?;
            found.extend([Piece::Text(before), Piece::Reference(name.trim())]);
            text = rest;
        }
    }
    found.push(Piece::Text(text));
    found.retain(|piece| !matches!(piece, Piece::Text("")));
    Some(found)
}

/// Whether the loader reads a string at this place as a document.
fn holds_document(at: &KeyPath) -> bool {
    let parts = at.parts();
    let keys: Vec<_> = parts.iter().map(String::as_str).collect();
    !["vars", "manifests", "charts"].contains(&keys[0])
        && matches!(
            keys[..],
            ["fileSystems", _, "policy"]
                | ["addons", _, "configurationValues"]
                | ["roles", _, "policy" | "trust"]
                | ["roles", _, "inlinePolicies" | "extraTrust", _]
                | [.., "role" | "nodeRole", "policy"]
                | [.., "role" | "nodeRole", "inlinePolicies" | "extraTrust", _]
        )
}

pub(crate) struct Resolver<'a> {
    root: &'a Node,
    /// The files that are read as `fitout/v2`.
    pub with_references: BTreeSet<String>,
    facts: Option<&'a ClusterFacts>,
    /// The variables and keys of `cluster` so far; `None` for one that has a fault.
    resolved: BTreeMap<String, Option<Node>>,
    /// Those that are being resolved.
    open: Vec<String>,
    /// Of all that has been put in.
    weight: Weight,
    pub outputs: Vec<OutputReference>,
    pub unknown_facts: BTreeSet<&'static str>,
    pub errors: Vec<Problem>,
    pub warnings: Vec<Problem>,
}

impl<'a> Resolver<'a> {
    pub fn new(root: &'a Node, with_references: BTreeSet<String>, facts: Option<&'a ClusterFacts>) -> Self {
        let (resolved, open, weight, outputs, unknown_facts, errors, warnings) = Default::default();
        Self { root, with_references, facts, resolved, open, weight, outputs, unknown_facts, errors, warnings }
    }

    pub fn refuse<T>(&mut self, node: &Node, at: &KeyPath, message: impl Into<String>) -> Option<T> {
        if self.errors.len() < MAX_PROBLEMS {
            self.errors.push(Problem::new(node.location(), at, message));
        }
        None
    }

    /// The node with every reference in it resolved. One that has a fault stays as it is written.
    pub fn tree(&mut self, node: &Node, at: &KeyPath) -> Node {
        self.within(node, at, self.with_references.contains(node.file()))
    }

    fn within(&mut self, node: &Node, at: &KeyPath, has_references: bool) -> Node {
        // A document that is read out of a string has no file of its own.
        let has_references =
            if node.file().is_empty() { has_references } else { self.with_references.contains(node.file()) };
        match &node.kind {
            Kind::List(items) => {
                let each =
                    items.iter().enumerate().map(|(index, it)| self.within(it, &at.index(index), has_references));
                node.with(Kind::List(each.collect::<Vec<_>>().into()))
            }
            Kind::Map(entries) => {
                let mut resolved = BTreeMap::new();
                for (key, child) in entries.iter() {
                    let at = at.key(key);
                    let is_read = self.with_references.contains(child.file()) || child.file().is_empty();
                    let key = if is_read && key.contains(OPENING) { self.key(key, child, &at) } else { key.clone() };
                    resolved.insert(key, self.within(child, &at, has_references));
                }
                node.with(Kind::Map(resolved.into()))
            }
            Kind::Scalar { text, .. } if !text.contains(OPENING) => node.clone(),
            Kind::Scalar { text, .. } if has_references => self.value(node, text, at).unwrap_or_else(|| node.clone()),
            Kind::Scalar { .. } => {
                let message = "`${{` is text in `fitout/v1`. For a reference, write `apiVersion: fitout/v2`";
                self.warnings.push(Problem::new(node.location(), at, message));
                node.clone()
            }
        }
    }

    fn key(&mut self, key: &str, node: &Node, at: &KeyPath) -> String {
        if pieces(key).is_none_or(|pieces| pieces.iter().any(|piece| matches!(piece, Piece::Reference(_)))) {
            self.refuse::<()>(
                node,
                at,
                "a reference can stand in a value, and not in a key. For the text, write `$${{`",
            );
        }
        key.replace(&format!("${OPENING}"), OPENING)
    }

    fn value(&mut self, node: &Node, text: &str, at: &KeyPath) -> Option<Node> {
        let Some(pieces) = pieces(text) else {
            return self.refuse(node, at, "a reference lacks its `}}`. For the text `${{`, write `$${{`");
        };
        if let [Piece::Reference(name)] = pieces[..] {
            return self.reference(name, node, at).map(|found| node.with(found.kind));
        }
        if holds_document(at) {
            let document = free_form::document(node, &mut self.weight);
            let document = document.map_or_else(|message| self.refuse(node, at, message), Some)?;
            let earlier = self.errors.len();
            let resolved = self.within(&document, at, true);
            for problem in self.errors[earlier..].iter_mut().filter(|problem| problem.file.is_empty()) {
                *problem = Problem::new(node.location(), at, &*problem.message);
            }
            return Some(placed_at(&resolved, node));
        }
        let mut joined = String::new();
        for piece in pieces {
            match piece {
                Piece::Text(text) => joined += text,
                Piece::Reference(name) => match self.reference(name, node, at)?.text() {
                    Some(text) => joined += text,
                    None => {
                        let message = format!("`{name}` is a list or a map, so it has to stand alone in a value");
                        return self.refuse(node, at, message);
                    }
                },
            }
        }
        Some(node.with_text(&joined))
    }

    fn reference(&mut self, name: &str, node: &Node, at: &KeyPath) -> Option<Node> {
        if self.weight.is_over_limit() {
            return None;
        }
        let found = if let Some(variable) = name.strip_prefix("vars.") {
            self.variable(variable, node, at)
        } else if let Some(field) = name.strip_prefix("cluster.") {
            self.cluster_field(field, node, at)
        } else if let Some((address, output)) =
            name.rsplit_once('.').filter(|_| is_like!(r"[A-Z][\w.-]*(/[^/\s]+)+\.\w+", name))
        {
            let reference = OutputReference::new(address, output);
            let found = node.with_text(&reference.stand_in);
            if !self.outputs.contains(&reference) {
                self.outputs.push(reference);
            }
            Some(found)
        } else {
            let message = format!(
                "`{}` is not `vars.NAME`, `cluster.FIELD` or an output such as `FileSystem/shared.arn`. For the text \
                 `${{{{`, write `$${{{{`",
                shortened(name)
            );
            self.refuse(node, at, message)
        }?;
        if found.measure(&mut self.weight) + at.0.len() > MAX_DEPTH {
            return self.refuse(
                node,
                at,
                format!("with `{name}` put in, the file is nested deeper than {MAX_DEPTH} levels"),
            );
        }
        if self.weight.is_over_limit() {
            return self.refuse(node, at, format!("with its references put in, the file passes {}", tree::limit()));
        }
        Some(found)
    }

    fn variable(&mut self, name: &str, node: &Node, at: &KeyPath) -> Option<Node> {
        let variables = self.root.get("vars").and_then(Node::map);
        if variables.is_some_and(|variables| variables.contains_key(name)) {
            return self.value_in_file("vars", name, node, at);
        }
        let names: Vec<_> = variables.into_iter().flat_map(BTreeMap::keys).map(String::as_str).collect();
        let fix = nearest(name, &names).map_or("add it there".into(), |meant| format!("did you mean `{meant}`?"));
        self.refuse(node, at, format!("`vars` has no `{}`; {fix}", shortened(name)))
    }

    /// The value of a key in one of the file's top-level maps.
    fn value_in_file(&mut self, section: &str, key: &str, node: &Node, at: &KeyPath) -> Option<Node> {
        let name = format!("{section}.{key}");
        if let Some(start) = self.open.iter().position(|open| *open == name) {
            let circle = [&self.open[start..], &[name]].concat().join(" -> ");
            return self.refuse(node, at, format!("these refer to each other in a circle: {circle}"));
        }
        if self.open.len() >= MAX_CHAIN {
            return self.refuse(node, at, format!("more than {MAX_CHAIN} variables refer to one another in a row"));
        }
        let Some(written) = self.root.get(section).and_then(|map| map.get(key)).filter(|it| !it.is_null()) else {
            return self.refuse(node, at, format!("`{name}` has no value; give it one, or `\"\"` for no text"));
        };
        if !self.resolved.contains_key(&name) {
            let earlier = self.errors.len();
            self.open.push(name.clone());
            let value = self.tree(written, &[section, key].into());
            self.open.pop();
            self.resolved.insert(name.clone(), (self.errors.len() == earlier).then_some(value));
        }
        self.resolved[&name].clone()
    }

    fn cluster_field(&mut self, field: &str, node: &Node, at: &KeyPath) -> Option<Node> {
        let is_written = self.root.get("cluster").and_then(|cluster| cluster.get(field)).is_some();
        let mut text_of = |field: &str| Some(self.cluster_field(field, node, at)?.text()?.to_owned());
        let text = match field {
            "name" | "region" => self.value_in_file("cluster", field, node, at)?.text()?.to_owned(),
            "accountId" if is_written => self.value_in_file("cluster", field, node, at)?.text()?.to_owned(),
            "partition" => partition::of(&text_of("region")?).name.into(),
            "arn" => {
                let [partition, region, account, name] = ["partition", "region", "accountId", "name"].map(text_of);
                format!("arn:{}:eks:{}:{}:cluster/{}", partition?, region?, account?, name?)
            }
            _ => self.live_fact(field, node, at)?,
        };
        Some(node.with_text(&text))
    }

    fn live_fact(&mut self, field: &str, node: &Node, at: &KeyPath) -> Option<String> {
        let Some((field, stand_in)) = cluster::LIVE.into_iter().find(|(name, _)| *name == field) else {
            let fields: Vec<_> = cluster::DERIVED.into_iter().chain(cluster::LIVE.map(|(name, _)| name)).collect();
            let fix = nearest(field, &fields)
                .map_or_else(|| format!("it has {}", fields.join(", ")), |meant| format!("did you mean `{meant}`?"));
            return self.refuse(node, at, format!("`cluster` has no field `{}`; {fix}", shortened(field)));
        };
        match self.facts.and_then(|facts| facts.by_field().find(|(name, _)| *name == field)) {
            Some((_, "")) => self.refuse(node, at, format!("EKS gives no `{field}` for this cluster")),
            Some((_, value)) => Some(value.into()),
            None => {
                self.unknown_facts.insert(field);
                Some(stand_in.into())
            }
        }
    }
}

/// A copy of a document that was read out of the string `origin`, with all of it placed there.
fn placed_at(node: &Node, origin: &Node) -> Node {
    origin.with(match &node.kind {
        Kind::List(items) => Kind::List(Vec::from_iter(items.iter().map(|item| placed_at(item, origin))).into()),
        Kind::Map(entries) => {
            Kind::Map(BTreeMap::from_iter(entries.iter().map(|(key, it)| (key.clone(), placed_at(it, origin)))).into())
        }
        scalar => scalar.clone(),
    })
}
