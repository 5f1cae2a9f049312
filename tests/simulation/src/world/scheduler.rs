//! The scheduler and the cluster autoscaler. They go by an app's own fields, and use none of fitout's placement code.

use fitout_plan::live::NodeGroupSettings;

use super::{App, Machine, Millis, SECOND, Tolerates, Trouble, World};

/// How long the autoscaler leaves an empty node that takes pods. A cordoned one goes at once.
const UNNEEDED_AFTER: Millis = 30 * SECOND;

/// Labels and taints only.
fn suits(app: &App, machine: &Machine) -> bool {
    let node = &machine.live;
    let selected = app.selector.is_none_or(|(key, value)| node.labels.get(key).is_some_and(|it| it == value));
    selected
        && match app.tolerates {
            Tolerates::Nothing => node.taints.is_empty(),
            Tolerates::Dedicated => node.taints.iter().all(|taint| taint.key == "dedicated"),
            Tolerates::Everything => true,
        }
}

impl World {
    /// Nodes are small where an autoscaler can add more, so that it has to.
    fn pods_per_node(&self) -> usize {
        if self.has_autoscaler { 5 } else { 20 }
    }

    /// Each waiting pod goes to the emptiest node that takes it.
    pub(super) fn schedule(&mut self) {
        for at in 0..self.pods.len() {
            let (pod, app) = (&self.pods[at].live, &self.apps[self.pods[at].app]);
            if pod.node.is_some() || pod.terminating {
                continue;
            }
            let is_open = |it: &Machine| !it.live.unschedulable || app.tolerates == Tolerates::Everything;
            let fitting = self.nodes.values().filter(|it| it.live.ready && is_open(it) && suits(app, it));
            let emptiest = fitting.map(|it| (self.load(&it.live.name), it.live.name.clone())).min();
            let Some((_, node)) = emptiest.filter(|(load, _)| *load < self.pods_per_node()) else { continue };
            let (name, starts_in) = (pod.name.clone(), if app.trouble == Trouble::Slow { 15..40 } else { 1..4 });
            self.happens("cluster", format_args!("{name} starts on {node}"));
            let pod = &mut self.pods[at];
            (pod.live.node, pod.live.trouble, pod.live.failing) =
                (Some(node), Some("ContainersNotReady".into()), false);
            (pod.scheduled_at, pod.ready_at) = (self.now, self.now + self.rng.u64(starts_in) * SECOND);
        }
    }

    fn resize_by(&mut self, group: &str, nodes: i32) {
        let scaling = &mut self.groups.get_mut(group).expect("it has a node").live.settings.scaling;
        scaling.desired = scaling.desired.map(|it| it + nodes);
    }

    /// The settings of a node's group, unless that is being changed.
    fn idle_settings(&self, machine: &Machine) -> Option<&NodeGroupSettings> {
        self.groups.get(&machine.group).filter(|it| it.live.status == "ACTIVE").map(|it| &it.live.settings)
    }

    /// Like the real one, it knows nothing of a drain, and may well grow the group that is being emptied.
    pub(super) fn autoscale(&mut self) {
        if !self.has_autoscaler {
            return;
        }
        for node in self.pods.iter().flat_map(|pod| &pod.live.node) {
            self.nodes.get_mut(node).into_iter().for_each(|it| it.used_at = self.now);
        }
        let waiting = self.pods.iter().filter(|pod| pod.live.node.is_none() && !pod.live.terminating);
        let can_grow =
            |it: &&Machine| self.idle_settings(it).is_some_and(|it| it.scaling.desired < Some(it.scaling.max));
        let mut samples = waiting.flat_map(|pod| self.nodes.values().filter(|it| suits(&self.apps[pod.app], it)));
        let is_unneeded = |it: &&Machine| {
            let wait = if it.live.unschedulable { SECOND } else { UNNEEDED_AFTER };
            let can_shrink = self.idle_settings(it).is_some_and(|it| it.scaling.desired > Some(it.scaling.min));
            can_shrink && self.now >= it.used_at + wait
        };
        if let Some(group) = samples.find(can_grow).map(|it| it.group.clone()) {
            if self.nodes.values().all(|it| it.live.ready) {
                self.resize_by(&group, 1);
                self.happens("autoscaler", format_args!("grows {group}"));
            }
        } else if let Some(machine) = self.nodes.values().find(is_unneeded) {
            let (group, name) = (machine.group.clone(), machine.live.name.clone());
            self.resize_by(&group, -1);
            self.remove_node("autoscaler", &name);
        }
    }
}
