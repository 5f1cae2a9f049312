//! Importing where the mount targets of imported file systems are.

use crate::KindId;
use crate::core::{Context, Imported, Known};
use crate::kinds::file_system;

pub fn import(cx: &Context, into: &mut Imported) -> Known<()> {
    for entry in into.entries_of(KindId::FileSystem) {
        let subnets = cx.view.mount_targets(&entry.id)?.iter().map(|target| target.subnet.clone()).collect();
        let what = format!("the mount targets of {}", entry.id);
        file_system::edit_imported(into, &entry, &what, |spec| spec.subnets = subnets);
    }
    Ok(())
}
