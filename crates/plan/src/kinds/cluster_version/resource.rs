//! Moves the control plane on by one minor, once the rest of the stack is ready for that.

use super::{Write, checks, moves_version};
use crate::core::{
    Address, Assessment, Builder, Context, Cost, Edge, Health, Known, Resource, Section, Shown, Step, UpgradeStep,
    Wait, minor,
};
use crate::kinds::cluster::{self, updates};
use crate::live::Update;

struct ClusterVersion {
    address: Address,
    goal: String,
}

/// Adds it if the file has a version.
pub fn declare(builder: &mut Builder) {
    if let Some(goal) = builder.stack.cluster.version.clone() {
        let address = super::address(builder.stack);
        builder.add(Section::ClusterVersion, ClusterVersion { address, goal });
    }
}

impl ClusterVersion {
    /// A stale file, or an upgrade by hand, must never lead to a rollback.
    fn warn_if_behind(&self, live: &str, out: &mut Assessment) {
        if minor(&self.goal) < minor(live) {
            out.risks.push(format!(
                "the control plane is on {live}, and the file says {}. fitout never rolls it back. Put {live} in the file",
                self.goal
            ));
        }
    }

    /// The next step towards `next`. `last` is the newest update that was to move the version.
    fn step(&self, cx: &Context, next: String, running: Option<&Update>, last: Option<&Update>) -> Step {
        let known_failure = cx.target.course.as_ref().and_then(|course| course.known_failure.as_ref());
        match (running, last) {
            (Some(running), _) => {
                Step::Wait(Wait { last: moves_version(running) && next == self.goal, ..updates::until_ended(running) })
            }
            (None, Some(last)) if last.status != "Successful" && known_failure != Some(&last.id) => {
                Step::Fail(last.explain(updates::SUBJECT))
            }
            (None, Some(last)) if last.status == "Successful" && last.params.get("Version") == Some(&next) => {
                let reason = format!("update {} has ended, and the cluster does not show {next} yet", last.id);
                Step::Wait(Wait { unlocked: true, ..Wait::new(reason, [cluster::Read::Cluster {}]) })
            }
            (None, _) => Step::run(Write::Upgrade { version: next }),
        }
    }
}

/// Why the last update that was to move the version leaves the next one to a person.
fn setback(last: &Update) -> Option<String> {
    if last.has_failed() {
        return Some(last.explain(updates::SUBJECT));
    }
    (last.kind == "VersionRollback").then(|| format!("update {} rolled the control plane back", last.id))
}

impl Resource for ClusterVersion {
    fn address(&self) -> Address {
        self.address.clone()
    }

    fn needs(&self) -> Vec<Edge> {
        Vec::new()
    }

    fn may_go_last(&self) -> bool {
        true
    }

    fn assess(&self, cx: &Context, out: &mut Assessment) -> Known<()> {
        cx.target.ensure_version_is_certain()?;
        let version = &cx.target.live_cluster()?.version;
        self.warn_if_behind(version, out);
        let Some(next) = cx.target.next_version().filter(|_| !cx.target.is_foreseen()) else { return Ok(()) };
        let updates = updates::newest_first(cx, cx.did(|_: &Write| true))?;
        let running = updates.iter().copied().find(|update| update.status == "InProgress");
        let last = updates.iter().copied().find(|update| moves_version(update));
        let is_moving = running.is_some_and(moves_version);
        let has_failed = last.is_some_and(Update::has_failed);
        let shown = &cluster::as_last_read(cx)?.version;
        // The version may have shown early, and been read last before its update failed.
        if shown != version && !is_moving && !(has_failed && *shown == next) {
            out.outdates_pass = true;
            return Ok(());
        }
        let step = self.step(cx, next, running, last);
        let obstacles =
            if cx.executing && matches!(step, Step::Run(_)) { checks::run(cx)?.obstacles } else { Vec::new() };
        let setback = last.and_then(setback);
        out.warnings.extend(setback.clone());
        let Some(change) = out.differ(Cost::CLUSTER_UPGRADE, "version", Shown::of(version), Shown::of(&self.goal))
        else {
            return Ok(());
        };
        change.under_way = is_moving || matches!(step, Step::Fail(_));
        (change.goes_last, change.upgrade) = (true, Some(UpgradeStep::ControlPlane));
        if let (Some(setback), Step::Run(_)) = (setback, &step) {
            change.needs_person = Some(format!("{setback}. Only `fitout apply` upgrades it again"));
            change.subjects.insert(format!("the control plane after this: {setback}"));
        }
        (change.step, change.obstacles) = (step, obstacles);
        Ok(())
    }

    fn health(&self, cx: &Context) -> Known<Health> {
        if cluster::as_last_read(cx)?.status != "UPDATING" {
            return Ok(Health::Ready);
        }
        let updates = updates::newest_first(cx, None)?;
        let running = updates.iter().find(|update| update.status == "InProgress" && moves_version(update));
        Ok(running.map_or(Health::Ready, |update| Health::Pending(updates::until_ended(update))))
    }
}
