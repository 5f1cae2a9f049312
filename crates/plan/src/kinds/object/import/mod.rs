//! Importing the drivers and the handler that Helm or manifests installed.

mod patches;

use fitout_spec::{Descriptor, EbsCsi, Identity, Stack};
use fitout_workloads::installed::{Runner, Settings};
use serde_json::json;

use super::credentials::role_of;
use super::installations::{reference, runners};
use crate::core::marks::OtherOwner;
use crate::core::{Context, Imported, Known, all};
use crate::kinds::role;
use crate::kube::ObjectKind;

/// One workload's DaemonSet, and its controller if it has one.
struct Installation<'a> {
    node: Runner<'a>,
    controller: Option<Runner<'a>>,
}

/// The one with upstream's name if there are several, as a chart can add DaemonSets for some nodes.
fn choose<'a>(found: &[Runner<'a>], on_each_node: bool, usual: &str) -> Option<Runner<'a>> {
    let mut found: Vec<_> = found.iter().filter(|it| it.is_on_each_node() == on_each_node).collect();
    if found.len() > 1 {
        found.retain(|it| it.name() == usual);
    }
    if let [only] = found[..] { Some(*only) } else { None }
}

/// `None` if it is not there or is an add-on, and `Err` with the reason if an entry cannot stand for it.
fn installation<'a>(cx: &Context<'a>, workload: &Descriptor) -> Known<Option<Result<Installation<'a>, String>>> {
    let (found, addons) = (runners(cx), cx.view.addon_names()?);
    let found: Vec<_> = found?.into_iter().filter(|it| it.workload == workload).collect();
    if found.is_empty() || workload.driver.as_ref().is_some_and(|driver| addons.iter().any(|it| it == driver.addon)) {
        return Ok(None);
    }
    if let Some(owner) =
        found.iter().map(|it| OtherOwner::of_object(it.object)).find(|it| matches!(it, OtherOwner::Stack(_)))
    {
        return Ok(Some(Err(format!("it belongs to {}", owner.name()))));
    }
    let names = found.iter().map(|it| reference(it).to_string()).collect::<Vec<_>>().join(", ");
    let controller = workload.driver.as_ref().map(|driver| choose(&found, false, driver.controller));
    Ok(Some(match (choose(&found, true, workload.daemon_set), controller) {
        _ if found.iter().any(Runner::is_queue_processor) => {
            Err(format!("it runs in queue mode, which fitout does not offer ({names})"))
        }
        (Some(node), None) => Ok(Installation { node, controller: None }),
        (Some(node), Some(Some(controller))) if node.namespace() == controller.namespace() => {
            Ok(Installation { node, controller: Some(controller) })
        }
        _ => Err(format!("it is not one whole installation in one namespace ({names})")),
    }))
}

/// The controllers' service accounts, as `namespace/name`. Their roles go into the workloads' entries.
pub fn accounts_of_workloads(cx: &Context) -> Known<Vec<String>> {
    let found = all(Descriptor::ALL.map(|workload| installation(cx, workload)))?;
    let controllers = found.into_iter().filter_map(|it| it?.ok()?.controller);
    Ok(controllers.map(|it| format!("{}/{}", it.namespace(), it.account())).collect())
}

pub fn import(cx: &Context, into: &mut Imported) -> Known<()> {
    all(Descriptor::ALL.map(|workload| {
        match installation(cx, workload)? {
            Some(Ok(found)) => import_one(cx, into, &found)?,
            Some(Err(reason)) => into.skip(format!("the workload {}", workload.daemon_set), reason),
            None => {}
        }
        Ok(())
    }))?;
    Ok(())
}

fn import_one(cx: &Context, into: &mut Imported, found: &Installation) -> Known<()> {
    let Descriptor { key, daemon_set, driver, .. } = found.node.workload;
    let role = found.controller.map(|it| role_of(cx, it.namespace(), it.account())).transpose()?;
    if role == Some(None) {
        let reason = format!(
            "its controller has no role but its node's, and would get a narrower one. Give its service account a role \
             and import again, or add workloads.{key} with all the rights that it needs, and adopt that"
        );
        into.skip(format!("the workload {daemon_set}"), reason);
        return Ok(());
    }
    let minor = cx.target.live_cluster()?.minor();
    let mut settings = match Settings::of(&into.stack, found.node, found.controller, minor, into.reveal) {
        Ok(settings) => settings,
        Err(problem) => {
            into.skip(format!("the workload {daemon_set}"), format!("a stack file cannot hold it ({problem})"));
            return Ok(());
        }
    };
    // Upstream's plain manifests run the snapshotter even where it has nothing to watch.
    let has_snapshotter = |stack: &Stack| stack.workloads.ebs_csi().is_some_and(|it| it.snapshotter == Some(true));
    if *key == EbsCsi::KEY && has_snapshotter(&settings.stack) && !*cx.view.served(ObjectKind::VolumeSnapshotClass)? {
        settings.set(&["snapshotter"], false);
        into.skip(format!("the snapshotter of workloads.{key}"), "the cluster lacks the snapshot CRDs");
    }
    let role = found.controller.zip(role.flatten());
    let role = role.map_or(Ok(()), |(controller, role)| import_role(cx, into, controller, role, &mut settings));
    let (withheld, classes) =
        (patches::carry(cx, &mut settings, into.reveal), cx.view.objects(ObjectKind::StorageClass, ""));
    let ((), withheld, classes) = (role?, withheld?, classes?);
    if !settings.is_pinned {
        let reason = "fitout's arguments do not suit it, or it has no tag. The file has fitout's default version";
        into.skip(format!("the version of workloads.{key}"), reason);
    }
    into.stack = settings.stack;
    for (address, field) in withheld {
        into.ignore(&address, &field, "its value may be a secret, and only --show-sensitive prints one");
    }
    // A file system's class comes with its entry.
    let is_its_class = |class: &&serde_json::Value| {
        driver.as_ref().is_some_and(|it| class["provisioner"] == it.name)
            && class["parameters"]["fileSystemId"].is_null()
    };
    for name in classes.iter().filter(is_its_class).filter_map(|class| class["metadata"]["name"].as_str()) {
        into.skip(format!("the StorageClass {name}"), "it keeps working, and stays with whatever made it");
    }
    Ok(())
}

fn import_role(
    cx: &Context,
    into: &mut Imported,
    controller: Runner,
    (arn, identity): (&str, Identity),
    settings: &mut Settings,
) -> Known<()> {
    let account = format!("{}/{}", controller.namespace(), controller.account());
    settings.set(&["identity"], json!((identity != Identity::Irsa).then_some(identity)));
    let adopted = role::import_for_account(cx, into, &account, arn, identity)?;
    if !settings.set(&["role"], json!(adopted)) {
        settings.set(&["role", "arn"], arn);
    }
    Ok(())
}
