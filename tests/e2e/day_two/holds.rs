//! People win over timers: pause, ignore, and the flags that tie an apply to a reviewed plan.

use serde_json::json;

use super::support::*;
use crate::harness::World;

const ACCOUNTS: &str = "serviceAccounts: {default/a: {}, default/b: {}}";

fn has_account(world: &World, name: &str) -> bool {
    world.kube_get(&format!("/api/v1/namespaces/default/serviceaccounts/{name}")).is_some()
}

#[test]
fn a_pause_holds_repair_off_the_stack_or_one_resource_but_not_apply() {
    let world = applied(ACCOUNTS);
    let delete = || world.kubectl(&["-n", "default", "delete", "serviceaccount", "a", "b"]);
    world.run("pause --reason incident-7 --for 2h").exits(0);
    delete();
    world.clear_calls();
    assert_eq!(repair(&world, 2).says("incident-7").listed("held").len(), 2);
    world.assert_no_writes();
    for report in ["plan", "status", "repair --dry-run", "apply --yes"] {
        world.run(report).says("incident-7");
    }
    assert!(has_account(&world, "a"));

    world.run("resume").exits(0);
    world.run("pause ServiceAccount/default/c").exits(1).says("not in this stack");
    world.run("pause ServiceAccount/default/a").exits(0);
    delete();
    assert_eq!(repair(&world, 2).listed("held"), ["ServiceAccount/default/a create safe"]);
    assert!(!has_account(&world, "a") && has_account(&world, "b"));
    world.run("resume ServiceAccount/default/a").exits(0);
    assert_repaired(&world, &["ServiceAccount/default/a"]);
}

#[test]
fn what_is_ignored_is_made_and_then_left_alone_until_it_is_ignored_no_more() {
    let ignore = "ignore:\n- SecurityGroup/shared\n- {resource: FileSystem/shared, fields: [backup]}\n\
                  - {resource: Deployment/kube-system/ebs-csi-controller, fields: [spec.replicas]}";
    let world = applied(&format!("fileSystems: {{shared: {{}}}}\nworkloads: {{ebsCsi: {{}}}}\n{ignore}"));
    let (id, group) = (output(&world, "FileSystem/shared", "id"), output(&world, "SecurityGroup/shared", "id"));
    let live = world.aws("ec2", "DescribeSecurityGroups", json!({"GroupIds": [group]}));
    assert_eq!(live["SecurityGroups"][0]["IpPermissions"][0]["FromPort"], 2049);

    world.aws(
        "ec2",
        "AuthorizeSecurityGroupIngress",
        json!({"GroupId": group, "IpPermissions": tcp(22, "10.0.0.0/8")}),
    );
    world.aws("efs", "PutBackupPolicy", json!({"FileSystemId": id, "BackupPolicy": {"Status": "DISABLED"}}));
    kubectl(&world, "scale deployment/ebs-csi-controller --replicas=5");
    world.assert_at_rest();
    world.run("repair").exits(0).says("SecurityGroup/shared is ignored").says("spec.replicas");

    let controller = "Deployment/kube-system/ebs-csi-controller";
    let replicas = || get(&world, &format!("{APPS}/deployments/ebs-csi-controller"))["spec"]["replicas"].take();
    kubectl(&world, "set env deployment/ebs-csi-controller DEBUG=1");
    assert_repaired(&world, &[controller]);
    assert_eq!(replicas(), 5);

    world.edit(ignore, "");
    assert_repaired(&world, &[controller, "FileSystem/shared", "SecurityGroup/shared"]);
    assert_eq!(replicas(), 2);
}

#[test]
fn allow_and_expect_fail_before_any_write() {
    let world = applied(ACCOUNTS);
    world.edit("default/b", "default/c");
    let digest = || text(&world.run("plan -o json").json()["digest"]);
    let reviewed = digest();
    world.run("apply --yes --allow safe,disruptive").exits(1).says("delete");
    world.kubectl(&["-n", "default", "delete", "serviceaccount", "a"]);
    world.run(&format!("apply --yes --expect {reviewed}")).exits(1).says("--expect");
    world.run("apply").exits(1).says("--yes");
    world.assert_no_writes();
    world.run(&format!("apply --yes --allow safe,delete --expect {}", digest())).exits(0);
    assert_eq!(["a", "b", "c"].map(|name| has_account(&world, name)), [true, false, true]);
}

#[test]
fn a_new_version_in_the_file_is_held_until_upgrades_are_allowed() {
    let world = applied("workloads: {nodeTerminationHandler: {version: 1.24.0}}");
    world.edit("1.24.0}}", "1.25.0}}\n#more");
    assert_eq!(repair(&world, 2).listed("held"), [format!("DaemonSet/kube-system/{HANDLER} update disruptive")]);
    world.edit("#more", "unattended: {allow: [upgrade]}");
    repair(&world, 0).says("v1.25.0");
    world.run("plan --detailed-exitcode").exits(0);
}

#[test]
fn a_writer_stands_back_from_anothers_lock_unless_told_not_to() {
    let world = applied(ACCOUNTS);
    world.kubectl(&["-n", "default", "delete", "serviceaccount", "a"]);
    world.kubectl(&["-n", "kube-system", "delete", "lease", "fitout-lock-default", "--ignore-not-found"]);
    world.apply(
        "{apiVersion: coordination.k8s.io/v1, kind: Lease, \
         metadata: {name: fitout-lock-default, namespace: kube-system}, \
         spec: {holderIdentity: elsewhere, leaseDurationSeconds: 3600, renewTime: '2099-01-01T00:00:00.000000Z'}}",
    );
    for writer in ["repair", "apply --yes", "destroy --yes"] {
        world.run(&format!("{writer} --lock-timeout 0s")).exits(3).says("elsewhere");
    }
    assert!(!has_account(&world, "a") && has_account(&world, "b"));
    world.run("repair --no-lock").exits(0);
    assert!(has_account(&world, "a"));
}
