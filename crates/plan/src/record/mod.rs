//! The stack's record: one small ConfigMap, and a stored format. Losing it never causes a delete.
//!
//! The key `record` keeps format 1, which every release reads. Whatever is newer has a key of its own.

mod drains;
mod writers;

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::drains::{DrainNote, Evicted, Stop};
pub use self::writers::Writers;
use crate::live::{ObjectKind, ObjectRef};
use crate::op::{KubeOp, RecordData};
use crate::site::Site;
use crate::view::{Known, View, refuse};
use crate::{marks, names};

const FORMAT: u32 = 1;
const STATE_KEY: &str = "record";
const WRITERS_KEY: &str = "writers";
const DRAIN_PREFIX: &str = "drain.";
const PAUSE_PREFIX: &str = "pause.";
/// How many superseded versions of the file are remembered.
const HISTORY: usize = 200;

pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// A live thing that a resource stands for.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Claim {
    Role(String),
    /// The entry's name and the id, which tells a vanished file system from a new entry.
    FileSystem(String, String),
    MountTarget(String),
    /// A file system that has access points of the stack's.
    AccessPointsOn(String),
    Addon(String),
    AccessEntry(String),
    /// `namespace/name` of the service account.
    Association(String),
    /// An id, ARN or address of what a listing finds by its marks, and so needs no remembering.
    #[serde(skip)]
    Listed(String),
}

/// Written under the write lock.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct State {
    pub format: u32,
    /// The release of fitout that wrote last.
    pub version: String,
    /// The digest of the current file, last. Only version 0.1.0 leaves earlier files before it.
    pub current: Vec<String>,
    /// Digests of the files that another has since replaced, oldest first.
    pub superseded: Vec<String>,
    pub destroyed: bool,
    /// An unattended writer began this record for a stack that already had resources, and no person has applied since.
    pub rebuilt: bool,
    pub renamed_to: Option<String>,
    /// The default image tags in force, which only a person's apply moves.
    pub default_images: BTreeMap<String, String>,
    /// The release whose defaults are in force.
    pub defaults_from: String,
    /// The service accounts that adopted workloads came with, by the workload's address.
    pub kept_accounts: BTreeMap<String, String>,
    /// What would be costly or impossible to find by its marks alone.
    pub known: BTreeSet<Claim>,
    /// When each orphan was first seen, by address.
    pub orphans: BTreeMap<String, Timestamp>,
    /// Ignored resources whose creation has begun and not ended.
    pub unfinished: BTreeSet<String>,
}

/// Each has a key of its own, so that pausing needs no lock.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Pause {
    /// `None` for the whole stack.
    pub resource: Option<String>,
    pub since: Timestamp,
    pub until: Option<Timestamp>,
    pub reason: Option<String>,
    pub by: String,
}

impl std::fmt::Display for Pause {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "paused by {}", self.by)?;
        if let Some(until) = self.until {
            write!(f, " until {until:.0}")?;
        }
        self.reason.iter().try_for_each(|reason| write!(f, ": {reason}"))
    }
}

#[derive(Clone, Debug, Default)]
pub struct Record {
    /// `None` before the first write, and when the record is lost.
    pub state: Option<State>,
    /// Whether `state` came from the stack's former name.
    pub inherited: bool,
    pub pauses: Vec<Pause>,
    pub writers: Writers,
    /// By the name of the node group that is being emptied.
    pub drains: BTreeMap<String, DrainNote>,
    /// The ConfigMap's data as it was read, which a write expects to find again.
    pub(crate) stored: BTreeMap<String, String>,
    /// The same for the stack's former name.
    pub(crate) former_stored: BTreeMap<String, String>,
}

impl Record {
    pub fn target(stack: &str) -> ObjectRef {
        ObjectRef::new(ObjectKind::ConfigMap, Some("kube-system"), &names::record(stack))
    }

    pub fn read(site: &Site, view: &View) -> Known<Self> {
        if site.cluster.is_none() {
            return Ok(Self::default());
        }
        let own = Self::read_one(&site.stack, view);
        let former = site.former_stack.as_ref().map(|stack| Self::read_one(stack, view));
        let mut record = own?;
        if let Some(former) = former.transpose()? {
            record.pauses.extend(former.pauses);
            record.former_stored = former.stored;
            let moved_away = record.state.as_ref().is_none_or(|state| state.renamed_to.is_some());
            if let Some(state) = former.state.filter(|state| state.renamed_to.is_none()) {
                record.inherited = true;
                if moved_away {
                    (record.state, record.writers, record.drains) = (Some(state), former.writers, former.drains);
                }
            }
        }
        Ok(record)
    }

