//! Installs Terraform, and sets it up for the same resources as a stack.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use fitout_sandbox::{Cluster, Sandbox};
use serde_json::{Value, json};

use crate::{CHECKOUT, process, translate};

const PACKAGES: [&str; 4] = [
    "terraform==1.15.5",
    "terraform-provider-aws==6.46.0",
    "terraform-provider-kubernetes==3.1.0",
    "terraform-provider-helm==3.1.2",
];

pub struct Terraform<'a> {
    sandbox: &'a Sandbox,
    programs: PathBuf,
    folder: PathBuf,
}

impl<'a> Terraform<'a> {
    /// Installed, and with `terraform init` done.
    pub fn new(sandbox: &'a Sandbox) -> Result<Self> {
        Self::with_files(sandbox, "terraform", &[("main.tf", include_str!("../terraform/main.tf"))])
    }

    /// The same in a folder of this name, for other files: each a path and its text.
    pub fn with_files(sandbox: &'a Sandbox, name: &str, files: &[(&str, &str)]) -> Result<Self> {
        let terraform = Self { sandbox, programs: install(sandbox)?, folder: sandbox.folder().join(name) };
        for (path, text) in files {
            let path = terraform.folder.join(path);
            fs::create_dir_all(path.parent().context("a file has a folder")?)?;
            fs::write(path, text)?;
        }
        terraform.init()?;
        Ok(terraform)
    }

    /// `terraform init`, from the installed providers.
    pub fn init(&self) -> Result<()> {
        process::output(self.command("init").arg("-plugin-dir").arg(self.programs.join("plugins"))).map(drop)
    }

    /// Where its commands run.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Sets these variables and the sandbox's present subnets, describes these objects, and empties the state.
    pub fn start_over<'o>(&self, mut variables: Value, objects: impl Iterator<Item = &'o Value>) -> Result<()> {
        variables["subnets"] = json!(self.sandbox.network(&Cluster::demo()).private_subnets);
        fs::write(self.folder.join("terraform.tfvars.json"), variables.to_string())?;
        fs::write(self.folder.join("kubernetes.tf.json"), format!("{:#}", translate::configuration(objects)))?;
        Ok(fs::write(self.folder.join("terraform.tfstate"), "")?)
    }

    /// `args` is split at spaces.
    pub fn command(&self, args: &str) -> Command {
        self.bare_command(&format!("{args} -input=false -no-color"))
    }

    /// For the commands that never ask, and take no flag against it.
    pub fn bare_command(&self, args: &str) -> Command {
        let mut command = self.sandbox.command(self.programs.join("bin/terraform"));
        process::remove_variables(&mut command, &["TF_", "KUBE"]);
        command.args(args.split(' ')).current_dir(&self.folder);
        command.env("CHECKPOINT_DISABLE", "1").env("TF_CLI_CONFIG_FILE", "/dev/null");
        command
    }
}

/// Beside the sandbox's own programs, and with its installer.
fn install(sandbox: &Sandbox) -> Result<PathBuf> {
    let sandbox_home = sandbox.kubectl_path().ancestors().nth(3).context("the sandbox's kubectl is not in a cache")?;
    let home = sandbox_home.with_file_name(PACKAGES.join("_").replace("==", "-"));
    fs::create_dir_all(&home)?;
    let lock = File::create(home.join("lock"))?;
    lock.lock()?;
    if !home.join("complete").exists() {
        eprintln!("Installing Terraform into {}; this happens once", home.display());
        let mut python = Command::new(sandbox_home.join("venv/bin/python"));
        python.arg(format!("{CHECKOUT}/tests/sandbox/python/fetch_programs.py"));
        process::output(python.arg(&home).args(PACKAGES))?;
        // Terraform hashes each provider whenever it starts, so this one's 360 MB of symbols would count against it.
        let mut find = Command::new("find");
        find.arg(home.join("programs/plugins")).args(["-type", "f", "-name", "terraform-provider-aws*"]);
        process::output(find.args(["-exec", "strip", "{}", "+"]))?;
        File::create(home.join("complete"))?;
    }
    Ok(home.join("programs"))
}
