//! The cache on disk. Every file is written whole or not at all, and one that cannot be read counts as missing.

use std::fs::DirBuilder;
use std::io::Write;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use fitout_plan::{Fault, RenderRequest, Rendered, VERSION, names};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::program::Program;

/// Older renders are deleted whenever one is added. Archives stay.
const RENDERS_LAST: Duration = Duration::from_secs(30 * 24 * 3600);

pub struct Cache {
    root: PathBuf,
}

/// What a pull gave.
#[derive(Serialize, Deserialize)]
pub struct Pulled {
    /// SHA-256, in hex.
    pub archive: String,
    /// The digest of the OCI manifest, with its `sha256:`.
    pub manifest: Option<String>,
}

pub fn sha256(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// The APIs count only for a chart that asks about them, so that a new CRD leaves the others' renders good.
pub fn render_key(helm: &Program, chart: &str, request: &RenderRequest, reads_apis: bool) -> String {
    let RenderRequest { release, namespace, version, values, kubernetes_version, api_versions, .. } = request;
    let apis = reads_apis.then_some(api_versions);
    let inputs = serde_json::json!([release, namespace, version, values, kubernetes_version, apis]).to_string();
    names::hash(&[VERSION, &helm.identity, chart, &inputs], 40)
}

impl Cache {
    pub fn open() -> Result<Self, Fault> {
        let variable = |name: &str| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let of_user = || variable("XDG_CACHE_HOME").or_else(|| Some(variable("HOME")?.join(".cache")));
        let root = variable("FITOUT_CACHE_DIR").or_else(|| Some(of_user()?.join("fitout")));
        let root = root.and_then(|root| std::path::absolute(root.join("charts")).ok());
        root.map(|root| Self { root }).ok_or_else(|| Fault::invalid("charts need a cache folder. Set FITOUT_CACHE_DIR"))
    }

    fn put(&self, path: &Path, bytes: &[u8]) -> Result<(), Fault> {
        let folder = path.parent().unwrap_or(&self.root);
        let write = || -> std::io::Result<()> {
            DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
            let mut file = tempfile::NamedTempFile::new_in(folder)?;
            file.write_all(bytes)?;
            Ok(file.persist(path).map(drop)?)
        };
        write().map_err(|error| {
            Fault::invalid(format!(
                "cannot write to {}: {error}. Set FITOUT_CACHE_DIR to a writable folder",
                folder.display()
            ))
        })
    }

    fn json_path(&self, folder: &str, key: &str) -> PathBuf {
        self.root.join(folder).join(format!("{key}.json"))
    }

    pub fn archive_path(&self, hash: &str) -> PathBuf {
        self.root.join("archives").join(format!("{hash}.tgz"))
    }

    /// `None` unless the archive is there, and is still what was pulled.
    pub fn pulled(&self, key: &str) -> Option<Pulled> {
        let pulled: Pulled = serde_json::from_slice(&std::fs::read(self.json_path("pulls", key)).ok()?).ok()?;
        (sha256(&std::fs::read(self.archive_path(&pulled.archive)).ok()?) == pulled.archive).then_some(pulled)
    }

    pub fn put_pulled(&self, key: &str, pulled: &Pulled, archive: &[u8]) -> Result<(), Fault> {
        self.put(&self.archive_path(&pulled.archive), archive)?;
        self.put(&self.json_path("pulls", key), serde_json::json!(pulled).to_string().as_bytes())
    }

    pub fn render(&self, key: &str) -> Option<Rendered> {
        serde_json::from_slice(&std::fs::read(self.json_path("renders", key)).ok()?).ok()
    }

    pub fn put_render(&self, key: &str, rendered: &Rendered) -> Result<(), Fault> {
        for entry in std::fs::read_dir(self.root.join("renders")).into_iter().flatten().flatten() {
            let age = entry.metadata().and_then(|file| file.modified()).ok().and_then(|time| time.elapsed().ok());
            if age > Some(RENDERS_LAST) {
                // Another process may have been quicker.
                let _ = std::fs::remove_file(entry.path());
            }
        }
        let bytes = serde_json::to_vec(rendered).map_err(|error| Fault::invalid(error.to_string()))?;
        self.put(&self.json_path("renders", key), &bytes)
    }
}
