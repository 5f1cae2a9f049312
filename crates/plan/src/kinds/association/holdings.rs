//! The stack's Pod Identity associations.

use super::resource::summary;
use crate::core::{Context, Holdings, Known, Relation, ThingType};

pub fn holdings(cx: &Context, accounts: &[&str], out: &mut Holdings) -> Known<()> {
    for (namespace, name) in accounts.iter().filter_map(|account| account.split_once('/')) {
        if let Some(live) = summary(cx, namespace, name)? {
            out.add(Relation::Owns, ThingType::PodIdentityAssociation, &live.id);
        }
    }
    Ok(())
}
