//! An account and a cluster in memory. Its controllers act once a second, and share no logic with fitout.

mod addons;
mod apps;
mod aws;
mod budgets;
mod calls;
mod control_plane;
mod events;
mod groups;
mod nodes;
pub mod objects;
mod reads;
mod scheduler;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::sync::Arc;

use fitout_engine::Watched;
use fitout_plan::kinds::node_group;
use fitout_plan::live::*;
use fitout_plan::{AwsOp, Fault, FaultKind, marks};
use futures::channel::mpsc::UnboundedSender;
use jiff::Timestamp;
use serde_json::{Value, json};

pub use self::addons::{Addon, KUBE_PROXY};
pub use self::apps::{App, Blow, Owner, Replica, Tolerates, Trouble};
pub use self::budgets::{Limit, Protection};
pub use self::calls::{IAM_REGION, service_of};
pub use self::control_plane::{ControlPlane, Fate, MINORS, Outage, Shows, minor_of, version};
pub use self::events::{Delivery, SharedTrail};
pub use self::groups::Group;
pub use self::nodes::Machine;

/// A span of simulated time, or the time since the run began.
pub type Millis = u64;
pub const SECOND: Millis = 1000;
pub const MINUTE: Millis = 60 * SECOND;

/// 2026-01-05T12:00:00Z.
const EPOCH: Millis = 1_767_614_400 * SECOND;
/// No timer of the world is longer, so it skips ahead once nothing has happened for this long.
pub const RESTS_AFTER: Millis = 45 * SECOND;

/// In the name or id of everything that is not the stack's, and of nothing else.
pub const THEIRS: &str = "theirs";

/// Where a world's cluster is.
#[derive(Clone)]
pub struct Place {
    pub account: String,
    pub region: String,
    pub cluster: String,
}

impl Default for Place {
    fn default() -> Self {
        Self { account: "123456789012".into(), region: "us-east-1".into(), cluster: "demo".into() }
    }
}

impl Place {
    fn arn(&self, service: &str, resource: impl Display) -> String {
        let region = if service == "iam" { "" } else { &self.region };
        format!("arn:aws:{service}:{region}:{}:{resource}", self.account)
    }

    fn cluster_arn(&self) -> String {
        self.arn("eks", format_args!("cluster/{}", self.cluster))
    }

    pub fn user(&self, name: &str) -> String {
        self.arn("iam", format_args!("user/{name}"))
    }
}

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
    pub now: Millis,
    pub rng: fastrand::Rng,
    pub trace: Vec<String>,

    pub place: Place,
    pub trail: SharedTrail,
    /// Those of the stacks in a fleet, which EFS lists for each of them.
    pub file_systems_in_account: Arc<Vec<FileSystem>>,
    pub providers: BTreeMap<String, OidcProvider>,
    pub roles: BTreeMap<String, Role>,
    pub security_groups: BTreeMap<String, SecurityGroup>,
    pub templates: BTreeMap<String, (LaunchTemplate, Vec<TemplateVersion>)>,
    pub storage: BTreeMap<String, Storage>,
    pub control_plane: ControlPlane,
    pub groups: BTreeMap<String, Group>,
    pub addons: BTreeMap<String, Addon>,

    pub nodes: BTreeMap<String, Machine>,
    pub apps: Vec<App>,
    pub pods: Vec<Replica>,
    pub objects: BTreeMap<ObjectRef, Value>,
    pub leases: BTreeMap<String, Value>,
    /// As they were when an update of the control plane last deleted them.
    pub deleted_leases: BTreeMap<String, Value>,
    pub watchers: Vec<(Vec<ObjectKind>, UnboundedSender<Watched>)>,
    pub has_autoscaler: bool,
    /// fitout has only the rights of the released `rbac.yaml`: no StatefulSets, scale subresources or events.
    pub released_rbac: bool,

    stirred: Millis,
    ids: u64,
}

