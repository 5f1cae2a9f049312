//! Whether a group has the types and subnets that `instanceSelector` and `subnetType` ask for.
//!
//! A mark says so, since what AWS offers and where routes lead can change. A group without the mark, such as an adopted
//! one, is judged by what is live, and marked as soon as it fits.

use fitout_spec::{InstanceSelector, SubnetType};

use super::placement::types_of_size;
use super::{INSTANCE_TYPES, NodeGroup, SUBNET_TYPE};
use crate::core::{Context, Known, Tags, all};
use crate::kinds::network::subnets;
use crate::live::NodeGroupSettings;

fn subnet_type(cx: &Context, have: &NodeGroupSettings) -> Known<SubnetType> {
    let is_private = match have.tags.get(SUBNET_TYPE) {
        Some(mark) => mark != SubnetType::Public.name(),
        None => {
            let each = subnets::by_ids(cx, &have.subnets)?.into_iter().map(|it| subnets::is_private(cx, it));
            !all(each)?.contains(&false)
        }
    };
    Ok(if is_private { SubnetType::Private } else { SubnetType::Public })
}

impl NodeGroup {
    /// Another tool may have picked other types too, so one that fits is enough.
    pub(super) fn fits(&self, cx: &Context, selector: &InstanceSelector, have: &NodeGroupSettings) -> Known<bool> {
        Ok(match have.tags.get(INSTANCE_TYPES) {
            Some(mark) => *mark == self.types_hash(),
            None => types_of_size(cx, selector)?.iter().any(|it| have.instance_types.contains(&it.name)),
        })
    }

    /// The group's type of subnet and the wanted one, if they count. The default counts only against a mark.
    pub(super) fn subnet_types(&self, cx: &Context, have: &NodeGroupSettings) -> Known<Option<[SubnetType; 2]>> {
        let default_counts = self.spec.subnets.is_empty() && have.tags.contains_key(SUBNET_TYPE);
        let wanted = self.spec.subnet_type.or(default_counts.then(SubnetType::default));
        wanted.map(|wanted| Ok([subnet_type(cx, have)?, wanted])).transpose()
    }

    /// The marks that the group has earned.
    pub(super) fn marks_of_choices(&self, cx: &Context, have: &NodeGroupSettings) -> Known<Tags> {
        let mut marks = Tags::new();
        if let Some(selector) = &self.spec.instance_selector
            && self.fits(cx, selector, have)?
        {
            marks.insert(INSTANCE_TYPES.into(), self.types_hash());
        }
        if let Some([_, wanted]) = self.subnet_types(cx, have)?.filter(|[live, wanted]| live == wanted) {
            marks.insert(SUBNET_TYPE.into(), wanted.name().into());
        }
        Ok(marks)
    }
}
