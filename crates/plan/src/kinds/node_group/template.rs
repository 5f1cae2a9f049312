//! Launch templates. Each generation has its own, which is a step of the node group's changes and
//! no resource by itself: a held replacement makes no template.

use super::template_fields::{differences, is_typed};
use super::{NodeGroup, in_cluster};
use crate::KindId;
use crate::core::{Action, Assessment, Context, Cost, Difference, Known, Shown, fail};
use crate::kinds::launch_template;
use crate::live::{self, Disk, LaunchTemplate, TemplateData, TemplateRef, TemplateVersion};

/// Tells fitout's versions from those made by hand, which may hold fields that fitout does not read.
pub const DESCRIPTION: &str = "Managed by fitout";

/// Where a live group's template came from.
pub enum Origin<'a> {
    Own(&'a LaunchTemplate),
    /// The user's, or the former owner's. fitout only reads it.
    Other,
    None,
    Deleted,
}

/// A template version that a group is to run.
pub struct Wanted {
    pub data: TemplateData,
    /// `None` until `pending` has run.
    pub reference: Option<TemplateRef>,
    pub pending: Option<launch_template::Write>,
}

pub fn version_of<'a>(cx: &Context<'a>, template: &TemplateRef) -> Known<Option<&'a TemplateVersion>> {
    Ok(cx.view.template_versions(&template.id)?.iter().find(|version| version.number == template.version))
}

/// What a group runs with. Without a template, only the size of its disk is known.
pub fn data_of(cx: &Context, group: &live::NodeGroup) -> Known<TemplateData> {
    Ok(match &group.settings.template {
        Some(running) => version_of(cx, running)?.map(|version| version.data.clone()).unwrap_or_default(),
        None => TemplateData { disks: vec![Disk { size: group.disk_size, ..Disk::default() }], ..Default::default() },
    })
}

