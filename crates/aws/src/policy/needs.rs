//! What a stack uses, as far as rights go.

use std::collections::BTreeSet;

use fitout_spec::{Identity, Role, Stack};

pub type Names<'a> = BTreeSet<&'a str>;

pub struct Needs<'a> {
    pub node_groups: bool,
    pub templates: bool,
    pub custom_image: bool,
    pub own_roles: bool,
    pub irsa: bool,
    pub pod_identity: bool,
    pub addons: bool,
    pub access_entries: bool,
    pub file_systems: bool,
    pub own_file_systems: bool,
    pub file_system_policy: bool,
    pub access_points: bool,
    pub named_roles: Names<'a>,
    pub named_node_roles: Names<'a>,
    /// Each with its path.
    pub borrowed_roles: Names<'a>,
    pub boundaries: Names<'a>,
    pub borrowed_file_systems: Names<'a>,
    pub kms_keys: Names<'a>,
}

impl<'a> Needs<'a> {
    pub fn of(stack: &'a Stack) -> Self {
        let (groups, file_systems) = (|| stack.node_groups.values(), || stack.file_systems.values());
        let node_roles: Vec<_> = groups().map(|group| group.role.as_ref().unwrap_or(&stack.node_role)).collect();
        let accounts: Vec<(&Role, _)> =
            (stack.service_accounts.values().map(|account| (&account.role, account.identity)))
                .chain(stack.addons.values().filter_map(|addon| Some((addon.role.as_ref()?, addon.identity))))
                .chain(stack.workloads.ebs_csi().map(|driver| (&driver.role, driver.identity)))
                .chain(stack.workloads.efs_csi().map(|driver| (&driver.role, driver.identity)))
                .collect();
        let uses = |wanted| accounts.iter().any(|(_, identity)| identity.unwrap_or(stack.identity) == wanted);
        let roles = || node_roles.iter().copied().chain(accounts.iter().map(|(role, _)| *role));
        // EKS wants the right to pass the principal of any entry that is not a standard one.
        let passed_principals = (stack.access_entries.values())
            .filter(|entry| entry.type_.as_deref().is_some_and(|kind| kind != "STANDARD"))
            .map(|entry| entry.principal_arn.as_str());
        Self {
            node_groups: !stack.node_groups.is_empty(),
            templates: groups().any(|group| group.launch_template.is_none()),
            custom_image: groups().any(|group| group.ami.id.is_some()),
            own_roles: roles().any(|role| role.arn.is_none()),
            irsa: uses(Identity::Irsa),
            pod_identity: uses(Identity::PodIdentity),
            // Pod Identity brings its agent.
            addons: !stack.addons.is_empty() || uses(Identity::PodIdentity),
            access_entries: !stack.access_entries.is_empty(),
            file_systems: !stack.file_systems.is_empty(),
            own_file_systems: file_systems().any(|spec| spec.id.is_none()),
            file_system_policy: file_systems().any(|spec| spec.require_tls || spec.policy.is_some()),
            access_points: file_systems().any(|spec| !spec.access_points.is_empty()),
            named_roles: roles().filter_map(|role| role.name.as_deref()).collect(),
            named_node_roles: node_roles.iter().filter_map(|role| role.name.as_deref()).collect(),
            borrowed_roles: (roles().filter_map(|role| role.arn.as_deref()).chain(passed_principals))
                .filter_map(|arn| Some(arn.split_once(":role/")?.1))
                .collect(),
            boundaries: (roles().map(|role| &role.permissions_boundary).chain([&stack.permissions_boundary]))
                .filter_map(Option::as_deref)
                .collect(),
            borrowed_file_systems: file_systems().filter_map(|spec| spec.id.as_deref()).collect(),
            kms_keys: file_systems().filter_map(|spec| spec.kms_key.as_deref()).collect(),
        }
    }
}
