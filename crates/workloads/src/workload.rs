//! The objects that every workload is made of.

use std::collections::BTreeMap;

use fitout_spec::WorkloadCommon;
use serde_json::{Value, json};

use crate::manifest::Draft;
use crate::{Context, Owner};

const RBAC_GROUP: &str = "rbac.authorization.k8s.io";
const RBAC: &str = "rbac.authorization.k8s.io/v1";

/// An API group, its resources and the verbs. The last two are separated by spaces.
pub(crate) type Rule<'a> = (&'a str, &'a str, &'a str);

/// A role, and the binding that gives it to one service account.
pub(crate) struct Grant<'a> {
    pub role: &'a str,
    pub binding: &'a str,
    pub scope: Scope,
    pub rules: &'a [Rule<'a>],
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Scope {
    Cluster,
    Namespace,
    /// A ClusterRole that is bound in the workload's namespace only.
    BoundInNamespace,
}

pub(crate) struct Workload<'a> {
    pub cx: &'a Context<'a>,
    pub settings: WorkloadCommon<'a>,
    /// Its `app.kubernetes.io/name`.
    pub app: &'static str,
}

impl Workload<'_> {
    /// A selector cannot change on a live object, so this is part of the stored format.
    pub fn selector(&self, name: &str) -> BTreeMap<String, String> {
        [("app", name), ("app.kubernetes.io/name", self.app)].map(|(key, value)| (key.into(), value.into())).into()
    }

    pub fn cluster_object(&self, api_version: &str, kind: &str, name: &str, mut body: Value) -> Draft {
        body["apiVersion"] = json!(api_version);
        body["kind"] = json!(kind);
        body["metadata"] =
            json!({"name": name, "labels": self.settings.labels, "annotations": self.settings.annotations});
        body["metadata"]["labels"]["app.kubernetes.io/name"] = json!(self.app);
        Draft::new(&Owner::Workload(self.settings.descriptor), body)
    }

    pub fn object(&self, api_version: &str, kind: &str, name: &str, body: Value) -> Draft {
        let mut draft = self.cluster_object(api_version, kind, name, body);
        draft.manifest.object["metadata"]["namespace"] = json!(self.settings.namespace);
        draft
    }

    /// `pods` is the key of the settings that name it.
    pub fn service_account(&self, name: &str, pods: &str) -> Draft {
        let body = json!({"automountServiceAccountToken": true});
        self.object("v1", "ServiceAccount", name, body).at(&[pods, "serviceAccount"])
    }

    pub fn grant(&self, account: &str, grant: &Grant) -> [Draft; 2] {
        let words = |text: &str| json!(text.split(' ').collect::<Vec<_>>());
        let rule = |(group, resources, verbs): &Rule| {
            let (resources, verbs) = (words(resources), words(verbs));
            json!({"apiGroups": [group], "resources": resources, "verbs": verbs})
        };
        let rules = json!({"rules": grant.rules.iter().map(rule).collect::<Vec<_>>()});
        let role = match grant.scope {
            Scope::Namespace => self.object(RBAC, "Role", grant.role, rules),
            _ => self.cluster_object(RBAC, "ClusterRole", grant.role, rules),
        };
        let namespace = self.settings.namespace;
        let body = json!({
            "roleRef": {"apiGroup": RBAC_GROUP, "kind": role.manifest.kind(), "name": grant.role},
            "subjects": [{"kind": "ServiceAccount", "name": account, "namespace": namespace}],
        });
        let binding = match grant.scope {
            Scope::Cluster => self.cluster_object(RBAC, "ClusterRoleBinding", grant.binding, body),
            _ => self.object(RBAC, "RoleBinding", grant.binding, body),
        };
        let binding = binding.after([role.manifest.address(), format!("ServiceAccount/{namespace}/{account}")]);
        [role, binding]
    }

    pub fn daemon_set(&self, name: &str, max_unavailable: Value, template: Value) -> Draft {
        let spec = json!({
            "selector": {"matchLabels": self.selector(name)},
            "updateStrategy": {"type": "RollingUpdate", "rollingUpdate": {"maxUnavailable": max_unavailable}},
            "template": template,
        });
        self.object("apps/v1", "DaemonSet", name, json!({"spec": spec}))
    }

    /// A Deployment and its disruption budget.
    pub fn controller(&self, name: &str, replicas: Option<u32>, template: Value) -> [Draft; 2] {
        let replicas = replicas.unwrap_or(2);
        let selector = json!({"matchLabels": self.selector(name)});
        let spec = json!({
            "replicas": replicas,
            "selector": selector,
            "strategy": {"type": "RollingUpdate", "rollingUpdate": {"maxUnavailable": 1}},
            "template": template,
        });
        let mut budget = if replicas > 2 { json!({"minAvailable": 2}) } else { json!({"maxUnavailable": 1}) };
        budget["selector"] = selector;
        [
            self.object("apps/v1", "Deployment", name, json!({"spec": spec})),
            self.object("policy/v1", "PodDisruptionBudget", name, json!({"spec": budget})),
        ]
    }
}

pub(crate) fn addresses(drafts: &[Draft]) -> Vec<String> {
    drafts.iter().map(|draft| draft.manifest.address()).collect()
}
