//! Compares an access point in the file with what EFS has.

use std::sync::Arc;

use fitout_workloads::Source;
use serde_json::{Value, json};

use super::{Read, Write};
use crate::KindId;
use crate::core::{
    Action, Address, Assessment, Builder, Context, Cost, Edge, Health, Input, Key, Known, Resource, Shown, Wait,
    assess_tags, marks,
};
use crate::kinds::file_system::FileSystem;
use crate::kinds::in_use::volumes_in_use;
use crate::kinds::mount_targets;
use crate::live::{self, AccessPointSettings};
use crate::record::Memo;

pub struct AccessPoint {
    /// The name within its file system, so that renaming the file system touches nothing here.
    pub key: Key,
    pub spec: fitout_spec::AccessPoint,
    pub file_system: Arc<FileSystem>,
}

/// Adds each file system's access points, and offers their volume handles to static volumes.
pub fn declare(builder: &mut Builder) {
    for (section, file_system) in builder.added::<FileSystem>() {
        let entry = &file_system.key.name;
        for (name, spec) in &file_system.spec.access_points {
            let key = Key::new(name, spec.former_name.as_ref());
            let point = builder.add(section, AccessPoint { key, spec: spec.clone(), file_system: file_system.clone() });
            let after = [point.address(), mount_targets::address(entry)].map(Edge::ready);
            builder.offer(
                Source::VolumeHandle { file_system: entry.clone(), access_point: name.clone() },
                point,
                after,
            );
        }
    }
}

impl AccessPoint {
    fn settings(&self) -> AccessPointSettings {
        let user = self.spec.uid.map(|uid| (i64::from(uid), i64::from(self.spec.gid.unwrap_or(uid))));
        let (uid, gid) = user.unwrap_or_default();
        let mode = self.spec.permissions.clone().unwrap_or_else(|| "755".into());
        AccessPointSettings {
            path: self.spec.path.clone(),
            user,
            secondary_gids: self.spec.secondary_gids.iter().copied().map(i64::from).collect(),
            creation: (self.spec.path != "/").then_some((uid, gid, mode)),
        }
    }

    /// The stack's own, or else an unmarked one that is the same in every way, which adoption may take.
    fn locate<'a>(&self, cx: &Context<'a>) -> Known<Option<&'a live::AccessPoint>> {
        let Some(id) = self.file_system.id(cx)? else { return Ok(None) };
        let (all, wanted) = (cx.view.access_points(id)?, self.settings());
        let twin = |live: &&live::AccessPoint| {
            cx.intent.adopts()
                && !live.is_made_by_driver()
                && !live.tags.contains_key(marks::STACK)
                && same(&live.settings, &wanted)
        };
        Ok(all.iter().find(|live| self.key.marks(cx.target, &live.tags)).or_else(|| all.iter().find(twin)))
    }
}

/// How a missing directory would be made no longer matters once it is there.
fn same(a: &AccessPointSettings, b: &AccessPointSettings) -> bool {
    describe(a) == describe(b)
}

fn describe(settings: &AccessPointSettings) -> Value {
    json!({ "path": settings.path, "user": settings.user, "secondaryGids": settings.secondary_gids })
}

/// The claim whose volume mounts through this access point, if there is one.
pub fn user_of(cx: &Context, id: &str) -> Known<Option<String>> {
    Ok(volumes_in_use(cx, |volume| volume.handle.ends_with(id))?.into_iter().next())
}

fn until_settled(file_system: &str, live: &live::AccessPoint) -> Wait {
    Wait::new(format!("access point {} is {}", live.id, live.state), [Read::On { file_system: file_system.into() }])
}

/// Its volume handle.
impl Input for AccessPoint {
    /// `FILE-SYSTEM::ACCESS-POINT`; `None` until the access point is as the file wants it.
    fn value(&self, cx: &Context) -> Known<Option<String>> {
        let live = self.locate(cx)?.filter(|live| same(&live.settings, &self.settings()));
        Ok(self.file_system.id(cx)?.zip(live).map(|(id, live)| format!("{id}::{}", live.id)))
    }

    fn in_file(&self) -> Option<String> {
        None
    }
}

impl Resource for AccessPoint {
    fn address(&self) -> Address {
        Address::new(KindId::AccessPoint, &format!("{}/{}", self.file_system.key.name, self.key.name))
    }

    fn outputs(&self) -> &'static [&'static str] {
        &["arn", "id"]
    }

    fn needs(&self) -> Vec<Edge> {
        vec![Edge::ready(self.file_system.address())]
    }

    fn assess(&self, cx: &Context, out: &mut Assessment) -> Known<()> {
        let (settings, id) = (self.settings(), self.file_system.id(cx)?);
        let tags = cx.target.marked(&self.key.name, &self.file_system.tags);
        out.memos.extend(id.clone().map(Memo::AccessPointsOn));
        let (Some(file_system), Some(live)) = (id.clone(), self.locate(cx)?) else {
            let change = out.create().show("id", Shown::Absent, Shown::Unknown).set("settings", describe(&settings));
            if let Some(file_system) = id {
                let all = cx.view.access_points(&file_system)?;
                let key = format!("{file_system}/{}/{}", self.key.name, describe(&settings));
                let token = (0..)
                    .map(|attempt| cx.target.names().token(&key, attempt))
                    .find(|token| all.iter().all(|live| live.client_token != *token))
                    .unwrap_or_default();
                change.run(Write::Create { file_system, token, settings, tags });
            }
            return Ok(());
        };
        if !cx.may_change(&format!("the access point {}", live.id), &live.tags, out) {
            return Ok(());
        }
        out.claim(KindId::AccessPoint, &live.id);
        out.outputs.insert("id", live.id.clone());
        out.outputs.insert("arn", live.arn.clone());
        assess_tags(
            |edit| Write::Retag { file_system: file_system.clone(), id: live.id.clone(), edit },
            &live.tags,
            &tags,
            out,
        );
        if !same(&live.settings, &settings) && !out.ignores("settings") {
            if let Some(user) = user_of(cx, &live.id)? {
                out.refuse(format!(
                    "EFS cannot change an access point, and {user} mounts through {}. Add another entry instead",
                    live.id
                ));
                return Ok(());
            }
            out.change(Action::Replace, Cost::ATTENDED)
                .show("settings", Shown::of(describe(&live.settings)), Shown::of(describe(&settings)))
                .run(Write::Delete { file_system: file_system.clone(), id: live.id.clone() });
        }
        if live.state != "available" {
            out.wait(&until_settled(&file_system, live));
        }
        Ok(())
    }

    fn health(&self, cx: &Context) -> Known<Health> {
        let (Some(file_system), Some(live)) = (self.file_system.id(cx)?, self.locate(cx)?) else {
            return Ok(Health::Missing);
        };
        Ok(match &*live.state {
            "available" => Health::Ready,
            "error" => Health::Failed(until_settled(&file_system, live).reason),
            _ => Health::Pending(until_settled(&file_system, live)),
        })
    }
}
