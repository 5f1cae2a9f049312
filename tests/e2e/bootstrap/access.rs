//! Each way of not getting in has its own message with the fix, and nothing is written.

use std::process::Command;

use fitout_sandbox::{Cluster, Endpoint, Identity};
use serde_json::json;

use super::{ONE_ACCOUNT, live};
use crate::harness::{Run, STANDARD, World, stack};

fn run(command: &mut Command) -> Run {
    command.output().unwrap().into()
}

pub fn run_as(world: &World, identity: Identity, args: &str) -> Run {
    run(world.fitout(args).envs(world.env_as(identity)))
}

#[track_caller]
fn assert_refused(world: &World, run: Run, cause: &str, fix: &str) {
    let run = run.exits(1).says(cause).says(fix);
    assert_eq!((run.stdout.as_str(), run.stderr.lines().count()), ("", 1), "{}", run.stderr);
    world.assert_no_writes();
}

#[test]
fn credentials_that_are_missing_expired_or_unknown_are_told_apart() {
    let world = World::new(STANDARD);
    let apply = || world.fitout("apply --yes");
    let missing = run(apply().env_remove("AWS_ACCESS_KEY_ID").env_remove("AWS_SECRET_ACCESS_KEY"));
    assert_refused(&world, missing, "no AWS credentials were found", "Set AWS_PROFILE");
    assert_refused(&world, run_as(&world, Identity::Expired, "apply --yes"), "have expired", "aws sso login");
    let mistyped = run(apply().env("AWS_ACCESS_KEY_ID", "MISTYPED"));
    assert_refused(&world, mistyped, "AWS does not accept the credentials", "Check AWS_PROFILE");
    let stranger = run_as(&world, Identity::Unknown, "apply --yes");
    assert_refused(&world, stranger, "does not know this caller", "aws eks create-access-entry");
}

#[test]
fn a_wrong_account_cluster_or_role_is_named() {
    let world = World::new(STANDARD);
    let nobody = world.run("apply --yes --role-arn arn:aws:iam::123456789012:role/nobody");
    assert_refused(&world, nobody, "cannot assume the role", "trust policy");
    world.edit("name: demo", "name: demo\n  accountId: 012345678901");
    let mismatch = "for account 123456789012, but cluster.accountId is 012345678901";
    assert_refused(&world, world.run("apply --yes"), mismatch, "cluster.roleArn");
    world.write(&STANDARD.replace("name: demo", "name: dome"));
    assert_refused(&world, world.run("apply --yes"), "no EKS cluster named dome in us-east-1", "aws eks list-clusters");
}

#[test]
fn an_unreachable_endpoint_is_named_and_only_an_explicit_kubeconfig_gets_past_it() {
    let world = World::new(&stack(ONE_ACCOUNT));
    world.set_endpoint(&Cluster::demo(), Endpoint::Silent);
    assert_refused(&world, world.run("apply --yes"), "the endpoint is private", "must run in vpc-");
    world.set_endpoint(&Cluster::demo(), Endpoint::Refusing);
    let ambient = run(world.fitout("apply --yes").env("KUBECONFIG", world.kubeconfig()));
    assert_refused(&world, ambient, "cannot connect to", "publicAccessCidrs");
    run(world.fitout("apply --yes").arg("--kubeconfig").arg(world.kubeconfig())).exits(0);
}

#[test]
fn the_role_on_the_command_line_outranks_the_files() {
    let cluster = Cluster::named("far").account("012345678901");
    let world = World::new(&format!(
        "apiVersion: fitout/v1
cluster: {{name: far, region: us-east-1, accountId: 012345678901, roleArn: 'arn:aws:iam::012345678901:role/gone'}}
{ONE_ACCOUNT}"
    ));
    world.add_cluster(&cluster);
    let role = world.add_admin_role(&cluster, "deployer");
    world.run(&format!("apply --yes --role-arn {role}")).exits(0);
    assert!(live::roles(&world).is_empty());
    let made = world.aws_in(&cluster, "iam", "ListRoles", json!({"PathPrefix": "/fitout/"}));
    assert_eq!(live::role_of_account(&world, "default", "app"), made["Roles"][0]["Arn"]);
}
