use std::collections::BTreeSet;

use fitout_spec::{AccessEntry, AccessPoint, Addon, FileSystem, Identity, NodeGroup, Role, ServiceAccount, Stack};
use serde_json::Value;

use super::{SIZE_LIMIT, like};
use crate::core::document::texts;
use crate::core::names;

fn iam_policy(stack: &Stack, read_only: bool) -> Value {
    super::iam_policy(stack, read_only).document
}

fn standard() -> Stack {
    fitout_spec::load_str("standard.yaml", include_str!("../../../../config/standard.yaml")).unwrap().stack
}

/// The standard stack, and `count` of everything else that a policy has to name.
fn large(count: usize) -> Stack {
    let mut stack = standard();
    stack.cluster.account_id = Some("111122223333".into());
    for index in 0..count {
        let id = names::hash(&[&index.to_string()], 17);
        let role = Role {
            name: Some(format!("team-{id}")),
            permissions_boundary: Some(format!("arn:aws:iam::111122223333:policy/limit-{id}")),
            ..Role::default()
        };
        let mut group = NodeGroup { role: Some(role), ..NodeGroup::default() };
        group.ami.id = Some("ami-1".into());
        (group.placement_group, group.capacity_reservation) = (Some(id.clone()), Some(Default::default()));
        stack.node_groups.insert(id.clone(), group);
        let role = Role { arn: Some(format!("arn:aws:iam::111122223333:role/apps/{id}")), ..Role::default() };
        let account = ServiceAccount { role, identity: Some(Identity::PodIdentity), ..ServiceAccount::default() };
        stack.service_accounts.insert(format!("apps/{id}"), account);
        let mut own = FileSystem { kms_key: Some(id.clone()), require_tls: true, ..FileSystem::default() };
        own.access_points.insert("data".into(), AccessPoint::default());
        stack.file_systems.insert(format!("own-{id}"), own);
        stack.file_systems.insert(id.clone(), FileSystem { id: Some(format!("fs-{id}")), ..FileSystem::default() });
        let principal_arn = format!("arn:aws:iam::111122223333:user/{id}");
        let entry = AccessEntry { principal_arn, policies: vec![Default::default()], ..AccessEntry::default() };
        stack.access_entries.insert(id.clone(), entry);
        stack.addons.insert(id, Addon::default());
    }
    stack
}

fn with_control_plane(mut stack: Stack) -> Stack {
    (stack.cluster.version, stack.cluster.deletion_protection) = (Some("1.35".into()), Some(true));
    stack
}

fn with_karpenter(mut stack: Stack) -> Stack {
    stack.workloads.karpenter = Some(Default::default());
    stack
}

/// In two regions.
fn with_drift_events(mut stack: Stack) -> Stack {
    (stack.drift_events, stack.cluster.region) = (Some(Default::default()), "ap-southeast-2".into());
    stack
}

/// The conditions of the statements that allow this; null for one without.
fn grants<'a>(policy: &'a Value, action: &str, resource: &str) -> Vec<&'a Value> {
    let covers = |patterns, text| texts(patterns).iter().any(|pattern| like(pattern, text));
    (policy["Statement"].as_array().unwrap().iter())
        .filter(|statement| covers(&statement["Action"], action) && covers(&statement["Resource"], resource))
        .map(|statement| &statement["Condition"])
        .collect()
}

/// The text of each Rust file, without its tests.
fn sources_under(path: &std::path::Path) -> Vec<String> {
    if path.is_dir() {
        return path.read_dir().unwrap().flat_map(|entry| sources_under(&entry.unwrap().path())).collect();
    }
    let text = std::fs::read_to_string(path).unwrap();
    let code = text.split("mod tests {").next().filter(|_| !path.ends_with("tests.rs"));
    code.map(String::from).into_iter().collect()
}

fn actions(policy: &Value) -> BTreeSet<&str> {
    policy["Statement"].as_array().unwrap().iter().flat_map(|statement| texts(&statement["Action"])).collect()
}

#[test]
fn the_standard_stack_fits_with_no_write_or_arn_shortened() {
    let mut stack = standard();
    stack.cluster.account_id = Some("111122223333".into());
    let policy = iam_policy(&stack, false).to_string();
    assert!(policy.len() <= SIZE_LIMIT && !policy.contains("arn:*"), "{} {policy}", policy.len());
    assert!(policy.contains("eks:DeleteNodegroup") && policy.contains("ec2:DeleteLaunchTemplate"), "{policy}");
}

