//! A workload is never doubled, and its adoption shows what it takes away and what it leaves.

use fitout_sandbox::{Identity, shipped_rbac};

use super::*;
use crate::harness::{FITOUT, stack};

const IN_STORAGE: &str = "workloads: {ebsCsi: {namespace: storage}}";

#[test]
fn a_driver_in_another_namespace_is_a_conflict_that_names_the_key() {
    let world = World::new(&stack("workloads: {ebsCsi: {}}"));
    install(&world, "disks", &ebs("v1.64.0", None));
    world.run(ADOPT).exits(1).says("DaemonSet/storage/ebs-csi-node already runs").says("`namespace: storage`");
    world.run("doctor").exits(1).says("Helm release disks");
    world.assert_no_writes();

    world.write(&stack(IN_STORAGE));
    world.run(ADOPT).exits(0);
    world.assert_at_rest();
    let is_whole_list = |uri: &str| uri.contains("/apis/apps/v1/d") && !uri.contains("labelSelector");
    assert!(!world.kube_calls().iter().any(|call| is_whole_list(&call.uri)), "{:#?}", world.kube_calls());
}

#[test]
fn a_renamed_copy_of_a_node_plugin_is_known_by_its_socket() {
    let world = World::new(&stack("workloads: {efsCsi: {}}"));
    let plugin = json!({"name": "main", "image": "corp.test/nfs:7", "args": ["--endpoint=unix:/csi/csi.sock"]});
    let folder = json!({"name": "socket", "hostPath": {"path": "/var/lib/kubelet/plugins/efs.csi.aws.com"}});
    install(&world, "nfs", &[runner("DaemonSet", "nfs", json!({"containers": [plugin], "volumes": [folder]}))]);
    world.run(ADOPT).exits(1).says("`namespace: storage` and `node: {name: nfs}` under workloads.efsCsi");
    world.assert_no_writes();
}

#[test]
fn a_handler_in_queue_mode_gets_no_second_and_one_for_windows_is_no_obstacle() {
    let world = World::new(&stack("workloads: {nodeTerminationHandler: {}}"));
    let mut windows = handler("DaemonSet", "nth-win", json!([]));
    windows["spec"]["template"]["spec"]["nodeSelector"] = json!({"kubernetes.io/os": "windows"});
    install(&world, "nth", &[handler("Deployment", "nth", json!([])), windows]);
    world.run(ADOPT).exits(1).says("Deployment/storage/nth already runs").says("queue mode");
    world.assert_no_writes();
    assert!(!world.run(IMPORT).exits(0).says("queue mode").stdout.contains("workloads"));

    world.kubectl(&["-n", "storage", "delete", "deployment", "nth"]);
    world.run("apply --yes --no-wait").exits(0);
}

#[test]
fn a_controller_on_pod_identity_gets_no_irsa_role() {
    let world = World::new(&stack(IN_STORAGE));
    install(&world, "disks", &ebs("v1.64.0", None));
    associate(&world);
    world.run(ADOPT).exits(1).says("`identity: podIdentity` and `role: {name: ebs}`");
    world.assert_no_writes();
}

#[test]
fn what_would_be_lost_is_named_and_disruptive_and_the_order_of_rules_is_not() {
    let world = World::new(&stack(IN_STORAGE));
    let arn = irsa_role(&world);
    let mut objects = ebs("v1.64.0", Some(&arn));
    let snapshotter = json!({"name": "csi-snapshotter", "image": "other.test/snapshotter:v8.0.0"});
    objects[1]["spec"]["template"]["spec"]["containers"].as_array_mut().unwrap().push(snapshotter);
    objects.push(cluster_role("ebs-external-attacher-role", &[("", "configmaps", &["get"])]));
    install(&world, "disks", &objects);

    let mut plan = world.run("plan --adopt -o json").exits(0).says(&format!("lose the role {arn}"));
    for loss in
        ["container csi-snapshotter", "--timeout of csi-attacher", "HTTPS_PROXY of ebs-plugin", "get on configmaps"]
    {
        plan = plan.says(loss);
    }
    assert!(
        !plan.stdout.contains("variable CSI_ENDPOINT") && !plan.stdout.contains("--endpoint of"),
        "{}",
        plan.stdout
    );
    assert_keeps_secret(&plan);
    assert_plans(
        &plan,
        &[
            "ServiceAccount/storage/ebs adopt disruptive",
            "Deployment/storage/ebs-csi-controller adopt disruptive",
            "DaemonSet/storage/ebs-csi-node adopt disruptive",
            "ClusterRole/ebs-external-attacher-role adopt disruptive",
            "ClusterRole/ebs-csi-node-role adopt safe",
        ],
    );
    world.run("apply --yes --adopt --allow safe").exits(1);
    world.assert_no_writes();
    world.run(ADOPT).exits(0);
    world.assert_at_rest();
}

