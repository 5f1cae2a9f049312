//! Compares a file system in the file with what EFS has.

use fitout_spec::ThroughputMode;
use fitout_workloads::Source;
use serde_json::{Value, json};

use super::{Read, Write};
use crate::KindId;
use crate::core::document::{normal, statements, texts};
use crate::core::{
    Action, Address, Assessment, Builder, Context, Cost, Edge, Foresight, Health, Input, Key, Known, Resource, Section,
    Shown, Wait, all, assess_tags, fail, marks, merged,
};
use crate::kinds::{kms_key, mount_targets, object};
use crate::live::{self, Lifecycle, ObjectKind, Tags, Throughput};
use crate::record::Memo;

pub struct FileSystem {
    pub key: Key,
    pub spec: fitout_spec::FileSystem,
    pub tags: Tags,
}

/// Adds the file systems, and offers their ids to StorageClasses.
pub fn declare(builder: &mut Builder) {
    for (at, (name, spec)) in builder.stack.file_systems.iter().enumerate() {
        let (key, tags) = (Key::new(name, spec.former_name.as_ref()), merged(&builder.stack.tags, &spec.tags));
        let file_system = builder.add(Section::Storage(at), FileSystem { key, spec: spec.clone(), tags });
        let after = [Edge::exists(file_system.address()), Edge::ready(mount_targets::address(name))];
        builder.offer(Source::FileSystemId(name.clone()), file_system, after);
    }
}

/// Its id.
impl Input for FileSystem {
    fn value(&self, cx: &Context) -> Known<Option<String>> {
        self.id(cx)
    }

    fn in_file(&self) -> Option<String> {
        self.spec.id.clone()
    }
}

