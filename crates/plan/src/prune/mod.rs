//! Removing what the stack owns and the file no longer has.
//!
//! Each removal checks again, just before it acts, that the thing is still the stack's and that
//! nothing needs it.

mod cloud;
mod node_group;
mod objects;
mod order;
mod storage;
mod survey;
mod users;

use std::collections::BTreeSet;
use std::sync::Arc;

use fitout_spec::Stack;
pub use objects::claim_on;
pub use order::removals;
pub use survey::{Owned, survey};

use crate::change::{Assessment, Health, Step};
use crate::live::{ObjectRef, Volume};
use crate::marks;
use crate::record::Claim;
use crate::resource::{Context, Edge, Resource};
use crate::view::Known;

/// The order of removal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rank {
    Workloads,
    Objects,
    Namespaces,
    NodeGroups,
    AfterNodes,
    MountTargets,
    Storage,
    Roles,
    Trust,
}

#[derive(Clone, Debug)]
pub enum Thing {
    Object(ObjectRef),
    Addon(String),
    Association(String),
    NodeGroup(String),
    Template(String),
    AccessPoint { file_system: String, id: String },
    MountTargets { file_system: String },
    FileSystem(String),
    SecurityGroup(String),
    Role(String),
    AccessEntry(String),
    OidcProvider(String),
}

/// What stays, as the rest of the plan has it.
#[derive(Debug, Default)]
pub struct Keeping {
    pub claims: BTreeSet<Claim>,
    /// The CSI drivers that the file still runs, as a workload or an add-on.
    pub drivers: BTreeSet<&'static str>,
    /// The addresses of all that the plan changes or removes.
    pub changing: BTreeSet<String>,
}

impl Keeping {
    pub fn file_system(&self, id: &str) -> bool {
        self.claims.iter().any(|claim| matches!(claim, Claim::FileSystem(_, kept) if kept == id))
    }
}

pub struct Removal {
    pub address: String,
    pub thing: Thing,
    /// It has lost the mark that names its entry.
    pub nameless: bool,
    pub after: Vec<Edge>,
    pub keeping: Arc<Keeping>,
}

pub const EBS_DRIVER: &str = "ebs.csi.aws.com";
pub const EFS_DRIVER: &str = "efs.csi.aws.com";

/// The CSI driver that a part of the stack, its role or an add-on of this name runs.
pub fn driver_of(name: &str) -> Option<&'static str> {
    match name.trim_start_matches("addon-") {
        "ebs-csi" | "aws-ebs-csi-driver" | "kube-system/ebs-csi-controller-sa" => Some(EBS_DRIVER),
        "efs-csi" | "aws-efs-csi-driver" | "kube-system/efs-csi-controller-sa" => Some(EFS_DRIVER),
        _ => None,
    }
}

/// Every role that the file describes or borrows.
pub fn roles_in(stack: &Stack) -> impl Iterator<Item = &fitout_spec::Role> {
    let workloads = &stack.workloads;
    std::iter::once(&stack.node_role)
        .chain(stack.node_groups.values().filter_map(|group| group.role.as_ref()))
        .chain(stack.addons.values().filter_map(|addon| addon.role.as_ref()))
        .chain(stack.service_accounts.values().map(|account| &account.role))
        .chain(workloads.ebs_csi().map(|driver| &driver.role))
        .chain(workloads.efs_csi().map(|driver| &driver.role))
}

/// Describes the matching volumes. One of the stack's own that no claim is bound to does not count.
pub fn volumes_in_use(cx: &Context, matches: impl Fn(&Volume) -> bool) -> Known<Vec<String>> {
    if cx.site.cluster.is_none() {
        return Ok(Vec::new());
    }
    let spare = |volume: &Volume| {
        volume.claim.is_none() && cx.site.stack_names().any(|name| volume.stack.as_deref() == Some(name))
    };
    let describe = |volume: &Volume| match &volume.claim {
        Some(claim) => format!("volume {} (claim {claim})", volume.name),
        None => format!("volume {}", volume.name),
    };
    Ok(cx.view.volumes()?.iter().filter(|volume| matches(volume) && !spare(volume)).map(describe).collect())
}

/// The first few, and how many more.
pub fn some_of(items: &[String]) -> String {
    match items.split_at_checked(3) {
        Some((first, rest)) if !rest.is_empty() => format!("{} and {} more", first.join(", "), rest.len()),
        _ => items.join(", "),
    }
}

/// To a person this is an error. A timer holds it like any other delete that it may not make.
fn refuse_removal(cx: &Context, reason: String, out: &mut Assessment) {
    if cx.intent.unattended {
        let change = out.delete();
        change.needs_person = Some(reason.clone());
        change.step = Step::Fail(reason);
    } else {
        out.refusals.push(reason);
    }
}

impl Removal {
    /// Whether volumes still need the driver that `name` is part of. If so, refuses.
    fn guards_driver(&self, cx: &Context, name: &str, out: &mut Assessment) -> Known<bool> {
        let Some(driver) = driver_of(name).filter(|driver| !self.keeping.drivers.contains(driver)) else {
            return Ok(false);
        };
        let volumes = volumes_in_use(cx, |volume| volume.driver.as_deref() == Some(driver))?;
        if !volumes.is_empty() {
            refuse_removal(
                cx,
                format!("{driver} is needed by {}. Delete the volumes first, or keep the driver", some_of(&volumes)),
                out,
            );
        }
        Ok(!volumes.is_empty())
    }
}

impl Resource for Removal {
    fn address(&self) -> String {
        self.address.clone()
    }

    fn needs(&self) -> Vec<Edge> {
        self.after.clone()
    }

    fn assess(&self, cx: &Context, out: &mut Assessment) -> Known<()> {
        if self.nameless && cx.intent.destroy.is_none() {
            out.retained = Some(format!(
                "it has lost its {} tag, so it may still be in the file. Put the tag back, or delete it by hand",
                marks::NAME
            ));
            // The record may be the only way to find it again.
            if let Thing::Role(name) = &self.thing {
                out.claims.insert(Claim::Role(name.clone()));
            }
            return Ok(());
        }
        self.assess_thing(cx, out)?;
        // What is in use is told from pods, which may have come since the plan.
        out.changes.iter_mut().for_each(|change| change.fresh_reads = true);
        Ok(())
    }

    fn health(&self, _: &Context) -> Known<Health> {
        Ok(Health::Ready)
    }
}

impl Removal {
    fn assess_thing(&self, cx: &Context, out: &mut Assessment) -> Known<()> {
        match &self.thing {
            Thing::Object(target) => self.object(cx, target, out),
            Thing::Addon(name) => self.addon(cx, name, out),
            Thing::Association(id) => self.association(cx, id, out),
            Thing::NodeGroup(name) => self.node_group(cx, name, out),
            Thing::Template(id) => cloud::template(cx, id, out),
            Thing::AccessPoint { file_system, id } => self.access_point(cx, file_system, id, out),
            Thing::MountTargets { file_system } => storage::mount_targets(cx, file_system, out),
            Thing::FileSystem(id) => storage::file_system(cx, id, out),
            Thing::SecurityGroup(id) => self.security_group(cx, id, out),
            Thing::Role(name) => self.role(cx, name, out),
            Thing::AccessEntry(principal) => cloud::access_entry(cx, principal, out),
            Thing::OidcProvider(arn) => self.oidc_provider(cx, arn, out),
        }
    }
}
