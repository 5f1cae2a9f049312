//! Two managed add-ons. kube-proxy may trail the control plane, and CoreDNS has to move before each minor.

use std::ops::RangeInclusive;

use fitout_plan::kinds::addon::{Answer, Read, Write};
use fitout_plan::live::{self, AddonSettings, AddonVersion, Update};
use fitout_plan::{Fault, FaultKind, Receipt};

use super::aws::{at, ensure_new, retag, update_among};
use super::control_plane::minor_of;
use super::{Millis, SECOND, World};

pub const KUBE_PROXY: &str = "kube-proxy";

pub struct Addon {
    pub live: live::Addon,
    /// Newest first.
    updates: Vec<Update>,
    /// When it is no longer being made or updated.
    pub due: Millis,
}

/// The releases for a minor of Kubernetes, and the default among them.
fn releases(name: &str, minor: u32) -> (RangeInclusive<u32>, u32) {
    if name == KUBE_PROXY { (minor - 3..=minor, minor) } else { (minor - 23..=minor - 22, minor - 23) }
}

fn build(release: u32) -> String {
    format!("v1.{release}.0-eksbuild.1")
}

impl Addon {
    pub fn release(&self) -> u32 {
        minor_of(self.live.settings.version.as_ref().expect("it is made with one"))
    }
}

impl World {
    /// The add-ons that EKS does not offer for this minor, at the versions that they run.
    pub fn addons_unfit_for(&self, minor: u32) -> impl Iterator<Item = &String> {
        let unfit = self.addons.iter().filter(move |(name, it)| !releases(name, minor).0.contains(&it.release()));
        unfit.map(|(name, _)| name)
    }

    pub(super) fn take_addons_back(&mut self, minor: u32) {
        for (name, addon) in &mut self.addons {
            addon.live.settings.version = Some(build(addon.release().min(*releases(name, minor).0.end())));
        }
    }

    pub(super) fn read_addon(&self, read: &Read) -> Result<Answer, Fault> {
        let updates = |name: &String| self.addons.get(name).map_or(&[][..], |it| &it.updates);
        Ok(match read {
            Read::Names {} => Answer::Names(self.addons.keys().cloned().collect()),
            Read::Named { name } => Answer::Named(self.addons.get(name).map(|it| it.live.clone())),
            Read::Updates { name } => Answer::Updates(updates(name).into()),
            Read::Update { name, id } => Answer::Update(update_among(updates(name), id)?),
            Read::Versions { name, kubernetes } => {
                let (all, default) = releases(name, minor_of(kubernetes));
                Answer::Versions(all.map(|it| AddonVersion { version: build(it), default: it == default }).collect())
            }
            other => panic!("nothing in these stacks needs {other:?}"),
        })
    }

    /// The version that a call asks for, which has to suit the control plane as it is.
    fn addon_version(&self, name: &str, settings: &AddonSettings) -> Result<String, Fault> {
        let (all, default) = releases(name, self.control_plane.minor);
        let release = settings.version.as_deref().map_or(default, minor_of);
        all.contains(&release).then(|| build(release)).ok_or_else(|| Fault::invalid("Addon version is not supported"))
    }

    pub(super) fn write_addon(&mut self, write: Write) -> Result<Receipt, Fault> {
        let due = self.now + self.rng.u64(2..15) * SECOND;
        match write {
            Write::Create { name, settings, tags, .. } => {
                ensure_new(!self.addons.contains_key(&name), &name)?;
                let settings = AddonSettings { version: Some(self.addon_version(&name, &settings)?), ..settings };
                let (arn, status) = (self.new_id(&name), "CREATING".into());
                let live = live::Addon { arn, status, settings, tags, issues: Vec::new() };
                self.addons.insert(name, Addon { live, updates: Vec::new(), due });
            }
            Write::Update { name, settings, .. } => {
                let update = self.new_update("AddonUpdate", "AddonVersion", self.addon_version(&name, &settings)?);
                let (id, addon) = (update.id.clone(), at(&mut self.addons, &name)?);
                if addon.live.status != "ACTIVE" {
                    return Err(Fault::new(FaultKind::Busy, format!("{name} is {}", addon.live.status)));
                }
                addon.updates.insert(0, update);
                (addon.live.status, addon.due) = ("UPDATING".into(), due);
                return Ok(Some(id));
            }
            Write::Retag { name, edit, .. } => retag(&mut at(&mut self.addons, &name)?.live.tags, edit),
            other => panic!("nothing in these stacks needs {other:?}"),
        }
        Ok(None)
    }

    pub(super) fn run_addons(&mut self) {
        for addon in self.addons.values_mut().filter(|it| it.live.status.ends_with("ING") && self.now >= it.due) {
            addon.live.status = "ACTIVE".into();
            if let Some(update) = addon.updates.first_mut() {
                update.status = "Successful".into();
                addon.live.settings.version = update.params.get("AddonVersion").cloned();
            }
        }
    }
}
