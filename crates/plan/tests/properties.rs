//! Rules for names and policy documents that must hold for any input.

use fitout_plan::document::normal;
use fitout_plan::names::Names;
use proptest::collection::{btree_set, vec};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

const NAME: &str = "[A-Za-z0-9]([A-Za-z0-9_-]{0,98}[A-Za-z0-9])?";
/// A service account's key, which holds characters that AWS refuses in names.
const KEY: &str = "[a-z0-9]{1,20}/[a-z0-9.-]{1,200}";

fn statement() -> impl Strategy<Value = Value> {
    (btree_set("[a-z]{2}:[A-Z][a-z]{1,4}", 1..4), btree_set("arn:[a-z*/]{1,6}", 1..3), any::<bool>()).prop_map(
        |(actions, resources, secure)| {
            let condition = json!({"Bool": {"aws:SecureTransport": [secure]}});
            json!({"Effect": "Allow", "Action": actions, "Resource": resources, "Condition": condition})
        },
    )
}

/// As IAM may give it back: lists turned round, those of one item collapsed, and scalars as text.
fn respelled(value: &Value) -> Value {
    match value {
        Value::Object(map) => map.iter().map(|(key, value)| (key.clone(), respelled(value))).collect(),
        Value::Array(items) if items.len() == 1 => respelled(&items[0]),
        Value::Array(items) => items.iter().rev().map(respelled).collect(),
        Value::Bool(flag) => flag.to_string().into(),
        text => text.clone(),
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_derived_name_is_one_that_aws_takes(cluster in NAME, stack in "[a-z]{1,40}", key in KEY, group in NAME) {
        let names = Names { region: "ap-southeast-2", cluster: &cluster, stack: &stack };
        let generation = names.node_group(&group, "fixed", 0);
        for (name, limit) in [
            (names.role(&key), 64),
            (names.security_group(&group), 255),
            (names.token(&key, 0), 64),
            (names.launch_template(&generation), 128),
            (generation, 63),
        ] {
            prop_assert!(name.len() <= limit && name.starts_with(|c: char| c.is_ascii_alphanumeric()), "{}", name);
            prop_assert!(name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c)), "{}", name);
        }
    }

    #[test]
    fn names_differ_where_cutting_joining_or_case_would_blur_them(start in "[a-z]{1,80}", middle in "[a-z]{1,9}") {
        let role = |region: &str, cluster: &str, stack: &str, key: &str| {
            Names { region, cluster, stack }.role(key).to_lowercase()
        };
        let joined = format!("{start}-{middle}");
        let roles = [
            role("eu-west-1", &start, &joined, "a"),
            role("eu-west-1", &start, &joined, "b"),
            role("eu-west-1", &start, &joined, "A"),
            role("eu-west-2", &start, &joined, "a"),
            role("eu-west-1", &start, &start, &format!("{middle}-a")),
        ];
        prop_assert_eq!(roles.iter().collect::<std::collections::BTreeSet<_>>().len(), roles.len());
    }

    #[test]
    fn a_policy_means_the_same_however_iam_spells_it(statements in vec(statement(), 1..4)) {
        let policy = json!({"Version": "2012-10-17", "Statement": statements});
        prop_assert_eq!(normal(&respelled(&policy)), normal(&policy));
        prop_assert_eq!(normal(&normal(&policy)), normal(&policy));
    }

    #[test]
    fn one_more_action_or_another_effect_is_a_difference(statement in statement()) {
        let (mut wider, mut denying) = (statement.clone(), statement.clone());
        wider["Action"].as_array_mut().unwrap().push("iam:*".into());
        denying["Effect"] = "Deny".into();
        prop_assert_ne!(normal(&wider), normal(&statement));
        prop_assert_ne!(normal(&denying), normal(&statement));
    }
}
