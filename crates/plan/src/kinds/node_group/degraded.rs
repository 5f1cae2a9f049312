//! The way out for a `DEGRADED` group. EKS refuses to roll one unless its trouble is a mere shortage, so a change that
//! would be a roll becomes a replacement.

use super::template::{self, Origin};
use super::{NodeGroup, template_fields, until_settled};
use crate::core::{Context, Difference, Known, Shown, numbers};
use crate::live;

/// The health issues through which EKS still rolls a group.
const ROLLABLE: [&str; 5] = [
    "AsgInstanceLaunchFailures",
    "InstanceLimitExceeded",
    "InsufficientFreeAddresses",
    "ClusterUnreachable",
    "Ec2LaunchTemplateVersionMismatch",
];

/// The best of the later generations that run.
#[derive(Clone, Copy)]
pub enum Successor {
    None,
    /// Its fixed fields differ from the file.
    Unfit,
    Fitting,
}

pub fn refuses_rolls(group: &live::NodeGroup) -> bool {
    group.status == "DEGRADED" && group.issues.iter().any(|issue| !ROLLABLE.contains(&&*issue.code))
}

/// What EKS says of it, and the fix.
pub fn explain(group: &live::NodeGroup) -> String {
    let fix = if refuses_rolls(group) {
        "Mend the cause, or have the group replaced: correct the entry, or give it a new `name`"
    } else {
        "EKS clears this once it has launched a node. More `instanceTypes` or `subnets` may help"
    };
    format!("{}. {fix}", until_settled(group).reason)
}

/// Why a roll that is due cannot be made, and the way out.
pub fn refusal_of_roll(group: &live::NodeGroup) -> String {
    format!(
        "{}. EKS does not roll such a group. Mend the cause, or have it replaced: pin `ami.release`, or give the entry \
         a new `name`",
        until_settled(group).reason
    )
}

impl NodeGroup {
    /// Whether a generation whose fixed fields fit the file is replaced all the same. Pods never move back to a broken
    /// one. With a successor that fits, one that is due for a roll gives way although it has recovered.
    pub(super) fn gives_way(&self, cx: &Context, group: &live::NodeGroup, successor: Successor) -> Known<bool> {
        match (refuses_rolls(group), successor) {
            (true, Successor::Fitting | Successor::Unfit) => Ok(true),
            (false, Successor::None | Successor::Unfit) => Ok(false),
            _ => Ok(!self.due_for_roll(cx, group)?.is_empty()),
        }
    }

    /// The settings that the file names, and a roll would have to change.
    pub(super) fn due_for_roll(&self, cx: &Context, group: &live::NodeGroup) -> Known<Vec<Difference>> {
        let (have, mut found) = (&group.settings, Vec::new());
        let mut differs = |field: &str, from, to| found.push(Difference { field: field.into(), from, to });
        if let Some((running, wanted)) = have.version.as_ref().zip(self.version(cx)?)
            && numbers(running) < numbers(&wanted)
        {
            differs("version", Shown::of(running), Shown::of(wanted));
        }
        let pinned = self.spec.ami.release.as_ref().filter(|release| *release != "latest");
        if pinned.is_some() && pinned != have.release.as_ref() {
            differs("ami.release", Shown::of(&have.release), Shown::of(pinned));
        }
        if let Some(running) = &have.template {
            match (&self.spec.launch_template, self.template_origin(cx, group)?) {
                (Some(users), _) if users.version != running.version => {
                    differs("launchTemplate.version", Shown::of(running.version), Shown::of(users.version))
                }
                (None, Origin::Own(_)) => {
                    let data = template::version_of(cx, running)?.map(|it| it.data.clone()).unwrap_or_default();
                    let differences =
                        template_fields::differences(&self.spec, &data, &self.template_data(cx)?).into_iter();
                    let can_wait = self.can_wait_for_roll(cx, &data)?;
                    found.extend(differences.filter(|it| !can_wait(&it.field)));
                }
                _ => {}
            }
        }
        found.retain(|it| !self.ignores(&it.field));
        Ok(found)
    }
}
