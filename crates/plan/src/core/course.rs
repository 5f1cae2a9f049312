//! Where `cluster.version` takes the control plane.
//!
//! A pass has one version of the control plane throughout. An upgrade is therefore a series of passes, its *legs*. In
//! each, the stack is brought in line with that version, and then the control plane moves on by one minor.

use super::{Context, Fault, Known, TargetCluster, minor};

/// Which leg of an upgrade a pass is.
#[derive(Clone, Debug, Default)]
pub struct Leg {
    /// The run has made an earlier one, so no person reads this plan.
    pub is_later: bool,
    /// A version that the control plane does not have yet. The plan then only shows what would be done there.
    pub foreseen: Option<String>,
}

/// The way from the live version to the file's.
#[derive(Clone, Debug, Default)]
pub struct Course {
    /// The version that the control plane really has, also in a foreseen leg.
    pub present: String,
    /// `cluster.version`, which is never below that.
    pub goal: String,
    /// Which part of the way this pass is.
    pub leg: Leg,
    /// The id of an update that had failed before the pass began. Only that one may be tried again.
    pub known_failure: Option<String>,
    /// Why `present` may be a version that shows before its update has succeeded.
    pub doubt: Option<Fault>,
}

impl Course {
    /// Each minor after the present one, up to the goal.
    pub fn versions_ahead(&self) -> impl Iterator<Item = String> + use<> {
        (minor(&self.present) + 1..=minor(&self.goal)).map(|minor| format!("1.{minor}"))
    }

    /// The minor that follows `version`; `None` at the goal.
    pub fn after(&self, version: &str) -> Option<String> {
        self.versions_ahead().find(|ahead| minor(ahead) > minor(version))
    }

    /// Whether the control plane passes through the minor of `pinned` after it has left `version`.
    pub(crate) fn reaches_later(&self, pinned: &str, version: &str) -> bool {
        (minor(version) + 1..=minor(&self.goal)).contains(&minor(pinned))
    }
}

impl TargetCluster {
    /// The version that the control plane is to move to at the end of this leg.
    pub fn next_version(&self) -> Option<String> {
        self.course.as_ref()?.after(&self.live.as_ref()?.version)
    }

    /// Fails if the control plane may not have the version that it shows.
    pub(crate) fn ensure_version_is_certain(&self) -> Known<()> {
        self.course.as_ref().and_then(|course| course.doubt.clone()).map_or(Ok(()), |doubt| Err(doubt.into()))
    }

    /// Whether its version is one that the control plane does not have yet.
    pub(crate) fn is_foreseen(&self) -> bool {
        self.course.as_ref().is_some_and(|course| course.leg.foreseen.is_some())
    }

    /// Whether EKS makes and rolls groups at this version: in this leg or, if that is foreseen, in one before it.
    pub(crate) fn is_open_for_nodes(&self, version: &str) -> bool {
        let Some(cluster) = &self.live else { return false };
        let first = self.course.as_ref().map_or(&cluster.version, |course| &course.present);
        (minor(first)..=minor(&cluster.version)).contains(&minor(version))
    }
}

impl Context<'_> {
    /// Whether this is a plan made just after a step of the same run. What still has to follow that step is then no
    /// obstacle yet: it is judged just before the write that needs it.
    pub(crate) fn is_between_steps(&self) -> bool {
        !self.executing && self.target.course.as_ref().is_some_and(|course| course.leg.is_later)
    }

    /// The course, from when an upgrade is due until the stack has caught up with its last version.
    pub(crate) fn upgrade(&self) -> Option<&Course> {
        let is_open =
            |course: &&Course| course.present != course.goal || self.record.upgrade.as_ref() == Some(&course.goal);
        self.target.course.as_ref().filter(is_open)
    }
}
