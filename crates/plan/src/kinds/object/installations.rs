//! Finding a workload by what it runs, under any name and in any namespace, so that it never runs twice.
//!
//! That takes a list of all Deployments and DaemonSets, so it is done only before a creation or an adoption.

use fitout_spec::Descriptor;
use fitout_workloads::Owner;
use fitout_workloads::installed::Runner;
use serde_json::Value;

use super::Object;
use super::lookup::is_terminating;
use crate::core::marks::OtherOwner;
use crate::core::{Assessment, Context, Foresight, Known, all};
use crate::kube::{ObjectKind, ObjectRef};

/// Every Deployment and DaemonSet in the cluster that runs one of the workloads on Linux.
pub fn runners<'a>(cx: &Context<'a>) -> Known<Vec<Runner<'a>>> {
    let lists = all([ObjectKind::Deployment, ObjectKind::DaemonSet].map(|kind| cx.view.objects(kind, "")))?;
    let found = lists.into_iter().flatten().filter(|it| !is_terminating(it)).filter_map(Runner::of);
    Ok(found.filter(|it| !it.is_for_windows()).collect())
}

pub fn reference(runner: &Runner) -> ObjectRef {
    let kind = if runner.is_on_each_node() { ObjectKind::DaemonSet } else { ObjectKind::Deployment };
    ObjectRef::of(kind, runner.object)
}

/// Whether no node can have the pods of both.
fn keeps_apart(other: &Runner, want: &Value) -> bool {
    let mut wanted = want["spec"]["template"]["spec"]["nodeSelector"].as_object().into_iter().flatten();
    other.is_on_each_node()
        && wanted.any(|(key, value)| other.pod()["nodeSelector"].get(key).is_some_and(|theirs| theirs != value))
}

/// How the file can come to terms with the other installation.
fn fix(target: &ObjectRef, other: &Runner, owner: &OtherOwner) -> String {
    let key = format!("workloads.{}", other.workload.key);
    if matches!(owner, OtherOwner::Stack(_)) {
        return format!("Keep {key} in one stack only");
    }
    if other.is_queue_processor() {
        return format!(
            "It is in queue mode, which fitout does not offer. Take {key} out of the file, or uninstall that"
        );
    }
    let namespace = Some(other.namespace()).filter(|it| target.namespace.as_deref() != Some(it));
    let name = Some(other.name()).filter(|it| *it != target.name);
    let settings = [
        namespace.map(|it| format!("`namespace: {it}`")),
        name.map(|it| format!("`{}: {{name: {it}}}`", other.pods_key())),
    ];
    let settings = settings.into_iter().flatten().collect::<Vec<_>>().join(" and ");
    format!(
        "To take it over, set {settings} under {key}, and use --adopt. `fitout import cluster` prints all its settings"
    )
}

/// Finds the driver of an add-on that is about to be made. What has the add-on's own names is EKS's to take over.
pub fn check_for_addon(cx: &Context, addon: &str, ahead: &mut Foresight) -> Known<()> {
    let mut drivers = Descriptor::ALL.into_iter().filter_map(|it| Some((it, it.driver.as_ref()?)));
    let Some((workload, driver)) = drivers.find(|(_, driver)| driver.addon == addon) else { return Ok(()) };
    let is_double = |other: &&Runner| {
        let has_its_name = [driver.controller, workload.daemon_set].iter().any(|it| other.name().starts_with(it));
        other.workload == workload
            && !(has_its_name && other.namespace() == "kube-system")
            && !cx.target.owns_object(other.object)
    };
    let found = ahead.look("whether the driver runs already", runners(cx))?.unwrap_or_default();
    if let Some(other) = found.iter().find(is_double) {
        ahead.fails(format!(
            "{} already runs the same software, and belongs to {}. Uninstall that first, or adopt it as workloads.{} \
             in place of the add-on",
            reference(other),
            OtherOwner::of_object(other.object).name(),
            workload.key
        ));
    }
    Ok(())
}

impl Object {
    /// Refuses to create what another installation already does. An adoption adds no copy, so it only warns.
    pub(super) fn check_doubles(&self, cx: &Context, want: &Value, out: &mut Assessment) -> Known<()> {
        let Owner::Workload(workload) = self.owner else { return Ok(()) };
        if !self.runs_pods() {
            return Ok(());
        }
        for other in runners(cx)?.iter().filter(|it| it.workload == workload && !cx.target.owns_object(it.object)) {
            let found = reference(other);
            let has_same_job = found.kind == self.target.kind || other.is_queue_processor();
            if found == self.target || !has_same_job || keeps_apart(other, want) {
                continue;
            }
            let owner = OtherOwner::of_object(other.object);
            let cause = format!("{found} already runs the same software, and belongs to {}", owner.name());
            if out.adopting {
                out.warnings.push(format!("{cause}. It is not adopted: see that the two do not overlap"));
            } else {
                out.conflict = true;
                out.refuse(format!("conflict: {cause}. {}", fix(&self.target, other, &owner)));
            }
        }
        Ok(())
    }
}
