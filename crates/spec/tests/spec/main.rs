//! Stack files, read as a user would write them.

mod digest;
mod eksctl;
mod extends;
mod generated;
mod launching;
mod reading;
mod round_trip;
mod rules;
mod types;

use fitout_spec::{Problem, Stack, load_str};

/// Two lines, so a test's own text starts on line 3.
const HEADER: &str = "apiVersion: fitout/v1\ncluster: {name: demo, region: us-east-1}\n";
const STANDARD: &str = include_str!("../../../../config/standard.yaml");
const FULL: &str = include_str!("files/full.yaml");

#[track_caller]
fn whole(text: &str) -> Stack {
    load_str("stack.yaml", text).unwrap_or_else(|errors| panic!("{errors}\nin:\n{text}")).stack
}

#[track_caller]
fn stack(body: &str) -> Stack {
    whole(&format!("{HEADER}{body}"))
}

fn problems(body: &str) -> Vec<Problem> {
    load_str("stack.yaml", &format!("{HEADER}{body}")).err().map(|errors| errors.0).unwrap_or_default()
}

/// What is printed for a whole file that must be refused.
#[track_caller]
fn refusal(text: &str) -> String {
    load_str("stack.yaml", text).expect_err("the file should be refused").to_string()
}
