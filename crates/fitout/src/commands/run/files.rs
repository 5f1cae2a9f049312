//! The stack files as they change, and the version of each that is in force.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use fitout_daemon::Wanted;
use fitout_engine::Member;
use fitout_spec::{Cluster, Escaped};

use super::tracked::{Reading, Tracked};
use crate::cli::Files;
use crate::{neighbours, stacks};

/// A broken file does not tell which bases it needs, so it is loaded again every so many looks.
const RETRY_BROKEN: u64 = 3;
/// A larger folder is looked at less often, so that at rest it costs no more than one of this size.
const FILES_PER_TICK: usize = 100;

/// All the files that `--file` names, each with the version that is in force.
pub struct Folder {
    pub files: Files,
    /// A kubeconfig reaches only the cluster that the first stacks were for.
    pub only_cluster: Option<Cluster>,
    /// Standard input or a pipe, which can be read only once.
    is_stream: bool,
    looks: u64,
    ticks_skipped: usize,
    pub tracked: BTreeMap<PathBuf, Tracked>,
    /// Why the folder cannot be listed.
    pub error: Option<String>,
    /// The folder that a single file lies in, if that has a stage.
    around: Option<Box<Folder>>,
    /// It is such a folder, none of whose stacks is run.
    is_only_read: bool,
}

impl Folder {
    /// Fails unless there is at least one stack to run.
    pub fn open(files: Files, has_kubeconfig: bool) -> anyhow::Result<Self> {
        let is_stream = stacks::is_stdin(&files.file) || !(files.file.is_file() || files.file.is_dir());
        let mut folder = Self { is_stream, ..Self::empty(files) };
        for path in stacks::paths(&folder.files)? {
            let reading = if is_stream { Reading::of(stacks::load_one(&path)) } else { Reading::take(&path, &[]) };
            folder.tracked.insert(path, Tracked::new(reading));
        }
        let name = folder.files.file.display().to_string();
        anyhow::ensure!(!folder.tracked.is_empty(), "{name} holds no stack file (.yaml, .yml or .json)");
        let verdicts = folder.verdicts();
        let good: Vec<_> = verdicts.values().flatten().flatten().map(|it| &*it.stack).collect();
        let errors: Vec<_> = verdicts.values().filter_map(|it| it.as_ref().err().cloned()).collect();
        anyhow::ensure!(!good.is_empty() || errors.is_empty(), "{}", errors.join("\n"));
        for cluster in &folder.files.clusters {
            let found = good.iter().any(|it| it.cluster.name == *cluster) || !errors.is_empty();
            anyhow::ensure!(found, "no stack in {name} is for the cluster {cluster}");
        }
        if has_kubeconfig {
            folder.only_cluster = stacks::only_cluster(good.into_iter())?;
        }
        folder.settle();
        folder.look_around(true);
        Ok(folder)
    }

    fn empty(files: Files) -> Self {
        let (only_cluster, is_stream, looks, ticks_skipped, tracked, error, around, is_only_read) = Default::default();
        Self { files, only_cluster, is_stream, looks, ticks_skipped, tracked, error, around, is_only_read }
    }

    /// Whether a stack in force has earlier stages to wait for.
    pub fn has_later_stage(&self) -> bool {
        self.tracked.values().flat_map(|it| &it.in_force).any(|wanted| wanted.stack.stage() > 0)
    }

    /// Follows the other files of a single file's folder, for as long as that has a stage to wait in.
    fn look_around(&mut self, at_once: bool) {
        let has_stage = self.has_later_stage();
        let folder = neighbours::folder_of(&self.files.file).filter(|it| *it != self.files.file);
        match folder {
            Some(folder) if has_stage => {
                let files = Files { file: folder.into(), clusters: Vec::new() };
                self.around
                    .get_or_insert_with(|| Box::new(Self { is_only_read: true, ..Self::empty(files) }))
                    .look(at_once);
            }
            // The file itself may be away for a moment.
            None if has_stage => {}
            _ => self.around = None,
        }
    }

