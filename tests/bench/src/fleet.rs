//! One daemon with many stacks, each for a cluster of its own.

use std::fs;
use std::time::{Duration, Instant};

use anyhow::Result;
use clap::{Args, value_parser};
use fitout_sandbox::{Cluster, REGION};
use serde_json::{Value, json};

use crate::rig::{self, LATENCY, Rig};
use crate::running::{Daemon, Rest};
use crate::{process, report};

/// Setting up is not measured, and too much of it at once starves the one apiserver.
const BOOTSTRAPS_AT_ONCE: usize = 4;

#[derive(Args)]
#[group(id = "fleet")]
pub struct Settings {
    /// The sizes of fleet to measure
    #[arg(long, value_delimiter = ',', default_value = "1,10,100", value_parser = value_parser!(u16).range(1..))]
    stacks: Vec<u16>,
    /// How long to watch each fleet at rest
    #[arg(long, default_value = "2m", value_name = "TIME")]
    watch: humantime::Duration,
}

struct Fleet {
    stacks: u16,
    first_passes: Duration,
    rest: Rest,
}

pub fn run(rig: &Rig, settings: &Settings) -> Result<()> {
    let mut sizes = settings.stacks.clone();
    sizes.sort();
    sizes.dedup();
    let fleets = sizes.iter().map(|size| measure(rig, *size, *settings.watch)).collect::<Result<Vec<_>>>()?;
    let row = |Fleet { stacks, first_passes, rest }: &Fleet| {
        let Rest { percent_of_core, memory, passes, aws_calls, kube_calls, writes } = rest;
        format!(
            "{stacks} | {:.1} s | {:.0} MiB | {percent_of_core:.2}% | {passes} | {aws_calls} | {kube_calls} | {writes}",
            first_passes.as_secs_f64(),
            memory.peak,
        )
    };
    report::heading(&format!("A fleet ({} at rest)", settings.watch));
    report::table(
        "Stacks | First passes | Peak memory | Share of a core | Passes | AWS calls | Kubernetes calls | Writes",
        fleets.iter().map(row),
    );
    Ok(())
}

fn measure(rig: &Rig, stacks: u16, watch: Duration) -> Result<Fleet> {
    eprintln!("Bootstrapping a fleet of {stacks}");
    rig.sandbox.reset();
    let folder = tempfile::tempdir_in(rig.sandbox.folder())?;
    let names: Vec<_> = (0..stacks).map(|n| format!("team-{n}")).collect();
    for name in &names {
        rig.sandbox.add_cluster(&Cluster::named(name));
        fs::write(folder.path().join(format!("{name}.yaml")), format!("{:#}", stack(name)))?;
    }
    for batch in names.chunks(BOOTSTRAPS_AT_ONCE) {
        let picks = batch.iter().flat_map(|name| ["--cluster", name]);
        process::output(rig.fitout("apply --yes", folder.path()).args(picks))?;
    }
    rig.sandbox.set_latency(LATENCY);
    eprintln!("Watching it at rest");
    let start = Instant::now();
    let daemon = Daemon::start(rig, folder.path(), stacks.into(), Some("60s"))?;
    let fleet = Fleet { stacks, first_passes: start.elapsed(), rest: daemon.rest(&rig.sandbox, watch)? };
    daemon.stop()?;
    Ok(fleet)
}

/// Without the drivers, whose objects have fixed names and would clash in the one apiserver.
fn stack(name: &str) -> Value {
    let group = json!({ "instanceTypes": ["m6i.large"], "scaling": { "min": 0, "desired": 0, "max": 6 } });
    json!({
        "apiVersion": "fitout/v1",
        "name": name,
        "cluster": { "name": name, "region": REGION },
        "nodeGroups": { "main": group, "extra": group },
        "fileSystems": { "shared": rig::file_system(name) },
        "serviceAccounts": {
            format!("default/{name}-web"): rig::service_account(),
            format!("default/{name}-worker"): rig::service_account(),
        },
    })
}
