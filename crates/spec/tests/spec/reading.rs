use fitout_spec::{CapacityType, NodeVersion, Role, TaintEffect, load_str, read_text, stack_files};
use serde_json::json;

use crate::{FULL, HEADER, STANDARD, problems, refusal, stack, whole};

#[test]
fn the_standard_stack_loads() {
    let stack = whole(STANDARD);
    assert_eq!((stack.name.as_str(), stack.node_groups["main"].scaling.desired), ("default", Some(3)));
    assert_eq!(stack.node_groups["extra"].capacity_type, CapacityType::Spot);
    assert_eq!(stack.workloads.enabled().count(), 3);
}

#[test]
fn scalars_mean_what_was_typed() {
    let stack = whole(FULL);
    let arm = &stack.node_groups["arm"];
    assert_eq!(stack.cluster.account_id.as_deref(), Some("012345678901"));
    assert_eq!([&stack.tags["CostCentre"], &stack.tags["Audited"]], ["0042", "yes"]);
    assert_eq!(arm.version, Some(NodeVersion::Minor("1.30".into())));
    assert_eq!([&arm.labels["ssd"], &arm.labels["node.kubernetes.io/pool"]], ["true", "1.10"]);
    assert_eq!((arm.taints[0].value.as_str(), arm.taints[0].effect), ("007", TaintEffect::NoSchedule));
    assert_eq!(arm.scripts, ["#!/bin/bash\necho \"${HOME}\" > /tmp/home\n"]);
    assert_eq!(stack.file_systems["data"].storage_class.as_ref().unwrap().directory_perms, "0750");
    let policy = stack.service_accounts["shop/web"].role.policy.as_ref().unwrap();
    assert_eq!(policy["Version"], "2012-10-17");
    assert_eq!(policy["Statement"][0]["Condition"], json!({"Bool": {"aws:SecureTransport": "true"}}));
}

#[test]
fn free_form_values_get_the_types_that_kubernetes_expects() {
    let stack = stack(
        "workloads:
  ebsCsi:
    patches:
      DaemonSet/ebs-csi-node:
        metadata: {labels: {a: true, b: 0042, gone: null}, annotations: {port: 8080}}
        spec:
          nodeSelector: {gpu: false}
          hostNetwork: true
          defaultMode: 0644
          answer: yes
          account: 012345670123
          ratio: 0.50
          tag: 1.30
          quoted: '7'
          args: [--v, 2]
          env: [{name: A, value: 1}, {name: B, valueFrom: {secretKeyRef: {optional: true}}}]
          ports: [80, 443]
",
    );
    let expected = json!({
        "metadata": {"labels": {"a": "true", "b": "0042", "gone": null}, "annotations": {"port": "8080"}},
        "spec": {
            "nodeSelector": {"gpu": "false"}, "hostNetwork": true, "defaultMode": 420, "answer": "yes",
            "account": "012345670123", "ratio": 0.5, "tag": "1.30", "quoted": "7", "args": ["--v", "2"],
            "env": [{"name": "A", "value": "1"}, {"name": "B", "valueFrom": {"secretKeyRef": {"optional": true}}}],
            "ports": [80, 443],
        },
    });
    assert_eq!(stack.workloads.ebs_csi.unwrap().patches["DaemonSet/ebs-csi-node"], expected);
}

#[test]
fn a_document_may_be_a_map_or_a_string() {
    let values =
        |text: &str| stack(&format!("addons: {{coredns: {{configurationValues: {text}}}}}")).addons["coredns"].clone();
    assert_eq!(values("{replicaCount: 3}").configuration_values, Some(json!({"replicaCount": 3})));
    assert_eq!(values("'{\"replicaCount\": 3}'"), values("{replicaCount: 3}"));
    assert_eq!(values("'replicaCount: 3'"), values("{replicaCount: 3}"));
}

#[test]
fn a_key_with_nothing_after_it_means_the_defaults() {
    let full = whole(FULL);
    assert!(full.workloads.ebs_csi().is_some() && full.workloads.efs_csi().is_none());
    assert_eq!(full.file_systems["plain"], Default::default());
    assert_eq!(full.node_groups["rocket"].role, Some(Role::default()));
    assert_eq!(stack("identity:\ntags:\nnodeGroups: null\nignore: ~\nunattended:"), stack(""));
    let tags = stack("tags: {empty: , word: null}").tags;
    assert_eq!([&tags["empty"], &tags["word"]], ["", "null"]);
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let clean = whole(FULL);
    let json = serde_json::to_string_pretty(&clean).unwrap();
    for text in [
        format!("\u{feff}{FULL}"),
        FULL.replace('\n', "\r\n"),
        format!("---\n{FULL}---\n# the end\n"),
        FULL.trim_end().to_owned(),
        json.replace("  ", "\t"),
    ] {
        assert_eq!(whole(&text), clean);
    }
}

