//! Everything that carries the stack's marks.

use std::collections::BTreeSet;

use super::{Rank, Thing};
use crate::kinds::{addon, node_group, role};
use crate::live::{ObjectKind, ObjectRef, Tags};
use crate::marks;
use crate::record::Claim;
use crate::resource::Context;
use crate::view::{Known, all};

#[derive(Clone, Debug)]
pub struct Owned {
    pub address: String,
    /// The address to use if another resource has the first.
    pub unique_address: String,
    /// The claim that would keep it.
    pub claim: Claim,
    pub thing: Thing,
    pub rank: Rank,
    /// It has lost the mark that names its entry.
    pub nameless: bool,
    /// It was made for an earlier cluster of this name.
    pub from_earlier_cluster: bool,
}

/// Complete, or an error: nothing is ever pruned from part of an inventory.
pub fn survey(cx: &Context) -> Known<Vec<Owned>> {
    let kinds = [
        objects,
        node_groups,
        templates,
        storage,
        security_groups,
        roles,
        oidc_providers,
        addons,
        access_entries,
        associations,
    ];
    Ok(all(kinds.map(|kind| kind(cx)))?.concat())
}

/// `None` unless the tags are the stack's marks.
fn marked(cx: &Context, kind: &str, id: &str, tags: &Tags, claim: Claim, thing: Thing, rank: Rank) -> Option<Owned> {
    let name = Some(cx.site.owned_as(tags)?).filter(|name| !name.is_empty()).unwrap_or(id);
    let created = tags.get(marks::CLUSTER_CREATED).zip(cx.site.cluster_created());
    Some(Owned {
        address: format!("{kind}/{name}"),
        unique_address: format!("{kind}/{id}"),
        claim,
        thing,
        rank,
        nameless: !tags.contains_key(marks::NAME),
        from_earlier_cluster: created.is_some_and(|(then, now)| *then != now),
    })
}

/// Kinds that cost a read for each one in the cluster are found through the record, unless it is
/// lost or everything is to go.
fn searches_all(cx: &Context) -> bool {
    cx.record.state.is_none() || cx.intent.destroy.is_some()
}

fn remembers(cx: &Context, claim: &Claim) -> bool {
    searches_all(cx) || cx.record.known().any(|known| known == claim)
}

fn objects(cx: &Context) -> Known<Vec<Owned>> {
    let kinds = ObjectKind::ALL.iter().filter(|kind| cx.site.cluster.is_some() && **kind != ObjectKind::ConfigMap);
    let lists = all(kinds.map(|kind| Ok((*kind, cx.view.objects(*kind, cx.site.selector())?))))?;
    let owned = |kind: ObjectKind, object: &serde_json::Value| {
        let target = ObjectRef::of(kind, object);
        let rank = match kind {
            ObjectKind::Namespace => Rank::Namespaces,
            kind if kind <= ObjectKind::DaemonSet => Rank::Workloads,
            _ => Rank::Objects,
        };
        let address = target.to_string();
        let claim = Claim::Listed(address.clone());
        Owned {
            unique_address: address.clone(),
            address,
            claim,
            thing: Thing::Object(target),
            rank,
            nameless: false,
            from_earlier_cluster: false,
        }
    };
    Ok(lists
        .into_iter()
        .flat_map(|(kind, list)| {
            list.iter()
                .filter(|object| super::objects::is_written_by_fitout(object))
                .map(move |object| owned(kind, object))
        })
        .collect())
}

fn node_groups(cx: &Context) -> Known<Vec<Owned>> {
    let owned = node_group::in_cluster(cx)?.into_iter().filter_map(|group| {
        let (name, claim) = (&group.settings.name, Claim::Listed(group.arn.clone()));
        marked(cx, "NodeGroup", name, &group.settings.tags, claim, Thing::NodeGroup(name.clone()), Rank::NodeGroups)
    });
    Ok(owned.collect())
}

fn templates(cx: &Context) -> Known<Vec<Owned>> {
    let owned = cx.view.marked_templates(&cx.site.cluster_arn)?.iter().filter_map(|it| {
        marked(
            cx,
            "LaunchTemplate",
            &it.id,
            &it.tags,
            Claim::Listed(it.id.clone()),
            Thing::Template(it.id.clone()),
            Rank::AfterNodes,
        )
    });
    Ok(owned.collect())
}

fn storage(cx: &Context) -> Known<Vec<Owned>> {
    let each = cx.view.file_systems()?.iter().map(|live| {
        let Some(name) = super::storage::entry_name(cx, live) else { return Ok(Vec::new()) };
        let (id, claim) = (&live.id, Claim::FileSystem(name.into(), live.id.clone()));
        let mut found = Vec::from_iter(marked(
            cx,
            "FileSystem",
            id,
            &live.tags,
            claim.clone(),
            Thing::FileSystem(id.clone()),
            Rank::Storage,
        ));
        if cx.intent.destroy.is_some() {
            found.push(Owned {
                address: format!("MountTargets/{name}"),
                unique_address: format!("MountTargets/{id}"),
                claim,
                thing: Thing::MountTargets { file_system: id.clone() },
                rank: Rank::MountTargets,
                nameless: false,
                from_earlier_cluster: false,
            });
        }
        if remembers(cx, &Claim::AccessPointsOn(id.clone())) {
            found.extend(cx.view.access_points(id)?.iter().filter_map(|it| {
                let thing = Thing::AccessPoint { file_system: id.clone(), id: it.id.clone() };
                marked(
                    cx,
                    &format!("AccessPoint/{name}"),
                    &it.id,
                    &it.tags,
                    Claim::Listed(it.id.clone()),
                    thing,
                    Rank::AfterNodes,
                )
            }));
        }
        Ok(found)
    });
    Ok(all(each)?.concat())
}

