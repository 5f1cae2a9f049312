//! Checks of the limits for node repair.

use super::Checker;
use crate::{KeyPath, NodeGroup, check};

impl Checker<'_> {
    pub(super) fn node_repair(&mut self, at: &KeyPath, group: &NodeGroup) {
        let Some(limits) = &group.node_repair_limits else { return };
        self.refuse_if(group.node_repair != Some(true), at.clone(), "has no effect without `nodeRepair: true`");
        let pairs = [
            (
                "maxUnhealthyNodeThreshold",
                limits.max_unhealthy_node_threshold_count,
                limits.max_unhealthy_node_threshold_percentage,
            ),
            (
                "maxParallelNodesRepaired",
                limits.max_parallel_nodes_repaired_count,
                limits.max_parallel_nodes_repaired_percentage,
            ),
        ];
        for (stem, count, share) in pairs {
            let (count_key, share_key) = (at.key(&format!("{stem}Count")), at.key(&format!("{stem}Percentage")));
            self.refuse_if(count.is_some() && share.is_some(), share_key.clone(), "give this or the count, not both");
            self.in_range(count_key, count, 1, i32::MAX.into());
            self.in_range(share_key, share, 1, 100);
        }
        for (index, one) in limits.overrides.iter().enumerate() {
            let at = at.key("overrides").index(index);
            self.in_range(at.key("minRepairWaitTimeMins"), Some(one.min_repair_wait_time_mins), 1, i32::MAX.into());
            check::one_of(
                &mut self.problems,
                &at.key("repairAction"),
                &one.repair_action,
                &["Replace", "Reboot", "NoAction"],
            );
        }
    }
}
