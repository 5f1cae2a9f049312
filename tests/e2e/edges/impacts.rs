//! A plan's impacts and differences are true, whatever webhooks and people have done.

use fitout_sandbox::Webhook;
use serde_json::json;

use crate::day_two::support::*;
use crate::harness::{Run, World, stack};

fn fields(run: &Run, list: &str) -> Vec<String> {
    let result = run.json();
    items(&result[list]).iter().flat_map(|it| items(&it["differences"])).map(|it| text(&it["field"])).collect()
}

#[test]
fn new_values_for_the_cni_are_disruptive_and_named_by_key_while_a_hand_edit_is_undone() {
    const KEY: &str = "AWS_VPC_K8S_CNI_CUSTOM_NETWORK_CFG";
    let world = applied("addons: {vpc-cni: {configurationValues: {env: {WARM_IP_TARGET: '2'}}}}");
    let cni = json!({"clusterName": "demo", "addonName": "vpc-cni"});
    let values = || text(&world.aws("eks", "DescribeAddon", cni.clone())["addon"]["configurationValues"]);
    world.edit("{WARM", &format!("{{{KEY}: s3cret, WARM"));
    let held = repair(&world, 2);
    assert_eq!(held.listed("held"), ["Addon/vpc-cni update disruptive"]);
    assert_eq!(fields(&held, "held"), ["configurationValues".into(), format!("configurationValues.env.{KEY}")]);
    assert!(!held.stdout.contains("s3cret") && !values().contains(KEY));
    world.run("apply --yes --allow safe").exits(1);
    assert_eq!(apply(&world).listed("changes"), ["Addon/vpc-cni update disruptive"]);

    let mut edit = cni.clone();
    edit["configurationValues"] = json!("env: {WARM_IP_TARGET: '9'}");
    world.aws("eks", "UpdateAddon", edit);
    assert_eq!(assert_repaired(&world, &["Addon/vpc-cni"]).listed("changes"), ["Addon/vpc-cni update safe"]);
    assert!(values().contains(KEY));
}

#[test]
fn images_that_a_webhook_rewrites_make_no_upgrade_and_hide_none() {
    let image = "/spec/template/spec/containers/0/image";
    let by_digest_alone = json!([{"op": "replace", "path": image, "value": "mirror.example/driver@sha256:abc"}]);
    for webhook in [Webhook::pin_digests("deployments"), Webhook::patch("deployments", by_digest_alone)] {
        let world = World::new(&stack("workloads: {ebsCsi: {logLevel: 2}}"));
        world.add_webhook(webhook);
        apply(&world);
        world.assert_at_rest();
        for (from, to) in [("logLevel: 2", "logLevel: 3"), ("logLevel: 3", "logLevel: 4")] {
            world.edit(from, to);
            let fields = fields(&repair(&world, 0), "changes");
            assert!(!fields.is_empty() && fields.iter().all(|field| field.ends_with(".args")), "{fields:?}");
        }
        world.edit("logLevel", "version: v1.63.0, logLevel");
        let held = repair(&world, 2).listed("held");
        assert!(held.contains(&"Deployment/kube-system/ebs-csi-controller update disruptive".into()), "{held:?}");
        apply(&world);
        world.assert_at_rest();
    }
}

#[test]
fn a_false_that_is_removed_by_hand_is_put_back() {
    let world = applied("workloads: {ebsCsi: {}}");
    let field = "/spec/template/spec/containers/0/securityContext/allowPrivilegeEscalation";
    let removal = json!([{"op": "remove", "path": field}]);
    kubectl(&world, &format!("patch deployment/ebs-csi-controller --type=json -p {removal}"));
    assert_repaired(&world, &["Deployment/kube-system/ebs-csi-controller"]);
    assert_eq!(get(&world, &format!("{APPS}/deployments/ebs-csi-controller")).pointer(field), Some(&json!(false)));
}