    /// The stacks that count for a later stage, also those that `--cluster` leaves out.
    pub fn members(&self) -> Vec<Member> {
        if self.is_stream {
            return vec![neighbours::unseen()];
        }
        let folder = self.around.as_deref().unwrap_or(self);
        let unlisted = folder.error.iter().map(|error| neighbours::unlisted(error));
        folder.tracked.iter().filter_map(|(path, file)| file.member(path)).chain(unlisted).collect()
    }

    /// Looks if that is due, and tells whether it did. A look takes in every file, as the stages have to see an edit
    /// to a base in all of them together.
    pub fn tick(&mut self) -> bool {
        let files = || self.tracked.values().chain(self.around.iter().flat_map(|it| it.tracked.values()));
        let ticks = self.around.as_deref().unwrap_or(self).tracked.len().div_ceil(FILES_PER_TICK);
        if self.ticks_skipped + 1 < ticks && !files().any(Tracked::is_changing) {
            self.ticks_skipped += 1;
            return false;
        }
        self.ticks_skipped = 0;
        self.look(false);
        true
    }

    /// With `at_once`, takes what is there without waiting for it to settle.
    pub fn look(&mut self, at_once: bool) {
        if self.is_stream {
            return;
        }
        self.looks += 1;
        let listed = stacks::paths(&self.files).map_err(|error| format!("{error:#}"));
        if let Some(error) = listed.as_ref().err().filter(|error| self.error.as_ref() != Some(error)) {
            tracing::error!("{}", Escaped(error));
        }
        self.error = listed.as_ref().err().cloned();
        let Ok(listed) = listed else { return };
        for path in &listed {
            self.tracked.entry(path.clone()).or_default();
        }
        let retry = self.looks.is_multiple_of(RETRY_BROKEN);
        let mut changed = false;
        for (path, file) in &mut self.tracked {
            changed |= file.look(path, at_once, retry);
        }
        if changed && !self.is_only_read {
            self.settle();
        }
        self.tracked.retain(|path, it| !it.is_gone() || listed.contains(path));
        self.look_around(at_once);
    }

    /// For each settled file: the stack to run, none, or why it is refused.
    fn verdicts(&self) -> BTreeMap<PathBuf, Result<Option<Arc<Wanted>>, String>> {
        let verdict = |path: &Path, file: &Tracked| {
            let wanted = match file.latest() {
                None if path == self.files.file => return Err(format!("{} is gone", path.display())),
                None => return Ok(None),
                Some(result) => result.clone()?,
            };
            let cluster = &wanted.stack.cluster;
            if !self.files.clusters.is_empty() && !self.files.clusters.contains(&cluster.name) {
                return Ok(None);
            }
            if let Some(only) = self.only_cluster.as_ref().filter(|only| !stacks::may_be_one(only, cluster)) {
                return Err(format!("{}: --kubeconfig reaches only the cluster {}", path.display(), only.name));
            }
            let claims = |other: &Tracked| {
                let stands_for = other.latest().and_then(|latest| latest.as_ref().ok().or(other.in_force.as_ref()));
                stands_for.is_some_and(|it| stacks::share_an_owner(&it.stack, &wanted.stack))
            };
            match self.tracked.iter().find(|(other, file)| *other != path && claims(file)) {
                Some((other, _)) => {
                    Err(format!("{}: {}", path.display(), stacks::duplicate_message(other, &wanted.id)))
                }
                None => Ok(Some(wanted)),
            }
        };
        let settled = self.tracked.iter().filter(|(_, file)| file.has_settled());
        settled.map(|(path, file)| (path.clone(), verdict(path, file))).collect()
    }

