//! A chart from its install to its removal.

use std::time::Duration;

use super::*;
use crate::day_two::support::lose_record;

fn operator() -> World {
    with_chart(&format!("{NODES}\n{APP}"), &[OCTOPUS, &webhook(""), DEPLOYMENT, SETTINGS, CRD])
}

#[test]
fn a_chart_is_installed_in_order_put_back_and_removed_in_order() {
    let world = operator();
    world.set_pod_start(Duration::from_secs(1));
    world.run("apply --yes").exits(0);
    assert_in_order(
        &written(&world),
        &["octopi.example.com", "configmaps settings", "deployments web", "guard", "otto"],
    );
    assert!(world.kube_writes().iter().all(|call| call.status < 500), "a webhook was called too early");
    world.assert_at_rest();
    world.run("status").exits(0).says("Chart/app");

    kubectl(
        &world,
        "delete configmap/settings service/web deployment/web validatingwebhookconfiguration/guard crd/octopi.example.com",
    );
    world.run("repair").exits(0);
    assert_eq!(get(&world, "octopi", "otto")["spec"]["arms"][0]["side"], "left");
    world.assert_at_rest();

    world.run("destroy --yes").exits(0).says("deleting a CRD deletes every object");
    assert_in_order(&written(&world), &["otto", "guard", "deployments web", "configmaps settings", "namespaces shop"]);
    assert!(!get(&world, "crd", "octopi.example.com").is_null());
    world.clear_calls();
    world.run("destroy --yes").exits(0);
    world.assert_no_writes();
}

#[test]
fn a_new_version_is_an_upgrade_with_or_without_the_record_and_a_new_value_is_safe() {
    let world = with_chart(APP, &[SETTINGS, "{apiVersion: v1, kind: ConfigMap, metadata: {name: old}}"]);
    world.run("apply --yes").exits(0);
    world.edit("red", "blue");
    assert_eq!(planned(&world), ["ConfigMap/shop/settings update safe"]);
    world.run("repair").exits(0);
    assert_at_rest_unattended(&world);

    write_chart(&world, "1.1.0", &[SETTINGS, "{apiVersion: v1, kind: ConfigMap, metadata: {name: new}}"]);
    let expected = [
        "ConfigMap/shop/settings update disruptive",
        "ConfigMap/shop/new create disruptive",
        "Chart/app update disruptive",
        "ConfigMap/shop/old delete delete",
    ];
    assert_eq!(planned(&world), expected);
    world.run("repair").exits(2).says("does not list upgrade");
    lose_record(&world);
    for _ in 0..2 {
        world.run("repair").exits(2);
        assert_eq!(get(&world, "configmap", "settings")["data"]["version"], "1.0.0");
    }
    world.run("apply --yes").exits(0);
    assert!(get(&world, "configmap", "old").is_null());
    world.assert_at_rest();
}

#[test]
fn what_holds_data_or_others_objects_outlives_its_chart() {
    let kept =
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: kept, annotations: {helm.sh/resource-policy: keep}}}";
    let claim = "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data},
  spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}";
    let world = with_chart(APP, &[SETTINGS, kept, claim]);
    world.run("apply --yes").exits(0);
    kubectl(&world, "create configmap theirs");
    world.write(&stack("ignore: [Chart/app]"));
    world.run("apply --yes").exits(0);
    assert!(!get(&world, "configmap", "settings").is_null());

    world.write(&stack(""));
    let run = world.run("apply --yes -o json").exits(0);
    let retained =
        Vec::from_iter(run.json()["retained"].as_array().unwrap().iter().map(|it| it["address"].to_string()));
    assert_in_order(&retained, &["Namespace/shop"]);
    assert_eq!(retained.len(), 3, "{retained:?}");
    assert!(get(&world, "configmap", "settings").is_null());
    world.assert_at_rest();
}

#[test]
fn a_chart_sees_the_clusters_version_and_the_apis_that_the_stack_brings() {
    let seen = r#"
apiVersion: v1
kind: ConfigMap
metadata: {name: seen}
data:
  minor: "{{ .Capabilities.KubeVersion.Minor }}"
  apis: "{{ range list "apps/v1/Deployment" "example.com/v1/Octopus" "none.io/v1" }}{{ $.Capabilities.APIVersions.Has . }} {{ end }}"
"#;
    let world = with_chart(APP, &[seen, CRD]);
    world.run("apply --yes").exits(0);
    assert_eq!(
        get(&world, "configmap", "seen")["data"],
        serde_json::json!({"minor": "34", "apis": "true true false "})
    );
    world.assert_at_rest();
}

#[test]
fn patches_change_or_drop_objects_and_a_clash_or_a_wrong_name_is_an_error() {
    let account = "{apiVersion: v1, kind: ServiceAccount, metadata: {name: web}}";
    let world = with_chart(&format!("{APP}\nserviceAccounts: {{shop/web: {{}}}}"), &[SETTINGS, account]);
    world.run("apply --yes").exits(1).says("ServiceAccount/shop/web is also made by");
    world.edit(
        "values:",
        "patches: {ServiceAccount/shop/web: {$patch: delete}, ConfigMap/shop/setting: {data: {a: b}}}, values:",
    );
    world.run("apply --yes").exits(1).says("did you mean ConfigMap/shop/settings?");
    world.assert_no_writes();
    world.edit("shop/setting:", "shop/settings:");
    world.run("apply --yes").exits(0);
    assert_eq!(get(&world, "configmap", "settings")["data"]["a"], "b");
    world.assert_at_rest();
}

#[test]
fn manifests_wait_for_the_chart_that_guards_their_kind_or_that_they_name() {
    let map = "{apiVersion: v1, kind: ConfigMap, metadata: {name: last}}";
    let manifests = format!(
        "manifests: {{pets: {{namespace: shop, objects: [{OCTOPUS}]}}, after: {{dependsOn: [Chart/app], objects: [{map}]}}}}"
    );
    let world = with_chart(&format!("{NODES}\n{APP}\n{manifests}"), &[&webhook(""), DEPLOYMENT, SETTINGS, CRD]);
    world.hold_new_pods(true);
    world.run("apply --yes --timeout 12s").exits(1).says("Failed: ");
    assert!(written(&world).iter().all(|it| !it.contains("otto") && !it.contains("last")));
    world.hold_new_pods(false);
    world.run("apply --yes").exits(0);
    world.assert_at_rest();
    world.run("destroy --yes").exits(0);
    assert_in_order(&written(&world), &["configmaps last", "configmaps settings"]);
}

#[test]
fn a_chart_that_is_let_go_keeps_its_namespace() {
    let world = with_chart(APP, &[SETTINGS]);
    world.run("apply --yes").exits(0);
    world.write(&stack("ignore: [Chart/app]"));
    world.clear_calls();
    world.run("apply --yes").exits(0).says("it still holds ConfigMap/shop/settings");
    assert_eq!(written(&world), [""; 0]);
}