impl NodeGroup {
    pub(super) fn own_templates<'a>(&self, cx: &Context<'a>) -> Known<Vec<&'a LaunchTemplate>> {
        let marked = cx.view.marked_templates(&cx.target.cluster_arn)?;
        Ok(marked.iter().filter(|template| self.key.marks(cx.target, &template.tags)).collect())
    }

    /// The template that fitout made for this generation, even if its marks were taken off.
    pub(super) fn template_origin<'a>(&self, cx: &Context<'a>, group: &live::NodeGroup) -> Known<Origin<'a>> {
        let Some(template) = &group.settings.template else { return Ok(Origin::None) };
        let versions = cx.view.template_versions(&template.id);
        if let Some(own) = self.own_templates(cx)?.into_iter().find(|own| own.id == template.id) {
            return Ok(Origin::Own(own));
        }
        let named = cx.view.template_named(cx.target.names().launch_template(&group.settings.name))?;
        Ok(match named {
            Some(own) if own.id == template.id => Origin::Own(own),
            _ if versions?.is_empty() => Origin::Deleted,
            _ => Origin::Other,
        })
    }

    pub(super) fn users_template(&self, cx: &Context) -> Known<Option<Wanted>> {
        let Some(wanted) = &self.spec.launch_template else { return Ok(None) };
        let id = match (&wanted.id, &wanted.name) {
            (Some(id), _) => id.clone(),
            (None, name) => match cx.view.template_named(name.clone().unwrap_or_default())? {
                Some(template) => template.id.clone(),
                None => {
                    return fail(format!("there is no launch template named {}", name.as_deref().unwrap_or_default()));
                }
            },
        };
        let reference = TemplateRef { id, version: wanted.version };
        match version_of(cx, &reference)? {
            Some(version) => Ok(Some(Wanted { data: version.data.clone(), reference: Some(reference), pending: None })),
            None => fail(format!("there is no version {} of the launch template {}", reference.version, reference.id)),
        }
    }

    /// A group can neither gain a template nor move to another, so these take a new generation.
    pub(super) fn template_mismatches(
        &self,
        cx: &Context,
        group: &live::NodeGroup,
        origin: &Origin,
    ) -> Known<Vec<Difference>> {
        let running = group.settings.template.as_ref();
        let other = |to: Shown| {
            vec![Difference { field: "launchTemplate".into(), from: Shown::of(running.map(|it| &it.id)), to }]
        };
        if let Some(wanted) = self.users_template(cx)?.and_then(|wanted| wanted.reference) {
            return Ok(if running.is_some_and(|it| it.id == wanted.id) {
                Vec::new()
            } else {
                other(Shown::of(wanted.id))
            });
        }
        let have = match origin {
            Origin::Own(_) => return Ok(Vec::new()),
            Origin::Deleted => return Ok(other(Shown::of("a new one, as this was deleted"))),
            Origin::Other | Origin::None => data_of(cx, group)?,
        };
        // An adopted group keeps what it came with, until the file asks for something else.
        let keeps_groups = self.has_own_ssh_group(cx, &have)?;
        let typed = |field: &str| is_typed(&self.spec, field) && !(keeps_groups && field == "securityGroups");
        Ok(differences(&self.spec, &have, &self.template_data(cx)?).into_iter().filter(|it| typed(&it.field)).collect())
    }

    /// Whether another tool's template has the file's security groups, and one that stands for that of `sshFrom`.
    fn has_own_ssh_group(&self, cx: &Context, have: &TemplateData) -> Known<bool> {
        let (named, of_cluster) = (&self.spec.security_groups, &cx.target.live_cluster()?.security_group);
        let others = have.security_groups.difference(named).filter(|id| *id != of_cluster).count();
        let stands_in = others == 1 || (others > 1 && named.is_empty());
        Ok(self.ssh.is_some() && stands_in && named.is_subset(&have.security_groups))
    }

    /// Says so if `sshFrom` has no effect on the nodes yet.
    pub(super) fn note_foreign_ssh(&self, cx: &Context, group: &live::NodeGroup, out: &mut Assessment) -> Known<()> {
        if self.ssh.is_some() && matches!(self.template_origin(cx, group)?, Origin::Other) {
            out.warnings.push(
                "its nodes keep the security groups of the template that it came with. `sshFrom` takes effect once it \
                 is replaced, as a new `name` does"
                    .into(),
            );
        }
        Ok(())
    }

    /// A version of fitout's with this data, reused after a crash or a revert, or else the write that makes one.
    pub(super) fn version_with(&self, cx: &Context, id: &str, types: &[String], data: TemplateData) -> Known<Wanted> {
        let same = |it: &&TemplateVersion| {
            it.description == DESCRIPTION && differences(&self.spec, &it.data, &data).is_empty()
        };
        let number = cx.view.template_versions(id)?.iter().filter(same).map(|version| version.number).max();
        let fitted = number.is_none().then(|| Self::fitted_to(cx, types, &data)).transpose()?;
        let pending = fitted.map(|data| launch_template::Write::CreateVersion {
            id: id.into(),
            description: DESCRIPTION.into(),
            data,
        });
        Ok(Wanted { reference: number.map(|version| TemplateRef { id: id.into(), version }), pending, data })
    }

    /// The template of a generation that is yet to be made; `None` if another owner has its name.
    pub(super) fn template_for(
        &self,
        cx: &Context,
        generation: &str,
        types: &[String],
        out: &mut Assessment,
    ) -> Known<Option<Wanted>> {
        if let Some(users) = self.users_template(cx)? {
            return Ok(Some(users));
        }
        let (name, data) = (cx.target.names().launch_template(generation), self.template_data(cx)?);
        match cx.view.template_named(&name)? {
            Some(live) if !cx.may_change(&format!("the launch template {name}"), &live.tags, out) => Ok(None),
            Some(live) => self.version_with(cx, &live.id, types, data).map(Some),
            None => {
                let tags = cx.target.marked(&self.key.name, &self.tags);
                let create = launch_template::Write::Create {
                    name,
                    description: DESCRIPTION.into(),
                    data: Self::fitted_to(cx, types, &data)?,
                    tags,
                };
                Ok(Some(Wanted { data, reference: None, pending: Some(create) }))
            }
        }
    }

    /// Deletes the templates that no generation runs or is about to.
    pub(super) fn assess_spare_templates(&self, cx: &Context, creating: bool, out: &mut Assessment) -> Known<()> {
        let groups = in_cluster(cx)?;
        let named = self.users_template(cx)?.and_then(|wanted| wanted.reference);
        for template in self.own_templates(cx)? {
            out.claim(KindId::LaunchTemplate, &template.id);
            let mut in_use = groups.iter().filter_map(|group| group.settings.template.as_ref()).chain(&named);
            if !creating && !in_use.any(|used| used.id == template.id) {
                out.change(Action::Update, Cost::Safe)
                    .show("spareLaunchTemplate", Shown::of(&template.name), Shown::Absent)
                    .run(launch_template::Write::Delete { id: template.id.clone() });
            }
        }
        Ok(())
    }
}
