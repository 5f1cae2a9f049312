//! What EKS fixes when a node group is made, and the making of one.

use std::collections::BTreeSet;

use fitout_spec::{AmiFamily, CapacityType};
use jiff::SignedDuration;
use serde_json::json;

use super::replace::Leaving;
use super::template::Origin;
use super::{NodeGroup, in_cluster};
use crate::change::{Action, Assessment, Cost, Destination, Difference, Shown};
use crate::kinds::role::{self, RoleRef, name_in};
use crate::kinds::subnets;
use crate::live::{self, NodeGroupSettings, Scaling};
use crate::op::AwsOp;
use crate::resource::Context;
use crate::view::{Known, refuse};
use crate::{marks, names};

/// For this long, EKS may not see a role that IAM has made.
const IAM_LAG: SignedDuration = SignedDuration::from_mins(5);

/// Whether a group has this name, or one that was derived from it while it was taken.
pub fn is_generation_of(live: &str, name: &str) -> bool {
    let stem: String = name.chars().take(56).collect();
    let suffix = live.strip_prefix(stem.trim_end_matches('-')).and_then(|rest| rest.strip_prefix('-'));
    live == name || suffix.is_some_and(|hash| hash.len() == 6 && hash.bytes().all(|digit| digit.is_ascii_hexdigit()))
}

impl NodeGroup {
    /// On demand, the order is a priority. On spot it means nothing.
    fn in_order(&self, types: &[String]) -> Vec<String> {
        let mut types = types.to_vec();
        if self.spec.capacity_type == CapacityType::Spot {
            types.sort();
        }
        types
    }

    fn types_hash(&self) -> String {
        names::hash(&[&self.in_order(&self.spec.instance_types).join(",")], 12)
    }

    /// Hashes only what was typed, so that neither discovery nor a new default can move a name.
    pub(super) fn generation_name(&self, cx: &Context, attempt: usize) -> String {
        let spec = &self.spec;
        let fixed = json!([
            self.in_order(&spec.instance_types),
            spec.capacity_type.as_aws(),
            spec.subnets,
            spec.zones,
            spec.ami.type_,
            spec.ami_family() == AmiFamily::Bottlerocket,
            spec.ami.id.is_some(),
        ]);
        cx.site.names().node_group(spec.name.as_ref().unwrap_or(&self.key.name), &fixed.to_string(), attempt)
    }

    pub(super) fn successor_name(&self, cx: &Context) -> Known<String> {
        let groups = in_cluster(cx)?;
        let free = |name: &String| groups.iter().all(|group| group.settings.name != *name);
        let derived = (0..).map(|attempt| self.generation_name(cx, attempt));
        Ok(self.spec.name.clone().into_iter().chain(derived).find(free).unwrap_or_default())
    }

