//! What `doctor` found.

use fitout_plan::Record;
use fitout_plan::doctor::{Finding, Severity};

use super::summary::{Remark, Subject, Summary};
use crate::exit::Exit;
use crate::stacks::StackFile;

impl Summary {
    /// An error fails the command, and a warning does not.
    pub fn of_checkup(file: &StackFile, record: &Record, findings: Vec<Finding>) -> Self {
        let exit = if findings.iter().any(|it| it.severity == Severity::Error) { Exit::Failure } else { Exit::Done };
        Self { subject: Subject::Findings, exit, findings, ..Self::of_record(file, record) }
    }

    pub(super) fn found(&self, severity: Severity) -> Vec<Remark> {
        let findings = self.findings.iter().filter(|finding| finding.severity == severity);
        findings.map(|it| Remark { address: it.address.clone(), message: it.message.clone() }).collect()
    }
}
