//! A client for one HTTPS server, through the proxy that the environment names.

use std::net::IpAddr;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use bytes::Bytes;
use http::{Request, Response, Uri};
use hyper::body::Incoming;
use hyper_rustls::HttpsConnectorBuilder;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::Tunnel;
use hyper_util::client::legacy::{self, Client};
use hyper_util::client::proxy::matcher::Matcher;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use tower::ServiceExt;
use tower::util::BoxCloneSyncService;
use wherefore_model::{Context, Error, Result};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Finds out that the server has gone while a change waits.
const KEEPALIVE: Duration = Duration::from_secs(15);
/// Shorter than our own server keeps a connection.
const IDLE_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub struct HttpsClient(BoxCloneSyncService<Request<Body>, Response<Incoming>, legacy::Error>);

#[derive(Debug)]
pub struct RequestFailure {
    pub cause: String,
    /// Without a connection, the request is known not to have been carried out.
    pub was_sent: bool,
}

pub fn is_loopback(server: &Uri) -> bool {
    is_loopback_host(server.host().unwrap_or_default().trim_matches(['[', ']']))
}

pub fn is_loopback_host(host: &str) -> bool {
    host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
}

impl HttpsClient {
    /// Without a file of authorities, it trusts the system's. Only a server on loopback may do without TLS.
    pub fn new(server: &Uri, authorities: Option<&Path>) -> Result<Self> {
        let is_plain = server.scheme_str() == Some("http") && is_loopback(server);
        let (mut tcp, mut client) = (HttpConnector::new(), Client::builder(TokioExecutor::new()));
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_connect_timeout(Some(CONNECT_TIMEOUT));
        tcp.set_keepalive(Some(KEEPALIVE));
        tcp.set_keepalive_interval(Some(KEEPALIVE));
        client.pool_timer(TokioTimer::new()).pool_idle_timeout(IDLE_TIMEOUT);
        if is_plain {
            return Ok(Self(BoxCloneSyncService::new(client.build(tcp))));
        }
        let tls = HttpsConnectorBuilder::new()
            .with_tls_config(tls_trusting(authorities)?)
            .https_only()
            .enable_http1();
        Ok(Self(match Matcher::from_env().intercept(server) {
            Some(proxy) if !is_loopback(server) => {
                let tunnel = proxy
                    .basic_auth()
                    .cloned()
                    .into_iter()
                    .fold(Tunnel::new(proxy.uri().clone(), tcp), Tunnel::with_auth);
                BoxCloneSyncService::new(client.build(tls.wrap_connector(tunnel)))
            }
            _ => BoxCloneSyncService::new(client.build(tls.wrap_connector(tcp))),
        }))
    }

    pub async fn send(
        &self,
        request: Request<Body>,
        largest_answer: usize,
    ) -> std::result::Result<Response<Bytes>, RequestFailure> {
        let (head, body) = self.begin(request).await?.into_parts();
        let body = axum::body::to_bytes(Body::new(body), largest_answer).await;
        Ok(Response::from_parts(head, body.map_err(|error| RequestFailure::of(&error, true))?))
    }

    /// The answer's body is not read.
    pub async fn send_for_head(
        &self,
        request: Request<Body>,
    ) -> std::result::Result<http::response::Parts, RequestFailure> {
        Ok(self.begin(request).await?.into_parts().0)
    }

    async fn begin(&self, request: Request<Body>) -> std::result::Result<Response<Incoming>, RequestFailure> {
        self.0.clone().oneshot(request).await.map_err(|error| RequestFailure::of(&error, !error.is_connect()))
    }
}

impl RequestFailure {
    fn of(error: &(dyn std::error::Error + 'static), was_sent: bool) -> Self {
        let innermost = std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error);
        let is_cut_off = innermost
            .downcast_ref::<std::io::Error>()
            .is_some_and(|it| it.kind() == std::io::ErrorKind::UnexpectedEof);
        Self {
            cause: if is_cut_off { "it was closed before the answer".into() } else { innermost.to_string() },
            was_sent,
        }
    }
}

/// Fails if the file has none.
pub fn certificates_in(file: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let refusal = |problem: String| Error::input(problem).at(file.display());
    let certificates =
        CertificateDer::pem_file_iter(file).and_then(Iterator::collect::<std::result::Result<Vec<_>, _>>);
    match certificates.map_err(|cause| refusal(format!("cannot be read: {cause}")))? {
        none if none.is_empty() => Err(refusal("there is no certificate in it".into())
            .hint("it must be PEM, with the line -----BEGIN CERTIFICATE-----")),
        certificates => Ok(certificates),
    }
}

/// Without a file of authorities, it trusts the system's.
pub fn tls_trusting(authorities: Option<&Path>) -> Result<ClientConfig> {
    let trusted =
        authorities.map_or_else(|| Ok(rustls_native_certs::load_native_certs().certs), certificates_in)?;
    let (mut roots, provider) = (RootCertStore::empty(), Arc::new(default_provider()));
    roots.add_parsable_certificates(trusted.iter().cloned());
    let usual = WebPkiServerVerifier::builder_with_provider(roots.into(), provider.clone()).build();
    let verifier = Verifier { usual: usual.cannot("find a certificate authority to trust")?, trusted };
    let config = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
    Ok(config
        .cannot("set up TLS")?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier))
        .with_no_client_auth())
}

/// Also takes a trusted authority's own certificate for the server's, as kubectl and curl do. `openssl req -x509`
/// makes such a one.
#[derive(Debug)]
struct Verifier {
    usual: Arc<WebPkiServerVerifier>,
    trusted: Vec<CertificateDer<'static>>,
}

type Verified<T> = std::result::Result<T, rustls::Error>;

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer,
        intermediates: &[CertificateDer],
        name: &ServerName,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Verified<ServerCertVerified> {
        match self.usual.verify_server_cert(certificate, intermediates, name, ocsp, now) {
            // Its dates are checked before that, and fail in another way.
            Err(rustls::Error::InvalidCertificate(CertificateError::Other(_)))
                if self.trusted.contains(certificate) =>
            {
                rustls::client::verify_server_name(&ParsedCertificate::try_from(certificate)?, name)?;
                Ok(ServerCertVerified::assertion())
            }
            // It signs itself, and is not the one that is trusted.
            Err(rustls::Error::InvalidCertificate(CertificateError::Other(_)))
                if intermediates.is_empty() =>
            {
                Err(CertificateError::UnknownIssuer.into())
            }
            outcome => outcome,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Verified<HandshakeSignatureValid> {
        self.usual.verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Verified<HandshakeSignatureValid> {
        self.usual.verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.usual.supported_verify_schemes()
    }
}
