//! Moving between IRSA and Pod Identity.

use fitout_sandbox::wait_until;
use serde_json::{Value, json};

use super::support::*;
use crate::harness::{World, stack};

const IRSA: &str = "AWS_WEB_IDENTITY_TOKEN_FILE";
const AGENT: &str = "AWS_CONTAINER_CREDENTIALS_FULL_URI";

fn start_pod(world: &World) {
    let spec = json!({ "serviceAccountName": "web", "containers": [{ "name": "app", "image": "app" }] });
    world.apply(&json!({ "apiVersion": "v1", "kind": "Pod", "metadata": { "name": "web" }, "spec": spec }).to_string());
}

#[test]
fn the_old_trust_stays_until_no_pod_uses_it_and_the_way_back_works() {
    let world = World::applied(&stack("identity: irsa\nserviceAccounts: {default/web: {role: {name: web}}}"));
    start_pod(&world);
    world.edit("irsa", "podIdentity");
    apply(&world).says("keeps its IRSA trust while 1 pod(s)");
    assert_eq!(trusts(&world, "web"), (true, true));
    assert_eq!(associations(&world)[0]["roleArn"], role(&world, "web")["Arn"]);
    assert_eq!(addon(&world, "eks-pod-identity-agent")["status"], "ACTIVE");
    let account = || world.kube_get("/api/v1/namespaces/default/serviceaccounts/web").unwrap().to_string();
    assert!(!account().contains("role-arn"));
    world.assert_at_rest();

    world.kubectl(&["delete", "pod", "web"]);
    start_pod(&world);
    apply(&world);
    assert_eq!(trusts(&world, "web"), (false, true));
    assert_eq!(apply(&world).listed("changes"), ["OidcProvider/cluster delete delete"]);
    world.assert_at_rest();

    world.edit("podIdentity", "irsa");
    world.run("plan").exits(0).says("restart any that stay");
    apply(&world);
    assert_eq!(trusts(&world, "web"), (true, false));
    assert!(associations(&world).is_empty() && account().contains("role-arn"));
    world.assert_at_rest();
}

#[test]
fn the_csi_controllers_restart_with_their_new_identity_either_way() {
    let workloads = "workloads: {ebsCsi: {role: {name: ebs}}, efsCsi: {role: {name: efs}}}";
    let world = World::applied(&stack(&format!("identity: irsa\n{NODES}{workloads}")));
    let all_use = |variable: &str| {
        wait_until(&format!("every controller pod has {variable}"), || {
            let pods = world.kube_get("/api/v1/namespaces/kube-system/pods").unwrap();
            let controls = |pod: &&Value| pod["metadata"]["name"].to_string().contains("csi-controller");
            let pods: Vec<_> = items(&pods["items"]).iter().filter(controls).collect();
            pods.len() >= 2 && pods.iter().all(|pod| pod["spec"].to_string().contains(variable))
        });
    };
    all_use(IRSA);

    world.edit("irsa", "podIdentity");
    apply(&world);
    all_use(AGENT);
    apply(&world);
    assert_eq!([trusts(&world, "ebs"), trusts(&world, "efs")], [(false, true); 2]);
    apply(&world);
    world.assert_at_rest();

    // With a tag, as `repair` refuses a file that a person has superseded.
    world.edit("podIdentity", "irsa\ntags: {way: back}");
    // While the associations are held, new pods would still get Pod Identity, and keep it for ever.
    let template = || {
        world.kube_get("/apis/apps/v1/namespaces/kube-system/deployments/ebs-csi-controller").unwrap()["spec"].take()
    };
    let before = template();
    world.run("repair").exits(2);
    assert_eq!(trusts(&world, "ebs"), (true, true));
    assert_eq!(template(), before);
    apply(&world);
    all_use(IRSA);
    assert_eq!([trusts(&world, "ebs"), trusts(&world, "efs")], [(true, false); 2]);
    world.assert_at_rest();
}

#[test]
fn an_addon_moves_to_pod_identity_and_back_and_then_gives_up_its_role() {
    let world = World::applied(&stack("addons: {vpc-cni: {identity: irsa, role: {name: cni}}}"));
    let arn = role(&world, "cni")["Arn"].take();
    assert_eq!(addon(&world, "vpc-cni")["serviceAccountRoleArn"], arn);

    world.edit("irsa", "podIdentity");
    apply(&world);
    assert!(addon(&world, "vpc-cni")["serviceAccountRoleArn"].is_null());
    assert_eq!((&associations(&world)[0]["roleArn"], trusts(&world, "cni").1), (&arn, true));
    apply(&world);
    world.assert_at_rest();

    world.edit("podIdentity", "irsa");
    apply(&world);
    assert!(associations(&world).is_empty());
    assert_eq!(trusts(&world, "cni"), (true, false));
    world.assert_at_rest();

    world.write(&stack("addons: {vpc-cni: {}}"));
    apply(&world);
    assert!(addon(&world, "vpc-cni")["serviceAccountRoleArn"].is_null() && roles(&world).is_empty());
    world.assert_at_rest();
}

#[test]
fn an_agent_that_somebody_else_installed_is_used_and_never_removed() {
    let world = World::new(&stack("identity: podIdentity\nserviceAccounts: {default/web: {}}"));
    eks(&world, "CreateAddon", json!({ "addonName": "eks-pod-identity-agent" }));
    world.run("apply --yes").exits(0);
    world.run("destroy --yes").exits(0);
    assert!(!written(&world).iter().any(|it| it.contains("eks-pod-identity-agent")), "{:?}", written(&world));
}