#[test]
fn own_keys_win_over_merged_ones_and_earlier_merges_over_later() {
    let merged = stack("x-a: &a {one: a, two: a}\nx-b: &b {two: b, three: b}\ntags: {one: own, <<: [*a, *b]}");
    assert_eq!(merged, stack("tags: {one: own, two: a, three: b}"));
}

#[test]
fn every_problem_is_reported_once_with_its_place() {
    let text = "apiVersion: fitout/v1
cluster:
  name: demo
  regoin: us-east-1
tags:
  a: 1
  a: 2
nodeGroups:
  main:
    instanceTypes: m6i.large
    capacityType: cheap
    scaling: {min: two, max: 0}
    taints:
      - batch
      - {key: -x, effect: NoSchedule}
    disk: {size: 100Gi}
  other:
    instanceTypes: [m6i.large, m7g.large]
    subnets: [subnet-0123456789abcdef0, private]
";
    insta::assert_snapshot!(refusal(text), @r"
    stack.yaml:4:3: cluster.regoin: unknown key; did you mean `region`?
    stack.yaml:7:3: tags.a: this key is repeated; it is first set on line 6
    stack.yaml:10:5: nodeGroups.main.instanceTypes: must be a list, such as `[a, b]`, not a single value
    stack.yaml:11:5: nodeGroups.main.capacityType: `cheap` is not one of onDemand, spot
    stack.yaml:12:15: nodeGroups.main.scaling.min: `two` is not a whole number; write digits only, with no unit
    stack.yaml:14:9: nodeGroups.main.taints[0]: must be a map of `key: value`, not a single value
    stack.yaml:15:10: nodeGroups.main.taints[1].key: `-x` is not a valid key: use up to 63 letters, digits and `-_.`, with a letter or digit at each end, after an optional `dns.prefix/`
    stack.yaml:16:12: nodeGroups.main.disk.size: `100Gi` is not a whole number; write digits only, with no unit
    stack.yaml:18:5: nodeGroups.other.instanceTypes: `m6i.large` is x86 and `m7g.large` is Arm, but a group has one AMI; use two groups
    stack.yaml:19:41: nodeGroups.other.subnets: `private` is not an id such as `subnet-0123456789abcdef0`
    ");
}

#[test]
fn what_is_not_one_stack_is_refused_with_the_cause() {
    for (text, expected) in [
        ("", "1:1: the file is empty"),
        ("# nothing\n---\n", "1:1: the file is empty"),
        ("{}", "apiVersion: is required"),
        ("- a\n", "must be a map of keys"),
        ("a: 1\n---\nb: 2\n", "3:1: a second YAML document"),
        ("a:\n\tb: 1\n", "not valid YAML"),
        ("a: *nowhere\n", "1:4: not valid YAML"),
        ("a: &loop [*loop]\n", "inside the value that it refers to"),
        ("name: {{ stack }}\n", "a key must be text"),
        ("name: !hunter2 Stack\n", "a YAML tag such as `!Ref` is not supported"),
        ("workloads: {ebsCsi: false}\n", "`{enabled: false}` to turn it off"),
        ("a:\u{a0}1\nb: 2\n", "line 1 has a non-breaking space"),
        ("name:\n", "name: is empty"),
        ("cluster: {accountId: }\n", "cluster.accountId: is empty"),
        ("accessEntries: {a: {policies: [{name: P, namespaces: []}]}}\n", "namespaces: is empty"),
        ("apiVersion: fitout/v3\n", "write `fitout/v1`"),
        ("apiVersion: eksctl.io/v1alpha5\nkind: ClusterConfig\n", "fitout import eksctl"),
    ] {
        assert!(refusal(text).contains(expected), "{text:?} gave {}", refusal(text));
    }
}

#[test]
fn input_past_a_limit_is_refused() {
    let mut laughs = "x-0: &a0 [ha, ha]\n".to_owned();
    let mut tower = "x-0: &a0 [ha]\n".to_owned();
    for level in 1..70 {
        laughs += &format!("x-{level}: &a{level} [*a{0}, *a{0}]\n", level - 1);
        tower += &format!("x-{level}: &a{level} [*a{}]\n", level - 1);
    }
    assert!(refusal(&laughs).contains("with its aliases expanded"));
    assert!(refusal(&tower).contains("nested deeper"));
    assert!(
        refusal(&format!("x-a: &a {}\nx-b: [{}]", "a".repeat(50_000), "*a,".repeat(100))).contains("aliases expanded")
    );
    assert!(refusal(&format!("a: {}{}", "[".repeat(100), "]".repeat(100))).contains("nested deeper"));
    assert!(refusal(&format!("? {}\n: 1", "k".repeat(1025))).contains("key is longer"));
    assert!(refusal(&"#".repeat((4 << 20) + 1)).contains("4 MiB"));
    assert!(read_text("-", std::io::repeat(b'#')).unwrap_err().to_string().contains("4 MiB"));
}

#[test]
fn text_in_another_encoding_is_located() {
    let error = read_text("old.yaml", &b"tags:\n  city: Z\xfcrich\n"[..]).unwrap_err();
    assert_eq!(error.to_string(), "old.yaml:2:10: the file is not UTF-8 text; save it as UTF-8");
}

#[test]
fn errors_carry_no_control_characters() {
    let printed = refusal(&format!("{HEADER}tags: {{\"a\\e[2J\\nb\\u202e\": x}}"));
    assert!(printed.contains(r"tags.a\u{1b}[2J\nb\u{202e}: "), "{printed}");
    assert!(printed.is_ascii() && !printed.contains(char::is_control));
}

#[test]
fn errors_quote_no_script_or_add_on_value() {
    let long = format!("[{}]", "hunter2 ".repeat(3000));
    for body in [
        "nodeGroups: {a: {instanceTypes: [m5.large], scripts: echo hunter2}}".to_owned(),
        "nodeGroups: {a: {instanceTypes: [m5.large], scripts: [echo hunter2: x]}}".to_owned(),
        format!("nodeGroups: {{a: {{instanceTypes: [m5.large], scripts: {long}}}}}"),
        "addons: {a: {configurationValues: '{\"token\": \"hunter2\"'}}".to_owned(),
        "addons: {a: {configurationValues: hunter2}}".to_owned(),
        "addons: {a: {configurationValues: [hunter2]}}".to_owned(),
    ] {
        let found = problems(&body);
        assert_eq!(found.len(), 1, "{body}");
        assert!(!format!("{found:?}").contains("hunter2"), "{found:?}");
    }
}

#[test]
fn later_checks_can_locate_a_value_or_its_nearest_parent() {
    let loaded = load_str("stack.yaml", STANDARD).unwrap();
    assert_eq!(loaded.locate(["nodeGroups", "extra", "taints", "0", "effect"]).to_string(), "stack.yaml:22:38");
    assert_eq!(
        loaded.problem(["nodeGroups", "main", "subnets"], "none").to_string(),
        "stack.yaml:13:3: nodeGroups.main.subnets: none"
    );
}

#[test]
fn a_range_open_to_all_is_a_warning() {
    let loaded = load_str("stack.yaml", &format!("{HEADER}fileSystems: {{a: {{allowCidrs: [0.0.0.0/0]}}}}")).unwrap();
    assert_eq!(loaded.warnings.iter().map(|warning| (warning.line, warning.column)).collect::<Vec<_>>(), [(3, 32)]);
}

#[test]
fn a_folder_yields_its_visible_stack_files_in_order() {
    let folder = tempfile::tempdir().unwrap();
    for name in ["b.yml", "a.yaml", "c.json", "_base.yaml", ".a.yaml", "a.yaml~", "README.md"] {
        std::fs::write(folder.path().join(name), "").unwrap();
    }
    std::fs::create_dir(folder.path().join("nested.yaml")).unwrap();
    assert_eq!(stack_files(folder.path()).unwrap(), ["a.yaml", "b.yml", "c.json"].map(|name| folder.path().join(name)));
}

#[test]
fn drift_events_are_switched_on_by_their_key_alone() {
    assert_eq!(stack("driftEvents:"), stack("driftEvents: {}"));
    assert!(stack("driftEvents:").drift_events.is_some());
    for mistake in ["true", "false", "{enabled: true}"] {
        assert!(refusal(&format!("{HEADER}driftEvents: {mistake}")).contains("write `{}`"), "{mistake}");
    }
}
