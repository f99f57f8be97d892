//! The HTTP client under kube's TLS settings, and the credential that each request carries.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use http::{Method, Response, StatusCode, header};
use hyper_rustls::{FixedServerNameResolver, HttpsConnectorBuilder};
use hyper_timeout::TimeoutConnector;
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use hyper_util::client::legacy::connect::{Connection, HttpConnector};
use hyper_util::client::proxy::matcher::Intercept;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use kube::Config;
use kube::client::middleware::AuthLayer;
use kube::client::{Body, ConfigExt};
use rustls::ClientConfig;
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use serde_json::Value;
use tower::{BoxError, Service, ServiceBuilder};
use wherefore_model::leadership::Lease;
use wherefore_model::provider::lock;
use wherefore_model::{Error, FailureReason, ProviderError, Result};

use super::credentials::{Credential, Credentials};
use super::errors::no_answer;
use super::http::Reply;
use super::kubeconfig::unusable;
use super::open_files::OPEN_FILES;
use super::proxy::proxy_for;

pub const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// The TLS library spends tens of milliseconds gathering entropy on first use. This has it do so now.
pub fn prepare_tls() {
    let _ = default_provider().secure_random.fill(&mut [0]);
}

pub struct Request<'a> {
    pub method: Method,
    pub path: &'a str,
    pub accept: &'a str,
    /// With its media type.
    pub body: Option<(&'a str, &'a Value)>,
    pub impersonate: Option<&'a Impersonation>,
}

#[derive(Clone, Default)]
pub struct Impersonation {
    pub user: String,
    pub groups: Vec<String>,
    /// Each with its header's name.
    pub extras: Vec<(&'static str, String)>,
    /// The request is sent only while this lasts.
    pub lease: Option<Arc<dyn Lease>>,
}

impl<'a> Request<'a> {
    pub fn get(path: &'a str) -> Self {
        Self { method: Method::GET, path, accept: "application/json", body: None, impersonate: None }
    }
}

pub struct Transport {
    settings: Arc<Settings>,
    /// With the certificate that its connections present.
    client: Mutex<Option<(Option<Arc<CertifiedKey>>, kube::Client)>>,
}

struct Settings {
    config: Config,
    tls: ClientConfig,
    proxy: Option<Intercept>,
    credentials: Credentials,
    /// For the credentials that are left to kube.
    auth_layer: Option<AuthLayer>,
}

impl Transport {
    pub fn new(mut config: Config) -> Result<Self> {
        // It fails only if there is one already.
        let _ = default_provider().install_default();
        let settings = Settings {
            credentials: Credentials::take_from(&mut config)?,
            auth_layer: config.auth_layer().map_err(unusable)?,
            tls: config.rustls_client_config().map_err(unusable)?,
            proxy: proxy_for(&config)?,
            config,
        };
        Ok(Self { settings: Arc::new(settings), client: Mutex::default() })
    }

    pub fn with_own_connections(&self) -> Self {
        Self { settings: self.settings.clone(), client: Mutex::default() }
    }

    pub async fn credential(&self) -> Result<Arc<Credential>> {
        self.settings.credentials.current().await
    }

    /// A request that gets a 401 was not carried out, so it is sent once more if there is a new credential.
    pub async fn send(&self, request: &Request<'_>) -> Reply<Response<Body>> {
        let credential = self.credential().await.map_err(not_sent)?;
        let response = self.send_as(&credential, request).await?;
        if response.status() != StatusCode::UNAUTHORIZED {
            return Ok(response);
        }
        credential.reject();
        match self.credential().await.map_err(not_sent)? {
            new if new.is_same_as(&credential) => Ok(response),
            new => self.send_as(&new, request).await,
        }
    }

