//! Text that is safe to print, and that reads back as it was written.

use std::fmt::{self, Display, Write};

/// Prints text so that it cannot move a terminal's cursor, start a line or turn the writing direction.
pub struct Escaped<'a>(pub &'a str);

impl Display for Escaped<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|c| match c {
            '"' | '\'' | '\\' => f.write_char(c),
            _ => c.escape_debug().fmt(f),
        })
    }
}

/// What JSON may hold raw, although a terminal obeys it or a YAML parser alters or refuses it.
fn is_treacherous(c: char) -> bool {
    let controls = matches!(c, '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}');
    controls || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// The same JSON, with control and direction characters as `\uXXXX`. It also means the same when it is read as YAML.
pub fn escape_json(json: &str) -> String {
    let mut escaped = String::with_capacity(json.len());
    for c in json.chars() {
        if is_treacherous(c) { escaped += &format!("\\u{:04x}", u32::from(c)) } else { escaped.push(c) }
    }
    escaped
}

/// `yaml`, unless its writer left such a character raw. Then `value` as JSON, which is YAML too.
pub fn printable_yaml(yaml: String, value: &impl serde::Serialize) -> String {
    if yaml.contains(is_treacherous) { escape_json(&format!("{:#}\n", serde_json::json!(value))) } else { yaml }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn every_character_survives_json_and_yaml_and_no_control_is_printed() {
        let text: String = ('\0'..='\u{2100}').chain(['\u{feff}', '\u{fffe}', '\u{ffff}', '😀']).collect();
        let samples = text.chars().map(|c| format!("a{c} b")).chain([text.clone()]);
        for value in samples.map(|sample| json!({ "key": sample })) {
            let json = escape_json(&value.to_string());
            assert_eq!(serde_json::from_str::<Value>(&json).unwrap(), value);
            for printed in [json, printable_yaml(serde_saphyr::to_string(&value).unwrap(), &value)] {
                assert_eq!(serde_saphyr::from_str::<Value>(&printed).unwrap(), value);
                assert!(!printed.contains(|c: char| c != '\n' && (c.is_control() || c == '\u{202e}')), "{printed:?}");
            }
        }
    }
}