#[test]
fn a_very_large_stack_fits_and_keeps_its_rights() {
    let mut stack = with_karpenter(large(300));
    stack.cluster.name = "c".repeat(100);
    stack.cluster.region = "us-isob-east-1".into();
    (stack.name, stack.former_name) = ("n".repeat(40), Some("f".repeat(40)));
    stack.permissions_boundary = Some("PowerUserAccess".into());
    let policy = iam_policy(&stack, false);
    assert!(policy.to_string().len() <= SIZE_LIMIT, "{} {policy}", policy.to_string().len());
    assert!(policy.to_string().contains("RolesWidened"));
    assert!(
        !grants(&policy, "eks:CreateAddon", "arn:aws-iso-b:eks:us-isob-east-1:1:cluster/other").contains(&&Value::Null)
    );
    for group in stack.node_groups.values().filter_map(|group| group.role.as_ref()) {
        let arn = format!("arn:aws-iso-b:iam::111122223333:role/{}", group.name.as_ref().unwrap());
        assert!(!grants(&policy, "iam:PassRole", &arn).is_empty(), "{arn}");
    }
}

#[test]
fn drift_events_fit_beside_all_else_and_only_their_own_queues_are_read() {
    let policy = iam_policy(&with_drift_events(with_karpenter(with_control_plane(large(300)))), false);
    assert!(policy.to_string().len() <= SIZE_LIMIT, "{} {policy}", policy.to_string().len());
    for region in ["ap-southeast-2", "us-east-1"] {
        let may = |name| !grants(&policy, "sqs:ReceiveMessage", &format!("arn:aws:sqs:{region}:1:{name}")).is_empty();
        assert!(may("fitout-demo-default-drift-events-x") && !may("orders"), "{policy}");
    }
}

#[test]
fn only_the_keys_of_the_control_plane_give_rights_to_it_and_on_no_other_cluster() {
    for stack in [standard(), with_karpenter(large(300))] {
        let may = |stack: &Stack, action, cluster: &str| {
            let policy = iam_policy(stack, false);
            assert!(policy.to_string().len() <= SIZE_LIMIT);
            !grants(&policy, action, &format!("arn:aws:eks:us-east-1:111122223333:cluster/{cluster}")).is_empty()
        };
        let with_keys = with_control_plane(stack.clone());
        for action in ["eks:UpdateClusterVersion", "eks:UpdateClusterConfig"] {
            assert!(
                !may(&stack, action, "demo") && may(&with_keys, action, "demo") && !may(&with_keys, action, "other")
            );
        }
        assert!(!may(&with_keys, "eks:DeleteCluster", "demo"));
    }
}

#[test]
fn many_named_roles_widen_to_what_they_share_and_leave_the_cluster_exact() {
    let mut stack = standard();
    for index in 0..200 {
        let role = Role { name: Some(format!("shop-{index:03}")), ..Role::default() };
        stack.service_accounts.insert(format!("apps/a{index}"), ServiceAccount { role, ..ServiceAccount::default() });
    }
    let policy = iam_policy(&stack, false);
    assert!(policy.to_string().len() <= SIZE_LIMIT);
    assert!(!grants(&policy, "iam:PutRolePolicy", "arn:aws:iam::1:role/shop-123").is_empty());
    assert!(grants(&policy, "iam:PutRolePolicy", "arn:aws:iam::1:role/admin").is_empty());
    assert!(!grants(&policy, "eks:CreateNodegroup", "arn:aws:eks:us-east-1:1:cluster/demo2").contains(&&Value::Null));
}

#[test]
fn every_action_that_the_provider_calls_is_in_the_policy_of_a_stack_that_uses_everything() {
    let sources = sources_under(concat!(env!("CARGO_MANIFEST_DIR"), "/../aws/src").as_ref());
    let is_action = |text: &&str| {
        let (service, name) = text.split_once(':').unwrap_or_default();
        let is_word = |word: &str| !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric());
        // The policy needs nothing of STS: a role's own trust lets fitout in. `aws:` begins a condition key.
        is_word(service) && !["sts", "aws"].contains(&service) && is_word(name) && name.starts_with(char::is_uppercase)
    };
    let called: BTreeSet<_> = sources.iter().flat_map(|source| source.split('"')).filter(is_action).collect();
    assert!(called.len() > 90, "{}", called.len());
    let policies = [large(1), with_drift_events(with_karpenter(with_control_plane(standard())))]
        .map(|stack| iam_policy(&stack, false));
    let allowed: Vec<_> = policies.iter().flat_map(actions).collect();
    let missing: Vec<_> = called.iter().filter(|action| !allowed.iter().any(|pattern| like(pattern, action))).collect();
    assert!(missing.is_empty(), "{missing:?}");
}

#[test]
fn the_read_only_policy_writes_nothing() {
    let policy = iam_policy(&large(1), true);
    assert!(actions(&policy).contains("eks:DescribeCluster"));
    for action in actions(&policy) {
        assert!([":Describe", ":Get", ":List", ":Simulate"].iter().any(|verb| action.contains(verb)), "{action}");
    }
}

