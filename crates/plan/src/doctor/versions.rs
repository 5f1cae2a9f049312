//! Checks of what ages: the cluster's version, all that has to follow it, and its certificate authority.

use jiff::SignedDuration;

use super::{Finding, Severity};
use crate::core::{Context, Known, all, minor, some_of, unless_denied};
use crate::inputs::PassInputs;
use crate::kinds::{addon, cluster_version, node_group};

/// Enough to plan an upgrade, and to take it through a fleet's stages.
const NOTICE: SignedDuration = SignedDuration::from_hours(180 * 24);

pub fn end_of_support(_: &PassInputs, cx: &Context) -> Known<Vec<Finding>> {
    let cluster = cx.target.live_cluster()?;
    let finding = |severity, message: String| Ok(vec![Finding::new(severity, "support", message)]);
    let support = match unless_denied(cluster_version::support_of(cx, &cluster.version))? {
        Ok(support) => support,
        Err(denial) => return finding(Severity::Warning, format!("the end of support could not be checked: {denial}")),
    };
    let Some((support, ends)) = support.and_then(|it| Some((it, it.standard_ends?))) else { return Ok(Vec::new()) };
    let (version, date) = (&cluster.version, ends.strftime("%Y-%m-%d"));
    let fix = if cx.target.next_version().is_some() { "The file upgrades it" } else { "Raise `cluster.version`" };
    if ends <= cx.now {
        let forced = support
            .extended_ends
            .map(|end| format!(", and EKS upgrades it unasked after {}", end.strftime("%Y-%m-%d")));
        let forced = forced.unwrap_or_default();
        return finding(
            Severity::Warning,
            format!("standard support for Kubernetes {version} ended on {date}. The cluster costs more{forced}. {fix}"),
        );
    }
    let then =
        if cluster.support_type == "STANDARD" { "EKS upgrades the control plane unasked" } else { "it costs more" };
    let message = format!("standard support for Kubernetes {version} ends on {date}, and then {then}");
    match ends.duration_since(cx.now) < NOTICE {
        true => finding(Severity::Warning, format!("{message}. {fix}")),
        false if cx.stack.cluster.version.is_some() => finding(Severity::Note, message),
        false => Ok(Vec::new()),
    }
}

/// Whoever owns it. The file's groups and controllers, and its kube-proxy, have their own checks.
pub fn trailing(_: &PassInputs, cx: &Context) -> Known<Vec<Finding>> {
    let control_plane = &cx.target.live_cluster()?.version;
    let is_behind = |version: &str| (1..minor(control_plane)).contains(&minor(version));
    let mut behind = Vec::new();
    for group in node_group::in_cluster(cx)? {
        let is_checked = cx.target.owned_as(&group.settings.tags).is_some() && !node_group::has_own_image(group);
        let version = node_group::running_version(cx, group)?.filter(|version| !is_checked && is_behind(version));
        behind.extend(version.map(|version| format!("the node group {} runs {version}", group.settings.name)));
    }
    for (kubelet, nodes) in node_group::unmanaged_by_minor(cx)?.range(..minor(control_plane)) {
        behind.push(format!("the kubelet of {} is 1.{kubelet}", some_of(nodes)));
    }
    let proxy = unless_denied(addon::unmanaged_kube_proxy(cx))?.unwrap_or_default();
    behind.extend(proxy.filter(|version| is_behind(version)).map(|version| format!("kube-proxy runs {version}")));
    let mut messages: Vec<_> =
        behind.into_iter().map(|it| format!("{it}, and trails the control plane's {control_plane}")).collect();
    let outdated = cx.stack.addons.keys().map(|name| addon::lack_of_support(cx, name, control_plane));
    messages.extend(all(outdated)?.into_iter().flatten());
    Ok(messages.into_iter().map(|message| Finding::new(Severity::Warning, "versionSkew", message)).collect())
}

/// EKS gives its own images the new authority. A group with another has it in its user data.
pub fn ca_rotation(_: &PassInputs, cx: &Context) -> Known<Vec<Finding>> {
    let own = node_group::owned(cx)?.into_iter().filter(|group| node_group::has_own_image(group));
    let groups: Vec<_> = own.map(|group| group.settings.name.clone()).collect();
    if groups.is_empty() {
        return Ok(Vec::new());
    }
    let message = match unless_denied(cx.view.insights("CA_ROTATION"))? {
        Err(denial) => Some(format!("a rotation of the certificate authority could not be checked for: {denial}")),
        Ok(insights) => insights.iter().find(|insight| insight.status != "PASSING").map(|insight| {
            format!(
                "EKS is rotating the cluster's certificate authority (\"{}\" is {}). These groups have an image of \
                 their own, and must roll between the new one being added and being activated: {}",
                insight.name,
                insight.status,
                some_of(&groups)
            )
        }),
    };
    Ok(Vec::from_iter(message.map(|message| Finding::new(Severity::Warning, "caRotation", message))))
}
