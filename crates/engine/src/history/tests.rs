use std::time::Duration;

use async_trait::async_trait;
use fitout_plan::{Address, Fault, FaultKind, KindId, KubeAnswer, KubeOp, KubeQuery};
use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::shelf::{Shelf, TIME_LIMIT};
use super::{HistoryEntry, Told, journal};
use crate::{KubeProvider, LateEditor, Notice};

fn at(minute: usize) -> Timestamp {
    Timestamp::UNIX_EPOCH + SignedDuration::from_mins(minute as i64)
}

fn entry(minute: usize, address: &str, result: &str) -> HistoryEntry {
    HistoryEntry { time: at(minute), address: address.into(), result: result.into(), ..HistoryEntry::default() }
}

/// The history after one run for each entry.
fn after_runs(entries: impl IntoIterator<Item = HistoryEntry>, is_unattended: bool) -> String {
    let add = |stored: String, entry| journal::with(&stored, &[entry], is_unattended).unwrap_or(stored);
    entries.into_iter().fold(String::new(), add)
}

#[test]
fn the_oldest_entries_go_at_either_bound() {
    let many = Vec::from_iter((0..600).map(|n| entry(n, "old", "done")));
    let full = journal::with("", &many, false).unwrap();
    let stored = journal::with(&full, &[entry(600, "new", "done")], false).unwrap();
    assert_eq!(stored.lines().count(), journal::MOST_ENTRIES);
    assert!(stored.lines().next().unwrap().contains("new"));

    let large = Vec::from_iter((0..300).map(|n| entry(n, &"x".repeat(2000), "done")));
    let stored = journal::with(&full, &large, false).unwrap();
    assert!((journal::MOST_BYTES - 3000..=journal::MOST_BYTES).contains(&stored.len()) && !stored.contains("old"));
}

#[test]
fn a_writer_that_keeps_failing_has_one_entry_a_day() {
    let count = |results: &[&str], every: usize, is_unattended| {
        let entries = results.iter().enumerate().map(|(n, result)| entry(n * every, "a", result));
        after_runs(entries, is_unattended).lines().count()
    };
    assert_eq!(count(&["failed"; 30], 60, true), 2);
    assert_eq!(count(&["pending", "pending", "failed", "failed", "done", "failed"], 1, true), 4);
    assert_eq!(count(&["done", "done", "started", "started"], 1, true), 4);
    assert_eq!(count(&["failed"; 3], 1, false), 3);
}

#[test]
fn damaged_lines_go_and_what_a_later_release_added_stays() {
    let mut later = json!(entry(0, "a", "done"));
    later["more"] = true.into();
    let stored = journal::with(&format!("{{\"time\n{later}\n[]"), &[entry(1, "b", "done")], true).unwrap();
    assert_eq!(Vec::from_iter(stored.lines().skip(1)), [later.to_string()]);
}

#[test]
fn a_late_editor_is_added_to_that_one_repair_of_the_daemons() {
    let line = |millis, address: &str, command: &str| {
        let time = at(2) + SignedDuration::from_millis(millis);
        let mut line = json!(HistoryEntry { time, command: command.into(), ..entry(0, address, "done") });
        (line["more"], line["editedBy"]) = (true.into(), "bob".into());
        line
    };
    let (a, b) = ("IamRole/a", "IamRole/b");
    let mut lines = [line(1, a, "run"), line(0, a, "run"), line(0, b, "run"), line(0, a, "apply"), line(-1, a, "run")];
    let text = |lines: &[Value]| lines.iter().map(|line| format!("{line}\n")).collect::<String>();
    let alice = |minute| LateEditor {
        address: Address::new(KindId::IamRole, "a"),
        repaired: at(minute) - SignedDuration::from_micros(300),
        name: "alice".into(),
    };
    let stored = journal::with_editor(&text(&lines), &alice(2)).unwrap();
    lines[1]["editedBy"] = "bob, alice".into();
    assert_eq!(stored, text(&lines));
    // The same again, and a repair that never reached the history.
    assert_eq!([2, 1].map(|minute| journal::with_editor(&stored, &alice(minute))), [None, None]);
}

