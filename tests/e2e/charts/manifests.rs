//! Objects of any kind from the stack file.

use fitout_sandbox::Identity;
use serde_json::json;

use super::*;
use crate::day_two::support::lose_record;
use crate::harness::{FITOUT, Run};

const PETS: &str = "namespaces: {shop: {labels: {team: a}}}\nmanifests: {pets: {path: pets, namespace: shop}}";
const SERVICE: &str = "{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {ports: [{name: a, port: 53}, {name: b, port: 53, protocol: UDP}]}}";

fn pets(documents: &[&str]) -> World {
    let world = World::new(&stack(PETS));
    write_file(&world, "pets/all.yaml", &documents.join("\n---\n"));
    world
}

fn patch(world: &World, object: &str, manager: &str, patch: Value) {
    let patch = patch.to_string();
    world.kubectl(&["-n", "shop", "patch", object, "--type=json", "--field-manager", manager, "-p", &patch]);
}

fn run_as(world: &World, identity: Identity, args: &str) -> Run {
    world.command_as(identity, FITOUT).args(args.split(' ')).current_dir(world.dir()).output().unwrap().into()
}

#[test]
fn drift_is_seen_inside_any_keyed_list_and_a_controllers_fields_are_none() {
    let world = pets(&[OCTOPUS, SERVICE, CRD]);
    world.run("apply --yes").exits(0);
    world.assert_at_rest();
    let theirs = json!({"side": "top", "length": 3});
    patch(&world, "octopi/otto", "operator", json!([{"op": "add", "path": "/spec/arms/-", "value": theirs}]));
    world.assert_at_rest();

    let edits = json!([
        {"op": "replace", "path": "/spec/arms/0/length", "value": 9},
        {"op": "add", "path": "/spec/arms/-", "value": {"side": "right"}},
    ]);
    patch(&world, "octopi/otto", "kubectl-edit", edits);
    patch(
        &world,
        "service/web",
        "kubectl-edit",
        json!([{"op": "replace", "path": "/spec/ports/1/name", "value": "c"}]),
    );
    let plan = world.run("plan").exits(0).says("Octopus.example.com/shop/otto").says("spec.arms[left].length: 9 -> 1");
    plan.says("- spec.arms[right]").says(r#"spec.ports[53,UDP].name: "c" -> "b""#);
    world.run("repair").exits(0);
    assert_eq!(get(&world, "octopi", "otto")["spec"]["arms"], json!([{"side": "left", "length": 1}, theirs]));
    world.assert_at_rest();
}

#[test]
fn a_kind_that_leaves_the_file_is_pruned_and_then_no_longer_listed_even_after_a_lost_record() {
    let world = pets(&[OCTOPUS, SERVICE, CRD]);
    world.run("apply --yes").exits(0);
    write_file(&world, "pets/all.yaml", &[OCTOPUS, CRD].join("\n---\n"));
    assert_eq!(planned(&world), ["Service/shop/web delete delete"]);
    world.run("apply --yes").exits(0);
    world.assert_at_rest();
    assert!(world.kube_calls().iter().all(|call| call.resource != "services"));

    lose_record(&world);
    world.write(&stack(""));
    world.run("destroy --yes").exits(0);
    assert_eq!(written(&world), ["delete octopi otto", "delete namespaces shop"]);
}

#[test]
fn anothers_object_is_a_conflict_until_it_is_adopted_in_place() {
    let world = pets(&[SERVICE]);
    world.kubectl(&["create", "namespace", "shop"]);
    world.kubectl_with_stdin(&["-n", "shop", "apply", "-f", "-"], &format!("---\n{SERVICE}"));
    let before = get(&world, "service", "web");
    world.run("apply --yes").exits(1).says("conflict: Service/shop/web");
    world.assert_no_writes();
    world.run("apply --yes --adopt --allow safe").exits(0);
    let after = get(&world, "service", "web");
    assert_eq!((&after["metadata"]["uid"], &after["spec"]), (&before["metadata"]["uid"], &before["spec"]));
    world.assert_at_rest();
}

#[test]
fn adopting_a_crd_with_another_schema_is_disruptive() {
    let world = pets(&[CRD]);
    let wider = CRD.replace("status: {", "beak: {type: string}\n            status: {");
    world.kubectl_with_stdin(&["create", "-f", "-"], &wider);
    world.run("apply --yes --adopt --allow safe").exits(1).says("octopi.example.com  adopt (disruptive)");
    world.assert_no_writes();
}

#[test]
fn a_kind_or_namespace_that_nothing_brings_is_refused_before_any_write() {
    let old = "{apiVersion: policy/v1beta1, kind: PodDisruptionBudget, metadata: {name: a}}";
    let astray = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: nowhere}}";
    let world = pets(&[OCTOPUS, old, astray]);
    let run = world.run("apply --yes").exits(1).says("does not serve Octopus in example.com/v1");
    run.says("does not serve PodDisruptionBudget in policy/v1beta1").says("there is no namespace nowhere");
    world.assert_no_writes();
}

