//! Looking ahead: what AWS would refuse, or what would fail minutes later, found before a change begins.

use super::{Assessment, Context, Fault, FaultKind, Known, Unknown};

/// What the lookups for one change have found.
#[derive(Default)]
pub(crate) struct Foresight {
    failures: Vec<String>,
    risks: Vec<String>,
}

impl Context<'_> {
    /// Whether a change that is due gets its lookups now. An unattended plan is made again and again while a change is
    /// held, so it leaves them until the change is carried out.
    pub(crate) fn looks_ahead(&self) -> bool {
        self.executing || self.is_preview()
    }
}

/// For the planning of something new: an error that no retry would mend counts as a finding.
pub(crate) fn foreseen<T>(answer: Known<T>) -> Known<T> {
    match answer {
        Err(Unknown::Failed(Fault { kind: FaultKind::Invalid, message })) => {
            Err(Fault::new(FaultKind::Foreseen, message).into())
        }
        answer => answer,
    }
}

impl Foresight {
    /// The change cannot work. The message has the cause and the fix.
    pub fn fails(&mut self, message: impl Into<String>) {
        self.failures.push(message.into());
    }

    /// The change is likely not to work.
    pub fn risks(&mut self, message: impl Into<String>) {
        let message = message.into();
        if !self.risks.contains(&message) {
            self.risks.push(message);
        }
    }

    /// One or the other.
    pub fn finds(&mut self, is_certain: bool, message: impl Into<String>) {
        if is_certain { self.fails(message) } else { self.risks(message) }
    }

    /// The answer to a lookup, or `None` with a warning if it failed. Rights that were printed before the lookup
    /// existed have to go on serving.
    pub fn look<T>(&mut self, what: &str, answer: Known<T>) -> Known<Option<T>> {
        match answer {
            Err(Unknown::Failed(fault)) => {
                self.risks(format!("{what} could not be checked: {fault}"));
                Ok(None)
            }
            answer => answer.map(Some),
        }
    }

    /// For a resource that does not exist yet. A failure also blocks all that needs it.
    pub fn before_creation(self, out: &mut Assessment) -> Known<()> {
        if !self.failures.is_empty() {
            return Err(Fault::new(FaultKind::Foreseen, self.failures.join("; ")).into());
        }
        out.risks.extend(self.risks);
        Ok(())
    }

    /// For a change that is accepted whatever was found, and fails only those who use it.
    pub fn only_warns(self, out: &mut Assessment) {
        out.risks.extend(self.failures.into_iter().chain(self.risks));
    }

    /// For a change to one that exists: whether it may be made. A failure is an error that stops nothing else.
    pub fn allows_change(self, out: &mut Assessment) -> bool {
        let is_allowed = self.failures.is_empty();
        out.refusals.extend(self.failures);
        out.risks.extend(self.risks);
        is_allowed
    }
}
