//! Kubernetes objects of any kind.

mod fields;
mod path;
mod readiness;

use std::sync::Arc;

use fitout_workloads::{EFS_NODE_DAEMON_SET, Owner};
use serde_json::{Value, json};

use self::fields::Departures;
use self::path::Path;
use super::access_point::AccessPoint;
use super::file_system::FileSystem;
use super::role::RoleRef;
use crate::change::{Action, Assessment, Cost, Difference, Health, Shown, Wait};
use crate::live::{ObjectKind, ObjectRef, Sensitive};
use crate::marks::{self, Stranger};
use crate::names;
use crate::op::KubeOp;
use crate::query::KubeQuery;
use crate::record::Claim;
use crate::resource::{Context, Edge, Resource};
use crate::view::{Known, refuse};

/// Stands for a value that only AWS knows.
pub const UNKNOWN: &str = "(known after apply)";

/// Another resource's output.
pub enum Input {
    RoleArn(RoleRef),
    FileSystemId(Arc<FileSystem>),
    VolumeHandle(Arc<AccessPoint>),
}

pub struct Object {
    pub target: ObjectRef,
    pub manifest: Value,
    /// By the JSON pointer at which each goes.
    pub inputs: Vec<(String, Input)>,
    pub owner: Owner,
    pub after: Vec<Edge>,
    /// It needs the snapshot CRDs, and nothing in the stack brings them.
    pub needs_snapshot_crds: bool,
}

/// The value of the label that says which part of the stack an object belongs to.
pub fn part(owner: &Owner) -> String {
    match owner {
        Owner::EbsCsi => "ebs-csi".into(),
        Owner::EfsCsi => "efs-csi".into(),
        Owner::NodeTerminationHandler => "node-termination-handler".into(),
        Owner::FileSystem(name) => file_system_part(name),
        Owner::ServiceAccount(_) => "service-account".into(),
    }
}

pub fn file_system_part(name: &str) -> String {
    if name.len() <= 60 { format!("fs-{name}") } else { format!("fs-{}", names::hash(&[name], 16)) }
}

/// The stack's own object, or else whatever has its name.
pub fn find<'a>(cx: &Context<'a>, target: &ObjectRef) -> Known<Option<&'a Value>> {
    let listed = cx.view.objects(target.kind, cx.site.selector())?;
    match listed.iter().find(|object| ObjectRef::of(target.kind, object) == *target) {
        Some(object) => Ok(Some(object)),
        None => Ok(cx.view.object(target.clone())?.as_ref()),
    }
}

pub fn uid(object: &Value) -> String {
    object["metadata"]["uid"].as_str().unwrap_or_default().into()
}

pub fn until_gone(cx: &Context, target: &ObjectRef) -> Wait {
    let poll = [
        KubeQuery::Objects { kind: target.kind, selector: cx.site.selector() },
        KubeQuery::Object { target: target.clone() },
    ];
    Wait::new(format!("{target} is terminating"), poll)
}

fn is_immutable(kind: ObjectKind, path: &Path) -> bool {
    let fields: &[&str] = match kind {
        ObjectKind::StorageClass => &["provisioner", "parameters", "reclaimPolicy", "volumeBindingMode"],
        ObjectKind::ClusterRoleBinding | ObjectKind::RoleBinding => &["roleRef"],
        ObjectKind::CSIDriver => &["attachRequired", "volumeLifecycleModes"],
        ObjectKind::PersistentVolume => &["csi", "volumeMode"],
        _ => &[],
    };
    !path.passes("metadata") && fields.iter().any(|field| path.passes(field))
}

/// What a person put in a pod's environment may be a secret, and a whole container is too long to read.
fn shown(path: &Path, value: &Value) -> Shown {
    match value {
        Value::String(text) if text == UNKNOWN => Shown::Unknown,
        Value::Null => Shown::Absent,
        Value::String(text) if text.parse::<bool>().is_ok() || text.parse::<i16>().is_ok() => Shown::of(text),
        _ if path.passes("env") => Shown::Secret(Sensitive(value.to_string())),
        Value::Object(container) if container.contains_key("image") => {
            Shown::of(json!({ "image": container["image"] }))
        }
        Value::Array(containers) if path.last_field().ends_with("ontainers") => Shown::of(
            containers.iter().map(|it| json!({ "name": it["name"], "image": it["image"] })).collect::<Vec<_>>(),
        ),
        _ => Shown::of(value),
    }
}

