//! Where a node group's instances stand, and what reaches them.

use super::cluster::Cluster;
use super::draft::{Draft, Source};
use crate::KeyPath;
use crate::check::is_like;
use crate::tree::Node;

pub(super) fn carry(draft: &mut Draft, cluster: &Cluster, group: &Source, to: &KeyPath) {
    subnets(draft, cluster, group, to);
    if let Some(groups) = draft.get(group, "securityGroups") {
        draft.copy_items(&groups, "attachIDs", &to.key("securityGroups"));
        for key in ["withLocal", "withShared"] {
            draft.only_if(&groups, key, false, "only a self-managed group has this security group");
        }
    }
    if let Some(placement) = draft.get(group, "placement") {
        draft.copy_all(&placement, to, &[("groupName", "placementGroup")]);
    }
    if let Some(efa) = draft.switched_on(group, "efaEnabled") {
        draft.set(&efa, to.key("efa"), true);
        if !group.gives("placement") && !group.gives("capacityReservation") {
            let reason = "eksctl makes a placement group for EFA and fitout does not; name one in `placementGroup`";
            draft.note(group.path.key("placement"), reason);
        }
    }
    ssh(draft, cluster, group, to);
}

fn is_subnet_id(text: &str) -> bool {
    is_like!("subnet-[0-9a-f]{8,40}", text)
}

fn subnets(draft: &mut Draft, cluster: &Cluster, group: &Source, to: &KeyPath) {
    let is_private = draft.switched_on(group, "privateNetworking").is_some();
    let mut has_ids = false;
    for subnet in draft.items(group, "subnets") {
        // A subnet may be named by its key under `vpc.subnets`.
        let named = |side| cluster.peek(&["vpc", "subnets", side, subnet.text(), "id"])?.text();
        let id = named("private").or(named("public")).unwrap_or(subnet.text());
        if is_subnet_id(id) {
            has_ids = true;
            draft.accept(&subnet);
            draft.push(&subnet, to.key("subnets"), id);
        } else {
            draft.skip(&subnet, "is neither a subnet's id nor a name that has one under `vpc.subnets`; give the id");
        }
    }
    let zones = draft.items(group, "availabilityZones");
    let side = if is_private { "private" } else { "public" };
    if let Some(ids) = subnets_of_vpc(cluster, side, &zones).filter(|_| !group.gives("subnets")) {
        zones.iter().for_each(|zone| draft.accept(zone));
        return ids.into_iter().for_each(|id| draft.push(group, to.key("subnets"), id));
    }
    draft.copy_items(group, "availabilityZones", &to.key("zones"));
    if has_ids {
        return;
    }
    if !is_private {
        draft.set(group, to.key("subnetType"), "public");
    }
    let only_private = !is_private && cluster.is_on(&["vpc", "controlPlaneOnPrivateSubnets"]);
    if only_private || cluster.peek(&["vpc", "controlPlaneSubnetIDs"]).is_some() {
        let reason = "fitout picks from the control plane's subnets, which are not this group's; name its `subnets`";
        draft.note(group.path.key("subnets"), reason);
    }
}

/// The ids of one side of `vpc.subnets` in these zones, if the file tells them all. There, `private` is only a word,
/// whereas fitout goes by the routes.
fn subnets_of_vpc<'a>(cluster: &Cluster<'a>, side: &str, zones: &[Source]) -> Option<Vec<&'a str>> {
    let all = cluster.peek(&["vpc", "subnets", side])?.map()?;
    let is_in =
        |key: &str, subnet: &Node, zone: &Source| subnet.get("az").and_then(Node::text).unwrap_or(key) == zone.text();
    if all.is_empty() || !zones.iter().all(|zone| all.iter().any(|(key, subnet)| is_in(key, subnet, zone))) {
        return None;
    }
    all.iter()
        .filter(|(key, subnet)| zones.is_empty() || zones.iter().any(|zone| is_in(key, subnet, zone)))
        .map(|(_, subnet)| subnet.get("id")?.text().filter(|id| is_subnet_id(id)))
        .collect()
}

/// Whether eksctl opens port 22, which a key without `allow` does too.
pub(super) fn allows_ssh(group: &Source) -> bool {
    let Some(node) = group.node.get("ssh") else { return false };
    let ssh = Source { node, path: group.path.key("ssh") };
    let has_key = ["publicKeyName", "publicKeyPath", "publicKey"].iter().any(|key| ssh.gives(key));
    crate::shape::boolean(ssh.text_of("allow")).unwrap_or(has_key)
}

fn ssh(draft: &mut Draft, cluster: &Cluster, group: &Source, to: &KeyPath) {
    let Some(ssh) = draft.get(group, "ssh") else { return };
    draft.flag(&ssh, "allow");
    draft.take(&ssh, "sourceSecurityGroupIds");
    draft.copy_all(&ssh, to, &[("publicKeyName", "sshKey")]);
    let uploads = ["publicKeyPath", "publicKey"].map(|key| draft.given(&ssh, key));
    if !allows_ssh(group) {
        return;
    }
    if ssh.gives("sourceSecurityGroupIds") {
        draft.copy_items(&ssh, "sourceSecurityGroupIds", &to.key("sshFrom"));
    } else if crate::shape::boolean(group.text_of("privateNetworking")) != Some(true) {
        draft.set(&ssh, to.key("sshFrom"), vec!["0.0.0.0/0", "::/0"]);
    } else if let Some(range) = cluster.vpc_range() {
        draft.set(&ssh, to.key("sshFrom"), vec![range]);
    } else {
        draft.note(ssh.path.key("allow"), "opens SSH to the VPC, whose range the file lacks; put that in `sshFrom`");
    }
    if !ssh.gives("publicKeyName") {
        let at = uploads.into_iter().flatten().next().map_or(ssh.path.key("publicKeyPath"), |source| source.path);
        draft.note(at, "fitout uploads no key; give the name of the EC2 key pair as `sshKey`");
    }
}
