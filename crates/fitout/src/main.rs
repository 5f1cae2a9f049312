//! The `fitout` command.

mod cli;
mod commands;
mod exit;
mod handover;
mod leftovers;
mod logging;
mod neighbours;
mod output;
mod session;
mod signals;
mod stacks;
mod terraform;
mod usage;
mod webhook;

use clap::Parser;

use crate::exit::Exit;

fn main() {
    let exit = match cli::Cli::try_parse() {
        Ok(cli) => run(cli).unwrap_or_else(|error| {
            output::error(&format!("{error:#}"));
            Exit::Failure
        }),
        Err(usage) => usage::print(usage),
    };
    std::process::exit(exit.max(output::finish()).code());
}

fn run(cli: cli::Cli) -> anyhow::Result<Exit> {
    // The SDKs and kube share rustls, which has to be told which provider is theirs.
    let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    // The work is waiting on the network, and one thread does that in the least memory.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let exit = runtime.block_on(commands::dispatch(cli));
    // An unanswered prompt holds a thread that would never end.
    runtime.shutdown_background();
    exit
}
