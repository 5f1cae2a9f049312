//! The real helm, and a chart repository and OCI registry on loopback.

use std::path::Path;
use std::process::Output;

use serde::Deserialize;
use serde_json::json;

use crate::Sandbox;

/// Where a published chart can be pulled from.
#[derive(Clone, Debug, Deserialize)]
pub struct Published {
    pub name: String,
    pub version: String,
    /// The chart repository: `http://127.0.0.1:PORT/charts`.
    pub repository: String,
    /// `oci://127.0.0.1:PORT/charts/NAME`, for which helm needs `--plain-http`.
    pub oci: String,
    /// `sha256:…` of the archive, which is the same in both places.
    pub digest: String,
}

impl Sandbox {
    /// Runs helm as a cluster admin whose calls are not logged. It shares its settings and logins with
    /// [`command`](Self::command).
    pub fn helm(&self, args: &[&str]) -> Output {
        let mut command = self.command(self.helm_path());
        command.env("KUBECONFIG", &self.addresses.own_kubeconfig);
        command.env("KUBECACHEDIR", self.addresses.helm_home.join("discovery"));
        command.args(args).output().expect("helm to run")
    }

    /// The helm that the sandbox installed, which commands get as `FITOUT_HELM`.
    pub fn helm_path(&self) -> &Path {
        &self.addresses.helm
    }

    /// The folder that commands get as `FITOUT_CACHE_DIR`. A reset empties it.
    pub fn cache_dir(&self) -> &Path {
        &self.addresses.cache
    }

    /// Serves a chart's folder, or its archive, in place of any chart with the same name and version.
    pub fn publish_chart(&self, source: impl AsRef<Path>) -> Published {
        let source = std::path::absolute(source).expect("a chart's path");
        self.ask("publish_chart", json!({ "source": source }))
    }

    /// While down, the repository and the registry close each connection without an answer.
    pub fn set_registry_up(&self, up: bool) {
        self.order("set_registry_up", json!({ "up": up }));
    }

    /// From now on the repository and the registry ask for this login, by basic authentication.
    pub fn require_registry_login(&self, user: &str, password: &str) {
        self.order("require_registry_login", json!({ "user": user, "password": password }));
    }

    /// How many requests the repository and the registry have had since the last reset, answered or not.
    pub fn registry_requests(&self) -> usize {
        self.ask("registry_requests", json!({}))
    }

    pub(crate) fn helm_env(&self) -> [(&'static str, String); 6] {
        let home = &self.addresses.helm_home;
        [
            ("FITOUT_HELM", self.helm_path().to_owned()),
            ("FITOUT_CACHE_DIR", self.cache_dir().to_owned()),
            ("HELM_CONFIG_HOME", home.join("config")),
            ("HELM_CACHE_HOME", home.join("cache")),
            ("HELM_DATA_HOME", home.join("data")),
            // helm falls back on Docker's logins.
            ("DOCKER_CONFIG", home.join("docker")),
        ]
        .map(|(name, path)| (name, path.to_string_lossy().into_owned()))
    }
}
