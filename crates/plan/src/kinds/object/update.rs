//! Bringing a live object in line: what that costs, and whether it takes a recreation.

use std::collections::BTreeSet;

use fitout_spec::Descriptor;
use fitout_workloads::Owner;
use serde_json::{Value, json};

use super::carried::with_others_metadata;
use super::fields::{self, Departures};
use super::left_alone::{TEMPLATE, has_former_pods, keep_pods, keep_variables};
use super::losses::losses;
use super::path::Path;
use super::rewrites::Rewrites;
use super::shown::shown;
use super::{Object, image, uid};
use crate::core::{Action, Assessment, Context, Cost, Difference, Known, Op, Shown, fail, marks};
use crate::kube::KubeOp;
use crate::live::ObjectKind;

pub fn is_immutable(kind: ObjectKind, path: &Path) -> bool {
    let fields: &[&str] = match kind {
        ObjectKind::StorageClass => &["provisioner", "parameters", "reclaimPolicy", "volumeBindingMode"],
        ObjectKind::ClusterRoleBinding | ObjectKind::RoleBinding => &["roleRef"],
        ObjectKind::CSIDriver => &["attachRequired", "volumeLifecycleModes"],
        ObjectKind::PersistentVolume => &["csi", "volumeMode"],
        _ => &[],
    };
    !path.passes("metadata") && fields.iter().any(|field| path.passes(field))
}

/// Warns of what the former owner set and a write to these places takes away. Says whether there is any.
fn warn_of_losses(
    cx: &Context,
    live: &Value,
    want: &Value,
    paths: &BTreeSet<&Path>,
    out: &mut Assessment,
) -> Known<bool> {
    let mut lost = losses(cx, live, want)?;
    lost.retain(|loss| paths.iter().any(|path| path.overlaps(&loss.path)) && !out.ignores(&loss.path.to_string()));
    let lost: Vec<_> = lost.into_iter().map(|loss| loss.what).collect();
    if !lost.is_empty() {
        out.warnings.push(format!("it loses {}. Put what is to stay into the file", lost.join("; ")));
    }
    Ok(!lost.is_empty())
}

/// Takes what `ignore` names out of the departures. A write then repeats the live values, which makes them look like
/// the file's own, so it lists them: they are compared by value once they are no longer ignored.
pub fn leave_ignored(want: &mut Value, live: &Value, departures: &mut Departures, keeps_pods: bool, out: &Assessment) {
    let ignored = |path: &Path| out.ignores(&path.to_string());
    let repeated: Vec<_> = departures.changed.iter().chain(&departures.dropped).filter(|path| ignored(path)).collect();
    for path in &repeated {
        path.set(want, path.get(live).clone());
    }
    let list: Vec<_> = repeated.iter().map(ToString::to_string).chain(keeps_pods.then(|| TEMPLATE.into())).collect();
    if !list.is_empty() {
        want["metadata"]["annotations"][marks::IGNORED] = json!(list).to_string().into();
    }
    departures.changed.retain(|path| !ignored(path));
    departures.added.retain(|path| !ignored(path));
    departures.dropped.retain(|path| !ignored(path) && path.last_field() != marks::IGNORED);
}

/// Changing the claim of a volume that has been bound would take its data from one claim and give it to another.
pub fn keep_binding(want: &mut Value, live: &Value, out: &mut Assessment) {
    let bound = &live["spec"]["claimRef"];
    if bound["uid"].is_null() {
        return;
    }
    let kept = json!({ "namespace": bound["namespace"], "name": bound["name"] });
    let wanted = std::mem::replace(&mut want["spec"]["claimRef"], kept.clone());
    if !wanted.is_null() && wanted != kept {
        out.warnings.push(format!("it stays with the claim {}. Give the new volume another name", kept["name"]));
    }
}

