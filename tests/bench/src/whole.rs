//! config/whole.yaml, with its charts served by the sandbox, and the same for Terraform.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use fitout_sandbox::Sandbox;
use serde_json::{Value, json};

use crate::CHECKOUT;
use crate::rig::{Rig, Stack, text};
use crate::terraform::Terraform;

const FILES: [(&str, &str); 3] = [
    ("main.tf", include_str!("../whole/main.tf")),
    ("node-pools/Chart.yaml", include_str!("../whole/node-pools/Chart.yaml")),
    ("node-pools/templates/all.yaml", include_str!("../whole/node-pools/templates/all.yaml")),
];
/// Each chart's name, the folder of its miniature, and its place in the stack file.
const CHARTS: [(&str, &str, [&str; 2]); 3] = [
    ("karpenter", "tests/sandbox/charts", ["workloads", "karpenter"]),
    ("aws-load-balancer-controller", "tests/sandbox/charts", ["workloads", "loadBalancerController"]),
    ("argo-cd", "tests/bench/whole", ["charts", "argo-cd"]),
];
/// The parts whose objects Terraform gets as generated resources. `whole/main.tf` has the others.
const GENERATED: [&str; 3] = ["ebs-csi", "efs-csi", "fs-shared"];

pub fn terraform(sandbox: &Sandbox) -> Result<Terraform<'_>> {
    Terraform::with_files(sandbox, "whole", &FILES)
}

/// Publishes the charts, which a reset removes, and describes the stack to both tools.
pub fn start_over(rig: &Rig, terraform: &Terraform, own_charts: Option<&Path>) -> Result<Stack> {
    fs::write(rig.sandbox.folder().join("whole.yaml"), include_str!("../../../config/whole.yaml"))?;
    let (mut file, mut charts) = (json!({ "extends": "whole.yaml" }), json!({}));
    for (name, miniatures, [section, key]) in CHARTS {
        let folder = own_charts.map_or_else(|| Path::new(CHECKOUT).join(miniatures), Path::to_owned);
        let published = rig.sandbox.publish_chart(find_chart(&folder, name)?);
        charts[name] = json!({ "repository": published.repository, "version": published.version });
        file[section][key] = charts[name].clone();
    }
    let stack = rig.write_stack("whole-here", &file)?;
    let is_generated = |object: &&Value| GENERATED.contains(&text(&object["metadata"]["labels"]["fitout/part"]));
    terraform.start_over(json!({ "charts": charts }), stack.objects.iter().filter(is_generated))?;
    // Rendering has fetched the charts, which is part of a bootstrap.
    for entry in fs::read_dir(rig.sandbox.cache_dir())? {
        let path = entry?.path();
        if path.is_dir() { fs::remove_dir_all(path)? } else { fs::remove_file(path)? }
    }
    Ok(stack)
}

/// The folder `NAME`, or an archive `NAME-VERSION.tgz`, as `helm pull` leaves them.
fn find_chart(folder: &Path, name: &str) -> Result<PathBuf> {
    let is_it = |file: &str| {
        let version = file.strip_prefix(name).and_then(|rest| rest.strip_prefix('-')?.strip_suffix(".tgz"));
        file == name || version.is_some_and(|it| it.starts_with(|first: char| first.is_ascii_digit()))
    };
    let entries = fs::read_dir(folder).with_context(|| format!("cannot read {}", folder.display()))?;
    let found = entries.flatten().find(|entry| is_it(&entry.file_name().to_string_lossy()));
    let missing = || format!("{} has neither a folder {name} nor {name}-VERSION.tgz", folder.display());
    Ok(found.with_context(missing)?.path())
}