fn security_groups(cx: &Context) -> Known<Vec<Owned>> {
    let owned = cx.view.marked_security_groups(&cx.site.cluster_arn)?.iter().filter_map(|it| {
        marked(
            cx,
            "SecurityGroup",
            &it.id,
            &it.tags,
            Claim::Listed(it.id.clone()),
            Thing::SecurityGroup(it.id.clone()),
            Rank::Storage,
        )
    });
    Ok(owned.collect())
}

fn roles(cx: &Context) -> Known<Vec<Owned>> {
    let owned = role::owned(cx)?.into_iter().filter_map(|it| {
        marked(
            cx,
            "IamRole",
            &it.name,
            &it.tags,
            Claim::Role(it.name.clone()),
            Thing::Role(it.name.clone()),
            Rank::Roles,
        )
    });
    Ok(owned.collect())
}

fn oidc_providers(cx: &Context) -> Known<Vec<Owned>> {
    let mut arns = BTreeSet::new();
    if cx.site.cluster.is_some() {
        arns.insert(cx.site.oidc_provider_arn()?);
    }
    if cx.intent.destroy.is_some() {
        // The issuer of a cluster that is gone cannot be asked for. Only the region's EKS issuers can be the stack's,
        // and the printed policy allows reading no others.
        let of_region = format!("eks.{}.", cx.site.region);
        arns.extend(cx.view.oidc_provider_arns()?.iter().filter(|arn| arn.contains(&of_region)).cloned());
    }
    let owned = all(arns.iter().map(|arn| cx.view.oidc_provider(arn)))?.into_iter().flatten().filter_map(|it| {
        let (claim, thing) = (Claim::Listed(it.arn.clone()), Thing::OidcProvider(it.arn.clone()));
        marked(cx, "OidcProvider", role::name_in(&it.arn), &it.tags, claim, thing, Rank::Trust)
    });
    Ok(owned.collect())
}

fn addons(cx: &Context) -> Known<Vec<Owned>> {
    if cx.site.cluster.is_none() {
        return Ok(Vec::new());
    }
    let each = cx.view.addon_names()?.iter().filter(|name| remembers(cx, &Claim::Addon((*name).clone()))).map(|name| {
        let rank = if addon::BEFORE_NODES.contains(&name.as_str()) { Rank::AfterNodes } else { Rank::Objects };
        let live = cx.view.addon(name)?.as_ref();
        Ok(live.and_then(|it| {
            marked(cx, "Addon", name, &it.tags, Claim::Addon(name.clone()), Thing::Addon(name.clone()), rank)
        }))
    });
    Ok(all(each)?.into_iter().flatten().collect())
}

fn access_entries(cx: &Context) -> Known<Vec<Owned>> {
    let principals: Vec<_> = match cx.site.has_access_entries() {
        false => Vec::new(),
        true if searches_all(cx) => cx.view.access_entry_principals()?.iter().collect(),
        true => cx
            .record
            .known()
            .filter_map(|claim| if let Claim::AccessEntry(principal) = claim { Some(principal) } else { None })
            .collect(),
    };
    let each = principals.into_iter().map(|principal| {
        let (claim, thing) = (Claim::AccessEntry(principal.clone()), Thing::AccessEntry(principal.clone()));
        let live = cx.view.access_entry(principal)?.as_ref();
        Ok(live.and_then(|it| marked(cx, "AccessEntry", role::name_in(principal), &it.tags, claim, thing, Rank::Trust)))
    });
    Ok(all(each)?.into_iter().flatten().collect())
}

fn associations(cx: &Context) -> Known<Vec<Owned>> {
    let any = searches_all(cx) || cx.record.known().any(|claim| matches!(claim, Claim::Association(_)));
    if cx.site.cluster.is_none() || !any {
        return Ok(Vec::new());
    }
    let each = cx.view.associations()?.iter().filter(|it| it.owner_arn.is_none()).map(|summary| {
        let claim = Claim::Association(format!("{}/{}", summary.namespace, summary.service_account));
        let live = if remembers(cx, &claim) { cx.view.association(&summary.id)?.as_ref() } else { None };
        Ok(live.and_then(|it| {
            marked(
                cx,
                "PodIdentityAssociation",
                &it.id,
                &it.tags,
                claim,
                Thing::Association(it.id.clone()),
                Rank::Namespaces,
            )
        }))
    });
    Ok(all(each)?.into_iter().flatten().collect())
}
