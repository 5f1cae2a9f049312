//! Posts notifications to `FITOUT_NOTIFY_URL`. The URL is a secret, so no message here has any part of it.

use std::error::Error;
use std::net::IpAddr;
use std::sync::OnceLock;

use anyhow::{anyhow, bail};
use async_trait::async_trait;
use aws_smithy_http_client::Connector;
use aws_smithy_http_client::proxy::ProxyConfig;
use aws_smithy_http_client::tls::rustls_provider::CryptoMode;
use aws_smithy_http_client::tls::{Provider, TlsContext, TrustStore};
use aws_smithy_runtime_api::client::http::HttpConnector;
use aws_smithy_types::body::SdkBody;
use fitout_engine::{NOTIFY_URL_VARIABLE, Notifier, Receiver, Undelivered};
use http::Uri;
use http::header::{CONTENT_TYPE, USER_AGENT};

/// One that posts nothing if the variable is unset or empty.
pub async fn notifier() -> anyhow::Result<Notifier> {
    let setting = std::env::var_os(NOTIFY_URL_VARIABLE).unwrap_or_default();
    let setting = setting.to_string_lossy();
    if setting.trim().is_empty() {
        return Ok(Notifier::default());
    }
    let url = parse(setting.trim()).map_err(|flaw| {
        anyhow!("{NOTIFY_URL_VARIABLE} {flaw}. Set it to a webhook's URL, as https://HOST/PATH, or unset it")
    })?;
    // A proxy that inspects the calls to AWS inspects these too.
    let bundle = fitout_aws::bundled_authorities().await?;
    let roots = bundle.into_iter().fold(TrustStore::default(), TrustStore::with_pem_certificate);
    let tls = TlsContext::builder().with_trust_store(roots).build()?;
    Ok(Notifier::start(Webhook { url, tls, connector: OnceLock::new() }))
}

fn parse(text: &str) -> anyhow::Result<Uri> {
    let Some(url) = text.parse::<Uri>().ok().filter(|_| text.is_ascii()) else { bail!("is not a URL") };
    let (host, authority) = (url.host().unwrap_or_default(), url.authority().map_or("", |it| it.as_str()));
    if !matches!(url.scheme_str(), Some("https" | "http")) {
        bail!("does not begin with https:// or http://");
    } else if authority.contains('@') {
        bail!("has a user or password before its host, which fitout does not send");
    } else if host.is_empty() || (authority != host && url.port().is_none()) {
        bail!("has no valid host and port");
    }
    Ok(url)
}

struct Webhook {
    url: Uri,
    tls: TlsContext,
    /// Made for the first message, as it parses the system's authorities.
    connector: OnceLock<Connector>,
}

impl Webhook {
    /// The AWS SDK's connector, so that proxies work as they do for AWS. It follows no redirect.
    fn connect(&self) -> Connector {
        let host = self.url.host().unwrap_or_default().trim_matches(['[', ']']);
        let is_local = host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback());
        Connector::builder()
            .proxy_config(if is_local { ProxyConfig::disabled() } else { ProxyConfig::from_env() })
            .tls_provider(Provider::Rustls(CryptoMode::AwsLc))
            .tls_context(self.tls.clone())
            .build()
    }

    async fn send(&self, body: String) -> Result<u16, Box<dyn Error + Send + Sync>> {
        let request = http::Request::post(&self.url)
            .header(CONTENT_TYPE, "application/json")
            .header(USER_AGENT, concat!("fitout/", env!("CARGO_PKG_VERSION")))
            .body(SdkBody::from(body))?;
        Ok(self.connector.get_or_init(|| self.connect()).call(request.try_into()?).await?.status().as_u16())
    }
}

#[async_trait]
impl Receiver for Webhook {
    async fn post(&self, body: String) -> Result<(), Undelivered> {
        let (reason, is_final) = match self.send(body).await {
            Ok(200..300) => return Ok(()),
            Ok(status @ (408 | 429 | 500..)) => (format!("the receiver answered with HTTP {status}"), false),
            Ok(status) => (format!("the receiver answered with HTTP {status}. Check the URL"), true),
            Err(error) => (explain(&*error).into(), false),
        };
        Err(Undelivered { reason, is_final })
    }
}

/// In words of its own, as the libraries' may name the host.
fn explain(error: &(dyn Error + 'static)) -> &'static str {
    let mut causes = std::iter::successors(Some(error), |&cause| cause.source());
    if causes.any(|cause| cause.to_string().contains("certificate")) {
        "the receiver's certificate is not trusted. Name its authority in SSL_CERT_FILE"
    } else {
        "the receiver cannot be reached. Check the URL, HTTPS_PROXY and NO_PROXY"
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bad_url_is_refused_without_being_repeated() {
        for good in ["https://a.example/T/B?key=secret", "http://[::1]:8080"] {
            assert!(parse(good).is_ok(), "{good}");
        }
        let hosts = ["a:secret@b", "a:secret", "a:99999", ":80", "a b"].map(|host| format!("https://{host}/secret"));
        for bad in hosts.iter().map(String::as_str).chain(["secret", "a.example/secret", "ftp://a/secret", "/secret"]) {
            assert!(!parse(bad).expect_err(bad).to_string().contains("secret"));
        }
    }
}
