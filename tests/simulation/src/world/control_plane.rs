//! The control plane: its version, the updates that move it, and what EKS says of its readiness.

use std::collections::VecDeque;
use std::ops::RangeInclusive;

use fitout_plan::live::{Insight, Issue, Update, VersionSupport};
use fitout_plan::{Fault, FaultKind, Receipt};

use super::{Group, Millis, SECOND, World};

/// Every world starts on the first.
pub const MINORS: RangeInclusive<u32> = 34..=37;
/// How long the status takes to turn UPDATING, and a late version to show.
const LAG: Millis = 8 * SECOND;

pub fn version(minor: u32) -> String {
    format!("1.{minor}")
}

/// Of `1.34`, or of `v1.34.0-eksbuild.1`.
pub fn minor_of(version: &str) -> u32 {
    version.split('.').nth(1).and_then(|it| it.parse().ok()).expect("it is a version")
}

/// When DescribeCluster has the new version, against the end of its update.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Shows {
    /// Even if the update then fails.
    Early,
    #[default]
    OnTime,
    Late,
}

/// What the apiserver does, and for how long, while its servers are replaced.
#[derive(Clone, Copy, Debug)]
pub enum Outage {
    Stalls(Millis),
    Refuses(Millis),
}

/// How one update goes.
#[derive(Clone, Copy, Debug)]
pub struct Fate {
    pub lasts: Millis,
    pub fails: bool,
    pub shows: Shows,
    /// This and the loss of the Leases come halfway.
    pub outage: Option<Outage>,
    pub deletes_leases: bool,
}

impl Default for Fate {
    fn default() -> Self {
        Self { lasts: 40 * SECOND, fails: false, shows: Shows::OnTime, outage: None, deletes_leases: false }
    }
}

/// An update of the version.
#[derive(Clone, Copy)]
pub struct Move {
    pub from: u32,
    pub to: u32,
    pub began: Millis,
    pub ended: Option<Millis>,
    pub fate: Fate,
    is_past_halfway: bool,
}

pub struct ControlPlane {
    /// The one that it really has.
    pub minor: u32,
    /// Newest first.
    pub updates: Vec<Update>,
    pub last: Option<Move>,
    /// Of the next updates. Those after them go well.
    pub fates: VecDeque<Fate>,
    /// An insight into the next minor is ERROR.
    pub has_red_insight: bool,
    /// ListUpdates is denied.
    pub hides_updates: bool,
    /// The other owners leave their groups behind.
    pub others_lag: bool,
    /// One that has just begun, for the simulation to impose on the calls.
    pub outage: Option<Outage>,
}

impl Default for ControlPlane {
    fn default() -> Self {
        let (updates, last, fates, has_red_insight, hides_updates, others_lag, outage) = Default::default();
        Self { minor: *MINORS.start(), updates, last, fates, has_red_insight, hides_updates, others_lag, outage }
    }
}

impl ControlPlane {
    pub fn running(&self) -> Option<Move> {
        self.last.filter(|it| it.ended.is_none())
    }

    pub(super) fn status(&self, now: Millis) -> &'static str {
        if self.running().is_some_and(|it| now >= it.began + LAG) { "UPDATING" } else { "ACTIVE" }
    }

    pub(super) fn shown(&self, now: Millis) -> u32 {
        let Some(last) = self.last else { return self.minor };
        match (last.fate.shows, last.ended) {
            (Shows::Early, None) if last.is_past_halfway => last.to,
            (Shows::Late, Some(ended)) if now < ended + LAG => last.from,
            _ => self.minor,
        }
    }

    /// EKS looks one minor ahead.
    pub(super) fn insights(&self) -> Vec<Insight> {
        let insight = |name: &str, is_red: bool| Insight {
            id: format!("{name} {}", self.minor + 1),
            name: name.into(),
            version: version(self.minor + 1),
            status: if is_red { "ERROR" } else { "PASSING" }.into(),
            ..Insight::default()
        };
        vec![insight("Deprecated APIs", self.has_red_insight), insight("Cluster health issues", false)]
    }

    pub(super) fn ensure_idle(&self) -> Result<(), Fault> {
        self.running().map_or(Ok(()), |_| Err(Fault::new(FaultKind::Busy, "the cluster has an update in progress")))
    }
}

