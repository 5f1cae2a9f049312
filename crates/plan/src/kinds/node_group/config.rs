//! What changes in place: tags, bounds, labels, taints, and the update and repair settings.

use std::collections::{BTreeMap, BTreeSet};

use jiff::SignedDuration;
use serde_json::json;

use super::drain::Evictor;
use super::template::Origin;
use super::{NODE_GROUP_LABEL, NodeGroup, Write, nodes_of, until_free_for_update};
use crate::core::{Action, Assessment, Context, Cost, Destination, Known, Shown, Step, assess_tags, marks};
use crate::kinds::launch_template;
use crate::live::{self, NodeGroupConfig, NodeGroupSettings, Scaling, Tags, Taint, UpdateConfig};

pub fn describe(taints: &BTreeSet<Taint>) -> Vec<String> {
    taints.iter().map(Taint::to_string).collect()
}

pub fn labels(entry: &str, spec: &fitout_spec::NodeGroup) -> BTreeMap<String, String> {
    let mut labels = spec.labels.clone();
    labels.insert(NODE_GROUP_LABEL.into(), entry.into());
    labels
}

pub fn taints(spec: &fitout_spec::NodeGroup) -> BTreeSet<Taint> {
    let taint = |it: &fitout_spec::Taint| Taint {
        key: it.key.clone(),
        value: it.value.clone(),
        effect: it.effect.as_aws().into(),
    };
    spec.taints.iter().map(taint).collect()
}

/// Where a generation stands among its entry's.
#[derive(Clone, Copy, PartialEq)]
pub enum Part {
    Alone,
    /// Its minimum is raised until the others have gone.
    TakingOver,
    /// It gets only the changes that evict nothing, since those that do heed no budget.
    Outgoing,
}

/// How long unattended writers leave a group's settings alone after an update of them has failed.
const RETRY_AFTER: SignedDuration = SignedDuration::from_hours(1);

/// A daemon's pass ends before its update does, so only EKS's history can tell it of a failure.
fn recent_failure(cx: &Context, group: &str) -> Known<Option<String>> {
    if !cx.intent.is_unattended() || cx.did(|op| matches!(op, Write::Configure { .. })).is_some() {
        return Ok(None);
    }
    let newest = cx.view.node_group_updates(group)?.iter().find(|update| update.kind == "ConfigUpdate");
    let failed = newest.filter(|it| it.status == "Failed" && cx.now.duration_since(it.created_at) < RETRY_AFTER);
    Ok(failed.map(|update| {
        format!("{}. It is tried again after an hour, or by `fitout apply`", super::roll::explain(group, update))
    }))
}

impl NodeGroup {
    pub(super) fn labels(&self) -> BTreeMap<String, String> {
        labels(&self.key.name, &self.spec)
    }

    pub(super) fn taints(&self) -> BTreeSet<Taint> {
        taints(&self.spec)
    }

    pub(super) fn update_config(&self) -> UpdateConfig {
        let update = &self.spec.update;
        let percentage = update.max_unavailable_percentage.map(|share| share as i32);
        UpdateConfig {
            max_unavailable: percentage.is_none().then(|| update.max_unavailable.unwrap_or(1) as i32),
            max_unavailable_percentage: percentage,
            strategy: update.strategy.map(|strategy| strategy.as_aws().into()),
        }
    }

    /// A label stays on the list of fitout's own until it has really left the group.
    pub(super) fn marked(&self, cx: &Context, live: Option<&live::NodeGroup>) -> Tags {
        let lingering = live.into_iter().flat_map(|group| {
            group.settings.labels.keys().filter(|key| marks::lists(&group.settings.tags, marks::LABEL_KEYS, key))
        });
        let mut tags = cx.target.marked(&self.key.name, &self.tags);
        tags.insert(marks::LABEL_KEYS.into(), marks::key_list(self.spec.labels.keys().chain(lingering)));
        tags
    }