impl Object {
    /// The manifest with its inputs and fitout's marks.
    pub fn filled(&self, stack: &str, values: &[String]) -> Value {
        let mut object = self.manifest.clone();
        for ((pointer, _), value) in self.inputs.iter().zip(values) {
            if let Some((parent, key)) = pointer.rsplit_once('/')
                && let Some(parent) = object.pointer_mut(parent)
            {
                parent[key.replace("~1", "/").replace("~0", "~")] = value.as_str().into();
            }
        }
        let stamp = names::hash(&[&object.to_string()], 16);
        let metadata = &mut object["metadata"];
        metadata["annotations"][marks::STAMP] = stamp.into();
        metadata["labels"][marks::MANAGED_BY_LABEL] = marks::MANAGER.into();
        metadata["labels"][marks::STACK_LABEL] = stack.into();
        metadata["labels"][marks::PART_LABEL] = part(&self.owner).into();
        object
    }

    fn values(&self, cx: &Context) -> Known<Vec<String>> {
        crate::all(self.inputs.iter().map(|(_, input)| {
            let value = match input {
                Input::RoleArn(role) => Some(role.eventual_arn(cx)?),
                Input::FileSystemId(file_system) => file_system.id(cx)?,
                Input::VolumeHandle(access_point) => access_point.volume_handle(cx)?,
            };
            Ok(value.unwrap_or_else(|| UNKNOWN.into()))
        }))
    }

    /// A selector cannot change, so an adopted workload keeps its own, and its budget follows it.
    fn keep_selector(&self, cx: &Context, want: &mut Value, live: Option<&Value>) -> Known<()> {
        let workload = match self.target.kind {
            ObjectKind::Deployment | ObjectKind::DaemonSet => live,
            ObjectKind::PodDisruptionBudget => {
                find(cx, &ObjectRef { kind: ObjectKind::Deployment, ..self.target.clone() })?
            }
            _ => None,
        };
        let Some(selector) = workload.map(|workload| &workload["spec"]["selector"]) else { return Ok(()) };
        want["spec"]["selector"] = selector.clone();
        if let Some(labels) = want.pointer_mut("/spec/template/metadata/labels") {
            for (key, value) in selector["matchLabels"].as_object().into_iter().flatten() {
                labels[key] = value.clone();
            }
        }
        Ok(())
    }

    fn check_addon(&self, cx: &Context, out: &mut Assessment) -> Known<()> {
        let addon = match self.owner {
            Owner::EbsCsi => "aws-ebs-csi-driver",
            Owner::EfsCsi => "aws-efs-csi-driver",
            _ => return Ok(()),
        };
        if cx.view.addon_names()?.iter().any(|name| name == addon) {
            out.conflict = true;
            out.refusals.push(format!(
                "conflict: the EKS add-on {addon} runs this driver. Release it with `aws eks delete-addon --region {} \
                 --cluster-name {} --addon-name {addon} --preserve`, which leaves it running, then apply with --adopt",
                cx.site.region, cx.site.cluster_name
            ));
        }
        Ok(())
    }

