//! An account and a cluster in memory, in which every write takes effect at once.

use std::collections::{BTreeMap, BTreeSet};

use fitout_plan::live::*;
use fitout_plan::{Answer, AwsOp, KubeOp, Op, Query, Receipt, marks};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

pub const CLUSTER: &str = "arn:aws:eks:us-east-1:123456789012:cluster/demo";
pub const IAM: &str = "arn:aws:iam::123456789012";
/// In the name or id of everything that is not the stack's, and of nothing else.
pub const THEIRS: &str = "theirs";

#[derive(Default)]
pub struct Storage {
    pub live: FileSystem,
    pub lifecycle: Lifecycle,
    pub backup: bool,
    pub policy: Option<Value>,
    pub targets: Vec<MountTarget>,
}

#[derive(Default)]
pub struct World {
    pub now: Timestamp,
    pub providers: BTreeMap<String, OidcProvider>,
    pub roles: BTreeMap<String, Role>,
    pub security_groups: BTreeMap<String, SecurityGroup>,
    pub templates: BTreeMap<String, (LaunchTemplate, Vec<TemplateVersion>)>,
    pub storage: BTreeMap<String, Storage>,
    pub groups: BTreeMap<String, (NodeGroup, Vec<Update>)>,
    pub nodes: BTreeMap<String, Node>,
    pub objects: BTreeMap<ObjectRef, Value>,
}

impl World {
    /// With one of each kind that was made by hand, and one that is another stack's.
    pub fn new() -> Self {
        let mut world = Self { now: "2026-01-05T12:00:00Z".parse().unwrap(), ..Self::default() };
        let marked = [(marks::CLUSTER, CLUSTER), (marks::STACK, "other"), (marks::NAME, "a")];
        for (name, tags, labels) in [
            ("theirs", Tags::new(), json!({})),
            (
                "theirs-too",
                marked.map(|(key, value)| (key.into(), value.into())).into(),
                json!({"fitout/stack": "other"}),
            ),
        ] {
            let (id, name, tags) = (|kind: &str| format!("{kind}-{name}"), || name.to_owned(), || tags.clone());
            let arn = format!("{IAM}:role/fitout/us-east-1/demo/default/{}", name());
            world.roles.insert(name(), Role { name: name(), arn: arn.clone(), tags: tags(), ..Role::default() });
            let group = SecurityGroup {
                id: id("sg"),
                name: name(),
                vpc_id: "vpc-1".into(),
                tags: tags(),
                rules: BTreeSet::new(),
            };
            world.security_groups.insert(id("sg"), group);
            world.templates.insert(id("lt"), (LaunchTemplate { id: id("lt"), name: name(), tags: tags() }, Vec::new()));
            let live = FileSystem { id: id("fs"), state: "available".into(), tags: tags(), ..FileSystem::default() };
            world.storage.insert(id("fs"), Storage { live, ..Storage::default() });
            let scaling = Scaling { min: 1, max: 1, desired: Some(1) };
            let settings =
                NodeGroupSettings { name: name(), role_arn: arn, scaling, tags: tags(), ..Default::default() };
            world.perform(AwsOp::CreateNodeGroup { settings, new_role: false }.into());
            let metadata = json!({"namespace": "default", "name": name(), "uid": name(), "labels": labels});
            let account = json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata});
            world.objects.insert(ObjectRef::of(ObjectKind::ServiceAccount, &account), account);
        }
        world
    }

    pub fn tick(&mut self) {
        self.now += SignedDuration::from_secs(1);
    }

    /// No two writes get the same.
    pub fn new_id(&self, kind: &str) -> String {
        format!("{kind}-{:x}", self.now.as_second())
    }

    pub fn read(&self, query: &Query) -> Answer {
        match query {
            Query::Aws(query) => self.read_aws(query),
            Query::Kube(query) => self.read_kube(query),
        }
    }

    pub fn perform(&mut self, op: Op) -> Receipt {
        self.tick();
        match op {
            Op::Aws(op) => self.write_aws(op),
            Op::Kube(op) => {
                self.write_kube(op);
                None
            }
        }
    }

    /// What fitout must never do, although a person might.
    pub fn check(&self, op: &Op) {
        let harm = match op {
            Op::Aws(AwsOp::DeleteFileSystem { .. }) => true,
            Op::Aws(AwsOp::DeleteRole { name }) => {
                let role = &self.roles[name];
                let in_use = self.groups.values().any(|(group, _)| group.settings.role_arn == role.arn);
                in_use || !role.attached.is_empty() || !role.inline.is_empty()
            }
            Op::Aws(AwsOp::DeleteTemplate { id }) => {
                self.groups.values().flat_map(|(group, _)| &group.settings.template).any(|used| used.id == *id)
            }
            Op::Aws(AwsOp::DeleteSecurityGroup { id }) => !self.interfaces_in(id).is_empty(),
            _ => false,
        };
        assert!(!harm, "{op:?} loses data, or removes what is in use");
        let written = match op {
            // These two may mention a name in the file without touching what has that name.
            Op::Aws(AwsOp::CreateRole { name, .. }) => name.clone(),
            Op::Kube(KubeOp::PatchRecord { target, .. }) => target.to_string(),
            _ => format!("{op:?}"),
        };
        assert!(!written.contains(THEIRS), "{op:?} touches what is not the stack's");
    }
}
