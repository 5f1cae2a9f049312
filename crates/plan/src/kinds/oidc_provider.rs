//! The cluster's IAM OIDC provider. There is one per cluster, so one that exists is reused as it is.

use crate::change::{Assessment, Health};
use crate::live::Tags;
use crate::op::{AwsOp, Taggable};
use crate::record::Claim;
use crate::resource::{Context, Edge, Resource, assess_tags, exists};
use crate::view::Known;

pub const NAME: &str = "cluster";

pub struct OidcProvider {
    pub audience: String,
    pub tags: Tags,
}

impl Resource for OidcProvider {
    fn address(&self) -> String {
        format!("OidcProvider/{NAME}")
    }

    fn needs(&self) -> Vec<Edge> {
        Vec::new()
    }

    fn assess(&self, cx: &Context, out: &mut Assessment) -> Known<()> {
        let arn = cx.site.oidc_provider_arn()?;
        let client_id = self.audience.clone();
        let tags = cx.site.marked(NAME, &self.tags);
        out.claims.insert(Claim::Listed(arn.clone()));
        let Some(live) = cx.view.oidc_provider(&arn)? else {
            let url = cx.site.live_cluster()?.issuer.clone();
            out.create().set("url", &url).set("clientIds", [&client_id]).run(AwsOp::CreateOidcProvider {
                url,
                client_id,
                tags,
            });
            return Ok(());
        };
        out.outputs.insert("arn", arn.clone());
        let accepts = live.client_ids.contains(&client_id);
        if cx.site.owned_as(&live.tags).is_none() {
            if !accepts {
                out.refusals.push(format!(
                    "the cluster's OIDC provider is not this stack's and lacks the client id {client_id}. Run `aws iam \
                     add-client-id-to-open-id-connect-provider --open-id-connect-provider-arn {arn} \
                     --client-id {client_id}`"
                ));
            }
            return Ok(());
        }
        assess_tags(Taggable::OidcProvider { arn: arn.clone() }, &live.tags, &tags, out);
        if !accepts {
            out.update(
                "clientIds",
                (),
                &client_id,
                AwsOp::AddClientId { arn: arn.clone(), client_id: client_id.clone() },
            );
        }
        for extra in live.client_ids.iter().filter(|id| **id != client_id) {
            out.revoke("clientIds", extra, AwsOp::RemoveClientId { arn: arn.clone(), client_id: extra.clone() });
        }
        Ok(())
    }

    fn health(&self, cx: &Context) -> Known<Health> {
        Ok(exists(cx.view.oidc_provider(cx.site.oidc_provider_arn()?)?.is_some()))
    }
}
