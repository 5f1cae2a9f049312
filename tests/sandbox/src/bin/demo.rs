//! `cargo demo`: builds fitout and shows it at work in a sandbox.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use fitout_sandbox::{Identity, Sandbox, build_fitout, wait_until};

const STACK: &str = "config/standard.yaml";
const OLD_TYPES: &str = "instanceTypes: [m6i.large]";
const NEW_TYPES: &str = "instanceTypes: [m7i.large]";
const APP_LABEL: &str = "app=web";

/// Bootstraps a local stand-in for an EKS cluster from config/standard.yaml.
#[derive(Parser)]
#[command(bin_name = "cargo demo")]
struct Options {
    /// Stay up afterwards, and print the environment for fitout and kubectl
    #[arg(long)]
    keep: bool,
    /// Then replace the main node group under an app with a disruption budget
    #[arg(long)]
    replace: bool,
    /// Bootstrap, replace a group and destroy in a cluster that people already live in, with the least rights
    #[arg(long, conflicts_with = "replace")]
    busy: bool,
}

struct Demo {
    sandbox: Sandbox,
    identity: Identity,
    fitout: PathBuf,
}

fn main() -> Result<()> {
    let options = Options::parse();
    std::env::set_current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../.."))?;
    let fitout = build_fitout()?;
    println!("Starting the sandbox...");
    let demo = if options.busy {
        Demo::busy(fitout)?
    } else {
        Demo { sandbox: Sandbox::start(), identity: Identity::Admin, fitout }
    };
    for step in [&["plan"][..], &["apply", "--yes"], &["status"], &["plan"]] {
        demo.fitout(step, Path::new(STACK))?;
    }
    if options.replace {
        demo.replace()?;
    }
    if options.busy {
        let edited = demo.replace_under_residents()?;
        if !options.keep {
            demo.fitout(&["destroy", "--yes"], &edited)?;
        }
        let changes = demo.sandbox.changes_to_others();
        ensure!(changes.is_empty(), "what belongs to others was touched: {}", changes.join(", "));
        println!("\nNothing of others' has changed.");
    }
    if options.keep {
        demo.print_environment()?;
        loop {
            std::thread::park();
        }
    }
    Ok(())
}

impl Demo {
    fn busy(fitout: PathBuf) -> Result<Self> {
        let sandbox = Sandbox::start_busy();
        let printed = sandbox.command(&fitout).args(["iam-policy", "-f", STACK]).output()?;
        ensure!(printed.status.success(), "fitout iam-policy failed: {}", String::from_utf8_lossy(&printed.stderr));
        sandbox.set_writer_policy(&serde_json::from_slice(&printed.stdout)?);
        println!("Others run two thousand pods here, on node groups of their own.");
        println!("fitout has only the rights of `fitout iam-policy` and config/deploy/rbac.yaml.");
        Ok(Self { sandbox, identity: Identity::Writer, fitout })
    }

    fn fitout(&self, args: &[&str], stack: &Path) -> Result<()> {
        println!("\n$ fitout {} -f {}", args.join(" "), stack.display());
        let status = self.sandbox.command_as(self.identity, &self.fitout).args(args).arg("-f").arg(stack).status()?;
        ensure!(status.success(), "fitout {} ended with {status}", args[0]);
        Ok(())
    }

    fn kubectl(&self, line: &str) {
        println!("\n$ kubectl {line}");
        print!("{}", self.sandbox.kubectl(&line.split(' ').collect::<Vec<_>>()));
    }

    /// Applies a copy of the stack file in which the main group has another instance type, and returns its path.
    fn change_instance_type(&self) -> Result<PathBuf> {
        let original = std::fs::read_to_string(STACK)?;
        ensure!(original.contains(OLD_TYPES), "{STACK} has no line `{OLD_TYPES}` to change");
        let edited = self.sandbox.folder().join("standard.yaml");
        std::fs::write(&edited, original.replacen(OLD_TYPES, NEW_TYPES, 1))?;
        println!("\nIn a copy of the file, the main group's `{OLD_TYPES}` becomes `{NEW_TYPES}`.");
        self.fitout(&["apply", "--yes"], &edited)?;
        Ok(edited)
    }

    fn replace_under_residents(&self) -> Result<PathBuf> {
        println!("\nApps move onto the main group...");
        self.sandbox.add_residents();
        let edited = self.change_instance_type()?;
        let residents = self.sandbox.residents();
        println!("\n{:<22}  Replicas  Floor  Fewest Ready  Ready now", "Workload");
        for it in &residents {
            let name = format!("{}/{}", it.kind, it.name);
            println!("{name:<22}  {:>8}  {:>5}  {:>12}  {:>9}", it.replicas, it.floor, it.fewest_ready, it.ready);
        }
        ensure!(residents.iter().all(|it| it.fewest_ready >= it.floor), "a workload fell below its floor");
        Ok(edited)
    }

    fn replace(&self) -> Result<()> {
        // Pods that take a moment to start give the budget something to refuse.
        self.sandbox.set_pod_start(Duration::from_secs(1));
        self.kubectl("create deployment web --image=nginx --replicas=3");
        self.kubectl(&format!("create poddisruptionbudget web --selector={APP_LABEL} --min-available=2"));
        wait_until("the app is Ready", || self.sandbox.ready_pods(APP_LABEL) == 3);
        self.sandbox.track_ready(APP_LABEL);

        self.change_instance_type()?;
        self.kubectl("get nodes --label-columns=node.kubernetes.io/instance-type,eks.amazonaws.com/nodegroup");
        let fewest = self.sandbox.fewest_ready(APP_LABEL);
        println!("\nFewest Ready pods during the replacement: {fewest} of 3. The budget asks for 2.");
        ensure!(fewest >= 2, "the replacement broke the budget");
        Ok(())
    }

    fn print_environment(&self) -> Result<()> {
        let export = |name: &str, value: &str| println!("export {name}={}", quoted(value));
        let folder = |program: &Path| program.parent().map(|path| path.display().to_string()).context("no folder");
        println!("\nThe sandbox stays up until Ctrl-C. To use it from another shell:\n");
        println!("unset AWS_PROFILE AWS_SESSION_TOKEN");
        for (name, value) in self.sandbox.env_as(self.identity) {
            export(name, &value);
        }
        export("KUBECONFIG", &self.sandbox.kubeconfig().to_string_lossy());
        let programs = format!("{}:{}", folder(&self.fitout)?, folder(self.sandbox.kubectl_path())?);
        println!("export PATH={}:\"$PATH\"", quoted(&programs));
        Ok(())
    }
}

fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}
