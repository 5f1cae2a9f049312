//! What happens between runs: edits to the stack file, and changes made behind fitout's back.

use std::collections::BTreeMap;

use fitout_plan::kinds::{
    file_system, launch_template, mount_targets, node_group, oidc_provider, role, security_group,
};
use fitout_plan::live::*;
use fitout_plan::{AwsOp, TagEdit};
use fitout_simulation::StackFile;
use fitout_simulation::world::objects::{edit_by_hand, set};
use fitout_simulation::world::{Group, THEIRS, World};
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::{Value, json};

const READ_ONLY: &str = "arn:aws:iam::aws:policy/ReadOnlyAccess";

pub struct File(Value);

fn policy(action: &str) -> Value {
    json!({"Version": "2012-10-17", "Statement": [{"Effect": "Allow", "Action": action, "Resource": "*"}]})
}

fn node_group() -> Value {
    json!({"instanceTypes": ["m6i.large"], "scaling": {"min": 2, "max": 3}})
}

impl File {
    pub fn new() -> Self {
        Self(json!({
            "apiVersion": "fitout/v1",
            "cluster": {"name": "demo", "region": "us-east-1"},
            "nodeGroups": {"a": node_group()},
            "serviceAccounts": {"default/a": {}},
            "fileSystems": {"a": {}},
            "workloads": {"nodeTerminationHandler": {}},
        }))
    }

    pub fn load(&self) -> StackFile {
        let mut stack = self.0.clone();
        for group in stack["nodeGroups"].as_object_mut().unwrap().values_mut() {
            for (key, required) in node_group().as_object().unwrap() {
                group.as_object_mut().unwrap().entry(key).or_insert(required.clone());
            }
        }
        if stack["fileSystems"].as_object().unwrap().values().any(|it| !it["storageClass"].is_null()) {
            stack["workloads"]["efsCsi"] = json!({});
        }
        StackFile::new(stack.to_string(), &stack)
    }
}

#[derive(Clone, Debug)]
pub enum Event {
    /// A dotted key and its new value, where null removes it.
    Edit(String, Value),
    /// Which of the stack's resources, and which of the drifts that it can have.
    Drift(usize, usize),
}

fn edits() -> Vec<Event> {
    let taint = |value: &str, effect: &str| json!([{"key": "t", "value": value, "effect": effect}]);
    let mut choices = vec![
        ("tags".to_owned(), json!([null, {"team": "x"}, {"team": "y", "cost": "z"}])),
        ("workloads.nodeTerminationHandler".into(), json!([null, {}, {"asgLifecycleDraining": false}])),
        ("fileSystems.a.storageClass".into(), json!([null, {"name": "x"}, {"name": "y"}])),
    ];
    for name in ["a", "b"] {
        let each = [
            ("nodeGroups.@", json!([null, null, {}])),
            ("nodeGroups.@.instanceTypes", json!([["m6i.large"], ["c6i.large"], ["r6i.large"]])),
            ("nodeGroups.@.capacityType", json!([null, "spot"])),
            ("nodeGroups.@.scaling", json!([{"min": 0, "max": 1}, {"min": 1, "max": 5}, {"min": 4, "max": 4}])),
            ("nodeGroups.@.labels", json!([null, {"k": "x"}, {"k": "y", "l": "z"}])),
            ("nodeGroups.@.taints", json!([null, taint("x", "NoSchedule"), taint("y", "NoExecute")])),
            ("nodeGroups.@.disk", json!([null, {"size": 50}, {"size": 80}])),
            ("nodeGroups.@.role", json!([null, {"policyArns": [READ_ONLY]}])),
            ("serviceAccounts.default/@", json!([null, {}, {"create": false}, {"labels": {"k": "x"}}])),
            ("serviceAccounts.default/@.role", json!([{"policyArns": [READ_ONLY]}, {"policy": policy("s3:Get*")}])),
            ("fileSystems.@", json!([null, null, {}])),
            ("fileSystems.@.throughputMode", json!([null, "elastic"])),
            ("fileSystems.@.lifecycle", json!([null, {"infrequentAccessAfterDays": 30}])),
        ];
        choices.extend(each.map(|(key, values)| (key.replace('@', name), values)));
    }
    let mut edits = Vec::new();
    for (key, values) in choices {
        edits.extend(values.as_array().unwrap().iter().map(|value| Event::Edit(key.clone(), value.clone())));
    }
    edits
}