    fn settle(&mut self) {
        for (path, verdict) in self.verdicts() {
            let Some(file) = self.tracked.get_mut(&path) else { continue };
            let name = Escaped(&path.to_string_lossy()).to_string();
            let left = file.latest().is_none() || matches!(verdict, Ok(None));
            if let Some(old) = file.in_force.take_if(|_| left) {
                tracing::warn!(stack = old.id, "{name} no longer holds this stack; nothing of it is deleted");
            }
            let error = verdict.as_ref().err().cloned();
            if let Some(error) = error.as_ref().filter(|_| error != file.error) {
                let kept = if file.in_force.is_some() { " (its last good version stays in force)" } else { "" };
                tracing::error!("{name} is not used{kept}: {}", Escaped(&error.replace('\n', "; ")));
            }
            let mended = std::mem::replace(&mut file.error, error).is_some();
            let Ok(Some(wanted)) = verdict else { continue };
            if mended || file.in_force.as_ref().is_none_or(|old| old.digest != wanted.digest) {
                tracing::info!(stack = wanted.id, "loaded {name}");
                for warning in file.warnings() {
                    tracing::warn!(stack = wanted.id, "{}", Escaped(warning));
                }
            }
            file.in_force = Some(wanted);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HEAD: &str = "apiVersion: fitout/v1\ncluster: {name: demo, region: us-east-1}\n";

    fn tags(folder: &Folder) -> Option<usize> {
        Some(folder.tracked.values().next()?.in_force.as_ref()?.stack.tags.len())
    }

    #[test]
    fn a_file_is_taken_only_once_it_stands_still() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("a.yaml");
        let write = |tags: &str| std::fs::write(&path, format!("{HEAD}{tags}")).unwrap();
        write("tags:\n  a: x\n");
        let mut folder = Folder::open(Files { file: dir.path().into(), clusters: Vec::new() }, false).unwrap();

        // An editor moves it away, and writes it anew in parts that are each a good file.
        std::fs::remove_file(&path).unwrap();
        folder.look(false);
        assert_eq!(tags(&folder), Some(1));
        for part in ["", "tags:\n  a: x\n  b: x\n", "tags:\n  a: x\n  b: x\n  c: x\n"] {
            write(part);
            folder.look(false);
            assert_eq!(tags(&folder), Some(1));
        }
        folder.look(false);
        assert_eq!(tags(&folder), Some(3));

        write("");
        folder.look(true);
        assert_eq!(tags(&folder), Some(0));
    }

    #[test]
    fn a_large_folder_is_looked_at_less_often_until_a_file_changes() {
        let dir = tempfile::tempdir().unwrap();
        let write = |at: usize, tags: &str| {
            std::fs::write(dir.path().join(format!("{at:03}.yaml")), format!("{HEAD}name: s{at}\n{tags}")).unwrap()
        };
        write(0, "");
        let mut folder = Folder::open(Files { file: dir.path().into(), clusters: Vec::new() }, false).unwrap();
        assert_eq!([folder.tick(), folder.tick()], [true; 2]);

        (1..=FILES_PER_TICK).for_each(|at| write(at, ""));
        folder.look(true);
        assert_eq!([folder.tick(), folder.tick()], [false, true]);
        write(0, "tags: {a: x}");
        assert_eq!([folder.tick(), folder.tick(), folder.tick()], [false, true, true]);
        assert_eq!((tags(&folder), folder.tick()), (Some(1), false));
    }

    #[test]
    fn a_file_is_mended_by_the_arrival_of_its_base() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("a.yaml");
        std::fs::write(&path, HEAD).unwrap();
        let mut folder = Folder::open(Files { file: path.clone(), clusters: Vec::new() }, false).unwrap();
        std::fs::write(&path, format!("{HEAD}extends: base.yaml")).unwrap();
        folder.look(true);
        assert!(folder.tracked[&path].error.is_some());

        std::fs::write(dir.path().join("base.yaml"), "tags: {a: x}").unwrap();
        (0..RETRY_BROKEN + 2).for_each(|_| folder.look(false));
        assert_eq!((tags(&folder), &folder.tracked[&path].error), (Some(1), &None));
    }
}
