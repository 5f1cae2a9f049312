//! `history`.

use fitout_engine::History;
use fitout_plan::TargetCluster;

use super::by_name::Sought;
use crate::cli::Locate;
use crate::exit::Exit;
use crate::output::Summary;
use crate::output::summary::{Remark, Subject};
use crate::session::Opened;

pub async fn run(args: &Locate) -> anyhow::Result<Exit> {
    args.run(Sought::Histories, async |job| {
        let Opened { session, store, .. } = job.open(false).await?;
        let target = job.reading(store.ask(|view| TargetCluster::find(&job.file.stack, view, false))).await?;
        let History { entries, unreadable } = job.reading(session.history(&target)).await?;
        let damage = Remark { address: None, message: format!("damaged entries are left out: {unreadable}") };
        Ok(Summary {
            subject: Subject::History,
            stack: Some(job.file.id()),
            history: Some(entries),
            warnings: Vec::from_iter((unreadable > 0).then_some(damage)),
            ..Summary::default()
        })
    })
    .await
}