/// One ConfigMap, behind calls that take time.
#[derive(Default)]
struct Cluster {
    object: Mutex<Option<Value>>,
    latency: Duration,
    loses_a_reply: Mutex<bool>,
}

#[async_trait]
impl KubeProvider for Cluster {
    async fn read(&self, _: &KubeQuery) -> Result<KubeAnswer, Fault> {
        sleep(self.latency).await;
        Ok(KubeAnswer::Object(self.object.lock().clone()))
    }

    async fn write(&self, op: &KubeOp) -> Result<(), Fault> {
        sleep(self.latency).await;
        let KubeOp::PatchRecord { labels, data, expected, .. } = op else { panic!("{op:?}") };
        let mut object = self.object.lock();
        let live = object.clone().unwrap_or_default();
        if expected.iter().any(|(key, value)| live["data"][key].as_str() != value.as_deref()) {
            return Err(Fault::new(FaultKind::Conflict, "changed"));
        }
        *object = Some(json!({"metadata": {"labels": labels}, "data": data}));
        let is_lost = std::mem::take(&mut *self.loses_a_reply.lock());
        if is_lost { Err(Fault::new(FaultKind::Transient, "no reply")) } else { Ok(()) }
    }
}

async fn add(cluster: &Cluster, address: &str) -> Result<(), Fault> {
    let entries = [entry(0, address, "done")];
    Shelf { kube: cluster, stack: "a" }.update(journal::KEY, |stored| journal::with(stored, &entries, true)).await
}

#[tokio::test(start_paused = true)]
async fn racing_writers_and_a_lost_reply_leave_each_entry_once() {
    let cluster = Cluster { latency: Duration::from_millis(10), loses_a_reply: true.into(), ..Cluster::default() };
    futures::future::try_join_all(["a", "b", "c", "d"].map(|address| add(&cluster, address))).await.unwrap();
    let stored = Shelf { kube: &cluster, stack: "a" }.read(journal::KEY).await.unwrap().unwrap();
    let mut addresses =
        Vec::from_iter(stored.lines().map(|it| serde_json::from_str::<HistoryEntry>(it).unwrap().address));
    addresses.sort();
    assert_eq!(addresses, ["a", "b", "c", "d"]);
}

#[tokio::test(start_paused = true)]
async fn a_silent_cluster_is_given_up_on_and_anothers_config_map_is_left_alone() {
    let began = Instant::now();
    assert!(add(&Cluster { latency: Duration::from_secs(600), ..Cluster::default() }, "a").await.is_err());
    assert_eq!(began.elapsed(), TIME_LIMIT);

    let theirs = Some(json!({"data": {"entries": "theirs"}}));
    let cluster = Cluster { object: theirs.clone().into(), ..Cluster::default() };
    assert!(add(&cluster, "a").await.unwrap_err().message.contains("lacks the label"));
    assert_eq!(*cluster.object.lock(), theirs);
}

#[test]
fn a_timer_announces_what_stands_once_a_day_and_again_when_it_comes_back() {
    let mut stored = "damaged".to_owned();
    let mut announces = |minute, file, notices: &[Notice]| {
        let told = Told::from_stored(&stored, file, at(minute));
        stored = told.after(notices).map_or(stored.clone(), |next| next.put_in(&stored));
        notices.iter().any(|notice| !told.has(notice))
    };
    let failure = |reason| [Notice::failed("a", None, reason)];
    assert!(announces(0, "old", &failure("denied: request 1")));
    assert!(!announces(1, "new", &[]));
    assert!(!announces(2, "old", &failure("denied: request 2")));
    assert!(!announces(3, "old", &[]));
    assert!(announces(4, "old", &failure("denied")));
    assert!(announces(4 + 24 * 60, "old", &failure("denied")));
    assert!(!announces(5 + 24 * 60, "old", &failure("denied")));
}
