//! The environment that points a program at the sandbox.

use std::ffi::OsStr;
use std::process::Command;

use serde_json::{Value, json};

use crate::{Cluster, REGION, Sandbox};

/// Whose credentials a program gets. Each is an IAM user of [`ACCOUNT`](crate::ACCOUNT).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Identity {
    /// `user/admin`: may do anything, in AWS and in the account's clusters.
    Admin,
    /// `user/read-only`: may read everything and write nothing, on both sides.
    ReadOnly,
    /// `user/unknown`: may do anything in AWS, and gets 401 from a cluster until it is given an access entry.
    Unknown,
    /// `user/writer`: in `demo`, has only what [`Sandbox::set_writer_rbac`] gives, and gets 401 before that.
    /// In AWS it may do anything, until [`Sandbox::set_writer_policy`].
    Writer,
    /// Credentials that have expired.
    Expired,
}

impl Identity {
    /// As it appears in [`Call::access_key`](crate::Call::access_key).
    pub fn access_key(self) -> &'static str {
        match self {
            Self::Admin => "SANDBOXADMIN",
            Self::ReadOnly => "SANDBOXREADONLY",
            Self::Unknown => "SANDBOXUNKNOWN",
            Self::Writer => "SANDBOXWRITER",
            Self::Expired => "SANDBOXEXPIRED",
        }
    }
}

/// The text of `config/deploy/rbac.yaml`, as it is now.
pub fn shipped_rbac() -> String {
    std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../../config/deploy/rbac.yaml"))
        .expect("config/deploy/rbac.yaml")
}

impl Sandbox {
    /// Applies RBAC manifests, such as [`shipped_rbac`], and puts [`Identity::Writer`] in the group `fitout:writers`.
    #[track_caller]
    pub fn set_writer_rbac(&self, manifests: &str) {
        self.set_writer_rbac_in(&Cluster::demo(), manifests);
    }

    /// Like [`set_writer_rbac`](Self::set_writer_rbac), for another cluster.
    #[track_caller]
    pub fn set_writer_rbac_in(&self, at: &Cluster, manifests: &str) {
        self.apply(manifests);
        self.order("admit_writer", json!({ "at": at }));
    }

    /// From now on AWS denies [`Identity::Writer`] whatever this IAM policy does not allow.
    pub fn set_writer_policy(&self, policy: &Value) {
        self.order("set_writer_policy", json!({ "policy": policy }));
    }

    /// The variables with which an AWS SDK reaches the sandbox, and nothing else, as [`Identity::Admin`], and
    /// those that give fitout and helm the sandbox's helm and folders.
    pub fn env(&self) -> Vec<(&'static str, String)> {
        self.env_as(Identity::Admin)
    }

    /// Like [`env`](Self::env), for any identity.
    pub fn env_as(&self, identity: Identity) -> Vec<(&'static str, String)> {
        [
            ("AWS_ENDPOINT_URL", self.aws_url()),
            ("AWS_ACCESS_KEY_ID", identity.access_key()),
            ("AWS_SECRET_ACCESS_KEY", "sandbox"),
            ("AWS_REGION", REGION),
            ("AWS_EC2_METADATA_DISABLED", "true"),
            ("AWS_CONFIG_FILE", "/dev/null"),
            ("AWS_SHARED_CREDENTIALS_FILE", "/dev/null"),
            ("NO_PROXY", "127.0.0.1"),
        ]
        .map(|(name, value)| (name, value.to_owned()))
        .into_iter()
        .chain(self.helm_env())
        .collect()
    }

    /// A command with [`env`](Self::env) in place of the ambient `AWS_*`, `HELM_*`, proxies and `KUBECONFIG`.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        self.command_as(Identity::Admin, program)
    }

    /// Like [`command`](Self::command), for any identity.
    pub fn command_as(&self, identity: Identity, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        for (name, _) in std::env::vars_os() {
            let upper = name.to_string_lossy().to_uppercase();
            let is_setting = upper.starts_with("AWS_") || upper.starts_with("HELM_");
            if is_setting || upper.ends_with("_PROXY") || upper == "KUBECONFIG" {
                command.env_remove(name);
            }
        }
        command.envs(self.env_as(identity));
        command
    }
}
