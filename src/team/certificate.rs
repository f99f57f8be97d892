//! The server's certificate, which is read again when its files change.

use std::convert::Infallible;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rustls::ServerConfig;
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;
use tokio_rustls::TlsAcceptor;
use wherefore_api::certificates_in;
use wherefore_model::provider::lock;
use wherefore_model::{Context, Digest, Error, Result};

const CHECK_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub struct Certificate {
    files: Files,
    current: Mutex<Arc<CertifiedKey>>,
}

#[derive(Debug)]
struct Files {
    chain: PathBuf,
    key: PathBuf,
}

impl Files {
    fn read(&self) -> Result<CertifiedKey> {
        let chain = certificates_in(&self.chain)?;
        let refusal = |problem: String| Error::input(problem).at(self.key.display());
        let pem = std::fs::read(&self.key).map_err(|cause| refusal(format!("cannot be read: {cause}")))?;
        // The parser would quote a line of it.
        let key = PrivateKeyDer::from_pem_slice(&pem).map_err(|_| {
            refusal("there is no private key in it".into()).hint("it must be PEM, with no passphrase")
        })?;
        CertifiedKey::from_der(chain, key, &default_provider()).map_err(|cause| {
            refusal(format!("cannot be used with the certificate in {}: {cause}", self.chain.display()))
                .hint("the server's own certificate comes first in its file, and this must be its key")
        })
    }
}

impl Certificate {
    pub fn read(chain: PathBuf, key: PathBuf) -> Result<Arc<Self>> {
        let files = Files { chain, key };
        Ok(Arc::new(Self { current: Mutex::new(Arc::new(files.read()?)), files }))
    }

    pub fn acceptor(self: &Arc<Self>) -> Result<TlsAcceptor> {
        let config = ServerConfig::builder_with_provider(Arc::new(default_provider()));
        let config = config.with_safe_default_protocol_versions().cannot("set up TLS")?;
        Ok(Arc::new(config.with_no_client_auth().with_cert_resolver(self.clone())).into())
    }

    /// Of the server's own.
    pub fn digest(&self) -> Digest {
        Digest::of(&lock(&self.current).cert[0])
    }

    /// The two files are not replaced at one stroke, so the last pair that fitted stays in use meanwhile.
    pub async fn keep_current(&self) -> Infallible {
        let mut logged = String::new();
        loop {
            tokio::time::sleep(CHECK_INTERVAL).await;
            match tokio::task::block_in_place(|| self.files.read()) {
                Ok(read) if read.cert == lock(&self.current).cert => logged.clear(),
                Ok(read) => {
                    *lock(&self.current) = Arc::new(read);
                    tracing::info!("serving the new certificate in {}", self.files.chain.display());
                }
                Err(error) if error.message == logged => {}
                Err(error) => {
                    tracing::warn!("{error}; the earlier certificate stays in use");
                    logged = error.message;
                }
            }
        }
    }
}

impl ResolvesServerCert for Certificate {
    fn resolve(&self, _: ClientHello) -> Option<Arc<CertifiedKey>> {
        Some(lock(&self.current).clone())
    }
}
