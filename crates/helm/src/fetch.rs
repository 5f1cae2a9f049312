//! Gets a chart onto this machine. Only here does helm have the user's settings and logins.

use std::path::{Path, PathBuf};
use std::time::Duration;

use fitout_plan::{ChartSource, Fault, FaultKind, RenderRequest, names};
use fitout_spec::{LocalChart, UNKNOWN_REPOSITORY};
use serde::Deserialize;

use crate::cache::{Cache, Pulled, sha256};
use crate::program::{Printed, Program, run};

const TIME_LIMIT: Duration = Duration::from_secs(90);
const MAX_ARCHIVE_BYTES: u64 = 64 << 20;

/// A chart that is ready to be rendered.
pub struct Fetched {
    /// An archive or a folder.
    pub path: PathBuf,
    /// SHA-256, in hex.
    pub hash: String,
}

/// An entry of `helm repo list`.
#[derive(Deserialize)]
struct Repository {
    name: String,
    url: String,
}

fn check_digest(wanted: Option<&String>, pulled: &Pulled) -> Result<(), Fault> {
    let found = format!("sha256:{}", pulled.archive);
    match wanted.filter(|wanted| **wanted != found && pulled.manifest.as_ref() != Some(wanted)) {
        None => Ok(()),
        Some(wanted) => Err(Fault::invalid(format!(
            "the chart has the digest {found}, and `digest` is {wanted}. If you trust this one, change `digest`"
        ))),
    }
}

pub async fn chart(helm: &Program, cache: &Cache, request: &RenderRequest, may_fetch: bool) -> Result<Fetched, Fault> {
    let (place, name) = match &request.source {
        ChartSource::Local(LocalChart { path, hash }) => {
            check_digest(request.digest.as_ref(), &Pulled { archive: hash.clone(), manifest: None })?;
            return Ok(Fetched { path: path.clone(), hash: hash.clone() });
        }
        ChartSource::Oci(reference) => (reference, ""),
        ChartSource::Repository { url, .. } if url == UNKNOWN_REPOSITORY => {
            return Err(Fault::invalid("its `repository` is still the placeholder that the import wrote. Fill it in"));
        }
        ChartSource::Repository { url, name } => (url, &**name),
    };
    let version = request.version.as_deref().unwrap_or_default();
    let key = names::hash(&[place, name, version], 40);
    let pulled = match cache.pulled(&key).filter(|it| check_digest(request.digest.as_ref(), it).is_ok()) {
        Some(pulled) => pulled,
        None if !may_fetch => return Err(Fault::new(FaultKind::OutOfReach, "this pass does not fetch charts")),
        None => {
            let (pulled, archive) = pull(helm, place, name, version).await.map_err(|cause| {
                let login = if name.is_empty() { "helm registry login" } else { "helm repo add" };
                Fault::invalid(format!(
                    "cannot fetch version {version} from {place}: {cause}. Check `chart` and `version`, the network, and \
                     any login (`{login}`)"
                ))
            })?;
            check_digest(request.digest.as_ref(), &pulled)?;
            cache.put_pulled(&key, &pulled, &archive)?;
            pulled
        }
    };
    Ok(Fetched { path: cache.archive_path(&pulled.archive), hash: pulled.archive })
}

/// As for Docker and containerd, a registry on this machine needs no TLS.
fn is_on_loopback(reference: &str) -> bool {
    let host = reference.trim_start_matches("oci://").split(['/', ':']).next().unwrap_or_default();
    host == "localhost" || host.parse::<std::net::Ipv4Addr>().is_ok_and(|address| address.is_loopback())
}

/// `name` is empty for an OCI reference.
async fn pull(helm: &Program, place: &str, name: &str, version: &str) -> Result<(Pulled, Vec<u8>), String> {
    let folder = tempfile::tempdir().map_err(|error| format!("cannot make a temporary folder: {error}"))?;
    let target = folder.path().join("chart");
    std::fs::create_dir(&target).map_err(|error| error.to_string())?;
    let helm = async |args: &[&str]| -> Result<Printed, String> {
        let mut command = helm.command();
        // The indexes that it downloads are not to take the place of the user's.
        command.args(args).env("HELM_REPOSITORY_CACHE", folder.path().join("indexes"));
        // `pull --repo` ignores that, and a service's user may have no home to write to.
        command.env("HELM_CACHE_HOME", folder.path().join("cache"));
        run(command.env("HELM_CONTENT_CACHE", folder.path().join("content")), "", TIME_LIMIT).await
    };
    let (destination, version) = (format!("--destination={}", target.display()), format!("--version={version}"));
    let printed = if name.is_empty() {
        let plain = if is_on_loopback(place) { &["--plain-http"][..] } else { &[] };
        helm(&[&["pull", place, &version, &destination], plain].concat()).await?
    } else {
        // Only a repository that is named gets its login. Helm 3 fails when it has none to list.
        let listed = helm(&["repo", "list", "--output=json"]).await.ok();
        let known: Vec<Repository> = listed.and_then(|it| serde_json::from_str(&it.stdout).ok()).unwrap_or_default();
        match known.iter().find(|it| it.url.trim_end_matches('/') == place) {
            Some(repository) => {
                helm(&["repo", "update", "--", &repository.name]).await?;
                helm(&["pull", &version, &destination, "--", &format!("{}/{name}", repository.name)]).await?
            }
            None => helm(&["pull", name, &format!("--repo={place}"), &version, &destination]).await?,
        }
    };
    let mut lines = printed.stdout.lines().chain(printed.stderr.lines()).filter(|_| name.is_empty());
    let manifest = lines.find_map(|line| line.strip_prefix("Digest: ")).map(|digest| digest.trim().to_owned());
    let archive = only_file(&target).map_err(|error| error.to_string())?;
    Ok((Pulled { archive: sha256(&archive), manifest }, archive))
}

fn only_file(folder: &Path) -> std::io::Result<Vec<u8>> {
    let entry = std::fs::read_dir(folder)?.next().ok_or_else(|| std::io::Error::other("helm gave no archive"))??;
    if entry.metadata()?.len() > MAX_ARCHIVE_BYTES {
        return Err(std::io::Error::other(format!("it is larger than the limit of {} MiB", MAX_ARCHIVE_BYTES >> 20)));
    }
    std::fs::read(entry.path())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_registry_on_this_machine_goes_without_tls() {
        let plain = ["localhost:5000", "127.0.0.1", "localhost.example.com", "127.0.0.1.example.com:443"];
        assert_eq!(plain.map(|host| is_on_loopback(&format!("oci://{host}/app"))), [true, true, false, false]);
    }
}
