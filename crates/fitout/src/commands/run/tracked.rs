//! One stack file as it changes. It compares bytes, which works alike for an editor's rename, a ConfigMap's symlink swap
//! and a network file system.

use std::collections::BTreeSet;
use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use fitout_daemon::Wanted;
use fitout_engine::Member;
use fitout_plan::live::ObjectKind;

use crate::neighbours;
use crate::stacks::{self, Found};

/// No file that a stack may name is longer.
const LONGEST_SOURCE: u64 = 64 << 20;

/// What one look at a file found.
pub struct Reading {
    /// The file, its bases, and the files and folders that they name.
    sources: Vec<PathBuf>,
    bytes: u64,
    /// `None` when the file is gone.
    result: Option<Result<Arc<Wanted>, String>>,
    warnings: Vec<String>,
}

impl Reading {
    pub fn take(path: &Path, known_sources: &[PathBuf]) -> Self {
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

    pub fn of(Found { path, result }: Found) -> Self {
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
    /// With a reading that counts as settled.
    pub fn new(reading: Reading) -> Self {
        Self { settled: Some(reading), ..Self::default() }
    }

    /// Whether it is gone, and has stayed so.
    pub fn is_gone(&self) -> bool {
        self.latest().is_none() && self.unsettled.is_none()
    }

    /// Those of the settled reading.
    pub fn warnings(&self) -> &[String] {
        self.settled.as_ref().map_or(&[], |reading| &reading.warnings)
    }

    /// Whether the last look found something new, which the next has to confirm.
    pub fn is_changing(&self) -> bool {
        self.unsettled.is_some()
    }

    pub fn has_settled(&self) -> bool {
        self.settled.is_some()
    }

    /// As the later stages have to see it. One edit to a base may settle in their files a look earlier than in this.
    pub fn member(&self, path: &Path) -> Option<Member> {
        let name = neighbours::name_of(path);
        Some(match (&self.unsettled, self.latest()) {
            (Some(_), _) => Member { name, file: Err("is being changed".into()) },
            (None, latest) => match latest? {
                Ok(wanted) => Member { name, file: Ok((wanted.stack.clone(), wanted.digest.clone())) },
                Err(error) => neighbours::unreadable(path, error),
            },
        })
    }

    /// Whether it has a new settled reading. One is settled once two looks in a row agree on it, or `at_once`.
    pub fn look(&mut self, path: &Path, at_once: bool, retry_broken: bool) -> bool {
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

    pub fn latest(&self) -> Option<&Result<Arc<Wanted>, String>> {
        self.settled.as_ref()?.result.as_ref()
    }
}
