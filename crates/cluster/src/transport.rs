//! The HTTP clients: one for an EKS endpoint, one for a kubeconfig.

use std::path::Path;
use std::time::Duration;

use aws_smithy_http_client::Connector;
use aws_smithy_http_client::proxy::ProxyConfig;
use aws_smithy_http_client::tls::rustls_provider::CryptoMode;
use aws_smithy_http_client::tls::{Provider, TlsContext, TrustStore};
use aws_smithy_runtime_api::client::http::{HttpConnector, HttpConnectorSettings};
use aws_smithy_types::body::SdkBody;
use base64::prelude::{BASE64_STANDARD, Engine};
use fitout_plan::Fault;
use fitout_plan::live::Cluster;
use http::Uri;
use hyper_util::client::legacy;
use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use kube::client::{Body, ConfigExt};
use kube::config::{KubeConfigOptions, Kubeconfig, KubeconfigError};
use kube::{Client, Config};
use rustls::RootCertStore;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use tokio::net::TcpStream;
use tower::{BoxError, Service, ServiceBuilder};

use crate::proxy::Proxy;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(4);

/// Uses the AWS SDK's connector, which speaks HTTP/2 where kube's does not: all of a stack's reads and watches share
/// one connection, so a fleet does not run out of file descriptors.
pub fn eks_client(cluster: &Cluster, proxy: Option<Proxy>) -> Result<Client, Fault> {
    let unusable = |what: &str, why: &dyn std::fmt::Display| {
        Fault::invalid(format!("cluster {} ({}) has no usable {what}: {why}", cluster.name, cluster.status))
    };
    let endpoint = cluster.endpoint.trim_end_matches('/').to_owned();
    if !endpoint.starts_with("https://") {
        return Err(unusable("endpoint", &format!("{endpoint:?} is not an https URL")));
    }
    let tls = trusting(&cluster.certificate_authority).map_err(|why| unusable("certificate authority", &why))?;
    let route = if proxy.is_some() { ProxyConfig::from_env() } else { ProxyConfig::disabled() };
    // This connector trusts the cluster's authority alone, so it could not check a proxy that speaks TLS.
    if let Some(proxy) = proxy.filter(|proxy| proxy.route.uri().scheme_str() != Some("http")) {
        return Err(Fault::invalid(format!(
            "cluster {} cannot be reached through {proxy}. Set HTTPS_PROXY to an http:// URL, add the cluster's \
             endpoint to NO_PROXY, or pass --kubeconfig with a socks5:// proxy-url",
            cluster.name
        )));
    }
    let connector = Connector::builder()
        .proxy_config(route)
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
    let proxy_url = cluster.and_then(|cluster| cluster.cluster.as_ref()?.proxy_url.as_ref());
    let names_proxy = proxy_url.is_some_and(|url| !url.is_empty());
    let mut config = Config::from_custom_kubeconfig(file, &KubeConfigOptions::default()).await.map_err(unusable)?;
    // kube falls back on HTTPS_PROXY, and takes no notice of NO_PROXY.
    config.proxy_url.take_if(|_| !names_proxy);
    config.connect_timeout = Some(CONNECT_TIMEOUT);
    // The engine decides what is retried, and an eviction's 429 is an answer.
    config.default_retry = false;
    Ok(config)
}

/// kube's own client, unless a proxy is in the way.
pub fn kubeconfig_client(config: &Config, proxy: Option<Proxy>) -> Result<Client, BoxError> {
    let Some(proxy) = proxy else {
        if config.proxy_url.is_some() {
            return Err("proxy-url must begin with http:// or socks5://".into());
        }
        return Ok(Client::try_from(config.clone())?);
    };
    let mut tcp = legacy::connect::HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_connect_timeout(Some(CONNECT_TIMEOUT));
    let uri = proxy.route.uri().clone();
    match uri.scheme_str() {
        Some("http") => {
            let tunnel = Tunnel::new(uri, tcp);
            client_over(config, proxy.route.basic_auth().cloned().into_iter().fold(tunnel, Tunnel::with_auth))
        }
        Some("socks5" | "socks5h") => {
            let socks = SocksV5::new(uri, tcp);
            match proxy.route.raw_auth() {
                Some((user, password)) => client_over(config, socks.with_auth(user.into(), password.into())),
                None => client_over(config, socks),
            }
        }
        _ => Err(format!("{proxy} cannot be used; its URL must begin with http:// or socks5://").into()),
    }
}

/// Has the kubeconfig's TLS settings and credentials, and gets its connections from `connector`.
fn client_over<C>(config: &Config, connector: C) -> Result<Client, BoxError>
where
    C: Service<Uri, Response = TokioIo<TcpStream>> + Clone + Send + Sync + 'static,
    C::Future: Send + 'static,
    C::Error: Into<BoxError>,
{
    let pool: legacy::Client<_, Body> = legacy::Client::builder(TokioExecutor::new())
        .pool_timer(TokioTimer::new())
        .build(config.rustls_https_connector_with_connector(connector)?);
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .map_err(BoxError::from)
        .service(pool);
    Ok(Client::new(service, &config.default_namespace))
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
