//! The lookups before a group is made or rolled. EKS accepts most of these mistakes, and fails the group many minutes
//! later with little more than "instances failed to join".

pub mod cni;
mod cni_rights;
mod instances;
mod launch;
mod network;
mod node_role;

use super::NodeGroup;
use super::template::{self, Wanted};
use crate::core::{Context, Foresight, Known, all};
use crate::live::{self, NodeGroupSettings, TemplateData, TemplateVersion};

/// A group as it would be launched.
struct Launch<'a> {
    cx: &'a Context<'a>,
    group: &'a NodeGroup,
    settings: &'a NodeGroupSettings,
    data: &'a TemplateData,
    /// The version of the user's own template, if the file names one.
    users: Option<&'a TemplateVersion>,
}

type Check = fn(&Launch, &mut Foresight) -> Known<()>;

/// What a new version of the template can get wrong.
const OF_TEMPLATE: &[Check] = &[
    launch::file_rules,
    launch::users_template,
    launch::image,
    launch::key_pair,
    launch::security_groups,
    launch::volume_keys,
    instances::types,
    instances::placement_group,
    instances::reservation,
];

/// What is fixed when a group is made.
const OF_GROUP: &[Check] = &[
    instances::offerings,
    instances::quotas,
    network::subnets,
    network::way_out,
    network::dns,
    network::endpoint,
    cni::check,
    cni_rights::of_own_role,
    node_role::check,
];

/// Those of either list whose reads the file alone decides.
const EARLY: &[Check] = &[launch::volume_keys, instances::types, instances::offerings, network::dns];

impl Launch<'_> {
    /// The group's, or else the one in its template.
    fn types(&self) -> Vec<String> {
        let in_template = self.users.and_then(|version| version.instance_type.clone());
        if self.settings.instance_types.is_empty() {
            Vec::from_iter(in_template)
        } else {
            self.settings.instance_types.clone()
        }
    }

    /// Whether its nodes may be set up in ways that fitout cannot see, such as to use a proxy.
    fn is_customised(&self) -> bool {
        let spec = &self.group.spec;
        self.data.image_id.is_some()
            || self.users.is_some()
            || !spec.scripts.is_empty()
            || spec.bottlerocket.contains_key("network")
    }
}

impl NodeGroup {
    /// Asks for what [`Self::foresee_creation`] will read wherever the group is placed. The findings are left to that.
    pub(super) fn begin_lookups(&self, cx: &Context) -> Known<()> {
        let settings = NodeGroupSettings { instance_types: self.spec.instance_types.clone(), ..Default::default() };
        let template = Wanted { data: self.template_data(cx)?, reference: None, pending: None };
        self.foresee(cx, &settings, &template, EARLY).map(drop)
    }

    pub(super) fn foresee_creation(
        &self,
        cx: &Context,
        settings: &NodeGroupSettings,
        template: &Wanted,
    ) -> Known<Foresight> {
        self.foresee(cx, settings, template, &[OF_TEMPLATE, OF_GROUP].concat())
    }

    /// `template` is `None` if the group keeps its version of it.
    pub(super) fn foresee_roll(
        &self,
        cx: &Context,
        group: &live::NodeGroup,
        template: Option<&Wanted>,
    ) -> Known<Foresight> {
        match template {
            Some(template) => self.foresee(cx, &group.settings, template, OF_TEMPLATE),
            None => {
                let running = Wanted { data: template::data_of(cx, group)?, reference: None, pending: None };
                self.foresee(cx, &group.settings, &running, &[launch::volume_keys])
            }
        }
    }

    fn foresee(
        &self,
        cx: &Context,
        settings: &NodeGroupSettings,
        template: &Wanted,
        checks: &[Check],
    ) -> Known<Foresight> {
        let mut ahead = Foresight::default();
        if cx.looks_ahead() {
            let users = template.reference.as_ref().filter(|_| self.spec.launch_template.is_some());
            let users = users.map(|reference| template::version_of(cx, reference)).transpose()?.flatten();
            let launch = Launch { cx, group: self, settings, data: &template.data, users };
            all(checks.iter().map(|check| check(&launch, &mut ahead)))?;
        }
        Ok(ahead)
    }
}
