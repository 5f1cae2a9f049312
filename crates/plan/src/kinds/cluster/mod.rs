//! The cluster's control plane and fitout's own identity, which it reads and never changes.

mod calls;
pub mod live;

pub use calls::{Answer, Read, Topics};
use fitout_spec::Arn;

use crate::core::rights::READ;
use crate::core::{Context, Known, Rights};

/// Whether fitout itself runs as this user or role.
pub(crate) fn is_caller(cx: &Context, principal: &str) -> Known<bool> {
    let caller = &cx.view.caller()?.arn;
    let role = Arn::parse(caller).and_then(Arn::assumed_role);
    let same_role = role.is_some() && role == Arn::role_in(principal).map(Arn::name_in);
    Ok(caller == principal || (same_role && Arn::account_in(caller) == Arn::account_in(principal)))
}

pub(super) fn rights(rights: &mut Rights) {
    let scope = rights.scope;
    // `doctor` asks IAM about fitout's own identity, which the file may not name.
    let identities = match rights.stack.cluster.role_arn.as_deref().and_then(Arn::role_in) {
        // Without its record, a stack looks through the roles of the cluster's other stacks for its own.
        Some(role) => [scope.iam(&format!("role/{role}")), scope.iam("role/fitout/*")],
        None => [scope.iam("role/*"), scope.iam("user/*")],
    };
    rights.at(READ).allow("eks", "DescribeCluster").on(scope.in_cluster(&[]));
    rights.at(READ).allow("iam", "SimulatePrincipalPolicy").on(identities);
}
