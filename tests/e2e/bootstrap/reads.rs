//! What planning reads: how little, with how few rights, and never less than all of it.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use fitout_sandbox::{Fault, Identity, chain_depth};
use serde_json::json;

use super::access::run_as;
use super::live::list;
use crate::harness::{STANDARD, World, stack};

/// A latency so long that a busy machine cannot make calls that went out together look like a chain.
const SLOW: Duration = Duration::from_millis(700);

#[test]
fn a_plan_without_changes_makes_few_calls_and_needs_only_the_right_to_read() {
    let world = World::new(STANDARD);
    run_as(&world, Identity::ReadOnly, "plan --detailed-exitcode").exits(2).says("(known after apply)");
    run_as(&world, Identity::ReadOnly, "status").exits(2).says("missing");
    world.assert_no_writes();
    world.run("apply --yes").exits(0);
    run_as(&world, Identity::ReadOnly, "status").exits(0);

    world.set_latency(SLOW);
    world.clear_calls();
    run_as(&world, Identity::ReadOnly, "plan --detailed-exitcode").exits(0);
    world.assert_no_writes();
    let calls = world.calls();
    let mut counts = BTreeMap::<_, usize>::new();
    for call in &calls {
        *counts.entry(format!("{}:{}", call.service, call.action)).or_default() += 1;
    }
    insta::assert_debug_snapshot!("calls_of_a_plan_without_changes", counts);
    assert!(calls.len() <= 32 && chain_depth(&calls) <= 5, "{} calls, {} deep", calls.len(), chain_depth(&calls));
}

#[test]
fn a_first_plans_lookups_add_no_round_of_calls() {
    let world = World::new(STANDARD);
    world.set_latency(SLOW);
    world.run("plan").exits(0);
    let calls = world.calls();
    assert!(calls.iter().any(|call| call.action == "DescribeInstanceTypes"));
    // The cluster, what exists in it, and what the missing things will need.
    assert_eq!(chain_depth(&calls), 3);
}

#[test]
fn the_caller_is_asked_for_once_during_the_writes_and_not_without_any() {
    let world = World::new(&stack("serviceAccounts: {default/a: {}}"));
    let of_sts = || Vec::from_iter(world.calls().into_iter().filter(|call| call.service == "sts"));
    world.run("apply --yes").exits(0);
    let (asked, writes) = (of_sts(), world.writes());
    assert!(asked.len() == 1 && asked[0].start < writes.last().unwrap().start, "{asked:?}");
    world.clear_calls();
    world.run("apply --yes").exits(0);
    assert!(of_sts().is_empty());
}

#[test]
fn the_caller_is_asked_for_again_if_sts_failed_during_the_writes() {
    let world = World::new(&stack("serviceAccounts: {default/a: {}}"));
    world.inject(Fault::deny().service("sts").times(1));
    world.run("apply --yes").exits(0);
    world.run("history").exits(0).says("apply by arn:aws:");
}

#[test]
fn nothing_in_aws_but_the_cluster_is_read_before_the_record() {
    let world = World::new(&format!("{STANDARD}\nnamespaces: {{shop: {{}}}}"));
    world.run("plan").exits(0);
    let record = world.kube_calls().into_iter().find(|call| call.resource == "configmaps").unwrap();
    let early = world.calls().into_iter().filter(|call| call.start < record.start);
    assert_eq!(Vec::from_iter(early.map(|call| call.action)), ["DescribeCluster"]);
}

#[test]
fn a_denied_read_of_any_kind_is_an_error_and_never_an_absence() {
    let world = World::applied(STANDARD);
    world.run("plan").exits(0);
    let reads: BTreeSet<_> = world.calls().into_iter().map(|call| (call.service, call.action)).collect();
    assert!(reads.len() > 12, "{reads:?}");
    for (service, action) in &reads {
        world.inject(Fault::deny().on(service, action));
        let run = world.run("apply --yes --no-wait").exits(1).says(&format!(":{action} on "));
        let told = format!("{}{}", run.stdout, run.stderr);
        assert!(told.contains("was denied") && !told.contains("Plan:"), "{action}:\n{told}");
        let lines: Vec<_> =
            told.lines().filter_map(|line| Some(line.split_once(&format!(":{action} on "))?.1)).collect();
        assert_eq!(lines.len(), lines.iter().collect::<BTreeSet<_>>().len(), "a cause is told twice:\n{told}");
        world.assert_no_writes();
        world.clear_faults();
    }

    // In the cluster, this caller may read the record and the workloads, and nothing else.
    let principal = "arn:aws:iam::123456789012:user/unknown";
    let entry = json!({"clusterName": "demo", "principalArn": principal, "kubernetesGroups": ["few"]});
    world.aws("eks", "CreateAccessEntry", entry);
    world.kubectl(&["create", "clusterrole", "few", "--verb=get,list", "--resource=configmaps,deployments,daemonsets"]);
    world.kubectl(&["create", "clusterrolebinding", "few", "--clusterrole=few", "--group=few"]);
    let plan = run_as(&world, Identity::Unknown, "plan -o json").exits(1).says("grant this caller `list`").json();
    assert_eq!(plan["changes"], json!([]));
    assert!(list(&plan["errors"]).iter().any(|error| error["address"] == "StorageClass/gp3"));
}
