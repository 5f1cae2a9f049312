//! What exists in the sandbox, without the names and ids that differ from tool to tool and from run to run.

use anyhow::{Result, ensure};
use fitout_sandbox::Sandbox;
use serde_json::{Value, json};

use crate::rig::{Stack, items, text};

const MISSING: &str = "is missing";

/// One line for each resource, sorted.
#[derive(PartialEq)]
pub struct Census(Vec<String>);

impl Census {
    pub fn take(sandbox: &Sandbox, stack: &Stack) -> Self {
        let mut lines =
            [roles(sandbox), node_groups(sandbox), storage(sandbox), in_eks(sandbox), queues(sandbox)].concat();
        let of_both = stack.objects.iter().filter(|object| both_tools_keep(object));
        lines.extend(of_both.map(|object| kubernetes_object(sandbox, object)));
        lines.sort();
        Self(lines)
    }

    /// Fails if one of the stack's objects was not found.
    pub fn expect_complete(&self) -> Result<()> {
        let missing: Vec<_> = self.0.iter().filter(|line| line.ends_with(MISSING)).collect();
        ensure!(missing.is_empty(), "the stack is not complete: {missing:#?}");
        Ok(())
    }

    /// The resources that `other` lacks, or has in another form.
    pub fn changed_in(&self, other: &Self) -> Vec<&str> {
        let mut unmatched: Vec<_> = other.0.iter().collect();
        let mut lacks =
            |line: &&String| unmatched.iter().position(|it| it == line).map(|at| unmatched.remove(at)).is_none();
        self.0.iter().filter(&mut lacks).map(String::as_str).collect()
    }

    pub fn expect(&self, found: &Self, after: &str) -> Result<()> {
        let (missing, extra) = (self.changed_in(found).join("\n"), found.changed_in(self).join("\n"));
        ensure!(self == found, "the resources differ after {after}.\nMissing:\n{missing}\nUnexpected:\n{extra}");
        Ok(())
    }
}

/// A chart's hooks come and go, and only fitout keeps generated values in a Secret.
fn both_tools_keep(object: &Value) -> bool {
    let metadata = &object["metadata"];
    metadata["annotations"]["helm.sh/hook"].is_null() && !text(&metadata["name"]).starts_with("fitout-generated-")
}

fn line(kind: &str, resource: &Value, pointers: &[&str]) -> String {
    format!("{kind} {}", Value::from_iter(pointers.iter().map(|pointer| resource.pointer(pointer).cloned())))
}

fn roles(sandbox: &Sandbox) -> Vec<String> {
    let role = |role: &Value| {
        let attached = sandbox.aws("iam", "ListAttachedRolePolicies", json!({ "RoleName": role["RoleName"] }));
        let mut policies: Vec<_> =
            items(&attached["AttachedPolicies"]).iter().map(|it| text(&it["PolicyArn"])).collect();
        policies.sort();
        let inline = sandbox.aws("iam", "ListRolePolicies", json!({ "RoleName": role["RoleName"] }));
        format!("role {policies:?} and {} inline", items(&inline["PolicyNames"]).len())
    };
    let providers = sandbox.aws("iam", "ListOpenIDConnectProviders", json!({}));
    let providers = format!("{} identity providers", items(&providers["OpenIDConnectProviderList"]).len());
    items(&sandbox.aws("iam", "ListRoles", json!({}))["Roles"]).iter().map(role).chain([providers]).collect()
}

fn node_groups(sandbox: &Sandbox) -> Vec<String> {
    let group = |name: &Value| {
        let found = sandbox.aws("eks", "DescribeNodegroup", json!({ "clusterName": "demo", "nodegroupName": name }));
        let (group, template) = (&found["nodegroup"], &found["nodegroup"]["launchTemplate"]);
        let version = json!({ "LaunchTemplateId": template["id"], "Versions": [template["version"]] });
        let versions = sandbox.aws("ec2", "DescribeLaunchTemplateVersions", version);
        let data = &versions["LaunchTemplateVersions"][0]["LaunchTemplateData"];
        let settings =
            ["/status", "/capacityType", "/instanceTypes", "/scalingConfig", "/labels/workload", "/taints/0"];
        let disk = ["/VolumeSize", "/VolumeType", "/Encrypted"];
        [
            line("node group", group, &settings),
            line("disk", &data["BlockDeviceMappings"][0]["Ebs"], &disk),
            line("metadata", &data["MetadataOptions"], &["/HttpTokens", "/HttpPutResponseHopLimit"]),
        ]
        .join(", ")
    };
    items(&sandbox.aws("eks", "ListNodegroups", json!({ "clusterName": "demo" }))["nodegroups"])
        .iter()
        .map(group)
        .collect()
}

