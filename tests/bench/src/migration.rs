//! Moves a stack from the real Terraform to fitout by the steps of docs/migrating.md, and checks that nothing is lost.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use fitout_sandbox::{Cluster, wait_until};
use serde_json::{Value, json};

use crate::process::output;
use crate::rig::{Rig, items, text};
use crate::terraform::Terraform;

const FILES: [(&str, &str); 4] = [
    ("main.tf", include_str!("../migration/main.tf")),
    ("account-role/main.tf", include_str!("../migration/account-role/main.tf")),
    ("nfs/main.tf", include_str!("../migration/nfs/main.tf")),
    ("platform/main.tf", include_str!("../migration/platform/main.tf")),
];
const SECRET: &str = "the-states-secret";
/// All that is no part of the stack.
const STAYING: [&str; 8] = [
    r#"aws_launch_template.other["bastion"]"#,
    "kubernetes_deployment.web",
    "kubernetes_secret.web",
    r#"kubernetes_service_account.this["efs-csi-controller-sa"]"#,
    r#"kubernetes_service_account.this["web"]"#,
    r#"module.app_role["reports"].aws_iam_role.this"#,
    r#"module.app_role["reports"].aws_iam_role_policy_attachment.this[0]"#,
    "module.platform.aws_iam_role.cluster",
];

pub fn run(rig: &Rig) -> Result<()> {
    rig.sandbox.reset();
    let terraform = Terraform::with_files(&rig.sandbox, "migration", &FILES)?;
    let (folder, subnets) = (terraform.folder(), rig.sandbox.network(&Cluster::demo()).private_subnets);
    let set_variables = |moved_out: bool| {
        fs::write(
            folder.join("terraform.tfvars.json"),
            json!({ "subnets": subnets, "moved_out": moved_out }).to_string(),
        )
    };
    let fitout = |args: &str| output(rig.command(args).current_dir(folder));
    let save = |name: &str, text: String| fs::write(folder.join(name), &text).map(|()| text);

    eprintln!("Applying the Terraform stack");
    set_variables(false)?;
    output(&mut terraform.command("apply -auto-approve"))?;
    wait_until("the app is Ready", || rig.sandbox.ready_pods("app=web") == 3);
    let (made, running) = (managed(&terraform)?, running(rig)?);

    eprintln!("Adopting it");
    save("fitout.yaml", fitout("import cluster demo --region us-east-1")?)?;
    fitout("plan --adopt")?;
    fitout("apply --adopt --allow safe --yes")?;

    eprintln!("Releasing it");
    let state = save("state.json", output(&mut terraform.bare_command("show -json"))?)?;
    let blocks = save("removed.tf", fitout("plan --adopt --terraform-state state.json -o terraform")?)?;
    ensure!(state.contains(SECRET) && !blocks.contains(SECRET), "the state's secret is not where it should be");
    for block in blocks.lines().filter_map(|line| line.strip_prefix("# Delete the block ")?.strip_suffix('.')) {
        delete_block(&folder.join("main.tf"), block)?;
    }
    set_variables(true)?;
    terraform.init()?;
    let plan = output(&mut terraform.command("plan"))?;
    ensure!(
        plan.contains("Plan: 0 to add, 0 to change, 0 to destroy."),
        "Terraform would do more than forget:\n{plan}"
    );
    rig.sandbox.clear_calls();
    output(&mut terraform.command("apply -auto-approve"))?;
    let writes = (rig.sandbox.writes(), rig.sandbox.kube_writes());
    ensure!(writes.0.is_empty() && writes.1.is_empty(), "Terraform wrote: {writes:#?}");
    fitout("plan --detailed-exitcode")?;

    fs::remove_file(folder.join("removed.tf"))?;
    output(&mut terraform.command("plan -detailed-exitcode"))?;
    let left = managed(&terraform)?;
    ensure!(left == STAYING.map(String::from).into(), "Terraform still has: {left:#?}");
    ensure!(self::running(rig)? == running, "a pod or a node has come, gone or moved");
    println!("{blocks}");
    println!(
        "Terraform forgot {} of {} resources and destroyed none. Both tools' plans are empty, and all {} pods and \
         nodes are as they were.",
        made.len() - left.len(),
        made.len(),
        running.len()
    );
    Ok(())
}

/// The addresses in the state, less those of data sources.
fn managed(terraform: &Terraform) -> Result<BTreeSet<String>> {
    let list = output(&mut terraform.bare_command("state list"))?;
    Ok(list.lines().filter(|address| !address.starts_with("data.")).map(Into::into).collect())
}

/// The uid of each node and pod, and where the pod is.
fn running(rig: &Rig) -> Result<BTreeSet<String>> {
    let list = |resource| rig.sandbox.kube_get(&format!("/api/v1/{resource}")).context("the list is missing");
    let place = |it: &Value| format!("{} {}", text(&it["metadata"]["uid"]), text(&it["spec"]["nodeName"]));
    Ok([list("nodes")?, list("pods")?].iter().flat_map(|list| items(&list["items"])).map(place).collect())
}

/// Takes `module.NAME` or `TYPE.NAME` out of a formatted file, as a person would.
fn delete_block(file: &Path, address: &str) -> Result<()> {
    let heading = match address.split_once('.').context("not an address")? {
        ("module", name) => format!("\nmodule \"{name}\" {{"),
        (kind, name) => format!("\nresource \"{kind}\" \"{name}\" {{"),
    };
    let text = fs::read_to_string(file)?;
    let (before, rest) = text.split_once(&heading).with_context(|| format!("{address} is not in main.tf"))?;
    let (_, after) = rest.split_once("\n}\n").with_context(|| format!("{address} has no end"))?;
    Ok(fs::write(file, format!("{before}{after}"))?)
}
