//! The HTTP clients: one for an EKS endpoint, one for a kubeconfig.

use std::path::Path;
use std::time::Duration;

use aws_smithy_http_client::Connector;
use aws_smithy_http_client::tls::rustls_provider::CryptoMode;
use aws_smithy_http_client::tls::{Provider, TlsContext, TrustStore};
use aws_smithy_runtime_api::client::http::{HttpConnector, HttpConnectorSettings};
use aws_smithy_types::body::SdkBody;
use base64::prelude::{BASE64_STANDARD, Engine};
use fitout_plan::Fault;
use fitout_plan::live::Cluster;
use kube::client::Body;
use kube::config::{KubeConfigOptions, Kubeconfig, KubeconfigError};
use kube::{Client, Config};
use rustls::RootCertStore;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use tower::BoxError;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(4);

/// Uses the AWS SDK's connector, which speaks HTTP/2 where kube's does not: all of a stack's reads and watches share
/// one connection, so a fleet does not run out of file descriptors.
pub fn eks_client(cluster: &Cluster) -> Result<Client, Fault> {
    let unusable = |what: &str, why: &dyn std::fmt::Display| {
        Fault::invalid(format!("cluster {} ({}) has no usable {what}: {why}", cluster.name, cluster.status))
    };
    let endpoint = cluster.endpoint.trim_end_matches('/').to_owned();
    if !endpoint.starts_with("https://") {
        return Err(unusable("endpoint", &format!("{endpoint:?} is not an https URL")));
    }
    let tls = trusting(&cluster.certificate_authority).map_err(|why| unusable("certificate authority", &why))?;
    let connector = Connector::builder()
        .connector_settings(HttpConnectorSettings::builder().connect_timeout(CONNECT_TIMEOUT).build())
        .tls_provider(Provider::Rustls(CryptoMode::AwsLc))
        .tls_context(tls)
        .build();
    let shared = std::sync::Arc::new((connector, endpoint));
    let service = tower::service_fn(move |request: http::Request<Body>| {
        let shared = shared.clone();
        async move {
            let (connector, endpoint) = &*shared;
            let (mut head, body) = request.into_parts();
            head.uri = format!("{endpoint}{}", head.uri).parse()?;
            let request = http::Request::from_parts(head, SdkBody::from(body.collect_bytes().await?));
            Ok::<_, BoxError>(connector.call(request.try_into()?).await?.try_into_http1x()?)
        }
    });
    Ok(Client::new(service, "default"))
}

fn trusting(authority: &str) -> Result<TlsContext, BoxError> {
    let pem = BASE64_STANDARD.decode(authority)?;
    // The connector panics on a bundle that it cannot parse.
    let mut roots = RootCertStore::empty();
    for certificate in CertificateDer::pem_slice_iter(&pem) {
        roots.add(certificate?)?;
    }
    if roots.is_empty() {
        return Err("it holds no certificate".into());
    }
    Ok(TlsContext::builder().with_trust_store(TrustStore::empty().with_pem_certificate(pem)).build()?)
}

pub async fn load_kubeconfig(path: &Path) -> Result<Config, Fault> {
    let unusable = |error: KubeconfigError| {
        // A parse error goes on to quote the file, which holds keys.
        let text = error.to_string();
        Fault::invalid(format!("kubeconfig {}: {}", path.display(), text.lines().next().unwrap_or_default()))
    };
    let file = Kubeconfig::read_from(path).map_err(unusable)?;
    let context = file.contexts.iter().find(|context| Some(&context.name) == file.current_context.as_ref());
    let current = context.and_then(|context| context.context.as_ref()).map(|context| &context.cluster);
    let cluster = file.clusters.iter().find(|cluster| Some(&cluster.name) == current);
    if cluster.and_then(|cluster| cluster.cluster.as_ref()).is_some_and(|cluster| cluster.proxy_url.is_some()) {
        return Err(Fault::invalid(format!(
            "kubeconfig {}: proxy-url is not supported; use a tunnel, and set server and tls-server-name",
            path.display()
        )));
    }
    let mut config = Config::from_custom_kubeconfig(file, &KubeConfigOptions::default()).await.map_err(unusable)?;
    config.proxy_url = None;
    config.connect_timeout = Some(CONNECT_TIMEOUT);
    // The engine decides what is retried, and an eviction's 429 is an answer.
    config.default_retry = false;
    Ok(config)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_certificate_authority_that_cannot_be_parsed_is_an_error() {
        let junk = BASE64_STANDARD.encode("-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n");
        for authority in ["", "not base64", &junk] {
            assert!(trusting(authority).is_err(), "{authority}");
        }
    }
}
