//! The making of a node group: an entry's first, or the successor of one that no longer fits the file.

use fitout_spec::Arn;
use jiff::SignedDuration;
use serde_json::json;

use super::placement::Placement;
use super::replace::Leaving;
use super::template::Wanted;
use super::version::refuses_new_image;
use super::{INSTANCE_TYPES, NodeGroup, SUBNET_TYPE, Write, config, template_fields, until_settled};
use crate::core::{Action, Assessment, Change, Context, Cost, Destination, Known, Shown, fail};
use crate::live::{self, NodeGroupSettings, Scaling};

/// For this long, EKS may not see a role that IAM has made.
const IAM_LAG: SignedDuration = SignedDuration::from_mins(5);

impl NodeGroup {
    /// Plans the next write towards a new group: its launch template if that is missing, and then the group.
    pub(super) fn assess_creation(&self, cx: &Context, leaving: &Leaving, out: &mut Assessment) -> Known<()> {
        self.check_no_misfit_was_made(cx, leaving)?;
        let name = self.successor_name(cx)?;
        if self.spec.launch_template.is_none() {
            // Asked now, so that these reads go out with those of the subnets.
            let _ = (cx.view.template_named(cx.target.names().launch_template(&name)), self.begin_lookups(cx));
        }
        let Placement { types, subnets } = self.placement(cx)?;
        let Some(template) = self.template_for(cx, &name, &types, out)? else { return Ok(()) };
        let subnets = subnets.iter().map(|subnet| subnet.id.clone()).collect();
        let settings =
            NodeGroupSettings { name, subnets, instance_types: types, ..self.new_settings(cx, leaving, &template)? };

        let replaces_nothing = leaving.is_empty() || (leaving.nothing_runs() && leaving.differences.is_empty());
        if refuses_new_image(cx, &template.data, &leaving.running(), out)? {
            out.draining.extend(leaving.all_names().cloned());
            return Ok(());
        }
        let ahead = self.foresee_creation(cx, &settings, &template)?;
        if replaces_nothing {
            ahead.before_creation(out)?;
        } else if !ahead.allows_change(out) {
            out.draining.extend(leaving.all_names().cloned());
            return Ok(());
        }
        let change = if replaces_nothing {
            self.plan_first_group(cx, &settings, &template, out)?
        } else {
            self.plan_successor(cx, leaving, &settings, &template, out)?
        };
        match template.pending {
            Some(op) => change.run(op),
            None => change.run(Write::Create { new_role: self.role_is_new(cx, &settings.role_arn)?, settings }),
        };
        Ok(())
    }

    /// Were a successor that this pass made not to fit the file either, each look would make another.
    fn check_no_misfit_was_made(&self, cx: &Context, leaving: &Leaving) -> Known<()> {
        let made_now = |group: &&live::NodeGroup| {
            let name = &group.settings.name;
            cx.did(|op| matches!(op, Write::Create { settings, .. } if settings.name == *name)).is_some()
        };
        let Some(misfit) = leaving.running().into_iter().find(made_now) else { return Ok(()) };
        let fields: Vec<_> = self.mismatches(cx, misfit)?.into_iter().map(|it| it.field).collect();
        let (name, fields) = (&misfit.settings.name, fields.join(", "));
        fail(format!("EKS made {name} with another {fields} than the file asks for"))
    }

    /// All that the new group is made with, but for its name, types and subnets.
    fn new_settings(&self, cx: &Context, leaving: &Leaving, template: &Wanted) -> Known<NodeGroupSettings> {
        let role_arn = self.role.eventual_arn(cx)?;
        // With a custom AMI, EKS refuses all three of type, version and release.
        let ami_type = self.spec.ami_type().filter(|_| template.data.image_id.is_none());
        let version = self.version(cx)?.filter(|_| ami_type.is_some());
        let cluster_version = &cx.target.live_cluster()?.version;
        let release = match &ami_type {
            Some(ami_type) => self.release(cx, ami_type, version.as_ref().unwrap_or(cluster_version))?,
            None => None,
        };
        if let Some(version) = version.as_ref().filter(|version| !cx.target.is_open_for_nodes(version)) {
            return fail(format!(
                "EKS makes a group only on the control plane's {cluster_version}, and the file says {version}. \
                 Set `version: {cluster_version}`"
            ));
        }
        let mut tags = self.marked(cx, None);
        tags.insert(INSTANCE_TYPES.into(), self.types_hash());
        tags.extend(self.spec.subnet_type.map(|kind| (SUBNET_TYPE.into(), kind.name().into())));
        Ok(NodeGroupSettings {
            capacity_type: self.spec.capacity_type.as_aws().into(),
            ami_type,
            version,
            release,
            template: template.reference.clone(),
            scaling: self.initial_scaling(leaving),
            labels: self.labels(),
            taints: self.taints(),
            update_config: Some(self.update_config()),
            node_repair: self.spec.node_repair,
            node_repair_limits: self.spec.node_repair_limits.clone().unwrap_or_default(),
            tags,
            role_arn,
            ..NodeGroupSettings::default()
        })
    }

