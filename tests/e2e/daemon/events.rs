//! Drift by event, and what a pass at rest costs. The rules of timing are tested in the daemon's crate.

use std::fs;
use std::time::Duration;

use fitout_sandbox::{Cluster, Fault, wait_until};
use serde_json::{Value, json};

use super::running::Daemon;
use super::{role, set_team, small, team};
use crate::day_two::support::{output, role_name, targets, tcp};
use crate::harness::{World, stack};
use crate::node_groups::support::{Nodes, main_group};

const ALICE: &str = "arn:aws:sts::123456789012:assumed-role/Admin/alice";
const ADMINISTRATOR: &str = "arn:aws:iam::aws:policy/AdministratorAccess";

/// With no `--interval`.
fn start(world: &World, args: &str) -> Daemon {
    Daemon::spawn(world.fitout(&format!("run --listen 127.0.0.1:0 {args}")))
}

#[track_caller]
fn until_counting_on_events(daemon: &Daemon, stack: usize) {
    wait_until("the interval has grown", || daemon.status()["stacks"][stack]["intervalSeconds"].as_u64() >= Some(1200));
}

#[track_caller]
fn until_repaired(daemon: &Daemon, stack: usize, address: &str) {
    let is_it = |repair: &Value| repair["address"] == address && repair["editedBy"] == ALICE;
    wait_until(&format!("Alice's edit of {address} is undone"), || {
        daemon.status()["stacks"][stack]["repairs"].as_array().unwrap().iter().any(is_it)
    });
}

#[test]
fn a_hand_edit_is_undone_with_its_editor_named_and_other_events_cost_nothing() {
    let world = World::applied(
        &stack(
            "tags: {Team: one}
driftEvents:
nodeGroups: {main: {instanceTypes: [m6i.large], scaling: {min: 1, max: 2}, labels: {tier: web}}}
fileSystems: {shared: {}}
serviceAccounts: {default/app: {role: {policyArns: [AmazonS3ReadOnlyAccess]}}}",
        )
        .replace("us-east-1}", "us-east-1, authenticationMode: API}"),
    );
    let (demo, queue) = (Cluster::demo(), output(&world, "Queue/drift-events", "name"));
    let (role, group) = (role_name(&world, "default/app"), output(&world, "NodeGroup/main", "name"));
    let (file_system, firewall) =
        (output(&world, "FileSystem/shared", "id"), output(&world, "SecurityGroup/shared", "id"));
    let daemon = start(&world, "");
    until_counting_on_events(&daemon, 0);
    assert_eq!(
        (daemon.stack()["events"].take(), daemon.metric("fitout_events", "flowing")),
        (json!({"state": "flowing"}), 1.0)
    );

    world.clear_calls();
    for junk in ["not JSON", "{\"detail\": 1}", &"[".repeat(5000)] {
        world.put_message(&demo, &queue, junk);
    }
    assert!(world.flood_events(&demo, 60) > 30);
    world.set_event_copies(2);
    let alice = |service, action, params| world.aws_by("Admin/alice", &demo, service, action, params);
    alice("iam", "AttachRolePolicy", json!({"RoleName": role, "PolicyArn": ADMINISTRATOR}));
    until_repaired(&daemon, 0, "IamRole/default/app");
    let is_for_it = |service: &str, action: &str, resource: &str| match service {
        "iam" => resource.contains(&role) || action.contains("OpenID"),
        "eks" => action == "DescribeCluster",
        other => ["sqs", "sts"].contains(&other),
    };
    let others: Vec<_> =
        world.calls().into_iter().filter(|it| !is_for_it(&it.service, &it.action, &it.resource)).collect();
    assert!(others.is_empty(), "{others:#?}");
    assert_eq!(daemon.metric("fitout_repairs_total", ""), 1.0);
    daemon.until_logged(&format!("edited by {ALICE}"));
    wait_until("the history has it", || world.run("history").exits(0).stdout.contains(ALICE));

    // The pass for Bob's harmless call finds this deletion, and makes a target with a new id, before its event comes.
    let last_pass = daemon.stack()["lastPass"].take();
    world.set_event_delay(Duration::from_secs(8));
    alice("efs", "DeleteMountTarget", json!({"MountTargetId": targets(&world, &file_system)[0]}));
    world.set_event_delay(Duration::ZERO);
    let same_tag = json!({"ResourceId": file_system, "Tags": [{"Key": "Team", "Value": "one"}]});
    world.aws_by("Admin/bob", &demo, "efs", "TagResource", same_tag);
    until_repaired(&daemon, 0, "MountTargets/shared");
    wait_until("the history has the late editor", || {
        let history = world.run("history -o json").exits(0).json()["history"].take();
        history.as_array().unwrap().iter().any(|it| it["address"] == "MountTargets/shared" && it["editedBy"] == ALICE)
    });
    wait_until("a whole pass has followed the creation", || daemon.stack()["lastPass"] != last_pass);
    let labels = json!({"addOrUpdateLabels": {"tier": "other"}});
    alice("eks", "UpdateNodegroupConfig", json!({"clusterName": "demo", "nodegroupName": group, "labels": labels}));
    alice("ec2", "AuthorizeSecurityGroupIngress", json!({"GroupId": firewall, "IpPermissions": tcp(22, "0.0.0.0/0")}));
    alice("efs", "TagResource", json!({"ResourceId": file_system, "Tags": [{"Key": "Team", "Value": "other"}]}));
    let nodes = output(&world, "IamRole/nodes", "arn");
    alice("eks", "DeleteAccessEntry", json!({"clusterName": "demo", "principalArn": nodes}));
    let queue = output(&world, "Queue/drift-events", "url");
    alice("sqs", "SetQueueAttributes", json!({"QueueUrl": queue, "Attributes": {"DelaySeconds": "1"}}));
    for address in [
        "IamRole/nodes",
        "Queue/drift-events",
        "NodeGroup/main",
        "SecurityGroup/shared",
        "FileSystem/shared",
        "MountTargets/shared",
    ] {
        until_repaired(&daemon, 0, address);
    }
    until_counting_on_events(&daemon, 0);
    world.run("plan --detailed-exitcode").exits(0);
}

