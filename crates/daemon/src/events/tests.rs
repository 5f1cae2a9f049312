//! The rules of events, on the paused clock, with a queue that stands for the trail too.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::rc::Rc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use async_trait::async_trait;
use fitout_engine::{EventQueues, Message, Scope};
use fitout_plan::{Address, EventName, Fault, KindId};
use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, sleep_until};

use super::event::Event;
use super::feed::{Feed, Feeds, Flow};
use super::inbox::{Inbox, Recent};
use super::reader;

const ALICE: &str = "arn:aws:sts::123456789012:assumed-role/Admin/alice";

fn call(service: &str, name: &str, parameters: Value) -> Value {
    json!({ "detail-type": "AWS API Call via CloudTrail", "detail": {
        "eventSource": format!("{service}.amazonaws.com"), "eventName": name, "requestParameters": parameters,
        "userIdentity": { "arn": ALICE }, "userAgent": "aws-cli/2",
    }})
}

fn with(mut event: Value, key: &str, value: Value) -> Value {
    event["detail"][key] = value;
    event
}

fn edit_of_role() -> Value {
    call("iam", "AttachRolePolicy", json!({ "roleName": "Demo-App" }))
}

fn role() -> Address {
    Address::new(KindId::IamRole, "app")
}

fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

fn at(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap()
}

fn edit_at(editor: &str, second: i64) -> Value {
    by(editor, with(edit_of_role(), "eventTime", json!(at(second))))
}

/// A stack in the cluster `demo`, on a feed.
struct Site {
    feed: Rc<Feed>,
    inbox: Rc<Inbox>,
}

impl Site {
    fn new(feeds: &Feeds, account: &str) -> Self {
        Self::with(feeds, account, Rc::default())
    }

    fn with(feeds: &Feeds, account: &str, recent: Rc<Recent>) -> Self {
        let inbox = Rc::new(Inbox::new("Demo", recent));
        let known = [
            (role(), "iam", "demo-app"),
            (Address::new(KindId::NodeGroup, "web"), "eks", "web-1"),
            (Address::new(KindId::AccessEntry, "ci"), "eks", "arn:aws:iam::1:role/ci"),
            (Address::new(KindId::SecurityGroup, "nfs"), "ec2", "sg-1"),
            (Address::new(KindId::FileSystem, "data"), "elasticfilesystem", "fs-1"),
            (Address::new(KindId::Queue, "q"), "sqs", "demo-q"),
        ];
        let names = |service, name: &str| Some(BTreeSet::from([EventName { service, name: name.into() }]));
        inbox.learn(BTreeMap::from(known.map(|(address, service, name)| (address, names(service, name)))), true);
        Self { feed: feeds.join(account, "eu-west-1", &inbox), inbox }
    }

    fn hear(&self, event: &Value) {
        Event::parse(&event.to_string()).iter().for_each(|event| self.feed.deliver(event));
    }

    /// By a pass that takes the first half of this second.
    fn repair(&self, address: &Address, second: i64) {
        self.inbox.note_repair(address, at(second)..at(second) + SignedDuration::from_millis(500), false);
    }

    fn editor(&self) -> Option<String> {
        self.inbox.editor(&role(), Instant::now(), false)
    }

    /// Each as `SECOND ADDRESS EDITOR`, with the second of its repair.
    fn late_editors(&self) -> Vec<String> {
        let told = self.inbox.take_late_editors().into_iter();
        told.map(|it| format!("{} {} {}", it.repaired.strftime("%S"), it.address, it.name)).collect()
    }

    fn due(&self) -> String {
        match self.inbox.take_due() {
            Scope::Whole => "all".into(),
            Scope::Only(addresses) => Vec::from_iter(addresses.iter().map(Address::as_str)).join(" "),
        }
    }
}

