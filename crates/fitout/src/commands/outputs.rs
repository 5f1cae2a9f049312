//! `output`.

use std::collections::BTreeSet;

use fitout_engine::Scope;
use fitout_plan::{Intent, Plan};

use crate::cli::Inspect;
use crate::exit::Exit;
use crate::output::Summary;
use crate::output::summary::{Remark, Subject};
use crate::session::Failure;

pub async fn run(args: &Inspect, name: Option<&str>) -> anyhow::Result<Exit> {
    args.fleet()
        .run(async |job| {
            if name.is_some() && job.among_others {
                return Err(Failure::new("one value is of one stack. Name its file, or pick it with --cluster"));
            }
            // No chart has outputs, so none is rendered.
            let store = job.open(false).await?.store.with_charts(None);
            let (file, intent) = (&job.file, Intent::default());
            let plan = job.reading(async {
                let inputs = fitout_engine::establish(&store, &file.stack, &file.loaded.digest, &intent).await?;
                let giving = inputs.graph.resources.iter().filter(|it| !it.outputs().is_empty()).map(|it| it.address());
                let is_asked =
                    |address: &str| name.is_none_or(|name| name.rsplit_once('.').is_some_and(|it| it.0 == address));
                let asked: BTreeSet<_> = giving.filter(|address| is_asked(address.as_str())).collect();
                Ok(fitout_engine::plan(&store, inputs, &Scope::Only(asked)).await)
            });
            let plan = plan.await?;
            let summary = of_outputs(&job.file.id(), &plan);
            match name {
                Some(name) => pick(summary, &plan, name),
                None => Ok(summary),
            }
        })
        .await
}

fn of_outputs(stack: &str, plan: &Plan) -> Summary {
    let mut summary = Summary { subject: Subject::Outputs, stack: Some(stack.into()), ..Summary::default() };
    for entry in &plan.entries {
        match &entry.result {
            Ok(found) if !found.conflict => summary
                .outputs
                .extend((!found.outputs.is_empty()).then(|| (entry.address.clone(), found.outputs.clone()))),
            _ => {
                summary.errors.push(Remark { address: Some(entry.address.clone()), message: entry.errors().join("; ") })
            }
        }
    }
    summary.cluster = plan.inputs.target.outputs();
    summary.exit = if summary.errors.is_empty() { Exit::Done } else { Exit::Failure };
    summary
}

/// Narrows the outputs to the one that is named.
fn pick(mut summary: Summary, plan: &Plan, name: &str) -> Result<Summary, Failure> {
    if let Some(error) = summary.errors.pop() {
        return Err(Failure::new(error.message));
    }
    let (address, output) = name.rsplit_once('.').unwrap_or((name, ""));
    let fields: Vec<_> = summary.cluster.keys().copied().collect();
    summary.cluster.retain(|field, _| address == "cluster" && *field == output);
    summary.outputs.values_mut().for_each(|outputs| outputs.retain(|key, _| *key == output));
    if let Some(value) = summary.outputs.values().chain([&summary.cluster]).flat_map(|it| it.values()).next() {
        return Ok(Summary { subject: Subject::Value, value: Some(value.clone()), ..summary.clone() });
    }
    let known =
        if address == "cluster" { Some(&fields[..]) } else { plan.inputs.graph.get(address).map(|it| it.outputs()) };
    Err(Failure::new(match known {
        Some(known) if known.contains(&output) => format!("{address} does not exist yet. Run `fitout apply` first"),
        Some([]) => format!("{address} has no outputs"),
        Some(known) => format!("{address} has no output `{output}`; it has {}", known.join(", ")),
        None => format!("{address} is not in this stack. `fitout output` lists all that there are"),
    }))
}
