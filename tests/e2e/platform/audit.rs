//! Holds every AWS call of every test against the policy that `fitout iam-policy` prints.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use fitout_sandbox::Permission;
use fitout_spec::Stack;
use serde_json::Value;

/// The commands that `--read-only` is for.
const READERS: [&str; 3] = ["plan", "status", "doctor"];

/// Every valid version of every stack file that one test has had.
#[derive(Default)]
pub struct Audit {
    seen: Mutex<Seen>,
}

#[derive(Default)]
struct Seen {
    /// Named with `-f`, and perhaps outside the test's folder.
    named: BTreeSet<PathBuf>,
    texts: Vec<(PathBuf, Vec<u8>)>,
    stacks: Vec<Stack>,
}

fn stack_files(path: &Path, found: &mut Vec<(PathBuf, Vec<u8>)>) {
    if path.is_dir() {
        for entry in std::fs::read_dir(path).into_iter().flatten().flatten() {
            stack_files(&entry.path(), found);
        }
    } else if path.is_file() && path.extension().is_some_and(|it| it == "yaml" || it == "yml" || it == "json") {
        found.extend(std::fs::read(path).map(|text| (path.into(), text)));
    }
}

impl Audit {
    /// Notes the stack files in `folder`, and those that a command's `args` name.
    pub fn look(&self, folder: &Path, args: &str) {
        let mut seen = self.seen.lock().unwrap();
        let named = args.split_whitespace().skip_while(|arg| !["-f", "--file"].contains(arg)).nth(1);
        seen.named.extend(named.map(|path| folder.join(path)));
        let mut texts = Vec::new();
        for path in seen.named.iter().map(PathBuf::as_path).chain([folder]) {
            stack_files(path, &mut texts);
        }
        if texts == seen.texts {
            return;
        }
        // All of them, as a change to one may reach others through `extends`.
        for loaded in texts.iter().filter_map(|(path, _)| fitout_spec::load(path).ok()) {
            if !seen.stacks.contains(&loaded.stack) {
                seen.stacks.push(loaded.stack);
            }
        }
        seen.texts = texts;
    }

    /// Panics unless the policy of one of the stacks allows each.
    pub fn check(&self, needed: &[Permission]) {
        let stacks = self.seen.lock().unwrap().stacks.clone();
        let policies =
            |read_only| stacks.iter().map(|it| fitout_plan::iam_policy(it, read_only).document).collect::<Vec<_>>();
        let (reading, writing) = (policies(true), policies(false));
        // Learning that the credentials are for the wrong account takes a call, whose denial would say as much.
        let astray = |it: &Permission| {
            let elsewhere = |stack: &Stack| stack.cluster.account_id.as_ref().is_some_and(|id| *id != it.account);
            it.action == "eks:DescribeCluster" && stacks.iter().any(elsewhere)
        };
        let denied: Vec<_> = (needed.iter())
            // `import cluster` runs before there is a file to print a policy for.
            .filter(|it| it.command != "import" && !astray(it))
            .filter(|it| {
                let policies = if READERS.contains(&&*it.command) { &reading } else { &writing };
                !policies.iter().any(|policy| allows(policy, it))
            })
            .collect();
        assert!(denied.is_empty(), "`fitout iam-policy` does not allow these for the test's stack files: {denied:#?}");
    }
}

/// IAM's wildcards `*` and `?`.
fn like(pattern: &[u8], text: &[u8]) -> bool {
    match pattern.split_first() {
        None => text.is_empty(),
        Some((b'*', rest)) => (0..=text.len()).any(|skip| like(rest, &text[skip..])),
        Some((first, rest)) => text.first().is_some_and(|c| c == first || *first == b'?') && like(rest, &text[1..]),
    }
}

fn texts(value: &Value) -> impl Iterator<Item = &str> {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice).iter().map(|item| item.as_str().unwrap())
}

fn matches(patterns: &Value, text: &str) -> bool {
    texts(patterns).any(|pattern| like(pattern.as_bytes(), text.as_bytes()))
}

fn holds(operator: &str, key: &str, wanted: &Value, needed: &Permission) -> bool {
    if !needed.exists && (key.starts_with("aws:ResourceTag/") || key == "iam:PermissionsBoundary") {
        return true;
    }
    match (operator.trim_end_matches("IfExists"), needed.context.get(key)) {
        ("Null", value) => (wanted == "true") == value.is_none(),
        ("StringLike" | "StringEquals", None) => operator.ends_with("IfExists"),
        ("StringLike", Some(value)) => matches(wanted, value),
        ("StringEquals", Some(value)) => texts(wanted).any(|text| text == value),
        _ => panic!("the audit does not know the operator {operator}"),
    }
}

pub fn allows(policy: &Value, needed: &Permission) -> bool {
    // A write to a role that is gone: its path, which the policy goes by, went with it.
    let pathless = !needed.exists && needed.resource.contains(":role/") && needed.is_write();
    policy["Statement"].as_array().unwrap().iter().any(|statement| {
        assert_eq!(statement["Effect"], "Allow");
        let mut conditions = statement["Condition"].as_object().into_iter().flatten();
        matches(&statement["Action"], &needed.action)
            && (pathless || matches(&statement["Resource"], &needed.resource))
            && conditions.all(|(operator, keys)| {
                keys.as_object().unwrap().iter().all(|(key, wanted)| holds(operator, key, wanted, needed))
            })
    })
}