#[tokio::test(start_paused = true)]
async fn an_event_has_only_what_it_names_read_again() {
    let group = "arn%3Aaws%3Aeks%3Aeu-west-1%3A1%3Anodegroup%2Fdemo%2Fweb-1%2Fabc";
    let cases = [
        (edit_of_role(), "IamRole/app"),
        (call("elasticfilesystem", "DeleteFileSystemPolicy", json!({ "fileSystemId": "fs-1" })), "FileSystem/data"),
        (call("eks", "UpdateNodegroupConfig", json!({ "name": "demo", "nodegroupName": "web-1" })), "NodeGroup/web"),
        (call("eks", "TagResource", json!({ "resourceArn": group })), "NodeGroup/web"),
        (
            call(
                "eks",
                "DeleteAccessEntry",
                json!({ "name": "demo", "principalArn": "arn%3Aaws%3Aiam%3A%3A1%3Arole%2Fci" }),
            ),
            "AccessEntry/ci",
        ),
        (
            call("ec2", "CreateTags", json!({ "resourcesSet": { "items": [{ "resourceId": "sg-1" }] } })),
            "SecurityGroup/nfs",
        ),
        (call("sqs", "SetQueueAttributes", json!({ "queueUrl": "https://sqs.example/1/demo-q" })), "Queue/q"),
        (call("eks", "UpdateClusterConfig", json!({ "name": "demo" })), "all"),
        (
            json!({ "source": "aws.eks", "detail-type": "EKS Managed Update Succeeded", "resources": ["arn:aws:eks:r:1:cluster/demo"] }),
            "all",
        ),
        // Another cluster's, another service's, another's in this cluster, a refusal, and fitout's own.
        (call("eks", "UpdateNodegroupConfig", json!({ "name": "other", "nodegroupName": "web-1" })), ""),
        (call("eks", "UpdateClusterConfig", json!({ "name": "other" })), ""),
        (call("ec2", "CreateTags", json!({ "value": "demo-app" })), ""),
        (call("eks", "UpdateNodegroupConfig", json!({ "name": "demo", "nodegroupName": "theirs" })), ""),
        (with(edit_of_role(), "errorCode", json!("AccessDenied")), ""),
        (with(edit_of_role(), "userAgent", json!("aws-sdk-rust/1 fitout/0.5.0")), ""),
        (call("elasticfilesystem", "CreateAccessPoint", json!({ "fileSystemId": "fs-1" })), ""),
        (json!([1]), ""),
        (json!({ "detail": "demo-app", "source": 7 }), ""),
    ];
    for (event, expected) in cases {
        let site = Site::new(&Feeds::default(), "1");
        site.hear(&event);
        assert_eq!(site.due(), expected, "{event}");
    }
    assert!(Event::parse("not JSON").is_none() && Event::parse(&"[".repeat(100_000)).is_none());
}

#[tokio::test(start_paused = true)]
async fn an_event_reaches_the_stacks_of_its_account_and_no_others() {
    let feeds = Feeds::default();
    let sites = ["1", "1", "2"].map(|account| Site::new(&feeds, account));
    sites[0].hear(&edit_of_role());
    assert_eq!(sites.map(|site| site.due()), ["IamRole/app", "IamRole/app", ""]);
}

fn by(editor: &str, event: Value) -> Value {
    with(event, "userIdentity", json!({ "arn": editor }))
}

#[tokio::test(start_paused = true)]
async fn a_read_that_may_have_lagged_is_repeated_and_only_the_early_ones_name_the_editor() {
    let (site, began, mut looks) = (Site::new(&Feeds::default(), "1"), Instant::now(), Vec::new());
    site.hear(&edit_of_role());
    while let Some(due) = site.inbox.due() {
        sleep_until(due).await;
        assert_eq!(site.due(), "IamRole/app");
        looks.push((began.elapsed().as_secs(), site.editor()));
    }
    assert_eq!(looks, [(0, Some(ALICE.into())), (2, Some(ALICE.into())), (10, None)]);
}

#[tokio::test(start_paused = true)]
async fn whoever_made_a_harmless_edit_is_not_blamed() {
    let site = Site::new(&Feeds::default(), "1");
    site.hear(&edit_of_role());
    site.due();
    site.hear(&by("bob", edit_of_role()));
    site.hear(&by("tagger", call("iam", "TagRole", json!({ "roleName": "demo-app" }))));
    site.due();
    // It comes while the pass for Bob's edit is reading.
    site.hear(&edit_of_role());
    assert_eq!(site.editor().as_deref(), Some("bob"));
}

#[tokio::test(start_paused = true)]
async fn an_editor_whose_event_comes_after_the_repair_is_named_once() {
    let site = Site::new(&Feeds::default(), "1");
    site.repair(&role(), 5);
    for (editor, second) in [("early", 3), ("early", 3), ("afterwards", 5)] {
        site.hear(&edit_at(editor, second));
    }
    assert_eq!(site.late_editors(), ["05 IamRole/app early"]);
}

