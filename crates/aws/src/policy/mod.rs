//! The least IAM policy with which fitout can run one stack, worked out offline.

mod needs;
mod scope;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use fitout_spec::Stack;
use serde_json::{Value, json};

use needs::Needs;
use scope::{Detail, Scope, like};

/// Characters in a managed policy, whitespace aside.
const SIZE_LIMIT: usize = 6144;

/// In a compact policy, the patterns that may stand for several actions of one statement. None
/// reaches the control plane, or a kind of resource that the statement did not reach before.
const SHORTHANDS: &[(&str, &str)] = &[
    ("List", "ec2:DescribeLaunchTemplate* ec2:DescribeSecurityGroup*"),
    ("Read", "eks:Describe* eks:List* elasticfilesystem:Describe* iam:GetRole* iam:List*RolePolicies"),
    ("Cluster", "eks:*PodIdentityAssociation"),
    ("Marked", "ec2:*LaunchTemplate* ec2:*SecurityGroup* ec2:*Tags iam:*OpenIDConnectProvider"),
    ("Marked", "eks:*AccessEntry eks:*AccessPolicy eks:*Addon eks:*Nodegroup*"),
    ("Marked", "elasticfilesystem:*MountTarget* elasticfilesystem:*AccessPoint elasticfilesystem:*Policy"),
    ("Marked", "elasticfilesystem:*FileSystem elasticfilesystem:*Resource"),
    ("BorrowedFileSystems", "elasticfilesystem:*MountTarget*"),
];

/// A policy that would be too large is made compact. If that is not enough, names become prefixes,
/// and the `Sid` of each such statement ends in `Widened`.
pub fn iam_policy(stack: &Stack, read_only: bool) -> Value {
    let needs = Needs::of(stack);
    let draft = |detail| {
        let mut draft = Draft { needs: &needs, scope: Scope { stack, detail }, statements: Vec::new() };
        draft.reads();
        if !read_only {
            draft.roles();
            draft.cluster();
            draft.marked_resources();
            draft.new_resources();
            draft.on_behalf();
        }
        draft.statements
    };
    let uncut = draft(Detail::COMPACT);
    let mut policy = Value::Null;
    for detail in Detail::descending() {
        let mut statements = draft(detail);
        for (statement, uncut) in statements.iter_mut().zip(&uncut) {
            if detail.compact && statement != uncut {
                statement["Sid"] = format!("{}Widened", statement["Sid"].as_str().unwrap_or_default()).into();
            }
        }
        policy = json!({ "Version": "2012-10-17", "Statement": statements });
        if policy.to_string().len() <= SIZE_LIMIT {
            break;
        }
    }
    policy
}

/// Actions of one service, separated by spaces, and whether the stack needs them.
type Actions<'a> = (bool, &'a str, &'a str);

const EFS: &str = "elasticfilesystem";

struct Draft<'a> {
    needs: &'a Needs<'a>,
    scope: Scope<'a>,
    statements: Vec<Value>,
}

