//! Compares an add-on in the file with what EKS has.

use std::collections::BTreeMap;

use fitout_spec::{Descriptor, Identity};

use super::values::{self, Comparison};
use super::{POD_IDENTITY_AGENT, Read, Write, comes_before_nodes};
use crate::core::{
    Action, Address, Assessment, Builder, Context, Cost, Edge, Health, Known, Query, Resource, Section, Shown, Step,
    Wait, assess_tags, fail, merged,
};
use crate::kinds::object::are_held_up_by_nodes;
use crate::kinds::role::RoleRef;
use crate::kinds::{association, node_group, role};
use crate::kube::KubeQuery;
use crate::live::{self, AddonSettings, Issue, ObjectKind, ObjectRef, Sensitive, Tags};

pub struct Addon {
    pub name: String,
    pub spec: fitout_spec::Addon,
    /// Its role, the service account that takes it, and how.
    pub role: Option<(RoleRef, String, Identity)>,
    /// Wanted only because something uses Pod Identity, so anyone's will do.
    pub implied: bool,
    pub after: Vec<Edge>,
    pub tags: Tags,
}

/// Adds the file's add-ons with their roles, and the Pod Identity agent if only its use implies it.
pub fn declare(builder: &mut Builder) {
    let stack = builder.stack;
    for (name, spec) in &stack.addons {
        let (mut section, mut after) = (Section::BeforeNodes, Vec::new());
        if !comes_before_nodes(name) {
            section = Section::AfterNodes;
            after.extend(stack.node_groups.keys().map(|group| Edge::settled(node_group::address(group))));
        }
        let identity = spec.identity.unwrap_or(stack.identity);
        let role = spec.role.as_ref().zip(spec.service_account(name)).map(|(role, (namespace, account))| {
            after.extend((identity == Identity::PodIdentity).then(|| Edge::exists(super::address(POD_IDENTITY_AGENT))));
            let user = role::Account::of_addon(name, &namespace, &account, identity, role).with_keys_of(spec);
            (user.declare_role(builder, section), account, identity)
        });
        let tags = merged(&stack.tags, &spec.tags);
        builder.add(section, Addon { name: name.clone(), spec: spec.clone(), role, implied: false, after, tags });
    }
    if role::uses(stack, Identity::PodIdentity) && !stack.addons.contains_key(POD_IDENTITY_AGENT) {
        let (name, tags) = (POD_IDENTITY_AGENT.into(), stack.tags.clone());
        let agent = Addon { name, spec: Default::default(), role: None, implied: true, after: Vec::new(), tags };
        builder.add(Section::Implied, agent);
    }
}

impl Addon {
    fn settings(&self, cx: &Context, version: Option<String>) -> Known<AddonSettings> {
        let mut settings = AddonSettings {
            version,
            configuration: cx.filled(&self.spec.configuration_values).as_ref().map(values::text),
            ..Default::default()
        };
        match &self.role {
            Some((role, _, Identity::Irsa)) => settings.role_arn = Some(role.eventual_arn(cx)?),
            Some((role, account, Identity::PodIdentity)) => {
                settings.pod_identities = BTreeMap::from([(account.clone(), role.eventual_arn(cx)?)]);
            }
            None => {}
        }
        Ok(settings)
    }

    fn wait(&self, live: &live::Addon) -> Wait {
        let reason = [format!("add-on {} is {}", self.name, live.status)]
            .into_iter()
            .chain(live.issues.iter().map(Issue::to_string));
        Wait::new(reason.collect::<Vec<_>>().join(": "), [Read::Named { name: self.name.clone() }])
    }

    /// EKS counts the pods on nodes that are dead or joining, which are no reason to wait.
    fn degraded(&self, cx: &Context, live: &live::Addon, mut wait: Wait) -> Known<Health> {
        if !cx.view.nodes()?.iter().any(|node| node.ready) {
            return Ok(Health::Idle("waiting for nodes".into()));
        }
        let lacks_pods = live.issues.iter().all(|issue| issue.code == "InsufficientNumberOfReplicas");
        let workloads = if lacks_pods { workloads(&self.name) } else { Vec::new() };
        if are_held_up_by_nodes(cx, &workloads)? {
            return Ok(Health::Idle(format!("{}. It lacks only pods on nodes that are not ready", wait.reason)));
        }
        for target in workloads {
            let pods = KubeQuery::Pods { namespace: target.namespace.clone().unwrap_or_default() };
            wait.poll.extend([KubeQuery::Nodes {}, pods, KubeQuery::Object { target }].map(Into::into));
        }
        Ok(Health::Pending(wait))
    }

