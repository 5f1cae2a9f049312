//! The stack files as they change. It compares bytes, which works alike for an editor's rename, a ConfigMap's
//! symlink swap and a network file system.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use fitout_daemon::Wanted;
use fitout_plan::live::ObjectKind;
use fitout_spec::Escaped;

use crate::cli::Files;
use crate::stacks::{self, Found};

/// A broken file does not tell which bases it needs, so it is loaded again every so many looks.
const RETRY_BROKEN: u64 = 3;

/// No file that a stack may name is longer.
const LONGEST_SOURCE: u64 = 64 << 20;

/// What one look at a file found.
struct Reading {
    /// The file, its bases, and the files and folders that they name.
    sources: Vec<PathBuf>,
    bytes: u64,
    /// `None` when the file is gone.
    result: Option<Result<Arc<Wanted>, String>>,
    warnings: Vec<String>,
}

impl Reading {
    fn take(path: &Path, known_sources: &[PathBuf]) -> Self {
        let mut sources = if known_sources.is_empty() { vec![path.to_owned()] } else { known_sources.to_vec() };
        // Before loading, so that a write in between shows at the next look.
        let bytes = fingerprint(&sources);
        let mut reading = if path.is_file() {
            Self::of(stacks::load_one(path))
        } else {
            Self { sources: Vec::new(), bytes, result: None, warnings: Vec::new() }
        };
        if matches!(reading.result, Some(Ok(_))) {
            sources = reading.sources;
        }
        (reading.sources, reading.bytes) = (sources, bytes);
        reading
    }

    fn of(Found { path, result }: Found) -> Self {
        let (sources, warnings) = match &result {
            Ok(file) => (file.loaded.files.clone(), file.warnings.iter().map(ToString::to_string).collect()),
            Err(_) => (vec![path], Vec::new()),
        };
        let result = result.map_err(|errors| errors.to_string()).map(|file| {
            let (stack, digest) = (file.stack.clone(), file.loaded.digest.clone());
            // The other kinds are watched once the cluster has said what they are called.
            let kinds = file.graph.object_kinds.iter().copied().filter(|kind| ObjectKind::ALL.contains(kind)).collect();
            Arc::new(Wanted { id: file.id(), stack, digest, kinds })
        });
        Self { sources, bytes: 0, result: Some(result), warnings }
    }

    fn agrees_with(&self, other: &Self) -> bool {
        (self.bytes, self.digest_or_error()) == (other.bytes, other.digest_or_error())
    }

    fn digest_or_error(&self) -> Option<Result<&str, &str>> {
        self.result.as_ref().map(|result| result.as_ref().map(|it| &*it.digest).map_err(String::as_str))
    }
}

fn fingerprint(sources: &[PathBuf]) -> u64 {
    let mut hasher = DefaultHasher::new();
    for source in sources {
        // Opening a pipe would block.
        let file = source.is_file().then(|| File::open(source).ok()).flatten();
        let mut bytes = Vec::new();
        (file.map(|file| file.take(LONGEST_SOURCE).read_to_end(&mut bytes).ok()), bytes).hash(&mut hasher);
        let entries = std::fs::read_dir(source).into_iter().flatten().flatten();
        BTreeSet::from_iter(entries.map(|entry| entry.file_name())).hash(&mut hasher);
    }
    hasher.finish()
}

/// One file over time.
#[derive(Default)]
pub struct Tracked {
    /// The last version that was good.
    pub in_force: Option<Arc<Wanted>>,
    pub error: Option<String>,
    settled: Option<Reading>,
    unsettled: Option<Reading>,
}

impl Tracked {
    /// Whether it has a new settled reading. One is settled once two looks in a row agree on it, or `at_once`.
    fn look(&mut self, path: &Path, at_once: bool, retry_broken: bool) -> bool {
        if !at_once && self.is_at_rest(retry_broken) {
            return false;
        }
        let previous = self.unsettled.take();
        let sources = previous.as_ref().or(self.settled.as_ref()).map_or(&[][..], |it| &it.sources);
        let reading = Reading::take(path, sources);
        if self.settled.as_ref().is_some_and(|settled| settled.agrees_with(&reading)) {
            return false;
        }
        let has_settled = at_once || previous.is_some_and(|previous| previous.agrees_with(&reading));
        if has_settled {
            self.settled = Some(reading);
        } else {
            self.unsettled = Some(reading);
        }
        has_settled
    }

    /// Whether its bytes are still those of the settled reading, so that it need not be loaded.
    fn is_at_rest(&self, retry_broken: bool) -> bool {
        let (Some(settled), None) = (&self.settled, &self.unsettled) else { return false };
        let is_broken = matches!(settled.result, Some(Err(_)));
        !(is_broken && retry_broken) && settled.bytes == fingerprint(&settled.sources)
    }

    fn latest(&self) -> Option<&Result<Arc<Wanted>, String>> {
        self.settled.as_ref()?.result.as_ref()
    }
}

/// All the files that `--file` names, each with the version that is in force.
pub struct Folder {
    files: Files,
    /// A kubeconfig reaches only the cluster that the first stacks were for.
    only_cluster: Option<(String, String)>,
    /// Standard input or a pipe, which can be read only once.
    is_stream: bool,
    looks: u64,
    pub tracked: BTreeMap<PathBuf, Tracked>,
    /// Why the folder cannot be listed.
    pub error: Option<String>,
}

impl Folder {
    /// Fails unless there is at least one stack to run.
    pub fn open(files: Files, has_kubeconfig: bool) -> anyhow::Result<Self> {
        let is_stream = stacks::is_stdin(&files.file) || !(files.file.is_file() || files.file.is_dir());
        let mut folder = Self { files, only_cluster: None, is_stream, looks: 0, tracked: BTreeMap::new(), error: None };
        for path in stacks::paths(&folder.files)? {
            let reading = if is_stream { Reading::of(stacks::load_one(&path)) } else { Reading::take(&path, &[]) };
            folder.tracked.insert(path, Tracked { settled: Some(reading), ..Tracked::default() });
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
        Ok(folder)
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
        if changed {
            self.settle();
        }
        self.tracked.retain(|path, it| listed.contains(path) || it.latest().is_some() || it.unsettled.is_some());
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
            if let Some((_, name)) =
                self.only_cluster.as_ref().filter(|(region, name)| (region, name) != (&cluster.region, &cluster.name))
            {
                return Err(format!("{}: --kubeconfig reaches only the cluster {name}", path.display()));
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
        let settled = self.tracked.iter().filter(|(_, file)| file.settled.is_some());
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
                for warning in file.settled.iter().flat_map(|it| &it.warnings) {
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
