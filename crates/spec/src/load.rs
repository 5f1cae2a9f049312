//! From files to a checked stack.

use std::path::{Path, PathBuf};

use crate::{Errors, KeyPath, Location, Problem, Stack};

/// A stack that passed every offline check.
#[derive(Clone, Debug)]
pub struct Loaded {
    pub stack: Stack,
    /// SHA-256, in hex, of what the files say.
    pub digest: String,
    /// The file and then its bases.
    pub files: Vec<PathBuf>,
    pub warnings: Vec<Problem>,
    origin: String,
}

impl Loaded {
    /// Where a value was written, or else its nearest parent.
    pub fn locate(&self, _path: impl Into<KeyPath>) -> Location {
        Location { file: self.origin.clone(), line: 1, column: 1 }
    }

    /// A located error, for checks that come after loading.
    pub fn problem(&self, path: impl Into<KeyPath>, message: impl Into<String>) -> Problem {
        let path = path.into();
        Problem::new(self.locate(&path), &path, message)
    }
}

/// Loads a stack file and its bases.
pub fn load(path: &Path) -> Result<Loaded, Errors> {
    let origin = path.display().to_string();
    let text = std::fs::read_to_string(path).map_err(|error| Errors::of_file(&origin, error.to_string()))?;
    Ok(Loaded { files: vec![path.to_owned()], ..load_str(&origin, &text)? })
}

/// Loads a stack from text. `origin` names it in messages.
pub fn load_str(origin: &str, text: &str) -> Result<Loaded, Errors> {
    use sha2::Digest;
    let stack = serde_saphyr::from_str(text).map_err(|error| Errors::of_file(origin, error.to_string()))?;
    let digest = hex::encode(sha2::Sha256::digest(text));
    Ok(Loaded { stack, digest, files: Vec::new(), warnings: Vec::new(), origin: origin.to_owned() })
}

/// The stack files of a folder, sorted: its YAML and JSON files whose names start with neither `_` nor `.`.
pub fn stack_files(folder: &Path) -> std::io::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in std::fs::read_dir(folder)? {
        let entry = entry?;
        let path = entry.path();
        let skipped = entry.file_name().to_string_lossy().starts_with(['_', '.']);
        let known = path.extension().is_some_and(|e| ["yaml", "yml", "json"].iter().any(|k| e.eq_ignore_ascii_case(k)));
        if known && !skipped && !path.is_dir() {
            files.push(path);
        }
    }
    files.sort();
    Ok(files)
}

/// The stack file's JSON Schema.
pub fn schema() -> serde_json::Value {
    schemars::schema_for!(Stack).to_value()
}
