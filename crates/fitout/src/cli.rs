//! The command line. Every name here is a promise to users.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Parser, Subcommand, ValueEnum};
use fitout_plan::Impact;

use crate::logging::LogFormat;

/// Fits out an EKS cluster from one YAML file, and keeps it that way.
#[derive(Debug, Parser)]
#[command(name = "fitout", version, after_help = EXIT_STATUS)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    /// How much to log: error, warn, info, debug or trace
    #[arg(
        long,
        global = true,
        env = "FITOUT_LOG_LEVEL",
        default_value = "info",
        value_name = "LEVEL",
        help_heading = "Logs"
    )]
    pub log_level: tracing::Level,
    /// How to write logs
    #[arg(
        long,
        global = true,
        env = "FITOUT_LOG_FORMAT",
        default_value = "text",
        value_name = "FORMAT",
        help_heading = "Logs"
    )]
    pub log_format: LogFormat,
}

pub const DEFAULT_FILE: &str = "fitout.yaml";

const EXIT_STATUS: &str = "Exit status: 0 done, or no difference; 1 failure; 2 differences remain, or something is \
                           unhealthy; 3 another writer kept the lock.";

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Check the file, offline, and report every problem
    Validate {
        #[command(flatten)]
        files: Files,
        #[command(flatten)]
        output: Output,
    },
    /// Print the Kubernetes objects as YAML, without AWS or the cluster
    Render {
        #[command(flatten)]
        files: Files,
        /// Print the stack file instead, with its bases, variables and included files put in
        #[arg(long)]
        stack: bool,
        #[command(flatten)]
        output: Output,
    },
    /// Print the stack file's JSON Schema
    Schema,
    /// Print the dependency graph as Mermaid, offline
    Graph {
        #[command(flatten)]
        files: Files,
        #[command(flatten)]
        output: Output,
    },
    /// Print the least IAM policy with which fitout can run this stack, offline
    IamPolicy {
        #[command(flatten)]
        files: Files,
        /// Only what plan, status and doctor need
        #[arg(long)]
        read_only: bool,
    },
    /// Print the Kubernetes roles with which fitout can run this stack, without AWS or the cluster
    Rbac {
        #[command(flatten)]
        files: Files,
        #[command(flatten)]
        output: Output,
    },
    /// Show every difference between the file and what is live
    Plan(Plan),
    /// Show the health of each resource, and why it is not ready
    Status(Inspect),
    /// Print the ids and ARNs of the stack's resources
    #[command(name = "output")]
    Outputs {
        /// One alone, such as FileSystem/shared.id or cluster.vpcId
        #[arg(value_name = "ADDRESS.OUTPUT")]
        name: Option<String>,
        #[command(flatten)]
        target: Inspect,
    },
    /// Show who changed what, and when, newest first
    History(Locate),
    /// Name what would make an apply fail, before it starts
    Doctor(Inspect),
    /// Plan, ask, converge, and wait until healthy
    #[command(visible_alias = "bootstrap")]
    Apply(Apply),
    /// Make one unattended pass, for a timer
    Repair(Repair),
    /// Keep repairing drift, as a daemon
    Run(Run),
    /// Hold every unattended writer off the stack, or off one resource
    Pause(Pause),
    /// Lift a pause
    Resume(Resume),
    /// Remove what the stack owns; data stays unless it is named
    Destroy(Destroy),
    /// Print a stack file made from something else
    #[command(subcommand)]
    Import(Import),
    /// Print shell completions
    Completions { shell: clap_complete::Shell },
    /// Print the manual page
    Man,
}

#[derive(Debug, Subcommand)]
pub enum Import {
    /// From an eksctl ClusterConfig, offline
    Eksctl {
        /// The ClusterConfig, or - for standard input
        file: PathBuf,
    },
    /// From a live cluster
    Cluster(ImportCluster),
}

#[derive(Clone, Debug, Args)]
pub struct ImportCluster {
    /// The EKS cluster's name
    pub name: String,
    /// Its region; the default is that of the environment or profile
    #[arg(long)]
    pub region: Option<String>,
    /// The name of the new stack
    #[arg(long, default_value = "default", value_name = "NAME")]
    pub stack: String,
    /// Write the values of add-ons and charts into the file, although they may hold secrets
    #[arg(long)]
    pub show_sensitive: bool,
    /// The output of `terraform show -json`, or - for standard input, to get `removed` blocks
    #[arg(long, value_name = "PATH")]
    pub terraform_state: Option<PathBuf>,
    #[command(flatten)]
    pub access: Access,
}

