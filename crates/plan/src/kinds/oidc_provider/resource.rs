//! Compares the provider that IRSA needs with what IAM has.

use fitout_spec::Identity;

use super::{NAME, Write};
use crate::KindId;
use crate::core::{Address, Assessment, Builder, Context, Edge, Health, Known, Resource, Section, assess_tags, exists};
use crate::kinds::role;
use crate::kinds::role::trust;
use crate::live::Tags;

pub struct OidcProvider {
    pub audience: String,
    pub tags: Tags,
}

/// Adds the provider if any account uses IRSA.
pub fn declare(builder: &mut Builder) {
    let stack = builder.stack;
    if role::uses(stack, Identity::Irsa) {
        builder.add(Section::Trust, OidcProvider { audience: trust::audience(stack).into(), tags: stack.tags.clone() });
    }
}

impl Resource for OidcProvider {
    fn address(&self) -> Address {
        super::address()
    }

    fn outputs(&self) -> &'static [&'static str] {
        &["arn"]
    }

    fn needs(&self) -> Vec<Edge> {
        Vec::new()
    }

    fn assess(&self, cx: &Context, out: &mut Assessment) -> Known<()> {
        let arn = cx.target.oidc_provider_arn()?;
        let client_id = self.audience.clone();
        let tags = cx.target.marked(NAME, &self.tags);
        out.claim(KindId::OidcProvider, &arn);
        let Some(live) = cx.view.oidc_provider(&arn)? else {
            let url = cx.target.live_cluster()?.issuer.clone();
            out.create().set("url", &url).set("clientIds", [&client_id]).run(Write::Create { url, client_id, tags });
            return Ok(());
        };
        out.outputs.insert("arn", arn.clone());
        let accepts = live.client_ids.contains(&client_id);
        if cx.target.owned_as(&live.tags).is_none() {
            if !accepts {
                out.refuse(format!(
                    "the cluster's OIDC provider is not this stack's and lacks the client id {client_id}. Run `aws iam \
                     add-client-id-to-open-id-connect-provider --open-id-connect-provider-arn {arn} \
                     --client-id {client_id}`"
                ));
            }
            return Ok(());
        }
        assess_tags(|edit| Write::Retag { arn: arn.clone(), edit }, &live.tags, &tags, out);
        if !accepts {
            out.update(
                "clientIds",
                (),
                &client_id,
                Write::AddClientId { arn: arn.clone(), client_id: client_id.clone() },
            );
        }
        for extra in live.client_ids.iter().filter(|id| **id != client_id) {
            out.revoke("clientIds", extra, Write::RemoveClientId { arn: arn.clone(), client_id: extra.clone() });
        }
        Ok(())
    }

    fn health(&self, cx: &Context) -> Known<Health> {
        Ok(exists(cx.view.oidc_provider(cx.target.oidc_provider_arn()?)?.is_some()))
    }
}
