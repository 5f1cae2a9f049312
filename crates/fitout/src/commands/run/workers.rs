//! Keeps one worker running for each stack that is in force.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;

use fitout_daemon::{Daemon, FileError, SharedStatus, Wanted, Worker};
use fitout_engine::Notice;
use tokio::sync::watch;
use tokio::task::{JoinHandle, spawn_local};
use tokio_util::sync::CancellationToken;

use super::files::Folder;

struct Running {
    /// Sending, even the same stack again, starts its passes afresh.
    wanted: watch::Sender<Arc<Wanted>>,
    stop: CancellationToken,
    status: SharedStatus,
    task: JoinHandle<()>,
}

pub struct Workers {
    daemon: Rc<Daemon>,
    stop: CancellationToken,
    running: BTreeMap<PathBuf, Running>,
    /// Finishing their writes and releasing their leases.
    leaving: Vec<JoinHandle<()>>,
    /// The files that have been announced as unusable.
    broken: BTreeSet<PathBuf>,
}

impl Workers {
    pub fn new(daemon: Rc<Daemon>, stop: CancellationToken) -> Self {
        Self { daemon, stop, running: BTreeMap::new(), leaving: Vec::new(), broken: BTreeSet::new() }
    }

    pub fn follow(&mut self, folder: &Folder) {
        // Before any worker hears of a new file, so that none goes by what the earlier stages were until now.
        if folder.has_later_stage() {
            self.daemon.stages.set_members(folder.members());
        }
        // A worker's connections and lease are for one stack, reached in one way. It ends early only by a panic.
        let outdated = |path: &PathBuf, running: &mut Running| {
            let (old, new) = (running.wanted.borrow(), folder.tracked.get(path).and_then(|it| it.in_force.as_ref()));
            let same = |new: &Arc<Wanted>| new.id == old.id && new.stack.cluster.is_reached_like(&old.stack.cluster);
            !new.is_some_and(same) || running.task.is_finished()
        };
        for (_, running) in self.running.extract_if(.., outdated) {
            running.stop.cancel();
            self.leaving.push(running.task);
        }
        self.leaving.retain(|task| !task.is_finished());

        for (path, wanted) in folder.tracked.iter().filter_map(|(path, it)| Some((path, it.in_force.as_ref()?))) {
            let running = self.running.entry(path.clone()).or_insert_with(|| {
                let (sender, stop) = (watch::Sender::new(wanted.clone()), self.stop.child_token());
                let status = SharedStatus::new(&wanted.id, path);
                let worker = Worker::new(self.daemon.clone(), sender.subscribe(), status.clone(), stop.clone());
                Running { wanted: sender, stop, status, task: spawn_local(worker.run()) }
            });
            if running.wanted.borrow().digest != wanted.digest {
                running.wanted.send_replace(wanted.clone());
            }
        }

        let errors = folder.tracked.iter().filter_map(|(path, it)| Some((Some(path), it.error.as_ref()?)));
        let errors = errors.chain(folder.error.iter().map(|error| (None, error))).map(|(path, message)| FileError {
            file: path.map(|path| path.display().to_string()),
            message: message.clone(),
        });
        self.daemon.board.post(self.running.values().map(|it| it.status.clone()).collect(), errors.collect());
        self.announce_broken_files(folder);
    }

    fn announce_broken_files(&mut self, folder: &Folder) {
        let files = folder.tracked.iter().filter(|(_, it)| it.error.is_some()).map(|(path, _)| path);
        let broken: BTreeSet<_> = files.chain(folder.error.as_ref().map(|_| &folder.files.file)).cloned().collect();
        for path in broken.difference(&self.broken) {
            self.daemon.settings.notifier.tell(Notice::unusable_file(path));
        }
        self.broken = broken;
    }

    /// Has every stack looked at now, with its backoffs forgotten.
    pub fn wake(&self) {
        for running in self.running.values() {
            running.wanted.send_modify(|_| {});
        }
    }

    pub async fn stopped(&mut self) {
        for task in self.running.values_mut().map(|it| &mut it.task).chain(&mut self.leaving) {
            let _ = task.await;
        }
    }
}
