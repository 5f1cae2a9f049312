//! A bootstrap ends the same however AWS pages, stumbles or lags, and wherever fitout is killed.

use std::process::Stdio;
use std::time::Duration;

use fitout_sandbox::{Fault, wait_until};

use super::{ONE_ACCOUNT, ONE_GROUP, live};
use crate::harness::{Run, STANDARD, World, stack};

#[test]
fn pages_of_one_item_and_iams_lag_change_nothing() {
    let world = World::new(STANDARD);
    world.set_page_size(1);
    world.set_iam_lag(Duration::from_secs(2));
    world.run("apply --yes --no-wait").exits(0);
    assert_eq!(world.writes().iter().filter(|call| call.action == "CreateRole").count(), 3);
    live::assert_holds_the_standard_stack_once(&world);
    world.assert_at_rest();
}

#[test]
fn a_complaint_about_a_new_role_is_retried_and_any_other_is_not() {
    let world = World::new(&stack(ONE_GROUP));
    let complaint = |message| Fault::error(400, "InvalidParameterException", message).on("eks", "CreateNodegroup");
    let tries = || world.writes().iter().filter(|call| call.action == "CreateNodegroup").count();
    world.inject(complaint("The instance type is not offered").times(1));
    world.run("apply --yes --no-wait").exits(1).says("The instance type is not offered");
    assert_eq!(tries(), 1);
    world.inject(complaint("The provided role doesn't have the Amazon EKS Managed Policies").times(2));
    world.run("apply --yes --no-wait").exits(0);
    assert_eq!(tries(), 4);
}

#[test]
fn server_errors_and_lost_replies_make_nothing_twice() {
    let world = World::new(STANDARD);
    for (service, action) in [
        ("iam", "CreateOpenIDConnectProvider"),
        ("iam", "CreateRole"),
        ("iam", "AttachRolePolicy"),
        ("ec2", "CreateLaunchTemplate"),
        ("ec2", "CreateSecurityGroup"),
        ("ec2", "AuthorizeSecurityGroupIngress"),
        ("efs", "CreateFileSystem"),
        ("efs", "CreateMountTarget"),
        ("eks", "CreateNodegroup"),
    ] {
        // More than the SDK tries by itself.
        world.inject(Fault::server_error().on(service, action).times(4));
        world.inject(Fault::drop_reply().on(service, action).times(2));
    }
    world.inject(Fault::server_error().on("eks", "DescribeCluster").times(2));
    world.inject(Fault::server_error().on("efs", "DescribeMountTargets").skip(1).times(4));
    world.run("apply --yes --no-wait").exits(0);
    world.clear_faults();
    live::assert_holds_the_standard_stack_once(&world);
    world.assert_at_rest();
}

#[test]
fn throttling_that_outlasts_the_sdks_tries_is_sat_out() {
    let world = World::new(&stack(ONE_ACCOUNT));
    world.inject(Fault::throttle().on("eks", "DescribeCluster").times(3));
    world.inject(Fault::throttle().on("iam", "AttachRolePolicy").times(3));
    world.run("apply --yes").exits(0);
    assert_eq!(
        world.calls().iter().filter(|call| call.error.as_ref().is_some_and(|it| it != "NoSuchEntity")).count(),
        6
    );
    assert_eq!(live::attached(&world, &live::role(&world, "default/app")), ["AmazonS3ReadOnlyAccess"]);
}

#[test]
fn a_kill_after_each_write_in_turn_leaves_no_duplicate() {
    let world = World::new(STANDARD);
    let mut killed_after = Vec::new();
    while let Some(write) = world.kill_after_write(0, &mut world.fitout("apply --yes --no-wait --no-lock")) {
        assert!(write.error.is_none() && killed_after.len() < 30, "{write:#?} after {killed_after:#?}");
        killed_after.push(write.action);
    }
    // A provider; 3 roles with 5 policies; 2 templates and groups; a security group, its rule and the end of
    // its default one; a file system, its lifecycle and 3 targets.
    assert_eq!(killed_after.len(), 21, "{killed_after:#?}");
    live::assert_holds_the_standard_stack_once(&world);
    world.assert_at_rest();
}

#[test]
fn a_token_that_expires_during_a_wait_is_signed_again() {
    let world = World::new(&stack(&format!("{ONE_GROUP}\nworkloads: {{nodeTerminationHandler: }}")));
    world.stall_pods("aws-node-termination-handler", Some("ContainerCreating"));
    let apply = world.fitout("apply --yes").stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    wait_until("fitout waits for the pod", || world.kube_calls().iter().any(|call| call.resource == "pods"));
    world.age_tokens(Duration::from_secs(16 * 60));
    world.stall_pods("aws-node-termination-handler", None);
    Run::from(apply.wait_with_output().unwrap()).exits(0);
}

#[test]
fn a_stack_is_made_and_destroyed_although_no_write_is_ever_answered() {
    let world = World::new(STANDARD);
    world.inject(Fault::drop_reply().writes());
    world.run("apply --yes --no-wait --timeout 5m").exits(0);
    world.settle();
    live::assert_holds_the_standard_stack_once(&world);
    world.assert_at_rest();

    world.run("destroy --yes --delete-data shared --timeout 5m").exits(0);
    assert_eq!(crate::day_two::support::remains(&world), [""; 0]);
}
