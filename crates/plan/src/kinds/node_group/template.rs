//! Launch templates. Each generation has its own, which is a step of the node group's changes and
//! no resource by itself: a held replacement makes no template.

use std::collections::{BTreeMap, BTreeSet};

use fitout_spec::AmiFamily;

use super::{NodeGroup, in_cluster, user_data};
use crate::KindId;
use crate::core::{Action, Assessment, Context, Cost, Difference, Known, Shown, fail};
use crate::kinds::launch_template;
use crate::live::{self, Disk, LaunchTemplate, TemplateData, TemplateRef, TemplateVersion};

/// Tells fitout's versions from those made by hand, which may hold fields that fitout does not read.
const DESCRIPTION: &str = "Managed by fitout";
const DEFAULT_DISK_GIB: u32 = 20;
/// Pods off the host network need two hops to reach the metadata service.
const DEFAULT_HOP_LIMIT: u32 = 2;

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

/// The data by field, as the plan shows and `ignore` names it.
pub fn describe(data: &TemplateData) -> BTreeMap<String, Shown> {
    let disk = data.disks.last().cloned().unwrap_or_default();
    let fields = [
        ("ami.id", Shown::of(&data.image_id)),
        ("disk.size", Shown::of(disk.size)),
        ("disk.type", Shown::of(disk.volume_type)),
        ("disk.iops", Shown::of(disk.iops)),
        ("disk.throughput", Shown::of(disk.throughput)),
        ("disk.encrypted", Shown::of(disk.encrypted)),
        ("disk.kmsKey", Shown::of(disk.kms_key)),
        ("securityGroups", Shown::of(Some(&data.security_groups).filter(|groups| !groups.is_empty()))),
        ("sshKey", Shown::of(&data.key_name)),
        ("metadata.tokensRequired", Shown::of(data.tokens_required)),
        ("metadata.hopLimit", Shown::of(data.hop_limit)),
        ("metadata.tags", Shown::of(data.metadata_tags)),
        ("cpuCredits", Shown::of(&data.cpu_credits)),
        ("userData", Shown::secret(data.user_data.as_ref())),
    ];
    let tags = data.instance_tags.iter().map(|(key, value)| (format!("instanceTags.{key}"), Shown::of(value)));
    fields.into_iter().map(|(field, value)| (field.to_owned(), value)).chain(tags).collect()
}

pub fn differences(have: &TemplateData, want: &TemplateData) -> Vec<Difference> {
    let (have, want) = (describe(have), describe(want));
    let side = |fields: &BTreeMap<String, Shown>, field: &String| fields.get(field).cloned().unwrap_or(Shown::Absent);
    let fields: BTreeSet<_> = have.keys().chain(want.keys()).collect();
    let pairs = fields.into_iter().map(|field| Difference {
        field: field.clone(),
        from: side(&have, field),
        to: side(&want, field),
    });
    pairs.filter(|difference| difference.from != difference.to).collect()
}

/// `want`, with the running values of the fields that are left to others.
pub fn keeping(mut want: TemplateData, have: &TemplateData, ignores: impl Fn(&str) -> bool) -> TemplateData {
    macro_rules! keep {
        ($to:ident, $from:ident: $($name:literal => $field:ident),*) => {
            $(if ignores($name) { $to.$field.clone_from(&$from.$field); })*
        };
    }
    keep!(want, have: "ami.id" => image_id, "securityGroups" => security_groups, "sshKey" => key_name);
    keep!(want, have: "metadata.tokensRequired" => tokens_required, "metadata.hopLimit" => hop_limit);
    keep!(want, have: "metadata.tags" => metadata_tags, "cpuCredits" => cpu_credits, "userData" => user_data);
    if let Some((to, from)) = want.disks.last_mut().zip(have.disks.last()) {
        keep!(to, from: "disk.size" => size, "disk.type" => volume_type, "disk.iops" => iops);
        keep!(to, from: "disk.throughput" => throughput, "disk.encrypted" => encrypted, "disk.kmsKey" => kms_key);
    }
    let ignored = |key: &str| ignores(&format!("instanceTags.{key}"));
    for (to, from) in [(&mut want.instance_tags, &have.instance_tags), (&mut want.volume_tags, &have.volume_tags)] {
        to.retain(|key, _| !ignored(key));
        to.extend(from.clone().into_iter().filter(|(key, _)| ignored(key)));
    }
    want
}

pub fn version_of<'a>(cx: &Context<'a>, template: &TemplateRef) -> Known<Option<&'a TemplateVersion>> {
    Ok(cx.view.template_versions(&template.id)?.iter().find(|version| version.number == template.version))
}

