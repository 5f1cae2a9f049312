//! A folder of stacks across clusters, regions and accounts.

use std::collections::BTreeSet;
use std::fs;

use fitout_sandbox::{Cluster, Endpoint, Fault, wait_until};
use serde_json::{Value, json};

use super::running::Daemon;
use super::small;
use crate::harness::World;

const OTHER_ACCOUNT: &str = "210987654321";

fn put(world: &World, name: &str, text: &str) {
    fs::create_dir_all(world.dir().join("stacks")).unwrap();
    fs::write(world.dir().join("stacks").join(name), text).unwrap();
}

/// The sandbox's clusters share an apiserver, so each stack has names of its own.
fn add(world: &World, cluster: &Cluster, access: &str) {
    let Cluster { name, region, .. } = cluster;
    world.add_cluster(cluster);
    let text = format!(
        "extends: _base.yaml\nname: {name}\ncluster: {{name: {name}, region: {region}{access}}}\n\
         serviceAccounts: {{default/{name}: {{role: {{policyArns: [AmazonS3ReadOnlyAccess]}}}}}}"
    );
    put(world, &format!("{name}.yaml"), &text);
}

/// dev beside the caller, staging in another region, and prod in another account.
fn fleet() -> World {
    let world = World::new("");
    put(&world, "_base.yaml", "apiVersion: fitout/v1\ntags: {Team: shared}");
    add(&world, &Cluster::named("dev"), "");
    add(&world, &Cluster::named("staging").region("eu-west-1"), "");
    let prod = Cluster::named("prod").account(OTHER_ACCOUNT);
    add(&world, &prod, &format!(", roleArn: 'arn:aws:iam::{OTHER_ACCOUNT}:role/deployer'"));
    world.add_admin_role(&prod, "deployer");
    world
}

fn has_account(world: &World, name: &str) -> bool {
    world.kube_get(&format!("/api/v1/namespaces/default/serviceaccounts/{name}")).is_some()
}

#[test]
fn one_shot_commands_take_a_folder_and_a_broken_file_stops_no_other() {
    let world = fleet();
    world.run("plan -f stacks --detailed-exitcode").exits(2);
    world.run("apply --yes -f stacks --cluster dev").exits(0);
    assert!(has_account(&world, "dev") && !has_account(&world, "prod"));

    put(&world, "broken.yaml", "nonsense: true");
    world.run("apply --yes -f stacks").exits(1).says("broken.yaml");
    let roles: Vec<_> = world.writes().into_iter().filter(|it| it.action == "CreateRole").collect();
    let homes: BTreeSet<_> = roles.iter().map(|it| (it.params["Path"].as_str().unwrap(), &*it.account)).collect();
    let expected = [
        ("/fitout/us-east-1/dev/dev/", fitout_sandbox::ACCOUNT),
        ("/fitout/eu-west-1/staging/staging/", fitout_sandbox::ACCOUNT),
        ("/fitout/us-east-1/prod/prod/", OTHER_ACCOUNT),
    ];
    assert_eq!(homes, expected.into());
    assert!(roles.iter().all(|it| it.params["Tags"].to_string().contains("shared")));

    fs::remove_file(world.dir().join("stacks/broken.yaml")).unwrap();
    let status: Value = serde_json::from_str(&world.run("status -f stacks -o json").exits(0).stdout).unwrap();
    assert_eq!(status["stacks"].as_array().unwrap().len(), 3);
    world.kubectl(&["delete", "serviceaccount", "prod"]);
    world.run("repair --dry-run -f stacks").exits(2);
    world.run("repair -f stacks").exits(0);
    world.run("plan -f stacks --detailed-exitcode").exits(0);
}

#[test]
fn one_daemon_runs_a_fleet_beside_broken_and_unreachable_stacks() {
    let world = fleet();
    let (dark, stuck) = (Cluster::named("dark"), Cluster::named("stuck"));
    add(&world, &dark, "");
    add(&world, &stuck, "");
    world.set_endpoint(&dark, Endpoint::Silent);
    world.inject(Fault::hang().on("eks", "DescribeCluster").resource("stuck"));
    world.inject(Fault::throttle().on("iam", "CreateRole").times(1));
    put(&world, "broken.yaml", "nonsense: true");

    let daemon = Daemon::spawn(Daemon::command(&world, "-f stacks"));
    wait_until("three stacks are built", || ["dev", "staging", "prod"].iter().all(|it| has_account(&world, it)));
    world.kubectl(&["delete", "serviceaccount", "prod", "--wait=false"]);
    wait_until("prod is repaired", || has_account(&world, "prod"));
    assert_eq!(daemon.metric("fitout_leader", ""), 3.0);
    assert_eq!(daemon.metric("fitout_config_errors", ""), 1.0);
    assert_eq!(daemon.metric("fitout_aws_throttles_total", "iam"), 1.0);
    assert_eq!(daemon.request("GET", "/readyz").0, 503, "a stack has not been tried to the end");
    wait_until("the dark stack says why", || daemon.stack()["error"].is_string());
    assert_eq!(daemon.stack()["stack"], "us-east-1/dark/dark");

    world.clear_faults();
    world.set_endpoint(&dark, Endpoint::Reachable);
    add(&world, &Cluster::named("late"), "");
    wait_until("the rest are built", || ["dark", "stuck", "late"].iter().all(|it| has_account(&world, it)));
    daemon.until_ready();
}

#[test]
fn two_files_that_claim_one_owner_are_refused() {
    let world = World::applied(&small());
    let rival = small().replace("Team: one", "Team: rival");
    put(&world, "a.yaml", &small());
    put(&world, "b.yaml", &rival);
    for command in ["apply --yes", "repair", "run --listen 127.0.0.1:0"] {
        world.run(&format!("{command} -f stacks")).exits(1).says("b.yaml also claims the stack");
    }
    world.assert_no_writes();

    fs::remove_file(world.dir().join("stacks/b.yaml")).unwrap();
    let daemon = Daemon::start(&world, "-f stacks");
    put(&world, "b.yaml", &rival);
    wait_until("both are refused", || daemon.metric("fitout_config_errors", "") == 2.0);
    daemon.assert_repairs(&world);
    assert_eq!((&daemon.stack()["file"], &daemon.status()["stacks"][1]), (&json!("stacks/a.yaml"), &Value::Null));
    assert!(world.writes().is_empty());
}