impl FileSystem {
    pub fn locate<'a>(&self, cx: &Context<'a>) -> Known<Option<&'a live::FileSystem>> {
        let all = cx.view.file_systems()?;
        if let Some(id) = &self.spec.id {
            return match all.iter().find(|live| live.id == *id) {
                None => fail(format!("there is no file system {id} in {}. Check `id`", cx.target.region)),
                found => Ok(found),
            };
        }
        let mut found: Vec<_> = all.iter().filter(|live| self.key.marks(cx.target, &live.tags)).collect();
        if found.is_empty() {
            let (name, token) = (self.name_tag(cx), self.token(cx, all));
            let named = |live: &&live::FileSystem| {
                live.creation_token == token || live.creation_token == name || live.tags.get("Name") == Some(&name)
            };
            found = all.iter().filter(named).filter(|live| !self.is_another_entry(cx, live)).collect();
        }
        if found.is_empty() {
            // A renamed one keeps its token and its `Name`, so only the record leads to it once a mark is gone.
            let unnamed = |live: &&live::FileSystem| cx.owns(&live.tags) && !self.is_another_entry(cx, live);
            found = all.iter().filter(unnamed).filter(|live| self.remembered(cx).any(|id| id == live.id)).collect();
        }
        match found[..] {
            [] => Ok(None),
            [one] => Ok(Some(one)),
            _ => fail(format!(
                "{} could each be this file system. Take the `{}` or `Name` tag off those that are not",
                found.iter().map(|live| &*live.id).collect::<Vec<_>>().join(" and "),
                marks::NAME
            )),
        }
    }

    /// The id, once the file system exists and is the stack's to use.
    pub fn id(&self, cx: &Context) -> Known<Option<String>> {
        Ok(self.locate(cx)?.map(|live| live.id.clone()))
    }

    fn is_another_entry(&self, cx: &Context, live: &live::FileSystem) -> bool {
        cx.target.owned_as(&live.tags).is_some_and(|name| !name.is_empty()) && !self.key.marks(cx.target, &live.tags)
    }

    fn name_tag(&self, cx: &Context) -> String {
        self.spec.name.clone().unwrap_or_else(|| cx.target.names().file_system(&self.key.name))
    }

    fn token(&self, cx: &Context, all: &[live::FileSystem]) -> String {
        let taken =
            |token: &String| all.iter().any(|live| live.creation_token == *token && self.is_another_entry(cx, live));
        (0..)
            .map(|attempt| cx.target.names().token(&self.key.name, attempt))
            .find(|token| !taken(token))
            .unwrap_or_default()
    }

    fn throughput(&self) -> Option<Throughput> {
        let provisioned = self.spec.provisioned_throughput;
        let mode = self.spec.throughput_mode.or(provisioned.map(|_| ThroughputMode::Provisioned))?;
        Some(Throughput { mode: mode.as_aws().into(), provisioned })
    }

    fn wanted_throughput(&self) -> Throughput {
        self.throughput().unwrap_or_else(|| Throughput { mode: "bursting".into(), provisioned: None })
    }

    fn lifecycle(&self) -> Lifecycle {
        let wanted = &self.spec.lifecycle;
        Lifecycle {
            infrequent_access_days: wanted.infrequent_access_after_days,
            archive_days: wanted.archive_after_days,
            return_on_access: wanted.return_on_access,
        }
    }

    /// Spells out what EFS would fill in, or the comparison would never settle.
    fn policy(&self, cx: &Context, arn: &str) -> Option<Value> {
        let mut wanted = cx.filled(&self.spec.policy).as_ref().map(statements).unwrap_or_default();
        if self.spec.require_tls {
            // Any policy at all ends the default of letting every client in.
            if wanted.is_empty() {
                wanted.push(json!({
                    "Sid": "AllowClients", "Effect": "Allow", "Principal": { "AWS": "*" },
                    "Action": [
                        "elasticfilesystem:ClientMount",
                        "elasticfilesystem:ClientRootAccess",
                        "elasticfilesystem:ClientWrite",
                    ],
                    "Condition": { "Bool": { "elasticfilesystem:AccessedViaMountTarget": "true" } },
                }));
            }
            wanted.push(json!({
                "Sid": "RequireTls", "Effect": "Deny", "Principal": { "AWS": "*" }, "Action": "*",
                "Condition": { "Bool": { "aws:SecureTransport": "false" } },
            }));
        }
        for (index, statement) in wanted.iter_mut().filter_map(Value::as_object_mut).enumerate() {
            statement.entry("Sid").or_insert_with(|| format!("fitout{index}").into());
            if !statement.contains_key("NotResource") {
                let resource = statement.entry("Resource").or_insert_with(|| arn.into());
                // The policy covers this file system alone, and EFS may spell that out.
                if texts(resource) == ["*"] {
                    *resource = arn.into();
                }
            }
        }
        let id = self.spec.policy.as_ref().and_then(|policy| policy["Id"].as_str()).unwrap_or("fitout");
        (!wanted.is_empty()).then(|| json!({ "Version": "2012-10-17", "Id": id, "Statement": wanted }))
    }

    fn claim(&self, id: &str, out: &mut Assessment) {
        out.claim(KindId::FileSystem, id);
        out.memos.insert(Memo::FileSystem(self.key.name.clone(), id.into()));
    }

    fn names(&self) -> impl Iterator<Item = &String> {
        [&self.key.name].into_iter().chain(&self.key.former)
    }

    fn remembered<'a>(&self, cx: &Context<'a>) -> impl Iterator<Item = &'a str> {
        cx.record.known().filter_map(|memo| match memo {
            Memo::FileSystem(name, id) if self.names().any(|own| own == name) => Some(id.as_str()),
            _ => None,
        })
    }

    /// The id that the record, a StorageClass or a static volume says this entry had.
    fn earlier_id(&self, cx: &Context) -> Known<Option<String>> {
        let kinds = [ObjectKind::StorageClass, ObjectKind::PersistentVolume];
        let objects = all(kinds.map(|kind| cx.view.objects(kind, cx.target.selector())))?;
        let named = objects.into_iter().flatten().filter_map(|object| {
            let part = object["metadata"]["labels"][marks::PART_LABEL].as_str()?;
            let id = object["parameters"]["fileSystemId"].as_str().or(object["spec"]["csi"]["volumeHandle"].as_str())?;
            id.split(':').next().filter(|_| self.names().any(|name| object::file_system_part(name) == part))
        });
        Ok(self.remembered(cx).chain(named).next().map(Into::into))
    }

    /// The id of an earlier file system that EFS no longer has.
    fn vanished(&self, cx: &Context) -> Known<Option<String>> {
        let all = cx.view.file_systems()?;
        Ok(self.earlier_id(cx)?.filter(|id| all.iter().all(|live| live.id != *id)))
    }

    fn assess_creation(&self, cx: &Context, out: &mut Assessment) -> Known<()> {
        let earlier = self.earlier_id(cx)?;
        if let Some(id) = self.vanished(cx)? {
            let volumes = cx.view.volumes()?.iter().filter(|volume| volume.handle.contains(&id)).count();
            out.warnings.push(format!(
                "FILE SYSTEM {id} HAS VANISHED, and {volumes} volume(s) name it. Restore it from a backup and adopt \
                 that, or apply to make a new, empty one"
            ));
        } else if let Some(id) = &earlier {
            out.warnings.push(format!(
                "this entry was the file system {id}, which is not marked as it. Give that one's `id`, or its `name` \
                 with --adopt, or apply to make a new, empty one"
            ));
        }
        let mut ahead = Foresight::default();
        // AWS makes its own key on first use.
        if let Some(key) = self.spec.kms_key.as_ref().filter(|key| cx.looks_ahead() && !key.contains("alias/aws/")) {
            kms_key::check_usable(cx, key, &mut ahead)?;
        }
        ahead.before_creation(out)?;
        let cost = if earlier.is_some() { Cost::ATTENDED } else { Cost::Safe };
        if let Some(id) = &earlier {
            self.claim(id, out);
        }
        let mut tags = cx.target.marked(&self.key.name, &self.tags);
        tags.entry("Name".into()).or_insert_with(|| self.name_tag(cx));
        let (spec, throughput) = (&self.spec, self.wanted_throughput());
        let performance_mode = spec.performance_mode.map_or("generalPurpose", |mode| mode.as_aws());
        out.change(Action::Create, cost)
            .show("id", Shown::Absent, Shown::Unknown)
            .set("name", &tags["Name"])
            .set("encrypted", spec.encrypted)
            .set("kmsKey", &spec.kms_key)
            .set("performanceMode", performance_mode)
            .set("throughputMode", describe_throughput(&throughput))
            .set("lifecycle", describe_lifecycle(&self.lifecycle()))
            .set("backup", spec.backup)
            .set("policy", self.policy(cx, "(this file system)"))
            .run(Write::Create {
                token: self.token(cx, cx.view.file_systems()?),
                encrypted: spec.encrypted,
                kms_key: spec.kms_key.clone(),
                performance_mode: performance_mode.into(),
                throughput,
                backup: spec.backup,
                tags,
            });
        Ok(())
    }

    fn refuse_fixed_settings(&self, live: &live::FileSystem, out: &mut Assessment) {
        let mut fixed = Vec::new();
        // EFS may encrypt although it was not asked to, so only the lack of encryption differs.
        if self.spec.encrypted && !live.encrypted {
            fixed.push(("encrypted", "false", "true"));
        }
        // EFS reports the key's ARN, which says nothing of its aliases.
        let key = live.kms_key.as_deref().unwrap_or("none");
        if let Some(wanted) =
            self.spec.kms_key.as_deref().filter(|wanted| !wanted.contains("alias/") && !key.ends_with(wanted))
        {
            fixed.push(("kmsKey", key, wanted));
        }
        if let Some(wanted) =
            self.spec.performance_mode.map(|mode| mode.as_aws()).filter(|mode| *mode != live.performance_mode)
        {
            fixed.push(("performanceMode", &live.performance_mode, wanted));
        }
        for (field, have, want) in fixed {
            if !out.ignores(field) {
                out.refuse(format!(
                    "{field} is {have} on {} and the file says {want}. EFS fixes it at creation, and fitout never \
                     replaces a file system. Put {have} in the file, or add a second file system and copy the data",
                    live.id
                ));
            }
        }
    }

    fn assess_settings(&self, cx: &Context, live: &live::FileSystem, out: &mut Assessment) -> Known<()> {
        let id = || live.id.clone();
        let (lifecycle, backup, policy) =
            (cx.view.lifecycle(id()), cx.view.backup(id()), cx.view.file_system_policy(id()));
        let (lifecycle, backup, policy) = (lifecycle?, backup?, policy?);

        let wanted = self.lifecycle();
        let (from, to) = (describe_lifecycle(lifecycle), describe_lifecycle(&wanted));
        let leaves_archive = wanted.archive_days.is_none();
        let set_lifecycle = |out: &mut Assessment| {
            out.update("lifecycle", &from, &to, Write::SetLifecycle { file_system: id(), lifecycle: wanted.clone() });
        };
        out.update(
            "backup",
            backup,
            self.spec.backup,
            Write::SetBackup { file_system: id(), enabled: self.spec.backup },
        );
        let wanted_policy = self.policy(cx, &live.arn);
        let (have, want) = (Shown::of(policy.as_ref().map(normal)), Shown::of(wanted_policy.as_ref().map(normal)));
        if let Some(change) = out.differ(out.revocation(), "policy", have, want) {
            change.run(Write::SetPolicy { file_system: id(), policy: wanted_policy });
        }
        // Archiving needs elastic throughput: it ends before the mode does, and starts after.
        if leaves_archive {
            set_lifecycle(out);
        }
        let throughput = self.wanted_throughput();
        let (have, want) = (describe_throughput(&live.throughput), describe_throughput(&throughput));
        out.update("throughputMode", have, want, Write::SetThroughput { file_system: id(), throughput });
        if !leaves_archive && (live.throughput.mode == "elastic" || out.ignores("throughputMode")) {
            set_lifecycle(out);
        } else if !leaves_archive {
            // It has to wait for the new mode, which a cooldown may put off.
            out.differ(Cost::Safe, "lifecycle", Shown::of(&from), Shown::of(&to));
        }
        Ok(())
    }
}

