//! A standby's connection to the leader. Daemons share a certificate that need not name their addresses, so the
//! one that the leader has put in the database is trusted, and no other.

use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use hyper::client::conn::http1::{SendRequest, handshake};
use hyper_util::rt::TokioIo;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, SignatureScheme};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use wherefore_model::leadership::HttpsAddress;
use wherefore_model::{Context, Digest, Result};

const TIMEOUT: Duration = Duration::from_secs(2);

/// A leader that is frozen fails this, and so is known not to have been sent anything.
pub async fn connect(leader: &HttpsAddress) -> Result<SendRequest<Body>> {
    let provider = Arc::new(default_provider());
    let verifier = Pinned(leader.certificate, provider.signature_verification_algorithms);
    let config = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
    let config =
        config.cannot("set up TLS")?.dangerous().with_custom_certificate_verifier(Arc::new(verifier));
    let tls = TlsConnector::from(Arc::new(config.with_no_client_auth()));
    let connecting = async {
        let stream = TcpStream::connect(&leader.authority).await?;
        stream.set_nodelay(true)?;
        tls.connect(stream.peer_addr()?.ip().into(), stream).await
    };
    let task = format!("reach the leader at {}", leader.authority);
    let stream = tokio::time::timeout(TIMEOUT, connecting).await.cannot(&task)?.cannot(&task)?;
    let (sender, connection) = handshake(TokioIo::new(stream)).await.cannot(&task)?;
    tokio::spawn(connection);
    Ok(sender)
}

#[derive(Debug)]
struct Pinned(Digest, WebPkiSupportedAlgorithms);

type Verified<T> = std::result::Result<T, rustls::Error>;

impl ServerCertVerifier for Pinned {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer,
        _: &[CertificateDer],
        _: &ServerName,
        _: &[u8],
        _: UnixTime,
    ) -> Verified<ServerCertVerified> {
        let is_the_one = Digest::of(certificate) == self.0;
        is_the_one.then(ServerCertVerified::assertion).ok_or(CertificateError::UnknownIssuer.into())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Verified<HandshakeSignatureValid> {
        verify_tls12_signature(message, certificate, signature, &self.1)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Verified<HandshakeSignatureValid> {
        verify_tls13_signature(message, certificate, signature, &self.1)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.1.supported_schemes()
    }
}
