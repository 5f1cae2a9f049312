//! A stack's resources and the edges between them. Compiling it needs no network.

use std::collections::BTreeSet;
use std::sync::Arc;

use fitout_spec::Stack;
use serde_json::Value;

use crate::KindId;
use crate::core::{Address, Builder, Mistake, RenderInputs, Resource};
use crate::kinds::object;
use crate::kube::ObjectKind;

/// What a stack file asks for.
#[derive(Default)]
pub struct Graph {
    /// Each after all that it needs.
    pub resources: Vec<Arc<dyn Resource>>,
    /// The kinds that the file has.
    pub(crate) kinds: BTreeSet<KindId>,
}

impl Graph {
    /// Has each kind declare its resources, and puts them in order.
    pub fn compile(stack: &Stack, render_inputs: &RenderInputs) -> Result<Self, Vec<Mistake>> {
        let stack = object::with_kept_accounts(stack, &render_inputs.kept_accounts);
        let mut builder = Builder::new(&stack, render_inputs);
        KindId::ALL.iter().for_each(|kind| (kind.entry_points().declare)(&mut builder));
        let Builder { mut resources, kinds, mistakes, .. } = builder;
        if !mistakes.is_empty() {
            return Err(mistakes);
        }
        resources.sort_by_key(|(section, _)| *section);
        let resources = in_order(resources.into_iter().map(|(_, resource)| resource).collect()).map_err(|address| {
            vec![Mistake { path: Vec::new(), message: format!("{address} is defined twice, or depends on itself") }]
        })?;
        Ok(Self { resources, kinds })
    }

    /// The Kubernetes objects, with a placeholder for each value that only AWS knows.
    pub fn render(&self, stack: &str) -> Vec<Value> {
        self.resources.iter().filter_map(|resource| resource.render(stack)).collect()
    }

    /// The kinds of those objects.
    pub fn object_kinds(&self) -> BTreeSet<ObjectKind> {
        self.resources.iter().filter_map(|resource| Some(resource.address().object()?.kind)).collect()
    }

    /// The resource whose address is this text.
    pub fn get(&self, address: &str) -> Option<&Arc<dyn Resource>> {
        self.resources.iter().find(|resource| resource.address().as_str() == address)
    }
}

/// Puts each resource after what it needs, or names one for which that cannot be done.
fn in_order(mut waiting: Vec<Arc<dyn Resource>>) -> Result<Vec<Arc<dyn Resource>>, Address> {
    let (mut ordered, mut placed) = (Vec::new(), BTreeSet::new());
    while !waiting.is_empty() {
        let next = waiting.iter().position(|it| it.needs().iter().all(|edge| placed.contains(&edge.address)));
        let resource = waiting.remove(next.ok_or_else(|| waiting[0].address())?);
        if !placed.insert(resource.address()) {
            return Err(resource.address());
        }
        ordered.push(resource);
    }
    Ok(ordered)
}
