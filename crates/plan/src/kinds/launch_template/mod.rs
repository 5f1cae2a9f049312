//! EC2 launch templates. One is a step of its node group's changes and no resource by itself, so it has an address
//! only once its group has left the file.

mod calls;
mod holdings;
pub mod live;
mod removal;

pub use calls::{Answer, Read, Topics, Write};
pub(crate) use holdings::rest_on;

use crate::KindId;
use crate::core::names::{Names, with_hash};
use crate::core::rights::{CREATE_MARKED, LIST, MARK_UNMARKED, MARKED};
use crate::core::{Builder, Kind, Rights};

pub(super) const KIND: Kind = Kind {
    service: Some("ec2"),
    declare,
    survey: removal::survey,
    remove: removal::remove,
    rights,
    // An imported group names the template that it runs, which stays its owner's.
    import: |_, _| Ok(()),
    holdings: holdings::holdings,
};

fn declare(builder: &mut Builder) {
    builder.kinds.extend((!builder.stack.node_groups.is_empty()).then_some(KindId::LaunchTemplate));
}

fn rights(rights: &mut Rights) {
    let (scope, groups) = (rights.scope, &rights.stack.node_groups);
    rights
        .at(LIST)
        .allow("ec2", "DescribeLaunchTemplates DescribeLaunchTemplateVersions")
        .shorten_to("ec2:DescribeLaunchTemplate*");
    rights.at(MARKED).allow("ec2", "DeleteLaunchTemplate").shorten_to("ec2:*LaunchTemplate*");
    if groups.values().any(|group| group.launch_template.is_none()) {
        rights.at(MARKED).allow("ec2", "CreateLaunchTemplateVersion CreateTags DeleteTags");
        rights.at(CREATE_MARKED).allow("ec2", "CreateLaunchTemplate");
        rights.at(MARK_UNMARKED).allow("ec2", "CreateTags").on([scope.regional("ec2", "launch-template/*")]);
    }
}

/// Derived names are a stored format.
impl Names<'_> {
    /// Leaves the stack out, so that a renamed stack finds the template of each generation.
    pub fn launch_template(self, generation: &str) -> String {
        with_hash(&format!("fitout-{}-{generation}", self.cluster), &[self.cluster, generation], 8, 128)
    }
}
