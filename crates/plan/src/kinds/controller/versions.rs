//! Which version of each controller is installed, and whether it supports the cluster's.

use std::collections::BTreeMap;

use fitout_spec::{ControllerEntry, ControllerKind, Stack};

use crate::KindId;
use crate::core::{Address, Assessment, Context, Fault, FaultKind, Known, minor, numbers};
use crate::record::note_key;

/// The first Karpenter that supports each minor version of Kubernetes, oldest first. Before 1.0, its API was another.
const KARPENTER_SINCE: [(u64, [u64; 3]); 7] = [
    (0, [1, 0, 0]),
    (31, [1, 0, 5]),
    (32, [1, 2, 0]),
    (33, [1, 5, 0]),
    (34, [1, 6, 0]),
    (35, [1, 9, 0]),
    (36, [1, 13, 0]),
];
/// The same for the load balancer controller, whose older releases use an Ingress API that has gone.
const LOAD_BALANCER_SINCE: [(u64, [u64; 3]); 1] = [(22, [1, 4, 0])];
/// The newest patch of Cluster Autoscaler for each minor version. Any other minor gets its first.
const AUTOSCALER_PATCHES: [(u32, u32); 4] = [(33, 6), (34, 5), (35, 2), (36, 1)];

fn chart_key(kind: ControllerKind) -> String {
    format!("{}/chart", kind.facts().part)
}

fn tag_key(minor: u32) -> String {
    format!("{}/1.{minor}", ControllerKind::Autoscaler.facts().part)
}

/// This release's versions for the stack's controllers. The record keeps them under these keys, so that a later
/// release changes none unattended.
pub fn defaults(stack: &Stack, minor: Option<u32>) -> BTreeMap<String, String> {
    let mut versions: BTreeMap<_, _> =
        stack.workloads.controllers().map(|it| (chart_key(it.kind), it.kind.facts().version.into())).collect();
    if let Some(minor) = minor.filter(|_| stack.workloads.controller(ControllerKind::Autoscaler).is_some()) {
        versions.insert(tag_key(minor), autoscaler_tag(Some(minor), &BTreeMap::new()));
    }
    versions
}

/// `None` for a local chart that the file gives no version.
pub fn of_chart(entry: &ControllerEntry, defaults: &BTreeMap<String, String>) -> Option<String> {
    let kept = defaults.get(&chart_key(entry.kind)).filter(|_| entry.has_default_version);
    kept.or(entry.chart.version.as_ref()).cloned()
}

/// Offline, it is the newest.
pub fn autoscaler_tag(minor: Option<u32>, defaults: &BTreeMap<String, String>) -> String {
    let minor = minor.unwrap_or(AUTOSCALER_PATCHES[AUTOSCALER_PATCHES.len() - 1].0);
    let patch = AUTOSCALER_PATCHES.iter().find(|(of, _)| *of == minor).map_or(0, |(_, patch)| *patch);
    defaults.get(&tag_key(minor)).cloned().unwrap_or_else(|| format!("v1.{minor}.{patch}"))
}

/// What decides which Kubernetes a controller supports: its chart's version, or for the autoscaler its image's tag.
fn deciding_version(entry: &ControllerEntry, chart_version: Option<String>) -> Option<String> {
    match entry.kind {
        ControllerKind::Autoscaler => entry.chart.values["image"]["tag"].as_str().map(String::from),
        _ => chart_version,
    }
}

/// Why this version does not suit the cluster, and the fix; `None` if it does.
fn mismatch(kind: ControllerKind, version: &str, kubernetes: &str) -> Option<String> {
    let (facts, have) = (kind.facts(), numbers(version));
    let since: &[_] = match kind {
        ControllerKind::Karpenter => &KARPENTER_SINCE,
        ControllerKind::LoadBalancer => &LOAD_BALANCER_SINCE,
        // A tag that is no version says nothing.
        ControllerKind::Autoscaler => {
            let is_other = version.trim_start_matches('v').starts_with("1.") && minor(version) != minor(kubernetes);
            return is_other.then(|| {
                format!(
                    "{} {version} is not for Kubernetes {kubernetes}. Remove workloads.{}.values.image.tag, and the \
                     image follows the cluster",
                    facts.title, facts.key
                )
            });
        }
    };
    let (_, least @ [major, middle, patch]) = since.iter().rfind(|(from, _)| *from <= minor(kubernetes))?;
    (have[..] < least[..]).then(|| {
        format!(
            "the chart {version} of {} does not support Kubernetes {kubernetes}. Set workloads.{}.version to \
             {major}.{middle}.{patch} or later, or remove it",
            facts.title, facts.key
        )
    })
}

