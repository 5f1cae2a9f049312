//! The stack's add-ons, and the roles that they run on.

use crate::core::{Context, Holdings, Known, Relation, ThingType, all};
use crate::kinds::role;

pub fn holdings(cx: &Context, names: &[&str], out: &mut Holdings) -> Known<()> {
    all(names.iter().map(|name| {
        let Some(live) = cx.view.addon(*name)? else { return Ok(Vec::new()) };
        out.add(Relation::Owns, ThingType::Addon, format!("{}:{name}", cx.target.cluster_name));
        let roles = live.settings.role_arn.iter().chain(live.settings.pod_identities.values());
        all(roles.map(|arn| role::rest_on(cx, arn, out)))
    }))
    .map(drop)
}
