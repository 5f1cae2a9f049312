//! YAML as it was typed: untyped scalars, each with its place.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use serde_json::Value;
use serde_saphyr::granit_parser::{Event, Marker, Parser, ScalarStyle, Span, Tag};

use crate::problem::{Step, shortened};
use crate::{Errors, KeyPath, Location, Problem};

/// The most bytes in a file, and the most text that its aliases may expand to.
pub(crate) const MAX_BYTES: usize = 4 << 20;
pub(crate) const MAX_DEPTH: usize = 64;
const QUOTE_REFERENCE: &str = "inside `{ }` or `[ ]`, a value with `${{` needs quotes";
const MAX_KEY_BYTES: usize = 1024;
const MAX_VALUES: usize = 200_000;

#[derive(Clone, Debug)]
pub(crate) struct Node {
    file: Arc<str>,
    /// For the value of a map entry, this is where its key stands.
    line_and_column: (usize, usize),
    pub(crate) kind: Kind,
}

/// Aliases share their anchor's content.
#[derive(Clone, Debug)]
pub(crate) enum Kind {
    Scalar { text: Arc<str>, quoted: bool },
    List(Arc<Vec<Node>>),
    Map(Arc<BTreeMap<String, Node>>),
}

impl Node {
    /// A value that was built in code, placed where `origin` is.
    pub(crate) fn from_json(value: &Value, origin: &Node) -> Self {
        let kind = match value {
            Value::String(text) => Kind::Scalar { text: text.as_str().into(), quoted: true },
            Value::Array(items) => {
                Kind::List(Arc::new(items.iter().map(|item| Self::from_json(item, origin)).collect()))
            }
            Value::Object(fields) => Kind::Map(Arc::new(
                fields.iter().map(|(key, field)| (key.clone(), Self::from_json(field, origin))).collect(),
            )),
            other => Kind::Scalar { text: other.to_string().into(), quoted: false },
        };
        Self { kind, ..origin.clone() }
    }

    /// Other content, in this node's place.
    pub(crate) fn with(&self, kind: Kind) -> Self {
        Self { kind, file: self.file.clone(), line_and_column: self.line_and_column }
    }

    /// Text that is never read as a number or a null, in this node's place.
    pub(crate) fn with_text(&self, text: &str) -> Self {
        self.with(Kind::Scalar { text: text.into(), quoted: true })
    }

    /// The file in which it is written.
    pub(crate) fn file(&self) -> &str {
        &self.file
    }

    /// How much it holds, and how deep it is.
    pub(crate) fn measure(&self, total: &mut Weight) -> usize {
        total.values += 1;
        let deepest = |children: &mut dyn Iterator<Item = &Node>, total: &mut Weight| {
            1 + children.map(|child| child.measure(total)).max().unwrap_or(0)
        };
        match &self.kind {
            Kind::Scalar { text, .. } => {
                total.bytes += text.len();
                0
            }
            Kind::List(items) => deepest(&mut items.iter(), total),
            Kind::Map(entries) => deepest(&mut entries.values(), total),
        }
    }

    pub(crate) fn location(&self) -> Location {
        Location { file: self.file.to_string(), line: self.line_and_column.0, column: self.line_and_column.1 }
    }

    pub(crate) fn text(&self) -> Option<&str> {
        if let Kind::Scalar { text, .. } = &self.kind { Some(text) } else { None }
    }

    pub(crate) fn list(&self) -> Option<&[Node]> {
        if let Kind::List(items) = &self.kind { Some(items) } else { None }
    }

    pub(crate) fn map(&self) -> Option<&BTreeMap<String, Node>> {
        if let Kind::Map(entries) = &self.kind { Some(entries) } else { None }
    }

    pub(crate) fn map_mut(&mut self) -> Option<&mut BTreeMap<String, Node>> {
        if let Kind::Map(entries) = &mut self.kind { Some(Arc::make_mut(entries)) } else { None }
    }

    pub(crate) fn get(&self, key: &str) -> Option<&Node> {
        self.map()?.get(key)
    }

    pub(crate) fn is_null(&self) -> bool {
        let spells_null = |text: &str| matches!(text, "" | "~" | "null" | "Null" | "NULL");
        matches!(&self.kind, Kind::Scalar { text, quoted: false } if spells_null(text))
    }

    /// The node at a path, or its nearest parent that exists.
    pub(crate) fn nearest(&self, path: &KeyPath) -> &Node {
        let mut node = self;
        for step in &path.0 {
            let child = match (step, node.list()) {
                (Step::Index(index), Some(items)) => items.get(*index),
                (Step::Key(key), Some(items)) if key.parse::<usize>().is_ok() => {
                    key.parse().ok().and_then(|index: usize| items.get(index))
                }
                (Step::Key(text) | Step::Item(text), Some(items)) => {
                    items.iter().find(|item| item.text() == Some(text))
                }
                (Step::Key(key), None) => node.get(key),
                _ => None,
            };
            let Some(child) = child else { break };
            node = child;
        }
        node
    }

