//! Checks that the cluster has a CNI. Without one, nodes register and never become Ready.

use serde_json::Value;

use super::Launch;
use crate::core::{Context, Foresight, Known};
use crate::live::{Node, ObjectKind};

pub(super) const ADDON: &str = "vpc-cni";
/// Also the name of its service account.
pub(super) const DAEMON_SET: &str = "aws-node";
/// Where every CNI puts its configuration.
const CONFIGURATION: &str = "/etc/cni";

/// Auto Mode's and Fargate's nodes bring their own networking, and hybrid nodes another.
fn is_plain(node: &Node) -> bool {
    node.labels.get("eks.amazonaws.com/compute-type").is_none_or(|kind| kind == "ec2")
}

fn installs_cni(daemon_set: &Value) -> bool {
    let mut volumes = daemon_set["spec"]["template"]["spec"]["volumes"].as_array().into_iter().flatten();
    daemon_set["metadata"]["name"] == DAEMON_SET
        || volumes.any(|volume| volume["hostPath"]["path"].as_str().is_some_and(|path| path.starts_with(CONFIGURATION)))
}

/// The cause and the fix, if the cluster has no CNI and the file brings none.
pub fn lack_of_cni(cx: &Context) -> Known<Option<String>> {
    let has_one = cx.stack.addons.contains_key(ADDON)
        || cx.view.nodes()?.iter().any(|node| node.ready && is_plain(node))
        || cx.view.objects(ObjectKind::DaemonSet, "")?.iter().any(installs_cni)
        || cx.view.addon(ADDON)?.is_some();
    Ok((!has_one).then(|| {
        "the cluster has no CNI, so its nodes would never be Ready. Add `addons: {vpc-cni: {}, kube-proxy: {}, \
         coredns: {}}` to the file, or install another CNI first"
            .into()
    }))
}

pub(super) fn check(launch: &Launch, ahead: &mut Foresight) -> Known<()> {
    let Some(lack) = ahead.look("the cluster's CNI", lack_of_cni(launch.cx))?.flatten() else { return Ok(()) };
    // Some pipelines install their CNI while the first group starts. But Auto Mode and terraform-aws-eks leave it out
    // by design and expect the add-on, and nodes that are already waiting show that none has come.
    let cluster = launch.cx.target.live_cluster()?;
    let will_not_come = cluster.auto_mode
        || cluster.tags.contains_key("terraform-aws-modules")
        || launch.cx.view.nodes()?.iter().any(is_plain);
    let may_be_in_stack = !launch.cx.stack.charts.is_empty() || !launch.cx.stack.manifests.is_empty();
    ahead.finds(
        will_not_come && !may_be_in_stack && launch.settings.scaling.desired != Some(0) && !launch.is_customised(),
        lack,
    );
    Ok(())
}