    fn read_one(stack: &str, view: &View) -> Known<Self> {
        let target = Self::target(stack);
        let Some(object) = view.object(target.clone())? else { return Ok(Self::default()) };
        if object["metadata"]["labels"][marks::STACK_LABEL] != stack {
            return refuse(format!(
                "conflict: {target} is where fitout keeps this stack's record, but it lacks the label {}={stack}. \
                 Restore the label, or give the stack another name",
                marks::STACK_LABEL
            ));
        }
        Self::parse(&object["data"]).or_else(|cause| {
            refuse(format!(
                "the record {target} cannot be read: {cause}. Upgrade fitout, or delete the record and apply"
            ))
        })
    }

    fn parse(data: &Value) -> Result<Self, Box<dyn std::error::Error>> {
        let mut record = Self::default();
        for (key, text) in data.as_object().into_iter().flatten() {
            let text = text.as_str().unwrap_or_default();
            if key == STATE_KEY {
                let state: State = serde_json::from_str(text)?;
                if state.format > FORMAT {
                    return Err(format!("fitout {} wrote it in format {}", state.version, state.format).into());
                }
                record.state = Some(state);
            } else if key.starts_with(PAUSE_PREFIX) {
                record.pauses.push(serde_json::from_str(text)?);
            } else if key == WRITERS_KEY {
                // These two count as lost if they cannot be read, which makes a writer more careful.
                record.writers = serde_json::from_str(text).unwrap_or_default();
            } else if let Some(group) = key.strip_prefix(DRAIN_PREFIX) {
                record.drains.extend(serde_json::from_str(text).ok().map(|note| (group.into(), note)));
            }
            record.stored.insert(key.clone(), text.into());
        }
        // A person has since applied with a release that does not know the key.
        if record.current_file() != Some(&record.writers.current) {
            record.writers = Writers::default();
        }
        Ok(record)
    }

    /// The digest of the current file.
    pub fn current_file(&self) -> Option<&String> {
        self.state.as_ref()?.current.last()
    }

    /// Whether it was begun again without a person, or is missing.
    pub fn is_lost(&self) -> bool {
        self.state.as_ref().is_none_or(|state| state.rebuilt)
    }

    pub fn known(&self) -> impl Iterator<Item = &Claim> {
        self.state.iter().flat_map(|state| &state.known)
    }

    pub fn active_pauses(&self, now: Timestamp) -> impl Iterator<Item = &Pause> {
        self.pauses.iter().filter(move |pause| pause.until.is_none_or(|until| now < until))
    }

    pub fn pause_on(&self, address: &str, now: Timestamp) -> Option<&Pause> {
        self.active_pauses(now).find(|pause| pause.resource.as_ref().is_none_or(|paused| paused == address))
    }

    /// Why an unattended writer that holds the file with this digest may only report.
    /// With `may_restore`, a superseded file is no reason.
    pub fn objection(&self, digest: &str, may_restore: bool) -> Option<String> {
        let state = self.state.as_ref()?;
        if state.destroyed {
            Some("a person destroyed this stack; `fitout apply` brings it back".into())
        } else if let Some(name) = &state.renamed_to {
            Some(format!("this stack was renamed to {name}; give this writer the current file"))
        } else if !may_restore && state.superseded.iter().any(|old| old == digest) {
            let how = match self.writers.superseded_by.get(digest) {
                Some(writer) => format!("{writer} has since brought"),
                None if !self.writers.brought => "a person has since applied".into(),
                None => "the stack has since been given".into(),
            };
            Some(format!("this file is superseded: {how} another. Use that one, or apply this one"))
        } else if numbers(&state.version) > numbers(VERSION) {
            Some(format!(
                "the newer fitout {} has written to this stack; upgrade this one from {VERSION}",
                state.version
            ))
        } else {
            None
        }
    }

    /// Writes or, with `None`, lifts a pause. Anyone may at any time, so it expects nothing.
    pub fn pause_op(stack: &str, resource: Option<&str>, pause: Option<&Pause>) -> KubeOp {
        let data = [(pause_key(resource), pause.map(text))].into();
        KubeOp::PatchRecord { target: Self::target(stack), labels: labels(stack), data, expected: RecordData::new() }
    }