    /// Whether the live values come from an update that the file does not explain. To undo that is to go back to what
    /// a person applied.
    fn has_values_by_hand(&self, cx: &Context, have: &AddonSettings) -> Known<bool> {
        let digest = have.configuration.as_ref().map(|values| format!("{values:?}"));
        let set_them = |update: &live::Update| {
            update.status == "Successful"
                && (digest.is_none() || update.params.get("ConfigurationValues") == digest.as_ref())
        };
        Ok(cx.file_is_applied && cx.view.addon_updates(&self.name)?.iter().any(set_them))
    }

    /// The updates that are due, each with all that it has to send.
    fn differences(&self, cx: &Context, live: &live::Addon, out: &mut Assessment) -> Known<Vec<(Cost, AddonSettings)>> {
        let have = &live.settings;
        let (version, step) = self.version(cx, have.version.as_ref())?.map(|it| (it.version, it.step)).unzip();
        let want = self.settings(cx, version)?;
        if !self.foresee(cx, have, &want)?.allows_change(out) {
            return Ok(Vec::new());
        }
        let upgrades = want.version.is_some() && !out.ignores("version");
        let values = Comparison::of(have.configuration.as_ref(), want.configuration.as_ref(), out);
        let disrupts =
            values.as_ref().is_some_and(|it| it.is_disruptive(&self.name)) && !self.has_values_by_hand(cx, have)?;
        // New values may suit only the new version, so all goes in one update, unless the upgrade may be held.
        let together = (upgrades || disrupts) && !cx.intent.is_unattended() && !out.adopting;
        let cost = if together { Cost::UPGRADE } else { out.revocation() };
        let values_cost = if disrupts && !out.adopting { Cost::UPGRADE } else { cost };
        let kept = AddonSettings { version: None, ..have.clone() };
        let (mut settings, mut configuration) = (kept.clone(), kept.configuration.clone());
        if let Some(values) = &values {
            out.change(Action::Update, values_cost).differences.extend(values.differences());
            configuration = values.wanted();
        }
        if values_cost == cost {
            settings.configuration.clone_from(&configuration);
        }
        if out.differ(cost, "roleArn", Shown::of(&have.role_arn), Shown::of(&want.role_arn)).is_some() {
            settings.role_arn = want.role_arn;
        }
        let (from, to) = (Shown::of(&have.pod_identities), Shown::of(&want.pod_identities));
        if out.differ(cost, "podIdentities", from, to).is_some() {
            settings.pod_identities = want.pod_identities;
        }
        let mut updates = Vec::new();
        if settings != kept && !together {
            updates.push((cost, settings.clone()));
        }
        if upgrades {
            if let Some(change) =
                out.differ(Cost::UPGRADE, "version", Shown::of(&have.version), Shown::of(&want.version))
            {
                change.upgrade = step.flatten();
            }
            if cx.target.course.is_none() {
                let order = if comes_before_nodes(&self.name) { "before" } else { "after" };
                out.notes
                    .push(format!("upgrade order: the control plane first, and this add-on {order} the node groups"));
            }
        } else if let Some(running) = &have.version {
            self.note_lag(cx, running, out)?;
        }
        if upgrades || values_cost == Cost::UPGRADE {
            let version = want.version.filter(|_| upgrades);
            updates.push((Cost::UPGRADE, AddonSettings { version, configuration, ..settings }));
        }
        // EKS may show the settings of an update that failed.
        if updates.is_empty()
            && live.status == "UPDATE_FAILED"
            && out.differ(Cost::Safe, "status", Shown::of(&live.status), Shown::of("ACTIVE")).is_some()
        {
            updates.push((Cost::Safe, kept));
        }
        Ok(updates)
    }

