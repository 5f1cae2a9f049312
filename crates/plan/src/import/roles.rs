//! Importing a role with the policies and trust that it has.

use fitout_spec::Role;
use serde_json::Value;

use super::{Imported, own_tags};
use crate::document::{normal, statements};
use crate::kinds::role::name_in;
use crate::kinds::role::trust::without_sid;
use crate::marks::Stranger;
use crate::{Context, Known};

impl Imported {
    /// Adopted where that can be done, and borrowed otherwise. `implied` is the trust statement
    /// that fitout writes by itself.
    pub(super) fn role(&mut self, cx: &Context, arn: &str, implied: &Value) -> Known<Role> {
        let borrowed = Role { arn: Some(arn.into()), ..Role::default() };
        if !arn.starts_with(&cx.site.iam_arn("role/")) {
            return Ok(borrowed);
        }
        let Some(live) = cx.view.role(name_in(arn))? else { return Ok(borrowed) };
        if matches!(Stranger::of_resource(&live.tags), Stranger::Stack(_)) || !self.taken.insert(live.arn.clone()) {
            return Ok(borrowed);
        }
        let of_aws = cx.site.policy_arn("");
        let extra = statements(&live.trust).into_iter().filter(|statement| without_sid(statement) != normal(implied));
        Ok(Role {
            name: Some(live.name.clone()),
            default_policies: false,
            policy_arns: live.attached.iter().map(|arn| arn.strip_prefix(&of_aws).unwrap_or(arn).into()).collect(),
            inline_policies: live.inline.clone(),
            extra_trust: extra.collect(),
            permissions_boundary: live.boundary.clone(),
            tags: own_tags(&live.tags),
            ..Role::default()
        })
    }
}