    /// This node laid over a base: maps merge, and anything else replaces.
    pub(crate) fn over(mut self, base: Node) -> Node {
        let Some(inherited) = base.map() else { return self };
        if self.is_null() {
            return base;
        }
        if let Some(entries) = self.map_mut() {
            for (key, below) in inherited {
                let merged = entries.remove(key).map_or_else(|| below.clone(), |own| own.over(below.clone()));
                entries.insert(key.clone(), merged);
            }
        }
        self
    }
}

/// How much a node holds once its aliases are expanded.
#[derive(Clone, Copy, Default)]
pub(crate) struct Weight {
    values: usize,
    bytes: usize,
}

impl Weight {
    pub(crate) fn is_over_limit(self) -> bool {
        self.values > MAX_VALUES || self.bytes > MAX_BYTES
    }
}

pub(crate) fn limit() -> String {
    format!("the limit of {MAX_VALUES} values or 4 MiB")
}

struct Reader<'a, I> {
    file: Arc<str>,
    source: &'a str,
    events: I,
    /// Each anchor's node, weight and height.
    anchors: HashMap<usize, (Node, Weight, usize)>,
    total: &'a mut Weight,
    path: KeyPath,
    problems: &'a mut Vec<Problem>,
}

/// Reads every document that is not empty. Faults that leave the rest readable go to `problems`.
/// What is read is added to `total`, so that several texts can share the limit.
pub(crate) fn parse(
    origin: &str,
    text: &str,
    total: &mut Weight,
    problems: &mut Vec<Problem>,
) -> Result<Vec<Node>, Errors> {
    if text.len() > MAX_BYTES {
        return Err(too_large(origin));
    }
    let source = text.strip_prefix('\u{feff}').unwrap_or(text);
    let events = Parser::new_from_str(source).map(|event| {
        event.map_err(|error| {
            let (line, column) = line_and_column(*error.marker());
            let at = Location { file: origin.to_owned(), line, column };
            // Text copied from a web page has these, and the parser only stumbles some lines later.
            let blank = source
                .lines()
                .take(line)
                .position(|text| text.contains(":\u{a0}") || text.trim_start_matches(' ').starts_with('\u{a0}'));
            let hint =
                blank.map(|index| format!("; line {} has a non-breaking space where a plain one belongs", index + 1));
            let has_reference = source.lines().nth(line.saturating_sub(1)).is_some_and(|text| text.contains("${{"));
            let hint = hint.or_else(|| has_reference.then(|| format!("; {QUOTE_REFERENCE}")));
            let message = format!("not valid YAML: {}{}", shortened(&error.info()), hint.unwrap_or_default());
            Problem::new(at, &KeyPath::default(), message)
        })
    });
    let (anchors, path) = Default::default();
    let mut reader = Reader { file: origin.into(), source, events, anchors, total, path, problems };
    let mut documents = Vec::new();
    while let Some((node, _)) = reader.node(0).map_err(|problem| Errors(vec![problem]))? {
        if !node.is_null() {
            documents.push(node);
        }
    }
    Ok(documents)
}

/// Reads a file that must hold one map.
pub(crate) fn parse_map(
    origin: &str,
    text: &str,
    total: &mut Weight,
    problems: &mut Vec<Problem>,
) -> Result<Node, Errors> {
    let refuse = |node: &Node, message| Errors(vec![Problem::new(node.location(), &KeyPath::default(), message)]);
    match parse(origin, text, total, problems)?.as_slice() {
        [] => Err(Errors::of_file(origin, "the file is empty; it needs at least an `apiVersion` and a cluster")),
        [_, second, ..] => Err(refuse(second, "a second YAML document starts here; put each in a file of its own")),
        [only] if only.map().is_none() => {
            Err(refuse(only, "the file must be a map of keys, starting with `apiVersion`"))
        }
        [only] => Ok(only.clone()),
    }
}

pub(crate) fn too_large(origin: &str) -> Errors {
    Errors::of_file(origin, "the file is larger than the limit of 4 MiB")
}

fn line_and_column(marker: Marker) -> (usize, usize) {
    (marker.line(), marker.col() + 1)
}