/// Whether the file pins the autoscaler's image for a version that an upgrade has yet to reach. Until then, the image
/// follows the cluster.
pub fn is_pinned_for_later(cx: &Context, entry: &ControllerEntry) -> Known<bool> {
    let tag = deciding_version(entry, None).filter(|tag| tag.trim_start_matches('v').starts_with("1."));
    let kubernetes = &cx.target.live_cluster()?.version;
    Ok(tag.zip(cx.target.course.as_ref()).is_some_and(|(tag, course)| course.reaches_later(&tag, kubernetes)))
}

/// Fails for a version that the cluster does not support, unless the two run together already.
pub fn refuse_unsupported(cx: &Context, entry: &ControllerEntry, defaults: &BTreeMap<String, String>) -> Known<()> {
    let Some(version) = deciding_version(entry, of_chart(entry, defaults)) else { return Ok(()) };
    let Some(reason) = mismatch(entry.kind, &version, &cx.target.live_cluster()?.version) else { return Ok(()) };
    if is_pinned_for_later(cx, entry)? {
        return Ok(());
    }
    if cx.target.is_foreseen() {
        return Err(Fault::new(FaultKind::Foreseen, reason).into());
    }
    let note = cx.record.bundles.get(&note_key(&Address::new(KindId::Chart, entry.release)));
    let noted = note.filter(|it| it.inputs.is_some()).and_then(|it| it.version.as_ref());
    if noted.is_some_and(|noted| noted.ends_with(&format!(" {version}"))) {
        return Ok(());
    }
    let has_tag = |image: &String| image.split('@').next().is_some_and(|it| it.ends_with(&format!(":{version}")));
    let mut nearby = cx.view.deployments()?.iter().filter(|it| it.controller.namespace == entry.namespace);
    let runs = nearby.any(|it| it.controller.name.contains(entry.release) && it.images.iter().any(has_tag));
    if runs { Ok(()) } else { Err(Fault::new(FaultKind::Foreseen, reason).into()) }
}

/// For the version that runs, which the cluster may have left behind.
pub fn warn_of_version(cx: &Context, kind: ControllerKind, out: &mut Assessment) -> Known<()> {
    let Some(entry) = cx.stack.workloads.controller(kind) else { return Ok(()) };
    let kubernetes = &cx.target.live_cluster()?.version;
    let version = deciding_version(&entry, cx.stack.charts.get(entry.release).and_then(|it| it.version.clone()));
    if !is_pinned_for_later(cx, &entry)? {
        out.risks.extend(version.and_then(|version| mismatch(kind, &version, kubernetes)));
    }
    let newest_known = KARPENTER_SINCE[KARPENTER_SINCE.len() - 1].0;
    if kind == ControllerKind::Karpenter && minor(kubernetes) > newest_known {
        out.risks.push(format!("this fitout cannot tell which Karpenter supports Kubernetes {kubernetes}"));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::ControllerKind::*;
    use super::*;

    #[test]
    fn a_version_suits_a_cluster_from_the_first_that_supports_it() {
        for (kind, version, kubernetes, suits) in [
            (Karpenter, "1.6.0", "1.34", true),
            (Karpenter, "1.5.9", "1.34", false),
            (Karpenter, "1.12.1", "1.35", true),
            (Karpenter, "1.12.1", "1.36", false),
            (Karpenter, "1.12.1", "1.38", false),
            (Karpenter, "v0.37.0", "1.29", false),
            (LoadBalancer, "1.3.3", "1.34", false),
            (LoadBalancer, "1.8.1", "1.34", true),
            (Autoscaler, "v1.34.1", "1.34", true),
            (Autoscaler, "v1.35.0", "1.34", false),
            (Autoscaler, "build-7", "1.34", true),
        ] {
            assert_eq!(mismatch(kind, version, kubernetes).is_none(), suits, "{kind:?} {version} on {kubernetes}");
        }
    }

    #[test]
    fn every_default_suits_every_cluster_that_is_known() {
        for (minor, _) in AUTOSCALER_PATCHES {
            let kubernetes = format!("1.{minor}");
            assert_eq!(mismatch(Autoscaler, &autoscaler_tag(Some(minor), &BTreeMap::new()), &kubernetes), None);
            for kind in [Karpenter, LoadBalancer] {
                assert_eq!(mismatch(kind, kind.facts().version, &kubernetes), None);
            }
        }
    }

    #[test]
    fn the_autoscalers_tag_follows_the_minor_and_keeps_a_recorded_patch() {
        let recorded = [(tag_key(34), "v1.34.1".to_owned())].into();
        let tags = [34, 35, 37].map(|minor| autoscaler_tag(Some(minor), &recorded));
        assert_eq!(tags, ["v1.34.1", "v1.35.2", "v1.37.0"]);
    }
}
