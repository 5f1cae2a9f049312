//! Finds, loads and checks the stack files that a command is given.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, ensure};
use fitout_plan::{Graph, RenderInputs};
use fitout_spec::{Arn, Cluster, Errors, KeyPath, Loaded, Problem, Stack};

use crate::cli::{DEFAULT_FILE, Files};

/// A stack file that has passed every offline check.
pub struct StackFile {
    /// With its controllers' charts and manifests in it.
    pub stack: Arc<Stack>,
    /// As compiled offline.
    pub graph: Graph,
    pub loaded: Loaded,
    pub warnings: Vec<Problem>,
}

/// A file, and what came of loading it.
#[derive(Clone)]
pub struct Found {
    pub path: PathBuf,
    pub result: Result<Arc<StackFile>, Errors>,
}

impl StackFile {
    /// `REGION/CLUSTER/STACK`, which names the stack in reports, logs and metrics.
    pub fn id(&self) -> String {
        format!("{}/{}/{}", self.stack.cluster.region, self.stack.cluster.name, self.stack.name)
    }

    pub fn check(loaded: Loaded) -> Result<Self, Errors> {
        let stack = Arc::new(fitout_plan::with_controllers(&loaded.stack));
        let graph = Graph::compile(&stack, &RenderInputs::default()).map_err(|mistakes| {
            let path = |keys: &[String]| keys.iter().fold(KeyPath::default(), |path, key| path.key(key));
            Errors(mistakes.iter().map(|mistake| loaded.problem(path(&mistake.path), &*mistake.message)).collect())
        })?;
        let mut warnings = loaded.warnings.clone();
        // It may name an orphan that is to be kept, so it cannot be an error. A chart's objects are unknown here.
        let is_unknown = |address: &str| graph.get(address).is_none() && stack.charts.is_empty();
        for (index, ignore) in loaded.stack.ignore.iter().enumerate().filter(|(_, it)| is_unknown(&it.resource)) {
            let message = format!("{} is not in this stack; `fitout graph` shows the addresses", ignore.resource);
            warnings.push(loaded.problem(KeyPath::default().key("ignore").index(index), message));
        }
        Ok(Self { stack, graph, loaded, warnings })
    }
}

/// As far as the file says.
fn account_of(cluster: &Cluster) -> Option<&str> {
    cluster.account_id.as_deref().or_else(|| Arn::account_in(cluster.role_arn.as_deref()?))
}

/// Clusters whose accounts are not known to differ may well share one.
pub fn may_be_one(a: &Cluster, b: &Cluster) -> bool {
    (&a.name, &a.region) == (&b.name, &b.region) && account_of(a).zip(account_of(b)).is_none_or(|(a, b)| a == b)
}

/// Whether both would take the same resources for their own.
pub fn share_an_owner(a: &Stack, b: &Stack) -> bool {
    let names =
        |stack: &Stack| [Some(stack.name.clone()), stack.former_name.clone()].into_iter().flatten().collect::<Vec<_>>();
    may_be_one(&a.cluster, &b.cluster) && names(a).iter().any(|name| names(b).contains(name))
}

/// What to tell the file of a stack that `other` defines too.
pub fn duplicate_message(other: &Path, id: &str) -> String {
    format!(
        "{} also claims the stack {id}. Give one of them another `name`, or each its `cluster.accountId`",
        other.display()
    )
}

pub fn is_stdin(path: &Path) -> bool {
    path == Path::new("-")
}

/// The text of a file or of standard input, with the name by which errors call it.
pub fn read_text(path: &Path) -> anyhow::Result<(String, String)> {
    if is_stdin(path) {
        return Ok(("<stdin>".into(), fitout_spec::read_text("<stdin>", std::io::stdin())?));
    }
    let origin = path.display().to_string();
    let text =
        fitout_spec::read_text(&origin, std::fs::File::open(path).with_context(|| format!("cannot read {origin}"))?)?;
    Ok((origin, text))
}

pub fn load_one(path: &Path) -> Found {
    let loaded = if is_stdin(path) {
        fitout_spec::read_text("<stdin>", std::io::stdin()).and_then(|text| fitout_spec::load_str("<stdin>", &text))
    } else if path == Path::new(DEFAULT_FILE) && !path.exists() {
        let fix = "Name a stack file with --file, or make one with `fitout import cluster NAME` or `fitout import eksctl FILE`";
        Err(Errors::of_file(DEFAULT_FILE, format!("cannot read the file: there is none here. {fix}")))
    } else {
        fitout_spec::load(path)
    };
    Found { path: path.into(), result: loaded.and_then(StackFile::check).map(Arc::new) }
}

pub fn paths(files: &Files) -> anyhow::Result<Vec<PathBuf>> {
    if is_stdin(&files.file) || !files.file.is_dir() {
        return Ok(vec![files.file.clone()]);
    }
    fitout_spec::stack_files(&files.file).with_context(|| format!("cannot read the folder {}", files.file.display()))
}

/// Turns files that claim one owner into errors: each would prune what the other makes.
pub fn refuse_duplicates(found: &mut [Found]) {
    let duplicate = |one: &Found| {
        let file = one.result.as_ref().ok()?;
        let other = found.iter().find(|it| {
            it.path != one.path && it.result.as_ref().is_ok_and(|it| share_an_owner(&it.stack, &file.stack))
        })?;
        let message = duplicate_message(&other.path, &file.id());
        Some(Errors(vec![file.loaded.problem(KeyPath::default().key("name"), message)]))
    };
    let errors: Vec<_> = found.iter().map(duplicate).collect();
    for (one, errors) in found.iter_mut().zip(errors) {
        if let Some(errors) = errors {
            one.result = Err(errors);
        }
    }
}

impl Files {
    pub fn picks(&self, file: &StackFile) -> bool {
        self.clusters.is_empty() || self.clusters.contains(&file.stack.cluster.name)
    }
}

/// A broken file is listed with its errors, and keeps no other from being used.
pub fn load(files: &Files) -> anyhow::Result<Vec<Found>> {
    let mut found: Vec<_> = paths(files)?.iter().map(|path| load_one(path)).collect();
    ensure!(!found.is_empty(), "{} holds no stack file (.yaml, .yml or .json)", files.file.display());
    found.retain(|it| it.result.as_ref().map_or(true, |file| files.picks(file)));
    for cluster in &files.clusters {
        let has = |it: &Found| it.result.as_ref().map_or(true, |file| file.stack.cluster.name == *cluster);
        ensure!(found.iter().any(has), "no stack in {} is for the cluster {cluster}", files.file.display());
    }
    refuse_duplicates(&mut found);
    Ok(found)
}

/// The one cluster that `--kubeconfig` is to reach for these stacks, if there are any.
pub fn only_cluster<'a>(stacks: impl Iterator<Item = &'a Stack>) -> anyhow::Result<Option<Cluster>> {
    let clusters: Vec<_> = stacks.map(|it| &it.cluster).collect();
    let Some(&best_known) = clusters.iter().max_by_key(|it| account_of(it).is_some()) else { return Ok(None) };
    ensure!(
        clusters.iter().all(|it| may_be_one(it, best_known)),
        "--kubeconfig reaches one cluster, and these stacks are for several. Pick one with --cluster or --file"
    );
    Ok(Some(best_known.clone()))
}