#[derive(Clone, Debug, Args)]
pub struct Files {
    /// A stack file, - for standard input, or a folder with one stack a file
    #[arg(short, long = "file", default_value = DEFAULT_FILE, value_name = "PATH")]
    pub file: PathBuf,
    /// Only the stacks of this cluster; may be repeated
    #[arg(long = "cluster", value_name = "NAME", value_delimiter = ',')]
    pub clusters: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Text,
    Json,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum PlanFormat {
    Text,
    Json,
    /// For a pull request comment
    Markdown,
    /// Only the `removed` blocks; needs --terraform-state
    Terraform,
}

impl From<Format> for PlanFormat {
    fn from(format: Format) -> Self {
        match format {
            Format::Text => Self::Text,
            Format::Json => Self::Json,
        }
    }
}

#[derive(Clone, Copy, Debug, Args)]
pub struct Output {
    /// How to print the result
    #[arg(short = 'o', long = "output", default_value = "text", value_name = "FORMAT")]
    pub format: Format,
}

/// How to reach AWS and the cluster.
#[derive(Clone, Debug, Args)]
#[command(next_help_heading = "Access")]
pub struct Access {
    /// Assume this role, in place of the file's cluster.roleArn
    #[arg(long, value_name = "ARN")]
    pub role_arn: Option<String>,
    /// Reach the cluster through this kubeconfig, and not through what EKS reports
    #[arg(long, value_name = "PATH")]
    pub kubeconfig: Option<PathBuf>,
    /// Give up waiting after this long; each step of an upgrade has as long again
    #[arg(long, default_value = "60m", value_parser = duration, value_name = "DURATION")]
    pub timeout: Duration,
}

#[derive(Clone, Copy, Debug, Args)]
#[command(next_help_heading = "Locking")]
pub struct Locking {
    /// How long to wait for another writer
    #[arg(long, default_value = "30s", value_parser = duration, value_name = "DURATION")]
    pub lock_timeout: Duration,
    /// Write without the lock
    #[arg(long)]
    pub no_lock: bool,
}

#[derive(Clone, Debug, Args)]
pub struct Inspect {
    #[command(flatten)]
    pub files: Files,
    #[command(flatten)]
    pub output: Output,
    #[command(flatten)]
    pub access: Access,
}

/// The stacks of a file or, without one, those that a cluster has.
#[derive(Clone, Debug, Args)]
pub struct Locate {
    /// Without a stack file: the region of --cluster; the default is that of the environment or profile
    #[arg(long, requires = "clusters", conflicts_with = "file")]
    pub region: Option<String>,
    /// Without a stack file: only this stack of --cluster
    #[arg(long, requires = "clusters", conflicts_with = "file", value_name = "NAME")]
    pub stack: Option<String>,
    #[command(flatten)]
    pub inspect: Inspect,
}

#[derive(Clone, Debug, Args)]
pub struct Plan {
    #[command(flatten)]
    pub files: Files,
    /// How to print the result
    #[arg(short = 'o', long = "output", default_value = "text", value_name = "FORMAT")]
    pub format: PlanFormat,
    /// Exit with 2 if there are differences
    #[arg(long)]
    pub detailed_exitcode: bool,
    /// Plan to take over what others made under the file's names
    #[arg(long)]
    pub adopt: bool,
    /// The output of `terraform show -json`, or - for standard input, to get `removed` blocks
    #[arg(long, value_name = "PATH", requires = "adopt", required_if_eq("format", "terraform"))]
    pub terraform_state: Option<PathBuf>,
    /// Show user data and add-on values, and not their digests
    #[arg(long)]
    pub show_sensitive: bool,
    /// Show each new Kubernetes object whole
    #[arg(long)]
    pub show_objects: bool,
    #[command(flatten)]
    pub access: Access,
}

/// What every writer takes.
#[derive(Clone, Debug, Args)]
pub struct Write {
    /// Show user data and add-on values, and not their digests
    #[arg(long)]
    pub show_sensitive: bool,
    #[command(flatten)]
    pub target: Inspect,
    #[command(flatten)]
    pub locking: Locking,
}

#[derive(Clone, Debug, Args)]
pub struct Apply {
    /// Do not ask; needed without a terminal
    #[arg(short, long)]
    pub yes: bool,
    /// Wait only for what a later write needs
    #[arg(long)]
    pub no_wait: bool,
    /// Take over what others made under the file's names
    #[arg(long)]
    pub adopt: bool,
    /// Fail before any write if the plan has other impacts than these: safe, disruptive, delete
    #[arg(long, value_name = "IMPACTS", value_delimiter = ',', value_parser = impact)]
    pub allow: Option<Vec<Impact>>,
    /// Fail before any write unless the plan has this digest; give one for each stack
    #[arg(long, value_name = "DIGEST", value_delimiter = ',')]
    pub expect: Option<Vec<String>>,
    #[command(flatten)]
    pub write: Write,
}

#[derive(Clone, Debug, Args)]
pub struct Repair {
    /// Only report
    #[arg(long)]
    pub dry_run: bool,
    #[command(flatten)]
    pub write: Write,
}

#[derive(Clone, Debug, Args)]
pub struct Run {
    #[command(flatten)]
    pub files: Files,
    /// Where to serve /healthz, /readyz, /status and /metrics
    #[arg(long, default_value = "127.0.0.1:9464", value_name = "ADDR")]
    pub listen: String,
    /// How often to look for drift in AWS. If not given: 60s, or longer while drift events flow or for a large fleet
    #[arg(long, value_parser = interval, value_name = "DURATION")]
    pub interval: Option<Duration>,
    /// Only report
    #[arg(long)]
    pub dry_run: bool,
    /// Assume this role, in place of the file's cluster.roleArn
    #[arg(long, value_name = "ARN", help_heading = "Access")]
    pub role_arn: Option<String>,
    /// Reach the cluster through this kubeconfig, and not through what EKS reports
    #[arg(long, value_name = "PATH", help_heading = "Access")]
    pub kubeconfig: Option<PathBuf>,
    /// Give up on a pass after this long
    #[arg(long, default_value = "10m", value_parser = duration, value_name = "DURATION", help_heading = "Access")]
    pub timeout: Duration,
    #[command(flatten)]
    pub locking: Locking,
}

#[derive(Clone, Debug, Args)]
pub struct Destroy {
    /// Do not ask; needed without a terminal
    #[arg(short, long)]
    pub yes: bool,
    /// Delete this file system and its data too; may be repeated
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    pub delete_data: Vec<String>,
    #[command(flatten)]
    pub write: Write,
}

#[derive(Clone, Debug, Args)]
pub struct Pause {
    /// How long; without it, until `fitout resume`
    #[arg(long = "for", value_parser = duration, value_name = "DURATION")]
    pub duration: Option<Duration>,
    /// Why, for whoever finds it
    #[arg(long, value_name = "TEXT")]
    pub reason: Option<String>,
    #[command(flatten)]
    pub scope: Resume,
}

#[derive(Clone, Debug, Args)]
pub struct Resume {
    /// An address, such as NodeGroup/main; without one, the whole stack
    pub resource: Option<String>,
    #[command(flatten)]
    pub target: Locate,
    // Accepted as from every writer. A pause must never wait for the writer that it is to stop.
    #[command(flatten)]
    pub locking: Locking,
}

/// Longer than anything waits, and short enough to add to any clock.
const LONGEST: Duration = Duration::from_secs(10 * 365 * 24 * 3600);

pub fn duration(text: &str) -> Result<Duration, String> {
    match humantime::parse_duration(text) {
        Ok(duration) if duration <= LONGEST => Ok(duration),
        Ok(_) => Err("the longest is ten years".into()),
        Err(cause) => Err(format!("{cause}; write it like 90s, 15m or 2h")),
    }
}

fn interval(text: &str) -> Result<Duration, String> {
    duration(text).and_then(|it| if it < Duration::from_secs(1) { Err("the shortest is 1s".into()) } else { Ok(it) })
}

fn impact(text: &str) -> Result<Impact, String> {
    let found = Impact::ALL.iter().copied().find(|impact| impact.name().eq_ignore_ascii_case(text.trim()));
    found.ok_or_else(|| "the impacts are safe, disruptive and delete".into())
}