#[test]
fn a_stack_gets_no_right_to_make_what_it_does_not_hold() {
    let mut stack = standard();
    stack.file_systems.clear();
    let policy = iam_policy(&stack, false);
    for action in ["elasticfilesystem:CreateFileSystem", "ec2:CreateSecurityGroup", "eks:CreateAddon", "kms:Decrypt"] {
        assert!(!actions(&policy).contains(action), "{action}");
    }
    assert!(actions(&policy).contains("elasticfilesystem:DeleteMountTarget"));
}

#[test]
fn writes_reach_only_the_stacks_roles_and_marked_resources() {
    let policy = iam_policy(&large(1), false);
    assert!(!policy.to_string().contains("Widened"), "{policy}");
    let role = |name: &str| format!("arn:aws:iam::111122223333:role/{name}");
    let borrowed = large(1).service_accounts.into_values().next().unwrap().role.arn.unwrap();
    assert!(!grants(&policy, "iam:DeleteRole", &role("fitout/us-east-1/demo/default/fitout-x")).is_empty());
    assert!(grants(&policy, "iam:DeleteRole", &role("fitout/us-east-1/demo/other/fitout-x")).is_empty());
    assert!(!grants(&policy, "iam:GetRole", &role("fitout-x")).is_empty());
    assert!(!grants(&policy, "iam:PassRole", &borrowed).is_empty());
    assert!(grants(&policy, "iam:AttachRolePolicy", &borrowed).is_empty());
    let file_system = "arn:aws:elasticfilesystem:us-east-1:111122223333:file-system/fs-1";
    let [condition] = grants(&policy, "elasticfilesystem:DeleteFileSystem", file_system)[..] else { panic!() };
    let cluster = condition["StringLike"]["aws:ResourceTag/fitout:cluster"].as_str().unwrap();
    assert!(cluster.ends_with(":cluster/demo"), "{cluster}");
    for action in ["eks:DeleteCluster", "eks:UpdateClusterConfig"] {
        assert!(grants(&policy, action, "arn:aws:eks:us-east-1:111122223333:cluster/demo").is_empty());
    }
}

#[test]
fn a_stack_boundary_is_required_of_every_role_and_cannot_be_removed() {
    const BOUNDARY: &str = "arn:aws:iam::111122223333:policy/limit";
    let policy = iam_policy(&Stack { permissions_boundary: Some(BOUNDARY.into()), ..standard() }, false);
    assert!(!actions(&policy).contains("iam:DeleteRolePermissionsBoundary"));
    for action in ["iam:CreateRole", "iam:PutRolePolicy", "iam:AttachRolePolicy", "iam:PutRolePermissionsBoundary"] {
        let role = "arn:aws:iam::111122223333:role/fitout/us-east-1/demo/default/fitout-x";
        let [condition] = grants(&policy, action, role)[..] else { panic!("{action}") };
        assert_eq!(texts(&condition["StringLike"]["iam:PermissionsBoundary"]), [BOUNDARY]);
    }
}

/// `doctor` fails without any other action, and the policy that 0.1.0 printed has neither of these.
#[test]
fn a_lookup_is_optional_unless_a_printed_statement_needs_its_action() {
    let mut stack = standard();
    stack.addons.insert("coredns".into(), Addon::default());
    let optional = super::only_for_checks(&stack);
    assert!(optional.contains("kms:DescribeKey") && optional.contains("eks:DescribeAddonConfiguration"));

    stack.file_systems.values_mut().for_each(|it| it.kms_key = Some("alias/files".into()));
    assert!(!super::only_for_checks(&stack).contains("kms:DescribeKey"));
}

#[test]
fn queues_and_rules_are_written_only_by_name_and_a_file_without_them_needs_no_right_to_them() {
    let mut stack = with_karpenter(standard());
    stack.workloads.karpenter.as_mut().unwrap().queue.rules.insert("health".into(), "adopted".into());
    let (policy, rule) = (iam_policy(&stack, false), |name| format!("arn:aws:events:us-east-1:1:rule/{name}"));
    for (name, may) in [("fitout-demo-default-karpenter-x", true), ("adopted", true), ("fitout-demo-other-x", false)] {
        assert_eq!(!grants(&policy, "events:PutRule", &rule(name)).is_empty(), may, "{name}");
    }
    assert!(!grants(&policy, "events:DeleteRule", &rule("other")).contains(&&Value::Null));
    assert!(!super::only_for_checks(&stack).contains("sqs:DeleteQueue"));

    let (without, optional) = (iam_policy(&standard(), false), super::only_for_checks(&standard()));
    let is_new = |action: &&str| ["sqs:", "events:", "tag:"].iter().any(|service| action.starts_with(service));
    let new: Vec<_> = actions(&without).into_iter().filter(is_new).collect();
    assert!(new.contains(&"sqs:DeleteQueue") && new.iter().all(|action| optional.contains(*action)), "{new:?}");
}
