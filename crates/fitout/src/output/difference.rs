//! One field's difference, as lines. A long value, such as a policy, is shown by the statements and keys that differ.

use std::collections::BTreeSet;

use fitout_spec::Escaped;
use serde_json::Value;

use super::summary::DifferenceSummary;

/// Two values that fit in this many characters are shown as they are.
const SHORT: usize = 120;
/// A longer text, such as a certificate, is cut.
const LONGEST_TEXT: usize = 400;
/// What tells the items of a list apart.
const ITEM_NAMES: [&str; 2] = ["Sid", "name"];

pub fn lines(difference: &DifferenceSummary) -> Vec<String> {
    let DifferenceSummary { field, from, to, known_after_apply, .. } = difference;
    let mut lines = Vec::new();
    match (known_after_apply, from) {
        (true, Value::Null) => lines.push(format!("+ {field}: (known after apply)")),
        (true, from) => lines.push(format!("~ {field}: {} -> (known after apply)", text(from))),
        (false, _) => compare(field, from, to, &mut lines),
    }
    // They differ only in order.
    if lines.is_empty() {
        lines.push(format!("~ {field}: {} -> {}", text(from), text(to)));
    }
    lines.iter().map(|line| Escaped(line).to_string()).collect()
}

fn text(value: &Value) -> String {
    match value.as_str().map(|text| (text, text.chars().count())) {
        Some((text, count)) if count > LONGEST_TEXT => {
            format!("{}… ({count} characters)", Value::from(String::from_iter(text.chars().take(LONGEST_TEXT))))
        }
        _ => value.to_string(),
    }
}

/// IAM writes a list of one as the item alone.
fn items(value: &Value) -> Vec<&Value> {
    match value {
        Value::Array(items) => items.iter().collect(),
        Value::Null => Vec::new(),
        single => vec![single],
    }
}

fn is_policy(value: &Value) -> bool {
    !value["Statement"].is_null()
}

fn compare(field: &str, from: &Value, to: &Value, lines: &mut Vec<String>) {
    if from != to && !is_policy(from) && !is_policy(to) && from.to_string().len() + to.to_string().len() <= SHORT {
        return whole(field, from, to, lines);
    }
    by_parts(field, from, to, lines);
}

fn whole(field: &str, from: &Value, to: &Value, lines: &mut Vec<String>) {
    lines.push(match (from, to) {
        (Value::Null, to) => format!("+ {field}: {}", text(to)),
        (from, Value::Null) => format!("- {field}: {}", text(from)),
        (from, to) => format!("~ {field}: {} -> {}", text(from), text(to)),
    });
}

fn by_parts(field: &str, from: &Value, to: &Value, lines: &mut Vec<String>) {
    let both = !from.is_null() && !to.is_null();
    let is_multi_line = |value: &Value| value.as_str().is_some_and(|text| text.trim_end().contains('\n'));
    if from == to {
        return;
    }
    if field.ends_with(".Statement") || (both && (from.is_array() || to.is_array())) {
        by_items(field, items(from), items(to), lines);
    } else if (from.is_object() && to.is_object()) || is_policy(from) || is_policy(to) {
        let keys: BTreeSet<_> =
            [from, to].into_iter().filter_map(Value::as_object).flat_map(|map| map.keys()).collect();
        for key in keys.into_iter().filter(|key| both || *key != "Version") {
            by_parts(&format!("{field}.{key}"), &from[key], &to[key], lines);
        }
    } else if let (true, Some(old), Some(new)) = (is_multi_line(from) || is_multi_line(to), from.as_str(), to.as_str())
    {
        let [old, new] = [old, new].map(|text| Vec::from_iter(text.lines().map(Value::from)));
        by_items(field, old.iter().collect(), new.iter().collect(), lines);
    } else {
        whole(field, from, to, lines);
    }
}

/// Whether two items that differ are one thing that has changed: by their name, or by what most of their keys hold.
fn are_akin(old: &Value, new: &Value) -> bool {
    let (Some(a), Some(b)) = (old.as_object(), new.as_object()) else { return false };
    match ITEM_NAMES.into_iter().find(|key| a.contains_key(*key) && b.contains_key(*key)) {
        Some(key) => old[key] == new[key],
        None => {
            BTreeSet::from_iter(a.keys().chain(b.keys())).into_iter().filter(|key| old[*key] != new[*key]).count() == 1
        }
    }
}

fn by_items(field: &str, mut old: Vec<&Value>, new: Vec<&Value>, lines: &mut Vec<String>) {
    let mut take = |is_it: &dyn Fn(&Value) -> bool| old.iter().position(|it| is_it(it)).map(|at| old.remove(at));
    let changed: Vec<_> = new.into_iter().enumerate().filter(|(_, item)| take(&|it| it == *item).is_none()).collect();
    let mut added = Vec::new();
    for (at, item) in changed {
        let name =
            ITEM_NAMES.into_iter().find_map(|key| item[key].as_str()).map_or_else(|| at.to_string(), String::from);
        match take(&|it| are_akin(it, item)) {
            Some(before) => by_parts(&format!("{field}[{name}]"), before, item, lines),
            None => added.push(item),
        }
    }
    old.into_iter().for_each(|item| whole(field, item, &Value::Null, lines));
    added.into_iter().for_each(|item| whole(field, &Value::Null, item, lines));
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn shown(from: Value, to: Value) -> Vec<String> {
        lines(&DifferenceSummary { field: "policy".into(), from, to, known_after_apply: false, sensitive: false })
    }

    fn policy(statements: Value) -> Value {
        json!({"Version": "2012-10-17", "Statement": statements})
    }

    #[test]
    fn a_policy_shows_only_the_statements_and_actions_that_differ() {
        let allow = |action: Value, resource: &str| json!({"Effect": "Allow", "Action": action, "Resource": resource});
        let (same, gone) = (allow(json!("sqs:*"), "q"), allow(json!("kms:*"), "k"));
        let from = policy(json!([same, gone, allow(json!("s3:Get"), "b")]));
        let to = policy(json!([allow(json!(["s3:Get", "s3:Put"]), "b"), same]));
        assert_eq!(
            shown(from, to),
            [r#"+ policy.Statement[0].Action: "s3:Put""#.into(), format!("- policy.Statement: {gone}")]
        );
        assert_eq!(
            shown(Value::Null, policy(json!([same, gone]))),
            [&same, &gone].map(|it| format!("+ policy.Statement: {it}"))
        );
    }

    #[test]
    fn a_long_text_shows_its_changed_lines_and_a_new_order_is_still_shown() {
        let file = |level: &str| json!(format!("{}\nlevel: {level}\n", "#".repeat(SHORT)));
        assert_eq!(shown(file("a"), file("b")), [r#"- policy: "level: a""#, r#"+ policy: "level: b""#]);
        let long = "x".repeat(SHORT);
        assert!(shown(json!([long, 1]), json!([1, long]))[0].starts_with("~ policy: ["));
    }
}
