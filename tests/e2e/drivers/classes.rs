//! StorageClasses beside the EBS add-on, and taking the default from another.

use std::process::Stdio;
use std::time::Duration;

use fitout_sandbox::{Fault, Webhook, wait_until};

use super::*;
use crate::day_two::support::{CLASSES, apply, assert_repaired, role_name};
use crate::harness::stack;

const DEFAULT: &str = "storageclass.kubernetes.io/is-default-class";
const TAKES_DEFAULT: &str =
    "addons: {aws-ebs-csi-driver: {storageClasses: {gp3: {default: true, takeDefaultFrom: [gp2, absent]}}}}";

fn make_default(world: &World, name: &str, labels: Value) {
    let metadata = json!({"name": name, "labels": labels, "annotations": {DEFAULT: "true", "note": "theirs"}});
    let class =
        json!({"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": metadata, "provisioner": "a/b"});
    world.apply(&class.to_string());
}

/// Without what any write changes.
fn class(world: &World, name: &str) -> Value {
    let mut class = get(world, &format!("{CLASSES}/{name}"));
    class["metadata"].as_object_mut().unwrap().retain(|key, _| !["managedFields", "resourceVersion"].contains(&&**key));
    class
}

#[test]
fn the_default_is_taken_from_the_named_class_only_and_after_a_kill_too() {
    let world = World::new(&stack(TAKES_DEFAULT));
    make_default(&world, "gp2", json!({}));
    let mut expected = class(&world, "gp2");
    assert!(!world.run("doctor").exits(0).stdout.contains("would each be the default"));
    world.run("plan").exits(0).says("takeDefaultFrom.gp2");
    make_default(&world, "unnamed", json!({}));
    let unnamed = class(&world, "unnamed");

    world.add_webhook(Webhook::hang("storageclasses", Duration::from_secs(10)).named("gp2"));
    let mut run = world.fitout("apply --yes --no-lock").stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    wait_until("the new class is there", || world.kube_get(&format!("{CLASSES}/gp3")).is_some());
    run.kill().unwrap();
    run.wait().unwrap();
    assert_eq!(class(&world, "gp2"), expected);
    world.clear_webhooks();

    apply(&world);
    expected["metadata"]["annotations"][DEFAULT] = "false".into();
    assert_eq!((&class(&world, "gp2"), &class(&world, "unnamed")), (&expected, &unnamed));
    assert_eq!(class(&world, "gp3")["metadata"]["annotations"][DEFAULT], "true");
    world.assert_at_rest();

    world.kubectl(&["annotate", "--overwrite", "storageclass", "gp2", &format!("{DEFAULT}=true")]);
    assert_repaired(&world, &["StorageClass/gp3"]);
    world.run("destroy --yes").exits(0);
    assert_eq!(class(&world, "gp2"), expected);
    assert!(world.kube_get(&format!("{CLASSES}/gp3")).is_none());
}

#[test]
fn another_stacks_default_is_not_taken() {
    let world = World::new(&stack(TAKES_DEFAULT));
    make_default(&world, "gp2", json!({"fitout/stack": "theirs"}));
    world.run("apply --yes").exits(1).says("the default of fitout stack theirs");
    assert_eq!(class(&world, "gp2")["metadata"]["annotations"][DEFAULT], "true");
}

#[test]
fn the_add_ons_role_may_use_the_key_of_a_class_which_is_pruned_when_it_leaves() {
    let key = "arn:aws:kms:us-east-1:123456789012:key/abc";
    let classes = format!(", storageClasses: {{safe: {{kmsKey: '{key}'}}}}");
    let world = World::applied(&stack(&format!("addons: {{aws-ebs-csi-driver: {{role: {{}}{classes}}}}}")));
    assert_eq!(class(&world, "safe")["parameters"], json!({"type": "gp3", "encrypted": "true", "kmsKeyId": key}));
    let policy = json!({"RoleName": role_name(&world, "addon-aws-ebs-csi-driver"), "PolicyName": "fitout-volume-keys"});
    assert!(world.aws("iam", "GetRolePolicy", policy).to_string().contains("abc"));
    world.edit(&classes, "");
    assert_plans(&apply(&world), &["StorageClass/safe delete delete"]);
}

#[test]
fn the_default_stays_while_the_driver_is_missing_or_the_class_is_kept_from_being_it() {
    let classes = "{storageClasses: {gp3: {default: true, takeDefaultFrom: [gp2]}}}";
    let world = World::new(&stack(&format!("workloads: {{ebsCsi: {classes}}}")));
    make_default(&world, "gp2", json!({}));
    let before = class(&world, "gp2");
    world.inject(Fault::deny().on("iam", "CreateRole"));
    world.run("apply --yes").exits(1);
    assert_eq!((&class(&world, "gp2"), world.kube_get(&format!("{CLASSES}/gp3"))), (&before, None));
    world.clear_faults();

    world.write(&stack("workloads: {ebsCsi: {storageClasses: {gp3: {}}}}"));
    apply(&world);
    let ignore = "ignore: [{resource: StorageClass/gp3, fields: [metadata.annotations]}]";
    world.write(&stack(&format!("workloads: {{ebsCsi: {classes}}}\n{ignore}")));
    world.run("apply --yes").exits(0).says("it is not the default itself");
    assert_eq!(class(&world, "gp2"), before);

    world.edit(ignore, "");
    apply(&world);
    assert_eq!(
        ["gp2", "gp3"].map(|it| class(&world, it)["metadata"]["annotations"][DEFAULT].take()),
        ["false", "true"]
    );
}
