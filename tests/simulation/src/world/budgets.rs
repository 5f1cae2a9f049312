//! PodDisruptionBudgets: their controller, whose status may lag, and the Eviction API, which trusts that status.

use fitout_plan::{Fault, FaultKind};

use super::{Blow, Millis, SECOND, World};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Limit {
    MinAvailable(usize),
    MaxUnavailable(usize),
    /// An operator allows no disruption until one of its pods is on a cordoned node, and then one.
    Operated,
}

/// A budget that selects the pods of one app.
#[derive(Clone, Debug)]
pub struct Protection {
    pub limit: Limit,
    /// Its status is brought up to date only this often. Without, it is never out of date.
    pub lag: Option<Millis>,
    pub desired_healthy: usize,
    pub expected: usize,
    pub(super) allowed: usize,
    healthy: usize,
}

impl Protection {
    pub fn new(limit: Limit, lag_seconds: u64) -> Self {
        let lag = (lag_seconds > 0).then_some(lag_seconds * SECOND);
        Self { limit, lag, desired_healthy: 0, expected: 0, allowed: 0, healthy: 0 }
    }
}

impl World {
    fn update_budget(&mut self, app: usize, at: usize) {
        let wanted = self.apps[app].wanted;
        let is_cordoned = |node: &String| self.nodes.get(node).is_some_and(|it| it.live.unschedulable);
        let (expected, desired_healthy) = match self.apps[app].budgets[at].limit {
            // With a plain number, Kubernetes counts the pods that there are, those that are ending included.
            Limit::MinAvailable(least) => (self.pods.iter().filter(|pod| pod.app == app).count(), least),
            Limit::MaxUnavailable(most) => (wanted, wanted.saturating_sub(most)),
            Limit::Operated => {
                let gives_way = self.pods_of(app).flat_map(|pod| &pod.live.node).any(is_cordoned);
                (wanted, wanted.saturating_sub(gives_way.into()))
            }
        };
        let healthy = self.pods_of(app).filter(|pod| pod.live.ready).count();
        let (app, allowed) = (&mut self.apps[app], healthy.saturating_sub(desired_healthy));
        if desired_healthy > app.budgets[at].desired_healthy {
            app.blows.push((self.now, Blow::Budget));
        }
        app.budgets[at] = Protection { expected, desired_healthy, healthy, allowed, ..app.budgets[at] };
    }

    fn update_budgets(&mut self, is_due: impl Fn(Option<Millis>) -> bool) {
        for app in 0..self.apps.len() {
            for at in 0..self.apps[app].budgets.len() {
                if is_due(self.apps[app].budgets[at].lag) {
                    self.update_budget(app, at);
                }
            }
        }
    }

    pub(super) fn run_budgets(&mut self) {
        let now = self.now;
        self.update_budgets(|lag| lag.is_none_or(|lag| now.is_multiple_of(lag)));
    }

    /// The Eviction API, with the default policy for unhealthy pods.
    pub(super) fn evict(&mut self, at: usize) -> Result<(), Fault> {
        if self.pods[at].live.terminating {
            return Ok(());
        }
        self.update_budgets(|lag| lag.is_none());
        let pod = &self.pods[at];
        match &mut self.apps[pod.app].budgets[..] {
            [] => {}
            [budget] if !pod.live.ready && budget.healthy >= budget.desired_healthy && budget.desired_healthy > 0 => {}
            [budget] if budget.allowed > 0 => budget.allowed -= 1,
            [_] => return Err(Fault::new(FaultKind::Busy, format!("evicting {} would violate its budget", pod.live))),
            _ => return Err(Fault::new(FaultKind::Transient, format!("{} has several budgets (HTTP 500)", pod.live))),
        }
        self.terminate(at);
        Ok(())
    }
}
