//! Checks of a workload's pod settings.

use std::collections::{BTreeMap, BTreeSet};

use super::quantity::thousandths;
use super::{Affinity, ContainerResources, NodeSelectorTerm, PodAffinityTerm, Pods, Requirement, Toleration};
use crate::check::{self, expect, is_like};
use crate::{KeyPath, Problems, TaintEffect};

/// `components` are the containers that these pods can have, and `ports` the ones that they already use.
pub(super) fn pods(problems: &mut Problems, at: &KeyPath, pods: &Pods, components: &[&str], ports: &[u32]) {
    if let Some(name) = &pods.name {
        // It is a label's value too.
        check::dns_label(problems, &at.key("name"), name);
    }
    if let Some(replicas) = pods.replicas {
        check::in_range(problems, &at.key("replicas"), replicas, 0, 100);
    }
    for (key, name) in [("serviceAccount", &pods.service_account), ("priorityClassName", &pods.priority_class_name)] {
        if let Some(name) = name {
            check::dns_subdomain(problems, &at.key(key), name);
        }
    }
    check::selector(problems, &at.key("nodeSelector"), &pods.node_selector);
    for (index, one) in pods.tolerations.iter().flatten().enumerate() {
        toleration(problems, &at.key("tolerations").index(index), one);
    }
    affinity(problems, &at.key("affinity"), &pods.affinity);
    pod_labels(problems, &at.key("podLabels"), &pods.pod_labels);
    check::annotations(problems, &at.key("podAnnotations"), &pods.pod_annotations);
    for (component, wanted) in &pods.resources {
        let at = at.key("resources").key(component);
        check::one_of(problems, &at, component, components);
        resources(problems, &at, wanted);
    }
    for name in pods.env.keys() {
        let what = "a variable's name: use letters, digits and `_.-`, and start with a letter or `_`";
        expect(problems, &at.key("env").key(name), is_like!(r"[A-Za-z_][\w.-]*", name), name, what);
    }
    for (index, _) in pods.extra_args.iter().enumerate().filter(|(_, argument)| argument.is_empty()) {
        problems.add(at.key("extraArgs").index(index), "an empty argument hides the flags after it; remove it");
    }
    if let Some(number) = pods.metrics_port {
        port(problems, &at.key("metricsPort"), number, ports);
        if !pods.metrics {
            problems.add(at.key("metricsPort"), "has no effect without `metrics: true`");
        }
    }
}

pub(super) fn port(problems: &mut Problems, at: &KeyPath, port: u32, taken: &[u32]) {
    check::in_range(problems, at, port, 1024, 65535);
    if taken.contains(&port) {
        problems.add(at, format!("port {port} is already in use there; choose another"));
    }
}

pub(super) fn pod_labels(problems: &mut Problems, at: &KeyPath, labels: &BTreeMap<String, String>) {
    check::labels(problems, at, labels);
    for key in ["app", "app.kubernetes.io/name"].into_iter().filter(|key| labels.contains_key(*key)) {
        problems.add(at.key(key), "the workload selects its pods by this label; choose another key");
    }
}

fn toleration(problems: &mut Problems, at: &KeyPath, toleration: &Toleration) {
    let exists = toleration.operator == "Exists";
    if !toleration.operator.is_empty() {
        check::one_of(problems, &at.key("operator"), &toleration.operator, &["Equal", "Exists"]);
    }
    if !toleration.key.is_empty() {
        check::label_key(problems, &at.key("key"), &toleration.key);
    } else if !exists {
        problems.add(at, "needs a `key`, or `operator: Exists` to tolerate every taint");
    }
    check::label_value(problems, &at.key("value"), &toleration.value);
    if exists && !toleration.value.is_empty() {
        problems.add(at.key("value"), "`operator: Exists` matches every value; remove one of the two");
    }
    if toleration.toleration_seconds.is_some() && toleration.effect != Some(TaintEffect::NoExecute) {
        problems.add(at.key("tolerationSeconds"), "needs `effect: NoExecute`");
    }
}