    /// Why sending these settings again is likely to end as it did the last time.
    fn why_retry_would_fail(
        &self,
        cx: &Context,
        live: &live::Addon,
        settings: &AddonSettings,
    ) -> Known<Option<String>> {
        if live.status == "UPDATE_FAILED" {
            return Ok(Some(self.wait(live).reason));
        }
        let Some(last) = cx.view.addon_updates(&self.name)?.first() else { return Ok(None) };
        let (sent, have) = (|name: &str| last.params.get(name).filter(|value| !value.is_empty()), &live.settings);
        let values = format!("{:?}", settings.configuration.clone().unwrap_or_else(|| Sensitive("{}".into())));
        let same = sent("AddonVersion").or(have.version.as_ref())
            == settings.version.as_ref().or(have.version.as_ref())
            && sent("ConfigurationValues").is_none_or(|sent| *sent == values)
            && sent("ServiceAccountRoleArn").is_none_or(|sent| Some(sent) == settings.role_arn.as_ref());
        Ok(match &*last.status {
            _ if same && last.has_failed() => Some(failure(last)),
            // Leaving the role out is the only way to clear it, and AWS does not document that it does.
            "Successful" if same && have.role_arn.is_some() && settings.role_arn.is_none() => {
                Some(format!("EKS kept the role through update {}, which named none", last.id))
            }
            _ => None,
        })
    }

    fn assess_update(&self, cx: &Context, live: &live::Addon, out: &mut Assessment) -> Known<()> {
        let (updates, name) = (self.differences(cx, live, out)?, || self.name.clone());
        let started = cx.did(|op| matches!(op, Write::Update { .. })).cloned().flatten();
        let step = match started.map(|id| cx.view.addon_update(&self.name, id)).transpose()? {
            Some(update) if update.status == "InProgress" => {
                let poll = [
                    Query::from(Read::Update { name: name(), id: update.id.clone() }),
                    Read::Updates { name: name() }.into(),
                    Read::Named { name: name() }.into(),
                    // The role keeps its Pod Identity trust until the add-on's association is gone.
                    association::Read::All {}.into(),
                ];
                let reason = format!("update {} of add-on {} is in progress", update.id, self.name);
                Some(Step::Wait(Wait::new(reason, poll)))
            }
            Some(update) if update.status != "Successful" => Some(Step::Fail(failure(update))),
            _ => None,
        };
        if let Some(step) = step {
            // Also when the new settings show already: what is to come after this add-on waits for the outcome.
            for cost in updates.iter().map(|(cost, _)| *cost).chain(updates.is_empty().then_some(Cost::Safe)) {
                let change = out.change(Action::Update, cost);
                (change.step, change.under_way) = (step.clone(), true);
            }
            return Ok(());
        }
        for (cost, settings) in updates {
            let why_retry_would_fail = self.why_retry_would_fail(cx, live, &settings)?;
            let change = out.change(Action::Update, cost).run(Write::Update {
                name: name(),
                settings,
                had_associations: !live.settings.pod_identities.is_empty(),
            });
            change.needs_person = why_retry_would_fail.map(|reason| format!("{reason}; `fitout apply` tries again"));
        }
        Ok(())
    }
}

/// What the common add-ons run. EKS does not say.
fn workloads(addon: &str) -> Vec<ObjectRef> {
    use ObjectKind::{DaemonSet, Deployment};
    let driver = Descriptor::ALL
        .into_iter()
        .find_map(|it| Some((it, it.driver.as_ref().filter(|driver| driver.addon == addon)?)));
    let workloads: &[_] = match addon {
        "vpc-cni" => &[(DaemonSet, "aws-node")],
        "kube-proxy" | POD_IDENTITY_AGENT | "eks-node-monitoring-agent" => &[(DaemonSet, addon)],
        "coredns" | "metrics-server" | "snapshot-controller" => &[(Deployment, addon)],
        _ => match driver {
            Some((workload, driver)) => &[(Deployment, driver.controller), (DaemonSet, workload.daemon_set)],
            None => &[],
        },
    };
    workloads.iter().map(|(kind, name)| ObjectRef::new(*kind, Some("kube-system"), name)).collect()
}

fn failure(update: &live::Update) -> String {
    format!("update {} is {}: {}", update.id, update.status, Issue::list(&update.errors))
}

