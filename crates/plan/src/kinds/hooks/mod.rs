//! A chart's install and upgrade hooks, which run once for each change of its inputs.
//!
//! Those before the chart's objects are one resource, and those after them another. Each object is marked with the run
//! that made it, and the record hears of each Job that has succeeded, so a killed run goes on where it was.

mod resource;
mod run;

use crate::core::Kind;

pub(super) const KIND: Kind = Kind {
    service: None,
    declare: resource::declare,
    // What hooks leave behind are objects, which are surveyed and removed as such.
    survey: |_| Ok(Vec::new()),
    remove: |_, _, _, _| Ok(()),
    // `fitout rbac` prints its rights.
    rights: |_| {},
    import: |_, _| Ok(()),
    holdings: |_, _, _| Ok(()),
};