    /// Every generation and its template, so that a rename in mid-replacement loses none.
    pub(super) fn assess_marks(&self, cx: &Context, group: &live::NodeGroup, out: &mut Assessment) -> Known<()> {
        if group.status == "DELETING" {
            return Ok(());
        }
        let retag = |edit| Write::Retag { name: group.settings.name.clone(), arn: group.arn.clone(), edit };
        let mut tags = self.marked(cx, Some(group));
        tags.extend(self.marks_of_choices(cx, &group.settings)?);
        assess_tags(retag, &group.settings.tags, &tags, out);
        if let Origin::Own(template) = self.template_origin(cx, group)?
            && cx.may_change(&format!("the launch template {}", template.name), &template.tags, out)
        {
            let tags = cx.target.marked(&self.key.name, &self.tags);
            assess_tags(
                |edit| launch_template::Write::Retag { id: template.id.clone(), edit },
                &template.tags,
                &tags,
                out,
            );
        }
        Ok(())
    }

    /// New bounds, with the live size clamped into them in the same call. Otherwise the size is the autoscaler's.
    fn assess_bounds(&self, have: Scaling, part: Part, out: &mut Assessment) -> Option<(Cost, Scaling)> {
        let size = have.desired.unwrap_or(have.min);
        let max = if out.ignores("scaling.max") { have.max } else { self.spec.scaling.max as i32 };
        let max = if part == Part::Outgoing && max < size { have.max } else { max };
        let min = match self.spec.scaling.min as i32 {
            _ if out.ignores("scaling.min") => have.min,
            min if part == Part::TakingOver => min.max(have.min),
            min => min,
        };
        let min = min.min(max);
        let cost = if max < size { Cost::ROLL } else { Cost::Safe };
        let desired = Some(size.clamp(min, max)).filter(|desired| *desired != size);
        ((min, max) != (have.min, have.max)).then(|| {
            out.change(Action::Update, cost)
                .show("scaling.min", Shown::of(have.min), Shown::of(min))
                .show("scaling.max", Shown::of(have.max), Shown::of(max))
                .show("scaling.desired", Shown::of(size), Shown::of(desired.unwrap_or(size)));
            (cost, Scaling { min, max, desired })
        })
    }

    fn eviction_obstacles(
        &self,
        cx: &Context,
        have: &NodeGroupSettings,
        config: &NodeGroupConfig,
    ) -> Known<Vec<String>> {
        if config.set_taints.is_empty() || !(cx.executing || cx.is_preview()) {
            return Ok(Vec::new());
        }
        let nodes = nodes_of(cx, &have.name)?;
        self.departure(&nodes, None, Evictor::Fitout).taint_obstacles(cx, &config.set_taints)
    }

