//! The record's key `kinds`: the kinds of which the stack may own something. No other is surveyed.

use std::collections::BTreeSet;

use super::State;
use crate::core::Address;
use crate::kube::ObjectKind;

/// Before a kind of object that only charts and manifests have. The others all count as `Object`.
const OBJECT_PREFIX: &str = "Object/";

/// The release that does not keep this key.
const FIRST_RELEASE: &str = "0.1.0";

/// What that release can make, and prints the rights to survey.
pub(crate) fn of_first_release() -> impl Iterator<Item = String> {
    let names = "AccessEntry AccessPoint Addon FileSystem IamRole LaunchTemplate MountTargets NodeGroup Object \
                 OidcProvider PodIdentityAssociation SecurityGroup";
    names.split_whitespace().map(String::from)
}

/// The name under which a kind of object is stored; `None` if it needs none of its own.
pub(crate) fn name_of(kind: ObjectKind) -> Option<String> {
    matches!(kind, ObjectKind::Other(_)).then(|| format!("{OBJECT_PREFIX}{}", kind.name()))
}

/// The kind of object in a stored name, as an address has it.
pub(crate) fn object_kind_in(name: &str) -> Option<&str> {
    name.strip_prefix(OBJECT_PREFIX)
}

/// The names that have a survey find this resource.
pub(crate) fn names_for(address: &Address) -> impl Iterator<Item = String> + use<> {
    [address.kind().name().into()].into_iter().chain(address.object().and_then(|object| name_of(object.kind)))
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