impl Resource for Addon {
    fn address(&self) -> Address {
        super::address(&self.name)
    }

    fn outputs(&self) -> &'static [&'static str] {
        &["arn", "version"]
    }

    fn follows_cluster(&self) -> bool {
        true
    }

    fn referring_settings(&self) -> serde_json::Value {
        serde_json::json!(self.spec.configuration_values)
    }

    fn needs(&self) -> Vec<Edge> {
        self.role.iter().filter_map(|(role, ..)| role.edge()).chain(self.after.clone()).collect()
    }

    fn assess(&self, cx: &Context, out: &mut Assessment) -> Known<()> {
        let (name, tags) = (self.name.clone(), cx.target.marked(&self.name, &self.tags));
        super::claim(&name, out);
        let Some(live) = cx.view.addon(&name)? else {
            let kubernetes = &cx.target.live_cluster()?.version;
            if cx.view.addon_versions(&name, kubernetes)?.is_empty() {
                return fail(format!(
                    "EKS offers no add-on named {name} for Kubernetes {kubernetes}. See `aws eks \
                     describe-addon-versions --kubernetes-version {kubernetes} --query 'addons[].addonName'`"
                ));
            }
            let settings = self.settings(cx, self.version(cx, None)?.map(|choice| choice.version))?;
            self.foresee_creation(cx, &settings)?.before_creation(out)?;
            out.create()
                .show("version", Shown::Absent, Shown::output(settings.version.as_ref()))
                .show("configurationValues", Shown::Absent, Shown::secret(settings.configuration.as_ref()))
                .set("roleArn", settings.role_arn.as_ref().or(settings.pod_identities.values().next()))
                .run(Write::Create { name, settings, overwrite: cx.intent.adopts(), tags });
            return Ok(());
        };
        out.outputs.insert("arn", live.arn.clone());
        out.outputs.extend(live.settings.version.clone().map(|version| ("version", version)));
        let borrowed = self.implied && cx.target.owned_as(&live.tags).is_none();
        if borrowed || !cx.may_change(&format!("the add-on {name}"), &live.tags, out) {
            return Ok(());
        }
        assess_tags(|edit| Write::Retag { name: name.clone(), arn: live.arn.clone(), edit }, &live.tags, &tags, out);
        let made_now = cx.did(|op| matches!(op, Write::Create { .. })).is_some();
        match &*live.status {
            "CREATE_FAILED" if made_now => {}
            "CREATE_FAILED" | "DELETING" => {
                let change = out.change(Action::Replace, Cost::Safe).show(
                    "status",
                    Shown::of(&live.status),
                    Shown::of("ACTIVE"),
                );
                if live.status == "DELETING" {
                    change.wait(self.wait(live));
                } else {
                    // It may have failed on objects that others run, so those have to stay.
                    change.step = super::removal::deletion(cx, &name, live, true)?;
                    change.needs_person = Some(format!("{}; `fitout apply` makes it again", self.wait(live).reason));
                }
            }
            _ => self.assess_update(cx, live, out)?,
        }
        // An update of its own is followed by its id, which tells how it ended.
        let follows_update = cx.did(|op| matches!(op, Write::Update { .. })).is_some()
            && out.changes.iter().any(|change| !matches!(change.step, Step::Run(_)));
        if matches!(&*live.status, "CREATING" | "UPDATING") && !follows_update {
            let mut wait = self.wait(live);
            wait.poll.push(Read::Updates { name: self.name.clone() }.into());
            out.wait(&wait);
        }
        Ok(())
    }

    fn health(&self, cx: &Context) -> Known<Health> {
        let Some(live) = cx.view.addon(&self.name)? else { return Ok(Health::Missing) };
        let wait = self.wait(live);
        Ok(match &*live.status {
            "ACTIVE" => Health::Ready,
            "CREATE_FAILED" if live.issues.iter().any(|issue| issue.code == "ConfigurationConflict") => {
                Health::Failed(format!("{}. Apply with --adopt to take over what is installed", wait.reason))
            }
            status if status.ends_with("_FAILED") => Health::Failed(wait.reason),
            "DEGRADED" => self.degraded(cx, live, wait)?,
            _ => Health::Pending(wait),
        })
    }
}
