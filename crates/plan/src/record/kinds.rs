//! The record's key `kinds`: the kinds of which the stack may own something. No other is surveyed.

use std::collections::BTreeSet;

use super::State;

/// The release that does not keep this key.
const FIRST_RELEASE: &str = "0.1.0";

/// What that release can make, and prints the rights to survey.
pub(crate) fn of_first_release() -> impl Iterator<Item = String> {
    let names = "AccessEntry AccessPoint Addon FileSystem IamRole LaunchTemplate MountTargets NodeGroup Object \
                 OidcProvider PodIdentityAssociation SecurityGroup";
    names.split_whitespace().map(String::from)
}

/// Whether a stored key would be believed beside this state.
pub(super) fn is_kept_by_writer_of(state: &State) -> bool {
    state.version != FIRST_RELEASE
}

/// They stay text, so that the kinds of a later release are kept. If the key may have missed any, those count too.
pub(super) fn parse(text: Option<&String>, state: &State) -> BTreeSet<String> {
    let stored: Option<BTreeSet<String>> = text.and_then(|text| serde_json::from_str(text).ok());
    match stored {
        Some(kinds) if is_kept_by_writer_of(state) => kinds,
        stored => stored.into_iter().flatten().chain(of_first_release()).collect(),
    }
}
