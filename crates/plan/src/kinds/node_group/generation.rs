//! Generations. EKS fixes some settings when it makes a group, so a change to one takes a new group with a new name.

use std::collections::BTreeSet;

use fitout_spec::{AmiFamily, Arn, CapacityType, SubnetType};
use serde_json::json;

use super::template::Origin;
use super::{INSTANCE_TYPES, NodeGroup, in_cluster};
use crate::core::{Context, Difference, Known, Shown, names};
use crate::kinds::network::subnets;
use crate::kinds::role;
use crate::live;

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

    /// Stands for the types as the file asks for them, by name or by size.
    pub(super) fn types_hash(&self) -> String {
        match &self.spec.instance_selector {
            Some(selector) => names::hash(&[&json!(selector).to_string()], 12),
            None => names::hash(&[&self.in_order(&self.spec.instance_types).join(",")], 12),
        }
    }

    /// Whether `ignore` names this field, or one that holds it.
    pub(super) fn ignores(&self, field: &str) -> bool {
        self.ignored.iter().any(|ignored| field == ignored || field.starts_with(&format!("{ignored}.")))
    }

    /// Hashes only what was typed, so that neither discovery nor a new default can move a name.
    pub(super) fn generation_name(&self, cx: &Context, attempt: usize) -> String {
        let spec = &self.spec;
        let mut fixed = vec![
            json!(self.in_order(&spec.instance_types)),
            json!(spec.capacity_type.as_aws()),
            json!(spec.subnets),
            json!(spec.zones),
            json!(spec.ami.type_),
            json!(spec.ami_family() == AmiFamily::Bottlerocket),
            json!(spec.ami.id.is_some()),
        ];
        // Later keys count only where they are set, so that earlier names stay.
        fixed.extend(spec.instance_selector.iter().map(|selector| json!(selector)));
        fixed.extend(spec.subnet_type.filter(|kind| *kind == SubnetType::Public).map(|kind| json!(kind)));
        cx.target.names().node_group(spec.name.as_ref().unwrap_or(&self.key.name), &json!(fixed).to_string(), attempt)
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
            if from != to && !self.ignores(field) {
                found.push(Difference { field: field.into(), from, to });
            }
        };
        if let Some(name) = spec.name.as_ref().filter(|name| !is_generation_of(&have.name, name)) {
            compare("name", Shown::of(&have.name), Shown::of(name));
        }
        let made_with_others = have.tags.get(INSTANCE_TYPES).is_some_and(|hash| *hash != self.types_hash());
        if let Some(selector) = &spec.instance_selector {
            if !self.fits(cx, selector, have)? {
                compare("instanceSelector", Shown::of(&have.instance_types), Shown::of(selector));
            }
        } else if have.instance_types.is_empty() {
            if made_with_others {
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
        if let Some([live, wanted]) = self.subnet_types(cx, have)? {
            compare("subnetType", Shown::of(live), Shown::of(wanted));
        }
        let role_arn = self.role.eventual_arn(cx)?;
        let live_role = Arn::name_in(&have.role_arn);
        if !live_role.eq_ignore_ascii_case(Arn::name_in(&role_arn))
            && (made_here || self.names_role || role::owned(cx)?.iter().any(|role| role.name == live_role))
        {
            compare("role", Shown::of(&have.role_arn), Shown::of(role_arn));
        }
        for Difference { field, from, to } in self.template_mismatches(cx, group, &origin)? {
            compare(&field, from, to);
        }
        Ok(found)
    }
}
