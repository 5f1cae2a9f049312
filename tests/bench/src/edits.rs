//! Hand edits in AWS, one for each role, file system, security group and node group.

use fitout_sandbox::{Cluster, Sandbox};
use serde_json::{Value, json};

use crate::rig::{items, text};

const ADMINISTRATOR: &str = "arn:aws:iam::aws:policy/AdministratorAccess";

pub struct Edit {
    service: &'static str,
    pub action: &'static str,
    pub params: Value,
    /// The call of the same service that undoes it.
    pub undone_by: &'static str,
    /// The call that reads what it changes, its parameters, and the place in the result.
    shown_by: (&'static str, Value, &'static str),
}

impl Edit {
    pub fn make(&self, sandbox: &Sandbox) {
        sandbox.aws_by("Admin/alice", &Cluster::demo(), self.service, self.action, self.params.clone());
    }

    /// The setting as it is now.
    pub fn read(&self, sandbox: &Sandbox) -> Option<Value> {
        let (action, params, pointer) = &self.shown_by;
        sandbox.aws(self.service, action, params.clone()).pointer(pointer).cloned()
    }
}

/// The kinds take turns, so that a short run meets each.
pub fn all(sandbox: &Sandbox) -> Vec<Edit> {
    let kinds = [roles(sandbox), file_systems(sandbox), security_groups(sandbox), node_groups(sandbox)];
    let mut edits: Vec<_> = kinds.into_iter().flat_map(|edits| edits.into_iter().enumerate()).collect();
    edits.sort_by_key(|(place, _)| *place);
    edits.into_iter().map(|(_, edit)| edit).collect()
}

fn roles(sandbox: &Sandbox) -> Vec<Edit> {
    let edit = |role: &Value| Edit {
        service: "iam",
        action: "AttachRolePolicy",
        params: json!({ "RoleName": role["RoleName"], "PolicyArn": ADMINISTRATOR }),
        undone_by: "DetachRolePolicy",
        shown_by: ("ListAttachedRolePolicies", json!({ "RoleName": role["RoleName"] }), "/AttachedPolicies"),
    };
    let roles = sandbox.aws("iam", "ListRoles", json!({}));
    items(&roles["Roles"]).iter().filter(|role| text(&role["Path"]).starts_with("/fitout/")).map(edit).collect()
}

fn file_systems(sandbox: &Sandbox) -> Vec<Edit> {
    let edit = |it: &Value| Edit {
        service: "efs",
        action: "PutLifecycleConfiguration",
        params: json!({ "FileSystemId": it["FileSystemId"], "LifecyclePolicies": [] }),
        undone_by: "PutLifecycleConfiguration",
        shown_by: (
            "DescribeLifecycleConfiguration",
            json!({ "FileSystemId": it["FileSystemId"] }),
            "/LifecyclePolicies",
        ),
    };
    items(&sandbox.aws("efs", "DescribeFileSystems", json!({}))["FileSystems"]).iter().map(edit).collect()
}

fn security_groups(sandbox: &Sandbox) -> Vec<Edit> {
    let ssh = json!({ "IpProtocol": "tcp", "FromPort": 22, "ToPort": 22, "IpRanges": [{ "CidrIp": "0.0.0.0/0" }] });
    let edit = |it: &Value| Edit {
        service: "ec2",
        action: "AuthorizeSecurityGroupIngress",
        params: json!({ "GroupId": it["GroupId"], "IpPermissions": [ssh] }),
        undone_by: "RevokeSecurityGroupIngress",
        shown_by: ("DescribeSecurityGroups", json!({ "GroupIds": [it["GroupId"]] }), "/SecurityGroups/0/IpPermissions"),
    };
    let groups = sandbox.aws("ec2", "DescribeSecurityGroups", json!({}));
    items(&groups["SecurityGroups"]).iter().filter(|it| it["IpPermissions"][0]["FromPort"] == 2049).map(edit).collect()
}

fn node_groups(sandbox: &Sandbox) -> Vec<Edit> {
    let edit = |name: &Value| Edit {
        service: "eks",
        action: "UpdateNodegroupConfig",
        params: json!({ "clusterName": "demo", "nodegroupName": name, "scalingConfig": { "maxSize": 99 } }),
        undone_by: "UpdateNodegroupConfig",
        shown_by: (
            "DescribeNodegroup",
            json!({ "clusterName": "demo", "nodegroupName": name }),
            "/nodegroup/scalingConfig",
        ),
    };
    let groups = sandbox.aws("eks", "ListNodegroups", json!({ "clusterName": "demo" }));
    items(&groups["nodegroups"]).iter().map(edit).collect()
}
