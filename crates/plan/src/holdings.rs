//! Asks each kind what the stack owns or rests on.

use crate::KindId;
use crate::core::{Context, Holdings, Known, all, fail};
use crate::plan::Plan;

/// What exists already of all that the stack has once `plan` is applied. What has left the file is no part of it.
pub fn holdings(cx: &Context, plan: &Plan) -> Known<Holdings> {
    let mut claims = Vec::new();
    for entry in plan.entries.iter().filter(|entry| !entry.orphan) {
        match &entry.result {
            Ok(found) if !found.conflict => claims.extend(&found.claims),
            _ => return fail(format!("{} has an error", entry.address)),
        }
    }
    let mut holdings = Holdings::default();
    all(KindId::ALL.iter().map(|kind| {
        let ids: Vec<_> = claims.iter().filter(|claim| claim.kind == *kind).map(|claim| claim.id.as_str()).collect();
        (kind.entry_points().holdings)(cx, &ids, &mut holdings)
    }))?;
    Ok(holdings)
}