    fn assess_creation(&self, cx: &Context, want: Value, complete: bool, out: &mut Assessment) -> Known<()> {
        let change = out.create();
        change.set("spec.replicas", &want["spec"]["replicas"]);
        for container in want["spec"]["template"]["spec"]["containers"].as_array().into_iter().flatten() {
            let name = container["name"].as_str().unwrap_or_default();
            change.set(format!("spec.template.spec.containers[{name}].image"), &container["image"]);
        }
        for (key, value) in want["parameters"].as_object().into_iter().flatten() {
            change.show(format!("parameters.{key}"), Shown::Absent, shown(&Path::default(), value));
        }
        for (pointer, input) in self.inputs.iter().filter(|(pointer, _)| !pointer.starts_with("/parameters")) {
            let value = match input {
                Input::RoleArn(role) => Shown::output(role.arn(cx)?),
                _ => shown(&Path::default(), want.pointer(pointer).unwrap_or_default()),
            };
            change.show(pointer[1..].replace('/', ".").replace("~1", "/"), Shown::Absent, value);
        }
        if complete {
            change.run(KubeOp::Create { target: self.target.clone(), object: want });
        }
        Ok(())
    }

    fn cost(&self, differences: &[Difference], by_hand: bool, out: &Assessment) -> Cost {
        let touches = |test: &dyn Fn(&Difference) -> bool| differences.iter().any(test);
        let tag = |image: &Shown| match image {
            Shown::Value(Value::String(image)) => image.rsplit(':').next().map(str::to_owned),
            _ => None,
        };
        let revokes =
            |it: &Difference| ["rules", "subjects", "roleRef"].contains(&&*it.field) && !is_widening(&it.from, &it.to);
        let efs_nodes = self.target.kind == ObjectKind::DaemonSet && self.target.name == EFS_NODE_DAEMON_SET;
        if (!by_hand && touches(&|it| ["parameters.fileSystemId", "spec.csi.volumeHandle"].contains(&&*it.field)))
            || (out.adopting && touches(&revokes))
        {
            Cost::ATTENDED
        } else if (efs_nodes && touches(&|it| it.field.starts_with("spec.template")))
            || (!by_hand && touches(&|it| it.field.ends_with("].image") && tag(&it.from) != tag(&it.to)))
        {
            Cost::UPGRADE
        } else {
            Cost::Safe
        }
    }

    fn assess_update(
        &self,
        cx: &Context,
        mut want: Value,
        live: &Value,
        complete: bool,
        out: &mut Assessment,
    ) -> Known<()> {
        let stamp = |object: &Value| object["metadata"]["annotations"][marks::STAMP].clone();
        let stamped = stamp(&want) == stamp(live);
        let mut departures = Departures::find(&want, live, stamped, out.adopting);
        let ignored: Vec<_> =
            departures.all().into_iter().filter(|path| out.ignores(&path.to_string())).cloned().collect();
        for path in departures.changed.iter().filter(|path| ignored.contains(path)) {
            path.set(&mut want, path.get(live).clone());
        }
        departures.changed.retain(|path| !ignored.contains(path));
        departures.added.retain(|path| !ignored.contains(path));
        departures.dropped.retain(|path| !ignored.contains(path));
        let paths = departures.all();
        if paths.is_empty() {
            return Ok(());
        }
        let difference = |path: &&Path| Difference {
            field: path.to_string(),
            from: shown(path, path.get(live)),
            to: shown(path, path.get(&want)),
        };
        let worth_showing = |path: &&&Path| paths.len() == 1 || path.last_field() != marks::STAMP;
        let differences: Vec<_> = paths.iter().filter(worth_showing).map(difference).collect();

        let (target, uid) = (self.target.clone(), uid(live));
        let recreates = paths.iter().any(|path| is_immutable(target.kind, path));
        if recreates && let Some(claim) = crate::prune::claim_on(cx, &target)? {
            return refuse(format!(
                "Kubernetes cannot change a volume's source, and {claim} is bound to this one. Give the new volume another name"
            ));
        }
        let cost = self.cost(&differences, stamped, out);
        let adopting = out.adopting;
        // One write does it all, so an adoption is one change at the whole cost.
        let mut adoption = std::mem::take(&mut out.changes).into_iter().flat_map(|change| change.differences).collect();
        let change = out.change(if recreates && !adopting { Action::Replace } else { Action::Update }, cost);
        change.differences.append(&mut adoption);
        change.differences.extend(differences);
        if cx.new_release && !stamped {
            change.needs_person = Some("this comes from a new release of fitout, and waits for `fitout apply`".into());
        }
        match () {
            () if !complete => {}
            () if recreates => {
                _ = change.run(KubeOp::Recreate { target, uid, object: with_others_metadata(want, live, &departures) })
            }
            () => {
                if adopting || !departures.added.is_empty() {
                    change.run(KubeOp::Overwrite {
                        target: target.clone(),
                        object: fields::corrected(&want, live, &departures, adopting),
                    });
                }
                change.run(KubeOp::Apply { target, uid, object: want });
            }
        }
        Ok(())
    }
}

