//! The order within one bundle.

use super::{Bundle, Item, Source, calls_a_workload, is_workload, runs_pods};
use crate::KindId;
use crate::core::{Address, Edge};
use crate::kube::ObjectKind;
use crate::kube::apis::group_of;

/// A bundle is written in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    /// Namespaces and CRDs.
    Definitions,
    Keeper,
    PreHooks,
    /// Most kinds.
    Plain,
    Workloads,
    /// Webhooks and aggregated APIs. Their pods need not be Ready, as some wait for them to exist.
    Callers,
    /// Objects of the bundle's own CRDs, once its workloads are Ready.
    Served,
    PostHooks,
    Whole,
}

impl Stage {
    /// How the events of its hooks begin; `None` if it has no hooks.
    pub fn hook_word(self) -> Option<&'static str> {
        match self {
            Self::PreHooks => Some("pre"),
            Self::PostHooks => Some("post"),
            _ => None,
        }
    }
}

impl Item {
    pub(super) fn is_crd(&self) -> bool {
        self.target.kind.name() == "CustomResourceDefinition"
    }

    /// Whether it is the APIService of this kind.
    pub(super) fn serves(&self, kind: ObjectKind) -> bool {
        self.document.head.serves.as_deref() == Some(kind.api_version())
    }
}

impl Bundle {
    pub(super) fn crd_of(&self, kind: ObjectKind) -> Option<&Item> {
        let defines = |item: &&Item| {
            let mut apis = item.document.head.defines.iter();
            apis.any(|api| api.kind == kind.kind() && group_of(&api.api_version) == kind.group())
        };
        self.members.iter().find(defines)
    }

    /// Whether a write of this kind reaches one of its workloads, through a webhook or an aggregated API.
    pub(super) fn is_called_for(&self, kind: ObjectKind) -> bool {
        let matches = |(group, resource): &(String, String)| {
            ["*", kind.group()].contains(&&**group) && ["*", kind.plural()].contains(&&**resource)
        };
        self.members.iter().any(|item| item.serves(kind) || item.document.head.admits.iter().any(matches))
    }

    pub(super) fn stage(&self, item: &Item) -> Stage {
        let kind = item.target.kind;
        match () {
            () if kind == ObjectKind::Namespace || item.is_crd() => Stage::Definitions,
            () if matches!(item.source, Source::Keeper) => Stage::Keeper,
            () if kind.is_custom() && (self.is_called_for(kind) || self.crd_of(kind).is_some()) => Stage::Served,
            () if calls_a_workload(kind) => Stage::Callers,
            // A token's Secret is deleted if its account is missing.
            () if runs_pods(kind) || item.document.head.account.is_some() => Stage::Workloads,
            () => Stage::Plain,
        }
    }

    /// The hooks of this stage, whether for an install or an upgrade.
    pub(in crate::kinds) fn hooks_at(&self, stage: Stage) -> impl Iterator<Item = &Item> {
        let events = stage.hook_word().map(|word| [format!("{word}-install"), format!("{word}-upgrade")]);
        self.hooks.iter().filter(move |item| events.iter().flatten().any(|event| item.is_hook_for(event)))
    }

    /// `None` if the chart has no hooks at this stage.
    pub(crate) fn hooks_address(&self, stage: Stage) -> Option<Address> {
        let word = stage.hook_word().filter(|_| self.hooks_at(stage).next().is_some())?;
        Some(Address::new(KindId::Hooks, &format!("{}/{word}", self.name())))
    }

    pub(super) fn workloads_ready(&self) -> impl Iterator<Item = Edge> {
        self.members.iter().filter(|item| is_workload(item.target.kind)).map(|item| Edge::ready(item.address()))
    }

    /// To all that comes before this stage.
    pub(super) fn edges_before(&self, stage: Stage) -> Vec<Edge> {
        let members = self.members.iter().filter(|item| self.stage(item) < stage);
        let edge = |item: &Item| Edge { ready: item.is_crd() && !self.is_settled, ..Edge::exists(item.address()) };
        let hooks = [Stage::PreHooks, Stage::PostHooks].into_iter().filter(|hooks| *hooks < stage);
        members.map(edge).chain(hooks.filter_map(|hooks| self.hooks_address(hooks)).map(Edge::exists)).collect()
    }
}