    /// A plain creation, which shows every setting.
    fn plan_first_group<'o>(
        &self,
        cx: &Context,
        settings: &NodeGroupSettings,
        template: &Wanted,
        out: &'o mut Assessment,
    ) -> Known<&'o mut Change> {
        let (cluster_version, Scaling { min, max, desired }) = (&cx.target.live_cluster()?.version, settings.scaling);
        let change = out
            .create()
            .set("name", &settings.name)
            .set("instanceTypes", &settings.instance_types)
            .set("capacityType", &settings.capacity_type)
            .set("ami.type", &settings.ami_type)
            .set("ami.release", &settings.release)
            .set("version", settings.version.as_ref().unwrap_or(cluster_version))
            .set("subnets", &settings.subnets)
            .show("role", Shown::Absent, Shown::output(self.role.arn(cx)?))
            .set("scaling", json!({ "min": min, "desired": desired, "max": max }))
            .set("labels", &settings.labels)
            .set("taints", Some(config::describe(&settings.taints)).filter(|taints| !taints.is_empty()))
            .show("launchTemplate", Shown::Absent, Shown::output(template.reference.as_ref().map(|it| &it.id)));
        for (field, to) in template_fields::describe(&self.spec, &template.data) {
            change.show(field, Shown::Absent, to);
        }
        change.destination = Some(Destination::presence(true));
        Ok(change)
    }

    /// The first step of a replacement. It shows why the old group goes, and what would keep its pods from moving.
    fn plan_successor<'o>(
        &self,
        cx: &Context,
        leaving: &Leaving,
        settings: &NodeGroupSettings,
        template: &Wanted,
        out: &'o mut Assessment,
    ) -> Known<&'o mut Change> {
        let drain = self.drain(cx, leaving, settings)?;
        self.compare_successor(cx, leaving, settings, out)?;
        out.change(Action::Replace, Cost::REPLACE).subjects.extend(leaving.all_names().cloned());
        let obstacles = drain.announce(cx, out)?;
        let change = out.change(Action::Replace, Cost::REPLACE);
        change.obstacles = obstacles;
        if cx.executing
            && let Some(note) = drain.open(cx, change)?
        {
            change.run(note);
        }
        change.differences.clone_from(&leaving.differences);
        if let [old, newer @ ..] = &leaving.running()[..] {
            self.show_successor(cx, old, settings, template, change)?;
            change.needs_person = match newer.first().map(|group| &group.settings.name) {
                Some(name) => {
                    Some(format!("the successor {name} does not fit the file either. `fitout apply` makes another"))
                }
                // The trouble may pass, and the file asks for no more than a roll.
                None => self.mismatches(cx, old)?.is_empty().then(|| {
                    format!("{}. EKS does not roll it meanwhile; `fitout apply` replaces it", until_settled(old).reason)
                }),
            };
        }
        change.show("generation", Shown::of(leaving.names()), Shown::of(&settings.name));
        change.destination = Some(self.destination(cx)?);
        Ok(change)
    }

    /// A successor starts at the size of what it takes over, and may not shrink until it has.
    fn initial_scaling(&self, leaving: &Leaving) -> Scaling {
        let (min, max) = (self.spec.scaling.min as i32, self.spec.scaling.max as i32);
        if leaving.is_empty() || leaving.nothing_runs() {
            let desired = self.spec.scaling.desired.map_or(min, |desired| desired as i32);
            return Scaling { min, max, desired: Some(desired) };
        }
        let size = leaving.size.clamp(min, max);
        Scaling { min: size, max, desired: Some(size) }
    }

    /// Whether EKS may still refuse the role for being too young.
    fn role_is_new(&self, cx: &Context, role_arn: &str) -> Known<bool> {
        if self.role.edge().is_none() {
            return Ok(false);
        }
        Ok(cx
            .view
            .role(Arn::name_in(role_arn))?
            .as_ref()
            .is_none_or(|role| cx.now.duration_since(role.created_at) < IAM_LAG))
    }
}
