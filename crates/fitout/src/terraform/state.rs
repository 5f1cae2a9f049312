//! Reads the output of `terraform show -json`, and keeps of each resource only what identifies it.

use std::io::Read;
use std::path::Path;

use anyhow::{Context, anyhow, bail, ensure};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;
use serde_json::error::Category;

use super::address::Address;
use super::identify::Identity;
use crate::stacks::is_stdin;

const MAX_MIB: u64 = 256;
const FIX: &str = "Pass the output of `terraform show -json`, run in Terraform's folder with no other argument";

/// The managed resources of one state.
pub struct State {
    /// In the order of their addresses.
    pub(super) instances: Vec<Instance>,
}

pub(super) struct Instance {
    pub address: Address,
    pub identity: Identity,
}

#[derive(Deserialize)]
struct Document {
    format_version: Option<String>,
    values: Option<Values>,
    /// Only a state file has this.
    lineage: Option<IgnoredAny>,
    /// Only a saved plan has this.
    planned_values: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct Values {
    root_module: Module,
}

#[derive(Deserialize)]
struct Module {
    #[serde(default)]
    resources: Vec<Entry>,
    #[serde(default)]
    child_modules: Vec<Module>,
}

/// Each resource is reduced as soon as it is read, so that the values of a large state are never held together.
#[derive(Deserialize)]
#[serde(try_from = "Resource")]
struct Entry(Option<Instance>);

#[derive(Deserialize)]
struct Resource {
    address: String,
    mode: String,
    #[serde(default)]
    values: Value,
    /// Set on what a replacement has left to be destroyed.
    deposed_key: Option<String>,
}

impl TryFrom<Resource> for Entry {
    type Error = &'static str;

    fn try_from(resource: Resource) -> Result<Self, Self::Error> {
        if resource.mode != "managed" || resource.deposed_key.is_some() {
            return Ok(Self(None));
        }
        let address = Address::parse(&resource.address).ok_or("not an address")?;
        Ok(Self(Some(Instance { identity: Identity::of(address.resource_type(), &resource.values), address })))
    }
}

impl Module {
    fn flatten_into(self, instances: &mut Vec<Instance>) {
        instances.extend(self.resources.into_iter().filter_map(|entry| entry.0));
        self.child_modules.into_iter().for_each(|module| module.flatten_into(instances));
    }
}

impl State {
    /// From a file, or from standard input for `-`.
    pub fn read(path: &Path) -> anyhow::Result<Self> {
        let state = if is_stdin(path) {
            Self::parse(std::io::stdin())
        } else {
            std::fs::File::open(path).context("cannot read it").and_then(Self::parse)
        };
        state.with_context(|| format!("--terraform-state {}", path.display()))
    }

    pub(super) fn parse(source: impl Read) -> anyhow::Result<Self> {
        let mut bytes = Vec::new();
        source.take((MAX_MIB << 20) + 1).read_to_end(&mut bytes).context("cannot read it")?;
        ensure!(
            bytes.len() as u64 <= MAX_MIB << 20,
            "it is larger than {MAX_MIB} MiB. Take out the data sources, which fitout does not read: \
             jq -c 'del(.. | objects | select(.mode == \"data\"))'"
        );
        ensure!(!bytes.trim_ascii().is_empty(), "it is empty. {FIX}");
        // serde's own message would quote the value that it stumbled on.
        let document: Document = serde_json::from_slice(&bytes).map_err(|error| {
            let problem = match error.classify() {
                Category::Data => "it is not laid out as Terraform prints a state",
                Category::Eof => "it is cut short",
                Category::Syntax | Category::Io => "it is not JSON",
            };
            anyhow!("{problem}, at line {}, column {}. {FIX}", error.line(), error.column())
        })?;
        ensure!(document.lineage.is_none(), "it is a state file itself. {FIX}");
        ensure!(document.planned_values.is_none(), "it shows a plan, and not the state. {FIX}");
        match document.format_version {
            Some(version) if version.starts_with("1.") => {}
            Some(_) => bail!("its format_version is not 1.x. Print it with Terraform 1.7 or a later 1.x"),
            None => bail!("it has no format_version. {FIX}"),
        }
        let mut instances = Vec::new();
        document.values.into_iter().for_each(|values| values.root_module.flatten_into(&mut instances));
        ensure!(!instances.is_empty(), "it holds no resources. Check the folder and the workspace that it came from");
        instances.sort_by(|a, b| a.address.cmp(&b.address));
        Ok(Self { instances })
    }
}
