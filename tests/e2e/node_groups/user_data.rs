//! User data is a stored format: a change of one byte would roll every node that has it.

use std::process::Command;

use serde_json::{Value, json};

use super::support::{Nodes, main_group, text};
use crate::harness::{World, stack};

const PARSE: &str = "
import base64, email, json, sys, tomllib
raw = base64.b64decode(sys.argv[1])
if raw.startswith(b'MIME'):
    message = email.message_from_bytes(raw)
    assert message.get_content_type() == 'multipart/mixed' and not any(part.defects for part in message.walk())
    parsed = [[part.get_content_type(), part.get_payload(decode=True).decode()] for part in message.get_payload()]
else:
    parsed = tomllib.loads(raw.decode())
print(json.dumps([raw.decode(), parsed]))
";

/// The text, with the sandbox's own addresses masked, and what Python's parsers make of it.
fn user_data(world: &World, entry: &str, cluster: &Value) -> (String, Value) {
    let encoded = text(&world.template(&world.group(entry))["UserData"]);
    let output = Command::new("python3").args(["-c", PARSE, &encoded]).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let (raw, parsed): (String, Value) = serde_json::from_slice(&output.stdout).unwrap();
    let masked = raw.replace(&text(&cluster["endpoint"]), "ENDPOINT");
    (masked.replace(&text(&cluster["certificateAuthority"]["data"]), "AUTHORITY"), parsed)
}

const GROUPS: &str = r##"
nodeGroups:
  tuned:
    <<: &small {instanceTypes: [m6i.large], scaling: {min: 0, max: 1}}
    kubelet: {maxPods: 58, evictionHard: {memory.available: 5%}}
    scripts: ["echo 'grüß' ${HOME}", "#!/bin/sh\n--FITOUT-0-BOUNDARY--\n"]
  custom:
    <<: *small
    ami: {id: ami-0123456789abcdef0}
    labels: &labels {tier: web, example.com/id: "007"}
    taints: &taints [{key: b, value: x, effect: NoExecute}, {key: a, effect: NoSchedule}]
  rocket:
    <<: *small
    ami: {family: bottlerocket}
    bottlerocket: {motd: "say \"hi\"\n[evil]", kubernetes: {max-pods: 58}, kernel: {sysctl: {vm.swappiness: "1"}}}
  custom-rocket:
    <<: *small
    ami: {family: bottlerocket, id: ami-0123456789abcdef0}
    labels: *labels
    taints: *taints
"##;

#[test]
fn user_data_is_valid_mime_or_toml_and_never_changes() {
    let world = World::applied(&stack(GROUPS));
    let cluster = world.aws("eks", "DescribeCluster", json!({ "name": "demo" }))["cluster"].take();
    let node_config = |part: &Value| {
        assert_eq!(part[0], "application/node.eks.aws");
        serde_json::from_str::<Value>(&text(&part[1])).unwrap()["spec"].take()
    };

    let (tuned, parts) = user_data(&world, "tuned", &cluster);
    let kubelet = json!({ "maxPods": 58, "evictionHard": { "memory.available": "5%" } });
    assert_eq!(node_config(&parts[0]), json!({ "kubelet": { "config": kubelet } }));
    assert_eq!(parts[1], json!(["text/x-shellscript", "#!/bin/bash\necho 'grüß' ${HOME}"]));
    assert_eq!(parts[2], json!(["text/x-shellscript", "#!/bin/sh\n--FITOUT-0-BOUNDARY--\n"]));

    let (custom, parts) = user_data(&world, "custom", &cluster);
    let joins = json!({
        "name": "demo",
        "apiServerEndpoint": cluster["endpoint"],
        "certificateAuthority": cluster["certificateAuthority"]["data"],
        "cidr": cluster["kubernetesNetworkConfig"]["serviceIpv4Cidr"],
    });
    let flags = ["--node-labels=example.com/id=007,tier=web", "--register-with-taints=a=:NoSchedule,b=x:NoExecute"];
    assert_eq!(node_config(&parts[0]), json!({ "cluster": joins, "kubelet": { "flags": flags } }));

    let (rocket, toml) = user_data(&world, "rocket", &cluster);
    let sysctl = json!({ "sysctl": { "vm.swappiness": "1" } });
    let settings = json!({ "motd": "say \"hi\"\n[evil]", "kubernetes": { "max-pods": 58 }, "kernel": sysctl });
    assert_eq!(toml, json!({ "settings": settings }));

    let (custom_rocket, toml) = user_data(&world, "custom-rocket", &cluster);
    let kubernetes = &toml["settings"]["kubernetes"];
    assert_eq!(kubernetes["api-server"], cluster["endpoint"]);
    assert_eq!(kubernetes["node-labels"]["example.com/id"], "007");
    assert_eq!(kubernetes["node-taints"], json!({ "a": [":NoSchedule"], "b": ["x:NoExecute"] }));

    let all = [tuned, custom, rocket, custom_rocket].join("=====\n");
    assert_eq!(all, include_str!("user_data.golden"), "\n{all}");
    world.assert_at_rest();

    world
        .edit("maxPods: 58, evictionHard: {memory.available: 5%}", "evictionHard: {memory.available: 5%}, maxPods: 58");
    assert_eq!(world.planned(), [""; 0]);
}

#[test]
fn a_script_is_shown_as_a_digest_and_one_past_the_limit_is_refused() {
    let world = World::new(&main_group("scripts: ['echo hunter2']"));
    assert!(!world.run("plan").exits(0).says("userData").stdout.contains("hunter2"));
    world.run("plan --show-sensitive").says("hunter2");
    world.edit("hunter2", &"x".repeat(17_000));
    world.run("validate").exits(1).says("EC2 takes 16384");
}