#[test]
fn a_job_runs_once_and_an_object_is_healthy_by_its_conditions() {
    let job = "{apiVersion: batch/v1, kind: Job, metadata: {name: once}, spec: {ttlSecondsAfterFinished: 0,
  template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}}}";
    let world = pets(&[job, OCTOPUS, CRD]);
    world.edit("namespaces:", &format!("{NODES}\nnamespaces:"));
    world.run("apply --yes").exits(0);
    world.assert_at_rest();
    let status = json!({"conditions": [{"type": "Ready", "status": "False", "message": "out of ink"}]});
    patch(&world, "octopi/otto", "operator", json!([{"op": "add", "path": "/status", "value": status}]));
    world.run("status").exits(2).says("Manifests/pets").says("out of ink");
}

#[test]
fn an_aggregated_api_that_is_down_breaks_nothing_else() {
    let world = pets(&[OCTOPUS, SERVICE, CRD]);
    let spec = json!({
        "group": "down.example.com", "version": "v1", "groupPriorityMinimum": 1, "versionPriority": 1,
        "service": {"name": "none", "namespace": "default"}, "insecureSkipTLSVerify": true,
    });
    let metadata = json!({"name": "v1.down.example.com"});
    world.apply(
        &json!({"apiVersion": "apiregistration.k8s.io/v1", "kind": "APIService", "metadata": metadata, "spec": spec})
            .to_string(),
    );
    world.run("apply --yes").exits(0);
    world.assert_at_rest();
    lose_record(&world);
    world.run("destroy --yes").exits(0);
    assert!(get(&world, "service", "web").is_null());
    world.kubectl(&["delete", "apiservice", "v1.down.example.com"]);
}

#[test]
fn the_printed_rbac_is_enough_and_a_reader_without_secrets_reports_them_as_unchecked() {
    let secret = "{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {password: hunter2}}";
    let world = pets(&[OCTOPUS, SERVICE, CRD, secret]);
    world.set_writer_rbac(&fitout_sandbox::shipped_rbac());
    run_as(&world, Identity::Writer, "doctor").exits(1).says("octopi");
    let rbac = world.run("rbac").exits(0).stdout;
    world.set_writer_rbac(&rbac);
    run_as(&world, Identity::Writer, "apply --yes --timeout 2m").exits(0);

    world.set_writer_rbac(&rbac.replace("- secrets\n", "- services\n"));
    let plan = run_as(&world, Identity::Writer, "plan --detailed-exitcode -o json").exits(0).json();
    assert_eq!(plan["unchecked"][0]["address"], "Secret/shop/db");
    run_as(&world, Identity::Writer, "status").exits(0).says("unchecked");
    world.clear_calls();
    for command in ["apply --yes", "destroy --yes"] {
        run_as(&world, Identity::Writer, command).exits(1).says("may not read them");
    }
    world.assert_no_writes();
}

#[test]
fn a_renamed_entry_deletes_nothing_and_a_custom_object_keeps_its_nulls() {
    let world = pets(&[
        &CRD.replace(
            "                arms:",
            "                values: {type: object, x-kubernetes-preserve-unknown-fields: true}\n                arms:",
        ),
        &OCTOPUS.replace("spec: {", "spec: {values: {unset: null}, "),
    ]);
    world.run("apply --yes").exits(0);
    assert_eq!(get(&world, "octopi", "otto")["spec"]["values"], json!({"unset": null}));
    world.edit("{pets:", "{animals:");
    world.run("apply --yes --allow safe").exits(0);
    world.assert_at_rest();
    let record = world.kube_get("/api/v1/namespaces/kube-system/configmaps/fitout-stack-default").unwrap();
    assert!(record["data"]["manifests.pets"].is_null() && record["data"]["manifests.animals"].is_string());
}

#[test]
fn a_malformed_secret_or_an_emptied_file_is_an_error_that_quotes_nothing() {
    let world = pets(&[SERVICE]);
    for (fields, message) in [("stringData: a=hunter2", "must be a map"), ("stringdata: {a: hunter2}", "takes only")] {
        write_file(
            &world,
            "pets/db.yaml",
            &format!("{{apiVersion: v1, kind: Secret, metadata: {{name: db}}, {fields}}}"),
        );
        assert!(!world.run("validate").exits(1).says("db.yaml:1:").says(message).stderr.contains("hunter2"));
    }
    write_file(&world, "pets/db.yaml", "");
    write_file(&world, "pets/more/a.yaml", SERVICE);
    world.run("validate").exits(1).says("db.yaml` is empty");
    write_file(&world, "pets/db.yaml", "# nothing yet");
    world.run("validate").exits(0).says("pets/more` are not read");
}
