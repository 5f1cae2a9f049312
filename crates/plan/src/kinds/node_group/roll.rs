//! Rolls: a new template version, Kubernetes version or AMI release, which EKS applies node by node.

use super::drain::{Departure, Evictor, turn};
use super::template::{self, Origin, Wanted};
use super::{NodeGroup, Read, Write, degraded, nodes_of, template_fields, until_free_for_update, user_data};
use crate::core::{
    Action, Assessment, Change, Context, Cost, Destination, Difference, Known, Shown, Step, UpgradeStep, numbers,
};
use crate::kube::KubeQuery;
use crate::live::{self, RollTarget, TemplateData, Update};
use crate::record::DrainNote;

pub fn explain(group: &str, update: &Update) -> String {
    update.explain(&format!("node group {group}"))
}

/// Whether an update that has ended aimed at this target. A failed one gets the benefit of the doubt.
fn aimed_at(update: &Update, target: &RollTarget) -> bool {
    let template = target.template.as_ref().map(|template| template.version.to_string());
    let fields =
        [("Version", &target.version), ("ReleaseVersion", &target.release), ("LaunchTemplateVersion", &template)];
    fields.into_iter().all(|(param, wanted)| match (update.params.get(param), wanted) {
        (Some(tried), Some(wanted)) => tried == wanted,
        (None, Some(_)) => update.status != "Successful",
        (_, None) => true,
    })
}

impl NodeGroup {
    /// The template version to roll to, and how it differs; `None` if the running one will do.
    fn template_target(
        &self,
        cx: &Context,
        group: &live::NodeGroup,
        rolls_anyway: bool,
        out: &mut Assessment,
    ) -> Known<Option<(Wanted, Vec<Difference>)>> {
        let Some(running) = &group.settings.template else { return Ok(None) };
        let wanted = match (self.users_template(cx)?, self.template_origin(cx, group)?) {
            (Some(users), _) => {
                let (from, to) = (Shown::of(running.version), Shown::of(users.reference.as_ref().map(|it| it.version)));
                let moves = from != to && !out.ignores("launchTemplate.version");
                return Ok(
                    moves.then(|| (users, vec![Difference { field: "launchTemplate.version".into(), from, to }]))
                );
            }
            (None, Origin::Own(_)) => self.template_data(cx)?,
            (None, _) => return Ok(None),
        };
        let have = template::version_of(cx, running)?.map(|version| version.data.clone()).unwrap_or_default();
        let wanted = template_fields::keeping(&self.spec, wanted, &have, |field| out.ignores(field));
        let differences = template_fields::differences(&self.spec, &have, &wanted);
        let fields: Vec<_> = differences.iter().map(|it| &it.field).filter(|field| !out.ignores(field)).collect();
        if fields.is_empty() {
            return Ok(None);
        }
        let can_wait = self.can_wait_for_roll(cx, &have)?;
        if !rolls_anyway && fields.iter().all(|field| can_wait(field)) {
            if fields.iter().any(|field| field.starts_with("instanceTags.")) {
                out.notes.push("its instances get the new tags at the next roll; update.rollForTags starts one".into());
            }
            if fields.iter().any(|field| *field == "userData") {
                out.warnings.push("a script is not ASCII, and may not have run as written. The next roll sends it encoded, and any edit of it starts one".into());
            }
            return Ok(None);
        }
        Ok(Some((self.version_with(cx, &running.id, &group.settings.instance_types, wanted)?, differences)))
    }

    /// Tells the fields in which a running template may differ without a roll of their own.
    pub(super) fn can_wait_for_roll(&self, cx: &Context, have: &TemplateData) -> Known<impl Fn(&str) -> bool + use<>> {
        let only_encoding = user_data::is_unencoded(have.user_data.as_ref(), &self.spec, cx.target.live_cluster()?);
        let rolls_for_tags = self.spec.update.roll_for_tags;
        Ok(move |field: &str| {
            (field.starts_with("instanceTags.") && !rolls_for_tags) || (field == "userData" && only_encoding)
        })
    }

