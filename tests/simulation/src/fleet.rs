//! Standard stacks, each in a world of its own, and daemons that run them all with no `--interval`.

use std::collections::BTreeMap;
use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;

use fitout_daemon::{Daemon, SharedStatus, StatusBoard, Worker};
use fitout_engine::{CallCounts, Connect, Stages};
use serde_json::{Value, json};
use tokio::sync::watch;

use crate::commands;
use crate::link::Link;
use crate::process::{Command, StackFile};
use crate::simulation::Simulation;
use crate::stage::Stage;
use crate::world::{Place, SharedTrail, World};

const STANDARD: &str = include_str!("../../../config/standard.yaml");
/// Not IAM's, so that `driftEvents` has two queues.
const REGION: &str = "eu-west-1";

#[derive(Default)]
pub struct Fleet {
    pub stacks: Vec<(Simulation, StackFile)>,
}

/// One daemon's process.
pub struct Replica {
    /// One for each stack, as are the statuses.
    pub links: Vec<Link>,
    statuses: Vec<SharedStatus>,
}

impl Fleet {
    /// Applies so many more stacks, in an account of their own. With `has_events`, the first has `driftEvents`.
    pub async fn add_account(&mut self, stacks: usize, has_events: bool) {
        let (first, trail, mut file_systems) = (self.stacks.len(), SharedTrail::default(), Vec::new());
        for at in first..first + stacks {
            let (account, cluster) = (format!("1{first:011}"), format!("team-{at}"));
            let text = STANDARD.replace("name: demo", &format!("name: {cluster}")).replace("us-east-1", REGION)
                + if has_events && at == first { "driftEvents: {}\n" } else { "" };
            let file = StackFile::from_text(cluster.clone(), &text);
            let mut world = World::at(Place { account, region: REGION.into(), cluster }, at as u64);
            world.share_account(trail.clone(), at);
            let mut stage = Stage::new(Simulation::new(world));
            let undone = stage.apply(file.clone()).await;
            {
                let world = &mut stage.simulation.lock().world;
                let trace = std::mem::take(&mut world.trace);
                assert!(undone.is_empty(), "{undone:?}\n{}", trace.join("\n"));
                file_systems.extend(world.storage.values().map(|it| it.live.clone()));
            }
            self.stacks.push((stage.simulation, file));
        }
        let file_systems = Arc::new(file_systems);
        for (simulation, _) in &self.stacks[first..] {
            simulation.lock().world.file_systems_in_account = file_systems.clone();
        }
    }

    pub fn start_daemon(&self) -> Replica {
        let start =
            |(simulation, file): &(Simulation, StackFile)| simulation.start(Command::Run, "daemon", file.clone());
        let links: Vec<_> = self.stacks.iter().map(start).collect();
        let by_cluster: BTreeMap<_, _> =
            self.stacks.iter().map(|(_, file)| file.stack.cluster.name.clone()).zip(links.clone()).collect();
        let by_cluster = Rc::new(by_cluster);
        let connect = || -> Connect {
            let by_cluster = by_cluster.clone();
            Box::new(move |stack| Box::pin(commands::open(by_cluster[&stack.cluster.name].clone())))
        };
        let statuses: Vec<_> = self.stacks.iter().map(|(_, it)| SharedStatus::new(&it.label, Path::new("-"))).collect();
        let board = Arc::new(StatusBoard::new(Vec::new));
        board.post(statuses.clone(), Vec::new());
        let daemon = Rc::new(Daemon::new(commands::settings(None), connect(), Stages::new(connect()), board));
        for ((link, status), (_, file)) in links.iter().zip(&statuses).zip(&self.stacks) {
            let (link, files) = (link.clone(), watch::Sender::new(commands::wanted(file)));
            let worker = Worker::new(daemon.clone(), files.subscribe(), status.clone(), link.stop.clone());
            tokio::task::spawn_local(async move {
                link.run(worker.run()).await;
                drop(files);
            });
        }
        Replica { links, statuses }
    }

    /// The first rule that a write has broken, in any of the worlds.
    pub fn violation(&self) -> Option<String> {
        self.stacks.iter().find_map(|(it, _)| it.lock().referee.violation.as_ref().map(|it| format!("{it:?}")))
    }
}

impl Replica {
    /// One stack's part of `/status`.
    pub fn status(&self, stack: usize) -> Value {
        json!(*self.statuses[stack].lock())
    }

    /// All that it has made so far: those of passes by AWS service, and the rest by what they are for.
    pub fn calls(&self) -> CallCounts {
        let mut sums = CallCounts::new();
        for link in &self.links {
            link.process(|it| {
                it.aws_calls.iter().chain(&it.other_calls).for_each(|(to, count)| *sums.entry(to).or_default() += count)
            });
        }
        sums
    }

    /// Those that it has made since it had made these.
    pub fn calls_since(&self, before: &CallCounts) -> CallCounts {
        self.calls().into_iter().map(|(to, count)| (to, count - before.get(to).unwrap_or(&0))).collect()
    }

    pub fn kill(&self) {
        self.links.iter().for_each(|link| link.kill.cancel());
    }

    /// SIGTERM.
    pub fn stop(&self) {
        self.links.iter().for_each(|link| link.stop.cancel());
    }
}
