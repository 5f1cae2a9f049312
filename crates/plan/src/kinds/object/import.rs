//! Names the workloads that an import leaves out. Adopting one restarts its pods, which is for a person to choose.

use fitout_spec::Descriptor;

use crate::core::marks::OtherOwner;
use crate::core::{Context, Imported, Known};
use crate::kube::ObjectKind;

pub fn import(cx: &Context, into: &mut Imported) -> Known<()> {
    for live in cx.view.objects(ObjectKind::DaemonSet, "")? {
        let is_it = |workload: &&Descriptor| live["metadata"]["name"] == workload.daemon_set;
        let Some(Descriptor { key, daemon_set, driver, .. }) = Descriptor::ALL.into_iter().find(is_it) else {
            continue;
        };
        let reason = match OtherOwner::of_object(live) {
            _ if driver.as_ref().is_some_and(|driver| into.stack.addons.contains_key(driver.addon)) => continue,
            OtherOwner::Stack(owner) => format!("it belongs to {owner}"),
            OtherOwner::Tool { name, .. } => {
                format!("{name} runs it, and adopting it restarts its pods. Add workloads.{key} when that suits you")
            }
        };
        into.skip(format!("the workload {daemon_set}"), reason);
    }
    Ok(())
}
