//! Roles through which an AWS service acts. The whole account shares one, so it is made if it is missing, and never
//! marked, changed or deleted.

mod calls;
pub mod live;
mod resource;

pub use calls::{Answer, Read, Topics, Write};

use crate::KindId;
use crate::core::rights::READ;
use crate::core::{Address, Context, Holdings, Kind, Known, Relation, Rights, ThingType};

/// The service's name in the address, and the start of its host name.
const SPOT: &str = "spot";
/// AWS chooses the name.
const SPOT_ROLE: &str = "AWSServiceRoleForEC2Spot";

pub(super) const KIND: Kind = Kind {
    service: Some("iam"),
    declare: resource::declare,
    survey: |_| Ok(Vec::new()),
    remove: |_, _, _, _| Ok(()),
    rights,
    // The file has no key for it.
    import: |_, _| Ok(()),
    holdings,
};

/// The address of the role without which EC2 launches no Spot instance.
pub fn spot_address() -> Address {
    Address::new(KindId::ServiceLinkedRole, SPOT)
}

fn rights(rights: &mut Rights) {
    if rights.stack.workloads.karpenter().is_some() {
        // IAM judges a read of a missing role by its name alone, with no path.
        let role = rights.scope.iam(&format!("role/*{SPOT_ROLE}"));
        rights.at(READ).allow("iam", "GetRole").on([role]);
        rights.allow_service_linked_role(SPOT);
    }
}

fn holdings(_: &Context, names: &[&str], out: &mut Holdings) -> Known<()> {
    names.iter().for_each(|name| out.add(Relation::RestsOn, ThingType::IamRole, *name));
    Ok(())
}
