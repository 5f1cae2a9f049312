//! What goes into the launch template that fitout makes for a group.

use fitout_spec::AmiFamily;

use super::replace::runs;
use super::template::DESCRIPTION;
use super::{NodeGroup, in_cluster, user_data};
use crate::core::{Context, Known, Shown, fail};
use crate::live::{Disk, TemplateData};

/// What AWS's own Linux AMIs take at least.
pub const DEFAULT_DISK_GIB: i32 = 20;
/// Pods off the host network need two hops to reach the metadata service.
const DEFAULT_HOP_LIMIT: u32 = 2;

fn volume(device: &str, spec: &fitout_spec::Disk, default_size: Option<i32>) -> Disk {
    Disk {
        device: device.into(),
        size: spec.size.map(|size| size as i32).or(default_size),
        volume_type: Some(spec.type_.clone().unwrap_or_else(|| "gp3".into())),
        iops: spec.iops.map(|iops| iops as i32),
        throughput: spec.throughput.map(|rate| rate as i32),
        encrypted: true,
        kms_key: spec.kms_key.clone(),
    }
}

impl NodeGroup {
    /// All but the number of EFA interfaces, which takes a read and is filled in by [`Self::fitted_to`].
    pub(super) fn template_data(&self, cx: &Context) -> Known<TemplateData> {
        let (spec, cluster) = (&self.spec, cx.target.live_cluster()?);
        let mut security_groups = spec.security_groups.clone();
        if let Some(ssh) = &self.ssh {
            security_groups.insert(match ssh.locate(cx)? {
                Some(live) => live.id.clone(),
                None if cx.executing => return fail("the security group for `sshFrom` does not exist"),
                None => Shown::Unknown.text(false),
            });
        }
        // Naming any group or interface stops EKS from adding the cluster's.
        if !security_groups.is_empty() || spec.efa {
            security_groups.insert(cluster.security_group.clone());
        }
        let mut disks = self.system_disks(cx)?;
        disks.extend(spec.additional_volumes.iter().map(|(device, it)| volume(device, it, None)));
        Ok(TemplateData {
            image_id: spec.ami.id.clone(),
            disks,
            security_groups,
            key_name: spec.ssh_key.clone(),
            tokens_required: spec.metadata.tokens_required.unwrap_or(true),
            hop_limit: Some(spec.metadata.hop_limit.unwrap_or(DEFAULT_HOP_LIMIT) as i32),
            metadata_tags: spec.metadata.tags.unwrap_or(false),
            cpu_credits: spec.cpu_credits.clone(),
            detailed_monitoring: spec.detailed_monitoring,
            efa_interfaces: spec.efa.into(),
            placement_group: spec.placement_group.clone(),
            capacity_reservation: spec.capacity_reservation.clone(),
            user_data: user_data::render(spec, cluster).or_else(fail)?,
            // No marks here: they would make a rename roll the nodes.
            instance_tags: self.tags.clone(),
            volume_tags: self.tags.clone(),
        })
    }

    /// The data as it is written, with as many EFA interfaces as all these instance types take.
    pub(super) fn fitted_to(cx: &Context, types: &[String], data: &TemplateData) -> Known<TemplateData> {
        let mut data = data.clone();
        if data.efa_interfaces > 0 {
            let each = cx.view.instance_types(types.join(","))?.iter().map(|it| it.efa_interfaces);
            data.efa_interfaces = each.min().unwrap_or(1).max(1);
        }
        Ok(data)
    }

    fn system_disks(&self, cx: &Context) -> Known<Vec<Disk>> {
        let (spec, disk) = (&self.spec, &self.spec.disk);
        Ok(match (spec.ami_family(), &spec.ami.id) {
            // Bottlerocket keeps its system on one disk, and images and pods on a second.
            (AmiFamily::Bottlerocket, _) => {
                let system = fitout_spec::Disk { kms_key: disk.kms_key.clone(), ..Default::default() };
                vec![volume("/dev/xvda", &system, None), volume("/dev/xvdb", disk, Some(DEFAULT_DISK_GIB))]
            }
            _ if spec.ami.type_.as_ref().is_some_and(|ami_type| ami_type.starts_with("WINDOWS")) => {
                vec![volume("/dev/sda1", disk, Some(50))]
            }
            (_, None) => vec![volume("/dev/xvda", disk, Some(DEFAULT_DISK_GIB))],
            (_, Some(image)) => vec![self.custom_root(cx, image)?],
        })
    }

    /// An image that is larger than the default gets no size, which to EC2 means its own.
    ///
    /// An AMI may be deregistered while nodes still run it, so a template that a group runs answers first.
    fn custom_root(&self, cx: &Context, image: &String) -> Known<Disk> {
        let (mut earlier, mut proven, groups) = (Vec::new(), Vec::new(), in_cluster(cx)?);
        for template in self.own_templates(cx)? {
            let versions = cx.view.template_versions(&template.id)?.iter();
            let ours = versions.filter(|it| it.description == DESCRIPTION && it.data.image_id.as_ref() == Some(image));
            let roots = ours.filter_map(|version| version.data.disks.first());
            let mut running = groups.iter().filter(|it| runs(it)).filter_map(|it| it.settings.template.as_ref());
            if running.any(|it| it.id == template.id) {
                proven.extend(roots.clone());
            }
            earlier.extend(roots);
        }
        let disk = &self.spec.disk;
        let settles_it = |root: &&&Disk| disk.size.is_some() || root.size.is_none_or(|size| size == DEFAULT_DISK_GIB);
        if let Some(root) = proven.iter().filter(settles_it).min_by_key(|root| root.size) {
            return Ok(volume(&root.device, disk, root.size));
        }
        match (cx.view.image(image)?, earlier.first()) {
            (Some(live), _) => {
                let fits = live.sizes.get(&live.root_device).is_none_or(|size| *size <= DEFAULT_DISK_GIB);
                Ok(volume(&live.root_device, disk, fits.then_some(DEFAULT_DISK_GIB)))
            }
            (None, Some(root)) => Ok(volume(&root.device, disk, root.size)),
            (None, None) => {
                fail(format!("there is no AMI {image} in {} that this account may use. Check ami.id", cx.target.region))
            }
        }
    }
}
