//! One module for each command, or family of commands.

mod apply;
mod by_name;
mod doctor;
mod fleet;
mod history;
mod import;
mod offline;
mod outputs;
mod pause;
mod plan;
mod render;
mod repair;
mod run;
mod status;

use crate::cli::{Cli, Command, Import};
use crate::exit::Exit;

pub async fn dispatch(cli: Cli) -> anyhow::Result<Exit> {
    crate::logging::start(cli.log_level, cli.log_format);
    match cli.command {
        Command::Validate { files, output } => offline::validate(&files, output.format),
        Command::Render { files, stack: true, output } => render::stack(&files, output.format),
        Command::Render { files, stack: false, output } => render::objects(&files, output.format).await,
        Command::Rbac { files, output } => render::rbac(&files, output.format).await,
        Command::Outputs { name, target } => outputs::run(&target, name.as_deref()).await,
        Command::Schema => offline::schema(),
        Command::Graph { files, output } => offline::graph(&files, output.format),
        Command::IamPolicy { files, read_only } => offline::iam_policy(&files, read_only),
        Command::Import(Import::Eksctl { file }) => offline::import_eksctl(&file),
        Command::Import(Import::Cluster(args)) => import::run(&args).await,
        Command::Doctor(args) => doctor::run(&args).await,
        Command::Completions { shell } => offline::completions(shell),
        Command::Man => offline::man(),
        Command::Plan(args) => plan::run(&args).await,
        Command::Status(args) => status::run(&args).await,
        Command::History(args) => history::run(&args).await,
        Command::Apply(args) => apply::apply(&args).await,
        Command::Destroy(args) => apply::destroy(&args).await,
        Command::Repair(args) => repair::run(&args).await,
        Command::Run(args) => run::run(args).await,
        Command::Pause(args) => pause::run(&args.scope, Some(&args)).await,
        Command::Resume(args) => pause::run(&args, None).await,
    }
}
