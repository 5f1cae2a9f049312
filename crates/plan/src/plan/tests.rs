use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::{Census, Entry, Plan, Pruning};
use crate::KindId;
use crate::core::{Action, Address, Assessment, Cost, Edge, Intent, Owned, Phase, TargetCluster};
use crate::inputs::PassInputs;
use crate::kube::KubeOp;
use crate::live::Cluster;
use crate::prune::Removal;
use crate::record::{Pause, Record, State, VERSION};

const HOUR: SignedDuration = SignedDuration::from_hours(1);
const EVERYTHING: &str = "allow: [nodeRoll, nodeReplace, upgrade, delete]";
const COSTS: [Cost; 7] =
    [Cost::Safe, Cost::ROLL, Cost::REPLACE, Cost::UPGRADE, Cost::Delete, Cost::ATTENDED, Cost::DataLoss];

/// A Monday, at noon.
fn now() -> Timestamp {
    "2026-01-05T12:00:00Z".parse().unwrap()
}

/// A record in which `IamRole/0` to `IamRole/9` have been orphans for a day.
fn record() -> Record {
    let state = State {
        version: VERSION.into(),
        defaults_from: VERSION.into(),
        current: vec!["file".into()],
        orphans: (0..10).map(|at| (format!("IamRole/{at}"), now() - HOUR * 24)).collect(),
        ..State::default()
    };
    Record { state: Some(state), ..Record::default() }
}

fn role(at: usize) -> Address {
    Address::new(KindId::IamRole, &at.to_string())
}

fn owning(owned: usize) -> Pruning {
    Pruning::Complete(Census { owned, ..Census::default() })
}

fn record_with(edit: impl FnOnce(&mut State)) -> Record {
    let mut record = record();
    edit(record.state.as_mut().unwrap());
    record
}

fn paused(resource: Option<&str>, until: Option<Timestamp>) -> Record {
    let pause = Pause {
        resource: resource.map(Into::into),
        since: now(),
        until,
        reason: None,
        by: "on-call".into(),
        identity: None,
    };
    Record { pauses: vec![pause], ..record() }
}

/// An unattended plan for a stack of 20 things, with one change of each cost. Each comes after those before it.
fn plan(unattended: &str, record: Record, costs: &[Cost]) -> Plan {
    let text =
        format!("apiVersion: fitout/v1\ncluster: {{name: demo, region: us-east-1}}\nunattended: {{{unattended}}}");
    let target = TargetCluster {
        partition: "aws".into(),
        account: "123456789012".into(),
        region: "us-east-1".into(),
        cluster_name: "demo".into(),
        cluster_arn: "arn:aws:eks:us-east-1:123456789012:cluster/demo".into(),
        stack: "default".into(),
        former_stack: None,
        live: Some(Cluster::default()),
        course: None,
    };
    let stack = Arc::new(fitout_spec::load_str("test", &text).unwrap().stack);
    let inputs = PassInputs {
        written: stack.clone(),
        stack,
        digest: "file".into(),
        writer: None,
        outage: None,
        intent: Intent::unattended("repair"),
        target,
        record,
        graph: Default::default(),
        render_inputs: Default::default(),
    };
    let entry = |(at, cost): (usize, &Cost)| {
        let (address, orphan) = (role(at), *cost == Cost::Delete);
        let mut found = Assessment::default();
        found.change(if orphan { Action::Delete } else { Action::Update }, *cost);
        let resource = Arc::new(Removal {
            address: address.clone(),
            orphan: Owned::new(address.clone(), "", Phase::Identities),
            after: (0..at).map(role).map(Edge::exists).collect(),
            rest: Arc::default(),
        });
        Entry { address, resource, orphan, result: Ok(found), asked: Default::default() }
    };
    let entries = costs.iter().enumerate().map(entry).collect();
    Plan::new(Arc::new(inputs), entries, owning(20), false)
}

fn permitted(plan: &Plan) -> Vec<Cost> {
    plan.permitted(now()).map(|(_, change)| change.cost).collect()
}

fn reason(plan: &Plan, at: usize) -> String {
    plan.hold(&plan.entries[at], &plan.entries[at].changes()[0], &plan.inputs.record, now())
        .map(|hold| hold.to_string())
        .unwrap_or_default()
}

fn recorded(plan: &Plan) -> Option<State> {
    let Some(KubeOp::PatchRecord { data, .. }) = plan.record_ops(&plan.inputs.record, now()).pop() else { return None };
    serde_json::from_str(data.get("record")?.as_ref()?).ok()
}

