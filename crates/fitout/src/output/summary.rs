//! One stack's result. Its JSON is a promise to users, and text and Markdown are made from it.

use std::collections::BTreeMap;

pub use fitout_engine::summary::{ChangeSummary, Condition, DifferenceSummary, ResourceStatus};
use fitout_engine::{Editors, HistoryEntry, Report, Status};
use fitout_plan::{
    Action, Address, Change, Entry, Fault, Gap, Graph, Health, Hold, PassInputs, Pause, Plan, Pruning, Record,
};
use jiff::Timestamp;
use serde::Serialize;

use super::itinerary::Step;
use crate::exit::Exit;
use crate::handover::Handover;
use crate::session::Failure;
use crate::stacks::StackFile;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Subject {
    #[default]
    Nothing,
    Plan,
    /// A person's run, whose plan has been shown.
    Applied,
    Repaired,
    Health,
    Pauses,
    History,
    Findings,
    Outputs,
    /// One output, for a shell.
    Value,
}

#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    #[serde(skip)]
    pub subject: Subject,
    #[serde(skip)]
    pub exit: Exit,
    /// An earlier stage failed, so the command never turned to it.
    #[serde(skip)]
    pub is_skipped: bool,
    pub stack: Option<String>,
    pub file: String,
    /// Its `rollout.stage`, if the file has `rollout`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stage: Option<u32>,
    /// What kept the command from running, or from running to its end.
    pub error: Option<String>,
    pub digest: Option<String>,
    /// Why unattended writers with this file only report.
    pub report_only: Option<String>,
    /// From `plan` and `status`: the earlier stage that holds unattended work beyond safe changes, and why.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waits_for: Option<String>,
    pub pauses: Vec<Pause>,
    pub ignored: Vec<Ignored>,
    /// Planned, or made.
    pub changes: Vec<ChangeSummary>,
    /// The steps of an upgrade, in order.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub itinerary: Vec<Step>,
    pub held: Vec<ChangeSummary>,
    pub unfinished: Vec<ResourceStatus>,
    pub errors: Vec<Remark>,
    pub warnings: Vec<Remark>,
    pub notes: Vec<Remark>,
    pub retained: Vec<Remark>,
    pub health: Vec<ResourceStatus>,
    pub findings: Vec<fitout_plan::doctor::Finding>,
    pub outputs: BTreeMap<Address, BTreeMap<&'static str, String>>,
    /// What this identity may not see.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unchecked: Vec<Remark>,
    /// What is still in AWS with the tags of a controller that the run took away; `None` if it took none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub leftovers: Option<Vec<fitout_plan::Leftover>>,
    /// From `output`: what `${{ cluster.FIELD }}` gives.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub cluster: BTreeMap<&'static str, String>,
    /// From `output` with a name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<String>,
    /// From `history`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub history: Option<Vec<HistoryEntry>>,
    /// From `plan --adopt`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub handover: Option<Handover>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Ignored {
    pub address: String,
    /// None for the whole resource.
    pub fields: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Remark {
    /// `None` when it is about the whole stack.
    pub address: Option<Address>,
    pub message: String,
}

fn summarise(entry: &Entry, change: &Change, hold: Option<&Hold>, reveal: bool) -> ChangeSummary {
    ChangeSummary { part_of: entry.resource.part_of(), ..ChangeSummary::new(&entry.address, change, hold, reveal) }
}

impl Summary {
    pub fn failed(stack: Option<String>, failure: &Failure) -> Self {
        Self { stack, error: Some(failure.message.clone()), exit: failure.exit, ..Self::default() }
    }

    pub fn has_failed(&self) -> bool {
        [Exit::Failure, Exit::Locked].contains(&self.exit)
    }

    /// The stack's, or that of a file that has none.
    pub fn name(&self) -> &str {
        self.stack.as_ref().unwrap_or(&self.file)
    }

    /// What every report begins with.
    pub fn of_record(file: &StackFile, record: &Record) -> Self {
        let ignored =
            file.stack.ignore.iter().map(|it| Ignored { address: it.resource.clone(), fields: it.fields.clone() });
        Self {
            subject: Subject::Pauses,
            stack: Some(file.id()),
            report_only: record.objection(&file.loaded.digest, false).map(|it| it.to_string()),
            pauses: record.active_pauses(Timestamp::now()).cloned().collect(),
            ignored: ignored.collect(),
            ..Self::default()
        }
    }

    /// All that a plan says but its changes and errors.
    fn of_findings(file: &StackFile, plan: &Plan) -> Self {
        let mut summary = Self {
            report_only: plan.objection(&plan.inputs.record).map(|it| it.to_string()),
            ..Self::of_record(file, &plan.inputs.record)
        };
        for (address, found) in
            plan.entries.iter().filter_map(|entry| Some((&entry.address, entry.result.as_ref().ok()?)))
        {
            let remark = |message: &String| Remark { address: Some(address.clone()), message: message.clone() };
            summary.warnings.extend(found.warnings.iter().chain(&found.risks).map(remark));
            summary.notes.extend(found.notes.iter().map(remark));
            summary.retained.extend(found.retained.iter().map(remark));
            summary.unchecked.extend(found.unchecked.iter().map(remark));
            if !found.outputs.is_empty() {
                summary.outputs.insert(address.clone(), found.outputs.clone());
            }
        }
        summary.notes.dedup();
        summary.warnings.dedup();
        summary.note_pruning(plan);
        summary
    }