    pub async fn send_as(&self, credential: &Credential, request: &Request<'_>) -> Reply<Response<Body>> {
        let mut head = (http::Request::builder().method(&request.method).uri(request.path))
            .header(header::ACCEPT, request.accept)
            .header(header::USER_AGENT, concat!("wherefore/", env!("CARGO_PKG_VERSION")));
        if let Some(authorization) = &credential.authorization {
            head = head.header(header::AUTHORIZATION, authorization);
        }
        if let Some(Impersonation { user, groups, extras, .. }) = request.impersonate {
            // The kubeconfig's own header would take the place of ours.
            if self.settings.config.auth_info.impersonate.is_some() {
                return Err(not_sent(Error::input(format!(
                    "the kubeconfig's user has `as`, and so cannot impersonate {user}"
                ))));
            }
            head = head.header("impersonate-user", user);
            head = groups.iter().fold(head, |head, group| head.header("impersonate-group", group));
            head = extras.iter().fold(head, |head, (name, value)| head.header(*name, value));
        }
        let lease = request.impersonate.and_then(|it| it.lease.as_ref());
        let request = match request.body {
            Some((media_type, body)) => head
                .header(header::CONTENT_TYPE, media_type)
                .body(serde_json::to_vec(body).map_err(no_answer)?.into()),
            None => head.body(Vec::new().into()),
        };
        let client = self.client(credential.certificate.as_ref()).map_err(not_sent)?;
        lease.map_or(Ok(()), |lease| lease.check()).map_err(not_sent)?;
        client.send(request.map_err(no_answer)?).await.map_err(no_answer)
    }

    /// A new certificate needs new connections.
    fn client(&self, certificate: Option<&Arc<CertifiedKey>>) -> Result<kube::Client> {
        let mut last = lock(&self.client);
        match &*last {
            Some((used, client)) if used.as_ref().map(Arc::as_ptr) == certificate.map(Arc::as_ptr) => {
                Ok(client.clone())
            }
            _ => Ok(last.insert((certificate.cloned(), self.settings.client(certificate)?)).1.clone()),
        }
    }
}

impl Settings {
    /// kube's own client refuses version 1 certificates, and leaves Nagle's algorithm on, which holds the first
    /// request of each connection for 40 ms.
    fn client(&self, certificate: Option<&Arc<CertifiedKey>>) -> Result<kube::Client> {
        let (mut tls, mut tcp) = (self.tls.clone(), HttpConnector::new());
        if let Some(certificate) = certificate {
            tls.client_auth_cert_resolver = Arc::new(SingleCertAndKey::from(certificate.clone()));
        }
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        let Some(proxy) = &self.proxy else { return self.client_over(tcp, tls) };
        if proxy.uri().scheme_str().is_some_and(|scheme| scheme.starts_with("socks")) {
            let mut socks = SocksV5::new(proxy.uri().clone(), tcp);
            if let Some((user, password)) = proxy.raw_auth() {
                socks = socks.with_auth(user.into(), password.into());
            }
            return self.client_over(socks, tls);
        }
        let to_proxy = HttpsConnectorBuilder::new().with_tls_config(tls.clone()).https_or_http();
        let mut tunnel = Tunnel::new(proxy.uri().clone(), to_proxy.enable_http1().wrap_connector(tcp));
        if let Some(authorization) = proxy.basic_auth() {
            tunnel = tunnel.with_auth(authorization.clone());
        }
        self.client_over(tunnel, tls)
    }

    fn client_over<C>(&self, connector: C, tls: ClientConfig) -> Result<kube::Client>
    where
        C: Service<http::Uri> + Clone + Send + Sync + 'static,
        C::Response: Connection + hyper::rt::Read + hyper::rt::Write + Send + Unpin + 'static,
        C::Future: Send + 'static,
        C::Error: Into<BoxError>,
    {
        let mut https = HttpsConnectorBuilder::new().with_tls_config(tls).https_or_http();
        if let Some(name) = self.config.tls_server_name.clone() {
            let name = name.try_into().map_err(|cause| unusable(format!("tls-server-name: {cause}")))?;
            https = https.with_server_name_resolver(FixedServerNameResolver::new(name));
        }
        let mut connector = TimeoutConnector::new(https.enable_http1().wrap_connector(connector));
        connector.set_connect_timeout(Some(CONNECT_TIMEOUT));
        let client = Client::builder(TokioExecutor::new())
            .pool_timer(TokioTimer::new())
            .pool_max_idle_per_host(OPEN_FILES.idle_per_cluster())
            .build(connector);
        let service = ServiceBuilder::new()
            .layer(self.config.base_uri_layer())
            .option_layer(self.auth_layer.as_ref())
            .layer(self.config.extra_headers_layer().map_err(unusable)?)
            .map_err(BoxError::from)
            .service(client);
        Ok(kube::Client::new(service, &self.config.default_namespace))
    }
}

fn not_sent(error: Error) -> ProviderError {
    ProviderError::because(FailureReason::NotSent, error.message)
}
