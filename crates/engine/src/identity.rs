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
            let store = self.store(true, Inventory::new());
            let answer = timeout(TIME_LIMIT, store.ask(|view| Ok(view.caller()?.arn.clone()))).await;
            *identity = Identity { arn: answer.ok().and_then(Result::ok), asked: Some(Instant::now()) };
        }
        identity.arn.clone()
    }
}
