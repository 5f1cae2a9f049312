//! Kubernetes label selectors.

use std::collections::BTreeMap;

use serde_json::Value;

pub fn has_labels(wanted: &Value, labels: &BTreeMap<String, String>) -> bool {
    wanted.as_object().into_iter().flatten().all(|(key, value)| labels.get(key).is_some_and(|have| value == have))
}

/// A null selector takes nothing, and an empty one everything.
pub fn selects(selector: &Value, labels: &BTreeMap<String, String>) -> bool {
    let holds = |expression: &Value| {
        let have = expression["key"].as_str().and_then(|key| labels.get(key));
        let listed =
            have.is_some_and(|have| expression["values"].as_array().into_iter().flatten().any(|value| value == have));
        match expression["operator"].as_str() {
            Some("In") => listed,
            Some("NotIn") => !listed,
            Some("Exists") => have.is_some(),
            _ => have.is_none(),
        }
    };
    !selector.is_null()
        && has_labels(&selector["matchLabels"], labels)
        && selector["matchExpressions"].as_array().into_iter().flatten().all(holds)
}

/// A selector as a list call takes it.
pub fn selector_query(selector: &Value) -> String {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let labels = selector["matchLabels"].as_object().into_iter().flatten();
    let expressions = selector["matchExpressions"].as_array().into_iter().flatten().map(|it| {
        let (key, values) = (text(&it["key"]), Vec::from_iter(it["values"].as_array().into_iter().flatten().map(text)));
        match &*text(&it["operator"]) {
            "Exists" => key,
            "DoesNotExist" => format!("!{key}"),
            operator => format!("{key} {} ({})", operator.to_lowercase(), values.join(",")),
        }
    });
    labels.map(|(key, value)| format!("{key}={}", text(value))).chain(expressions).collect::<Vec<_>>().join(",")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_selector_becomes_a_query_with_all_its_parts() {
        let expression = |operator, values: &[&str]| json!({"key": "k", "operator": operator, "values": values});
        let expressions = [
            expression("In", &["a", "b"]),
            expression("NotIn", &["c"]),
            expression("Exists", &[]),
            expression("DoesNotExist", &[]),
        ];
        let selector = json!({"matchLabels": {"app": "web"}, "matchExpressions": expressions});
        assert_eq!(selector_query(&selector), "app=web,k in (a,b),k notin (c),k,!k");
    }

    #[test]
    fn selectors_mean_what_they_do_in_kubernetes() {
        let labels = BTreeMap::from([("app".to_owned(), "web".to_owned())]);
        assert!(selects(&json!({}), &labels) && !selects(&Value::Null, &labels));
        assert!(!selects(&json!({ "matchLabels": { "app": "web", "tier": "a" } }), &labels));
        for (operator, with, without) in
            [("In", true, false), ("NotIn", false, true), ("Exists", true, false), ("DoesNotExist", false, true)]
        {
            let on = |key| json!({ "matchExpressions": [{ "key": key, "operator": operator, "values": ["web"] }] });
            assert_eq!((selects(&on("app"), &labels), selects(&on("tier"), &labels)), (with, without), "{operator}");
        }
    }
}