    /// Says what the survey could not see.
    fn note_pruning(&mut self, plan: &Plan) {
        let remark = |message| Remark { address: None, message };
        // A cause that a resource reports too is not told twice.
        let is_told = |gap: &Gap| match gap {
            Gap::Survey(fault) => plan.entries.iter().any(|entry| entry.result.as_ref().err() == Some(fault)),
            Gap::Claims(_) => true,
        };
        match &plan.pruning {
            Pruning::Incomplete(gap) if is_told(gap) => {
                self.warnings.push(remark("nothing is pruned while there are errors".into()))
            }
            Pruning::Incomplete(gap) => {
                self.errors.push(remark(format!("nothing is pruned, as the inventory is incomplete: {gap}")))
            }
            Pruning::Complete(census) => self.warnings.extend(census.unread.iter().map(|(kind, denial)| {
                remark(format!("any {kind} that an earlier file made is not seen, and stays: {denial}"))
            })),
            Pruning::OutOfScope => {}
        }
    }

    pub fn of_plan(file: &StackFile, plan: &Plan, reveal: bool) -> Self {
        let mut summary = Self { subject: Subject::Plan, digest: Some(plan.digest()), ..Self::of_findings(file, plan) };
        for (entry, change) in plan.changes() {
            let hold = plan.hold(entry, change, &plan.inputs.record, Timestamp::now());
            let list = if hold.is_some() { &mut summary.held } else { &mut summary.changes };
            list.push(summarise(entry, change, hold.as_ref(), reveal));
        }
        summary.itinerary = plan.itinerary.iter().flat_map(|it| &it.steps).map(|step| Step::of(step, reveal)).collect();
        let errors = plan.entries.iter().flat_map(|entry| {
            entry
                .errors()
                .into_iter()
                .map(|message| Remark { address: Some(entry.address.clone()), message: message.into() })
        });
        summary.errors.splice(..0, errors);
        let obstacles = plan.entries.iter().flat_map(|entry| {
            let remark = |why| Remark {
                address: Some(entry.address.clone()),
                message: format!("`apply` will refuse this: {why}"),
            };
            entry.obstacles().map(remark)
        });
        summary.warnings.splice(..0, obstacles);
        summary.exit = if plan.has_errors() { Exit::Failure } else { Exit::Done };
        summary
    }

    pub fn name_editors(&mut self, editors: &Editors) {
        for change in self.changes.iter_mut().chain(&mut self.held) {
            change.edited_by = editors.get(&change.address).cloned();
        }
    }

    /// Gives each creation its Kubernetes objects.
    pub fn add_objects(&mut self, plan: &Plan) {
        for change in self.changes.iter_mut().filter(|change| change.action == Action::Create) {
            let resource = plan.inputs.graph.get(change.address.as_str());
            change.objects = resource.map(|it| Graph::objects_of(&**it, &plan.inputs.stack)).unwrap_or_default();
        }
    }

    pub fn of_report(file: &StackFile, report: &Report, reveal: bool) -> Self {
        let mut summary = Self { subject: Subject::Repaired, ..Self::of_findings(file, &report.after) };
        if !report.after.inputs.intent.is_unattended() {
            // This run has just made its file the current one.
            (summary.subject, summary.report_only) = (Subject::Applied, None);
        }
        summary.changes.extend(report.made().map(|(entry, change)| summarise(entry, change, None, reveal)));
        for (entry, outcome) in report.after.entries.iter().zip(&report.outcomes) {
            let address = &outcome.address;
            summary.held.extend(outcome.held.iter().map(|(change, hold)| summarise(entry, change, Some(hold), reveal)));
            match &outcome.status {
                Status::Settled => {}
                Status::Failed(reason) | Status::Contested(reason) => {
                    summary.errors.push(Remark { address: Some(address.clone()), message: reason.clone() })
                }
                status => summary.unfinished.push(ResourceStatus {
                    address: address.clone(),
                    status: status.condition(),
                    reason: status.reason().map(Into::into),
                }),
            }
        }
        summary.errors.extend(
            report
                .record_fault
                .iter()
                .chain(&report.interruption)
                .map(|fault| Remark { address: None, message: fault.message.clone() }),
        );
        let interrupted = report.outcomes.iter().any(|outcome| matches!(outcome.status, Status::Pending(_)));
        summary.exit = if report.failed() || interrupted { Exit::Failure } else { Exit::Done };
        summary
    }

    pub fn of_health(file: &StackFile, inputs: &PassInputs, health: Vec<Result<Health, Fault>>) -> Self {
        let mut summary = Self { subject: Subject::Health, ..Self::of_record(file, &inputs.record) };
        for (resource, health) in inputs.graph.resources.iter().zip(health) {
            let (status, reason, exit) = match health {
                Ok(Health::Ready) => (Condition::Ready, None, Exit::Done),
                Ok(Health::Pending(wait)) => (Condition::Pending, Some(wait.reason), Exit::Attention),
                Ok(Health::Idle(reason)) => (Condition::Idle, Some(reason), Exit::Attention),
                Ok(Health::Degraded(reason) | Health::Failed(reason)) => {
                    (Condition::Failed, Some(reason), Exit::Attention)
                }
                Ok(Health::Missing) => (Condition::Missing, None, Exit::Attention),
                Ok(Health::Unchecked(reason)) => (Condition::Unchecked, Some(reason), Exit::Done),
                Err(fault) => (Condition::Unknown, Some(fault.message), Exit::Failure),
            };
            summary.health.push(ResourceStatus { address: resource.address(), status, reason });
            summary.exit = summary.exit.max(exit);
        }
        summary
    }
}
