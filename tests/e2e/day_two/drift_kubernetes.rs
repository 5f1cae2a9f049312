//! Hand edits to Kubernetes objects are undone; what controllers and webhooks do is not.

use serde_json::{Value, json};

use super::support::*;
use crate::harness::World;

const EBS: &str = "workloads: {ebsCsi: {storageClasses: {gp3: {default: true}}}}";
const CONTROLLER: &str = "deployment/ebs-csi-controller";
const ADDRESS: &str = "Deployment/kube-system/ebs-csi-controller";

fn controller(world: &World) -> Value {
    get(world, &format!("{APPS}/deployments/ebs-csi-controller"))
}

/// Changes the live object as `kubectl edit` does.
fn replace(world: &World, object: &str, edit: impl FnOnce(&mut Value)) {
    let mut live = world.kubectl_json(&["-n", "kube-system", "get", object]);
    live["metadata"]["resourceVersion"] = Value::Null;
    edit(&mut live);
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, live.to_string()).unwrap();
    // kubectl fills the resource version in, and so can lose a race with the object's controller.
    let attempt = || world.try_kubectl(&["replace", "--validate=false", "-f", file.path().to_str().unwrap()]);
    attempt().or_else(|_| attempt()).or_else(|_| attempt()).unwrap();
}

fn server_side(world: &World, manager: &str, mut object: Value) {
    (object["apiVersion"], object["kind"]) = (json!("apps/v1"), json!("Deployment"));
    object["metadata"] = json!({"name": "ebs-csi-controller", "namespace": "kube-system"});
    let args =
        ["apply", "--server-side", "--force-conflicts", "--validate=false", "--field-manager", manager, "-f", "-"];
    world.kubectl_with_stdin(&args, &object.to_string());
}

#[test]
fn each_way_of_editing_a_workload_by_hand_is_undone_in_place() {
    let world = applied(EBS);
    let before = controller(&world);
    let pod = |spec| patch(&world, CONTROLLER, pod_spec(spec));
    let plugin = |mut fields: Value| {
        fields["name"] = json!("ebs-plugin");
        pod(json!({"containers": [fields]}));
    };
    let run = |args: &str| _ = kubectl(&world, &args.replace('@', CONTROLLER));
    let edits: [(&str, &dyn Fn()); 15] = [
        ("spec.replicas", &|| run("scale @ --replicas=0")),
        ("[ebs-plugin].image", &|| run("set image @ ebs-plugin=example.com/other:1")),
        ("env[DEBUG]", &|| run("set env @ DEBUG=1")),
        ("resources.limits.cpu", &|| run("set resources @ --limits=cpu=3")),
        ("serviceAccountName", &|| run("set serviceaccount @ default")),
        ("spec.paused", &|| run("rollout pause @")),
        ("app.kubernetes.io/name", &|| run("label @ app.kubernetes.io/name-")),
        ("containers[shell]", &|| pod(json!({"containers": [{"name": "shell", "image": "example.com/shell:1"}]}))),
        ("containers[csi-attacher]", &|| pod(json!({"containers": [{"name": "csi-attacher", "$patch": "delete"}]}))),
        ("nodeSelector", &|| pod(json!({"nodeSelector": {"pool": "none"}}))),
        ("livenessProbe", &|| {
            plugin(json!({"livenessProbe": null, "imagePullPolicy": "Always", "command": ["sleep"]}))
        }),
        ("strategy", &|| {
            patch(&world, CONTROLLER, json!({"spec": {"strategy": {"type": "Recreate", "rollingUpdate": null}}}))
        }),
        ("hostAliases", &|| {
            replace(&world, CONTROLLER, |live| {
                let spec = &mut live["spec"]["template"]["spec"];
                spec["hostAliases"] = json!([{"ip": "192.0.2.1", "hostnames": ["a"]}]);
                spec["containers"][0]["args"].as_array_mut().unwrap().push(json!("--more"));
                spec["tolerations"] = Value::Null;
            });
        }),
        ("topologySpreadConstraints", &|| {
            let spread = json!([{"maxSkew": 1, "topologyKey": "a", "whenUnsatisfiable": "DoNotSchedule"}]);
            server_side(&world, "kubectl", pod_spec(json!({"topologySpreadConstraints": spread, "hostPID": true})));
        }),
        ("priorityClassName", &|| server_side(&world, "a-script", pod_spec(json!({"priorityClassName": "x"})))),
    ];
    // The order of containers means nothing.
    let spec = |mut live: Value| {
        live["spec"]["template"]["spec"]["containers"].as_array_mut().unwrap().sort_by_key(|it| text(&it["name"]));
        (live["metadata"]["uid"].take(), live["metadata"]["labels"].take(), live["spec"].take())
    };
    for (field, edit) in edits {
        edit();
        assert_eq!(repair(&world, 0).says(field).listed("changes"), [format!("{ADDRESS} update safe")]);
        assert_eq!(spec(controller(&world)), spec(before.clone()), "{field}");
    }
    world.assert_at_rest();
}