impl Draft<'_> {
    fn allow(&mut self, sid: &str, actions: &[Actions], resources: Vec<String>, condition: Value) {
        let mut actions: BTreeSet<_> = (actions.iter().filter(|(needed, ..)| *needed))
            .flat_map(|(_, service, names)| names.split_whitespace().map(move |name| format!("{service}:{name}")))
            .collect();
        let shorthands = SHORTHANDS.iter().filter(|(statement, _)| self.scope.detail.compact && *statement == sid);
        for pattern in shorthands.flat_map(|(_, patterns)| patterns.split_whitespace()) {
            if actions.iter().filter(|action| like(pattern, action)).count() > 1 {
                actions.retain(|action| !like(pattern, action));
                actions.insert(pattern.into());
            }
        }
        let mut resources = BTreeSet::from_iter(resources);
        let wildcards: Vec<_> = resources.iter().filter(|arn| arn.ends_with("/*")).cloned().collect();
        resources.retain(|arn| !wildcards.iter().any(|wide| wide != arn && arn.starts_with(&wide[..wide.len() - 1])));
        if actions.is_empty() || resources.is_empty() {
            return;
        }
        let list = |items: BTreeSet<String>| if items.len() == 1 { json!(items.first()) } else { json!(items) };
        let mut statement =
            json!({ "Sid": sid, "Effect": "Allow", "Action": list(actions), "Resource": list(resources) });
        if !condition.is_null() {
            statement["Condition"] = condition;
        }
        self.statements.push(statement);
    }

    /// A pass looks for what has left the file too, so most reads do not depend on what it holds.
    fn reads(&mut self) {
        let (needs, scope) = (self.needs, self.scope);
        let unscopable = [
            (true, "ec2", "DescribeLaunchTemplates DescribeLaunchTemplateVersions DescribeNetworkInterfaces"),
            (true, "ec2", "DescribeRouteTables DescribeSecurityGroupRules DescribeSecurityGroups DescribeSubnets"),
            (needs.custom_image, "ec2", "DescribeImages"),
            (needs.addons, "eks", "DescribeAddonVersions"),
            (true, "iam", "ListOpenIDConnectProviders ListRoles"),
        ];
        self.allow("List", &unscopable, everything(), Value::Null);

        let actions = [
            (true, "eks", "DescribeAccessEntry DescribeAddon DescribeCluster DescribeNodegroup DescribeUpdate"),
            (true, "eks", "DescribePodIdentityAssociation ListAccessEntries ListAddons ListAssociatedAccessPolicies"),
            (true, "eks", "ListNodegroups ListPodIdentityAssociations ListUpdates"),
            (true, EFS, "DescribeAccessPoints DescribeFileSystems DescribeMountTargets"),
            (needs.own_file_systems, EFS, "DescribeBackupPolicy DescribeFileSystemPolicy"),
            (needs.own_file_systems, EFS, "DescribeLifecycleConfiguration"),
            (true, "iam", "GetOpenIDConnectProvider GetRole GetRolePolicy ListAttachedRolePolicies ListRolePolicies"),
            (true, "iam", "ListInstanceProfilesForRole SimulatePrincipalPolicy"),
            (needs.node_groups, "ssm", "GetParameter"),
        ];
        let mut resources = scope.in_cluster(&["nodegroup", "addon", "access-entry", "podidentityassociation"]);
        // IAM judges a read of a missing role by its name alone, with no path.
        resources.extend([scope.regional(EFS, "*"), scope.oidc_providers(), scope.iam("role/fitout-*")]);
        resources.extend(scope.usable_roles(needs));
        // `doctor` asks IAM about fitout's own identity, which the file may not name.
        match scope.stack.cluster.role_arn.as_ref().and_then(|arn| arn.split_once(":role/")) {
            // Without its record, a stack looks through the roles of the cluster's other stacks for its own.
            Some((_, role)) => resources.extend([scope.iam(&format!("role/{role}")), scope.iam("role/fitout/*")]),
            None => resources.extend([scope.iam("role/*"), scope.iam("user/*")]),
        }
        if needs.node_groups {
            // A group that is adopted or replaced runs on a role that only EKS can name.
            resources.push(scope.iam("role/*"));
            resources.push(scope.public_parameters());
        }
        self.allow("Read", &actions, resources, Value::Null);
    }

    fn roles(&mut self) {
        let (needs, scope) = (self.needs, self.scope);
        let granting = [
            (needs.own_roles, "iam", "AttachRolePolicy CreateRole PutRolePolicy"),
            (!needs.boundaries.is_empty(), "iam", "PutRolePermissionsBoundary"),
        ];
        let mut actions = vec![
            (true, "iam", "DeleteRole DeleteRolePolicy DetachRolePolicy"),
            (true, "iam", "RemoveRoleFromInstanceProfile"),
            (needs.own_roles, "iam", "TagRole UntagRole UpdateAssumeRolePolicy"),
        ];
        if scope.stack.permissions_boundary.is_some() {
            let bounded = json!({ "StringLike": { "iam:PermissionsBoundary": scope.policies(&needs.boundaries) } });
            self.allow("GrantWithinBoundary", &granting, scope.own_roles(needs), bounded);
        } else {
            actions.extend(granting);
            actions.push((needs.own_roles, "iam", "DeleteRolePermissionsBoundary"));
        }
        // EKS names the profiles that it makes; an adopted role may be in any.
        let profiles =
            scope.iam(if needs.named_roles.is_empty() { "instance-profile/eks-*" } else { "instance-profile/*" });
        self.allow("Roles", &actions, [scope.own_roles(needs), vec![profiles]].concat(), Value::Null);

        let passes = needs.node_groups || needs.addons || !needs.borrowed_roles.is_empty();
        let services = ["ec2.*", "eks.amazonaws.com", "pods.eks.amazonaws.com"];
        let to_services = json!({ "StringLikeIfExists": { "iam:PassedToService": services } });
        self.allow("PassRoles", &[(passes, "iam", "PassRole")], scope.usable_roles(needs), to_services);
    }

    fn cluster(&mut self) {
        let (needs, scope) = (self.needs, self.scope);
        let kinds = [
            (needs.node_groups, "nodegroup"),
            (needs.addons, "addon"),
            (needs.access_entries, "access-entry"),
            (needs.pod_identity, "podidentityassociation"),
        ];
        let kinds: Vec<_> = kinds.into_iter().filter_map(|(needed, kind)| needed.then_some(kind)).collect();
        let actions = [
            (needs.node_groups, "eks", "CreateNodegroup"),
            (needs.addons, "eks", "CreateAddon"),
            (needs.access_entries, "eks", "CreateAccessEntry"),
            // An add-on's associations are written with the caller's rights and carry no marks.
            (needs.pod_identity, "eks", "CreatePodIdentityAssociation UpdatePodIdentityAssociation"),
            (needs.pod_identity, "eks", "DeletePodIdentityAssociation"),
            (!kinds.is_empty(), "eks", "TagResource"),
        ];
        self.allow("Cluster", &actions, scope.in_cluster(&kinds), Value::Null);

        // EKS makes a node role's entry, unmarked, and it has to go or be made again with the role.
        let actions = [(true, "eks", "DeleteAccessEntry"), (needs.node_groups, "eks", "CreateAccessEntry")];
        let for_nodes = json!({ "StringEqualsIfExists": { "eks:accessEntryType": "EC2_LINUX" } });
        self.allow("NodeAccess", &actions, scope.node_entries(needs), for_nodes);
    }

    fn marked_resources(&mut self) {
        let (needs, scope) = (self.needs, self.scope);
        // Storage that left the file and is retained has to follow the stack to its new name.
        let renamed = scope.stack.former_name.is_some();
        let mounting = [
            (needs.file_systems, EFS, "CreateMountTarget ModifyMountTargetSecurityGroups"),
            (needs.access_points, EFS, "CreateAccessPoint"),
            (true, EFS, "DeleteMountTarget"),
        ];
        let actions = [
            // Removal does not depend on the file, which no longer holds what is to be pruned.
            (
                true,
                "ec2",
                "DeleteLaunchTemplate DeleteSecurityGroup RevokeSecurityGroupEgress RevokeSecurityGroupIngress",
            ),
            (true, "eks", "DeleteAccessEntry DeleteAddon DeleteNodegroup DeletePodIdentityAssociation"),
            (true, EFS, "DeleteAccessPoint DeleteFileSystem"),
            (true, "iam", "DeleteOpenIDConnectProvider"),
            (needs.node_groups || needs.addons || needs.access_entries, "eks", "UntagResource"),
            (needs.node_groups, "eks", "UpdateNodegroupConfig UpdateNodegroupVersion"),
            (needs.addons, "eks", "UpdateAddon"),
            (needs.access_entries, "eks", "AssociateAccessPolicy DisassociateAccessPolicy UpdateAccessEntry"),
            (needs.templates || needs.file_systems || renamed, "ec2", "CreateTags DeleteTags"),
            (needs.templates, "ec2", "CreateLaunchTemplateVersion"),
            (needs.file_systems, "ec2", "AuthorizeSecurityGroupEgress AuthorizeSecurityGroupIngress"),
            (needs.own_file_systems || needs.access_points || renamed, EFS, "TagResource UntagResource"),
            (needs.own_file_systems, EFS, "DeleteFileSystemPolicy PutBackupPolicy PutLifecycleConfiguration"),
            (needs.own_file_systems, EFS, "UpdateFileSystem"),
            (needs.file_system_policy, EFS, "PutFileSystemPolicy"),
            (needs.irsa, "iam", "AddClientIDToOpenIDConnectProvider RemoveClientIDFromOpenIDConnectProvider"),
            (needs.irsa, "iam", "TagOpenIDConnectProvider UntagOpenIDConnectProvider"),
        ];
        self.allow("Marked", &[&actions[..], &mounting].concat(), everything(), scope.marks("aws:ResourceTag"));
        self.allow("BorrowedFileSystems", &mounting, scope.file_systems(&needs.borrowed_file_systems), Value::Null);
    }

    fn new_resources(&mut self) {
        let (needs, scope) = (self.needs, self.scope);
        let actions = [
            (needs.templates, "ec2", "CreateLaunchTemplate"),
            (needs.file_systems, "ec2", "CreateSecurityGroup"),
            (needs.own_file_systems, EFS, "CreateFileSystem"),
            (needs.irsa, "iam", "CreateOpenIDConnectProvider"),
        ];
        self.allow("CreateMarked", &actions, everything(), scope.marks("aws:RequestTag"));
        // The VPC is a resource of the call too, and is sent no tags.
        let in_vpc = [(needs.file_systems, "ec2", "CreateSecurityGroup")];
        self.allow("InVpc", &in_vpc, vec![scope.any_owner("ec2", "vpc/*")], Value::Null);
        let creating = json!({ "Null": { "ec2:CreateAction": "false" } });
        let tagging = [(needs.node_groups || needs.file_systems, "ec2", "CreateTags")];
        self.allow("TagAtCreation", &tagging, everything(), creating);

        // Adoption, and creation where AWS checks the right to tag a resource that is not there yet.
        let kinds = [
            (needs.templates, ("ec2", "CreateTags"), scope.regional("ec2", "launch-template/*")),
            (needs.file_systems, ("ec2", "CreateTags"), scope.regional("ec2", "security-group/*")),
            (needs.own_file_systems || needs.access_points, (EFS, "TagResource"), scope.regional(EFS, "*")),
            (needs.irsa, ("iam", "TagOpenIDConnectProvider"), scope.oidc_providers()),
        ];
        let actions: Vec<_> = kinds.iter().map(|(needed, (service, name), _)| (*needed, *service, *name)).collect();
        let resources = kinds.into_iter().filter_map(|(needed, _, resource)| needed.then_some(resource)).collect();
        // No mark of another stack's, which also lets one lost mark be put back.
        let unclaimed = json!({ "StringLikeIfExists": scope.marks("aws:ResourceTag")["StringLike"] });
        self.allow("MarkUnmarked", &actions, resources, unclaimed);
    }

    /// What fitout never calls, and EKS or EFS asks of their caller.
    fn on_behalf(&mut self) {
        let (needs, scope) = (self.needs, self.scope);
        let actions = [
            (needs.node_groups, "ec2", "RunInstances"),
            (
                needs.file_systems,
                "ec2",
                "CreateNetworkInterface DeleteNetworkInterface ModifyNetworkInterfaceAttribute",
            ),
            (needs.node_groups || needs.file_systems, "iam", "CreateServiceLinkedRole"),
        ];
        let services =
            [(needs.node_groups, "eks-nodegroup"), (needs.file_systems, EFS), (needs.own_file_systems, "backup")];
        let linked = (services.into_iter().filter(|(needed, _)| *needed))
            .map(|(_, service)| scope.iam(&format!("role/aws-service-role/{service}.*")));
        self.allow("ForEksAndEfs", &actions, linked.chain([scope.any_owner("ec2", "*")]).collect(), Value::Null);

        let actions = [(true, "kms", "CreateGrant Decrypt DescribeKey GenerateDataKeyWithoutPlaintext")];
        let through_efs = json!({ "StringLike": { "kms:ViaService": "elasticfilesystem.*" } });
        self.allow("EncryptFileSystems", &actions, scope.keys(&needs.kms_keys), through_efs);
    }
}

fn everything() -> Vec<String> {
    vec!["*".into()]
}