pub fn event() -> impl Strategy<Value = Event> {
    prop_oneof![select(edits()), (0..1000usize, 0..1000usize).prop_map(|(what, how)| Event::Drift(what, how))]
}

/// An edit that asks for a name that someone else has.
pub fn name_clash() -> impl Strategy<Value = Event> {
    (select(vec!["theirs", "theirs-too"]), 0..3).prop_map(|(name, kind)| match kind {
        0 => Event::Edit("nodeGroups.c.name".into(), name.into()),
        1 => Event::Edit("serviceAccounts.default/c.role.name".into(), name.into()),
        _ => Event::Edit(format!("serviceAccounts.default/{name}.role.name"), "app".into()),
    })
}

fn ours<T>(all: &BTreeMap<String, T>) -> impl Iterator<Item = (&String, &T)> {
    all.iter().filter(|(key, _)| !key.contains(THEIRS))
}

fn stray_tag() -> TagEdit {
    TagEdit::Set([("team".into(), "stray".into())].into())
}

/// For each of the stack's resources in AWS, what a person might do to it.
fn aws_drifts(world: &World) -> Vec<Vec<AwsOp>> {
    let mut each = Vec::new();
    each.extend(world.providers.keys().map(|arn| {
        let client_id = "sts.amazonaws.com".into();
        vec![
            AwsOp::OidcProvider(oidc_provider::Write::Delete { arn: arn.clone() }),
            AwsOp::OidcProvider(oidc_provider::Write::RemoveClientId { arn: arn.clone(), client_id }),
        ]
    }));
    each.extend(ours(&world.roles).map(|(name, live)| {
        let role = || name.clone();
        let detached = live
            .attached
            .first()
            .map(|arn| AwsOp::IamRole(role::Write::DetachPolicy { role: role(), arn: arn.clone() }));
        let drifts = [
            AwsOp::IamRole(role::Write::Delete { name: role() }),
            AwsOp::IamRole(role::Write::SetTrust { role: role(), trust: policy("sts:AssumeRole") }),
            AwsOp::IamRole(role::Write::AttachPolicy { role: role(), arn: READ_ONLY.into() }),
            AwsOp::IamRole(role::Write::PutInlinePolicy { role: role(), name: "fitout".into(), document: policy("*") }),
            role::Write::Retag { name: role(), edit: stray_tag() }.into(),
        ];
        drifts.into_iter().chain(detached).collect()
    }));
    each.extend(ours(&world.security_groups).map(|(id, live)| {
        let open = Rule::new(false, "tcp", Some(22), None, "0.0.0.0/0");
        vec![
            AwsOp::SecurityGroup(security_group::Write::Authorize { group: id.clone(), rules: [open].into() }),
            AwsOp::SecurityGroup(security_group::Write::Revoke { group: id.clone(), rules: live.rules.clone() }),
            security_group::Write::Retag { id: id.clone(), edit: stray_tag() }.into(),
        ]
    }));
    each.extend(ours(&world.templates).map(|(id, _)| {
        let version = AwsOp::LaunchTemplate(launch_template::Write::CreateVersion {
            id: id.clone(),
            description: "stray".into(),
            data: Default::default(),
        });
        vec![
            version,
            AwsOp::LaunchTemplate(launch_template::Write::Delete { id: id.clone() }),
            launch_template::Write::Retag { id: id.clone(), edit: stray_tag() }.into(),
        ]
    }));
    each.extend(ours(&world.storage).map(|(id, live)| {
        let lifecycle = Lifecycle { infrequent_access_days: Some(7), ..Lifecycle::default() };
        let mut drifts = vec![
            AwsOp::FileSystem(file_system::Write::SetLifecycle { file_system: id.clone(), lifecycle }),
            AwsOp::FileSystem(file_system::Write::SetBackup { file_system: id.clone(), enabled: !live.backup }),
        ];
        for target in &live.targets {
            let groups = ["sg-cluster".into()].into();
            drifts.push(AwsOp::MountTargets(mount_targets::Write::SetGroups {
                file_system: id.clone(),
                id: target.id.clone(),
                groups,
            }));
            drifts.push(AwsOp::MountTargets(mount_targets::Write::Delete {
                file_system: id.clone(),
                id: target.id.clone(),
            }));
        }
        drifts
    }));
    each.extend(ours(&world.groups).map(|(name, Group { live, .. })| {
        let taint = Taint { key: "t".into(), value: "stray".into(), effect: "NO_SCHEDULE".into() };
        let configs = [
            NodeGroupConfig { scaling: Some(Scaling { min: 0, max: 6, desired: Some(6) }), ..Default::default() },
            NodeGroupConfig { scaling: Some(Scaling { min: 0, max: 1, desired: Some(0) }), ..Default::default() },
            NodeGroupConfig { set_labels: [("k".into(), "stray".into())].into(), ..Default::default() },
            NodeGroupConfig { remove_labels: live.settings.labels.keys().cloned().collect(), ..Default::default() },
            NodeGroupConfig { set_taints: [taint].into(), ..Default::default() },
        ];
        let configured = configs
            .into_iter()
            .map(|config| AwsOp::NodeGroup(node_group::Write::Configure { name: name.clone(), config }));
        configured.chain([AwsOp::NodeGroup(node_group::Write::Delete { name: name.clone() })]).collect()
    }));
    each
}

