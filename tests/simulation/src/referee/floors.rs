//! An app's floor, and what a process is excused from knowing when it writes.

use fitout_plan::KubeQuery;

use crate::process::Process;
use crate::world::{Blow, Limit, Millis, Protection, Replica, World};

/// One app at the moment of one write.
pub struct AppView<'a> {
    pub world: &'a World,
    pub process: &'a Process,
    pub app: usize,
    /// How many pods it had when the drain first evicted one, if fitout still has that on record.
    pub counted: usize,
}

impl AppView<'_> {
    fn blind_since(&self, blow: Blow) -> Millis {
        let namespace = &self.world.apps[self.app].namespace;
        self.process.blind_since(self.world.now, |query| match (blow, query) {
            (Blow::Pod, KubeQuery::PodsLabelled { namespace: asked, .. }) => asked == namespace,
            (Blow::Scale, KubeQuery::Scale { controller }) => controller.namespace == *namespace,
            (Blow::Node, KubeQuery::Nodes {}) | (Blow::Budget, KubeQuery::Budgets {}) => true,
            _ => false,
        })
    }

    /// How many such blows fell between the process's last read and now.
    fn unseen(&self, blow: Blow) -> usize {
        let since = self.blind_since(blow);
        self.world.apps[self.app].blows.iter().filter(|(at, kind)| *kind == blow && *at >= since).count()
    }

    /// The pods that serve, and those that the process has good reason to believe do.
    pub fn serving(&self) -> usize {
        self.world.serving(self.app) + self.unseen(Blow::Pod) + self.unseen(Blow::Node)
    }

    /// Whether the pod serves, and did when the process last looked at its node.
    pub fn was_seen_serving(&self, pod: &Replica) -> bool {
        let lists_it = |query: &KubeQuery| matches!(query, KubeQuery::PodsOn { node } if pod.is_on(node));
        self.world.serves(pod) && pod.ready_at < self.process.blind_since(self.world.now, lists_it)
    }

    /// Where the controller cannot be asked, nothing but a count of its pods tells what it wants.
    fn wanted(&self) -> usize {
        let wanted = self.world.apps[self.app].wanted;
        if !self.world.is_opaque(self.app) {
            return wanted;
        }
        let since = self.blind_since(Blow::Pod);
        wanted.min(self.world.pods_of(self.app).filter(|pod| pod.made_at < since).count().max(self.counted))
    }

    /// An operator moves its budget as it sees fit, so there the Eviction API alone decides. So it does while a status
    /// still counts pods that are gone, as even a fresh read then shows the app as it was before the blow.
    fn binds(&self, budget: &Protection) -> bool {
        let pods = self.world.pods.iter().filter(|pod| pod.app == self.app).count();
        let is_outdated = budget.expected > pods.max(self.world.apps[self.app].wanted);
        budget.limit != Limit::Operated && !is_outdated && self.unseen(Blow::Budget) == 0
    }

    /// Its budget's minimum, or one if it wants several.
    pub fn floor(&self) -> usize {
        if self.unseen(Blow::Scale) > 0 {
            return 0;
        }
        let known = self.world.apps[self.app].budgets.iter().filter(|it| self.binds(it));
        let wanted = self.wanted();
        let least = |budget: &Protection| match budget.limit {
            Limit::MaxUnavailable(most) => budget.desired_healthy.min(wanted.saturating_sub(most)),
            _ => budget.desired_healthy,
        };
        known.map(least).fold(usize::from(wanted > 1), Ord::max).min(wanted)
    }

    pub fn describe(&self, left: usize) -> String {
        let app = &self.world.apps[self.app];
        format!("{} with {left} of {} Ready, and its floor is {}", app.name, app.wanted, self.floor())
    }
}