impl<'a, I: Iterator<Item = Result<(Event<'a>, Span), Problem>>> Reader<'a, I> {
    fn problem(&self, (line, column): (usize, usize), message: impl Into<String>) -> Problem {
        Problem::new(Location { file: self.file.to_string(), line, column }, &self.path, message)
    }

    fn fatal(&mut self, at: (usize, usize), message: impl Into<String>) -> Problem {
        self.path.0.clear();
        self.problem(at, message)
    }

    fn note(&mut self, at: (usize, usize), message: impl Into<String>) {
        if self.problems.len() < crate::problem::MAX_PROBLEMS {
            self.problems.push(self.problem(at, message));
        }
    }

    fn spend(&mut self, at: (usize, usize), weight: Weight, depth: usize) -> Result<(), Problem> {
        self.total.values += weight.values;
        self.total.bytes += weight.bytes;
        if depth > MAX_DEPTH {
            return Err(self.fatal(at, format!("the file is nested deeper than the limit of {MAX_DEPTH} levels")));
        }
        if self.total.is_over_limit() {
            return Err(self.fatal(at, format!("with its aliases expanded, the file passes {}", limit())));
        }
        Ok(())
    }

    /// The next node and its height, or `None` at the end of a list, a map or the file.
    fn node(&mut self, depth: usize) -> Result<Option<(Node, usize)>, Problem> {
        let before = *self.total;
        while let Some((event, span)) = self.events.next().transpose()? {
            let at = line_and_column(span.start);
            // Not quoted: a password that starts with `!` reads as a tag.
            if event.tag().is_some_and(|tag| !is_understood(tag)) {
                self.note(at, "a YAML tag such as `!Ref` is not supported; quote the value if it is text".to_owned());
            }
            let (kind, anchor, height) = match event {
                Event::SequenceEnd | Event::MappingEnd => break,
                Event::Alias(id) => {
                    let Some((node, weight, height)) = self.anchors.get(&id).cloned() else {
                        return Err(self.fatal(at, "this alias stands inside the value that it refers to"));
                    };
                    self.spend(at, weight, depth + height)?;
                    return Ok(Some((Node { line_and_column: at, ..node }, height)));
                }
                Event::Scalar(text, style, anchor, tag) => {
                    self.spend(at, Weight { values: 1, bytes: text.len() }, depth)?;
                    let quoted = style != ScalarStyle::Plain || tag.is_some_and(|tag| tag.core_suffix() == Some("str"));
                    // The parser spells a missing value `~`.
                    let missing = !quoted && text == "~" && span.slice(self.source) != Some("~");
                    (Kind::Scalar { text: if missing { "" } else { &*text }.into(), quoted }, anchor, 0)
                }
                Event::SequenceStart(_, anchor, _) => {
                    self.spend(at, Weight { values: 1, bytes: 0 }, depth)?;
                    let (items, height) = self.list(depth + 1)?;
                    (Kind::List(items.into()), anchor, height + 1)
                }
                Event::MappingStart(_, anchor, _) => {
                    self.spend(at, Weight { values: 1, bytes: 0 }, depth)?;
                    let (entries, height) = self.map(depth + 1)?;
                    (Kind::Map(entries.into()), anchor, height + 1)
                }
                _ => continue,
            };
            let node = Node { file: self.file.clone(), line_and_column: at, kind };
            if anchor != 0 {
                let weight =
                    Weight { values: self.total.values - before.values, bytes: self.total.bytes - before.bytes };
                self.anchors.insert(anchor, (node.clone(), weight, height));
            }
            return Ok(Some((node, height)));
        }
        Ok(None)
    }

    fn list(&mut self, depth: usize) -> Result<(Vec<Node>, usize), Problem> {
        let (mut items, mut tallest) = (Vec::new(), 0);
        loop {
            self.path.0.push(Step::Index(items.len()));
            let next = self.node(depth)?;
            self.path.0.pop();
            let Some((item, height)) = next else { return Ok((items, tallest)) };
            items.push(item);
            tallest = tallest.max(height);
        }
    }

    fn map(&mut self, depth: usize) -> Result<(BTreeMap<String, Node>, usize), Problem> {
        let (mut entries, mut merged, mut tallest) = (BTreeMap::<String, Node>::new(), Vec::new(), 0);
        while let Some((key, _)) = self.node(depth)? {
            let at = key.line_and_column;
            let Kind::Scalar { text: name, quoted } = key.kind else {
                return Err(self.problem(at, "a key must be text; quote a value that starts with `{{`"));
            };
            if name.len() > MAX_KEY_BYTES {
                return Err(self.problem(at, format!("this key is longer than the limit of {MAX_KEY_BYTES} bytes")));
            }
            self.path.0.push(Step::Key(name.to_string()));
            if let Some((value, height)) = self.node(depth)? {
                tallest = tallest.max(height);
                if &*name == "<<" && !quoted {
                    let sources = value.list().map_or_else(|| vec![value.clone()], <[Node]>::to_vec);
                    if sources.iter().any(|source| source.map().is_none()) {
                        self.note(at, "a merge key takes a map, or a list of maps");
                    }
                    merged.extend(sources);
                } else if let Some(first) = entries.get_mut(&*name) {
                    // For a reader that lets this pass, the last counts, as it does for helm.
                    first.kind = value.kind;
                    self.note(at, format!("this key is repeated; it is first set on line {}", first.line_and_column.0));
                } else {
                    entries.insert(name.to_string(), Node { line_and_column: at, ..value });
                }
            }
            self.path.0.pop();
        }
        for (key, value) in merged.iter().filter_map(Node::map).flatten() {
            entries.entry(key.clone()).or_insert_with(|| value.clone());
        }
        Ok((entries, tallest))
    }
}

fn is_understood(tag: &Tag) -> bool {
    matches!(tag.core_suffix(), Some("str" | "int" | "float" | "bool" | "null" | "map" | "seq"))
}