fn describe_throughput(throughput: &Throughput) -> String {
    match throughput.provisioned {
        Some(rate) => format!("{} at {rate} MiB/s", throughput.mode),
        None => throughput.mode.clone(),
    }
}

fn describe_lifecycle(lifecycle: &Lifecycle) -> Option<Value> {
    let fields = [
        ("infrequentAccessAfterDays", json!(lifecycle.infrequent_access_days)),
        ("archiveAfterDays", json!(lifecycle.archive_days)),
        ("returnOnAccess", json!(lifecycle.return_on_access.then_some(true))),
    ];
    (*lifecycle != Lifecycle::default()).then(|| fields.into_iter().filter(|(_, value)| !value.is_null()).collect())
}

pub fn until_available(live: &live::FileSystem) -> Wait {
    Wait::new(format!("file system {} is {}", live.id, live.state), [Read::All {}])
}

impl Resource for FileSystem {
    fn address(&self) -> Address {
        Address::new(KindId::FileSystem, &self.key.name)
    }

    fn outputs(&self) -> &'static [&'static str] {
        &["arn", "dnsName", "id"]
    }

    fn referring_settings(&self) -> serde_json::Value {
        serde_json::json!(self.spec.policy)
    }

    fn needs(&self) -> Vec<Edge> {
        Vec::new()
    }

    fn assess(&self, cx: &Context, out: &mut Assessment) -> Known<()> {
        let Some(live) = self.locate(cx)? else { return self.assess_creation(cx, out) };
        if self.spec.id.is_none() && !cx.may_change(&format!("the file system {}", live.id), &live.tags, out) {
            return Ok(());
        }
        self.claim(&live.id, out);
        out.outputs.insert("id", live.id.clone());
        out.outputs.insert("arn", live.arn.clone());
        out.outputs.insert("dnsName", format!("{}.efs.{}.{}", live.id, cx.target.region, cx.target.dns_suffix()));
        if self.spec.id.is_some() {
            return Ok(());
        }
        self.refuse_fixed_settings(live, out);
        let mut tags = cx.target.marked(&self.key.name, &self.tags);
        if !live.tags.contains_key("Name") {
            tags.entry("Name".into()).or_insert_with(|| self.name_tag(cx));
        }
        assess_tags(|edit| Write::Retag { id: live.id.clone(), edit }, &live.tags, &tags, out);
        match &*live.state {
            "creating" => {
                let state = (Shown::of(&live.state), Shown::of("available"));
                out.change(Action::Update, Cost::Safe).show("state", state.0, state.1);
            }
            "available" | "updating" => self.assess_settings(cx, live, out)?,
            state => return fail(format!("file system {} is in the state {state}", live.id)),
        }
        if live.state != "available" {
            out.wait(&until_available(live));
        }
        Ok(())
    }

    fn health(&self, cx: &Context) -> Known<Health> {
        Ok(match self.locate(cx)? {
            None => match self.vanished(cx)? {
                Some(id) => Health::Failed(format!("file system {id} has vanished")),
                None => Health::Missing,
            },
            Some(live) => match &*live.state {
                "available" => Health::Ready,
                "creating" | "updating" => Health::Pending(until_available(live)),
                _ => Health::Failed(until_available(live).reason),
            },
        })
    }
}
