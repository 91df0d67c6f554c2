//! TLS from the settings. Relative paths start at the home.

use std::sync::Arc;

use anyhow::{Context, Result};
use doorkeep_threadline::client::Connector;
use tokio_rustls::{
    TlsAcceptor,
    rustls::{
        ClientConfig, RootCertStore, ServerConfig,
        crypto::aws_lc_rs::default_provider,
        pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    },
};

use doorkeep_config::{Certificate, Home, ServiceId, Settings};

pub(crate) fn create_acceptor(home: &Home, files: &Certificate) -> Result<TlsAcceptor> {
    let chain = read_certificates(&home.path().join(&files.cert))?;
    let key_path = home.path().join(&files.key);
    let key = PrivateKeyDer::from_pem_file(&key_path)
        .with_context(|| format!("cannot read a private key from {}", key_path.display()))?;
    let mut config = ServerConfig::builder_with_provider(default_provider().into())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(chain, key)
        .with_context(|| format!("cannot serve TLS with {}", key_path.display()))?;
    config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
    Ok(Arc::new(config).into())
}

/// The PEM text of the extra certificate authority, if there is one.
pub fn read_authority_pem(home: &Home, settings: &Settings) -> Result<Option<String>> {
    let read = |path: std::path::PathBuf| {
        read_certificates(&path)?;
        Ok(std::fs::read_to_string(path)?)
    };
    settings.tls.ca.as_ref().map(|path| read(home.path().join(path))).transpose()
}

/// How to reach the relay: over `wss://`, trusting the system's roots and the extra authority.
pub fn create_relay_connector(home: &Home, settings: &Settings) -> Result<Connector> {
    if !settings.get_endpoint(ServiceId::RELAY).url.starts_with("wss:") {
        return Ok(Connector::Plain);
    }
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    if let Some(path) = &settings.tls.ca {
        roots.add_parsable_certificates(read_certificates(&home.path().join(path))?);
    }
    let config = ClientConfig::builder_with_provider(default_provider().into())
        .with_safe_default_protocol_versions()?;
    Ok(Connector::Rustls(Arc::new(config.with_root_certificates(roots).with_no_client_auth())))
}

fn read_certificates(path: &std::path::Path) -> Result<Vec<CertificateDer<'static>>> {
    let chain = CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let chain = chain.with_context(|| format!("cannot read certificates from {}", path.display()))?;
    anyhow::ensure!(!chain.is_empty(), "{} holds no PEM certificate", path.display());
    Ok(chain)
}