#[tokio::test(start_paused = true)]
async fn a_repair_that_outruns_its_event_by_a_moment_still_gets_its_editor() {
    let event = edit_at(ALICE, 5);
    for comes_during_repair in [true, false] {
        let site = Site::new(&Feeds::default(), "1");
        if comes_during_repair {
            site.hear(&event);
        }
        site.repair(&role(), 5);
        if !comes_during_repair {
            site.hear(&event);
        }
        assert_eq!(site.late_editors(), [format!("05 IamRole/app {ALICE}")]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_late_event_goes_to_the_first_repair_after_its_call_whoever_was_named_before() {
    let site = Site::new(&Feeds::default(), "1");
    let (edit, repair) = (|second| edit_at("alice", second), |second| site.repair(&role(), second));
    site.hear(&edit(10));
    site.due();
    assert_eq!(site.editor().as_deref(), Some("alice"));
    [10, 20, 30].into_iter().for_each(repair);
    // A repeat of the first event, and her second edit.
    site.hear(&edit(10));
    site.hear(&edit(15));
    assert_eq!(site.late_editors(), ["20 IamRole/app alice"]);
}

#[tokio::test(start_paused = true)]
async fn a_slow_pass_gains_the_editors_from_before_it_whenever_their_events_come() {
    for come_during_pass in [true, false] {
        let site = Site::new(&Feeds::default(), "1");
        site.hear(&edit_at("bob", 10));
        site.due();
        assert_eq!(site.editor().as_deref(), Some("bob"));
        let hear = || [edit_at("alice", 10), edit_at("carol", 12)].iter().for_each(|event| site.hear(event));
        come_during_pass.then(hear);
        site.inbox.note_repair(&role(), at(10)..at(15), false);
        (!come_during_pass).then(hear);
        assert_eq!(site.late_editors(), ["15 IamRole/app alice"]);
        site.due();
        assert!(site.editor().unwrap().contains("carol"));
    }
}

#[tokio::test(start_paused = true)]
async fn a_call_that_a_repair_has_undone_is_not_blamed_for_the_next_edit() {
    for events in [[(3, None), (4, None), (5, Some("alice"))], [(5, None), (5, None), (6, Some("alice"))]] {
        let site = Site::new(&Feeds::default(), "1");
        site.repair(&role(), 5);
        for (second, suspect) in events {
            site.hear(&edit_at("alice", second));
            assert_eq!((site.due().as_str(), site.editor().as_deref()), ("IamRole/app", suspect));
        }
    }
}

#[tokio::test(start_paused = true)]
async fn an_editor_whose_events_are_always_late_is_named_every_time() {
    let site = Site::new(&Feeds::default(), "1");
    for second in 10..20 {
        site.repair(&role(), second);
        site.hear(&edit_at("alice", second));
        site.due();
        assert_eq!(site.late_editors(), [format!("{second} IamRole/app alice")]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_repair_gets_its_editor_after_a_reload() {
    let (feeds, recent) = (Feeds::default(), Rc::<Recent>::default());
    Site::with(&feeds, "1", recent.clone()).repair(&role(), 5);
    let site = Site::with(&feeds, "1", recent);
    site.hear(&edit_at("alice", 3));
    assert_eq!(site.late_editors(), ["05 IamRole/app alice"]);
}

#[tokio::test(start_paused = true)]
async fn a_deletion_that_was_repaired_under_a_new_id_gets_its_editor_for_a_minute() {
    let group = Address::new(KindId::SecurityGroup, "nfs");
    let deletion = call("ec2", "DeleteSecurityGroup", json!({ "groupId": "sg-1" }));
    for (delay, editors) in [(59, vec![format!("06 {group} {ALICE}")]), (60, vec![])] {
        let site = Site::new(&Feeds::default(), "1");
        let new_id = BTreeSet::from([EventName { service: "ec2", name: "sg-2".into() }]);
        site.inbox.learn(BTreeMap::from([(group.clone(), Some(new_id))]), false);
        site.repair(&group, 6);
        sleep(seconds(delay)).await;
        site.hear(&with(deletion.clone(), "eventTime", json!(at(5))));
        assert_eq!(site.late_editors(), editors);
    }
}

#[tokio::test(start_paused = true)]
async fn calls_that_lead_to_nothing_are_looked_into_ever_less_often_and_delay_no_other() {
    let (site, mut looks) = (Site::new(&Feeds::default(), "1"), 0);
    for _ in 0..6000 {
        site.hear(&by("controller", edit_of_role()));
        looks += usize::from(!site.due().is_empty());
        sleep(Duration::from_millis(100)).await;
    }
    assert!((20..=32).contains(&looks), "{looks} looks in ten minutes");
    site.hear(&by("controller", edit_of_role()));
    site.hear(&edit_of_role());
    assert_eq!((site.due(), site.editor()), ("IamRole/app".into(), Some(ALICE.into())));
}

#[tokio::test(start_paused = true)]
async fn a_change_to_a_trail_ends_what_was_known_of_the_flow() {
    let site = Site::new(&Feeds::default(), "1");
    site.feed.note_probes(Ok(()));
    sleep(seconds(1)).await;
    site.hear(&call("cloudtrail", "StartLogging", json!({ "name": "trail" })));
    assert_eq!(site.feed.flow(), Flow::Flowing { since: Instant::now() });
}

#[derive(Default)]
struct Trail {
    is_off: AtomicBool,
    /// Each message with the time from which it can be received.
    queue: Mutex<VecDeque<(Instant, String)>>,
    delay: Mutex<Duration>,
    probes: Mutex<usize>,
}

impl Trail {
    fn record(&self, event: &Value) {
        if !self.is_off.load(Ordering::Relaxed) {
            self.queue.lock().push_back((Instant::now() + *self.delay.lock(), event.to_string()));
        }
    }
}

#[async_trait]
impl EventQueues for Trail {
    async fn receive(&self, _: &str) -> Result<Vec<Message>, Fault> {
        sleep(Duration::from_millis(100)).await;
        let mut queue = self.queue.lock();
        let ready = queue.iter().take(Message::BATCH).take_while(|(at, _)| *at <= Instant::now()).count();
        Ok(queue.drain(..ready).map(|(_, body)| Message { body, receipt: String::new() }).collect())
    }

    async fn acknowledge(&self, _: &str, _: &[Message]) -> Result<(), Fault> {
        Ok(())
    }

    async fn probe(&self, url: &str, token: &str) -> Result<(), Fault> {
        *self.probes.lock() += 1;
        let probe = call("sqs", "UntagQueue", json!({ "queueUrl": url, "tagKeys": [token] }));
        self.record(&with(probe, "userAgent", json!("fitout/0.5.0")));
        Ok(())
    }
}

/// Runs the script while a stack reads each of the trails.
async fn while_reading(site: &Site, trails: &[&Trail], script: impl Future<Output = ()>) {
    let urls = ["https://sqs.example/1/demo-q".to_string()];
    let readers = trails.iter().map(|trail| reader::read(&site.feed, *trail, &urls, "demo"));
    tokio::select! {
        _ = futures::future::join_all(readers) => unreachable!(),
        () = script => {}
    }
}

#[tokio::test(start_paused = true)]
async fn a_silence_is_noticed_within_a_minute_and_so_is_its_end() {
    let (site, trail) = (Site::new(&Feeds::default(), "1"), Trail::default());
    let script = async {
        sleep(seconds(1)).await;
        let first = site.feed.flow();
        assert!(site.feed.is_flowing());
        sleep(seconds(600)).await;
        assert_eq!((site.feed.flow(), site.inbox.due()), (first.clone(), None));

        trail.is_off.store(true, Ordering::Relaxed);
        sleep(seconds(61)).await;
        assert!(matches!(site.feed.flow(), Flow::Silent(reason) if reason.contains("needs a trail")));
        trail.is_off.store(false, Ordering::Relaxed);
        sleep(seconds(61)).await;
        assert!(site.feed.is_flowing() && site.feed.flow() != first);

        // Events that come minutes late are no better than polling.
        *trail.delay.lock() = seconds(120);
        for _ in 0..10 {
            sleep(seconds(61)).await;
            assert!(!site.feed.is_flowing());
        }
    };
    while_reading(&site, &[&trail], script).await;
    assert_eq!(site.feed.flow(), Flow::Off);
}

#[tokio::test(start_paused = true)]
async fn one_stack_reads_at_a_time_and_gives_way_when_its_queue_is_silent() {
    let (site, first, second) = (Site::new(&Feeds::default(), "1"), Trail::default(), Trail::default());
    let script = async {
        sleep(seconds(300)).await;
        assert_eq!((site.feed.is_flowing(), *second.probes.lock()), (true, 0));
        first.is_off.store(true, Ordering::Relaxed);
        sleep(seconds(100)).await;
        second.record(&edit_of_role());
        sleep(seconds(1)).await;
        assert_eq!((site.feed.is_flowing(), &*site.due()), (true, "IamRole/app"));
    };
    while_reading(&site, &[&first, &second], script).await;
}

#[tokio::test(start_paused = true)]
async fn after_an_unannounced_edit_in_iam_events_count_only_once_iam_is_heard_from() {
    let (site, trail) = (Site::new(&Feeds::default(), "1"), Trail::default());
    let script = async {
        sleep(seconds(1)).await;
        site.feed.doubt_iam();
        sleep(seconds(600)).await;
        assert!(matches!(site.feed.flow(), Flow::Silent(reason) if reason.contains("global service events")));
        trail.record(&with(edit_of_role(), "userAgent", json!("fitout/0.5.0")));
        sleep(seconds(1)).await;
        assert!(site.feed.is_flowing());
    };
    while_reading(&site, &[&trail], script).await;
}
