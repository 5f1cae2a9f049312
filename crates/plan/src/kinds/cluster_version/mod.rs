//! The control plane's version. It only ever goes up, by one minor at the end of each [leg](crate::Leg).

mod calls;
pub(crate) mod checks;
mod insights;
pub mod live;
pub(crate) mod removed_apis;
mod resource;

pub use calls::{Answer, Read, Topics, Write};
use fitout_spec::{Stack, SupportType};

use crate::KindId;
use crate::core::rights::{LIST, READ};
use crate::core::{Address, Context, Course, Fault, Kind, Known, Leg, Rights, TargetCluster, View, minor, own_failure};
use crate::kinds::cluster::control_plane_rights;
use crate::live::Update;

/// The kubelet and kube-proxy may trail the control plane by this many minor versions.
pub(crate) const MAX_SKEW: u64 = 3;

pub(super) const KIND: Kind = Kind {
    service: Some("eks"),
    declare: resource::declare,
    survey: |_| Ok(Vec::new()),
    remove: |_, _, _, _| Ok(()),
    rights,
    // Whoever made the cluster keeps its version, until a person puts one in the file.
    import: |_, _| Ok(()),
    holdings: |_, _, _| Ok(()),
};

fn address(stack: &Stack) -> Address {
    Address::new(KindId::ClusterVersion, &stack.cluster.name)
}

/// Whether the update was to move the control plane, up or down.
fn moves_version(update: &Update) -> bool {
    matches!(&*update.kind, "VersionUpdate" | "VersionRollback")
}

/// Gives the target its course, and the version that this leg goes by.
pub(crate) fn set_course(stack: &Stack, leg: &Leg, view: &View, target: &mut TargetCluster) -> Known<()> {
    let (Some(goal), Some(cluster)) = (&stack.cluster.version, &mut target.live) else { return Ok(()) };
    if minor(goal) < minor(&cluster.version) || stack.ignore.iter().any(|it| it.resource == address(stack).as_str()) {
        return Ok(());
    }
    let is_updating = cluster.status == "UPDATING";
    // If this read fails, the resource says so, and the rest of the stack is still kept in repair.
    let updates = (*goal != cluster.version || is_updating).then(|| own_failure(view.cluster_updates())).transpose()?;
    let doubt = updates.as_ref().and_then(|updates| updates.as_ref().err()).filter(|_| is_updating).map(|fault| {
        let lack =
            format!("the control plane is being updated, and may not have the {} that it shows", cluster.version);
        Fault::new(fault.kind, format!("{lack}: {fault}"))
    });
    let mut known_failure = None;
    if let Some(Ok(updates)) = updates
        && let Some(last) = updates.iter().find(|update| moves_version(update))
    {
        known_failure = last.has_failed().then(|| last.id.clone());
        // Nothing may count on a version that shows before its update has succeeded. The cluster may have been read
        // just before that failed.
        let is_unfinished = last.status == "InProgress" || (last.has_failed() && is_updating);
        if is_unfinished && last.kind == "VersionUpdate" && last.params.get("Version") == Some(&cluster.version) {
            cluster.version = format!("1.{}", minor(&cluster.version).saturating_sub(1));
        }
    }
    let present = cluster.version.clone();
    cluster.version = leg.foreseen.clone().unwrap_or_else(|| present.clone());
    target.course = Some(Course { present, goal: goal.clone(), leg: leg.clone(), known_failure, doubt });
    Ok(())
}

/// What EKS says of this version; `None` if it has no such one.
pub(crate) fn support_of<'a>(cx: &Context<'a>, version: &str) -> Known<Option<&'a live::VersionSupport>> {
    Ok(cx.view.cluster_versions()?.iter().find(|it| it.version == version))
}

/// Whether a cluster on this version is in extended support, or beyond it.
pub(crate) fn is_past_standard_support(cx: &Context, version: &str) -> Known<bool> {
    Ok(support_of(cx, version)?.is_some_and(|it| matches!(&*it.status, "EXTENDED_SUPPORT" | "UNSUPPORTED")))
}

fn rights(rights: &mut Rights) {
    let cluster = &rights.stack.cluster;
    let upgrades = cluster.version.is_some();
    // Without a version in the file, only `doctor` makes these calls.
    let needs_versions = upgrades || cluster.support_type == Some(SupportType::Standard);
    rights.at(LIST).allow_or_check(needs_versions, "eks", "DescribeClusterVersions");
    let may_have_own_image = |group: &fitout_spec::NodeGroup| group.ami.id.is_some() || group.launch_template.is_some();
    if upgrades || rights.stack.node_groups.values().any(may_have_own_image) {
        rights.at(READ).allow_or_check(upgrades, "eks", "DescribeInsight ListInsights");
    }
    if upgrades {
        rights.at(LIST).allow("eks", "DescribeAddonVersions").allow("ec2", "DescribeSubnets");
        control_plane_rights(rights).allow("eks", "UpdateClusterVersion");
    }
}
