//! From an empty cluster to a healthy one.

mod access;
mod bad_input;
mod borrowing;
mod command_line;
mod conflicts;
mod failures;
mod golden;
mod live;
mod output;
mod reads;
mod settings;
mod standard;
pub mod terminal;
mod unreliable;

/// The smallest stacks that have a part.
const ONE_GROUP: &str = "nodeGroups: {main: {instanceTypes: [m6i.large], scaling: {min: 1, max: 2}}}";
const ONE_ACCOUNT: &str = "serviceAccounts: {default/app: {role: {policyArns: [AmazonS3ReadOnlyAccess]}}}";
