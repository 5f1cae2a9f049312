//! A node group's machine image.

use super::draft::{Draft, Source};
use super::instances::Hardware;
use super::user_data;
use crate::{Accelerator, Architecture, KeyPath};

/// The values of `amiFamily` that fitout can configure.
#[derive(Clone, Copy, PartialEq)]
enum Family {
    Al2023,
    Al2,
    Bottlerocket,
    BottlerocketFips,
    /// A custom AMI that `overrideBootstrapCommand` brings into the cluster.
    Scripted {
        is_ubuntu: bool,
    },
}

pub(super) struct Image {
    family: Family,
    pub(super) is_custom: bool,
}

impl Image {
    /// `None`, with the group listed, if its nodes could not join with the configuration that fitout writes.
    pub(super) fn read(draft: &mut Draft, group: &Source) -> Option<Self> {
        let named = draft.given(group, "amiFamily").map(|family| family.text().to_lowercase());
        let is_custom = group.gives("ami") && !["auto", "auto-ssm", "static"].contains(&group.text_of("ami"));
        let has_node_config = user_data::node_config(group).is_some();
        let joins_by_script = is_custom && !group.text_of("overrideBootstrapCommand").is_empty() && !has_node_config;
        let family = match named.as_deref() {
            _ if joins_by_script && user_data::needs_eksctl_files(group) => {
                Err("its commands read files that only eksctl puts on a node; rewrite them without those, or")
            }
            // Before `amiFamily` was required here, its default was Amazon Linux 2.
            None | Some("amazonlinux2") if joins_by_script => Ok(Family::Scripted { is_ubuntu: false }),
            Some(name) if joins_by_script && name.starts_with("ubuntu") => Ok(Family::Scripted { is_ubuntu: true }),
            _ if joins_by_script => Err("a script cannot bring this `amiFamily` into the cluster;"),
            None | Some("amazonlinux2023") => Ok(Family::Al2023),
            Some("amazonlinux2") if !is_custom => Ok(Family::Al2),
            Some("bottlerocket") => Ok(Family::Bottlerocket),
            Some("bottlerocketfips") => Ok(Family::BottlerocketFips),
            Some(_) => Err("fitout cannot configure this group's AMI;"),
        };
        let advice = "describe the group with a `launchTemplate` of your own";
        let family = family.inspect_err(|cause| draft.skip(group, format!("{cause} {advice}"))).ok()?;
        if is_custom && named.is_none() && !has_node_config && !joins_by_script {
            draft.note(group.path.key("amiFamily"), "is missing beside `ami`, which is taken for AL2023; check that");
        }
        Some(Self { family, is_custom })
    }

    pub(super) fn is_bottlerocket(&self) -> bool {
        matches!(self.family, Family::Bottlerocket | Family::BottlerocketFips)
    }

    pub(super) fn takes_node_config(&self) -> bool {
        self.family == Family::Al2023
    }

    pub(super) fn joins_by_script(&self) -> bool {
        matches!(self.family, Family::Scripted { .. })
    }

    /// On Ubuntu, eksctl hands each command to bash whatever its first line says.
    pub(super) fn ignores_interpreter(&self) -> bool {
        self.family == Family::Scripted { is_ubuntu: true }
    }

    pub(super) fn carry(&self, draft: &mut Draft, group: &Source, to: &KeyPath, hardware: Hardware) {
        let (ami, Hardware { architecture, accelerator }) = (to.key("ami"), hardware);
        let from = draft.given(group, "amiFamily").unwrap_or(group.clone());
        match self.family {
            Family::Al2023 => {}
            Family::Al2 => {
                let gpu = if architecture == Architecture::X86_64 && accelerator.is_some() { "_GPU" } else { "" };
                draft.set(&from, ami.key("type"), format!("AL2_{}{gpu}", architecture.as_aws()));
            }
            Family::BottlerocketFips if !self.is_custom => {
                let gpu = if accelerator == Some(Accelerator::Nvidia) { "_NVIDIA" } else { "" };
                draft.set(&from, ami.key("type"), format!("BOTTLEROCKET_{}{gpu}_FIPS", architecture.as_aws()));
            }
            Family::Bottlerocket | Family::BottlerocketFips => draft.set(&from, ami.key("family"), "bottlerocket"),
            Family::Scripted { .. } => {
                draft.set(&from, ami.key("joinsByScript"), true);
                draft.require(to, ami.key("id"), "its script is meant for its own AMI");
                draft.require(to, ami.key("joinsByScript"), "its nodes would not join without their script");
            }
        }
        // The words that `ami` takes in place of an id all mean AWS's own image.
        if let Some(id) = draft.given(group, "ami").filter(|_| self.is_custom) {
            draft.set(&id, ami.key("id"), id.value());
        }
        draft.copy_all(group, &ami, &[("releaseVersion", "release")]);
    }
}
