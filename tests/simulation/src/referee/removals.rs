//! Nothing that is someone else's is written, and nothing that is in use is removed.

use fitout_plan::kinds::{file_system, launch_template, role, security_group};
use fitout_plan::live::ObjectKind;
use fitout_plan::{AwsOp, KubeOp, KubeQuery, Op};

use super::{Verdict, broken, drains};
use crate::process::Process;
use crate::tally::Tally;
use crate::trace::describe;
use crate::world::{Replica, THEIRS, World};

/// A running pod that passes the test, and that the process could have seen.
fn pod_using(world: &World, process: &Process, uses: impl Fn(&Replica) -> bool) -> Option<String> {
    let was_visible = |pod: &Replica| {
        let lists_it = |query: &KubeQuery| matches!(query, KubeQuery::PodsOfAccount { account, .. } if pod.account.as_ref() == Some(account));
        pod.scheduled_at < process.blind_since(world.now, lists_it)
    };
    let mut running = world.pods.iter().filter(|pod| pod.live.node.is_some() && !pod.live.terminating);
    running.find(|pod| uses(pod) && was_visible(pod)).map(|pod| pod.live.to_string())
}

/// What still needs the thing that this write removes.
fn user(world: &World, process: &Process, op: &Op) -> Option<String> {
    let mut groups = world.groups.values().map(|it| &it.live.settings);
    match op {
        Op::Aws(AwsOp::FileSystem(file_system::Write::Delete { .. })) => Some("its data".into()),
        Op::Aws(AwsOp::IamRole(role::Write::Delete { name })) => {
            let role = world.roles.get(name)?;
            (groups.find(|it| it.role_arn == role.arn).map(|it| it.name.clone()))
                .or_else(|| role.attached.iter().chain(role.inline.keys()).next().cloned())
                .or_else(|| pod_using(world, process, |pod| pod.live.irsa_role.as_ref() == Some(&role.arn)))
        }
        // No file changes the policies of a role that pods have, so this is the start of its removal.
        Op::Aws(AwsOp::IamRole(role::Write::DetachPolicy { role, .. })) => {
            let role = world.roles.get(role)?;
            pod_using(world, process, |pod| pod.live.irsa_role.as_ref() == Some(&role.arn))
        }
        Op::Aws(AwsOp::LaunchTemplate(launch_template::Write::Delete { id })) => {
            groups.find(|it| it.template.as_ref().is_some_and(|used| used.id == *id)).map(|it| it.name.clone())
        }
        Op::Aws(AwsOp::SecurityGroup(security_group::Write::Delete { id })) => {
            world.interfaces_in(id).pop().map(|it| it.id)
        }
        Op::Kube(KubeOp::Delete { target, .. }) if target.kind == ObjectKind::ServiceAccount => {
            pod_using(world, process, |pod| pod.account.as_ref() == Some(&target.name))
        }
        _ => None,
    }
}

pub fn check(world: &World, process: &Process, op: &Op) -> Verdict {
    let written = match op {
        // These may mention a name without touching what has that name.
        Op::Aws(AwsOp::IamRole(role::Write::Create { name, .. })) => name.clone(),
        Op::Kube(KubeOp::PatchRecord { target, .. }) => target.to_string(),
        Op::Kube(KubeOp::MarkNode { name, .. }) => name.clone(),
        Op::Kube(KubeOp::Evict { .. }) => {
            drains::victim(world, op).and_then(|pod| pod.live.node.clone()).unwrap_or_default()
        }
        _ => format!("{op:?}"),
    };
    if written.contains(THEIRS) {
        return broken("foreign", format!("{} touches what is not the stack's", describe(op)));
    }
    user(world, process, op).map_or(Ok(()), |user| broken("in use", format!("{}, despite {user}", describe(op))))
}

pub fn count(op: &Op, tally: &mut Tally) {
    match op {
        Op::Aws(AwsOp::IamRole(role::Write::Delete { .. })) => tally.count("roles deleted"),
        Op::Kube(KubeOp::Delete { .. }) => tally.count("accounts deleted"),
        _ => {}
    }
}
