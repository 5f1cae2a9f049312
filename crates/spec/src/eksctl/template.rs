//! A node group's launch template: its own, or the volumes and instance options of the one that eksctl makes.

use serde_json::json;

use super::draft::{Draft, Source};
use super::image::Image;
use crate::KeyPath;

const DEFAULT_VOLUME_GIB: u32 = 80;
const DEFAULT_PROVISIONED_IOPS: u32 = 100;

pub(super) fn carry(draft: &mut Draft, group: &Source, to: &KeyPath, image: &Image) {
    let is_borrowed = borrowed(draft, group, to);
    let disk = main_volume(draft, group, to, image);
    volume(draft, group, &disk, !is_borrowed);
    for extra in draft.items(group, "additionalVolumes") {
        let Some(device) = draft.given(&extra, "volumeName") else {
            draft.skip(&extra, "has no `volumeName`, so eksctl makes no volume of it");
            continue;
        };
        let to = to.key("additionalVolumes").key(device.text());
        if draft.entry(&extra, &to) {
            volume(draft, &extra, &to, true);
        }
    }
    if let Some(source) = draft.switched_on(group, "enableDetailedMonitoring") {
        draft.set(&source, to.key("detailedMonitoring"), true);
    }
    if let Some(source) = draft.switched_on(group, "disablePodIMDS") {
        draft.set(&source, to.key("metadata").key("hopLimit"), 1);
        // eksctl then requires IMDSv2 whatever this says.
        draft.flag(group, "disableIMDSv1");
    } else if let Some((source, false)) = draft.flag(group, "disableIMDSv1") {
        draft.set(&source, to.key("metadata").key("tokensRequired"), false);
    }
}

/// Carries `launchTemplate`, and tells whether there is one.
fn borrowed(draft: &mut Draft, group: &Source, to: &KeyPath) -> bool {
    let Some(template) = draft.get(group, "launchTemplate") else { return false };
    let [id, version] = ["id", "version"].map(|key| draft.given(&template, key).map(|one| one.value()));
    if !group.gives("launchTemplate") {
        return false;
    }
    if version.is_none() {
        let reason = "eksctl takes the template's default version and a stack file needs its number; 1 is written, \
            so compare it with `aws ec2 describe-launch-templates`";
        draft.note(template.path.key("version"), reason);
    }
    draft.set(&template, to.key("launchTemplate"), json!({"id": id, "version": version.unwrap_or(1.into())}));
    draft.require(to, to.key("launchTemplate"), "its nodes would be others without their launch template");
    true
}

/// Where the group's own `volume…` keys belong. With another device than the image's, they describe a second volume.
fn main_volume(draft: &mut Draft, group: &Source, to: &KeyPath, image: &Image) -> KeyPath {
    let usual = if image.is_bottlerocket() { "/dev/xvdb" } else { "/dev/xvda" };
    match draft.given(group, "volumeName").filter(|device| device.text() != usual) {
        Some(device) if image.is_custom || device.text() == "/dev/xvda" => {
            draft.skip(&device, "fitout chooses the device of `disk` itself; check that the sizes are meant for it");
            to.key("disk")
        }
        Some(device) => to.key("additionalVolumes").key(device.text()),
        None => to.key("disk"),
    }
}

fn volume(draft: &mut Draft, source: &Source, to: &KeyPath, has_defaults: bool) {
    match draft.given(source, "volumeSize") {
        // With a size of zero eksctl leaves the volume to the image.
        Some(size) if size.text() == "0" => {}
        Some(size) => draft.set(&size, to.key("size"), size.value()),
        None if has_defaults => draft.set(source, to.key("size"), DEFAULT_VOLUME_GIB),
        None => {}
    }
    let keys = [
        ("volumeType", "type"),
        ("volumeIOPS", "iops"),
        ("volumeThroughput", "throughput"),
        ("volumeKmsKeyID", "kmsKey"),
    ];
    draft.copy_all(source, to, &keys);
    if matches!(source.text_of("volumeType"), "io1" | "io2") && !source.gives("volumeIOPS") {
        draft.set(source, to.key("iops"), DEFAULT_PROVISIONED_IOPS);
    }
    draft.only_if(source, "volumeEncrypted", true, "fitout always encrypts the disk");
}
