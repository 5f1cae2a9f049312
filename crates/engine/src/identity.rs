//! Who a session is in AWS, for the history and for pauses.

use std::time::Duration;

use fitout_plan::Inventory;
use tokio::time::{Instant, timeout};

use crate::session::Session;

const TIME_LIMIT: Duration = Duration::from_secs(3);
/// So that an STS that does not answer slows few passes.
const ASK_AGAIN_AFTER: Duration = Duration::from_secs(300);

#[derive(Default)]
pub struct Identity {
    arn: Option<String>,
    asked: Option<Instant>,
}

impl Session {
    /// The caller's ARN, which STS is asked for once; `None` if it does not say within seconds.
    pub async fn identity(&self) -> Option<String> {
        let mut identity = self.identity.lock().await;
        if identity.arn.is_none() && identity.asked.is_none_or(|at| at.elapsed() >= ASK_AGAIN_AFTER) {
            *identity = Identity { arn: self.ask_sts().await, asked: Some(Instant::now()) };
        }
        identity.arn.clone()
    }

    /// Asks for the identity while `work` runs, to have it at hand afterwards. It neither waits for the answer nor
    /// remembers a failure.
    pub(crate) async fn learn_identity_during<T>(&self, work: impl Future<Output = T>) -> T {
        let learn = async {
            if let Some(arn) = self.ask_sts().await {
                self.identity.lock().await.arn = Some(arn);
            }
            std::future::pending().await
        };
        tokio::select! {
            biased;
            done = work => done,
            never = learn => never,
        }
    }

    async fn ask_sts(&self) -> Option<String> {
        let store = self.store(true, Inventory::new());
        timeout(TIME_LIMIT, store.ask(|view| Ok(view.caller()?.arn.clone()))).await.ok()?.ok()
    }
}
