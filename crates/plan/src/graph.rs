//! A stack's resources and the edges between them. Compiling it needs no network.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fitout_spec::{OutputReference, Stack, map_text};
use serde_json::Value;

use crate::KindId;
use crate::core::{Address, Builder, Mistake, RenderInputs, Resource};
use crate::kinds::object;
use crate::kube::ObjectKind;
use crate::references::{self, Link, Referring};

/// What a stack file asks for.
#[derive(Default)]
pub struct Graph {
    /// Each after all that it needs.
    pub resources: Vec<Arc<dyn Resource>>,
    /// The kinds that the file has.
    pub(crate) kinds: BTreeSet<KindId>,
    /// The kinds of the Kubernetes objects that it may write.
    pub object_kinds: BTreeSet<ObjectKind>,
}

impl Graph {
    /// Has each kind declare its resources, and puts them in order.
    pub fn compile(stack: &Stack, render_inputs: &RenderInputs) -> Result<Self, Vec<Mistake>> {
        let stack = object::with_kept_accounts(stack, &render_inputs.kept_accounts);
        let mut builder = Builder::new(&stack, render_inputs);
        KindId::ALL.iter().for_each(|kind| (kind.entry_points().declare)(&mut builder));
        let Builder { mut resources, kinds, object_kinds, written_edges, mut mistakes, .. } = builder;
        resources.sort_by_key(|(section, _)| *section);
        let resources: Vec<_> = resources.into_iter().map(|(_, resource)| resource).collect();
        mistakes.extend(references::mistakes(&stack, &resources));
        if !mistakes.is_empty() {
            return Err(mistakes);
        }
        let resources = in_order(&stack, resources, written_edges).map_err(|mistake| vec![mistake])?;
        Ok(Self { resources, kinds, object_kinds })
    }

    /// The Kubernetes objects, with a placeholder for each value that only AWS knows, and for those of Secrets.
    pub fn render(&self, stack: &Stack) -> Vec<Value> {
        self.resources.iter().flat_map(|resource| Self::objects_of(&**resource, stack)).collect()
    }

    /// The same for one resource.
    pub fn objects_of(resource: &dyn Resource, stack: &Stack) -> Vec<Value> {
        let readable = |object: Value| map_text(&object, &|text| stack.without_stand_ins(text, references::UNKNOWN));
        resource.render(&stack.name).into_iter().map(readable).collect()
    }

    /// The resource whose address is this text.
    pub fn get(&self, address: &str) -> Option<&Arc<dyn Resource>> {
        self.resources.iter().find(|resource| resource.address().as_str() == address)
    }

    /// The resources that these references name.
    pub(crate) fn links(&self, references: &[&OutputReference]) -> Vec<Link> {
        references.iter().filter_map(|&it| Some((it.clone(), self.get(&it.address)?.clone()))).collect()
    }
}

/// A resource that has no place in the order yet.
struct Waiting<'s> {
    resource: Arc<dyn Resource>,
    references: Vec<&'s OutputReference>,
    /// The text of each address that it needs.
    needs: Vec<String>,
}

/// Puts each resource after what it needs or refers to.
fn in_order(
    stack: &Stack,
    resources: Vec<Arc<dyn Resource>>,
    written_edges: BTreeMap<(Address, Address), Vec<String>>,
) -> Result<Vec<Arc<dyn Resource>>, Mistake> {
    let wait = |resource: Arc<dyn Resource>| {
        let references = references::used_in(stack, || resource.referring_settings());
        let edges = resource.needs().into_iter().map(|edge| edge.address.to_string());
        Waiting { needs: edges.chain(references.iter().map(|it| it.address.clone())).collect(), resource, references }
    };
    let mut waiting: Vec<_> = resources.into_iter().map(wait).collect();
    let (mut graph, mut placed) = (Graph::default(), BTreeSet::new());
    while !waiting.is_empty() {
        let next = waiting.iter().position(|it| it.needs.iter().all(|address| placed.contains(address)));
        let Waiting { resource, references, .. } =
            waiting.remove(next.ok_or_else(|| circle(&waiting, &written_edges))?);
        if !placed.insert(resource.address().to_string()) {
            return Err(Mistake { path: Vec::new(), message: format!("{} is defined twice", resource.address()) });
        }
        let links = graph.links(&references);
        graph.resources.push(if links.is_empty() { resource } else { Arc::new(Referring { inner: resource, links }) });
    }
    Ok(graph.resources)
}

/// Names a circle among resources that all wait, at a place in the file that closes it.
fn circle(waiting: &[Waiting], written_edges: &BTreeMap<(Address, Address), Vec<String>>) -> Mistake {
    let find = |address: &String| waiting.iter().position(|it| it.resource.address().as_str() == address);
    let mut walk = vec![0];
    while let Some(next) = waiting[walk[walk.len() - 1]].needs.iter().find_map(find) {
        let start = walk.iter().position(|seen| *seen == next);
        walk.push(next);
        if let Some(start) = start {
            walk.drain(..start);
            break;
        }
    }
    let address = |at: usize| waiting[at].resource.address();
    let place = |pair: &[usize]| {
        let reference = waiting[pair[0]].references.iter().find(|it| it.address == address(pair[1]).as_str());
        reference.map(|it| it.at.parts()).or_else(|| written_edges.get(&(address(pair[0]), address(pair[1]))).cloned())
    };
    let chain: Vec<_> = walk.iter().map(|at| address(*at).to_string()).collect();
    let message = format!("these wait for each other in a circle, so take one link out: {}", chain.join(" -> "));
    Mistake { path: walk.windows(2).find_map(place).unwrap_or_default(), message }
}
