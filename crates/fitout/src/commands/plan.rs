//! `plan`.

use fitout_plan::Intent;

use super::fleet::Fleet;
use crate::cli;
use crate::exit::Exit;
use crate::output::Summary;

pub async fn run(args: &cli::Plan) -> anyhow::Result<Exit> {
    let fleet = Fleet { files: &args.files, access: &args.access, format: args.format, one_at_a_time: false };
    let intent = Intent::Apply { adopt: args.adopt, cluster_optional: false };
    fleet
        .run(async |job| {
            let (_, plan) = job.plan(&intent).await?;
            let mut summary = Summary::of_plan(&job.file, &plan, args.show_sensitive);
            if args.detailed_exitcode && !summary.changes.is_empty() {
                summary.exit = summary.exit.max(Exit::Attention);
            }
            Ok(summary)
        })
        .await
}
