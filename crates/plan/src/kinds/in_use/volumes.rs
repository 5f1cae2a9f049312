//! What PersistentVolumes keep in place: their storage, and the driver that serves them.

use fitout_spec::{Descriptor, Driver};

use crate::core::{Assessment, Context, Known, some_of};
use crate::kube::Volume;

/// The CSI driver that a part of the stack, its role, its service account or an add-on of this name runs.
pub fn driver_of(name: &str) -> Option<&'static Driver> {
    let name = name.trim_start_matches("addon-");
    Descriptor::ALL.into_iter().find_map(|workload| {
        let driver = workload.driver.as_ref()?;
        let is_its_account = name.strip_prefix("kube-system/") == Some(driver.account);
        (name == workload.part || name == driver.addon || is_its_account).then_some(driver)
    })
}

/// Whether the file still runs the driver, as a workload or an add-on.
fn stays(cx: &Context, driver: &Driver) -> bool {
    let is_workload = cx.stack.workloads.enabled().any(|it| it.descriptor.driver.as_ref() == Some(driver));
    !cx.intent.is_destroy() && (is_workload || cx.stack.addons.contains_key(driver.addon))
}

/// Describes the matching volumes. One of the stack's own that no claim is bound to does not count.
pub fn volumes_in_use(cx: &Context, matches: impl Fn(&Volume) -> bool) -> Known<Vec<String>> {
    if cx.target.live.is_none() {
        return Ok(Vec::new());
    }
    let spare = |volume: &Volume| {
        volume.claim.is_none() && cx.target.stack_names().any(|name| volume.stack.as_deref() == Some(name))
    };
    let describe = |volume: &Volume| match &volume.claim {
        Some(claim) => format!("volume {} (claim {claim})", volume.name),
        None => format!("volume {}", volume.name),
    };
    Ok(cx.view.volumes()?.iter().filter(|volume| matches(volume) && !spare(volume)).map(describe).collect())
}

/// Whether volumes still need the driver that `name` is part of. If so, refuses.
pub fn guards_driver(cx: &Context, name: &str, out: &mut Assessment) -> Known<bool> {
    let Some(Driver { name: driver, .. }) = driver_of(name).filter(|driver| !stays(cx, driver)) else {
        return Ok(false);
    };
    let volumes = volumes_in_use(cx, |volume| volume.driver.as_deref() == Some(driver))?;
    if !volumes.is_empty() {
        let users = some_of(&volumes);
        out.refuse_removal(cx, format!("{driver} is needed by {users}. Delete the volumes first, or keep the driver"));
    }
    Ok(!volumes.is_empty())
}
