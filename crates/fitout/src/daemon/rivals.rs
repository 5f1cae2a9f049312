//! Tells when another writer keeps undoing a repair, and who it is.

use std::collections::BTreeSet;
use std::time::Duration;

use fitout_plan::live::{ObjectKind, ObjectRef};
use fitout_plan::{Action, Change, marks};
use serde_json::Value;
use tokio::time::Instant;

use super::ledger::doubling;

/// Repairs of one field in a row that are made without delay.
const FREE_EDITS: u32 = 4;
/// A missing object is an outage, so only a writer that will clearly never stop is given way to.
const FREE_DELETIONS: u32 = 200;
/// A repair of an object that stands this long has not been undone.
const OBJECT_PEACE: Duration = Duration::from_secs(60);
const FIRST_OBJECT_DELAY: Duration = Duration::from_secs(2);
const LONGEST_DELAY: Duration = Duration::from_secs(600);

/// `None` for a resource in AWS.
pub fn object_at(address: &str) -> Option<ObjectRef> {
    let (kind, rest) = address.split_once('/')?;
    let (namespace, name) = rest.split_once('/').map_or((None, rest), |(namespace, name)| (Some(namespace), name));
    // IAM has roles too, and they have no namespace.
    let kind = ObjectKind::named(kind).filter(|kind| *kind != ObjectKind::Role || namespace.is_some())?;
    Some(ObjectRef::new(kind, namespace, name))
}

/// The field manager that wrote last, preferring one that holds a field that differs.
pub fn writer(metadata: &Value, change: &Change) -> Option<String> {
    let leaves = change.differences.iter().filter_map(|it| it.field.rsplit('.').next());
    let keys: Vec<_> = leaves.map(|leaf| format!("{}\"", leaf.split('[').next().unwrap_or(leaf))).collect();
    let entries = metadata["managedFields"].as_array()?.iter();
    let others = entries.filter(|it| it["manager"] != marks::MANAGER && it["subresource"] != "status");
    let last = others.max_by_key(|it| {
        let fields = it["fieldsV1"].to_string();
        (keys.iter().any(|key| fields.contains(key)), it["time"].as_str())
    });
    last?["manager"].as_str().map(Into::into)
}

/// A run of repairs to one resource, each undone soon after.
pub struct Contest {
    /// Empty for a creation.
    fields: BTreeSet<String>,
    repairs: u32,
    repaired: Instant,
    /// The last repair has been seen undone.
    undone: bool,
    free: u32,
    peace: Duration,
    first_delay: Duration,
    pub rival: Option<String>,
}

fn fields(changes: &[Change]) -> BTreeSet<String> {
    let edits = changes.iter().filter(|change| change.action != Action::Create);
    edits.flat_map(|change| &change.differences).map(|it| it.field.clone()).collect()
}

impl Contest {
    /// Notes a repair, which continues `earlier` if that one was undone.
    pub fn after(earlier: Option<Self>, address: &str, made: &[Change], interval: Duration) -> Self {
        let (fields, is_object) = (fields(made), object_at(address).is_some());
        let (repairs, rival) = earlier.filter(|it| it.undone).map_or((0, None), |it| (it.repairs, it.rival));
        Self {
            free: if is_object && fields.is_empty() { FREE_DELETIONS } else { FREE_EDITS },
            peace: if is_object { OBJECT_PEACE } else { interval * 5 / 2 },
            first_delay: if is_object { FIRST_OBJECT_DELAY } else { interval * 2 },
            fields,
            repairs: repairs + 1,
            repaired: Instant::now(),
            undone: false,
            rival,
        }
    }

    /// Takes in what a pass found; false once the contest is over.
    pub fn observe(&mut self, changes: &[Change]) -> bool {
        let (found, recent) = (fields(changes), self.repaired.elapsed() < self.peace);
        let same = !changes.is_empty() && (found == self.fields || !found.is_disjoint(&self.fields));
        self.undone = same && (self.undone || recent);
        self.undone || recent
    }

    /// For a rival so quick that a single pass saw it win again and again.
    pub fn escalate(&mut self) {
        (self.repairs, self.undone) = (self.repairs.max(self.free), true);
    }

    /// When the next repair may be made, if they are being slowed.
    pub fn next_repair(&self) -> Option<Instant> {
        let excess = self.repairs.checked_sub(self.free).filter(|excess| self.undone || *excess > 0)?;
        Some(self.repaired + doubling(self.first_delay, excess, LONGEST_DELAY.max(self.first_delay)))
    }

    pub fn is_undone(&self) -> bool {
        self.undone
    }

    pub fn describe(&self) -> String {
        let rival = self.rival.as_ref().map_or("another writer".into(), |name| format!("another writer, {name},"));
        let what = if self.fields.is_empty() {
            "deleting it".into()
        } else {
            format!("undoing the repair of {}", Vec::from_iter(self.fields.iter().map(String::as_str)).join(", "))
        };
        format!("{rival} keeps {what}, so repairs are slowed. Stop it, or list this under `ignore`")
    }
}
