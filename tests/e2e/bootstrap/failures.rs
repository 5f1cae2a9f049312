//! What a failure or a wait that runs out says, and what it leaves alone.

use std::process::Stdio;
use std::time::Duration;

use fitout_sandbox::{Fault, Transition};

use super::live::{self, each, list};
use super::{ONE_ACCOUNT, ONE_GROUP};
use crate::harness::{World, stack};

const FOREVER: Duration = Duration::from_secs(3600);
const EFS_CLASS: &str = "fileSystems: {shared: {storageClass: }}";

#[test]
fn a_failure_blocks_only_what_depends_on_it_and_the_next_run_finishes() {
    let world = World::new(&stack(&format!("{ONE_GROUP}\n{ONE_ACCOUNT}\n{EFS_CLASS}")));
    world.inject(Fault::deny().on("efs", "CreateFileSystem"));
    let result = world.run("apply --yes -o json").exits(1).says("Allow elasticfilesystem:CreateFileSystem").json();
    assert_eq!(each(&result["errors"], "address"), ["FileSystem/shared"]);
    assert_eq!(each(&result["unfinished"], "address"), ["MountTargets/shared", "StorageClass/shared"]);
    assert_eq!(each(&result["unfinished"], "reason"), ["FileSystem/shared failed"; 2]);
    assert_eq!(live::group(&world, "main")["status"], "ACTIVE");
    assert_eq!(live::role_of_account(&world, "default", "app"), live::role(&world, "default/app")["Arn"]);

    world.clear_faults();
    let run = world.run("apply --yes -o json").exits(0);
    let rest = ["FileSystem/shared", "MountTargets/shared", "StorageClass/shared"];
    assert_eq!(each(&run.json()["changes"], "address"), rest);
}

#[test]
fn a_slow_resource_holds_up_no_other_and_its_timeout_names_it() {
    let world = World::new(&stack(&format!("{ONE_GROUP}\n{ONE_ACCOUNT}\n{EFS_CLASS}")));
    world.set_transition(Transition::FileSystem, FOREVER);
    world.set_transition(Transition::NodeGroup, FOREVER);
    let mut apply = world.fitout("apply --yes").stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    let account = "/api/v1/namespaces/default/serviceaccounts/app";
    fitout_sandbox::wait_until("all that waits for neither is written", || {
        world.kube_get(account).is_some() && live::groups(&world).len() + live::file_systems(&world).len() == 2
    });
    apply.kill().unwrap();
    apply.wait().unwrap();

    let (group, file_system) = (live::group(&world, "main"), live::file_systems(&world).remove(0));
    world
        .run("apply --yes --no-lock --timeout 8s")
        .exits(1)
        .says(&format!("timed out: node group {} is CREATING", live::text(&group["nodegroupName"])))
        .says(&format!("timed out: file system {} is creating", live::text(&file_system["FileSystemId"])));
}

#[test]
fn no_wait_waits_for_a_file_system_and_not_for_nodes() {
    let world = World::new(&stack(&format!("{ONE_GROUP}\n{EFS_CLASS}\nworkloads: {{nodeTerminationHandler: }}")));
    world.set_transition(Transition::NodeGroup, FOREVER);
    world.run("apply --yes --no-wait").exits(0);
    assert_eq!(live::group(&world, "main")["status"], "CREATING");
    assert_eq!(live::storage_class(&world, "shared")["provisioner"], "efs.csi.aws.com");
    world.run("status").exits(2).says("is CREATING");
    world.assert_at_rest();
}

#[test]
fn a_pod_that_never_starts_is_named_by_apply_and_status_and_is_no_drift() {
    let world = World::applied(&stack(ONE_GROUP));
    world.stall_pods("aws-node-termination-handler", Some("ImagePullBackOff"));
    world.edit("nodeGroups", "workloads: {nodeTerminationHandler: }\nnodeGroups");
    world.run("apply --yes --no-wait").exits(0);
    fitout_sandbox::wait_until("the pod is stuck", || world.run("status").exits(2).stdout.contains("ImagePullBackOff"));
    let pods = live::object(&world, "/api/v1/namespaces/kube-system/pods");
    let pod = format!("pod kube-system/{}: ", live::text(&list(&pods["items"])[0]["metadata"]["name"]));
    world.run("apply --yes --timeout 6s").exits(1).says("timed out: 0 of 1").says(&pod).says("ImagePullBackOff");
    world.assert_at_rest();
}

#[test]
fn a_node_group_that_fails_gives_the_reason_that_eks_has() {
    let world = World::new(&stack(ONE_GROUP));
    world.fail_next_group("NodeCreationFailure");
    world.run("apply --yes").exits(1).says("NodeGroup/main").says("NodeCreationFailure");
    assert_eq!(live::actions(&world).iter().filter(|action| *action == "CreateNodegroup").count(), 1);
}

#[test]
fn a_read_that_is_never_answered_ends_at_the_timeout() {
    let world = World::new(&stack(ONE_ACCOUNT));
    world.inject(Fault::hang().service("iam"));
    world.run("apply --yes --timeout 1s").exits(1).says("timed out while reading");
    world.assert_no_writes();
}
