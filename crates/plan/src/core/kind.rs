//! What the planner needs from each kind.

use super::{Assessment, Builder, Context, Holdings, Imported, Known, Owned, RestOfPlan, Rights};

/// A kind's entry points. Each kind has one such constant, `KIND`, and can leave nothing out of it.
pub(crate) struct Kind {
    /// The AWS service that has it, as CloudTrail's events name that. `None` in the cluster.
    pub service: Option<&'static str>,
    /// Adds the resources of this kind that the stack file asks for to the graph.
    pub declare: fn(&mut Builder),
    /// Finds all of this kind that has the stack's marks: every one, or an error.
    pub survey: fn(&Context) -> Known<Vec<Owned>>,
    /// Plans the removal of one that the file no longer has. It is called again just before each write, and has to
    /// check each time that the thing is still the stack's and that nothing uses it.
    pub remove: fn(&Context, &Owned, &RestOfPlan, &mut Assessment) -> Known<()>,
    /// Adds the IAM actions that its reads and writes take.
    pub rights: fn(&mut Rights),
    /// Adds what the cluster already has of this kind to an imported stack file.
    pub import: fn(&Context, &mut Imported) -> Known<()>,
    /// Lists what the stack owns or rests on, given the ids that the resources of this kind claim.
    pub holdings: fn(&Context, &[&str], &mut Holdings) -> Known<()>,
}