    /// Writes or, with `None`, forgets the drain notes of these groups.
    pub(crate) fn drain_op(&self, stack: &str, groups: &[&String], note: Option<&DrainNote>) -> KubeOp {
        let data = groups.iter().map(|group| (format!("{DRAIN_PREFIX}{group}"), note.map(text))).collect();
        guarded(stack, &self.stored, data)
    }

    pub(crate) fn writers_op(&self, stack: &str, writers: &Writers) -> KubeOp {
        guarded(stack, &self.stored, [(WRITERS_KEY.into(), writers.text())].into())
    }

    /// The writes that turn this record into `wanted`, and that close the former name's if this one came from there.
    pub(crate) fn ops_towards(&self, wanted: &Self, site: &Site) -> Vec<KubeOp> {
        let mut data = RecordData::new();
        if wanted.state != self.state || self.inherited {
            data.insert(STATE_KEY.into(), wanted.state.as_ref().map(State::text));
        }
        if wanted.writers != self.writers || self.inherited || wanted.writers.current.is_empty() {
            data.insert(WRITERS_KEY.into(), wanted.writers.text());
        }
        for group in self.drains.keys().filter(|group| self.inherited || !wanted.drains.contains_key(*group)) {
            data.insert(format!("{DRAIN_PREFIX}{group}"), wanted.drains.get(group).map(text));
        }
        let former = site.former_stack.as_ref().filter(|_| self.inherited);
        let pauses = || self.pauses.iter().map(|pause| (pause_key(pause.resource.as_deref()), pause));
        data.extend(pauses().filter(|_| former.is_some()).map(|(key, pause)| (key, Some(text(pause)))));
        data.retain(|key, value| self.stored.get(key) != value.as_ref());
        let own = (!data.is_empty()).then(|| guarded(&site.stack, &self.stored, data));

        let closing = former.map(|former| {
            let mut data: RecordData = self.former_stored.keys().map(|key| (key.clone(), None)).collect();
            let moved = State { renamed_to: Some(site.stack.clone()), ..State::default() };
            data.insert(STATE_KEY.into(), Some(moved.text()));
            guarded(former, &self.former_stored, data)
        });
        own.into_iter().chain(closing).collect()
    }
}

impl State {
    /// Makes this the current file, and returns the digests that it has superseded.
    pub fn use_file(&mut self, digest: &str) -> Vec<String> {
        let mut earlier = std::mem::replace(&mut self.current, vec![digest.into()]);
        earlier.retain(|old| old != digest);
        self.superseded.retain(|old| old != digest);
        self.superseded.extend(earlier.clone());
        self.superseded.drain(..self.superseded.len().saturating_sub(HISTORY));
        earlier
    }

    /// Whether version 0.1.0 left this file in use beside a later one.
    pub fn has_overtaken(&self, digest: &str) -> bool {
        self.current.iter().rev().skip(1).any(|earlier| earlier == digest)
    }

    fn text(&self) -> String {
        text(&Self { format: FORMAT, version: VERSION.into(), ..self.clone() })
    }
}

fn text(value: &impl Serialize) -> String {
    serde_json::json!(value).to_string()
}

fn pause_key(resource: Option<&str>) -> String {
    format!("{PAUSE_PREFIX}{}", resource.map_or("stack".into(), |address| names::hash(&[address], 16)))
}

fn labels(stack: &str) -> BTreeMap<String, String> {
    let labels = [(marks::MANAGED_BY_LABEL, marks::MANAGER), (marks::STACK_LABEL, stack)];
    labels.into_iter().map(|(key, value)| (key.into(), value.into())).collect()
}

/// A write that fails if one of its keys, or the state, is no longer as it was read.
fn guarded(stack: &str, stored: &BTreeMap<String, String>, data: RecordData) -> KubeOp {
    let keys = data.keys().map(String::as_str).chain([STATE_KEY]);
    let expected = keys.map(|key| (key.into(), stored.get(key).cloned())).collect();
    KubeOp::PatchRecord { target: Record::target(stack), labels: labels(stack), data, expected }
}

/// The numbers in a version, which order Kubernetes versions, AMI releases and add-on builds alike.
pub fn numbers(version: &str) -> Vec<u64> {
    version.split(|c: char| !c.is_ascii_digit()).filter_map(|part| part.parse().ok()).collect()
}
