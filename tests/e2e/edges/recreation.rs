//! A class whose successor is refused is still there afterwards.

use fitout_sandbox::{Webhook, wait_until};
use serde_json::{Value, json};

use crate::day_two::support::*;
use crate::harness::World;

const CLASS: &str = "workloads: {ebsCsi: {storageClasses: {gp3: {iops: 3000}}}}";

fn class(world: &World) -> Value {
    get(world, &format!("{CLASSES}/gp3"))
}

/// Refuses real creations of a class for which the expression holds, and lets every dry run pass.
fn refuse_after_the_dry_run(world: &World, expression: &str) {
    let rule =
        json!({"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["CREATE"], "resources": ["storageclasses"]});
    let check = format!("object.metadata.name != 'probe' && (request.dryRun || !({expression}))");
    let policy = json!({
        "matchConstraints": {"resourceRules": [rule]},
        "validations": [{"expression": check, "message": "not on our budget"}],
    });
    let binding = json!({"policyName": "budget", "validationActions": ["Deny"]});
    for (kind, spec) in [("ValidatingAdmissionPolicy", policy), ("ValidatingAdmissionPolicyBinding", binding)] {
        let version = "admissionregistration.k8s.io/v1";
        world.apply(
            &json!({"apiVersion": version, "kind": kind, "metadata": {"name": "budget"}, "spec": spec}).to_string(),
        );
    }
    wait_until("the policy is in force", || refuses_probe(world));
}

fn refuses_probe(world: &World) -> bool {
    let path = world.dir().join("probe.txt");
    let probe = json!({"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": "probe"}, "provisioner": "a"});
    std::fs::write(&path, probe.to_string()).unwrap();
    world.try_kubectl(&["create", "--raw", &format!("{CLASSES}?dryRun=All"), "-f", path.to_str().unwrap()]).is_err()
}

fn admit_all(world: &World) {
    kubectl(world, "delete validatingadmissionpolicybinding,validatingadmissionpolicy budget");
    wait_until("the policy is lifted", || !refuses_probe(world));
}

#[test]
fn a_refusal_by_name_is_met_in_the_dry_run() {
    let world = applied(CLASS);
    let old = class(&world);
    world.edit("3000", "4000");
    for status in [403, 409] {
        world.add_webhook(Webhook::deny("storageclasses", status, "gp3 is reserved").named("gp3"));
        let run = world.run("apply --yes --no-wait --timeout 3s").exits(1).says("gp3 is reserved");
        assert!(!run.says("nothing was deleted").stdout.contains("No changes"));
        world.clear_webhooks();
    }
    assert_no_deletes(&world);
    assert_eq!(class(&world), old);
}

#[test]
fn a_later_refusal_puts_the_old_class_back_and_only_a_person_tries_again() {
    let world = applied(CLASS);
    kubectl(&world, "label storageclass gp3 team=storage");
    let old = class(&world);
    refuse_after_the_dry_run(&world, "object.parameters.iops == '4000'");
    world.edit("3000", "4000");
    world.run("repair").exits(1).says("not on our budget").says("The old object was put back");
    for field in ["/parameters", "/metadata/labels", "/metadata/managedFields"] {
        assert_eq!(class(&world).pointer(field), old.pointer(field));
    }
    world.run("repair").exits(2).says("`fitout apply` tries again");
    assert_eq!(deletes(&world), ["storageclasses/gp3"]);

    world.edit("4000", "3000");
    world.run("plan --detailed-exitcode").exits(0);
    world.edit("3000", "4000");
    admit_all(&world);
    apply(&world);
    let new = class(&world);
    assert_eq!([&new["parameters"]["iops"], &new["metadata"]["labels"]["team"]], ["4000", "storage"]);
    assert!(!new.to_string().contains("fitout/refused"), "{new}");
    world.assert_at_rest();
}

#[test]
fn a_class_that_cannot_be_put_back_is_reported_as_deleted_and_made_by_the_next_run() {
    let world = applied(CLASS);
    refuse_after_the_dry_run(&world, "true");
    world.edit("3000", "4000");
    world.run(APPLY).exits(1).says("The old object is deleted, and could not be put back");
    admit_all(&world);
    assert_repaired(&world, &["StorageClass/gp3"]);
}
