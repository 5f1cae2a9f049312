//! Checks of EBS StorageClasses, which the workload or the add-on may have.

use std::collections::BTreeMap;

use super::EbsStorageClass;
use super::check_workloads::{FS_TYPES, choice, number};
use crate::check::{self, expect, is_like};
use crate::{KeyPath, Problems, Stack};

/// `at` is the key `storageClasses`.
pub(crate) fn ebs_classes(
    problems: &mut Problems,
    at: &KeyPath,
    classes: &BTreeMap<String, EbsStorageClass>,
    stack: &Stack,
) {
    for (name, class) in classes {
        let at = at.key(name);
        check::dns_subdomain(problems, &at, name);
        storage_class(problems, &at, class, stack);
        former_defaults(problems, &at.key("takeDefaultFrom"), class, stack);
    }
}

fn former_defaults(problems: &mut Problems, at: &KeyPath, class: &EbsStorageClass, stack: &Stack) {
    if !class.take_default_from.is_empty() && !class.default {
        problems.add(at, "would leave the cluster without a default class; add `default: true`");
    }
    let of_efs = stack.file_systems.iter();
    let of_efs = of_efs.filter_map(|(entry, it)| Some(it.storage_class.as_ref()?.name.as_ref().unwrap_or(entry)));
    let own: Vec<_> = stack.ebs_classes().map(|(name, _)| name).chain(of_efs).collect();
    for name in &class.take_default_from {
        check::dns_subdomain(problems, &at.item(name), name);
        if own.contains(&name) {
            problems.add(at.item(name), "is a class of this file, whose own `default` says it; remove it here");
        }
    }
}

fn storage_class(problems: &mut Problems, at: &KeyPath, class: &EbsStorageClass, stack: &Stack) {
    choice(problems, at, "type", &class.type_, &["gp3", "gp2", "io1", "io2", "st1", "sc1", "standard"]);
    choice(problems, at, "fsType", &class.fs_type, &FS_TYPES);
    choice(problems, at, "reclaimPolicy", &class.reclaim_policy, &["Delete", "Retain"]);
    choice(problems, at, "volumeBindingMode", &class.volume_binding_mode, &["WaitForFirstConsumer", "Immediate"]);
    if let Some(key) = &class.kms_key {
        let at = at.key("kmsKey");
        let ok = is_like!(r"arn:aws[a-z-]*:kms:[a-z0-9-]+:\d{12}:key/[\w-]+", key);
        expect(problems, &at, ok, key, "a KMS key's ARN; an IAM policy cannot name a key by its id or alias");
        if ok && crate::Arn::parse(key).is_none_or(|arn| arn.region != stack.cluster.region) {
            problems.add(&at, "EBS can use only a key in the cluster's region");
        }
        if class.encrypted == Some(false) {
            problems.add(&at, "contradicts `encrypted: false`; remove one of them");
        }
    }
    let volume_type = class.type_.as_deref().unwrap_or("gp3");
    let per_gib = class.parameters.keys().any(|key| key.eq_ignore_ascii_case("iopsPerGB"));
    match (volume_type, class.iops) {
        (_, Some(_)) if per_gib => problems.add(at.key("iops"), "the driver takes this or `iopsPerGB`; keep one"),
        ("gp3", iops) => number(problems, at, "iops", iops, 3000, 80_000),
        ("io1" | "io2", None) if !per_gib => problems.add(at.key("type"), "needs `iops` or `parameters.iopsPerGB`"),
        ("io1", iops) => number(problems, at, "iops", iops, 100, 64_000),
        ("io2", iops) => number(problems, at, "iops", iops, 100, 256_000),
        (_, Some(_)) => problems.add(at.key("iops"), "can be set only for gp3, io1 and io2"),
        (_, None) => {}
    }
    number(problems, at, "throughput", class.throughput, 125, 2000);
    if class.throughput.is_some() && volume_type != "gp3" {
        problems.add(at.key("throughput"), "can be set only for gp3");
    }
    // gp3 carries a quarter of a MiB/s for each IOPS. With `iopsPerGB`, that depends on the claim.
    let (iops, throughput) = (class.iops.unwrap_or(3000), class.throughput.unwrap_or(0));
    if volume_type == "gp3" && !per_gib && throughput <= 2000 && throughput * 4 > iops {
        let message = format!(
            "{iops} IOPS carry at most {} MiB/s, so EC2 would refuse every volume; set `iops` to {} or more",
            iops / 4,
            throughput * 4
        );
        problems.warn(at.key("throughput"), message);
    }
    for key in class.parameters.keys() {
        // The driver ignores the case of a parameter's name.
        let setting = match key.to_lowercase().as_str() {
            "kmskeyid" => "kmsKey".to_owned(),
            "fstype" | "csi.storage.k8s.io/fstype" => "fsType".to_owned(),
            same @ ("type" | "encrypted" | "iops" | "throughput") => same.to_owned(),
            _ => continue,
        };
        problems.add(at.key("parameters").key(key), format!("set `{setting}` on the class instead"));
    }
}