    pub(super) fn assess_config(
        &self,
        cx: &Context,
        group: &live::NodeGroup,
        part: Part,
        out: &mut Assessment,
    ) -> Known<()> {
        let have = &group.settings;
        let (mut safe, mut evicting) = (NodeGroupConfig::default(), NodeGroupConfig::default());
        if let Some((cost, scaling)) = self.assess_bounds(have.scaling, part, out) {
            if cost == Cost::Safe { &mut safe } else { &mut evicting }.scaling = Some(scaling);
        }

        let labels = self.labels();
        for (key, value) in &labels {
            if out
                .differ(Cost::Safe, &format!("labels.{key}"), Shown::of(have.labels.get(key)), Shown::of(value))
                .is_some()
            {
                safe.set_labels.insert(key.clone(), value.clone());
            }
        }
        for (key, value) in &have.labels {
            let left = !labels.contains_key(key) && marks::lists(&have.tags, marks::LABEL_KEYS, key);
            if left && out.differ(Cost::Safe, &format!("labels.{key}"), Shown::of(value), Shown::Absent).is_some() {
                safe.remove_labels.insert(key.clone());
            }
        }

        let taints = self.taints();
        let twin = |among: &BTreeSet<Taint>, of: &Taint| {
            among.iter().find(|it| (&it.key, &it.effect) == (&of.key, &of.effect)).map(Taint::to_string)
        };
        for taint in taints.difference(&have.taints).filter(|it| part != Part::Outgoing || it.effect != "NO_EXECUTE") {
            let (cost, config) =
                if taint.effect == "NO_EXECUTE" { (Cost::ROLL, &mut evicting) } else { (Cost::Safe, &mut safe) };
            if out.differ(cost, "taints", Shown::of(twin(&have.taints, taint)), Shown::of(taint.to_string())).is_some()
            {
                config.set_taints.insert(taint.clone());
            }
        }
        for taint in have.taints.iter().filter(|taint| twin(&taints, taint).is_none()) {
            if out.differ(Cost::Safe, "taints", Shown::of(taint.to_string()), Shown::Absent).is_some() {
                safe.remove_taints.insert(taint.clone());
            }
        }

        let shown = |config: &UpdateConfig| {
            let strategy = config.strategy.as_deref().unwrap_or("DEFAULT");
            Shown::of(match config.max_unavailable_percentage {
                Some(share) => json!({ "maxUnavailablePercentage": share, "strategy": strategy }),
                None => json!({ "maxUnavailable": config.max_unavailable.unwrap_or(1), "strategy": strategy }),
            })
        };
        let mut update = self.update_config();
        if out
            .differ(Cost::Safe, "update", shown(&have.update_config.clone().unwrap_or_default()), shown(&update))
            .is_some()
        {
            update.strategy.get_or_insert_with(|| "DEFAULT".into());
            safe.update_config = Some(update);
        }
        let repair = self.spec.node_repair.unwrap_or(false);
        if out
            .differ(Cost::Safe, "nodeRepair", Shown::of(have.node_repair.unwrap_or(false)), Shown::of(repair))
            .is_some()
        {
            safe.node_repair = Some(repair);
        }
        if let Some(limits) = &self.spec.node_repair_limits {
            let shown = |limits: &fitout_spec::NodeRepairLimits| {
                Shown::of(crate::core::document::normal(&serde_json::json!(limits)))
            };
            let differs =
                out.differ(Cost::Safe, "nodeRepairLimits", shown(&have.node_repair_limits), shown(limits)).is_some();
            if differs || safe.node_repair.is_some() {
                (safe.node_repair, safe.node_repair_limits) = (Some(repair), limits.clone());
            }
        }

        for (cost, config) in [(Cost::Safe, safe), (Cost::ROLL, evicting)] {
            if config == NodeGroupConfig::default() {
                continue;
            }
            let recent_failure = recent_failure(cx, &have.name)?;
            let obstacles = if cost == Cost::Safe { Vec::new() } else { self.eviction_obstacles(cx, have, &config)? };
            if cost != Cost::Safe && config.scaling.is_some() {
                out.warnings.push("the nodes above scaling.max go at once, whatever their pods' budgets say".into());
            }
            let change = out.change(Action::Update, cost);
            (change.needs_person, change.obstacles) = (recent_failure, obstacles);
            change.subjects.extend((cost != Cost::Safe).then(|| have.name.clone()));
            // The way back is safe, and has to count too.
            let max_moves = config.scaling.is_some_and(|scaling| scaling.max != have.scaling.max);
            if max_moves || !config.set_taints.is_empty() || !config.remove_taints.is_empty() {
                change.destination = Some(Destination::new("config", (self.spec.scaling.max, describe(&taints))));
            }
            match until_free_for_update(cx, group)? {
                None => _ = change.run(Write::Configure { name: have.name.clone(), config }),
                // Tags and cordons can be seen to meanwhile.
                Some(step) if change.step == Step::Run(Vec::new()) => change.step = step,
                Some(_) => {}
            }
        }
        Ok(())
    }
}
