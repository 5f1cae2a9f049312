use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::fields::{Departures, corrected};
use super::path::{Part, Path, merge_key};
use super::rewrites::Rewrites;

const POD: &str = "spec.template.spec";

fn wanted() -> Value {
    let main = json!({"name": "main", "image": "a:1", "args": ["x", "y"], "env": [{"name": "A", "value": "1"}]});
    let pod = json!({"containers": [main], "nodeSelector": {"os": "linux"}, "hostNetwork": true});
    json!({
        "apiVersion": "apps/v1",
        "metadata": {"labels": {"fitout/stack": "default"}, "annotations": {"note": "ours"}},
        "spec": {"replicas": 2, "template": {"metadata": {"labels": {"app": "a"}}, "spec": pod}},
    })
}

/// Reads the notation of plans, for keys without dots and items keyed by name.
fn path(text: &str) -> Path {
    let part = |part: &str| match part.strip_suffix(']') {
        Some(name) => Part::Item("name".into(), json!(name).to_string()),
        None => Part::Field(part.into()),
    };
    Path(text.replace("POD", POD).split(['.', '[']).map(part).collect())
}

fn key(part: &Part) -> String {
    match part {
        Part::Field(name) => format!("f:{name}"),
        Part::Item(key, value) => format!("k:{{\"{key}\":{value}}}"),
    }
}

/// The field set that the apiserver notes for a value.
fn field_set(name: &str, value: &Value) -> Value {
    match (value, merge_key(name)) {
        (Value::Object(map), _) if name != "nodeSelector" => {
            map.iter().map(|(name, value)| (format!("f:{name}"), field_set(name, value))).collect()
        }
        (Value::Array(items), Some(by)) => {
            let item = |item: &Value| {
                let mut fields = field_set("", item);
                fields["."] = json!({});
                (key(&Part::item(by, item)), fields)
            };
            items.iter().map(item).collect()
        }
        _ => json!({}),
    }
}

fn applied() -> Value {
    let mut live = wanted();
    live["metadata"]["managedFields"] =
        json!([{"manager": "fitout", "operation": "Apply", "fieldsV1": field_set("", &wanted())}]);
    live
}

/// Takes a place out of a field set, with the parents that it leaves empty. Returns whether the set is empty now.
fn disown(fields: &mut Value, place: &[Part]) -> bool {
    let Some((first, rest)) = place.split_first() else { return true };
    let fields = fields.as_object_mut().unwrap();
    fields.get_mut(&key(first)).is_some_and(|inner| disown(inner, rest))
        && fields.remove(&key(first)).is_some()
        && fields.is_empty()
}

/// An update by `manager`, which takes the field from whoever had it. Null deletes the field.
fn edit(live: &mut Value, manager: &str, place: &str, value: Value) {
    let place = path(place);
    let entries = live["metadata"]["managedFields"].as_array_mut().unwrap();
    for entry in entries.iter_mut() {
        disown(&mut entry["fieldsV1"], &place.0);
    }
    if !value.is_null() {
        let mut fields = field_set(place.last_field(), &value);
        if matches!(place.0.last(), Some(Part::Item(..))) {
            fields["."] = json!({});
        }
        let fields = place.0.iter().rev().fold(fields, |inner, part| json!({ key(part): inner }));
        entries.push(json!({"manager": manager, "operation": "Update", "fieldsV1": fields}));
    }
    place.set(live, value);
}

fn departures(want: &Value, live: &Value, stamped: bool) -> Vec<String> {
    Departures::find(want, live, stamped, false).all().iter().map(|it| it.to_string().replace(POD, "POD")).collect()
}

#[test]
fn an_object_as_it_was_applied_has_no_departures() {
    assert!(departures(&wanted(), &applied(), true).is_empty());
    assert!(departures(&wanted(), &applied(), false).is_empty());
}

#[test]
fn a_webhooks_rewrite_is_no_drift_but_the_same_edit_by_anyone_else_is() {
    let (mut live, image) = (applied(), "POD.containers[main].image");
    path(image).set(&mut live, json!("mirror/a:1"));
    assert!(departures(&wanted(), &live, true).is_empty());
    edit(&mut live, "some-operator", image, json!("mirror/a:1"));
    assert_eq!(departures(&wanted(), &live, true), [image]);
}

#[test]
fn an_addition_is_drift_only_under_the_name_of_a_persons_tool() {
    for (manager, drift) in [("kubectl-edit", true), ("Python-urllib", true), ("oc", true), ("octopus", false)] {
        let mut live = applied();
        edit(&mut live, manager, "POD.containers[more]", json!({"name": "more"}));
        assert_eq!(departures(&wanted(), &live, true).len(), usize::from(drift), "{manager}");
        assert_eq!(Departures::find(&wanted(), &live, false, true).added.len(), 1, "adopting from {manager}");
    }
}

#[test]
fn a_server_default_that_a_persons_manifest_spells_out_is_no_drift() {
    let mut live = applied();
    edit(&mut live, "kubectl", "POD.dnsPolicy", json!("ClusterFirst"));
    assert!(departures(&wanted(), &live, true).is_empty());
    edit(&mut live, "kubectl", "POD.dnsPolicy", json!("None"));
    assert_eq!(departures(&wanted(), &live, true), ["POD.dnsPolicy"]);
}