    /// The fixed fields in which a live group differs from the file. A field that the file leaves to
    /// discovery never does.
    pub(super) fn mismatches(&self, cx: &Context, group: &live::NodeGroup) -> Known<Vec<Difference>> {
        let (spec, have) = (&self.spec, &group.settings);
        let origin = self.template_origin(cx, group)?;
        let made_here = matches!(origin, Origin::Own(_));
        let mut found = Vec::new();
        let mut compare = |field: &str, from: Shown, to: Shown| {
            let holds = |ignored: &String| field == ignored || field.starts_with(&format!("{ignored}."));
            if from != to && !self.ignored.iter().any(holds) {
                found.push(Difference { field: field.into(), from, to });
            }
        };
        if let Some(name) = spec.name.as_ref().filter(|name| !is_generation_of(&have.name, name)) {
            compare("name", Shown::of(&have.name), Shown::of(name));
        }
        if have.instance_types.is_empty() {
            if have.tags.get(marks::INSTANCE_TYPES).is_some_and(|hash| *hash != self.types_hash()) {
                compare("instanceTypes", Shown::of("others"), Shown::of(&spec.instance_types));
            }
        } else if !spec.instance_types.is_empty() {
            let (from, to) = (self.in_order(&have.instance_types), self.in_order(&spec.instance_types));
            compare("instanceTypes", Shown::of(from), Shown::of(to));
        }
        compare("capacityType", Shown::of(&have.capacity_type), Shown::of(spec.capacity_type.as_aws()));

        let live_type = have.ami_type.as_deref().unwrap_or("CUSTOM");
        // An image in the user's template decides, as it does at creation.
        let users_image = self.users_template(cx)?.map(|template| template.data.image_id.is_some());
        let wanted_type = spec.ami_type().filter(|_| users_image != Some(true)).unwrap_or_else(|| "CUSTOM".into());
        let family = |ami_type: &str| ami_type.split('_').next().map(str::to_owned);
        let family_counts = made_here
            || spec.ami.family.is_some()
            || spec.ami.id.is_some()
            || users_image.is_some_and(|custom| custom != (live_type == "CUSTOM"));
        if spec.ami.type_.is_some() || (family_counts && family(live_type) != family(&wanted_type)) {
            compare("ami.type", Shown::of(live_type), Shown::of(wanted_type));
        }
        if !spec.subnets.is_empty() {
            compare("subnets", Shown::of(&have.subnets), Shown::of(&spec.subnets));
        } else if !spec.zones.is_empty() {
            let zones: BTreeSet<_> = subnets::by_ids(cx, &have.subnets)?.iter().map(|subnet| &subnet.zone).collect();
            compare("zones", Shown::of(zones), Shown::of(&spec.zones));
        }
        let role_arn = self.role.eventual_arn(cx)?;
        let live_role = name_in(&have.role_arn);
        if !live_role.eq_ignore_ascii_case(name_in(&role_arn))
            && (made_here || self.names_role || role::owned(cx)?.iter().any(|role| role.name == live_role))
        {
            compare("role", Shown::of(&have.role_arn), Shown::of(role_arn));
        }
        for Difference { field, from, to } in self.template_mismatches(cx, group, &origin)? {
            compare(&field, from, to);
        }
        Ok(found)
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

    fn role_is_new(&self, cx: &Context, role_arn: &str) -> Known<bool> {
        if matches!(self.role, RoleRef::Borrowed(_)) {
            return Ok(false);
        }
        Ok(cx
            .view
            .role(name_in(role_arn))?
            .as_ref()
            .is_none_or(|role| cx.now.duration_since(role.created_at) < IAM_LAG))
    }

    pub(super) fn assess_creation(&self, cx: &Context, leaving: &Leaving, out: &mut Assessment) -> Known<()> {
        // Were the successor not to fit the file either, each look would make another.
        let made_now = |group: &&live::NodeGroup| {
            let name = &group.settings.name;
            cx.did(|op| matches!(op, AwsOp::CreateNodeGroup { settings, .. } if settings.name == *name)).is_some()
        };
        if let Some(misfit) = leaving.running().into_iter().find(made_now) {
            let fields: Vec<_> = self.mismatches(cx, misfit)?.into_iter().map(|it| it.field).collect();
            let (name, fields) = (&misfit.settings.name, fields.join(", "));
            return refuse(format!("EKS made {name} with another {fields} than the file asks for"));
        }
        let name = self.successor_name(cx)?;
        let (subnets, template) = (self.subnets(cx), self.template_for(cx, &name, out));
        let (subnets, Some(template)) = (subnets?, template?) else { return Ok(()) };
        let role_arn = self.role.eventual_arn(cx)?;
        // With a custom AMI, EKS refuses all three of type, version and release.
        let ami_type = self.spec.ami_type().filter(|_| template.data.image_id.is_none());
        let version = self.version(cx)?.filter(|_| ami_type.is_some());
        let cluster_version = &cx.site.live_cluster()?.version;
        let release = match &ami_type {
            Some(ami_type) => self.release(cx, ami_type, version.as_ref().unwrap_or(cluster_version))?,
            None => None,
        };
        if let Some(version) = version.as_ref().filter(|version| *version != cluster_version) {
            return refuse(format!(
                "EKS makes a group only on the control plane's {cluster_version}, and the file says {version}. \
                 Set `version: {cluster_version}`"
            ));
        }
        let mut tags = self.marked(cx, None);
        tags.insert(marks::INSTANCE_TYPES.into(), self.types_hash());
        let settings = NodeGroupSettings {
            name,
            subnets,
            instance_types: self.spec.instance_types.clone(),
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
            tags,
            role_arn: role_arn.clone(),
        };

        let change = if leaving.is_empty() || leaving.nothing_runs() && leaving.differences.is_empty() {
            let Scaling { min, max, desired } = settings.scaling;
            out.create()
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
                .set("taints", Some(super::config::describe(&settings.taints)).filter(|taints| !taints.is_empty()))
                .show("launchTemplate", Shown::Absent, Shown::output(template.reference.as_ref().map(|it| &it.id)));
            let change = out.create();
            let shown = super::template::describe(&template.data).into_iter();
            change.differences.extend(shown.filter(|(_, to)| *to != Shown::Absent).map(|(field, to)| Difference {
                field,
                from: Shown::Absent,
                to,
            }));
            change
        } else {
            let drain = self.drain(cx, leaving, &settings)?;
            self.compare_successor(cx, leaving, &settings, out)?;
            let obstacles = drain.announce(cx, out)?;
            let change = out.change(Action::Replace, Cost::REPLACE);
            change.obstacles = obstacles;
            change.subjects.extend(leaving.all_names().cloned());
            if cx.executing
                && let Some(note) = drain.open(cx, change)?
            {
                change.run(note);
            }
            change.differences.clone_from(&leaving.differences);
            if let [old, newer @ ..] = &leaving.running()[..] {
                let version = settings.ami_type.as_ref().map(|_| settings.version.as_ref().unwrap_or(cluster_version));
                if version.is_some() {
                    change.show("version", Shown::of(&old.settings.version), Shown::of(version));
                }
                if settings.ami_type.is_some() && change.differences.iter().all(|it| it.field != "ami.type") {
                    change.show("ami.type", Shown::of(&old.settings.ami_type), Shown::of(&settings.ami_type));
                }
                change.needs_person = newer.first().map(|group| {
                    let name = &group.settings.name;
                    format!("the successor {name} does not fit the file either. `fitout apply` makes another")
                });
            }
            change.show("generation", Shown::of(leaving.names()), Shown::of(&settings.name))
        };
        let is_move = change.action == Action::Replace;
        change.destination = Some(if is_move { self.destination(cx)? } else { Destination::presence(true) });
        match template.pending {
            Some(op) => change.run(op),
            None => change.run(AwsOp::CreateNodeGroup { new_role: self.role_is_new(cx, &role_arn)?, settings }),
        };
        Ok(())
    }
}
