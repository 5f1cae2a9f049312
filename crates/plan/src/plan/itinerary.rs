//! An upgrade from its start to its end. Each later leg is foreseen as a plan of the stack as it now is, against a
//! control plane that has that leg's version. What such a plan adds to those before it are the leg's steps, and what it
//! refuses is an obstacle to the whole.

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use super::legs_so_far::LegsSoFar;
use super::{Entry, Plan};
use crate::core::{Action, Address, Change, Fault, Known, Shown, UpgradeStep, View, own_failure};
use crate::inputs::PassProgress;
use crate::kinds::cluster_version::checks::{self, Findings};
use crate::kinds::cluster_version::removed_apis;

/// How long an upgrade's checks stand, if nothing is changed meanwhile.
const CHECKS_STAND: SignedDuration = SignedDuration::from_secs(30);

/// One change on the way.
#[derive(Clone, Debug)]
pub struct ItineraryStep {
    /// The control plane's version when it begins.
    pub version: String,
    /// Which resource it changes.
    pub address: Address,
    /// The chart or set of manifests that the resource belongs to.
    pub part_of: Option<Address>,
    /// With only the differences that this leg brings.
    pub change: Change,
    /// It is not among the plan's own changes.
    pub is_later: bool,
    /// How many nodes it drains, and how many pods are on them now.
    pub moves: (usize, usize),
}

/// The steps of an upgrade, in order.
#[derive(Debug, Default)]
pub struct Itinerary {
    /// Of the present leg, only those that are part of the upgrade.
    pub steps: Vec<ItineraryStep>,
    /// The resources that a later leg announces a safe update of.
    pub(super) foresees_update: BTreeSet<Address>,
    /// What has kept a later leg from being foreseen.
    pub(super) faults: Vec<Fault>,
    /// When its checks began.
    checked_at: Timestamp,
}

fn moves_control_plane(change: &Change) -> bool {
    change.upgrade == Some(UpgradeStep::ControlPlane)
}

impl Plan {
    /// The change that moves the control plane, if one is due.
    pub fn control_plane_step(&self) -> Option<(&Entry, &Change)> {
        self.changes().find(|(_, change)| moves_control_plane(change))
    }

    /// Whether anything follows the control plane's next move.
    pub fn has_later_steps(&self) -> bool {
        self.itinerary.as_ref().is_none_or(|itinerary| itinerary.steps.iter().any(|step| step.is_later))
    }

    /// Whether the upgrade has to be foreseen again before the control plane moves: its checks have aged, or other
    /// changes came after them.
    pub fn needs_new_checks(&self, now: Timestamp) -> bool {
        self.itinerary.as_ref().is_none_or(|itinerary| now.duration_since(itinerary.checked_at).abs() > CHECKS_STAND)
            || !self.changes().all(|(_, change)| moves_control_plane(change))
    }

    /// Why EKS cannot take the cluster to the file's version, which makes foreseeing the legs pointless.
    pub fn lack_of_goal(&self, view: &View, now: Timestamp) -> Known<Option<String>> {
        let cx = self.inputs.context(view, PassProgress::planning(now));
        cx.target.course.as_ref().map_or(Ok(None), |course| checks::lack_of(&cx, &course.goal))
    }

    /// The checks that belong to no resource of the file. `last` is the foreseen leg at the goal.
    pub fn check_upgrade(&self, last: &Self, view: &View, now: Timestamp) -> Known<Findings> {
        let cx = self.inputs.context(view, PassProgress::planning(now));
        let Some(course) = &cx.target.course else { return Ok(Findings::default()) };
        let written = last.entries.iter().filter(|entry| !entry.orphan).map(|entry| &entry.address);
        let (found, removed) = (checks::run(&cx), own_failure(removed_apis::check(&cx, course, written)));
        let mut found = found?;
        found.obstacles.extend(removed??);
        Ok(found)
    }

    /// Adds the itinerary, and gives the control plane's change all that stands in its way. `later` has the foreseen
    /// legs in order, as far as they could be made.
    pub fn add_itinerary(&mut self, later: &[Self], checked: Result<Findings, Fault>, checked_at: Timestamp) {
        let mut itinerary = Itinerary { steps: self.steps(later), checked_at, ..Itinerary::default() };
        let mut found = checked.unwrap_or_else(|fault| {
            let obstacles = vec![format!("the upgrade could not be checked: {fault}")];
            itinerary.faults.push(fault);
            Findings { obstacles, ..Findings::default() }
        });
        for leg in later {
            itinerary.faults.extend(leg.passing_fault().cloned());
            let announced = leg.entries.iter().filter(|it| it.result.as_ref().is_ok_and(|found| found.foresees_update));
            itinerary.foresees_update.extend(announced.map(|entry| entry.address.clone()));
        }
        found.obstacles.extend(self.obstacles_in_legs(later));
        found.warnings.extend(later.last().into_iter().flat_map(|last| self.new_warnings(last)));
        let (nodes, pods) =
            itinerary.steps.iter().fold((0, 0), |sum, step| (sum.0 + step.moves.0, sum.1 + step.moves.1));
        found.notes.splice(..0, [
            "an upgrade of the control plane cannot be undone by fitout, nor stopped once it has begun. EKS can roll back \
             one minor within 7 days"
                .into(),
            format!("in all, {nodes} node(s) will be drained and {pods} pod(s) will move, each counted once for every roll"),
        ]);
        self.take_in(found);
        self.itinerary = Some(Arc::new(itinerary));
    }