    /// Plans a roll if the group runs another version, release or template version than the file asks for.
    pub(super) fn assess_roll(
        &self,
        cx: &Context,
        group: &live::NodeGroup,
        old: &[&live::NodeGroup],
        out: &mut Assessment,
    ) -> Known<()> {
        let (have, name) = (&group.settings, &group.settings.name);
        let mut target = self.release_target(cx, group, out)?;
        let moves = target.version.is_some() && (target.version != have.version || target.release != have.release);
        let (template, differences) = self.template_target(cx, group, moves, out)?.unzip();
        if !moves && template.is_none() {
            return self.note_old_image(cx, group, out);
        }
        let has_own_image = super::has_own_image(group);
        // Its new image may be for the last version, and a kubelet must never be newer than the control plane.
        if has_own_image && cx.target.next_version().is_some() && group.status != "UPDATING" {
            out.warnings
                .push("it has an image of its own, so its roll waits until the control plane is upgraded".into());
            return Ok(());
        }
        let catches_up = cx.target.course.is_some()
            && if has_own_image { cx.upgrade().is_some() } else { target.version != have.version };
        if degraded::refuses_rolls(group) && cx.looks_ahead() {
            out.refuse(degraded::refusal_of_roll(group));
            return Ok(());
        }
        let wanted = template.as_ref();
        if group.status != "UPDATING" && !self.foresee_roll(cx, group, wanted)?.allows_change(out) {
            return Ok(());
        }
        let (updates, nodes) = (cx.view.node_group_updates(name), nodes_of(cx, name)?);
        let evictor = Evictor::Eks { force: self.spec.update.force };
        let mut departure = self.departure(&nodes, self.new_nodes(cx, have, &nodes)?, evictor);
        if !matches!(self.template_origin(cx, group)?, Origin::Own(_)) {
            departure.successor.iter_mut().for_each(|place| place.inherit(&nodes));
        }
        let obstacles = departure.preview(cx, &DrainNote::default(), out)?;
        let newest = updates?.iter().find(|update| update.kind == "VersionUpdate");
        let (reference, pending) = template.map_or((None, None), |wanted| (wanted.reference, wanted.pending));
        target.template = reference;

        let change = out.change(Action::Roll, Cost::ROLL);
        change.differences = differences.unwrap_or_default();
        if moves {
            change.show("version", Shown::of(&have.version), Shown::of(&target.version));
            change.show("ami.release", Shown::of(&have.release), Shown::output(target.release.as_ref()));
        }
        let values: Vec<_> = change.differences.iter().map(|it| (&it.field, it.to.text(false))).collect();
        change.destination = Some(Destination::new("roll", values));
        change.subjects.insert(name.clone());
        let older = |(to, from): (&String, &String)| numbers(to) < numbers(from);
        if target.release.as_ref().zip(have.release.as_ref()).is_some_and(older) {
            change.needs_person = Some("this AMI release is older than the one that runs".into());
        }
        let tried = newest.filter(|update| pending.is_none() && aimed_at(update, &target));
        let running = newest.filter(|update| update.status == "InProgress");
        change.under_way = running.is_some();
        change.moves_pods = true;
        change.upgrade = catches_up.then_some(UpgradeStep::CatchUp);
        if running.is_none() {
            change.obstacles = obstacles;
        }
        change.step = match until_updates_end(cx, group, running, tried.is_some() && !catches_up)? {
            Some(wait) => wait,
            None if !cx.executing => Step::Run(Vec::new()),
            None => {
                let roll = Write::Roll { name: name.clone(), target, force: self.spec.update.force };
                let write = pending.map_or_else(|| Step::run(roll), Step::run);
                self.until_pods_may_move(cx, group, old, &departure, change)?.unwrap_or(write)
            }
        };
        if let Some(tried) = tried {
            hold_after_ended_roll(cx, group, tried, out);
        }
        Ok(())
    }

    /// Waits until no other group is moving pods, and the workloads on this one can spare theirs.
    fn until_pods_may_move(
        &self,
        cx: &Context,
        group: &live::NodeGroup,
        old: &[&live::NodeGroup],
        departure: &Departure,
        change: &mut Change,
    ) -> Known<Option<Step>> {
        // The drain of an older generation comes after this roll, so it cannot be waited for.
        let idle = old.iter().filter(|group| group.status != "UPDATING");
        let ours: Vec<_> = idle.chain([&group]).map(|group| &group.settings.name).collect();
        let check_workloads = |change| departure.clear(cx, &DrainNote::default(), self.drain_timeout(), change);
        let Some(wait) = turn::until_turn(cx, &ours, true)? else { return check_workloads(change) };
        change.moves_pods = false;
        if turn::suspends_removal(cx, &wait) {
            check_workloads(change)?;
        }
        Ok(Some(wait))
    }
}

/// Waits while EKS is at work on the group. With `is_last`, the running update is the very roll that the file asks
/// for, and no step of an upgrade follows it.
fn until_updates_end(
    cx: &Context,
    group: &live::NodeGroup,
    running: Option<&Update>,
    is_last: bool,
) -> Known<Option<Step>> {
    let name = &group.settings.name;
    Ok(match (until_free_for_update(cx, group)?, running) {
        (Some(Step::Wait(mut wait)), Some(_)) => {
            wait.poll.push(Read::Updates { name: name.clone() }.into());
            // Only its nodes tell whether it still trails afterwards.
            wait.poll
                .extend((super::has_own_image(group) && cx.upgrade().is_some()).then(|| KubeQuery::Nodes {}.into()));
            Some(Step::Wait(if is_last { wait.last() } else { wait }))
        }
        (Some(step), _) => Some(step),
        (None, running) => running.map(|update| Step::Wait(turn::until_update_ends(name, update))),
    })
}

/// A failed update leaves the group as it was, so without this a timer would roll it without end.
fn hold_after_ended_roll(cx: &Context, group: &live::NodeGroup, tried: &Update, out: &mut Assessment) {
    // The group may have been read just before its update succeeded.
    let is_lagging = tried.status == "Successful" && group.status == "UPDATING";
    if tried.status == "InProgress" || is_lagging {
        return;
    }
    let reason = explain(&group.settings.name, tried);
    if cx.did(|op| matches!(op, Write::Roll { .. })).is_none() {
        out.change(Action::Roll, Cost::ROLL).needs_person =
            Some(format!("{reason}. The same target is tried again only by `fitout apply`"));
    }
    if tried.status != "Successful" {
        out.warnings.push(reason);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failed_update_that_does_not_say_its_target_counts_for_any() {
        let target = RollTarget { version: Some("1.34".into()), ..RollTarget::default() };
        let update = |status: &str, version: Option<&str>| Update {
            status: status.into(),
            params: version.map(|version| ("Version".into(), version.into())).into_iter().collect(),
            ..Update::default()
        };
        assert!(aimed_at(&update("Failed", None), &target));
        assert!(aimed_at(&update("Failed", Some("1.34")), &target));
        assert!(!aimed_at(&update("Failed", Some("1.33")), &target));
        assert!(!aimed_at(&update("Successful", None), &target));
    }
}