impl NodeGroup {
    pub(super) fn template_data(&self, cx: &Context) -> Known<TemplateData> {
        let (spec, cluster) = (&self.spec, cx.target.live_cluster()?);
        let disk = |device: &str| Disk {
            device: device.into(),
            size: Some(spec.disk.size.unwrap_or(DEFAULT_DISK_GIB) as i32),
            volume_type: Some(spec.disk.type_.clone().unwrap_or_else(|| "gp3".into())),
            iops: spec.disk.iops.map(|iops| iops as i32),
            throughput: spec.disk.throughput.map(|rate| rate as i32),
            encrypted: true,
            kms_key: spec.disk.kms_key.clone(),
        };
        let disks = match (spec.ami_family(), &spec.ami.id) {
            // Bottlerocket keeps its system on one disk, and images and pods on a second.
            (AmiFamily::Bottlerocket, _) => vec![
                Disk { size: None, iops: None, throughput: None, volume_type: Some("gp3".into()), ..disk("/dev/xvda") },
                disk("/dev/xvdb"),
            ],
            _ if spec.ami.type_.as_ref().is_some_and(|ami_type| ami_type.starts_with("WINDOWS")) => {
                vec![Disk { size: Some(spec.disk.size.unwrap_or(50) as i32), ..disk("/dev/sda1") }]
            }
            (_, None) => vec![disk("/dev/xvda")],
            (_, Some(image)) => vec![disk(&self.root_device(cx, image)?)],
        };
        let mut security_groups = spec.security_groups.clone();
        // Naming any group stops EKS from adding the cluster's.
        if !security_groups.is_empty() {
            security_groups.insert(cluster.security_group.clone());
        }
        Ok(TemplateData {
            image_id: spec.ami.id.clone(),
            disks,
            security_groups,
            key_name: spec.ssh_key.clone(),
            tokens_required: true,
            hop_limit: Some(spec.metadata.hop_limit.unwrap_or(DEFAULT_HOP_LIMIT) as i32),
            metadata_tags: spec.metadata.tags.unwrap_or(false),
            cpu_credits: spec.cpu_credits.clone(),
            user_data: user_data::render(spec, cluster).or_else(fail)?,
            // No marks here: they would make a rename roll the nodes.
            instance_tags: self.tags.clone(),
            volume_tags: self.tags.clone(),
        })
    }

    /// An AMI may be deregistered while nodes still run it, so a template that has it answers first.
    fn root_device(&self, cx: &Context, image: &String) -> Known<String> {
        for template in self.own_templates(cx)? {
            let versions = cx.view.template_versions(&template.id)?;
            let ours =
                versions.iter().find(|it| it.description == DESCRIPTION && it.data.image_id.as_ref() == Some(image));
            if let Some(disk) = ours.and_then(|version| version.data.disks.first()) {
                return Ok(disk.device.clone());
            }
        }
        let missing =
            || fail(format!("there is no AMI {image} in {} that this account may use. Check ami.id", cx.target.region));
        cx.view.root_device(image)?.clone().map_or_else(missing, Ok)
    }

    fn own_templates<'a>(&self, cx: &Context<'a>) -> Known<Vec<&'a LaunchTemplate>> {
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
        let have = match (origin, running) {
            (Origin::Own(_), _) => return Ok(Vec::new()),
            (Origin::Deleted, _) => return Ok(other(Shown::of("a new one, as this was deleted"))),
            (_, Some(running)) => version_of(cx, running)?.map(|version| version.data.clone()).unwrap_or_default(),
            (_, None) => {
                TemplateData { disks: vec![Disk { size: group.disk_size, ..Disk::default() }], ..Default::default() }
            }
        };
        // An adopted group keeps what it came with, until the file asks for something else.
        let spec = &self.spec;
        let typed = |field: &str| match field {
            "ami.id" => spec.ami.id.is_some(),
            "disk.size" => spec.disk.size.is_some(),
            "disk.type" => spec.disk.type_.is_some(),
            "disk.iops" => spec.disk.iops.is_some(),
            "disk.throughput" => spec.disk.throughput.is_some(),
            "disk.kmsKey" => spec.disk.kms_key.is_some(),
            "securityGroups" => !spec.security_groups.is_empty(),
            "sshKey" => spec.ssh_key.is_some(),
            "metadata.hopLimit" => spec.metadata.hop_limit.is_some(),
            "metadata.tags" => spec.metadata.tags.is_some(),
            "cpuCredits" => spec.cpu_credits.is_some(),
            "userData" => !(spec.scripts.is_empty() && spec.kubelet.is_empty() && spec.bottlerocket.is_empty()),
            _ => false,
        };
        Ok(differences(&have, &self.template_data(cx)?).into_iter().filter(|it| typed(&it.field)).collect())
    }

    /// A version of fitout's with this data, reused after a crash or a revert, or else the write that makes one.
    pub(super) fn version_with(cx: &Context, id: &str, data: TemplateData) -> Known<Wanted> {
        let same = |it: &&TemplateVersion| it.description == DESCRIPTION && differences(&it.data, &data).is_empty();
        let number = cx.view.template_versions(id)?.iter().filter(same).map(|version| version.number).max();
        let create = || launch_template::Write::CreateVersion {
            id: id.into(),
            description: DESCRIPTION.into(),
            data: data.clone(),
        };
        let pending = number.is_none().then(create);
        Ok(Wanted { reference: number.map(|version| TemplateRef { id: id.into(), version }), pending, data })
    }

    /// The template of a generation that is yet to be made; `None` if another owner has its name.
    pub(super) fn template_for(&self, cx: &Context, generation: &str, out: &mut Assessment) -> Known<Option<Wanted>> {
        if let Some(users) = self.users_template(cx)? {
            return Ok(Some(users));
        }
        let (name, data) = (cx.target.names().launch_template(generation), self.template_data(cx)?);
        match cx.view.template_named(&name)? {
            Some(live) if !cx.may_change(&format!("the launch template {name}"), &live.tags, out) => Ok(None),
            Some(live) => Self::version_with(cx, &live.id, data).map(Some),
            None => {
                let tags = cx.target.marked(&self.key.name, &self.tags);
                let create =
                    launch_template::Write::Create { name, description: DESCRIPTION.into(), data: data.clone(), tags };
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
