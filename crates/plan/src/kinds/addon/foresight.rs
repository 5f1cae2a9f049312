//! The lookups before an add-on is made or updated.

use fitout_spec::Identity;

use super::POD_IDENTITY_AGENT;
use super::resource::Addon;
use crate::core::{Context, Foresight, Known, minor};
use crate::kinds::object;
use crate::live::AddonSettings;

impl Addon {
    pub(super) fn foresee_creation(&self, cx: &Context, want: &AddonSettings) -> Known<Foresight> {
        let mut ahead = self.foresee(cx, &AddonSettings::default(), want)?;
        if cx.looks_ahead() {
            object::check_for_addon(cx, &self.name, &mut ahead)?;
        }
        Ok(ahead)
    }

    /// Looks only at what `want` changes.
    pub(super) fn foresee(&self, cx: &Context, have: &AddonSettings, want: &AddonSettings) -> Known<Foresight> {
        let mut ahead = Foresight::default();
        if let Some((from, to)) = have.version.as_ref().zip(want.version.as_ref())
            && ["vpc-cni", POD_IDENTITY_AGENT].contains(&&*self.name)
            && minor(to) > minor(from) + 1
        {
            ahead.risks(format!(
                "AWS asks for one minor version at a time, and {from} to {to} skips some. Pin each in turn"
            ));
        }
        match self.role.as_ref().filter(|_| cx.looks_ahead()) {
            Some((role, account, Identity::PodIdentity)) if have.pod_identities != want.pod_identities => {
                role.check_for_pod_identity(cx, &mut ahead)?;
                self.check_account(cx, want.version.as_ref().or(have.version.as_ref()), account, &mut ahead)?;
            }
            Some((role, _, Identity::Irsa)) if have.role_arn != want.role_arn => {
                role.check_for_eks(cx, &mut ahead)?;
            }
            _ => {}
        }
        Ok(ahead)
    }

    /// EKS associates a role only with a service account that the add-on declares for Pod Identity.
    fn check_account(
        &self,
        cx: &Context,
        version: Option<&String>,
        account: &String,
        ahead: &mut Foresight,
    ) -> Known<()> {
        let version = match version {
            Some(version) => version,
            None => match cx
                .view
                .addon_versions(&self.name, &cx.target.live_cluster()?.version)?
                .iter()
                .find(|it| it.default)
            {
                Some(default) => &default.version,
                None => return Ok(()),
            },
        };
        let what = format!("whether {} takes Pod Identity", self.name);
        match ahead.look(&what, cx.view.pod_identity_accounts(&self.name, version))? {
            Some(declared) if declared.is_empty() => ahead.fails(format!(
                "EKS gives {} {version} no Pod Identity. Set `identity: irsa` on the add-on",
                self.name
            )),
            Some(declared) if !declared.contains(account) => ahead.fails(format!(
                "EKS gives Pod Identity only to {} of this add-on, and not to {account}. Correct `serviceAccount`",
                declared.join(", ")
            )),
            _ => {}
        }
        Ok(())
    }
}
