//! The stack's record: one small ConfigMap, and a stored format. Losing it never causes a delete.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::live::{ObjectKind, ObjectRef};
use crate::op::KubeOp;
use crate::site::Site;
use crate::view::{Known, View, refuse};
use crate::{marks, names};

const FORMAT: u32 = 1;
const STATE_KEY: &str = "record";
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
    /// Digests of the files used since a person last applied, that one first.
    pub current: Vec<String>,
    /// Digests of the files that a person has since replaced, oldest first.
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
            let moved_away = record.state.as_ref().is_none_or(|state| state.renamed_to.is_some());
            if let Some(state) = former.state.filter(|state| state.renamed_to.is_none()) {
                record.inherited = true;
                if moved_away {
                    record.state = Some(state);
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
            }
        }
        Ok(record)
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
    pub fn objection(&self, digest: &str) -> Option<String> {
        let state = self.state.as_ref()?;
        if state.destroyed {
            Some("a person destroyed this stack; `fitout apply` brings it back".into())
        } else if let Some(name) = &state.renamed_to {
            Some(format!("this stack was renamed to {name}; give this writer the current file"))
        } else if state.superseded.iter().any(|old| old == digest) {
            Some("this file is superseded: a person has since applied another. Use that one, or apply this one".into())
        } else if numbers(&state.version) > numbers(VERSION) {
            Some(format!(
                "the newer fitout {} has written to this stack; upgrade this one from {VERSION}",
                state.version
            ))
        } else {
            None
        }
    }

    /// Writes or, with `None`, lifts a pause.
    pub fn pause_op(stack: &str, resource: Option<&str>, pause: Option<&Pause>) -> KubeOp {
        let key = format!("{PAUSE_PREFIX}{}", resource.map_or("stack".into(), |address| names::hash(&[address], 16)));
        patch(stack, key, pause.map(|pause| serde_json::json!(pause).to_string()))
    }
}

impl State {
    /// Makes this the current file. A person's choice supersedes every other; a timer's or daemon's joins them.
    pub fn use_file(&mut self, digest: &str, by_person: bool) {
        if by_person {
            self.superseded.append(&mut self.current);
            self.superseded.retain(|old| old != digest);
            (self.destroyed, self.renamed_to) = (false, None);
        }
        if !self.current.iter().any(|current| current == digest) {
            self.current.push(digest.into());
        }
        for list in [&mut self.current, &mut self.superseded] {
            list.drain(..list.len().saturating_sub(HISTORY));
        }
    }

    pub fn write_op(&self, stack: &str) -> KubeOp {
        let state = Self { format: FORMAT, version: VERSION.into(), ..self.clone() };
        patch(stack, STATE_KEY.into(), Some(serde_json::json!(state).to_string()))
    }
}

fn patch(stack: &str, key: String, value: Option<String>) -> KubeOp {
    let labels = [(marks::MANAGED_BY_LABEL, marks::MANAGER), (marks::STACK_LABEL, stack)];
    KubeOp::PatchRecord {
        target: Record::target(stack),
        labels: labels.into_iter().map(|(key, value)| (key.into(), value.into())).collect(),
        data: [(key, value)].into(),
    }
}

/// The numbers in a version, which order Kubernetes versions, AMI releases and add-on builds alike.
pub fn numbers(version: &str) -> Vec<u64> {
    version.split(|c: char| !c.is_ascii_digit()).filter_map(|part| part.parse().ok()).collect()
}
