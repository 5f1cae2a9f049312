//! The drivers and the handler among others' things: what Helm installed, and classes and volumes that exist.

mod adoption;
mod classes;
mod import;
mod rules;

use serde_json::{Value, json};

use crate::day_two::support::get;
use crate::harness::{Run, World};

const ADOPT: &str = "apply --yes --no-wait --adopt -o json";
const IMPORT: &str = "import cluster demo --region us-east-1";
const SECRET: &str = "http://ann:hunter2@proxy:3128";
const MIRROR: &str = "mirror.test/aws";

/// Applies objects as Helm does for a release in the namespace `storage`.
fn install(world: &World, release: &str, objects: &[Value]) {
    let mut items = vec![json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "storage"}})];
    for mut object in objects.iter().cloned() {
        object["metadata"]["annotations"]["meta.helm.sh/release-name"] = release.into();
        object["metadata"]["annotations"]["meta.helm.sh/release-namespace"] = "storage".into();
        items.push(object);
    }
    let list = json!({"apiVersion": "v1", "kind": "List", "items": items});
    let args = ["apply", "--server-side", "--validate=false", "--field-manager=helm", "-n", "storage", "-f", "-"];
    world.kubectl_with_stdin(&args, &list.to_string());
}

fn runner(kind: &str, name: &str, pod: Value) -> Value {
    let labels = json!({"app": name, "app.kubernetes.io/instance": "theirs"});
    let spec = json!({"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}});
    json!({"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": name}, "spec": spec})
}

fn account(name: &str, irsa_role: Option<&str>) -> Value {
    let annotations = irsa_role.map_or(json!({}), |arn| json!({"eks.amazonaws.com/role-arn": arn}));
    json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": name, "annotations": annotations}})
}

fn cluster_role(name: &str, rules: &[(&str, &str, &[&str])]) -> Value {
    let rule = |(group, resource, verbs): &_| json!({"apiGroups": [group], "resources": [resource], "verbs": verbs});
    let rules: Vec<_> = rules.iter().map(rule).collect();
    let version = "rbac.authorization.k8s.io/v1";
    json!({"apiVersion": version, "kind": "ClusterRole", "metadata": {"name": name}, "rules": rules})
}

/// An EBS driver from a mirror, with a proxy, tags and a sidecar's flag. Its controller runs as `ebs`.
fn ebs(version: &str, irsa_role: Option<&str>) -> Vec<Value> {
    let image = format!("{MIRROR}/ebs-csi-driver/aws-ebs-csi-driver:{version}");
    let proxy = json!({"name": "HTTPS_PROXY", "value": SECRET});
    let plugin = json!({
        "name": "ebs-plugin", "image": image,
        "args": [
            "controller", "--endpoint=$(CSI_ENDPOINT)", "--extra-tags=team=a,owners=ann;bob", "--warn-on-invalid-tag",
        ],
        "env": [{"name": "CSI_ENDPOINT", "value": "unix:///var/lib/csi/sockets/pluginproxy/csi.sock"}, proxy],
    });
    let attacher = json!({
        "name": "csi-attacher", "image": "other.test/attacher:v4.8.0", "args": ["--timeout", "9m"], "env": [proxy],
    });
    let node = json!({"name": "ebs-plugin", "image": image, "args": ["node", "--volume-attach-limit=20"]});
    let read: &[&str] = &["watch", "list", "get"];
    let rules = [("storage.k8s.io", "volumeattachments", read), ("", "nodes", &["patch"]), ("", "nodes", read)];
    vec![
        account("ebs", irsa_role),
        runner(
            "Deployment",
            "ebs-csi-controller",
            json!({"serviceAccountName": "ebs", "containers": [plugin, attacher]}),
        ),
        runner("DaemonSet", "ebs-csi-node", json!({"hostNetwork": true, "containers": [node]})),
        cluster_role("ebs-csi-node-role", &rules),
    ]
}

fn handler(kind: &str, name: &str, env: Value) -> Value {
    let image = "public.ecr.aws/aws-ec2/aws-node-termination-handler:v1.25.6";
    runner(kind, name, json!({"containers": [{"name": "aws-node-termination-handler", "image": image, "env": env}]}))
}

/// Makes the role `ebs` with a right to a KMS key, and returns its ARN.
fn role(world: &World, trust: Value) -> String {
    let document = |statement| json!({"Version": "2012-10-17", "Statement": [statement]}).to_string();
    let made = world.aws("iam", "CreateRole", json!({"RoleName": "ebs", "AssumeRolePolicyDocument": document(trust)}));
    let keys = document(json!({"Effect": "Allow", "Action": "kms:Decrypt", "Resource": "*"}));
    world.aws("iam", "PutRolePolicy", json!({"RoleName": "ebs", "PolicyName": "keys", "PolicyDocument": keys}));
    made["Role"]["Arn"].as_str().unwrap().into()
}

fn irsa_role(world: &World) -> String {
    let cluster = world.aws("eks", "DescribeCluster", json!({"name": "demo"}));
    let url = cluster["cluster"]["identity"]["oidc"]["issuer"].as_str().unwrap();
    let made =
        world.aws("iam", "CreateOpenIDConnectProvider", json!({"Url": url, "ClientIDList": ["sts.amazonaws.com"]}));
    let subject = format!("{}:sub", url.trim_start_matches("https://"));
    let trust = json!({
        "Effect": "Allow", "Principal": {"Federated": made["OpenIDConnectProviderArn"]},
        "Action": "sts:AssumeRoleWithWebIdentity",
        "Condition": {"StringEquals": {subject: "system:serviceaccount:storage:ebs"}},
    });
    role(world, trust)
}

fn associate(world: &World) {
    let actions = ["sts:AssumeRole", "sts:TagSession"];
    let trust = json!({"Effect": "Allow", "Principal": {"Service": "pods.eks.amazonaws.com"}, "Action": actions});
    let arn = role(world, trust);
    let request = json!({"clusterName": "demo", "namespace": "storage", "serviceAccount": "ebs", "roleArn": arn});
    world.aws("eks", "CreatePodIdentityAssociation", request);
}

/// `object` is as in `daemonsets/NAME`.
fn template(world: &World, object: &str) -> Value {
    get(world, &format!("/apis/apps/v1/namespaces/storage/{object}"))["spec"]["template"].take()
}

#[track_caller]
fn assert_plans(plan: &Run, changes: &[&str]) {
    let listed = plan.listed("changes");
    for change in changes {
        assert!(listed.iter().any(|it| it == change), "no {change} in {listed:#?}");
    }
}

#[track_caller]
fn assert_keeps_secret(run: &Run) {
    assert!(!run.stdout.contains("hunter2") && !run.stderr.contains("hunter2"), "{}\n{}", run.stdout, run.stderr);
}
