//! Users, which fitout only looks up.

use fitout_plan::Fault;

use super::GONE;
use crate::Aws;
use crate::errors::Outcome;
use crate::wire::subject;

impl Aws {
    pub(crate) async fn user_arn(&self, name: &str) -> Result<Option<String>, Fault> {
        const ACTION: &str = "iam:GetUser";
        let reply = self.call(ACTION, name, self.clients.iam().get_user().user_name(name).send()).await.unless(GONE)?;
        reply.map(|reply| Ok(subject(reply.user, ACTION)?.arn)).transpose()
    }
}
