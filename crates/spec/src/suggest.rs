//! "Did you mean": a wrong guess is worse than none, so only a slip of the hand or of memory counts.

use crate::problem::shortened;

/// Drops case and separators, so that `ON_DEMAND` meets `onDemand`.
pub(crate) fn folded(text: &str) -> String {
    shortened(text).chars().filter(|c| !"_- ".contains(*c)).flat_map(char::to_lowercase).collect()
}

/// The name that `typed` misspells, cuts short, or follows with another word, as `minSize` does `min`.
pub fn nearest<'a>(typed: &str, names: &[&'a str]) -> Option<&'a str> {
    let plain = folded(typed);
    let distance = |name: &'a str| {
        let candidate = folded(name);
        let edits = strsim::damerau_levenshtein(&plain, &candidate);
        let misspelt = edits <= 1 + plain.len().max(candidate.len()) / 8;
        let cut_short = plain.len() >= 3 && candidate.starts_with(&plain);
        let followed = typed.strip_prefix(name).is_some_and(|rest| rest.starts_with(char::is_uppercase));
        (misspelt || cut_short || followed).then_some((edits, name))
    };
    names.iter().copied().filter_map(distance).min().map(|(_, name)| name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slip_gets_a_suggestion_and_another_word_gets_none() {
        let names = ["name", "destroy", "import", "region", "min", "nodeGroups", "nodeRole", "instanceTypes", "tags"];
        for (typed, meant) in [
            ("destory", "destroy"),
            ("regoin", "region"),
            ("node_groups", "nodeGroups"),
            ("instancType", "instanceTypes"),
            ("instance", "instanceTypes"),
            ("minSize", "min"),
        ] {
            assert_eq!(nearest(typed, &names), Some(meant));
        }
        for typed in ["history", "deploy", "export", "namespaces", "version", "vars", "roles", "nodePools", ""] {
            assert_eq!(nearest(typed, &names), None, "{typed}");
        }
    }
}