    fn steps(&self, later: &[Self]) -> Vec<ItineraryStep> {
        let (mut steps, mut so_far) = (Vec::new(), LegsSoFar::default());
        let Some((control_plane, first_move)) = self.control_plane_step().filter(|_| !later.is_empty()) else {
            return steps;
        };
        for (leg, is_later) in [(self, false)].into_iter().chain(later.iter().map(|leg| (leg, true))) {
            let version = leg.inputs.target.live.as_ref().map(|it| it.version.clone()).unwrap_or_default();
            let step = |entry: &Entry, change: Change| ItineraryStep {
                version: version.clone(),
                address: entry.address.clone(),
                part_of: entry.resource.part_of(),
                moves: entry
                    .result
                    .as_ref()
                    .ok()
                    .filter(|_| change.action != Action::Update)
                    .map_or((0, 0), |it| it.moves),
                change,
                is_later,
            };
            let mut changes: Vec<_> = leg.changes().filter(|(_, change)| !moves_control_plane(change)).collect();
            changes.sort_by_key(|(entry, _)| !entry.resource.provides_nodes());
            let left =
                changes.into_iter().filter_map(|(entry, change)| Some((entry, so_far.remainder(leg, entry, change)?)));
            steps.extend(left.filter(|(_, it)| is_later || it.upgrade.is_some()).map(|(entry, it)| step(entry, it)));
            steps.extend(so_far.removals(leg).into_iter().map(|(entry, change)| step(&entry, change)));
            if let Some(next) = leg.inputs.target.next_version() {
                let mut change = Change { differences: Vec::new(), ..first_move.clone() };
                change.show("version", Shown::of(&version), Shown::of(next));
                steps.push(step(control_plane, change));
            }
        }
        steps
    }

    /// What the resources say against the upgrade, each thing once. What is wrong with them anyway is theirs to report.
    fn obstacles_in_legs(&self, later: &[Self]) -> Vec<String> {
        let mut told: BTreeSet<(&Address, &str)> = self
            .entries
            .iter()
            .flat_map(|entry| entry.errors().into_iter().map(|error| (&entry.address, error)))
            .collect();
        let mut obstacles = Vec::new();
        for leg in [self].into_iter().chain(later) {
            let version = leg.inputs.target.live.as_ref().map_or("", |cluster| &cluster.version);
            for entry in &leg.entries {
                let blocks = entry.result.iter().flat_map(|found| &found.blocks_upgrade);
                let reasons = blocks.chain(entry.obstacles()).map(String::as_str).chain(entry.errors());
                let new = reasons.filter(|reason| told.insert((&entry.address, reason)));
                obstacles.extend(new.map(|reason| format!("{} on {version}: {reason}", entry.address)));
            }
        }
        obstacles
    }

    /// Those of a later leg that this plan lacks.
    fn new_warnings(&self, leg: &Self) -> Vec<String> {
        let of = |plan: &Self| -> BTreeSet<String> {
            let found = plan.entries.iter().filter_map(|entry| Some((&entry.address, entry.result.as_ref().ok()?)));
            let each = found.flat_map(|(address, it)| it.warnings.iter().chain(&it.risks).map(move |it| (address, it)));
            each.map(|(address, warning)| format!("{address}: {warning}")).collect()
        };
        Vec::from_iter(&of(leg) - &of(self))
    }

    fn take_in(&mut self, Findings { obstacles, warnings, notes }: Findings) {
        for found in self.entries.iter_mut().flat_map(|entry| &mut entry.result) {
            for change in found.changes.iter_mut().filter(|change| !change.under_way && !obstacles.is_empty()) {
                match change.upgrade {
                    Some(UpgradeStep::ControlPlane) => change.obstacles.clone_from(&obstacles),
                    Some(UpgradeStep::Prepare) => {
                        change.obstacles.push("it is for an upgrade that cannot begin".into())
                    }
                    Some(UpgradeStep::CatchUp) | None => {}
                }
            }
            if let Some(change) = found.changes.iter().find(|change| moves_control_plane(change)) {
                // A move that has begun cannot be stopped, and the next leg checks again.
                found.risks.extend(obstacles.iter().filter(|_| change.under_way).chain(&warnings).cloned());
                found.notes.extend(notes.clone());
            }
        }
    }
}
