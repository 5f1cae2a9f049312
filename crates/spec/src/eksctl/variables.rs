//! Shell variables that were meant to be filled in before eksctl read the file.

use std::sync::LazyLock;

use regex_lite::Regex;
use serde_json::Value;

pub(super) const FIX: &str = "fill in the variables first, with envsubst for example";

/// `${NAME}`, `${NAME:-default}` or `$NAME`. IAM's own variables, such as `${aws:username}`, do not match.
static VARIABLE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\$\{[A-Za-z_]\w*(\}|:?[-=?+])|\$[A-Z][A-Z0-9_]+").expect("the pattern is a valid literal")
});

pub(super) fn are_in_text(text: &str) -> bool {
    // `$LATEST` ends a Lambda function's ARN.
    text.contains('$') && VARIABLE.find_iter(text).any(|found| found.as_str() != "$LATEST")
}

pub(super) fn are_in(value: &Value) -> bool {
    match value {
        Value::String(text) => are_in_text(text),
        Value::Array(items) => items.iter().any(are_in),
        Value::Object(fields) => fields.iter().any(|(key, field)| are_in_text(key) || are_in(field)),
        _ => false,
    }
}