#[test]
fn every_other_kind_is_restored_when_it_is_edited_or_deleted() {
    let world = applied(&EBS.replace("ebsCsi: {", "ebsCsi: {namespace: csi, createNamespace: true, "));
    let kinds = "sa,ds,deploy,pdb,role,rolebinding,clusterrole,clusterrolebinding,csidriver,sc,netpol";
    let state = || {
        let mut all = world.kubectl_json(&["get", kinds, "-A", "-l", "fitout/stack"])["items"].take();
        for object in all.as_array_mut().unwrap() {
            let metadata = object["metadata"].take();
            object["metadata"] =
                json!([metadata["name"], metadata["labels"], metadata["annotations"]["eks.amazonaws.com/role-arn"]]);
            object.as_object_mut().unwrap().remove("status");
        }
        all
    };
    let before = state();
    let add = |path: &str, value: Value| json!({"op": "add", "path": path, "value": value});
    let remove = |path: &str| json!({"op": "remove", "path": path});
    let rule = json!({"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]});
    let edits = [
        ("ClusterRole/ebs-csi-node-role", add("/rules/-", rule)),
        ("Role/csi/ebs-csi-leases-role", remove("/rules")),
        ("ClusterRoleBinding/ebs-csi-attacher-binding", add("/subjects/-", json!({"kind": "User", "name": "x"}))),
        ("RoleBinding/csi/ebs-csi-leases-rolebinding", remove("/subjects")),
        ("ServiceAccount/csi/ebs-csi-controller-sa", remove("/metadata/annotations/eks.amazonaws.com~1role-arn")),
        ("ServiceAccount/csi/ebs-csi-node-sa", add("/imagePullSecrets", json!([{"name": "x"}]))),
        ("PodDisruptionBudget/csi/ebs-csi-controller", add("/spec/maxUnavailable", json!(0))),
        ("DaemonSet/csi/ebs-csi-node", add("/spec/template/spec/nodeSelector/pool", json!("none"))),
        ("CSIDriver/ebs.csi.aws.com", add("/spec/requiresRepublish", json!(true))),
        ("StorageClass/gp3", add("/mountOptions", json!(["ro"]))),
        ("NetworkPolicy/csi/csi-default-deny", add("/spec/ingress", json!([{}]))),
        ("Namespace/csi", remove("/metadata/labels/pod-security.kubernetes.io~1enforce")),
    ];
    for (address, edit) in &edits {
        let object = address.replace("/csi/", "/");
        world.kubectl(&["-n", "csi", "patch", &object, "--type=json", "-p", &json!([edit]).to_string()]);
    }
    assert_repaired(&world, &edits.map(|(address, _)| address));
    assert_no_deletes(&world);
    assert_eq!(state(), before);

    world.kubectl(&["-n", "csi", "delete", kinds, "-l", "fitout/stack", "--wait=false"]);
    assert_eq!(repair(&world, 0).listed("changes").len(), items(&before).len());
    assert_eq!(state(), before);
    world.assert_at_rest();
}

#[test]
fn others_metadata_a_restart_and_a_controllers_fields_stay_even_through_a_repair() {
    let world = applied(EBS);
    kubectl(&world, &format!("label {CONTROLLER} team=storage"));
    kubectl(&world, &format!("annotate {CONTROLLER} note=theirs"));
    kubectl(&world, &format!("rollout restart {CONTROLLER}"));
    server_side(&world, "mesh", pod_spec(json!({"containers": [{"name": "proxy", "image": "example.com/proxy:1"}]})));
    world.assert_at_rest();
    let before = controller(&world);

    kubectl(&world, &format!("set env {CONTROLLER} -c ebs-plugin TOKEN=not-for-logs"));
    assert!(!assert_repaired(&world, &[ADDRESS]).stdout.contains("not-for-logs"));
    let after = controller(&world);
    assert_eq!(after["spec"], before["spec"]);
    assert_eq!(after["metadata"]["labels"]["team"], "storage");
    assert_eq!(after["metadata"]["annotations"]["note"], "theirs");
}

#[test]
fn only_an_immutable_field_leads_to_a_recreation() {
    let world = applied(EBS);
    let class = || get(&world, &format!("{CLASSES}/gp3"));
    kubectl(&world, "label storageclass gp3 team=storage");
    let first = class();

    world.edit("default: true", "allowVolumeExpansion: false");
    assert_eq!(apply(&world).listed("changes"), ["StorageClass/gp3 update safe"]);
    let rejected = "patches: {DaemonSet/kube-system/ebs-csi-node: {spec: {minReadySeconds: -1}}}, storageClasses";
    world.edit("storageClasses", rejected);
    world.run(APPLY).exits(1).says("minReadySeconds");
    world.edit(rejected, "storageClasses");
    assert_no_deletes(&world);
    assert_eq!(class()["metadata"]["uid"], first["metadata"]["uid"]);

    world.edit("allowVolumeExpansion: false", "iops: 4000");
    assert_eq!(apply(&world).listed("changes"), ["StorageClass/gp3 replace safe"]);
    assert_eq!(deletes(&world), ["storageclasses/gp3"]);
    assert_eq!(class()["metadata"]["labels"]["team"], "storage");
    world.assert_at_rest();

    let mut edited = class();
    edited["parameters"]["type"] = json!("io2");
    edited["metadata"]["managedFields"] = Value::Null;
    world.kubectl_with_stdin(&["replace", "--force", "--validate=false", "-f", "-"], &edited.to_string());
    assert_repaired(&world, &["StorageClass/gp3"]);
    assert_eq!(class()["parameters"]["type"], "gp3");
}

#[test]
fn a_hand_edit_to_the_efs_node_pods_is_held_because_undoing_it_stalls_mounts() {
    let world = applied("workloads: {efsCsi: {}}");
    kubectl(&world, "set env daemonset/efs-csi-node DEBUG=1");
    assert_eq!(repair(&world, 2).listed("held"), ["DaemonSet/kube-system/efs-csi-node update disruptive"]);
    apply(&world);
    world.assert_at_rest();
}

#[test]
fn a_field_that_is_rewritten_with_no_change_of_owner_as_by_a_webhook_is_no_drift() {
    let world = applied(EBS);
    let owners = controller(&world)["metadata"]["managedFields"].take();
    kubectl(&world, &format!("set image {CONTROLLER} ebs-plugin=mirror.example.com/driver:1"));
    kubectl(&world, &format!("set env {CONTROLLER} INJECTED=1"));
    replace(&world, CONTROLLER, |live| live["metadata"]["managedFields"] = owners);
    world.assert_at_rest();
}
