//! What a seed starts from: the cluster's apps and habits, and the versions of the stack file.

use fastrand::Rng;
use fitout_plan::live::Taint;
use serde_json::json;

use crate::process::StackFile;
use crate::world::{App, Fate, Limit, MINORS, Outage, Owner, Protection, SECOND, Shows, Tolerates, World, version};

const INSTANCE_TYPES: [&str; 3] = ["m6i.large", "c6i.large", "r6i.large"];

pub fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

/// One version of the stack file.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Version {
    /// The instance type of the group `main`. A change replaces it.
    main: usize,
    /// The same for the group `extra`, if the file has it.
    extra: Option<usize>,
    /// Of both groups. A change rolls them.
    disk: usize,
    /// Numbers in the names of the service account and of its role.
    account: usize,
    role: usize,
    min: usize,
    /// Whether unattended writers may replace, roll and delete.
    permissive: bool,
    /// The minor of `cluster.version`, in the seeds that have one.
    pub minor: Option<u32>,
    /// Whether unattended writers may upgrade the cluster.
    may_upgrade: bool,
    /// Whether it has `driftEvents`.
    pub has_events: bool,
}

impl Version {
    pub fn first(rng: &mut Rng) -> Self {
        let (extra, min, permissive) = (rng.bool().then_some(0), rng.usize(1..=2), rng.u8(..8) > 0);
        Self {
            main: 0,
            extra,
            disk: 50,
            account: 0,
            role: 0,
            min,
            permissive,
            minor: None,
            may_upgrade: false,
            has_events: false,
        }
    }

    /// With `cluster.version` and the add-ons.
    pub fn versioned(self, rng: &mut Rng) -> Self {
        let (permissive, may_upgrade) =
            pick(rng, &[(true, true), (true, true), (true, true), (false, true), (false, true), (true, false)]);
        Self { minor: Some(*MINORS.start()), permissive, may_upgrade, ..self }
    }

    /// By one or two minors, if the file has a version.
    pub fn raised(self, rng: &mut Rng) -> Self {
        Self { minor: self.minor.map(|minor| (minor + rng.u32(1..=2)).min(*MINORS.end())), ..self }
    }

    pub fn edited(mut self, rng: &mut Rng) -> Self {
        if self.minor.is_some_and(|minor| minor < *MINORS.end() && rng.u8(..3) == 0) {
            return self.raised(rng);
        }
        let mut other = |kind: usize| (kind + rng.usize(1..INSTANCE_TYPES.len())) % INSTANCE_TYPES.len();
        let (main, extra) = (other(self.main), Some(other(self.extra.unwrap_or(0))));
        match rng.u8(..12) {
            0..=3 => self.main = main,
            4 | 5 => (self.main, self.extra) = (main, extra),
            6 | 7 => self.disk += 10,
            8 | 9 => self.extra = self.extra.xor(extra),
            10 => self.account += 1,
            _ => self.role += 1,
        }
        if rng.u8(..4) == 0 { self.edited(rng) } else { self }
    }

    pub fn file(self) -> StackFile {
        let Self { main, extra, disk, account, role, min, permissive, minor, may_upgrade, has_events } = self;
        let group = |kind: usize, min: usize, desired: usize| {
            json!({
                "instanceTypes": [INSTANCE_TYPES[kind]],
                "scaling": {"min": min, "desired": desired, "max": 5},
                "disk": {"size": disk},
                "update": {"drainTimeout": "90s"},
            })
        };
        let allow: &[&str] = if permissive { &["nodeReplace", "nodeRoll", "delete"] } else { &[] };
        let allow = Vec::from_iter(allow.iter().copied().chain(may_upgrade.then_some("clusterUpgrade")));
        let iam_role = json!({"name": format!("role-{account}-{role}"), "policyArns": ["ReadOnlyAccess"]});
        let mut document = json!({
            "apiVersion": "fitout/v1",
            "cluster": {"name": "demo", "region": "us-east-1"},
            "nodeGroups": {"main": group(main, min, 3)},
            "serviceAccounts": {format!("default/account-{account}"): {"role": iam_role}},
            "unattended": {"allow": allow, "pruneAfter": "1m"},
        });
        if let Some(kind) = extra {
            document["nodeGroups"]["extra"] = group(kind, 1, 1);
        }
        if has_events {
            document["driftEvents"] = json!({});
        }
        let mut upgrade = String::new();
        if let Some(minor) = minor {
            document["cluster"]["version"] = version(minor).into();
            document["addons"] = json!({"kube-proxy": {}, "coredns": {}});
            upgrade = format!(", 1.{minor}, allows {}", allow.join("+"));
        }
        let (main, extra) = (INSTANCE_TYPES[main], extra.map_or("none", |kind| INSTANCE_TYPES[kind]));
        StackFile::new(format!("<main {main}, extra {extra}, disk {disk}, role-{account}-{role}{upgrade}>"), &document)
    }
}

