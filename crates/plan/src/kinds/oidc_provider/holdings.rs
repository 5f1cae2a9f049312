//! The OIDC provider, which stays another's if the stack did not make it.

use crate::core::{Context, Holdings, Known, Relation, ThingType};

pub fn holdings(cx: &Context, arns: &[&str], out: &mut Holdings) -> Known<()> {
    for arn in arns {
        if let Some(live) = cx.view.oidc_provider(*arn)? {
            out.add(Relation::owns_if(cx.target.owned_as(&live.tags).is_some()), ThingType::OidcProvider, *arn);
        }
    }
    Ok(())
}
