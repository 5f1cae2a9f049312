//! A workload's entry in the making, from what runs.

use fitout_spec::{Descriptor, Stack};
use serde_json::{Value, json};

use super::Runner;
use crate::{Context, Manifest, default_images, manifests};

/// A stack with one workload that is being described. A setting stays only if the stack is sound with it, so what a
/// file cannot hold costs that one setting.
pub struct Settings {
    /// With the workload as it stands so far.
    pub stack: Stack,
    /// Whether the entry has the version that runs.
    pub is_pinned: bool,
    pub(super) workload: &'static Descriptor,
    /// Whether values that may hold secrets are taken.
    pub(super) reveal: bool,
    kubernetes_minor: Option<u32>,
    entry: Value,
    rendered: Vec<Manifest>,
}

impl Settings {
    /// Takes all that has a key from the DaemonSet and the controller. `Err` says why the stack cannot have them.
    pub fn of(
        stack: &Stack,
        node: Runner,
        controller: Option<Runner>,
        kubernetes_minor: Option<u32>,
        reveal: bool,
    ) -> Result<Self, String> {
        let (stack, workload) = (stack.clone(), node.workload);
        let mut settings = Self {
            stack,
            is_pinned: false,
            workload,
            reveal,
            kubernetes_minor,
            entry: Value::Null,
            rendered: Vec::new(),
        };
        let mut entry = json!({"namespace": node.namespace()});
        let usual_controller = workload.driver.as_ref().map_or("", |driver| driver.controller);
        for (runner, usual) in
            controller.map(|it| (it, usual_controller)).into_iter().chain([(node, workload.daemon_set)])
        {
            if runner.name() != usual {
                entry[runner.pods_key()]["name"] = runner.name().into();
            }
        }
        settings.replace(entry)?;
        let runners: Vec<_> = controller.into_iter().chain([node]).collect();
        // Options decide which containers there are, and the image which options there can be.
        settings.take_options(node, controller);
        settings.take_images(&runners);
        runners.into_iter().for_each(|runner| settings.take_pods(runner));
        Ok(settings)
    }

    fn replace(&mut self, entry: Value) -> Result<(), String> {
        let (mut stack, mut workloads) = (self.stack.clone(), json!(self.stack.workloads));
        workloads[self.workload.key] = entry.clone();
        stack.workloads = serde_json::from_value(workloads).map_err(|error| error.to_string())?;
        if let Some((path, message)) = stack.validate().iter().next() {
            return Err(format!("{path}: {message}"));
        }
        if let Some(flaw) = stack.workloads.flaws(&stack).pop() {
            return Err(flaw.message);
        }
        let cx = Context { stack: &stack, kubernetes_minor: self.kubernetes_minor, default_images: &default_images() };
        self.rendered = manifests(&cx).map_err(|errors| errors[0].to_string())?;
        (self.stack, self.entry) = (stack, entry);
        Ok(())
    }

    /// Sets the value under these keys of the entry, and says whether it has stayed. Null sets nothing.
    pub fn set(&mut self, keys: &[&str], value: impl Into<Value>) -> bool {
        let (mut entry, value) = (self.entry.clone(), value.into());
        if value.is_null() {
            return false;
        }
        *keys.iter().fold(&mut entry, |parent, key| &mut parent[key]) = value;
        self.replace(entry).is_ok()
    }

    /// The workload's objects as they would be written so far.
    pub fn objects(&self) -> impl Iterator<Item = &Manifest> {
        self.rendered.iter().filter(|it| it.owner == crate::Owner::Workload(self.workload))
    }

    /// What would be written so far in the place of this Deployment or DaemonSet.
    pub(super) fn counterpart(&self, runner: Runner) -> Value {
        let found = self.objects().find(|it| it.object["kind"] == runner.object["kind"]);
        found.map(|it| it.object.clone()).unwrap_or_default()
    }
}