pub(super) fn versions() -> Vec<VersionSupport> {
    let support =
        |minor| VersionSupport { version: version(minor), status: "STANDARD_SUPPORT".into(), ..Default::default() };
    MINORS.map(support).collect()
}

impl World {
    /// UpdateClusterVersion. It checks neither groups nor insights, and takes the previous minor for a rollback.
    pub fn move_control_plane(&mut self, to: u32) -> Result<Receipt, Fault> {
        self.control_plane.ensure_idle()?;
        let from = self.control_plane.minor;
        if to.abs_diff(from) != 1 || !MINORS.contains(&to) {
            return Err(Fault::invalid(format!("Unsupported Kubernetes minor version update from 1.{from} to 1.{to}")));
        }
        let update =
            self.new_update(if to > from { "VersionUpdate" } else { "VersionRollback" }, "Version", version(to));
        let (id, fate) = (update.id.clone(), self.control_plane.fates.pop_front().unwrap_or_default());
        self.control_plane.updates.insert(0, update);
        self.control_plane.last = Some(Move { from, to, began: self.now, ended: None, fate, is_past_halfway: false });
        self.happens("eks", format_args!("begins to move the control plane to 1.{to}: {fate:?}"));
        Ok(Some(id))
    }

    /// As a person would after an upgrade, with the nodes and add-ons first. False if now is no time for that.
    pub fn roll_back(&mut self) -> bool {
        let was_upgraded = |it: &Move| it.ended.is_some() && it.from < self.control_plane.minor;
        let is_idle = self.groups.values().all(|it| it.live.status == "ACTIVE")
            && self.addons.values().all(|it| it.live.status == "ACTIVE");
        let Some(Move { from, .. }) = self.control_plane.last.filter(|it| was_upgraded(it) && is_idle) else {
            return false;
        };
        for name in self.groups.keys().cloned().collect::<Vec<_>>() {
            self.roll_at_once(&name, self.groups[&name].minor().min(from));
        }
        self.take_addons_back(from);
        self.move_control_plane(from).is_ok()
    }

    pub(super) fn run_control_plane(&mut self) {
        if let Some(Move { to, began, fate, is_past_halfway, .. }) = self.control_plane.running() {
            self.stir();
            let (plane, now) = (&mut self.control_plane, self.now);
            let last = plane.last.as_mut().expect("it runs");
            if now >= began + fate.lasts {
                last.ended = Some(now);
                let update = &mut plane.updates[0];
                if fate.fails {
                    update.status = "Failed".into();
                    update
                        .errors
                        .push(Issue { code: "EniLimitReached".into(), message: "no interface is left".into() });
                } else {
                    (update.status, plane.minor) = ("Successful".into(), to);
                }
                self.log("eks", format_args!("{} 1.{to}", if fate.fails { "fails to reach" } else { "has reached" }));
            } else if !is_past_halfway && now >= began + fate.lasts / 2 {
                (last.is_past_halfway, plane.outage) = (true, fate.outage);
                if fate.deletes_leases {
                    self.deleted_leases = std::mem::take(&mut self.leases);
                    self.log("eks", "deletes the Leases");
                }
            }
        }
        let minor = self.control_plane.minor;
        let trails = |it: &Group| it.entry().is_none() && it.minor() < minor && !self.control_plane.others_lag;
        let trailing: Vec<_> = self.groups.iter().filter(|(_, it)| trails(it)).map(|(name, _)| name.clone()).collect();
        for name in trailing {
            self.roll_at_once(&name, minor);
        }
    }
}
