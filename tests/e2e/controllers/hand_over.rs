//! The example that hands the apps over to Argo CD, with a chart that has only Argo CD's CRDs.

use std::path::Path;

use super::*;

const CRDS: &str = "{{ range list \"Application\" \"AppProject\" }}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: {{ lower . }}s.argoproj.io
spec:
  group: argoproj.io
  scope: Namespaced
  names:
    kind: {{ . }}
    plural: {{ lower . }}s
  versions:
  - name: v1alpha1
    served: true
    storage: true
    schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
{{ end }}";

#[test]
fn the_root_application_gets_the_apps_role_and_argo_cds_own_writes_are_no_drift() {
    let world = World::new(&stack(""));
    let example = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../config/argo-cd.yaml");
    let chart = world.dir().join("argo-cd");
    std::fs::create_dir_all(chart.join("templates")).unwrap();
    std::fs::write(chart.join("Chart.yaml"), "{apiVersion: v2, name: argo-cd, version: 10.1.1}").unwrap();
    std::fs::write(chart.join("templates/all.yaml"), CRDS).unwrap();
    let from = world.publish_chart(chart).repository;
    world.write(&format!("extends: {}\ncharts: {{argo-cd: {{repository: '{from}'}}}}", example.display()));
    assert_eq!(world.run("validate").exits(0).stderr, "");
    world.run("apply --yes").exits(0);

    let root = world.kube_get("/apis/argoproj.io/v1alpha1/namespaces/argocd/applications/root").unwrap();
    let role = world.run("output IamRole/shop/web.arn").exits(0).stdout;
    assert_eq!(root["spec"]["source"]["helm"]["valuesObject"]["webRole"], role.trim());

    let sync = r#"--patch={"operation": {"sync": {}}, "status": {"sync": {"status": "OutOfSync"}}}"#;
    let manager = "--field-manager=argocd-application-controller";
    world.kubectl(&["-n", "argocd", "patch", "application/root", "--type=merge", manager, sync]);
    world.assert_at_rest();
}
