//! Checks what a release promises to a stack that an earlier one applied. `cargo upgrade-check` runs it.

mod census;
mod run;

use std::path::Path;

use anyhow::{Context, Result, ensure};
use census::Census;
use run::{Fitout, Run, none};
use serde_json::json;

use crate::{Call, Cluster, Identity, Sandbox};

/// Two releases, and the Kubernetes rights that users have given the older.
pub struct Upgrade<'a> {
    pub old: &'a Path,
    pub new: &'a Path,
    /// Manifests, as for [`Sandbox::set_writer_rbac`].
    pub rbac: &'a str,
}

/// What became of one stack.
#[derive(Debug)]
pub enum Outcome {
    /// Only the new binary accepts the file, so there is nothing to upgrade from. Holds the old one's problems.
    Rejected(String),
    Checked(Vec<Promise>),
}

/// One promise, and whether it was kept.
#[derive(Debug)]
pub struct Promise {
    pub name: &'static str,
    /// How it was broken, if it was.
    pub breach: Option<String>,
}

impl Upgrade<'_> {
    /// Resets the sandbox, and takes one stack from the old binary to the new and back.
    ///
    /// An error means that the promises could not be put to the test.
    pub fn check(&self, sandbox: &Sandbox, stack: &Path) -> Result<Outcome> {
        let [old, new] = [self.old, self.new].map(|binary| Fitout { sandbox, binary, stack });
        // First, so that a broken file does not pass for one with newer keys.
        new.run("validate -o json")?.exits(&[0]).context("the new binary rejects the file")?;
        let validated = old.run("validate -o json")?;
        let result = validated.result()?;
        if result["valid"] == false {
            return Ok(Outcome::Rejected(run::messages(&result["problems"]).join("; ")));
        }
        let cluster = cluster_of(result["stack"].as_str().unwrap_or_default())?;

        sandbox.reset();
        sandbox.delete_cluster(&Cluster::demo());
        sandbox.add_cluster(&cluster);
        sandbox.set_writer_rbac_in(&cluster, self.rbac);
        let bootstrap = old.run_as(Identity::Admin, "apply --yes --timeout 5m")?;
        bootstrap.exits(&[0]).context("the old binary cannot apply the stack")?;
        let attachment = (bootstrap.aws.iter())
            .find(|call| call.action == "AttachRolePolicy" && call.error.is_none())
            .context("the stack has no role with a policy, which the drift needs")?;
        sandbox.set_writer_policy(&old.run("iam-policy")?.json()?);
        census::start_app(sandbox)?;
        Ok(Outcome::Checked(promises(&old, &new, &cluster, attachment)?))
    }
}

/// From a stack's id, `REGION/CLUSTER/NAME`.
fn cluster_of(id: &str) -> Result<Cluster> {
    let parts: Vec<_> = id.split('/').collect();
    ensure!(parts.len() == 3, "`validate` names the stack {id:?}, and not REGION/CLUSTER/NAME");
    Ok(Cluster::named(parts[1]).region(parts[0]))
}

/// Goes on after a breach, so that one run shows them all.
fn promises(old: &Fitout, new: &Fitout, cluster: &Cluster, attachment: &Call) -> Result<Vec<Promise>> {
    const PLAN: &str = "plan -o json --timeout 5m";
    const REPAIR: &str = "repair --timeout 5m";
    const APPLY: &str = "apply --yes --timeout 5m";
    let sandbox = new.sandbox;
    let iam = |action, params| sandbox.aws_in(cluster, "iam", action, params);
    let (role, policy) = (&attachment.params["RoleName"], &attachment.params["PolicyArn"]);

    let before = Census::take(sandbox);
    let (old_doctor, doctor) = (old.run("doctor")?, new.run("doctor")?);
    let plan = new.run(PLAN)?;
    let repair = new.run(REPAIR)?;
    // Before the apply, because an upgraded timer must cope with the record as the old release left it.
    iam("DetachRolePolicy", json!({ "RoleName": role, "PolicyArn": policy }));
    let drift_repair = new.run(REPAIR)?;
    let attached = iam("ListAttachedRolePolicies", json!({ "RoleName": role }));
    let repaired = drift_repair.exits(&[0]).and_then(|()| {
        let back = run::items(&attached["AttachedPolicies"]).iter().any(|it| it["PolicyArn"] == *policy);
        ensure!(back, "the role {role} still lacks {policy}");
        Ok(())
    });
    let apply = new.run(APPLY)?;
    let again = [new.run(REPAIR)?, new.run(APPLY)?];
    sandbox.settle();
    let after = Census::take(sandbox);
    let (old_plan, old_repair) = (old.run(PLAN)?, old.run(REPAIR)?);

    let runs = [&plan, &repair, &drift_repair, &apply, &again[0], &again[1]];
    let verdicts = [
        ("the new plan is safe", plan.is_safe_plan()),
        (
            "the new doctor passes if the old one does",
            doctor.exits(&[0]).or_else(|error| old_doctor.exits(&[1]).or(Err(error))),
        ),
        ("the new repair succeeds", repair.exits(&[0])),
        ("a drift is repaired", repaired),
        ("the new apply succeeds", apply.exits(&[0])),
        ("a second run writes nothing", again.iter().try_for_each(|run| run.exits(&[0]).and(run.wrote_nothing()))),
        ("no pod is moved", none(pod_removals(&runs).chain(before.pods_lost(&after)))),
        ("no node group is made, rolled or deleted", none(group_changes(&runs))),
        ("no node changes", none(before.nodes_changed(&after))),
        ("no AWS call is denied", none(beyond_policy(&runs))),
        ("the old plan is still safe", old_plan.is_safe_plan()),
        // With 2 it reports what it holds, as it should once a newer release has written.
        ("the old repair writes nothing", old_repair.exits(&[0, 2]).and(old_repair.wrote_nothing())),
    ];
    Ok(verdicts.map(|(name, verdict)| Promise { name, breach: verdict.err().map(|it| format!("{it:#}")) }).into())
}

/// Refused attempts too, which leave no trace on the pods.
fn pod_removals(runs: &[&Run]) -> impl Iterator<Item = String> {
    (runs.iter().flat_map(|run| &run.kube))
        .filter(|call| call.write)
        .filter(|call| call.resource == "pods/eviction" || (call.resource == "pods" && call.verb.starts_with("delete")))
        .map(run::describe_kube)
}

fn group_changes(runs: &[&Run]) -> impl Iterator<Item = String> {
    (runs.iter().flat_map(|run| &run.aws))
        .filter(|call| ["CreateNodegroup", "UpdateNodegroupVersion", "DeleteNodegroup"].contains(&&*call.action))
        .map(run::describe_aws)
}

fn beyond_policy(runs: &[&Run]) -> impl Iterator<Item = String> {
    runs.iter().flat_map(|run| &run.aws).filter_map(|call| {
        let denied = |code: &str| code.starts_with("AccessDenied") || code == "UnauthorizedOperation";
        if call.access_key != Identity::Writer.access_key() {
            // The sandbox lets an assumed role do anything.
            Some(format!("{} was not held to the policy", run::describe_aws(call)))
        } else {
            call.error.as_deref().is_some_and(denied).then(|| run::describe_aws(call))
        }
    })
}