fn app(rng: &mut Rng, namespace: &str, name: &str) -> App {
    let owner = pick(rng, &[Owner::Deployment, Owner::Deployment, Owner::StatefulSet, Owner::Custom]);
    let (wanted, lag) = (pick(rng, &[1, 2, 2, 2, 3, 4]), pick(rng, &[0, 0, 3, 10]));
    let spare_one = Protection::new(Limit::MinAvailable(wanted - 1), lag);
    let budgets = match rng.u8(..40) {
        0..=19 => Vec::new(),
        // Kubernetes needs a scale subresource for `maxUnavailable`.
        20..=26 if owner != Owner::Custom => vec![Protection::new(Limit::MaxUnavailable(1), lag)],
        20..=33 => vec![spare_one],
        34..=37 => vec![Protection::new(Limit::Operated, 0)],
        38 => vec![Protection::new(Limit::MinAvailable(wanted), lag)],
        _ => vec![spare_one.clone(), spare_one],
    };
    let selector = match rng.u8(..30) {
        0 => Some(("node.kubernetes.io/instance-type", INSTANCE_TYPES[0])),
        1..=8 => Some(("fitout/node-group", "main")),
        _ => None,
    };
    let tolerates = match rng.u8(..30) {
        0 => Tolerates::Everything,
        1..=5 => Tolerates::Dedicated,
        _ => Tolerates::Nothing,
    };
    App {
        namespace: namespace.into(),
        name: name.into(),
        owner,
        wanted,
        budgets,
        selector,
        tolerates,
        ..App::default()
    }
}

/// The first app shares its namespace with the stack's service account, and so runs as that.
pub fn apps(rng: &mut Rng) -> Vec<App> {
    let names = [("default", "web"), ("shop", "cart"), ("data", "store")];
    names[..rng.usize(1..=names.len())].iter().map(|(namespace, name)| app(rng, namespace, name)).collect()
}

/// How an update of the control plane is to go.
pub fn fate(rng: &mut Rng) -> Fate {
    let span = rng.u64(3 * SECOND..40 * SECOND);
    Fate {
        lasts: rng.u64(25..90) * SECOND,
        fails: rng.u8(..5) == 0,
        shows: pick(rng, &[Shows::Early, Shows::OnTime, Shows::Late]),
        outage: pick(rng, &[None, None, Some(Outage::Stalls(span)), Some(Outage::Refuses(span))]),
        deletes_leases: rng.u8(..3) == 0,
    }
}

/// A world with no apps yet, in which others' nodes mostly take only the pods that tolerate them.
pub fn world(rng: &mut Rng) -> World {
    let mut world = World::new(rng.u64(..));
    (world.has_autoscaler, world.released_rbac) = (rng.bool(), rng.u8(..4) == 0);
    for group in world.groups.values_mut().filter(|_| rng.u8(..5) > 0) {
        let taint = Taint { key: "dedicated".into(), value: String::new(), effect: "NO_SCHEDULE".into() };
        group.live.settings.taints.insert(taint);
    }
    world
}