#[test]
fn each_permit_allows_its_own_cost_and_no_other() {
    assert_eq!(permitted(&plan("", record(), &COSTS)), [Cost::Safe]);
    for (permit, cost) in ["nodeRoll", "nodeReplace", "upgrade", "delete"].iter().zip(&COSTS[1..]) {
        assert_eq!(permitted(&plan(&format!("allow: [{permit}]"), record(), &COSTS)), [Cost::Safe, *cost]);
    }
    assert_eq!(permitted(&plan(EVERYTHING, record(), &COSTS)), COSTS[..5]);
}

#[test]
fn a_person_is_never_held() {
    let mut plan = plan("", paused(None, None), &COSTS);
    Arc::get_mut(&mut plan.inputs).unwrap().intent = Intent::default();
    assert_eq!(permitted(&plan), COSTS);
}

#[test]
fn a_closed_window_holds_only_what_is_not_safe_and_has_not_begun() {
    let mut plan = plan(&format!("{EVERYTHING}, window: {{days: [sun]}}"), record(), &COSTS);
    assert_eq!(permitted(&plan), [Cost::Safe]);
    plan.entries[1].result.as_mut().unwrap().changes[0].under_way = true;
    assert_eq!(permitted(&plan), [Cost::Safe, Cost::ROLL]);
}

#[test]
fn a_pause_ends_at_its_time() {
    assert_eq!(permitted(&plan("", paused(None, Some(now() + HOUR)), &[Cost::Safe])), []);
    assert_eq!(permitted(&plan("", paused(None, Some(now())), &[Cost::Safe])), [Cost::Safe]);
}

#[test]
fn an_orphan_waits_out_its_grace_period_and_that_of_those_before_it() {
    let seen = |at: &str, ago| record_with(|state| _ = state.orphans.insert(at.into(), now() - ago));
    assert_eq!(permitted(&plan(EVERYTHING, seen("IamRole/0", HOUR), &[Cost::Delete; 2])).len(), 2);
    let plan = plan(EVERYTHING, seen("IamRole/0", HOUR / 2), &[Cost::Delete; 2]);
    assert_eq!(reason(&plan, 0), "its grace period ends at 2026-01-05T12:30:00Z");
    assert_eq!(reason(&plan, 1), "it goes after IamRole/0, which is held");
}

#[test]
fn a_paused_orphan_keeps_what_goes_after_it() {
    let plan = plan(EVERYTHING, paused(Some("IamRole/1"), None), &[Cost::Delete; 3]);
    assert_eq!(
        [0, 1, 2].map(|at| reason(&plan, at)),
        ["", "paused by on-call", "it goes after IamRole/1, which is held"]
    );
}

#[test]
fn too_many_orphans_are_all_held() {
    assert_eq!(permitted(&plan(EVERYTHING, record(), &[Cost::Delete; 5])).len(), 5);
    assert!(reason(&plan(EVERYTHING, record(), &[Cost::Delete; 6]), 0).contains("pruneLimit"));
    let small = Plan { pruning: owning(5), ..plan(EVERYTHING, record(), &[Cost::Delete; 3]) };
    assert!(reason(&small, 0).contains("most of the stack"));
}

#[test]
fn a_record_counts_as_rebuilt_only_if_the_stack_was_there_before_it() {
    assert!(recorded(&plan("", Record::default(), &[])).unwrap().rebuilt);
    assert!(!recorded(&Plan { pruning: owning(0), ..plan("", Record::default(), &[]) }).unwrap().rebuilt);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn whatever_the_file_allows_a_timer_stands_back_from_people_and_never_loses_data(
        allow in proptest::sample::subsequence(vec!["nodeRoll", "nodeReplace", "upgrade", "delete"], 0..=4),
        costs in proptest::collection::vec(proptest::sample::select(&COSTS[..]), 1..10),
    ) {
        let unattended = format!("allow: [{}], pruneAfter: 0s", allow.join(", "));
        let usual = permitted(&plan(&unattended, record(), &costs));
        prop_assert!(!usual.contains(&Cost::DataLoss) && !usual.contains(&Cost::ATTENDED));
        prop_assert_eq!(usual.contains(&Cost::Safe), costs.contains(&Cost::Safe));

        for record in [
            paused(None, None),
            record_with(|state| _ = state.use_file("newer")),
            record_with(|state| state.destroyed = true),
            record_with(|state| state.renamed_to = Some("other".into())),
            record_with(|state| state.version = "999.0.0".into()),
        ] {
            let plan = plan(&unattended, record, &costs);
            prop_assert!(permitted(&plan).is_empty() && recorded(&plan).is_none());
        }
        let without_deletes: Vec<_> = usual.into_iter().filter(|cost| *cost != Cost::Delete).collect();
        for record in [
            Record::default(),
            record_with(|state| state.rebuilt = true),
            record_with(|state| state.defaults_from = "0.0.1".into()),
        ] {
            prop_assert_eq!(&permitted(&plan(&unattended, record, &costs)), &without_deletes);
        }
    }
}
