//! An entry of `charts` as a whole: its version, and the Helm release that it takes over. [`super::bundle`] has its
//! objects, and `hooks` its hooks.

mod import;
mod removal;
mod resource;

use crate::core::Kind;

pub(super) const KIND: Kind = Kind {
    service: None,
    declare: resource::declare,
    survey: removal::survey,
    remove: removal::remove,
    // `fitout rbac` prints its rights.
    rights: |_| {},
    import: import::import,
    holdings: resource::holdings,
};
