//! Writes a controller's Helm release into an imported file, with its role and, for Karpenter, its queue and pools.

use fitout_spec::{Arn, Chart, ControllerKind, Karpenter, Role, ServiceAccount, Stack};
use serde_json::{Value, json};

use super::values::{QUEUE, get, set, wiring};
use super::{CLASS_GROUP, Surroundings, node_classes, node_pools};
use crate::core::marks::OtherOwner;
use crate::core::{Context, Imported, Known, marks, unless_denied};
use crate::kinds::bundle::release::Release;
use crate::kinds::{access_entry, queue, role};
use crate::kube::{ObjectKind, ObjectRef};

/// Takes out a value, and the maps that only it was in.
fn remove(values: &mut Value, keys: &[&str]) {
    let (Some(map), [key, rest @ ..]) = (values.as_object_mut(), keys) else { return };
    let Some(inner) = map.get_mut(*key) else { return };
    remove(inner, rest);
    if rest.is_empty() || inner.is_null() || *inner == json!({}) {
        map.remove(*key);
    }
}

/// The name of the account that the release's pods run as.
fn account_of(release: &Release) -> Option<String> {
    let objects = fitout_spec::read_objects(&release.manifest).ok()?;
    let deployment = objects.iter().find(|it| it["kind"] == "Deployment")?;
    deployment["spec"]["template"]["spec"]["serviceAccountName"].as_str().map(String::from)
}

/// The values with which fitout renders what runs: less what it sets alike, and with the chart's own default wherever
/// it would set something that the release does not.
fn own_values(cx: &Context, kind: ControllerKind, release: &Release, mut values: Value, account: &str) -> Known<Value> {
    let cluster = cx.target.live_cluster()?;
    let around =
        Surroundings { minor: cluster.minor(), vpc: cluster.vpc_id.clone(), ..Surroundings::offline(cx.stack) };
    for (keys, wired) in wiring(cx.stack, kind, &around) {
        let live = get(&values, &keys).or(get(&release.chart.values, &keys)).cloned().unwrap_or_default();
        if live == wired || (keys == QUEUE && live.as_str().is_some_and(|name| !name.is_empty())) {
            remove(&mut values, &keys);
        } else {
            set(&mut values, &keys, live);
        }
    }
    let of_account = |keys: &[&'static str]| [kind.facts().account_keys, keys].concat();
    for keys in [&["create"][..], &["name"], &["annotations", role::IRSA_ANNOTATION]] {
        remove(&mut values, &of_account(keys));
    }
    if account != kind.facts().chart {
        set(&mut values, &of_account(&["name"]), account.into());
    }
    Ok(if values == json!({}) { Value::Null } else { values })
}

/// The `spec` of each object of a kind that a stack may take, by name.
fn specs(
    cx: &Context,
    into: &mut Imported,
    kind: ObjectKind,
    is_its: fn(&Value) -> bool,
) -> Known<Vec<(String, Value)>> {
    let objects = match unless_denied(cx.view.objects(kind, ""))? {
        Ok(objects) => objects,
        Err(denial) => {
            into.skip(format!("any {}", kind.name()), denial.message);
            return Ok(Vec::new());
        }
    };
    let mut found = Vec::new();
    for object in objects.iter().filter(|it| is_its(it)) {
        let (target, metadata) = (ObjectRef::of(kind, object), &object["metadata"]);
        let managers = fitout_workloads::installed::items(&metadata["managedFields"]).iter();
        let is_synced = |name: &str| name.starts_with("argocd") || name == "kustomize-controller";
        let is_kept_elsewhere = !metadata["labels"][marks::STACK_LABEL].is_null()
            || marks::helm_release(object).is_some()
            || managers.filter_map(|entry| entry["manager"].as_str()).any(is_synced);
        if is_kept_elsewhere {
            into.skip(target.to_string(), format!("it belongs to {}", OtherOwner::of_object(object).name()));
        } else {
            found.push((target.name, object["spec"].clone()));
        }
    }
    Ok(found)
}

/// The role that the classes name, which they then no longer have to.
fn node_role(cx: &Context, into: &mut Imported, karpenter: &mut Karpenter) -> Known<Role> {
    let named =
        cx.view.objects(node_classes(), "").ok().into_iter().flatten().find_map(|it| it["spec"]["role"].as_str());
    let Some(live) = named.map(|name| cx.view.role(name)).transpose()?.and_then(Option::as_ref) else {
        into.skip("the role of Karpenter's nodes", "no class names one. Give workloads.karpenter.nodeRole its `name`");
        return Ok(Role::default());
    };
    for class in karpenter.node_classes.values_mut().filter(|class| class["role"] == Arn::name_in(&live.arn)) {
        remove(class, &["role"]);
    }
    // The import of access entries has left out all that are for nodes, and this one comes with the role.
    into.skipped.retain(|(what, _)| *what != access_entry::describe(&live.arn));
    role::import_role(cx, into, &live.arn, &role::trust::for_nodes(cx.target))
}

fn add_karpenters_own(cx: &Context, into: &mut Imported, release: &Release, karpenter: &mut Karpenter) -> Known<()> {
    let is_karpenters = |pool: &Value| pool["spec"]["template"]["spec"]["nodeClassRef"]["group"] == CLASS_GROUP;
    karpenter.node_classes = specs(cx, into, node_classes(), |_| true)?.into_iter().collect();
    karpenter.node_pools = specs(cx, into, node_pools(), is_karpenters)?.into_iter().collect();
    karpenter.node_role = node_role(cx, into, karpenter)?;
    match get(&release.config, &QUEUE).and_then(Value::as_str).filter(|name| !name.is_empty()) {
        Some(name) => karpenter.queue = queue::import_for_karpenter(cx, into, name)?,
        None => into.skip(
            "Karpenter's handling of interruptions",
            "the release has no queue. To use the one that fitout makes, remove values.settings.interruptionQueue \
             and role.defaultPolicies",
        ),
    }
    Ok(())
}

/// Whether the release became a controller's key. `chart` is what it would be as an entry of `charts`.
pub fn import(cx: &Context, into: &mut Imported, release: &Release, chart: &Chart) -> Known<bool> {
    let is_it =
        |kind: &ControllerKind| kind.facts().chart == chart.chart && into.stack.workloads.controller(*kind).is_none();
    let (Some(kind), Some(account)) = (ControllerKind::ALL.into_iter().find(is_it), account_of(release)) else {
        return Ok(false);
    };
    // The import of roles has come upon its account already.
    let (facts, key) = (kind.facts(), format!("{}/{account}", release.namespace));
    let ServiceAccount { role, identity, .. } = into.stack.service_accounts.get(&key).cloned().unwrap_or_default();
    let mut entry = json!({
        "version": chart.version,
        "release": (release.name != facts.chart).then_some(&release.name),
        "namespace": release.namespace,
        "values": own_values(cx, kind, release, chart.values.clone(), &account)?,
        "role": role,
        "identity": identity,
    });
    if kind == ControllerKind::Karpenter {
        let mut karpenter = Karpenter::default();
        add_karpenters_own(cx, into, release, &mut karpenter)?;
        // A merge patch would drop the nulls that values keep.
        let (Value::Object(entry), Value::Object(own)) = (&mut entry, json!(karpenter)) else { return Ok(false) };
        entry.extend(own);
    }
    let with_it = |stack: &mut Stack| {
        if stack.workloads.put(kind, entry).is_ok() {
            stack.service_accounts.remove(&key);
        }
    };
    let is_added = into.add(&format!("{} as workloads.{}", facts.title, facts.key), with_it);
    Ok(is_added && into.stack.workloads.controller(kind).is_some())
}
