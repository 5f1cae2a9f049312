//! `--adopt` takes over in place what other tools made, and nothing is taken without it.

use fitout_sandbox::Cluster;
use serde_json::{Value, json};

use super::support::*;
use crate::harness::{World, stack};

const ADOPT: &str = "apply --yes --no-wait --adopt -o json";

#[track_caller]
fn assert_conflict(world: &World, owner: &str) {
    world.run("plan").exits(1).says(owner).says("--adopt");
    world.run(APPLY).exits(1);
    world.assert_no_writes();
}

/// A workload with another selector and another service account than fitout's, and that account.
fn workload(kind: &str, name: &str, account: &str, metadata: &Value) -> String {
    let named = |name: &str| {
        let mut metadata = metadata.clone();
        (metadata["name"], metadata["namespace"]) = (json!(name), json!("kube-system"));
        metadata
    };
    let labels = json!({"app": name, "app.kubernetes.io/instance": "theirs"});
    let plugin = json!({
        "name": "ebs-plugin", "image": "example.com/driver:v1", "env": [{"name": "CSI_NODE_NAME", "value": "x"}],
        "livenessProbe": {"tcpSocket": {"port": 1}},
    });
    let pod =
        json!({"serviceAccountName": account, "containers": [plugin, {"name": "old", "image": "example.com/old:1"}]});
    let spec = json!({"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}});
    let items = json!([
        {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": named(account)},
        {"apiVersion": "apps/v1", "kind": kind, "metadata": named(name), "spec": spec},
    ]);
    json!({"apiVersion": "v1", "kind": "List", "items": items}).to_string()
}

#[test]
fn terraforms_role_group_and_file_system_are_adopted_in_place_and_what_they_lose_is_listed() {
    let world = World::new(&stack(
        "serviceAccounts: {default/a: {role: {name: app}}}\n\
         fileSystems: {shared: {name: legacy, securityGroup: {name: nfs}}}",
    ));
    let group = make_group(&world, "nfs");
    world.aws(
        "ec2",
        "AuthorizeSecurityGroupIngress",
        json!({"GroupId": group, "IpPermissions": tcp(2049, "10.0.0.0/8")}),
    );
    let (id, target) = make_file_system(&world, "legacy", &group);
    let trust = trusting(json!({"Service": "ec2.amazonaws.com"}));
    world.aws("iam", "CreateRole", json!({"RoleName": "app", "AssumeRolePolicyDocument": trust}));
    world.aws(
        "iam",
        "AttachRolePolicy",
        json!({"RoleName": "app", "PolicyArn": "arn:aws:iam::aws:policy/ReadOnlyAccess"}),
    );
    assert_conflict(&world, "Terraform");

    let plan = world.run("plan --adopt -o json").exits(0).says("10.0.0.0/8").says("ReadOnlyAccess").says("`removed`");
    assert!(plan.listed("changes").contains(&"SecurityGroup/shared adopt disruptive".into()));
    world.run("apply --yes --adopt --allow safe").exits(1);
    world.assert_no_writes();
    world.run(ADOPT).exits(0);
    assert_no_deletes(&world);
    assert_eq!(file_systems(&world), [&*id]);
    assert!(targets(&world, &id).contains(&target));
    world.assert_at_rest();

    world.delete_cluster(&Cluster::demo());
    world.run("destroy --yes --delete-data shared").exits(0);
    assert_eq!(remains(&world), [""; 0]);
    assert!(world.try_aws("iam", "GetRole", json!({"RoleName": "app"})).is_err());
}

#[test]
fn helms_driver_keeps_its_selectors_and_service_accounts() {
    let world = World::new(&stack("workloads: {ebsCsi: {}}"));
    let helm = json!({
        "labels": {"app.kubernetes.io/managed-by": "Helm"},
        "annotations": {"meta.helm.sh/release-name": "ebs", "meta.helm.sh/release-namespace": "kube-system"},
    });
    let installed =
        [("Deployment", "ebs-csi-controller", "their-controller"), ("DaemonSet", "ebs-csi-node", "their-node")];
    for (kind, name, account) in installed {
        let args = ["create", "--validate=false", "--field-manager=helm", "-f", "-"];
        world.kubectl_with_stdin(&args, &workload(kind, name, account, &helm));
    }
    let kept = || {
        installed.map(|(kind, name, _)| {
            let live = get(&world, &format!("{APPS}/{}s/{name}", kind.to_lowercase()));
            json!([
                live["metadata"]["uid"],
                live["spec"]["selector"],
                live["spec"]["template"]["spec"]["serviceAccountName"]
            ])
        })
    };
    let before = kept();
    assert_conflict(&world, "Helm release ebs");
    world.run("plan --adopt").exits(0).says("never `helm uninstall`").says("containers[old]");
    world.run(ADOPT).exits(0);
    assert_eq!(kept(), before);
    assert_no_deletes(&world);
    let controller = get(&world, &format!("{APPS}/deployments/ebs-csi-controller"))["spec"].to_string();
    assert!(!controller.contains("example.com") && !controller.contains("tcpSocket"), "{controller}");
    let role = world.aws("iam", "GetRole", json!({"RoleName": role_name(&world, "ebs-csi")}));
    assert!(role.to_string().contains("kube-system:their-controller"));
    world.assert_at_rest();

    lose_record(&world);
    assert!(apply(&world).listed("changes").is_empty());
    kubectl(&world, "delete deployment ebs-csi-controller");
    repair(&world, 0);
    repair(&world, 0);
    let budget = get(&world, "/apis/policy/v1/namespaces/kube-system/poddisruptionbudgets/ebs-csi-controller");
    assert_eq!((&kept()[0][1], &kept()[0][2]), (&budget["spec"]["selector"], &json!("their-controller")));
}

#[test]
fn kustomizes_handler_and_eksctls_service_account_are_adopted() {
    let world = World::new(&stack("workloads: {nodeTerminationHandler: {}}\nserviceAccounts: {default/a: {}}"));
    world.kubectl_with_stdin(
        &["apply", "--validate=false", "-f", "-"],
        &workload("DaemonSet", HANDLER, "nth", &json!({})),
    );
    world.apply(
        "{apiVersion: v1, kind: ServiceAccount, metadata: {name: a, namespace: default, \
         labels: {app.kubernetes.io/managed-by: eksctl}, annotations: {eks.amazonaws.com/role-arn: theirs}}}",
    );
    assert_conflict(&world, "eksctl");
    world.run(ADOPT).exits(0);
    assert_no_deletes(&world);
    let account = get(&world, "/api/v1/namespaces/default/serviceaccounts/a");
    assert_eq!(
        account["metadata"]["annotations"]["eks.amazonaws.com/role-arn"],
        output(&world, "IamRole/default/a", "arn")
    );
    let handler = get(&world, &format!("{APPS}/daemonsets/{HANDLER}"));
    assert_eq!(items(&handler["spec"]["template"]["spec"]["containers"]).len(), 1);
    world.assert_at_rest();
}

#[test]
fn eksctls_node_group_is_adopted_without_losing_a_node() {
    let world = World::new(&stack(NODES));
    let trust = trusting(json!({"Service": "ec2.amazonaws.com"}));
    let role = world.aws("iam", "CreateRole", json!({"RoleName": "eksctl-nodes", "AssumeRolePolicyDocument": trust}));
    let group = json!({
        "clusterName": "demo", "nodegroupName": "main", "nodeRole": role["Role"]["Arn"], "instanceTypes": ["m6i.large"],
        "subnets": world.network(&Cluster::demo()).private_subnets, "tags": {"alpha.eksctl.io/nodegroup-name": "main"},
        "scalingConfig": {"minSize": 1, "desiredSize": 2, "maxSize": 3},
    });
    world.aws("eks", "CreateNodegroup", group);
    world.settle();
    let nodes = || world.kubectl(&["get", "nodes", "-o", "name"]);
    let before = nodes();
    assert_conflict(&world, "eksctl");
    world.run(ADOPT).exits(0);
    world.settle();
    assert_no_deletes(&world);
    assert_eq!(nodes(), before);
    world.assert_at_rest();
}

#[test]
fn an_add_on_for_the_same_driver_is_a_conflict_with_the_command_that_releases_it() {
    let world = World::new(&stack("workloads: {ebsCsi: {}}"));
    world.aws("eks", "CreateAddon", json!({"clusterName": "demo", "addonName": "aws-ebs-csi-driver"}));
    world.run(ADOPT).exits(1).says("--addon-name aws-ebs-csi-driver --preserve");
    world.assert_no_writes();
}
