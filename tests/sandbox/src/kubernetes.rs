//! A test's own view of the cluster, and what can be done to the control plane.

use std::io::{Seek, Write};
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use serde_json::{Value, json};

use crate::Sandbox;

impl Sandbox {
    /// kubectl as a cluster admin whose calls are not logged.
    pub fn kubectl_command(&self) -> Command {
        let mut command = self.command(self.kubectl_path());
        command.env("KUBECONFIG", &self.addresses.own_kubeconfig).env("KUBECACHEDIR", self.folder().join("kubectl"));
        command.env("KUBERC", "off");
        command
    }

    /// Runs kubectl and returns its output. Panics if it fails.
    #[track_caller]
    pub fn kubectl(&self, args: &[&str]) -> String {
        self.kubectl_with_stdin(args, "")
    }

    /// Like [`kubectl`](Self::kubectl), with input for `-f -`.
    #[track_caller]
    pub fn kubectl_with_stdin(&self, args: &[&str], input: &str) -> String {
        match self.run_kubectl(args, input) {
            Ok(output) => output,
            Err(errors) => panic!("kubectl {} failed: {errors}", args.join(" ")),
        }
    }

    /// Like [`kubectl`](Self::kubectl), with `-o json` added and the result parsed.
    #[track_caller]
    pub fn kubectl_json(&self, args: &[&str]) -> Value {
        serde_json::from_str(&self.kubectl(&[args, &["-o", "json"]].concat())).expect("JSON from kubectl")
    }

    /// Like [`kubectl`](Self::kubectl), returning standard error if it fails.
    pub fn try_kubectl(&self, args: &[&str]) -> Result<String, String> {
        self.run_kubectl(args, "")
    }

    /// Applies manifests in YAML or JSON, without the download of the schema that makes kubectl slow.
    #[track_caller]
    pub fn apply(&self, manifests: &str) {
        self.kubectl_with_stdin(&["apply", "--server-side", "--validate=false", "-f", "-"], manifests);
    }

    /// Reads an API path, such as `/api/v1/nodes`, far more cheaply than kubectl. `None` is a 404.
    pub fn kube_get(&self, path: &str) -> Option<Value> {
        self.ask("kube_get", json!({ "path": path }))
    }

    fn run_kubectl(&self, args: &[&str], input: &str) -> Result<String, String> {
        let mut stdin = tempfile::tempfile().expect("a file for kubectl's input");
        stdin.write_all(input.as_bytes()).and_then(|()| stdin.rewind()).expect("a file for kubectl's input");
        let output = self.kubectl_command().args(args).stdin(stdin).output().expect("kubectl to run");
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        if output.status.success() { Ok(text(&output.stdout)) } else { Err(text(&output.stderr)) }
    }

    /// The kubectl that the sandbox installed.
    pub fn kubectl_path(&self) -> &Path {
        &self.addresses.kubectl
    }

    /// A cluster admin's kubeconfig for the program under test: its calls are logged.
    pub fn kubeconfig(&self) -> &Path {
        &self.addresses.guest_kubeconfig
    }

    /// Kills the apiserver and waits until a new one is ready, with the same data. Takes seconds.
    pub fn restart_apiserver(&self) {
        self.order("restart_apiserver", json!({ "new_ca": false }));
    }

    /// Restarts the apiserver under a new CA, which DescribeCluster gives from then on.
    pub fn rotate_ca(&self) {
        self.order("restart_apiserver", json!({ "new_ca": true }));
    }

    /// Freezes the apiserver, and returns when it runs again. Connections stay open and requests wait.
    pub fn stall_apiserver(&self, time: Duration) {
        self.order("stall_apiserver", json!({ "seconds": time.as_secs_f64() }));
    }

    /// Makes a claim that is bound to a volume in a zone such as `us-east-1a`, where its pod must then run.
    ///
    /// A StatefulSet takes a claim that is named `TEMPLATE-SET-ORDINAL`. The volume's driver is none of AWS's.
    pub fn add_volume(&self, namespace: &str, claim: &str, zone: &str) {
        self.order("add_volume", json!({ "namespace": namespace, "claim": claim, "zone": zone }));
    }

    /// How many pods with a label, given as `key=value`, are Ready and not terminating.
    pub fn ready_pods(&self, label: &str) -> usize {
        self.ask("ready_pods", json!({ "label": label }))
    }

    /// Starts to follow [`ready_pods`](Self::ready_pods) through every change of a pod.
    pub fn track_ready(&self, label: &str) {
        self.order("track_ready", json!({ "label": label }));
    }

    /// The lowest count since [`track_ready`](Self::track_ready).
    pub fn fewest_ready(&self, label: &str) -> usize {
        self.ask("fewest_ready", json!({ "label": label }))
    }
}
