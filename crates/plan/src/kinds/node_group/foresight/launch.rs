//! Checks of what the launch template names.

use std::collections::BTreeSet;

use super::Launch;
use crate::core::{Foresight, Known, all};
use crate::kinds::kms_key;
use crate::kinds::node_group::template_data::DEFAULT_DISK_GIB;

/// `validate` only warns of these, as a group that exists may have them in its entry.
pub fn file_rules(launch: &Launch, ahead: &mut Foresight) -> Known<()> {
    let unlaunchable = launch.group.spec.unlaunchable_volumes().into_iter();
    for (key, problem) in unlaunchable.filter(|(key, _)| !launch.group.ignores(&key.join("."))) {
        ahead.fails(format!("{}: {problem}", key.join(".")));
    }
    Ok(())
}

pub fn users_template(launch: &Launch, ahead: &mut Foresight) -> Known<()> {
    let Some(version) = launch.users else { return Ok(()) };
    let mut refuse =
        |problem: &str| ahead.fails(format!("version {} of the launch template {problem}", version.number));
    if !version.forbidden.is_empty() {
        refuse(&format!("sets {}, which EKS forbids. Name a version without", version.forbidden.join(" and ")));
    }
    if version.instance_type.is_some() && !launch.settings.instance_types.is_empty() {
        let key = if launch.group.spec.instance_selector.is_some() { "instanceSelector" } else { "instanceTypes" };
        refuse(&format!("sets an instance type, and EKS takes it in one place only. Remove `{key}`"));
    }
    let is_merged = launch.settings.ami_type.as_ref().is_some_and(|ami_type| ami_type.starts_with("AL2"));
    if is_merged && launch.data.user_data.as_ref().is_some_and(|data| !data.0.contains("multipart/mixed")) {
        refuse("has user data that EKS cannot add its own to. Write it as MIME multipart");
    }
    Ok(())
}

/// No volume may be smaller than the snapshot that it is made from.
pub fn image(launch: &Launch, ahead: &mut Foresight) -> Known<()> {
    let sizes = match &launch.data.image_id {
        // EC2 resolves a parameter at launch.
        Some(id) if id.starts_with("resolve:") => return Ok(()),
        Some(id) => match ahead.look(&format!("the AMI {id}"), launch.cx.view.image(id))? {
            Some(Some(image)) => image.sizes.clone(),
            Some(None) => {
                ahead.fails(format!(
                    "there is no AMI {id} in {} that this account may use. Name another",
                    launch.cx.target.region
                ));
                return Ok(());
            }
            None => return Ok(()),
        },
        None if launch.users.is_some() && launch.settings.ami_type.as_ref().is_some_and(|it| it.starts_with("AL2")) => {
            [("/dev/xvda".into(), DEFAULT_DISK_GIB)].into()
        }
        None => return Ok(()),
    };
    for disk in launch.data.disks.iter() {
        if let Some((size, least)) = disk.size.zip(sizes.get(&disk.device)).filter(|(size, least)| size < least) {
            let fix = if launch.users.is_some() {
                "Enlarge it in the template".into()
            } else {
                format!("Set its `size` to {least} or more")
            };
            ahead.fails(format!("the disk {} has {size} GiB, and the AMI needs {least}. {fix}", disk.device));
        }
    }
    Ok(())
}

pub fn key_pair(launch: &Launch, ahead: &mut Foresight) -> Known<()> {
    let Some(name) = &launch.data.key_name else { return Ok(()) };
    if ahead.look(&format!("the key pair {name}"), launch.cx.view.has_key_pair(name))? == Some(&false) {
        ahead.fails(format!(
            "there is no EC2 key pair named {name} in {}. Import it, or correct `sshKey`",
            launch.cx.target.region
        ));
    }
    Ok(())
}

pub fn security_groups(launch: &Launch, ahead: &mut Foresight) -> Known<()> {
    let cluster = launch.cx.target.live_cluster()?;
    let named = if launch.users.is_some() { &launch.data.security_groups } else { &launch.group.spec.security_groups };
    all(named.iter().filter(|id| **id != cluster.security_group).map(|id| {
        match ahead.look(&format!("the security group {id}"), launch.cx.view.security_group(id))? {
            Some(None) => ahead.fails(format!("there is no security group {id}. Correct `securityGroups`")),
            // A group can be shared with another VPC.
            Some(Some(live)) if live.vpc_id != cluster.vpc_id => ahead.risks(format!(
                "the security group {id} is of {}, and no node starts unless it is associated with the cluster's {}",
                live.vpc_id, cluster.vpc_id
            )),
            _ => {}
        }
        Ok(())
    }))?;
    Ok(())
}

pub fn volume_keys(launch: &Launch, ahead: &mut Foresight) -> Known<()> {
    let encrypted = launch.data.disks.iter().filter(|disk| disk.encrypted);
    let keys: BTreeSet<_> = encrypted.map(|disk| disk.kms_key.as_ref()).collect();
    all(keys.into_iter().map(|key| {
        let key = match key {
            None => ahead.look("the account's default key for EBS", launch.cx.view.default_volume_key())?,
            named => named,
        };
        key.map_or(Ok(()), |key| kms_key::check_for_nodes(launch.cx, key, ahead))
    }))?;
    Ok(())
}
