//! The Kubernetes version and the AMI release that a group is to run, in each leg of an upgrade too.

use std::collections::BTreeMap;

use fitout_spec::NodeVersion;

use super::{NodeGroup, is_managed, nodes_of, template};
use crate::core::{Assessment, Context, Known, all, fail, minor, numbers};
use crate::live::{self, RollTarget, TemplateData};

/// Whether it runs a custom AMI, whose version EKS neither knows nor moves.
pub fn has_own_image(group: &live::NodeGroup) -> bool {
    group.settings.ami_type.as_deref().is_none_or(|ami_type| ami_type == "CUSTOM")
}

/// The oldest version on the group's nodes. For an image of its own, only they can tell.
pub fn running_version(cx: &Context, group: &live::NodeGroup) -> Known<Option<String>> {
    if !has_own_image(group) {
        return Ok(group.settings.version.clone());
    }
    let kubelets = nodes_of(cx, &group.settings.name)?.into_iter().map(|node| minor(&node.kubelet_version));
    Ok(kubelets.filter(|minor| *minor > 0).min().map(|minor| format!("1.{minor}")))
}

/// The names of the nodes outside managed groups, by their kubelet's minor.
pub fn unmanaged_by_minor(cx: &Context) -> Known<BTreeMap<u64, Vec<String>>> {
    let mut by_minor = BTreeMap::<_, Vec<_>>::new();
    for node in cx.view.nodes()?.iter().filter(|node| !is_managed(node) && minor(&node.kubelet_version) > 0) {
        by_minor.entry(minor(&node.kubelet_version)).or_default().push(node.name.clone());
    }
    Ok(by_minor)
}

/// Refuses to make a group on a custom image that none of `old` runs, while the control plane has yet to move. The image
/// may be for the later version, and a kubelet must never be newer than the control plane.
pub fn refuses_new_image(
    cx: &Context,
    data: &TemplateData,
    old: &[&live::NodeGroup],
    out: &mut Assessment,
) -> Known<bool> {
    if data.image_id.is_none() || cx.target.next_version().is_none() {
        return Ok(false);
    }
    if all(old.iter().map(|group| template::data_of(cx, group)))?.iter().any(|old| old.image_id == data.image_id) {
        return Ok(false);
    }
    out.refuse(
        "fitout cannot tell which Kubernetes its image is for, and so makes no such group during an upgrade. Make it in \
         an apply of its own, before or after `cluster.version` is raised",
    );
    out.blocks_upgrade.push("it is a new group with an image of its own".into());
    Ok(true)
}

fn lack_of_ami<T>(ami_type: &str, version: &str) -> Known<T> {
    fail(format!("AWS publishes no {ami_type} AMI for Kubernetes {version}. Choose another ami.type"))
}

/// Bottlerocket numbers its releases by itself. The others begin with their Kubernetes version.
fn has_own_numbers(ami_type: &str) -> bool {
    ami_type.starts_with("BOTTLEROCKET")
}

/// Whether AWS says which releases of this type it has, as it does for its Linux AMIs only.
pub fn is_listed(ami_type: &str) -> bool {
    ami_type.starts_with("AL2") || has_own_numbers(ami_type)
}

impl NodeGroup {
    /// `None` when the file leaves the version alone.
    pub(super) fn version(&self, cx: &Context) -> Known<Option<String>> {
        let (control_plane, course) = (&cx.target.live_cluster()?.version, cx.target.course.as_ref());
        let pinned = match &self.spec.version {
            None if course.is_none() => return Ok(None),
            None => self.version_of_pinned_release(),
            Some(NodeVersion::Cluster) => None,
            Some(NodeVersion::Minor(version)) => Some(version.clone()),
        };
        match pinned {
            Some(version) if minor(&version) <= minor(control_plane) => Ok(Some(version)),
            Some(version) if !course.is_some_and(|course| course.reaches_later(&version, control_plane)) => {
                fail(format!(
                    "version {version} is newer than the control plane's {control_plane}. Upgrade the control plane first, \
                 by `cluster.version`"
                ))
            }
            _ => Ok(Some(control_plane.clone())),
        }
    }

    fn version_of_pinned_release(&self) -> Option<String> {
        let release = self.spec.ami.release.as_ref().filter(|release| *release != "latest")?;
        (!has_own_numbers(&self.spec.ami_type()?)).then(|| format!("1.{}", minor(release)))
    }

