//! Finds stacks from a cluster's name alone, for someone who does not have their files.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, bail, ensure};
use fitout_aws::Shared;
use fitout_engine::{HISTORY_LABEL, Store};
use fitout_plan::live::ObjectKind;
use fitout_plan::{Fault, Known, State, View, all, marks, names};
use fitout_spec::{Cluster, Errors, Stack};
use serde_json::{Value, json};

use super::fleet::Job;
use crate::cli::{DEFAULT_FILE, Locate};
use crate::exit::Exit;
use crate::output::{self, Summary};
use crate::session::{self, Failure};
use crate::stacks::{Found, StackFile};

#[derive(Clone, Copy, PartialEq)]
pub enum Sought {
    /// The stacks that can be paused.
    Records,
    /// Those, and the ones of which only a history is left.
    Histories,
}

impl Locate {
    /// With a file at hand, `--cluster` alone picks among its stacks.
    pub fn is_by_name(&self) -> bool {
        self.region.is_some() || self.stack.is_some() || (self.has_no_file() && !self.inspect.files.clusters.is_empty())
    }

    fn has_no_file(&self) -> bool {
        let file = &self.inspect.files.file;
        file == Path::new(DEFAULT_FILE) && !file.exists()
    }

    pub async fn run(
        &self,
        sought: Sought,
        command: impl AsyncFn(Job) -> Result<Summary, Failure>,
    ) -> anyhow::Result<Exit> {
        let fleet = self.inspect.fleet();
        if !self.is_by_name() {
            if self.has_no_file() {
                output::warn("note: with --cluster NAME, this command needs no stack file");
            }
            return fleet.run(command).await;
        }
        let region = match &self.region {
            Some(region) => region.clone(),
            None => fitout_aws::default_region().await.context("no region is set. Pass --region, or set AWS_REGION")?,
        };
        let clusters = BTreeSet::from_iter(&self.inspect.files.clusters);
        let (mut found, mut unfound) = (Vec::new(), Vec::new());
        ensure!(
            clusters.len() == 1 || self.inspect.access.kubeconfig.is_none(),
            "--kubeconfig reaches one cluster, and --cluster names several"
        );
        for name in clusters {
            let cluster = Cluster { name: name.clone(), region: region.clone(), ..Cluster::default() };
            match self.names_in(&cluster, sought).await {
                Ok(names) => {
                    found.extend(names.iter().map(|it| Found { path: PathBuf::new(), result: stand_in(&cluster, it) }))
                }
                Err(error) => unfound.push(Failure::new(format!("--cluster {name}: {error}"))),
            }
        }
        fleet.run_on(found, &unfound, command).await
    }

    /// A name that the cluster does not know is an error, as a pause under it would protect nothing.
    async fn names_in(&self, cluster: &Cluster, sought: Sought) -> anyhow::Result<BTreeSet<String>> {
        let base = Stack { cluster: cluster.clone(), ..Stack::default() };
        if let Some((_, message)) = base.validate().iter().next() {
            bail!("{message}");
        }
        let access = &self.inspect.access;
        let read = async { list(&session::open(&base, access, &Shared::new(), false).await?.store, sought).await };
        let names = tokio::time::timeout(access.timeout, read).await.context("timed out while reading")??;
        ensure!(!names.is_empty(), "the cluster has no record of a fitout stack. Name the stack's file with --file");
        match &self.stack {
            None => Ok(names),
            Some(name) if names.contains(name) => Ok([name.clone()].into()),
            Some(name) => bail!("the cluster has no stack named {name}. It has: {}", Vec::from_iter(names).join(", ")),
        }
    }
}

async fn list(store: &Store, sought: Sought) -> Result<BTreeSet<String>, Fault> {
    let ask = |view: &View| {
        let records = labelled(view, marks::STACK_LABEL, names::record);
        let histories = (sought == Sought::Histories).then(|| labelled(view, HISTORY_LABEL, names::history));
        all([records].into_iter().chain(histories))
    };
    Ok(store.ask(ask).await?.into_iter().flatten().collect())
}

/// The stacks that have their ConfigMap of this sort, less those that go on under another name.
fn labelled(view: &View, label: &str, name_for: fn(&str) -> String) -> Known<Vec<String>> {
    let stack_of = |object: &Value| {
        let stack = object["metadata"]["labels"][label].as_str()?;
        let state = object["data"]["record"].as_str().and_then(|text| serde_json::from_str::<State>(text).ok());
        let is_renamed = state.is_some_and(|state| state.renamed_to.is_some());
        (object["metadata"]["name"] == name_for(stack) && !is_renamed).then(|| stack.to_owned())
    };
    Ok(view.objects(ObjectKind::ConfigMap, label.to_owned())?.iter().filter_map(stack_of).collect())
}

/// A stack that asks for nothing, so that a plan of it lists all that the real one owns. No record knows its digest.
fn stand_in(cluster: &Cluster, name: &str) -> Result<Arc<StackFile>, Errors> {
    let place = json!({ "name": cluster.name, "region": cluster.region });
    let file = json!({ "apiVersion": Stack::default().api_version, "name": name, "cluster": place });
    let mut loaded = fitout_spec::load_str(&format!("--cluster {}", cluster.name), &file.to_string())?;
    loaded.digest.clear();
    StackFile::check(loaded).map(Arc::new)
}
