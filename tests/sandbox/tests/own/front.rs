use std::time::Duration;

use fitout_sandbox::{Call, Cluster, Fault, Identity, Sandbox, chain_depth};
use serde_json::{Value, json};

use crate::{python, sandbox};

/// An EKS request over the wire. The front reads the signature's scope and checks no more of it.
fn eks(sandbox: &Sandbox, identity: Identity, path: &str, body: Option<Value>) -> Option<(u16, Value)> {
    let agent: ureq::Agent = ureq::Agent::config_builder().proxy(None).http_status_as_error(false).build().into();
    let url = format!("{}{path}", sandbox.aws_url());
    let scope = format!("AWS4-HMAC-SHA256 Credential={}/20260101/us-east-1/eks/aws4_request", identity.access_key());
    let reply = match body {
        Some(body) => agent.post(url).header("Authorization", scope).send_json(body),
        None => agent.get(url).header("Authorization", scope).call(),
    };
    reply.ok().map(|mut reply| (reply.status().as_u16(), reply.body_mut().read_json().unwrap()))
}

fn add_addon(sandbox: &Sandbox, identity: Identity, name: &str) -> Option<u16> {
    eks(sandbox, identity, "/clusters/demo/addons", Some(json!({ "addonName": name }))).map(|reply| reply.0)
}

fn addons(sandbox: &Sandbox) -> Value {
    sandbox.aws("eks", "ListAddons", json!({ "clusterName": "demo" }))["addons"].clone()
}

#[test]
fn a_call_to_kms_need_name_no_key() {
    let (sandbox, key) = (sandbox(), Identity::Admin.access_key());
    let agent: ureq::Agent = ureq::Agent::config_builder().proxy(None).build().into();
    let request = agent
        .post(sandbox.aws_url())
        .header("Authorization", format!("AWS4-HMAC-SHA256 Credential={key}/20260101/us-east-1/kms/aws4_request"))
        .header("X-Amz-Target", "TrentService.CreateKey");
    let made: Value = request.send_json(json!({})).unwrap().body_mut().read_json().unwrap();
    let found = sandbox.aws("kms", "DescribeKey", json!({ "KeyId": made["KeyMetadata"]["KeyId"] }));
    assert_eq!(found["KeyMetadata"]["Arn"], made["KeyMetadata"]["Arn"]);
}

#[test]
fn faults_strike_the_chosen_calls_and_the_log_shows_them() {
    let sandbox = sandbox();
    sandbox.inject(Fault::throttle().on("eks", "DescribeCluster").skip(1).times(1));
    let statuses = [(); 3].map(|()| eks(&sandbox, Identity::Admin, "/clusters/demo", None).unwrap().0);
    assert_eq!(statuses, [200, 429, 200]);
    assert_eq!(add_addon(&sandbox, Identity::ReadOnly, "coredns"), Some(403));
    assert_eq!(add_addon(&sandbox, Identity::Expired, "coredns"), Some(403));
    assert_eq!(addons(&sandbox), json!([]));
    let calls = sandbox.calls();
    let errors: Vec<_> = calls.iter().filter_map(|call| call.error.as_deref()).collect();
    assert_eq!(errors, ["TooManyRequestsException", "AccessDeniedException", "ExpiredTokenException"]);
    assert_eq!((calls.len(), sandbox.writes().len(), chain_depth(&calls)), (5, 2, 5));
}

#[test]
fn a_write_whose_reply_is_dropped_or_held_has_happened() {
    let sandbox = &*sandbox();
    sandbox.inject(Fault::drop_reply().times(1));
    assert_eq!(add_addon(sandbox, Identity::Admin, "coredns"), None);
    sandbox.inject(Fault::hold());
    std::thread::scope(|scope| {
        let writer = scope.spawn(|| add_addon(sandbox, Identity::Admin, "vpc-cni"));
        let held = sandbox.held(Duration::from_secs(60));
        sandbox.clear_faults();
        assert_eq!(held.unwrap().resource, "vpc-cni");
        assert_eq!(writer.join().unwrap(), None);
    });
    assert_eq!(add_addon(sandbox, Identity::Admin, "kube-proxy"), Some(200));
    assert_eq!(addons(sandbox), json!(["coredns", "kube-proxy", "vpc-cni"]));
}

#[test]
fn a_command_is_killed_right_after_the_chosen_write() {
    let sandbox = sandbox();
    let script = "import sys, botocore.session as s\n\
        eks = s.get_session().create_client('eks', 'us-east-1')\n\
        for name in sys.argv[1:]: eks.create_addon(clusterName='demo', addonName=name)";
    let run = |skip, names: &[&str]| {
        let held = sandbox.kill_after_write(skip, sandbox.command(python(&sandbox)).args(["-c", script]).args(names));
        held.map(|call| call.resource)
    };
    assert_eq!(run(1, &["coredns", "kube-proxy", "vpc-cni"]).as_deref(), Some("kube-proxy"));
    assert_eq!(addons(&sandbox), json!(["coredns", "kube-proxy"]));
    assert_eq!(run(1, &["vpc-cni"]), None);
}

#[test]
fn listings_are_paged_and_kept_apart_by_region() {
    let sandbox = sandbox();
    sandbox.add_cluster(&Cluster::named("second"));
    sandbox.add_cluster(&Cluster::named("far").region("cn-north-1"));
    sandbox.set_page_size(1);
    let list = |query: &str| eks(&sandbox, Identity::Admin, &format!("/clusters{query}"), None).unwrap().1;
    let first = list("");
    assert_eq!(first["clusters"], json!(["demo"]));
    assert_eq!(
        list(&format!("?nextToken={}", first["nextToken"].as_str().unwrap())),
        json!({ "clusters": ["second"] })
    );
}

#[test]
fn calls_that_overlap_count_once_towards_the_depth() {
    let call = |start: f64, end: f64| -> Call {
        let fields = json!({
            "service": "", "action": "", "write": false, "resource": "", "params": {}, "access_key": "",
            "account": "", "region": "", "start": start, "end": end, "status": 200,
        });
        serde_json::from_value(fields).unwrap()
    };
    assert_eq!(chain_depth(&[call(0.0, 9.0), call(0.0, 1.0), call(0.5, 1.5), call(2.0, 3.0), call(2.5, 3.5)]), 2);
}
