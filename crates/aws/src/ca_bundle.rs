//! `AWS_CA_BUNDLE` and a profile's `ca_bundle`, which the AWS CLI reads and the SDK does not.

use std::io::Read;

use aws_smithy_http_client::tls::{TlsContext, TrustStore};
use base64::prelude::{BASE64_STANDARD, Engine};
use fitout_plan::Fault;
use rustls::RootCertStore;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

use crate::profile;

/// Many times a system's whole store.
const MAX_BYTES: u64 = 16 << 20;

/// The bundle's authorities in place of the system's, as in the CLI; the system's if no bundle is set.
pub async fn load() -> Result<TlsContext, Fault> {
    let Some(pem) = bundled_authorities().await? else { return Ok(TlsContext::default()) };
    let trusting = TlsContext::builder().with_trust_store(TrustStore::empty().with_pem_certificate(pem));
    trusting.build().map_err(|why| Fault::invalid(format!("the CA bundle cannot be used: {why}")))
}

/// The usable certificates of `AWS_CA_BUNDLE` or the profile's `ca_bundle`, as PEM; `None` if neither is set.
pub async fn bundled_authorities() -> Result<Option<String>, Fault> {
    let setting = match std::env::var("AWS_CA_BUNDLE").ok().filter(|path| !path.is_empty()) {
        Some(path) => Some(("AWS_CA_BUNDLE", path)),
        None => profile::setting("ca_bundle").await.map(|path| ("the AWS profile's ca_bundle", path)),
    };
    let Some((source, path)) = setting else { return Ok(None) };
    read(&path).map(Some).map_err(|why| {
        Fault::invalid(format!("{source} names {path}, which cannot be used: {why}. Name a file of PEM certificates"))
    })
}

fn read(path: &str) -> Result<String, Box<dyn std::error::Error>> {
    let mut bundle = Vec::new();
    std::fs::File::open(path)?.take(MAX_BYTES).read_to_end(&mut bundle)?;
    // The connector panics on a certificate that it cannot parse, and one such is no reason to refuse the rest.
    let pem: String = (CertificateDer::pem_slice_iter(&bundle).flatten())
        .filter(|it| RootCertStore::empty().add(it.clone()).is_ok())
        .map(|it| format!("-----BEGIN CERTIFICATE-----\n{}\n-----END CERTIFICATE-----\n", BASE64_STANDARD.encode(it)))
        .collect();
    if pem.is_empty() {
        return Err("it holds no certificate".into());
    }
    Ok(pem)
}
