use fitout_spec::load_str;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use crate::{FULL, STANDARD, whole};

/// Text that YAML is apt to read as something else.
fn text() -> impl Strategy<Value = String> {
    let words = ["", "~", "null", "true", "yes", "0644", "0o7", "0x1f", "1.30", "1e3", "-0", "<<", "---", "a: b", "{}"];
    let characters = prop::sample::select(
        "ab01.-:#&*!|>'\"%@`{[,? \t\n\r\\é\u{1b}\u{85}\u{a0}\u{2028}\u{feff}".chars().collect::<Vec<_>>(),
    );
    prop_oneof![
        prop::sample::select(words.to_vec()).prop_map(str::to_owned),
        prop::collection::vec(characters, 0..8).prop_map(String::from_iter),
        (0..40usize).prop_map(|words| "a long  line ".repeat(words)),
    ]
}

fn value() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        text().prop_map(Value::from),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        any::<u64>().prop_map(Value::from),
        (-9.0..9.0f64, -30..30).prop_map(|(digits, power)| Value::from(digits * 10f64.powi(power))),
        Just(Value::Null),
    ];
    leaf.prop_recursive(3, 12, 3, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
            prop::collection::vec((text(), inner), 0..3).prop_map(Value::from_iter),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_printed_stack_loads_back_equal(script in text(), annotation in text(), values in value()) {
        let mut stack = whole(FULL);
        stack.node_groups.get_mut("arm").unwrap().scripts.push(format!("{script}x{script}"));
        stack.service_accounts.get_mut("shop/web").unwrap().annotations.insert("note".into(), annotation);
        stack.addons.get_mut("coredns").unwrap().configuration_values = Some(json!({"any": values}));
        prop_assert_eq!(whole(&stack.to_yaml()), stack);
    }

    #[test]
    fn damage_to_a_file_never_panics_and_is_always_located(at in 0..FULL.len(), cut in 0..9usize, added in text()) {
        let (from, to) = (FULL.floor_char_boundary(at), FULL.floor_char_boundary(at + cut));
        if let Err(errors) = load_str("stack.yaml", &format!("{}{added}{}", &FULL[..from], &FULL[to..])) {
            prop_assert!(errors.0.iter().all(|problem| problem.line >= 1 && problem.column >= 1));
            prop_assert_eq!(errors.to_string().lines().count(), errors.0.len());
        }
    }

    #[test]
    fn whatever_an_import_returns_is_valid(
        at in 0..crate::eksctl::PRODUCTION.len(),
        cut in 0..9usize,
        added in text(),
    ) {
        let file = crate::eksctl::PRODUCTION;
        let damaged = format!("{}{added}{}", &file[..at], &file[file.len().min(at + cut)..]);
        if let Ok(imported) = fitout_spec::eksctl::import("cluster.yaml", &damaged) {
            prop_assert_eq!(whole(&imported.stack.to_yaml()), imported.stack);
        }
    }
}

#[test]
fn defaults_are_not_printed() {
    assert_eq!(crate::stack("").to_yaml(), "apiVersion: fitout/v1\ncluster:\n  name: demo\n  region: us-east-1\n");
    assert_eq!(whole(&whole(STANDARD).to_yaml()), whole(STANDARD));
}
