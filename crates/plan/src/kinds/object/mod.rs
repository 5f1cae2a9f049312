//! Kubernetes objects of any kind. `fitout-workloads` renders them, and their reads and writes are in [`crate::kube`].

pub(super) mod carried;
pub(super) mod creation;
mod credentials;
mod declare;
mod default_class;
pub(super) mod fields;
mod foresight;
mod holdings;
pub(super) mod image;
mod import;
mod installations;
mod kept_accounts;
pub(super) mod layout;
mod left_alone;
mod leftovers;
pub(crate) mod lookup;
mod losses;
mod namespace_removal;
pub(super) mod path;
pub(super) mod readiness;
mod removal;
mod resource;
mod rewrites;
mod rules;
pub(super) mod shown;
mod survey;
#[cfg(test)]
mod tests;
pub(super) mod update;

pub use credentials::role_of;
use fitout_workloads::Owner;
pub use import::accounts_of_workloads;
pub use installations::check_for_addon;
pub use kept_accounts::{find_kept_accounts, with_kept_accounts};
pub use left_alone::field_to_ignore;
use lookup::{find, uid, until_gone};
pub use lookup::{own_workloads, runs, runs_as};
pub use readiness::are_held_up_by_nodes;
use resource::Object;

use crate::KindId;
use crate::core::{Address, Kind, RestOfPlan, names};
use crate::kube::ObjectRef;
use crate::references::UNKNOWN;

pub(super) const KIND: Kind = Kind {
    service: None,
    declare: |builder| {
        declare::declare(builder);
        super::bundle::declare(builder);
    },
    survey: survey::survey,
    remove: removal::remove,
    // Its rights are the cluster's own, in `config/deploy/rbac.yaml`.
    rights: |_| {},
    import: import::import,
    holdings: holdings::holdings,
};

pub(super) use removal::is_kept_for_good;

/// The address of an object.
pub fn address(object: &ObjectRef) -> Address {
    Address::with_object(KindId::Object, object)
}

impl From<&ObjectRef> for Address {
    fn from(object: &ObjectRef) -> Self {
        address(object)
    }
}

/// Whether the file still has the object.
pub fn is_kept(rest: &RestOfPlan, object: &ObjectRef) -> bool {
    rest.keeps(KindId::Object, &object.to_string())
}

/// The value of the label that says which part of the stack an object belongs to.
fn part(owner: &Owner) -> String {
    match owner {
        Owner::Workload(workload) => workload.part.into(),
        Owner::Addon(name) => format!("addon-{name}"),
        Owner::FileSystem(name) => file_system_part(name),
        Owner::ServiceAccount(_) => "service-account".into(),
    }
}

/// The same for the objects of this entry of `fileSystems`.
pub fn file_system_part(name: &str) -> String {
    if name.len() <= 60 { format!("fs-{name}") } else { format!("fs-{}", names::hash(&[name], 16)) }
}