fn resources(problems: &mut Problems, at: &KeyPath, resources: &ContainerResources) {
    for (key, amounts) in [("requests", &resources.requests), ("limits", &resources.limits)] {
        for (name, amount) in amounts {
            let at = at.key(key).key(name);
            if !name.contains('/') && !name.starts_with("hugepages-") {
                check::one_of(problems, &at, name, &["cpu", "memory", "ephemeral-storage"]);
            }
            expect(problems, &at, thousandths(amount).is_some(), amount, "a quantity such as `64Mi` or `100m`");
            if name == "memory" && amount.ends_with('m') {
                problems.add(&at, "`m` means thousandths of a byte; write `Mi`");
            }
        }
    }
    for (name, request) in &resources.requests {
        let limit = resources.limits.get(name).and_then(|limit| thousandths(limit));
        if thousandths(request).zip(limit).is_some_and(|(request, limit)| request > limit) {
            problems.add(at.key("requests").key(name), "is above its limit; lower it or raise the limit");
        }
    }
}

/// Sets have no positions, so problems are shown at the list that holds them.
fn affinity(problems: &mut Problems, at: &KeyPath, affinity: &Affinity) {
    const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
    const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";
    if let Some(nodes) = &affinity.node_affinity {
        let at = at.key("nodeAffinity");
        if let Some(required) = &nodes.required_during_scheduling_ignored_during_execution {
            if required.node_selector_terms.is_empty() {
                problems.add(at.key(REQUIRED), "needs at least one of `nodeSelectorTerms`");
            }
            for term in &required.node_selector_terms {
                node_term(problems, &at.key(REQUIRED), term);
            }
        }
        for preferred in &nodes.preferred_during_scheduling_ignored_during_execution {
            weight(problems, &at.key(PREFERRED), preferred.weight);
            node_term(problems, &at.key(PREFERRED), &preferred.preference);
        }
    }
    for (key, pods) in [("podAffinity", &affinity.pod_affinity), ("podAntiAffinity", &affinity.pod_anti_affinity)] {
        let (at, Some(pods)) = (at.key(key), pods) else { continue };
        for term in &pods.required_during_scheduling_ignored_during_execution {
            pod_term(problems, &at.key(REQUIRED), term);
        }
        for preferred in &pods.preferred_during_scheduling_ignored_during_execution {
            weight(problems, &at.key(PREFERRED), preferred.weight);
            pod_term(problems, &at.key(PREFERRED), &preferred.pod_affinity_term);
        }
    }
}

fn weight(problems: &mut Problems, at: &KeyPath, weight: u32) {
    if !(1..=100).contains(&weight) {
        problems.add(at, "each item needs a `weight` from 1 to 100");
    }
}

fn node_term(problems: &mut Problems, at: &KeyPath, term: &NodeSelectorTerm) {
    if *term == NodeSelectorTerm::default() {
        problems.add(at, "a term without `matchExpressions` or `matchFields` matches no node");
    }
    requirements(problems, at, &term.match_expressions, &["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"]);
    requirements(problems, at, &term.match_fields, &["In", "NotIn"]);
}

fn pod_term(problems: &mut Problems, at: &KeyPath, term: &PodAffinityTerm) {
    if !check::is_label_key(&term.topology_key) {
        problems.add(at, "each term needs a `topologyKey`, such as `kubernetes.io/hostname`");
    }
    for selector in term.label_selector.iter().chain(&term.namespace_selector) {
        check::selector(problems, at, &selector.match_labels);
        requirements(problems, at, &selector.match_expressions, &["In", "NotIn", "Exists", "DoesNotExist"]);
    }
}

fn requirements(problems: &mut Problems, at: &KeyPath, requirements: &BTreeSet<Requirement>, operators: &[&str]) {
    for Requirement { key, operator, values } in requirements {
        check::label_key(problems, at, key);
        check::one_of(problems, at, operator, operators);
        let needed = match operator.as_str() {
            "In" | "NotIn" if values.is_empty() => "at least one value",
            "Exists" | "DoesNotExist" if !values.is_empty() => "no values",
            "Gt" | "Lt" if values.len() != 1 => "one value",
            _ => continue,
        };
        problems.add(at, format!("the operator `{operator}` takes {needed}"));
    }
}