#[test]
fn iams_region_is_heard_for_every_stack_of_the_account_and_region_and_goes_with_the_key() {
    let (world, dublin) = (World::new(""), Cluster::named("dublin").region("eu-west-1"));
    world.add_cluster(&dublin);
    let folder = world.dir().join("stacks");
    fs::create_dir(&folder).unwrap();
    let put = |name: &str, cluster: &str, keys: &str| {
        let account = format!("serviceAccounts: {{default/{name}: {{role: {{}}}}}}");
        let text = format!("apiVersion: fitout/v1\nname: {name}\ncluster: {cluster}\n{account}\n{keys}");
        fs::write(folder.join(format!("{name}.yaml")), text).unwrap();
    };
    let in_dublin = "{name: dublin, region: eu-west-1}";
    put("a", in_dublin, "driftEvents: {}");
    put("b", in_dublin, "");
    put("c", "{name: demo, region: us-east-1}", "");
    world.run("apply --yes -f stacks").exits(0);
    let role = world.run("output -f stacks/b.yaml IamRole/default/b.name").exits(0).stdout;
    let mut daemon = start(&world, "-f stacks");
    until_counting_on_events(&daemon, 1);
    let attach = json!({"RoleName": role.trim(), "PolicyArn": ADMINISTRATOR});
    world.aws_by("Admin/alice", &dublin, "iam", "AttachRolePolicy", attach);
    until_repaired(&daemon, 1, "IamRole/default/b");
    let elsewhere = daemon.status()["stacks"][2].take();
    assert_eq!((&elsewhere["events"]["state"], &elsewhere["intervalSeconds"]), (&json!("off"), &json!(60)));

    world.inject(Fault::deny().on("sqs", "UntagQueue"));
    daemon.signal(nix::sys::signal::Signal::SIGHUP);
    daemon.until_logged("no drift events, so AWS is polled");
    wait_until("it polls again", || {
        let stack = daemon.status()["stacks"][1].take();
        stack["intervalSeconds"] == 60 && stack["events"]["reason"].to_string().contains("sqs:UntagQueue")
    });
    daemon.stop();
    world.clear_faults();

    put("a", in_dublin, "");
    world.run("apply --yes --allow delete -f stacks/a.yaml").exits(0);
    for at in [&dublin, &Cluster::demo()] {
        assert!(world.aws_in(at, "sqs", "ListQueues", json!({}))["QueueUrls"].as_array().is_none_or(Vec::is_empty));
        assert_eq!(world.aws_in(at, "events", "ListRules", json!({}))["Rules"], json!([]));
    }
}

#[test]
fn a_given_interval_is_kept_and_a_dry_run_takes_no_message() {
    let world = World::applied(&format!("{}driftEvents: {{}}", small()));
    let mut observer = Daemon::start(&world, "--dry-run --interval 1s");
    observer.until_polled(2);
    observer.stop();
    assert!(world.calls().iter().all(|call| call.action != "ReceiveMessage" && !call.write));

    let daemon = Daemon::start(&world, "--interval 1s");
    daemon.until_logged("drift events flow");
    let role = role(&world);
    world.set_event_copies(0);
    set_team(&world, &role, "other");
    wait_until("a poll finds it", || team(&world, &role) == "one");
    assert_eq!(daemon.stack()["intervalSeconds"], 1);
}

#[test]
fn a_pass_at_rest_does_not_read_others_node_groups() {
    let world = World::applied(&main_group(""));
    world.make_group("theirs", json!({}));
    let daemon = Daemon::start(&world, "--interval 1s");
    let is_read = |group: &str| world.calls().iter().any(|it| it.params["nodegroupName"] == group);
    assert!(is_read("theirs"));
    world.clear_calls();
    world.make_group("later", json!({}));
    wait_until("a new one is read", || is_read("later"));
    daemon.until_polled(2);
    world.clear_calls();
    daemon.until_polled(2);
    let own = world.group("main")["nodegroupName"].take();
    assert_eq!([is_read("theirs"), is_read("later"), is_read(own.as_str().unwrap())], [false, false, true]);
}
