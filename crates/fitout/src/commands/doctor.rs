//! `doctor`.

use fitout_engine::Store;
use fitout_plan::doctor::{self, Finding, Severity};
use fitout_plan::{Fault, Intent, PassProgress, Plan};
use futures::future::{join, join_all};
use jiff::Timestamp;

use super::fleet::Job;
use crate::cli::Inspect;
use crate::exit::Exit;
use crate::output::Summary;

pub async fn run(args: &Inspect) -> anyhow::Result<Exit> {
    args.fleet()
        .run(async |job| {
            let (opened, plan) = job.plan(&Intent::default()).await?;
            let findings = job.reading(async { Ok(examine(&job, &opened.aws, &opened.store, &plan).await) }).await?;
            Ok(Summary::of_checkup(&job.file, &plan.inputs.record, findings))
        })
        .await
}

async fn examine(job: &Job, aws: &fitout_aws::Aws, store: &Store, plan: &Plan) -> Vec<Finding> {
    let (inputs, progress) = (&*plan.inputs, PassProgress::planning(Timestamp::now()));
    let checks = doctor::CHECKS.map(|check| store.ask(move |view| check(inputs, &inputs.context(view, progress))));
    let (checked, rights) = join(join_all(checks), aws_rights(job, aws, store)).await;

    let mut findings = doctor::of_plan(plan);
    for result in checked {
        match result {
            Ok(found) => {
                // A check names the kind of problem, so its finding takes the place of the plan's.
                findings.retain(|known| known.check != "plan" || found.iter().all(|it| it.message != known.message));
                findings.extend(found);
            }
            Err(fault) if findings.iter().any(|known| known.message == fault.message) => {}
            Err(fault) => findings.push(Finding::of_fault(&fault)),
        }
    }
    findings.extend(rights.unwrap_or_else(|fault| {
        vec![Finding::new(
            Severity::Warning,
            "permissions",
            format!("the rights to write in AWS could not be checked: {fault}"),
        )]
    }));
    findings.sort();
    findings
}

async fn aws_rights(job: &Job, aws: &fitout_aws::Aws, store: &Store) -> Result<Vec<Finding>, Fault> {
    let caller = store.ask(|view| Ok(view.caller()?.arn.clone())).await?;
    let denied = aws.denied_actions(&caller, &fitout_plan::iam_policy(&job.file.stack, false).document).await?;
    let optional = fitout_plan::only_for_checks(&job.file.stack);
    let (checks, needed): (Vec<_>, Vec<_>) = denied.certain.into_iter().partition(|action| optional.contains(action));
    let (certain, checks, unsure) = (needed.join(", "), checks.join(", "), denied.unsure.join(", "));
    let mut findings = Vec::new();
    if !certain.is_empty() {
        let message =
            format!("in AWS, {caller} may not use {certain}. Attach the policy that `fitout iam-policy` prints");
        findings.push(Finding::new(Severity::Error, "permissions", message));
    }
    if !checks.is_empty() {
        let message = format!(
            "in AWS, {caller} may not use {checks}, so fitout checks less before it writes. Attach the policy that \
             `fitout iam-policy` prints"
        );
        findings.push(Finding::new(Severity::Warning, "permissions", message));
    }
    if !unsure.is_empty() {
        let message = format!("whether {caller} may use {unsure} hangs on conditions that IAM cannot simulate");
        findings.push(Finding::new(Severity::Warning, "permissions", message));
    }
    Ok(findings)
}
