//! The cluster and fitout's own identity. Of the control plane's settings, the stack keeps those that its file has,
//! and leaves them as they are when they go from the file.

mod access_mode;
mod calls;
pub mod live;
mod resource;
pub(crate) mod updates;

pub(crate) use access_mode::turns_on_access_entries;
pub use calls::{Answer, Read, Topics, Write};
use fitout_spec::{Arn, Stack};

use crate::KindId;
use crate::core::rights::{CLUSTER, READ, Sid, Statement};
use crate::core::{Address, Context, Kind, Known, Rights, fail};

/// Lets fitout write to the control plane. It stands apart, unless the policy is short of room.
const CONTROL_PLANE: Sid = Sid { position: 55, name: "ControlPlane" };

pub(super) const KIND: Kind = Kind {
    service: Some("eks"),
    declare: resource::declare,
    survey: |_| Ok(Vec::new()),
    remove: |_, _, _, _| Ok(()),
    rights,
    // Whoever made the cluster keeps its settings, until a person puts them in the file.
    import: |_, _| Ok(()),
    holdings: |_, _, _| Ok(()),
};

/// The address of the stack's settings of the control plane.
pub(crate) fn address(stack: &Stack) -> Address {
    Address::new(KindId::Cluster, &stack.cluster.name)
}

/// The statement for writes to the control plane, with the reads that follow them.
pub(super) fn control_plane_rights<'r>(rights: &'r mut Rights) -> &'r mut Statement {
    let cluster = rights.scope.in_cluster(&[]);
    rights.at(READ).allow("eks", "DescribeUpdate ListUpdates");
    let sid = if rights.scope.detail.compact { CLUSTER } else { CONTROL_PLANE };
    rights.at(sid).on(cluster).shorten_to("eks:UpdateCluster*")
}

/// The cluster as it was last read, which may be later than the pass began.
pub(crate) fn as_last_read<'a>(cx: &Context<'a>) -> Known<&'a live::Cluster> {
    cx.view.cluster()?.as_ref().map_or_else(|| fail(format!("cluster {} is gone", cx.target.cluster_name)), Ok)
}

/// Whether fitout itself runs as this user or role.
pub(crate) fn is_caller(cx: &Context, principal: &str) -> Known<bool> {
    let caller = &cx.view.caller()?.arn;
    let role = Arn::parse(caller).and_then(Arn::assumed_role);
    let same_role = role.is_some() && role == Arn::role_in(principal).map(Arn::name_in);
    Ok(caller == principal || (same_role && Arn::account_in(caller) == Arn::account_in(principal)))
}

fn rights(rights: &mut Rights) {
    let scope = rights.scope;
    // `doctor` asks IAM about fitout's own identity, which the file may not name.
    let identities = match rights.stack.cluster.role_arn.as_deref().and_then(Arn::role_in) {
        // Without its record, a stack looks through the roles of the cluster's other stacks for its own.
        Some(role) => [scope.iam(&format!("role/{role}")), scope.iam("role/fitout/*")],
        None => [scope.iam("role/*"), scope.iam("user/*")],
    };
    rights.at(READ).allow("eks", "DescribeCluster").on(scope.in_cluster(&[]));
    rights.at(READ).allow("iam", "SimulatePrincipalPolicy").on(identities);
    if rights.stack.cluster.has_settings() {
        control_plane_rights(rights).allow("eks", "UpdateClusterConfig");
    }
}
