//! The ConfigMap that holds a stack's history.
//!
//! It lacks the stack's label, so no release watches, surveys or prunes it.

use std::time::Duration;

use fitout_plan::live::{ObjectKind, ObjectRef};
use fitout_plan::{Fault, KubeAnswer, KubeOp, KubeQuery, marks, names};
use tokio::time::{sleep, timeout};

use crate::pace::next_retry;
use crate::provider::KubeProvider;

/// On a history's ConfigMap: the name of its stack.
pub const HISTORY_LABEL: &str = "fitout/history";
pub const TIME_LIMIT: Duration = Duration::from_secs(5);

pub struct Shelf<'a> {
    pub kube: &'a dyn KubeProvider,
    pub stack: &'a str,
}

impl Shelf<'_> {
    fn target(&self) -> ObjectRef {
        ObjectRef::new(ObjectKind::ConfigMap, Some("kube-system"), &names::history(self.stack))
    }

    pub async fn read(&self, key: &str) -> Result<Option<String>, Fault> {
        let answer = self.kube.read(&KubeQuery::Object { target: self.target() }).await?;
        let KubeAnswer::Object(Some(object)) = answer else { return Ok(None) };
        if object["metadata"]["labels"][HISTORY_LABEL] != self.stack {
            return Err(Fault::invalid(format!(
                "{} is where fitout keeps this stack's history, but it lacks the label {HISTORY_LABEL}={}. Restore \
                 the label, or delete it",
                self.target(),
                self.stack
            )));
        }
        Ok(object["data"][key].as_str().map(Into::into))
    }

    /// Replaces a key's text, unless `change` gives none. If another writer comes between, it begins again.
    pub async fn update(&self, key: &str, change: impl Fn(&str) -> Option<String>) -> Result<(), Fault> {
        let tries = async {
            let mut failures = 0;
            loop {
                match self.try_update(key, &change).await {
                    Err(fault) if fault.kind.is_retryable() => sleep(next_retry(failures)).await,
                    result => return result,
                }
                failures += 1;
            }
        };
        let too_slow = |_| Err(Fault::invalid(format!("{} could not be written in time", self.target())));
        timeout(TIME_LIMIT, tries).await.unwrap_or_else(too_slow)
    }

    async fn try_update(&self, key: &str, change: &impl Fn(&str) -> Option<String>) -> Result<(), Fault> {
        let stored = self.read(key).await?;
        let Some(text) = change(stored.as_deref().unwrap_or_default()) else { return Ok(()) };
        let labels = [(marks::MANAGED_BY_LABEL, marks::MANAGER), (HISTORY_LABEL, self.stack)];
        let op = KubeOp::PatchRecord {
            target: self.target(),
            labels: labels.into_iter().map(|(key, value)| (key.into(), value.into())).collect(),
            data: [(key.into(), Some(text))].into(),
            expected: [(key.into(), stored)].into(),
        };
        self.kube.write(&op).await
    }
}