#[test]
fn every_leftover_is_named_and_stays_and_a_denied_list_is_a_warning() {
    let world = World::new(&stack(IN_STORAGE));
    let mut objects = ebs("v1.64.0", None);
    objects.extend(["a", "b", "c", "d"].map(|name| cluster_role(&format!("spare-{name}"), &[])));
    let spec = json!({"clusterIP": "None"});
    objects.push(json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "metrics"}, "spec": spec}));
    install(&world, "disks", &objects);
    install(&world, "other", &[cluster_role("unrelated", &[])]);
    let roles = "need: ClusterRole/spare-a, ClusterRole/spare-b, ClusterRole/spare-c, ClusterRole/spare-d";
    world.run("plan --adopt").exits(0).says(&format!("{roles}, Service/storage/metrics\n"));

    world.set_writer_rbac(&shipped_rbac());
    let mut plan = world.command_as(Identity::Writer, FITOUT);
    let plan = Run::from(plan.args(["plan", "--adopt"]).current_dir(world.dir()).output().unwrap());
    plan.exits(0).says(&format!("{roles}\n")).says("may be left over in storage too");

    world.run(ADOPT).exits(0);
    assert!(!world.kube_writes().iter().any(|call| call.name.starts_with("spare") || call.name == "metrics"));
}

#[test]
fn an_optional_variable_is_a_loss_only_if_it_may_have_a_value() {
    let world = World::new(&stack("workloads: {nodeTerminationHandler: {namespace: storage}}"));
    let source = json!({"secretKeyRef": {"name": "keys", "key": "id", "optional": true}});
    let name = "aws-node-termination-handler";
    install(&world, "spot", &[handler("DaemonSet", name, json!([{"name": "KEY_ID", "valueFrom": source}]))]);
    let adoption = |impact: &str| format!("DaemonSet/storage/{name} adopt {impact}");
    assert_plans(&world.run("plan --adopt -o json").exits(0), &[&adoption("safe")]);

    world.set_writer_rbac(&shipped_rbac());
    let mut plan = world.command_as(Identity::Writer, FITOUT);
    let plan = Run::from(plan.args(["plan", "--adopt", "-o", "json"]).current_dir(world.dir()).output().unwrap());
    assert_plans(&plan.exits(0), &[&adoption("disruptive")]);

    world.kubectl(&["-n", "storage", "create", "secret", "generic", "keys", "--from-literal=id=x"]);
    assert_plans(&world.run("plan --adopt -o json").exits(0).says("variable KEY_ID"), &[&adoption("disruptive")]);
    world.write(&world.run(IMPORT).exits(0).says("secretKeyRef").stdout);
    world.run(&format!("{ADOPT} --allow safe")).exits(0);
    assert!(template(&world, &format!("daemonsets/{name}")).to_string().contains("KEY_ID"));
}

#[test]
fn a_driver_on_its_nodes_role_is_left_out_of_an_import_and_its_adoption_is_disruptive() {
    let world = World::new("");
    install(&world, "disks", &ebs("v1.64.0", None));
    let imported = world.run(IMPORT).exits(0).says("no role but its node's").stdout;
    assert!(!imported.contains("ebsCsi:"), "{imported}");
    world.write(&stack(IN_STORAGE));
    world.run("plan --adopt").exits(0).says(r#"role: "its node's" -> "#);

    world.write(&imported);
    world.run(&format!("{ADOPT} --allow safe")).exits(0);
    assert!(world.kube_writes().iter().all(|call| !call.name.contains("ebs")));
}

#[test]
fn an_add_on_is_not_made_beside_the_same_driver() {
    let world = World::new(&stack("addons: {aws-ebs-csi-driver: {role: {}}}"));
    install(&world, "disks", &ebs("v1.64.0", None));
    for command in ["doctor", "apply --yes --adopt"] {
        world.run(command).exits(1).says("already runs the same software, and belongs to Helm release disks");
    }
    world.assert_no_writes();
}