impl Object {
    fn cost(&self, differences: &[Difference], by_hand: bool, loses: bool) -> Cost {
        let touches = |test: &dyn Fn(&Difference) -> bool| differences.iter().any(test);
        let version = |image: &Shown| match image {
            Shown::Value(Value::String(image)) => image::version(image).map(str::to_owned),
            _ => None,
        };
        let stalls_volumes = self.target.kind == ObjectKind::DaemonSet
            && matches!(self.owner, Owner::Workload(Descriptor { driver: Some(driver), .. }) if driver.restart_stalls_volumes);
        if (!by_hand && touches(&|it| ["parameters.fileSystemId", "spec.csi.volumeHandle"].contains(&&*it.field)))
            || loses
        {
            Cost::ATTENDED
        } else if (stalls_volumes && touches(&|it| it.field.starts_with("spec.template")))
            || (!by_hand && touches(&|it| it.field.ends_with("].image") && version(&it.from) != version(&it.to)))
        {
            Cost::UPGRADE
        } else {
            Cost::Safe
        }
    }

    pub(super) fn assess_update(
        &self,
        cx: &Context,
        mut want: Value,
        live: &Value,
        complete: bool,
        new_role: Option<Difference>,
        out: &mut Assessment,
    ) -> Known<()> {
        let stamp = |object: &Value| object["metadata"]["annotations"][marks::STAMP].clone();
        let stamped = stamp(&want) == stamp(live);
        keep_binding(&mut want, live, out);
        keep_variables(&mut want, live, out);
        let keeps_pods = keep_pods(&mut want, live, out);
        let rewrites = Rewrites::find(&want, live, stamped);
        let mut departures = Departures::find(&want, &rewrites.as_asked, stamped, out.adopting);
        departures.dropped.remove(&Rewrites::place());
        departures.added.retain(|path| !path.passes("claimRef") || live["spec"]["claimRef"]["uid"].is_null());
        leave_ignored(&mut want, live, &mut departures, keeps_pods, out);
        rewrites.note(&mut want);
        // A rewrite shows only after a write. It is noted then, and is never a reason to write by itself.
        let is_this_write = |op: &Op| matches!(op, Op::Kube(KubeOp::Apply { object, .. }) if *object == want);
        if rewrites.unnoted && stamped && cx.done.last().is_some_and(|(op, _)| !is_this_write(op)) {
            departures.changed.push(Rewrites::place());
        }
        let paths = departures.all();
        if paths.is_empty() {
            return Ok(());
        }
        let difference = |path: &&Path| Difference {
            field: path.to_string(),
            from: shown(path, path.get(&rewrites.as_asked)),
            to: shown(path, path.get(&want)),
        };
        let worth_showing = |path: &&&Path| paths.len() == 1 || path.last_field() != marks::STAMP;
        let mut differences: Vec<_> = paths.iter().filter(worth_showing).map(difference).collect();
        // The file's image is known not to start, so one that a hand edit has put there stays too.
        if self.refuses_flaws(cx, |field| paths.iter().any(|path| path.last_field() == field), out) {
            out.changes.clear();
            return Ok(());
        }

        let (target, uid) = (self.target.clone(), uid(live));
        let recreates = paths.iter().any(|path| is_immutable(target.kind, path));
        if recreates && let Some(claim) = super::removal::claim_on(cx, &target)? {
            return fail(format!(
                "Kubernetes cannot change a volume's source, and {claim} is bound to this one. \
                 Give the new volume another name"
            ));
        }
        // Pods that were ignored at the adoption are taken over only now.
        let takes_over = out.adopting || (has_former_pods(live) && !keeps_pods);
        let loses = takes_over && warn_of_losses(cx, live, &want, &paths, out)?;
        let cost = self.cost(&differences, stamped && !takes_over, loses || new_role.is_some());
        differences.extend(new_role);
        let adopting = out.adopting;
        // One write does it all, so an adoption is one change at the whole cost.
        let mut adoption = std::mem::take(&mut out.changes).into_iter().flat_map(|change| change.differences).collect();
        let change = out.change(if recreates && !adopting { Action::Replace } else { Action::Update }, cost);
        change.differences.append(&mut adoption);
        change.differences.extend(differences);
        if cx.new_release && !stamped && complete {
            change.needs_person = Some("this comes from a new release of fitout, and waits for `fitout apply`".into());
        }
        if recreates && live["metadata"]["annotations"][marks::REFUSED] == stamp(&want) {
            change.needs_person =
                Some("the new object was refused and the old one put back; `fitout apply` tries again".into());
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