fn drift_object(world: &mut World, what: usize, how: usize) {
    let is_the_stacks = |name: &str| !name.contains(THEIRS) && name != "aws-node";
    let targets: Vec<_> = world.objects.keys().filter(|it| is_the_stacks(&it.name)).cloned().collect();
    let Some(target) = targets.get(what % targets.len().max(1)) else { return };
    let (path, value): (&[&str], _) = match (target.kind, how % 3) {
        (ObjectKind::DaemonSet | ObjectKind::Deployment, 1) => (&["spec", "minReadySeconds"], json!(5)),
        (ObjectKind::DaemonSet | ObjectKind::Deployment, 2) => {
            (&["spec", "template", "spec", "serviceAccountName"], json!("stray"))
        }
        (ObjectKind::ServiceAccount, 1) => (&["metadata", "annotations", "eks.amazonaws.com/role-arn"], Value::Null),
        (ObjectKind::ClusterRole, 1) => (&["rules"], json!([])),
        (ObjectKind::StorageClass, 1) => (&["mountOptions"], json!(["stray"])),
        // The record too can be lost.
        _ => return drop(world.objects.remove(target)),
    };
    edit_by_hand(world.objects.get_mut(target).unwrap(), path, value);
}

impl Event {
    pub fn happen(&self, world: &mut World, file: &mut File) {
        match *self {
            Self::Edit(ref key, ref value) => set(&mut file.0, &Vec::from_iter(key.split('.')), value.clone()),
            Self::Drift(what, how) if what % 3 == 0 => drift_object(world, what / 3, how),
            Self::Drift(what, how) => {
                let each = aws_drifts(world);
                if let Some(drifts) = each.get(what / 3 % each.len().max(1)) {
                    // EKS turns a person away too while a group is busy.
                    let _ = world.write_aws(drifts[how % drifts.len()].clone());
                }
            }
        }
    }
}
