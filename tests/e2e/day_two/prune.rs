//! What leaves the file is removed last, in order, and only from a complete inventory.

use fitout_sandbox::Fault;
use serde_json::json;

use super::support::*;
use crate::harness::{World, stack};

const ACCOUNTS: &str = "serviceAccounts: {default/a: {}, default/b: {}, default/c: {}}";

#[test]
fn what_left_the_file_goes_after_what_came_and_before_what_it_used() {
    let world = applied(&format!("{NODES}\nworkloads: {{ebsCsi: {{}}}}"));
    world.write(&stack("fileSystems: {shared: {}}"));
    apply(&world);
    let aws = world.writes().into_iter().map(|call| (call.start, call.action));
    let kube = world.kube_writes().into_iter().filter(|it| it.verb == "delete").map(|call| (call.start, call.resource));
    let mut order: Vec<_> = aws.chain(kube).collect();
    order.sort_by(|a, b| a.0.total_cmp(&b.0));
    let steps = [
        "CreateMountTarget",
        "deployments",
        "serviceaccounts",
        "DeleteNodegroup",
        "DeleteLaunchTemplate",
        "DeleteRole",
        "DeleteOpenIDConnectProvider",
    ];
    let mut order: Vec<_> = order.iter().map(|it| &*it.1).filter(|name| steps.contains(name)).collect();
    order.dedup();
    assert_eq!(order, steps);
    assert_eq!(remains(&world), ["SecurityGroups", "FileSystems"]);
    world.assert_at_rest();
}

#[test]
fn a_timer_deletes_only_if_allowed_and_after_the_grace_period() {
    let world = applied(ACCOUNTS);
    world.edit(", default/c: {}}", "}\n#more");
    repair(&world, 2).says("does not list delete");
    world.edit("#more", "unattended: {allow: [delete]}");
    repair(&world, 2).says("grace period");
    assert_no_deletes(&world);

    edit_record(&world, |state| {
        state["orphans"].as_object_mut().unwrap().values_mut().for_each(|since| *since = json!("2020-01-01T00:00:00Z"));
    });
    world.run("pause ServiceAccount/default/c").exits(0);
    repair(&world, 2).says("it goes after ServiceAccount/default/c");
    assert_no_deletes(&world);
    world.run("resume ServiceAccount/default/c").exits(0);
    assert_repaired(&world, &["IamRole/default/c", "ServiceAccount/default/c"]);
}

#[test]
fn a_truncated_file_deletes_nothing_unattended() {
    let world = applied(&format!("{DELETES_AT_ONCE}\n{ACCOUNTS}"));
    world.edit(ACCOUNTS, "");
    repair(&world, 2).says("most of the stack");
    world.write(&stack(&format!(
        "{}\n{}",
        DELETES_AT_ONCE.replace("100", "1"),
        ACCOUNTS.replace(", default/c: {}", "")
    )));
    repair(&world, 2).says("pruneLimit");
    world.write("");
    world.run("repair").exits(1);
    assert_no_deletes(&world);
}

#[test]
fn a_denied_read_on_any_service_stops_all_pruning_and_is_named() {
    let group = "nodeGroups: {main: {instanceTypes: [m6i.large], scaling: {min: 0, max: 1}}}";
    let world = applied(&format!("{ACCOUNTS}\n{group}\nfileSystems: {{shared: {{}}}}"));
    world.edit(", default/c: {}", "");
    for (service, action) in [
        ("iam", "ListRoles"),
        ("iam", "GetRole"),
        ("ec2", "DescribeSecurityGroups"),
        ("efs", "DescribeFileSystems"),
        ("efs", "DescribeMountTargets"),
        ("eks", "ListNodegroups"),
    ] {
        world.inject(Fault::deny().on(service, action));
        world.run(APPLY).exits(1).says(action).says("nothing is pruned");
        world.run("destroy --yes").exits(1).says(action);
        world.clear_faults();
    }
    assert!(world.writes().is_empty());
    assert_no_deletes(&world);
    world.set_page_size(1);
    assert_eq!(
        apply(&world).listed("changes"),
        ["ServiceAccount/default/c delete delete", "IamRole/default/c delete delete"]
    );
}

#[test]
fn a_file_system_that_left_the_file_stays_mountable_and_can_come_back() {
    let keys = "fileSystems: {shared: {storageClass: {}, accessPoints: {app: {path: /app}}}}";
    let world = applied(keys);
    world.write(&stack(""));
    let retained = addresses(&apply(&world), "retained");
    assert_eq!(Vec::from_iter(retained), ["AccessPoint/shared/app", "FileSystem/shared", "SecurityGroup/shared"]);
    assert_eq!(deletes(&world), ["storageclasses/shared"]);
    world.assert_at_rest();
    world.write(&stack(keys));
    assert_eq!(apply(&world).listed("changes"), ["StorageClass/shared create safe"]);
}

#[test]
fn a_driver_that_volumes_need_stays_whole_even_without_its_labels() {
    let world = applied("workloads: {ebsCsi: {}}");
    make_volume(&world, "ebs.csi.aws.com", "vol-1");
    kubectl(&world, "label daemonset ebs-csi-node fitout/part- app.kubernetes.io/name-");
    world.write(&stack(""));
    world.run(APPLY).exits(1).says("is needed by volume app");
    world.run("destroy --yes").exits(1).says("is needed by volume app");
    assert!(world.writes().is_empty());
    assert_no_deletes(&world);
    kubectl(&world, "delete persistentvolume app");
    apply(&world);
    assert_eq!(remains(&world), [""; 0]);
}

#[test]
fn a_namespace_that_holds_others_objects_stays_even_if_they_have_the_stacks_label() {
    let world = applied("workloads: {nodeTerminationHandler: {namespace: ops, createNamespace: true}}");
    world.apply(
        "{apiVersion: v1, kind: Secret, metadata: {name: theirs, namespace: ops, labels: {fitout/stack: default}}}",
    );
    world.write(&stack(""));
    world.run("destroy --yes").exits(1).says("Secret/ops/theirs");
    assert_no_deletes(&world);
    world.run(APPLY).exits(1).says("Secret/ops/theirs");
    assert!(!deletes(&world).contains(&"namespaces/ops".into()));
    world.kubectl(&["-n", "ops", "delete", "secret", "theirs"]);
    apply(&world);
    assert!(world.kube_get("/api/v1/namespaces/ops").is_none());
}

#[test]
fn what_the_file_now_borrows_or_ignores_is_not_deleted() {
    let world = World::applied(&stack("serviceAccounts: {default/a: {create: false}, default/b: {create: false}}"));
    let arn = output(&world, "IamRole/default/a", "arn");
    let keys = format!("serviceAccounts: {{default/a: {{role: {{arn: '{arn}'}}}}}}\nignore: [IamRole/default/b]");
    world.write(&stack(&keys));
    apply(&world).says("`ignore` names it");
    assert_no_deletes(&world);
    world.run("destroy --yes").exits(0);
    assert_eq!(remains(&world), ["Roles", "OpenIDConnectProviderList"]);
}
