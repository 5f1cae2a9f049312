//! The stack's access points.

use crate::core::{Context, Holdings, Known, Relation, ThingType};

pub fn holdings(_: &Context, ids: &[&str], out: &mut Holdings) -> Known<()> {
    ids.iter().for_each(|id| out.add(Relation::Owns, ThingType::AccessPoint, *id));
    Ok(())
}
