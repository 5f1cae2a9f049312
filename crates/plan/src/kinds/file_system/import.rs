//! Importing the file systems that the cluster uses, with their StorageClasses.

use fitout_spec::{EfsStorageClass, FileSystem, Lifecycle, PerformanceMode, ThroughputMode};
use serde_json::Value;

use crate::core::import::{ImportedEntry, entry_name, own_tags};
use crate::core::marks::OtherOwner;
use crate::core::{Context, Imported, Known, all};
use crate::kube::ObjectKind;
use crate::{KindId, live};

pub fn import(cx: &Context, into: &mut Imported) -> Known<()> {
    let (classes, volumes, file_systems) =
        (cx.view.objects(ObjectKind::StorageClass, ""), cx.view.volumes(), cx.view.file_systems());
    let in_vpc = cx.view.subnets(&cx.target.live_cluster()?.vpc_id)?;
    let (classes, volumes) = (classes?, volumes?);
    all(file_systems?.iter().map(|live| {
        let classes: Vec<_> = classes.iter().filter(|class| class["parameters"]["fileSystemId"] == *live.id).collect();
        let used = !classes.is_empty() || volumes.iter().any(|volume| volume.handle.contains(&live.id));
        let targets = cx.view.mount_targets(&live.id)?;
        let reachable = targets.iter().any(|target| in_vpc.iter().any(|subnet| subnet.id == target.subnet));
        let what = format!("the file system {}", live.id);
        match (used, reachable) {
            (true, true) if into.is_free(&what, &live.tags) => import_one(cx, into, live, &classes)?,
            (true, false) => into.skip(what, "it has no mount target in the cluster's VPC"),
            (false, true) => into.skip(what, "no StorageClass or volume of this cluster uses it"),
            _ => {}
        }
        Ok(())
    }))?;
    Ok(())
}

fn import_one(cx: &Context, into: &mut Imported, live: &live::FileSystem, classes: &[&Value]) -> Known<()> {
    let id = &live.id;
    let (lifecycle, backup, policy) = (cx.view.lifecycle(id), cx.view.backup(id), cx.view.file_system_policy(id));
    let unique = |name: &&String| {
        cx.view.file_systems().is_ok_and(|all| all.iter().filter(|it| it.tags.get("Name") == Some(*name)).count() == 1)
    };
    let name = live.tags.get("Name").filter(unique).unwrap_or(&live.creation_token);
    let lifecycle = lifecycle?;
    let mut spec = FileSystem {
        name: Some(name.clone()),
        encrypted: live.encrypted,
        performance_mode: (live.performance_mode == "maxIO").then_some(PerformanceMode::MaxIo),
        throughput_mode: [ThroughputMode::Elastic, ThroughputMode::Provisioned]
            .into_iter()
            .find(|it| it.as_aws() == live.throughput.mode),
        provisioned_throughput: live.throughput.provisioned,
        lifecycle: Lifecycle {
            infrequent_access_after_days: lifecycle.infrequent_access_days,
            archive_after_days: lifecycle.archive_days,
            return_on_access: lifecycle.return_on_access,
        },
        backup: *backup?,
        policy: policy?.clone(),
        tags: own_tags(&live.tags),
        ..FileSystem::default()
    };
    for class in classes {
        let what = format!("the StorageClass {}", class["metadata"]["name"].as_str().unwrap_or_default());
        match OtherOwner::of_object(class) {
            OtherOwner::Stack(owner) => into.skip(what, format!("it belongs to {owner}")),
            _ if spec.storage_class.is_some() => {
                into.skip(what, format!("an entry has one class, and {id} has several"))
            }
            _ => spec.storage_class = Some(storage_class(class)),
        }
    }
    let name = entry_name(name, |name| into.stack.file_systems.contains_key(name));
    if into.add(&format!("the file system {id}"), |stack| _ = stack.file_systems.insert(name.clone(), spec)) {
        into.entries.push(ImportedEntry { kind: KindId::FileSystem, id: id.clone(), name });
    }
    Ok(())
}

fn storage_class(class: &Value) -> EfsStorageClass {
    let text = |value: &Value| value.as_str().map(String::from);
    let parameters = class["parameters"].as_object().into_iter().flatten();
    let parameters =
        parameters.filter(|(key, _)| !["fileSystemId", "provisioningMode", "directoryPerms"].contains(&key.as_str()));
    EfsStorageClass {
        name: text(&class["metadata"]["name"]),
        default: class["metadata"]["annotations"]["storageclass.kubernetes.io/is-default-class"] == "true",
        directory_perms: text(&class["parameters"]["directoryPerms"])
            .unwrap_or_else(|| EfsStorageClass::default().directory_perms),
        reclaim_policy: text(&class["reclaimPolicy"]).filter(|policy| policy != "Delete"),
        allow_volume_expansion: class["allowVolumeExpansion"] == true,
        mount_options: class["mountOptions"].as_array().into_iter().flatten().filter_map(text).collect(),
        parameters: parameters.filter_map(|(key, value)| Some((key.clone(), text(value)?))).collect(),
    }
}

/// Lets another kind add its settings to an imported file system.
pub fn edit_imported(into: &mut Imported, entry: &ImportedEntry, what: &str, edit: impl FnOnce(&mut FileSystem)) {
    into.add(what, |stack| _ = stack.file_systems.get_mut(&entry.name).map(edit));
}
