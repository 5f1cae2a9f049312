//! Checks of a node's EBS volumes.

use super::Checker;
use crate::check::{self, is_like};
use crate::{AmiFamily, Disk, KeyPath, NodeGroup};

/// The size of the snapshot in AWS's Linux AMIs, and of a disk by default.
const AMI_GIB: u32 = 20;

impl NodeGroup {
    /// The settings with which EC2 would launch no instance, each with the keys that lead to it. Earlier releases let
    /// them pass, so they are warnings here, and errors of a plan that would launch one.
    pub fn unlaunchable_volumes(&self) -> Vec<(Vec<&str>, String)> {
        let mut found = Vec::new();
        let is_amazon_linux = self.ami_type().is_some_and(|name| name.starts_with("AL2"));
        if is_amazon_linux && self.disk.size.is_some_and(|size| size < AMI_GIB) {
            found.push((vec!["disk", "size"], format!("AWS's AMI needs {AMI_GIB} GiB; set that or more")));
        }
        // A custom AMI's disk is as large as its image, which only AWS knows.
        let root = (vec!["disk"], &self.disk, self.disk.size.or(self.ami.id.is_none().then_some(AMI_GIB)));
        let others =
            self.additional_volumes.iter().map(|(device, it)| (vec!["additionalVolumes", device], it, it.size));
        for (keys, disk, size) in others.chain([root]) {
            found.extend(imbalance(disk, size).map(|(key, problem)| ([keys, vec![key]].concat(), problem)));
        }
        found
    }
}

/// EBS ties IOPS to the size, and throughput to IOPS.
fn imbalance(disk: &Disk, size: Option<u32>) -> Option<(&'static str, String)> {
    let (per_gib, included) = match disk.type_.as_deref().unwrap_or("gp3") {
        "gp3" => (500, 3000),
        "io1" => (50, 0),
        "io2" => (1000, 0),
        _ => return None,
    };
    let iops = disk.iops.unwrap_or(included);
    if size.is_some_and(|size| iops > size.saturating_mul(per_gib).max(included)) {
        return Some((
            "iops",
            format!("EBS gives {per_gib} IOPS for each GiB; set `size` to {} or more", iops.div_ceil(per_gib)),
        ));
    }
    let needed = disk.throughput?.saturating_mul(4);
    (needed > iops).then(|| ("throughput", format!("EBS needs 4 IOPS for each MiB/s; set `iops` to {needed} or more")))
}

impl Checker<'_> {
    pub(super) fn disks(&mut self, at: &KeyPath, group: &NodeGroup) {
        self.disk(&at.key("disk"), &group.disk);
        for (keys, problem) in group.unlaunchable_volumes() {
            self.problems.warn(keys.iter().fold(at.clone(), |path, key| path.key(key)), problem);
        }
        // EC2 takes `/dev/sdb` and `/dev/xvdb` for one device.
        let taken = if group.ami_family() == AmiFamily::Bottlerocket { &["a", "b"][..] } else { &["a"] };
        let mut seen: Vec<_> = taken.into();
        for (device, disk) in &group.additional_volumes {
            let at = at.key("additionalVolumes").key(device);
            let ok = is_like!("/dev/(sd[a-z]|xvd[a-d]?[a-z])", device);
            self.expect(&at, ok, device, "a device name such as `/dev/sdf` or `/dev/xvdf`");
            let letters = device.trim_start_matches("/dev/sd").trim_start_matches("/dev/xvd");
            self.refuse_if(
                seen.contains(&letters),
                at.clone(),
                "the AMI or another volume has this device; choose another letter",
            );
            seen.push(letters);
            self.refuse_if(disk.size.is_none(), at.key("size"), "is required for an additional volume");
            self.disk(&at, disk);
        }
    }

    fn disk(&mut self, at: &KeyPath, disk: &Disk) {
        let kind = disk.type_.as_deref().unwrap_or("gp3");
        check::one_of(&mut self.problems, &at.key("type"), kind, &["gp3", "gp2", "io1", "io2", "standard"]);
        let largest = match kind {
            "standard" => 1024,
            "gp2" | "io1" => 16_384,
            _ => 65_536,
        };
        self.in_range(at.key("size"), disk.size, 1, largest);
        match kind {
            "gp3" => self.in_range(at.key("iops"), disk.iops, 3000, 80_000),
            "io1" | "io2" => {
                self.refuse_if(disk.iops.is_none(), at.key("iops"), "is required for `io1` and `io2`");
                self.in_range(at.key("iops"), disk.iops, 100, if kind == "io1" { 64_000 } else { 256_000 });
            }
            _ => self.refuse_if(disk.iops.is_some(), at.key("iops"), "only `gp3`, `io1` and `io2` take IOPS"),
        }
        self.refuse_if(
            kind != "gp3" && disk.throughput.is_some(),
            at.key("throughput"),
            "only `gp3` takes a throughput",
        );
        self.in_range(at.key("throughput"), disk.throughput, 125, 2000);
        if let Some(key) = &disk.kms_key {
            check::kms_key(&mut self.problems, &at.key("kmsKey"), key);
        }
    }
}