fn in_eks(sandbox: &Sandbox) -> Vec<String> {
    let list = |action, key: &str| items(&sandbox.aws("eks", action, json!({ "clusterName": "demo" }))[key]).to_vec();
    let mut lines = vec![format!("{} access entries", list("ListAccessEntries", "accessEntries").len())];
    for name in list("ListAddons", "addons") {
        let found = sandbox.aws("eks", "DescribeAddon", json!({ "clusterName": "demo", "addonName": name }));
        lines.push(line("add-on", &found["addon"], &["/addonName", "/addonVersion", "/status"]));
    }
    for association in list("ListPodIdentityAssociations", "associations") {
        lines.push(line("association", &association, &["/namespace", "/serviceAccount"]));
    }
    lines
}

fn queues(sandbox: &Sandbox) -> Vec<String> {
    let mut lines = vec![format!("{} queues", items(&sandbox.aws("sqs", "ListQueues", json!({}))["QueueUrls"]).len())];
    for rule in items(&sandbox.aws("events", "ListRules", json!({}))["Rules"]) {
        let targets = sandbox.aws("events", "ListTargetsByRule", json!({ "Rule": rule["Name"] }));
        lines.push(format!("{} with {} targets", line("rule", rule, &["/State"]), items(&targets["Targets"]).len()));
    }
    lines
}

fn storage(sandbox: &Sandbox) -> Vec<String> {
    let mut lines = Vec::new();
    for file_system in items(&sandbox.aws("efs", "DescribeFileSystems", json!({}))["FileSystems"]) {
        let id = json!({ "FileSystemId": file_system["FileSystemId"] });
        let lifecycle = sandbox.aws("efs", "DescribeLifecycleConfiguration", id.clone());
        let settings = line("file system", file_system, &["/LifeCycleState", "/Encrypted", "/ThroughputMode"]);
        let backup = sandbox.try_aws("efs", "DescribeBackupPolicy", id.clone()).ok();
        let has_policy = sandbox.try_aws("efs", "DescribeFileSystemPolicy", id.clone()).is_ok();
        lines.push(format!("{settings} {}", json!([lifecycle["LifecyclePolicies"], backup, has_policy])));
        for target in items(&sandbox.aws("efs", "DescribeMountTargets", id)["MountTargets"]) {
            lines.push(line("mount target", target, &["/LifeCycleState", "/AvailabilityZoneName"]));
        }
    }
    for group in items(&sandbox.aws("ec2", "DescribeSecurityGroups", json!({}))["SecurityGroups"]) {
        lines.push(line("security group", group, &["/IpPermissions/0/FromPort", "/IpPermissions/1"]));
    }
    lines
}

fn kubernetes_object(sandbox: &Sandbox, wanted: &Value) -> String {
    let (version, kind, metadata) = (text(&wanted["apiVersion"]), text(&wanted["kind"]), &wanted["metadata"]);
    let root = if version == "v1" { "api" } else { "apis" };
    let namespace = metadata["namespace"].as_str().map(|name| format!("/namespaces/{name}")).unwrap_or_default();
    let plural = match kind.to_lowercase() {
        kind if kind.ends_with("ss") => kind + "es",
        kind if kind.ends_with('s') => kind,
        kind if kind.ends_with("cy") => format!("{}ies", kind.trim_end_matches('y')),
        kind => kind + "s",
    };
    let path = format!("/{root}/{version}{namespace}/{plural}/{}", text(&metadata["name"]));
    let Some(live) = sandbox.kube_get(&path) else { return format!("{path} {MISSING}") };
    let images: Vec<_> =
        items(&live["spec"]["template"]["spec"]["containers"]).iter().map(|it| text(&it["image"])).collect();
    let settings = line(&path, &live, &["/roleRef", "/provisioner", "/spec/selector"]);
    format!("{settings} {images:?}, {} rules", items(&live["rules"]).len())
}