    /// `None` leaves the choice to EKS, as it does on the way to the version that a pinned release is for.
    pub(super) fn release(&self, cx: &Context, ami_type: &str, version: &str) -> Known<Option<String>> {
        let pinned = match self.spec.ami.release.as_deref() {
            None => return Ok(None),
            Some("latest") => {
                return cx
                    .view
                    .latest_release(ami_type, version)?
                    .clone()
                    .map_or_else(|| lack_of_ami(ami_type, version), |it| Ok(Some(it)));
            }
            Some(pinned) => pinned,
        };
        let (is_for_it, is_for_later) = match cx.upgrade() {
            Some(course) if has_own_numbers(ami_type) => {
                let is_for = |version: &str| cx.view.is_published(ami_type, version, pinned).copied();
                (is_for(version)?, minor(version) < minor(&course.goal) && is_for(&course.goal)?)
            }
            None if has_own_numbers(ami_type) => (true, false),
            course => (minor(pinned) == minor(version), course.is_some_and(|it| it.reaches_later(pinned, version))),
        };
        if !is_for_it && !is_for_later {
            return fail(format!(
                "ami.release {pinned} is not for Kubernetes {version}, which the group is to run. \
                 Change it together with `version`"
            ));
        }
        Ok(is_for_it.then(|| pinned.into()))
    }

    /// The version to roll to, or the running one where the file's cannot be had.
    fn reachable_version(&self, cx: &Context, running: &String, out: &mut Assessment) -> Known<String> {
        let control_plane = &cx.target.live_cluster()?.version;
        let version = self.version(cx)?.filter(|_| !out.ignores("version")).unwrap_or_else(|| running.clone());
        if minor(&version) < minor(running) {
            out.refuse(format!(
                "the group runs {running} and the file says {version}, and fitout does not downgrade nodes in place. \
                 Put {running} in the file"
            ));
        } else if version != *running && !cx.target.is_open_for_nodes(&version) {
            out.refuse(format!(
                "EKS rolls a group only to the control plane's {control_plane}, and the file says {version}. \
                 Set `version: {control_plane}`, or keep {running}"
            ));
        } else {
            return Ok(version);
        }
        Ok(running.clone())
    }

    /// Says what it means that the group stays on this version.
    fn note_lag(&self, cx: &Context, version: &str, fix: &str, out: &mut Assessment) -> Known<()> {
        let control_plane = &cx.target.live_cluster()?.version;
        if minor(version) < minor(control_plane) {
            out.warnings.push(format!("runs {version} and trails the control plane's {control_plane}; {fix}"));
            out.blocks_upgrade.extend(cx.target.next_version().map(|next| {
                format!("it stays on {version}, and has to be on {control_plane} before the control plane moves to {next}; {fix}")
            }));
        }
        Ok(())
    }

    /// For a group that is not to be rolled, once the control plane is at the file's version.
    pub(super) fn note_old_image(&self, cx: &Context, group: &live::NodeGroup, out: &mut Assessment) -> Known<()> {
        let is_at_goal = cx.target.course.is_some() && cx.target.next_version().is_none();
        match (is_at_goal && has_own_image(group)).then(|| running_version(cx, group)).transpose()?.flatten() {
            Some(version) => self.note_lag(cx, &version, "give it a newer image", out),
            None => Ok(()),
        }
    }

    /// The version and release to roll to. Both are spelt out where they stay, since EKS would otherwise move them.
    pub(super) fn release_target(
        &self,
        cx: &Context,
        group: &live::NodeGroup,
        out: &mut Assessment,
    ) -> Known<RollTarget> {
        let have = &group.settings;
        if has_own_image(group) {
            if let Some(version) = running_version(cx, group)?.filter(|_| cx.target.next_version().is_some()) {
                self.note_lag(cx, &version, "go one minor at a time, each with a new image", out)?;
            }
            return Ok(RollTarget::default());
        }
        let (Some(ami_type), Some(running)) = (&have.ami_type, &have.version) else { return Ok(RollTarget::default()) };
        let version = self.reachable_version(cx, running, out)?;
        let fix = if out.ignores("version") { "`ignore` names its version" } else { "`version: cluster` follows it" };
        self.note_lag(cx, &version, fix, out)?;
        if cx.target.is_foreseen() && is_listed(ami_type) && cx.view.latest_release(ami_type, &version)?.is_none() {
            return lack_of_ami(ami_type, &version);
        }
        let kept = have.release.clone().filter(|_| version == *running);
        let is_refused =
            self.version(cx)?.is_some_and(|wanted| minor(&wanted) > minor(&version)) && !out.ignores("version");
        let asked = if out.ignores("ami.release") || is_refused { None } else { self.release(cx, ami_type, &version)? };
        let release = match asked {
            Some(latest) if self.spec.ami.release.as_deref() == Some("latest") => {
                kept.into_iter().chain([latest]).max_by_key(|release| numbers(release))
            }
            pinned => pinned.or(kept),
        };
        Ok(RollTarget { version: Some(version), release, template: None })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_its_ami_type_tells_that_a_group_has_its_own_image() {
        for version in [None, Some("1.34".to_owned())] {
            let has_one = |ami_type: Option<&str>| {
                let (ami_type, version) = (ami_type.map(Into::into), version.clone());
                let settings = live::NodeGroupSettings { ami_type, version, ..Default::default() };
                has_own_image(&live::NodeGroup { settings, ..Default::default() })
            };
            assert_eq!([Some("CUSTOM"), None, Some("AL2023_x86_64_STANDARD")].map(has_one), [true, true, false]);
        }
    }
}