/// Whether a list only gains items.
fn is_widening(from: &Shown, to: &Shown) -> bool {
    match (from, to) {
        (Shown::Value(Value::Array(from)), Shown::Value(Value::Array(to))) => from.iter().all(|item| to.contains(item)),
        (from, _) => *from == Shown::Absent,
    }
}

/// Others' labels and annotations outlive a recreation. They are listed, since the new object would
/// otherwise show them as fitout's own, to be dropped by the next apply.
fn with_others_metadata(mut want: Value, live: &Value, departures: &Departures) -> Value {
    let mut carried = Vec::new();
    for map in ["labels", "annotations"] {
        for (key, value) in live["metadata"][map].as_object().into_iter().flatten() {
            let field = format!("metadata.{map}.{key}");
            if want["metadata"][map][key].is_null() && departures.dropped.iter().all(|path| path.to_string() != field) {
                want["metadata"][map][key] = value.clone();
                carried.push(json!([map, key]));
            }
        }
    }
    carried.retain(|item| item[1] != marks::CARRIED);
    if !carried.is_empty() {
        want["metadata"]["annotations"][marks::CARRIED] = json!(carried).to_string().into();
    }
    want
}

/// Keeps what an earlier recreation carried over.
fn keep_carried(want: &mut Value, live: &Value) {
    let list = &live["metadata"]["annotations"][marks::CARRIED];
    let Some(carried) = list.as_str().and_then(|text| serde_json::from_str::<Vec<(String, String)>>(text).ok()) else {
        return;
    };
    want["metadata"]["annotations"][marks::CARRIED] = list.clone();
    for (map, key) in carried.iter().filter(|(map, _)| map == "labels" || map == "annotations") {
        let value = &live["metadata"][map][key];
        if want["metadata"][map][key].is_null() && !value.is_null() {
            want["metadata"][map][key] = value.clone();
        }
    }
}

impl Resource for Object {
    fn address(&self) -> String {
        self.target.to_string()
    }

    fn needs(&self) -> Vec<Edge> {
        self.after.clone()
    }

    fn assess(&self, cx: &Context, out: &mut Assessment) -> Known<()> {
        out.claims.insert(Claim::Listed(self.address()));
        let (addon, live, values) = (self.check_addon(cx, out), find(cx, &self.target), self.values(cx));
        let ((), live, values) = (addon?, live?, values?);
        if out.conflict {
            return Ok(());
        }
        if self.needs_snapshot_crds && !*cx.view.served(ObjectKind::VolumeSnapshotClass)? {
            return refuse(
                "the snapshotter needs the snapshot CRDs. Add snapshot-controller to `addons`, or turn `snapshotter` off",
            );
        }
        let complete = values.iter().all(|value| value != UNKNOWN);
        let mut want = self.filled(&cx.site.stack, &values);
        self.keep_selector(cx, &mut want, live)?;
        let Some(live) = live else { return self.assess_creation(cx, want, complete, out) };
        if !cx.site.owns_object(live) && !cx.may_adopt(&self.address(), &Stranger::of_object(live), out) {
            return Ok(());
        }
        if !live["metadata"]["deletionTimestamp"].is_null() {
            out.create().wait(until_gone(cx, &self.target));
            return Ok(());
        }
        keep_carried(&mut want, live);
        self.assess_update(cx, want, live, complete, out)
    }

    fn health(&self, cx: &Context) -> Known<Health> {
        match find(cx, &self.target)? {
            Some(live) => readiness::health(cx, &self.target, live),
            None => Ok(Health::Missing),
        }
    }
}
