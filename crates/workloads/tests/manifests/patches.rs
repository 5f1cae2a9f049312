//! Free-form changes to single objects.

use serde_json::json;

use crate::*;

fn patching(address: &str, patch: &str) -> String {
    format!("workloads: {{ebsCsi: {{patches: {{{address}: {patch}}}}}, efsCsi: {{}}}}")
}

fn pod_patch(spec: &str) -> String {
    format!("{{spec: {{template: {{spec: {spec}}}}}}}")
}

#[test]
fn containers_variables_and_volumes_merge_by_name() {
    let patch = pod_patch(
        "{hostNetwork: false, affinity: null, volumes: [{name: socket-dir, hostPath: {path: /run/csi}}, {name: \
         tmp, emptyDir: {}}],
          containers: [
            {name: ebs-plugin, resources: {limits: {cpu: 0.5}}, volumeMounts: [{name: tmp, mountPath: /tmp}], env: [
              {name: CSI_NODE_NAME, value: '$(IP)'}, {name: ON, value: true}, {name: IP, valueFrom: {fieldRef: \
               {fieldPath: status.podIP}}}]},
            {name: csi-resizer, $patch: delete},
            {name: proxy, image: 'proxy:1', ports: [{containerPort: 8000}]}]}",
    );
    let (objects, plain) = (render(&patching(EBS_CONTROLLER, &patch)), render(ALL));
    let names: Vec<_> = objects.containers(EBS_CONTROLLER).iter().map(|container| &container["name"]).collect();
    assert_eq!(names, ["ebs-plugin", "csi-provisioner", "csi-attacher", "liveness-probe", "proxy"]);
    let plugin = objects.container(EBS_CONTROLLER, "ebs-plugin");
    assert_eq!(plugin["args"], plain.container(EBS_CONTROLLER, "ebs-plugin")["args"]);
    assert_eq!(plugin["resources"]["limits"], json!({"cpu": "500m", "memory": "256Mi"}));
    assert_eq!(list(&plugin["volumeMounts"]).len(), 2);
    assert_eq!(
        plugin["env"],
        json!([
            {"name": "CSI_NODE_NAME", "value": "$(IP)"},
            {"name": "AWS_REGION", "value": "us-east-1"},
            {"name": "ON", "value": "true"},
            {"name": "IP", "valueFrom": {"fieldRef": {"apiVersion": "v1", "fieldPath": "status.podIP"}}},
        ])
    );
    assert_eq!(objects.container(EBS_CONTROLLER, "proxy")["ports"][0]["protocol"], "TCP");
    let pod = objects.pod(EBS_CONTROLLER);
    assert_eq!(
        pod["volumes"],
        json!([{"name": "socket-dir", "hostPath": {"path": "/run/csi"}}, {"name": "tmp", "emptyDir": {}}])
    );
    assert_eq!((pod.get("affinity"), pod.get("hostNetwork")), (None, None));
    assert_eq!(objects.object(EBS_NODE), plain.object(EBS_NODE));
}

#[test]
fn other_lists_are_replaced_whole() {
    let address = "ClusterRoleBinding/ebs-csi-attacher-binding";
    let objects = render(&patching(address, "{subjects: [{kind: Group, name: storage}]}"));
    let subjects = json!([{"apiGroup": "rbac.authorization.k8s.io", "kind": "Group", "name": "storage"}]);
    assert_eq!(objects.object(address)["subjects"], subjects);
}

#[test]
fn the_efs_driver_patches_its_namespace_and_the_file_systems_objects() {
    let objects = render(
        "fileSystems: {shared: {storageClass: {}}}
workloads:
  ebsCsi: {namespace: csi, createNamespace: true}
  efsCsi: {namespace: csi, patches: {StorageClass/shared: &team {metadata: {labels: {team: a}}}, Namespace/csi: \
   *team}}",
    );
    for address in ["StorageClass/shared", "Namespace/csi"] {
        assert_eq!(objects.object(address)["metadata"]["labels"]["team"], "a");
    }
}

#[test]
fn a_patch_that_cannot_be_meant_is_refused_at_its_address() {
    let account = "ServiceAccount/kube-system/ebs-csi-controller-sa";
    for (address, patch, cause) in [
        ("Deployment/ebs-csi-controller", "{spec: {replicas: 1}}", EBS_CONTROLLER),
        (EFS_NODE, "{spec: {minReadySeconds: 1}}", "no such object"),
        (EBS_NODE, "{metadata: {name: other}}", "`metadata.name`"),
        (EBS_NODE, "{metadata: {namespace: other}}", "`metadata.namespace`"),
        (EBS_NODE, "{kind: Deployment}", "`kind`"),
        (EBS_NODE, "{metadata: 3}", "`metadata.name`"),
        (EBS_NODE, "{$patch: delete}", "cannot change"),
        (EBS_NODE, "{spec: {selector: {matchLabels: {a: b}}}}", "`spec.selector`"),
        (EBS_NODE, "{spec: {template: {metadata: {labels: {app: null}}}}}", "pod label `app`"),
        (EBS_NODE, "{spec: {template: null}}", "pod label"),
        (EBS_NODE, "{metadata: {labels: {fitout/stack: other}}}", "reserved"),
        (EBS_NODE, "{metadata: {labels: {team: two words}}}", "valid label"),
        (EBS_NODE, "{metadata: {labels: [team]}}", "must be a map"),
        (EBS_NODE, &pod_patch("{containers: [{name: ebs-plugn, tty: true}]}"), "one of ebs-plugin"),
        (EBS_NODE, &pod_patch("{containers: [{image: x}]}"), "needs a `name`"),
        (EBS_NODE, &pod_patch("{volumes: [{name: nothing, $patch: delete}]}"), "to delete"),
        (EBS_NODE, &pod_patch("{containers: [{name: ebs-plugin, resources: {limits: {memory: 1GB}}}]}"), "quantity"),
        (account, "{metadata: {annotations: {eks.amazonaws.com/role-arn: x}}}", "fills in"),
    ] {
        assert_refused(&patching(address, patch), &format!("workloads.ebsCsi.patches.{address}"), cause);
    }
}
