//! Checks of file systems.

use ipnet::IpNet;

use super::Checker;
use crate::check::{self, is_like};
use crate::problem::shortened;
use crate::{AccessPoint, Direction, EfsStorageClass, FileSystem, KeyPath, PerformanceMode, Rule, ThroughputMode};

/// The settings that belong to the file system itself.
const OWN_KEYS: [&str; 11] = [
    "name",
    "encrypted",
    "kmsKey",
    "performanceMode",
    "throughputMode",
    "provisionedThroughput",
    "lifecycle",
    "backup",
    "requireTls",
    "policy",
    "tags",
];
const TRANSITION_DAYS: [&str; 9] = ["1", "7", "14", "30", "60", "90", "180", "270", "365"];
const MAX_POLICY: usize = 20_000;
const MAX_RULES: usize = 60;

impl Checker<'_> {
    pub(super) fn file_systems(&mut self) {
        let at = KeyPath::from(["fileSystems"]);
        self.entry_names(&at, &self.stack.file_systems, |system| system.former_name.as_ref());
        for (name, system) in &self.stack.file_systems {
            let at = at.key(name);
            if let Some(id) = &system.id {
                check::aws_id(&mut self.problems, &at.key("id"), id, "fs");
                let message = "fitout never changes a file system given by `id`; remove this, or adopt it by `name`";
                self.refuse_keys(&at, system, &OWN_KEYS, message);
            } else {
                self.storage(&at, system);
                self.lifecycle(&at.key("lifecycle"), system);
            }
            self.network(&at, system);
            if let Some(class) = &system.storage_class {
                self.efs_class(&at.key("storageClass"), name, class);
            }
            let at = at.key("accessPoints");
            self.entry_names(&at, &system.access_points, |point| point.former_name.as_ref());
            for (name, point) in &system.access_points {
                self.access_point(&at.key(name), point);
            }
        }
    }

    fn storage(&mut self, at: &KeyPath, system: &FileSystem) {
        if let Some(name) = &system.name {
            let ok = (1..=256).contains(&name.chars().count()) && name.chars().all(check::is_tag_character);
            self.expect(
                &at.key("name"),
                ok,
                name,
                "a valid name: use up to 256 letters, digits, spaces and `_.:/=+-@`",
            );
            self.claim(&at.key("name"), "file system name", name);
        }
        if let Some(key) = &system.kms_key {
            check::kms_key(&mut self.problems, &at.key("kmsKey"), key);
            self.refuse_if(!system.encrypted, at.key("kmsKey"), "a key needs `encrypted: true`");
        }
        let (figure, amount) = (at.key("provisionedThroughput"), system.provisioned_throughput);
        if system.throughput_mode.or(amount.map(|_| ThroughputMode::Provisioned)) == Some(ThroughputMode::Provisioned) {
            self.refuse_if(amount.is_none(), figure.clone(), "is required with `throughputMode: provisioned`");
            self.in_range(figure, amount, 1, 3414);
        } else {
            self.refuse_if(amount.is_some(), figure, "needs `throughputMode: provisioned`");
        }
        let elastic = system.throughput_mode == Some(ThroughputMode::Elastic);
        let message = "`maxIO` does not work with elastic throughput; use `generalPurpose`";
        self.refuse_if(
            elastic && system.performance_mode == Some(PerformanceMode::MaxIo),
            at.key("performanceMode"),
            message,
        );
        if let Some(policy) = &system.policy {
            check::policy_document(&mut self.problems, &at.key("policy"), policy, true);
            if policy.to_string().chars().count() > MAX_POLICY {
                self.problems.add(at.key("policy"), format!("EFS takes a policy of at most {MAX_POLICY} characters"));
            }
        }
        self.tags(at.key("tags"), &system.tags);
    }

    fn lifecycle(&mut self, at: &KeyPath, system: &FileSystem) {
        let (infrequent, archive) =
            (system.lifecycle.infrequent_access_after_days, system.lifecycle.archive_after_days);
        for (key, days) in [("infrequentAccessAfterDays", infrequent), ("archiveAfterDays", archive)] {
            if let Some(days) = days {
                check::one_of(&mut self.problems, &at.key(key), &days.to_string(), &TRANSITION_DAYS);
            }
        }
        let Some(archive) = archive else { return };
        let at = at.key("archiveAfterDays");
        self.refuse_if(
            infrequent.is_some_and(|days| days >= archive),
            at.clone(),
            "must be later than `infrequentAccessAfterDays`",
        );
        self.refuse_if(system.throughput_mode != Some(ThroughputMode::Elastic), at, "needs `throughputMode: elastic`");
    }

    fn network(&mut self, at: &KeyPath, system: &FileSystem) {
        self.ids(at.key("subnets"), &system.subnets, "subnet");
        self.ids(at.key("allowSecurityGroups"), &system.allow_security_groups, "sg");
        for cidr in &system.allow_cidrs {
            let (at, parsed) = (at.key("allowCidrs").item(cidr), cidr.parse::<IpNet>());
            self.expect(
                &at,
                parsed.is_ok(),
                cidr,
                "an address range such as `10.0.0.0/16`, or `10.0.0.5/32` for one address",
            );
            if parsed.is_ok_and(|net| net.prefix_len() == 0) {
                self.problems.warn(at, "this lets every address that reaches the VPC mount the file system");
            }
        }
        let (here, group) = (at.key("securityGroup"), &system.security_group);
        if let Some(name) = &group.name {
            let ok = name.len() <= 255 && !name.starts_with("sg-") && is_like!(r"[\w .:/()#,@\[\]+=&;{}!$*-]+", name);
            let what = "a security group's name: up to 255 letters, digits, spaces and `._-:/()#,@[]+=&;{}!$*`, \
                not starting with `sg-`";
            self.expect(&here.key("name"), ok, name, what);
            self.claim(&here.key("name"), "security group name", name);
        }
        for (index, rule) in group.extra_rules.iter().enumerate() {
            self.rule(&here.key("extraRules").index(index), rule);
        }
        // EC2 counts rules per address family, and a rule that names a group counts in both.
        let extra = group.extra_rules.iter().filter(|rule| rule.direction == Direction::Ingress).map(|rule| &rule.peer);
        let peers: Vec<_> = system.allow_cidrs.iter().chain(&system.allow_security_groups).chain(extra).collect();
        let rules = 1 + ['.', ':']
            .map(|other| peers.iter().filter(|peer| !peer.contains(other)).count())
            .into_iter()
            .max()
            .unwrap_or(0);
        if rules > MAX_RULES {
            self.problems.warn(
                at,
                format!("its security group needs {rules} inbound rules, and EC2's default quota is {MAX_RULES}"),
            );
        }
    }

    fn rule(&mut self, at: &KeyPath, rule: &Rule) {
        let ok = rule.peer.parse::<IpNet>().is_ok() || is_like!("(sg|pl)-[0-9a-f]{8,17}", &rule.peer);
        self.expect(&at.key("peer"), ok, &rule.peer, "an address range, a security group id or a prefix list id");
        let (from, to) = (rule.from_port, rule.to_port);
        match rule.protocol.to_lowercase().as_str() {
            "tcp" | "udp" | "6" | "17" => {
                self.refuse_if(from.is_none(), at.key("fromPort"), "is required for TCP and UDP");
                self.in_range(at.key("fromPort"), from, 0, 65_535);
                self.in_range(at.key("toPort"), to, from.unwrap_or(0).clamp(0, 65_535).into(), 65_535);
            }
            "icmp" | "icmpv6" | "1" | "58" => {
                self.in_range(at.key("fromPort"), from, -1, 255);
                self.in_range(at.key("toPort"), to, -1, 255);
            }
            other if other == "-1" || other == "all" || other.parse::<u8>().is_ok() => {
                let message = "this protocol has no ports, so the rule would open all of it; remove the port";
                self.refuse_if(from.is_some_and(|port| port > 0), at.key("fromPort"), message);
                self.refuse_if(to.is_some_and(|port| port > 0), at.key("toPort"), message);
            }
            other => self.expect(&at.key("protocol"), false, other, "tcp, udp, icmp, icmpv6, all or a protocol number"),
        }
    }

    fn mode(&mut self, at: KeyPath, mode: &str) {
        self.expect(&at, is_like!("[0-7]{3,4}", mode), mode, "an octal mode such as `750`");
    }

    fn efs_class(&mut self, at: &KeyPath, entry: &str, class: &EfsStorageClass) {
        match &class.name {
            Some(name) => check::dns_subdomain(&mut self.problems, &at.key("name"), name),
            None if check::is_dns_subdomain(entry) => {}
            None => self
                .problems
                .add(at, format!("`{}` cannot name a StorageClass; give it a lower-case `name`", shortened(entry))),
        }
        self.storage_class(at, class.name.as_deref().unwrap_or(entry), class.default);
        self.mode(at.key("directoryPerms"), &class.directory_perms);
        if let Some(policy) = &class.reclaim_policy {
            check::one_of(&mut self.problems, &at.key("reclaimPolicy"), policy, &["Delete", "Retain"]);
        }
        for (key, source) in [("fileSystemId", "the entry"), ("directoryPerms", "`storageClass.directoryPerms`")] {
            self.refuse_if(
                class.parameters.contains_key(key),
                at.key("parameters").key(key),
                &format!("this comes from {source}; remove it"),
            );
        }
    }

    fn access_point(&mut self, at: &KeyPath, point: &AccessPoint) {
        let ok =
            point.path.len() <= 100 && is_like!(r"/|(/[^./$#<>;`|&?{}^*\n][^/$#<>;`|&?{}^*\n]*){1,4}", &point.path);
        let what = "an absolute path of up to four levels and 100 characters, with no level that starts with a \
            dot and no `/` at the end";
        self.expect(&at.key("path"), ok, &point.path, what);
        self.refuse_if(point.secondary_gids.len() > 16, at.key("secondaryGids"), "EFS takes at most 16");
        if point.uid.is_none() {
            self.refuse_keys(at, point, &["gid", "secondaryGids"], "needs `uid`");
        }
        if let Some(mode) = &point.permissions {
            self.mode(at.key("permissions"), mode);
        }
        let (at, Some(volume)) = (at.key("volume"), &point.volume) else { return };
        if let Some(name) = &volume.name {
            check::dns_subdomain(&mut self.problems, &at.key("name"), name);
            self.claim(&at.key("name"), "volume name", name);
        }
        if let Some(capacity) = &volume.capacity {
            check::quantity(&mut self.problems, &at.key("capacity"), capacity);
        }
        if let Some(claim) = &volume.claim {
            check::namespaced_name(&mut self.problems, &at.key("claim"), claim);
            self.claim(&at.key("claim"), "claim", claim);
        }
    }
}