#[test]
fn a_field_that_left_the_file_is_dropped() {
    let mut want = wanted();
    path("POD.containers[main].env[A]").set(&mut want, Value::Null);
    assert_eq!(departures(&want, &applied(), false), ["POD.containers[main].env[A]"]);
}

#[test]
fn a_new_stack_name_is_seen_although_the_stamp_is_the_same() {
    let mut want = wanted();
    want["metadata"]["labels"]["fitout/stack"] = json!("renamed");
    assert_eq!(departures(&want, &applied(), true), ["metadata.labels.fitout/stack"]);
}

#[test]
fn a_value_that_was_repeated_while_it_was_ignored_is_compared() {
    let mut live = applied();
    live["spec"]["replicas"] = json!(5);
    live["metadata"]["annotations"]["fitout/ignored"] = json!(r#"["spec.replicas"]"#);
    assert_eq!(departures(&wanted(), &live, true), ["spec.replicas"]);
}

#[test]
fn a_zero_value_that_is_removed_is_drift() {
    for (place, zero) in [
        ("POD.containers[main].allowPrivilegeEscalation", json!(false)),
        ("POD.automountServiceAccountToken", json!(false)),
        ("POD.runAsUser", json!(0)),
        ("metadata.labels.flag", json!("")),
        ("POD.emptyDir", json!({})),
    ] {
        let mut want = wanted();
        path(place).set(&mut want, zero);
        assert_eq!(departures(&want, &applied(), true), [place]);
    }
    let (mut want, mut live) = (wanted(), applied());
    path("POD.tolerations").set(&mut want, json!([{"key": "a", "tolerationSeconds": 0}]));
    edit(&mut live, "kubectl", "POD.tolerations", json!([{"key": "a"}]));
    assert_eq!(departures(&want, &live, true), ["POD.tolerations"]);
}

#[test]
fn after_the_file_changes_a_rewritten_field_is_compared_by_what_was_asked_for() {
    let image = "POD.containers[main].image";
    // The first needs no note, as on an object that an earlier release wrote.
    for (rewritten, noted) in [("a:1@sha256:ab", false), ("mirror/a@sha256:ab", true)] {
        let (mut want, mut live) = (wanted(), applied());
        path(image).set(&mut live, json!(rewritten));
        if noted {
            let mut sent = wanted();
            Rewrites::find(&sent, &live, true).note(&mut sent);
            live["metadata"]["annotations"] = sent["metadata"]["annotations"].take();
        }
        let changes = |want: &Value| departures(want, &Rewrites::find(want, &live, false).as_asked, false);
        want["spec"]["replicas"] = json!(3);
        assert_eq!(changes(&want), ["spec.replicas"]);
        path(image).set(&mut want, json!("a:2"));
        assert_eq!(changes(&want), ["spec.replicas", image]);
    }
}

/// Places that do not hold each other, each with a value that departs from what is wanted.
fn drifts() -> Vec<(&'static str, Value)> {
    vec![
        ("spec.replicas", json!(0)),
        ("metadata.annotations.note", json!("theirs")),
        ("spec.template.metadata.labels.app", json!("b")),
        ("POD.hostNetwork", Value::Null),
        ("POD.hostPID", json!(true)),
        ("POD.nodeSelector", json!({"os": "linux", "pool": "a"})),
        ("POD.containers[main].image", json!("a:2")),
        ("POD.containers[main].args", json!(["y", "x"])),
        ("POD.containers[main].env[A]", Value::Null),
        ("POD.containers[main].env[B]", json!({"name": "B", "value": "2"})),
        ("POD.containers[more]", json!({"name": "more", "image": "b:1"})),
    ]
}

/// What others may do: the manager, the place and the value.
fn liberties() -> Vec<(&'static str, &'static str, Value)> {
    vec![
        ("kubectl-label", "metadata.labels.team", json!("a")),
        ("kubectl-rollout", "spec.template.metadata.annotations", json!({"restartedAt": "now"})),
        ("mesh", "POD.containers[proxy]", json!({"name": "proxy", "image": "p:1"})),
        ("tuner", "POD.containers[main].resources", json!({"limits": {"cpu": "1"}})),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn every_hand_edit_is_found_and_undone_and_all_that_others_may_do_stays(
        drifts in proptest::sample::subsequence(drifts(), 0..=11).prop_shuffle(),
        liberties in proptest::sample::subsequence(liberties(), 0..=4),
        stamped: bool,
    ) {
        let mut live = applied();
        for (manager, place, value) in &liberties {
            edit(&mut live, manager, place, value.clone());
        }
        for (place, value) in &drifts {
            edit(&mut live, "kubectl-patch", place, value.clone());
        }
        let mut found = departures(&wanted(), &live, stamped);
        let mut made = Vec::from_iter(drifts.iter().map(|it| it.0));
        found.sort();
        made.sort();
        prop_assert_eq!(found, made);

        let mended = corrected(&wanted(), &live, &Departures::find(&wanted(), &live, stamped, false), false);
        prop_assert!(departures(&wanted(), &mended, stamped).is_empty());
        for (place, _) in &drifts {
            prop_assert_eq!(path(place).get(&mended).clone(), path(place).get(&wanted()).clone());
        }
        for (_, place, value) in &liberties {
            prop_assert_eq!(path(place).get(&mended), value);
        }
    }
}
