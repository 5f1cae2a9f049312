//! The bearer token that EKS takes: a presigned STS request, made without any call.

use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use aws_credential_types::Credentials;
use aws_sdk_sts::error::BoxError;
use aws_sigv4::http_request::{SignableBody, SignableRequest, SignatureLocation, SigningSettings, sign};
use aws_sigv4::sign::v4::SigningParams;
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use fitout_engine::TokenSource;
use fitout_plan::{Fault, partition};

use crate::Aws;

/// A token lasts 15 minutes. The rest is room for a clock that is behind.
const REUSE_FOR: Duration = Duration::from_secs(5 * 60);

#[derive(Clone)]
pub struct Token {
    text: String,
    signed_at: SystemTime,
    signed_by: Credentials,
}

impl Token {
    fn serves(&self, current: &Credentials, now: SystemTime) -> bool {
        self.signed_by == *current && now.duration_since(self.signed_at).is_ok_and(|age| age < REUSE_FOR)
    }
}

#[async_trait]
impl TokenSource for Aws {
    async fn token(&self, rejected: Option<&str>) -> Result<String, Fault> {
        let (identity, region) = (&self.clients.identity, &self.clients.region);
        let mut held = self.token.lock().clone();
        if let Some(token) = held.take_if(|token| Some(token.text.as_str()) == rejected) {
            identity.replace(&token.signed_by, region).await;
        }
        let credentials = identity.credentials(region).await?;
        let now = SystemTime::now();
        if let Some(token) = held.filter(|token| token.serves(&credentials, now)) {
            return Ok(token.text);
        }
        let text = presign(&self.cluster, region, &credentials, now)
            .map_err(|error| Fault::invalid(format!("cannot sign a token for cluster {}: {error}", self.cluster)))?;
        let token = Token { text: text.clone(), signed_at: now, signed_by: credentials };
        *self.token.lock() = Some(token);
        Ok(text)
    }
}

fn presign(cluster: &str, region: &str, credentials: &Credentials, now: SystemTime) -> Result<String, BoxError> {
    // EKS refuses any host but STS's own, so a configured endpoint plays no part.
    let suffix = partition::of(region).dns_suffix;
    let url = format!("https://sts.{region}.{suffix}/?Action=GetCallerIdentity&Version=2011-06-15");
    let mut settings = SigningSettings::default();
    settings.signature_location = SignatureLocation::QueryParams;
    settings.expires_in = Some(Duration::from_secs(60));
    let identity = credentials.clone().into();
    let params = SigningParams::builder().identity(&identity).region(region).name("sts").time(now).settings(settings);
    let signable =
        SignableRequest::new("GET", &url, [("x-k8s-aws-id", cluster)].into_iter(), SignableBody::Bytes(b""))?;
    let (signature, _) = sign(signable, &params.build()?.into())?.into_parts();
    let mut request = http::Request::get(&url).body(())?;
    signature.apply_to_request_http1x(&mut request);
    Ok(format!("k8s-aws-v1.{}", URL_SAFE_NO_PAD.encode(request.uri().to_string())))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn keys(id: &str) -> Credentials {
        Credentials::new(id, "secret", Some("a+b/c=".into()), None, "test")
    }

    fn url(cluster: &str, region: &str) -> String {
        let now = SystemTime::UNIX_EPOCH + Duration::from_secs(1_700_000_000);
        let token = presign(cluster, region, &keys("AKID"), now).unwrap();
        String::from_utf8(URL_SAFE_NO_PAD.decode(token.strip_prefix("k8s-aws-v1.").unwrap()).unwrap()).unwrap()
    }

    #[test]
    fn a_token_is_a_presigned_request_bound_to_the_cluster() {
        let url = url("prod", "eu-west-1");
        for part in [
            "https://sts.eu-west-1.amazonaws.com/?Action=GetCallerIdentity&Version=2011-06-15&",
            "X-Amz-SignedHeaders=host%3Bx-k8s-aws-id",
            "X-Amz-Expires=60",
            "X-Amz-Date=20231114T221320Z",
            "X-Amz-Security-Token=a%2Bb%2Fc%3D",
            // Worked out with a second SigV4 implementation.
            "X-Amz-Signature=aa0c8cf1fa0af944cf5ea0cf91f9798801497ea16f9e206a3615823cd379bad6",
        ] {
            assert!(url.contains(part), "{part} is not in {url}");
        }
    }

    #[test]
    fn a_token_names_the_sts_host_of_its_partition() {
        assert!(url("prod", "cn-north-1").starts_with("https://sts.cn-north-1.amazonaws.com.cn/?"));
        assert!(url("prod", "us-isob-east-1").starts_with("https://sts.us-isob-east-1.sc2s.sgov.gov/?"));
    }

    #[test]
    fn a_token_is_reused_only_while_young_and_signed_by_the_current_keys() {
        let signed_at = SystemTime::now();
        let token = Token { text: String::new(), signed_at, signed_by: keys("A") };
        let minute = Duration::from_secs(60);
        assert!(token.serves(&keys("A"), signed_at + minute));
        assert!(!token.serves(&keys("B"), signed_at + minute));
        assert!(!token.serves(&keys("A"), signed_at + 10 * minute));
        assert!(!token.serves(&keys("A"), signed_at - minute));
    }
}
