//! What AWS's events call the resources of a plan.

use std::collections::BTreeSet;

use fitout_spec::Arn;

use super::Entry;
use crate::KindId;

/// A name, id or ARN within one service. It is in lower case, as AWS ignores the case of most.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct EventName {
    /// Such as `iam`.
    pub service: &'static str,
    /// As an event's parameters may have it.
    pub name: String,
}

impl KindId {
    /// The AWS service that has this kind, as events name it.
    pub fn service(self) -> Option<&'static str> {
        self.entry_points().service
    }
}

impl Entry {
    /// An event that has one of these may tell of an edit of this resource. `None` if it could not be assessed.
    pub fn event_names(&self) -> Option<BTreeSet<EventName>> {
        let (found, own) = (self.result.as_ref().ok()?, self.address.kind());
        let things = found.claims.iter().filter(|claim| claim.kind == own).chain(&found.edited_through);
        let arn = found.outputs.get("arn").into_iter().flat_map(|arn| [(own, &**arn), (own, Arn::name_in(arn))]);
        let names = things.map(|thing| (thing.kind, &*thing.id)).chain(arn);
        Some(
            names
                .filter_map(|(kind, name)| Some(EventName { service: kind.service()?, name: name.to_lowercase() }))
                .collect(),
        )
    }
}
