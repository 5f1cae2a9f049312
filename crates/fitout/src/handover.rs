//! What a stack's former owner has to let go of, or must at least not delete.

use fitout_engine::Store;
use fitout_plan::{PassProgress, Plan, Relation, ThingType};
use serde::Serialize;

use crate::terraform::{self, State};

/// Its JSON is a promise to users.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Handover {
    /// All that the stack owns or rests on.
    pub resources: Vec<Thing>,
    /// The HCL that makes Terraform forget them; `None` without a state.
    pub terraform_blocks: Option<String>,
    /// They are shown with the command's other warnings.
    #[serde(skip)]
    pub warnings: Vec<String>,
}

/// One live thing.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Thing {
    /// It tells the form of the id.
    #[serde(rename = "type")]
    pub type_: ThingType,
    /// As AWS or the cluster knows it.
    pub id: String,
    /// What it is to the stack.
    pub relation: Relation,
    /// The instances in the state that stand for it, or for a part of it.
    pub terraform_addresses: Vec<String>,
}

impl Handover {
    /// Half a list would pass for the whole, so there is none if a resource or a read has failed.
    pub async fn of(store: &Store, plan: &Plan, state: Option<&State>) -> Result<Self, String> {
        let progress = PassProgress::planning(store.now());
        let found = store.ask(|view| fitout_plan::holdings(&plan.inputs.context(view, progress), plan)).await;
        let holdings = found.map_err(|fault| format!("cannot list what the stack owns or rests on: {fault}"))?;
        let thing = |((type_, id), relation)| Thing { type_, id, relation, terraform_addresses: Vec::new() };
        let mut resources: Vec<_> = holdings.things.into_iter().map(thing).collect();
        let mut warnings = Vec::from_iter(holdings.gaps);
        let terraform_blocks =
            state.map(|state| terraform::release(state, &plan.inputs.target, &mut resources, &mut warnings));
        Ok(Self { resources, terraform_blocks, warnings })
    }
}
