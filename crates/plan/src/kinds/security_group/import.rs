//! Importing the security group of an imported file system's mount targets.

use std::collections::BTreeSet;

use fitout_spec::{Direction, FileSystem, Rule};

use crate::core::import::ImportedEntry;
use crate::core::marks::OtherOwner;
use crate::core::{Context, Imported, Known, all};
use crate::kinds::file_system;
use crate::{KindId, live};

pub fn import(cx: &Context, into: &mut Imported) -> Known<()> {
    all(into.entries_of(KindId::FileSystem).iter().map(|entry| import_one(cx, into, entry))).map(drop)
}

/// Takes the mount targets' group only if it is their one group, and nothing else's.
fn import_one(cx: &Context, into: &mut Imported, entry: &ImportedEntry) -> Known<()> {
    let id = &entry.id;
    let targets = cx.view.mount_targets(id)?;
    let groups: BTreeSet<_> = targets.iter().flat_map(|target| target.groups.iter().flatten()).collect();
    let own = match Vec::from_iter(groups)[..] {
        [group] if cx.view.interfaces_in(group)?.len() <= targets.len() => cx.view.security_group(group)?.as_ref(),
        _ => None,
    };
    let cluster_group = &cx.target.live_cluster()?.security_group;
    let own = own.filter(|it| {
        it.name != "default"
            && it.id != *cluster_group
            && !matches!(OtherOwner::of_resource(&it.tags), OtherOwner::Stack(_))
    });
    let Some(group) = own.filter(|it| into.taken.insert(it.id.clone())) else {
        into.skip(format!("the security groups of {id}"), "they are shared, so its mount targets stay borrowed");
        return Ok(());
    };
    let what = format!("the security group {}", group.id);
    file_system::edit_imported(into, entry, &what, |spec| describe(group, cluster_group, spec));
    Ok(())
}

fn describe(group: &live::SecurityGroup, cluster_group: &str, spec: &mut FileSystem) {
    spec.security_group.name = Some(group.name.clone());
    for rule in &group.rules {
        let nfs = *rule == live::Rule::new(false, "tcp", Some(2049), Some(2049), &rule.peer);
        match &*rule.peer {
            peer if nfs && peer == cluster_group => {}
            peer if nfs && peer.starts_with("sg-") => _ = spec.allow_security_groups.insert(peer.into()),
            peer if nfs && peer.contains('/') => _ = spec.allow_cidrs.insert(peer.into()),
            peer => spec.security_group.extra_rules.push(Rule {
                direction: if rule.egress { Direction::Egress } else { Direction::Ingress },
                protocol: rule.protocol.clone(),
                from_port: rule.ports.map(|(from, _)| from),
                to_port: rule.ports.map(|(_, to)| to),
                peer: peer.into(),
            }),
        }
    }
}