fn conflict(message: impl Into<String>) -> Fault {
    Fault::new(FaultKind::Conflict, message)
}

pub fn timestamp(time: Millis) -> Timestamp {
    Timestamp::from_millisecond((EPOCH + time) as i64).expect("a run is short")
}

impl World {
    pub fn new(seed: u64) -> Self {
        Self::at(Place::default(), seed)
    }

    /// With one of each kind that was made by hand, and one that is another stack's.
    pub fn at(place: Place, seed: u64) -> Self {
        let mut world = Self { place: place.clone(), rng: fastrand::Rng::with_seed(seed), ..Self::default() };
        let cluster_arn = place.cluster_arn();
        let marked = [(marks::CLUSTER, &*cluster_arn), (marks::STACK, "other"), (marks::NAME, "a")];
        for (name, tags, labels) in [
            ("theirs", Tags::new(), json!({})),
            (
                "theirs-too",
                marked.map(|(key, value)| (key.into(), value.into())).into(),
                json!({"fitout/stack": "other"}),
            ),
        ] {
            let (id, name, tags) = (|kind: &str| format!("{kind}-{name}"), || name.to_owned(), || tags.clone());
            let arn = place.arn("iam", format!("role/fitout/{}/{}/default/{}", place.region, place.cluster, name()));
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
            world
                .write_aws(AwsOp::NodeGroup(node_group::Write::Create { settings, new_role: false }))
                .expect("the name is free");
            let metadata = json!({"namespace": "default", "name": name(), "uid": name(), "labels": labels});
            let account = json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata});
            world.objects.insert(ObjectRef::of(ObjectKind::ServiceAccount, &account), account);
        }
        let metadata = json!({"namespace": "kube-system", "name": "aws-node", "uid": "aws-node"});
        let cni = json!({"apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": metadata});
        world.objects.insert(ObjectRef::of(ObjectKind::DaemonSet, &cni), cni);
        world
    }

    /// Makes it one of several with this trail. Its number keeps its ids apart from theirs, and their file
    /// systems take the place of the other owners'.
    pub fn share_account(&mut self, trail: SharedTrail, number: usize) {
        (self.trail, self.ids) = (trail, (number as u64) << 32);
        self.storage.clear();
    }

    pub fn timestamp(&self) -> Timestamp {
        timestamp(self.now)
    }

    fn new_id(&mut self, kind: &str) -> String {
        self.ids += 1;
        format!("{kind}-{}", self.ids)
    }

    /// One that begins now, with its only parameter.
    fn new_update(&mut self, kind: &str, param: &str, value: String) -> Update {
        let (id, created_at, params) = (self.new_id("update"), self.timestamp(), [(param.into(), value)].into());
        Update { id, kind: kind.into(), status: "InProgress".into(), created_at, params, errors: Vec::new() }
    }

    /// Adds a line to the trace that a failure prints.
    pub fn log(&mut self, who: &str, what: impl Display) {
        let (minutes, rest) = (self.now / MINUTE, self.now % MINUTE);
        self.trace.push(format!("{minutes:3}:{:02}.{:03} {who:<10} {what}", rest / SECOND, rest % SECOND));
    }

    /// Wakes the controllers.
    pub fn stir(&mut self) {
        self.stirred = self.now;
    }

    fn happens(&mut self, who: &str, what: impl Display) {
        self.stir();
        self.log(who, what);
    }

    /// Moves the time towards `target`. True if it stopped on the way to let the controllers act.
    pub fn step_towards(&mut self, target: Millis) -> bool {
        let next = (self.now / SECOND + 1) * SECOND;
        if next > target || next > self.stirred + RESTS_AFTER {
            self.now = target;
            return false;
        }
        self.now = next;
        self.run_control_plane();
        self.run_addons();
        self.run_groups();
        self.run_nodes();
        self.run_apps();
        self.schedule();
        self.autoscale();
        self.run_budgets();
        true
    }
}
