use std::process::Command;
use std::time::Duration;

use fitout_sandbox::{Cluster, Identity, Sandbox, shipped_rbac, wait_until};
use serde_json::{Value, json};

use crate::{group_request, items, main_group, python, sandbox, with};

fn signer(sandbox: &Sandbox, identity: Identity) -> Command {
    let mut command = sandbox.command_as(identity, python(sandbox));
    command.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/own/sign_token.py"));
    command
}

fn token(signer: &mut Command, cluster: &str) -> String {
    let output = signer.arg(cluster).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

/// The HTTP status of the token's attempt to make a namespace, from the audit log.
fn status_of_write(sandbox: &Sandbox, token: &str) -> u16 {
    sandbox.clear_calls();
    let _ = sandbox.try_kubectl(&["--token", token, "create", "namespace", "probe"]);
    wait_until("the call is logged", || !sandbox.kube_writes().is_empty());
    sandbox.kube_writes()[0].status
}

#[test]
fn the_apiserver_checks_a_tokens_signature_cluster_age_and_signer() {
    let sandbox = sandbox();
    let status = |signer: &mut Command, cluster| status_of_write(&sandbox, &token(signer, cluster));
    assert_eq!(status(&mut signer(&sandbox, Identity::Admin), "other"), 401);
    assert_eq!(status(signer(&sandbox, Identity::Admin).env("AWS_SECRET_ACCESS_KEY", "wrong"), "demo"), 401);
    assert_eq!(status(&mut signer(&sandbox, Identity::Unknown), "demo"), 401);

    let old = token(&mut signer(&sandbox, Identity::Admin), "demo");
    sandbox.age_tokens(Duration::from_secs(16 * 60));
    assert_eq!(status_of_write(&sandbox, &old), 401);
    assert_eq!(status(&mut signer(&sandbox, Identity::ReadOnly), "demo"), 403);
    assert_eq!(status(&mut signer(&sandbox, Identity::Admin), "demo"), 201);

    let far = Cluster::named("far").account("210987654321");
    sandbox.add_cluster(&far);
    let role = json!({ "RoleArn": sandbox.add_admin_role(&far, "deployer"), "RoleSessionName": "test" });
    let keys = &sandbox.aws("sts", "AssumeRole", role)["Credentials"];
    let mut session = signer(&sandbox, Identity::Admin);
    session.env("AWS_ACCESS_KEY_ID", keys["AccessKeyId"].as_str().unwrap());
    session.env("AWS_SECRET_ACCESS_KEY", keys["SecretAccessKey"].as_str().unwrap());
    session.env("AWS_SESSION_TOKEN", keys["SessionToken"].as_str().unwrap());
    assert_eq!(status(&mut session, "far"), 409, "let in, to find that the namespace exists");
}

#[test]
fn the_writer_has_only_the_rbac_that_it_is_given() {
    let sandbox = sandbox();
    let token = token(&mut signer(&sandbox, Identity::Writer), "demo");
    sandbox.set_writer_rbac(&shipped_rbac());
    assert_eq!(status_of_write(&sandbox, &token), 201);
    assert!(sandbox.try_kubectl(&["--token", &token, "get", "secrets"]).unwrap_err().contains("Forbidden"));
    sandbox.set_writer_rbac(&shipped_rbac().replace("[create, update, patch, delete]", "[update]"));
    assert_eq!(status_of_write(&sandbox, &token), 403);
}

#[test]
fn a_stalled_apiserver_answers_nothing_and_then_goes_on() {
    let sandbox = sandbox();
    let get = || sandbox.try_kubectl(&["get", "--raw=/readyz", "--request-timeout=500ms"]);
    std::thread::scope(|scope| {
        scope.spawn(|| sandbox.stall_apiserver(Duration::from_secs(4)));
        wait_until("a request goes unanswered", || get().is_err());
    });
    wait_until("it answers again", || get().is_ok());
}

pub fn start_app(sandbox: &Sandbox, min_available: usize) {
    sandbox.aws("eks", "CreateNodegroup", group_request(sandbox));
    sandbox.settle();
    sandbox.kubectl(&["create", "deployment", "web", "--image=web", "--replicas=3"]);
    sandbox.kubectl(&["create", "pdb", "web", "--selector=app=web", &format!("--min-available={min_available}")]);
    wait_until("the app is Ready", || sandbox.ready_pods("app=web") == 3);
    sandbox.track_ready("app=web");
}

fn roll(sandbox: &Sandbox, force: bool) -> Value {
    let started = sandbox.aws("eks", "UpdateNodegroupVersion", with(main_group(), json!({ "force": force })));
    sandbox.settle();
    let name = json!({ "name": "demo", "nodegroupName": "main", "updateId": started["update"]["id"] });
    sandbox.aws("eks", "DescribeUpdate", name)["update"].clone()
}

#[test]
fn a_roll_replaces_every_node_within_the_budget() {
    let sandbox = sandbox();
    start_app(&sandbox, 2);
    let names = || items(&sandbox, "/api/v1/nodes").iter().map(|node| node["metadata"]["name"].clone()).collect();
    let before: Vec<_> = names();
    sandbox.set_drain_timeout(Duration::from_secs(60));
    assert_eq!(roll(&sandbox, false)["status"], "Successful");
    assert_eq!(names().iter().filter(|name| !before.contains(name)).count(), 3);
    assert_eq!(sandbox.fewest_ready("app=web"), 2);
}

#[test]
fn a_budget_that_allows_nothing_fails_a_roll_unless_it_is_forced() {
    let sandbox = sandbox();
    start_app(&sandbox, 3);
    sandbox.set_drain_timeout(Duration::from_millis(200));
    assert_eq!(roll(&sandbox, false)["errors"][0]["errorCode"], "PodEvictionFailure");
    assert_eq!(sandbox.fewest_ready("app=web"), 3);
    assert_eq!(roll(&sandbox, true)["status"], "Successful");
    wait_until("the forced roll shows", || sandbox.fewest_ready("app=web") < 3);
}

#[test]
fn nodes_and_pods_follow_the_switches_across_a_new_ca_and_go_with_a_reset() {
    let sandbox = sandbox();
    start_app(&sandbox, 2);
    let ca =
        || sandbox.aws("eks", "DescribeCluster", json!({ "name": "demo" }))["cluster"]["certificateAuthority"].clone();
    let old_ca = ca();
    sandbox.rotate_ca();
    assert_ne!(ca(), old_ca);

    sandbox.stall_pods("web", Some("CrashLoopBackOff"));
    wait_until("no pod is Ready", || sandbox.ready_pods("app=web") == 0);
    sandbox.stall_pods("web", None);
    sandbox.autoscale("main", 1);
    assert_eq!(items(&sandbox, "/api/v1/nodes").len(), 1);
    wait_until("the pods have moved", || sandbox.ready_pods("app=web") == 3);

    sandbox.kubectl(&["label", "namespace", "kube-system", "edited=yes"]);
    sandbox.reset();
    for path in ["/api/v1/nodes", "/api/v1/pods", "/api/v1/namespaces?labelSelector=edited"] {
        assert_eq!(items(&sandbox, path), [] as [Value; 0], "{path}");
    }
    assert_eq!(sandbox.aws("iam", "ListRoles", json!({}))["Roles"], json!([]));
}
