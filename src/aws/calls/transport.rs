//! The HTTP client under every call: it waits for the call's turn, and then only so long for its answer.

use std::sync::Arc;
use std::time::Duration;

use aws_smithy_http_client::proxy::ProxyConfig;
use aws_smithy_http_client::{Connector, tls};
use aws_smithy_runtime_api::client::http::{
    HttpConnector, HttpConnectorFuture, HttpConnectorSettings, SharedHttpClient, SharedHttpConnector,
    http_client_fn,
};
use aws_smithy_runtime_api::client::orchestrator::{HttpRequest, HttpResponse};
use aws_smithy_runtime_api::client::result::ConnectorError;
use http_body_util::BodyExt;
use wherefore_model::leadership::Lease;
use wherefore_model::limits::{ANSWER, BeyondLimit, JsonLimit};

use super::{CallKind, Limiter, Priority};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// Short, since a read can simply be sent again.
const READ_TIMEOUT: Duration = Duration::from_secs(15);
const WRITE_TIMEOUT: Duration = Duration::from_secs(60);
const MOST_IDLE_PER_HOST: usize = 8;
const ERROR: JsonLimit = JsonLimit { subject: "an error", bytes: 1 << 20, ..ANSWER };

#[derive(Clone, Debug)]
pub struct Transport {
    pub network: SharedHttpConnector,
    pub limiter: Arc<Limiter>,
    pub priority: Priority,
    pub kind: CallKind,
}

/// A pool of connections, made as the SDK makes its own.
pub fn network() -> SharedHttpConnector {
    network_with(HttpConnectorSettings::builder().connect_timeout(CONNECT_TIMEOUT).build())
}

/// For the calls by which the SDK gets credentials, with the time limits that it chooses.
pub fn credentials_client() -> SharedHttpClient {
    http_client_fn(|settings, _| SharedHttpConnector::new(Bounded(network_with(settings.clone()))))
}

fn network_with(settings: HttpConnectorSettings) -> SharedHttpConnector {
    let connector = Connector::builder()
        .connector_settings(settings)
        .pool_max_idle_per_host(MOST_IDLE_PER_HOST)
        .proxy_config(ProxyConfig::from_env())
        .tls_provider(tls::Provider::Rustls(tls::rustls_provider::CryptoMode::AwsLc));
    SharedHttpConnector::new(connector.build())
}

pub fn http_client(connector: impl HttpConnector + 'static) -> SharedHttpClient {
    let connector = SharedHttpConnector::new(connector);
    http_client_fn(move |_, _| connector.clone())
}

impl HttpConnector for Transport {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let Self { network, limiter, priority, kind } = self.clone();
        HttpConnectorFuture::new(async move {
            limiter.wait_for_turn(priority).await;
            let limit = if kind == CallKind::Read { READ_TIMEOUT } else { WRITE_TIMEOUT };
            tokio::time::timeout(limit, exchange(&network, request, &ANSWER)).await.unwrap_or_else(|_| {
                Err(ConnectorError::timeout(format!("no answer in {} s", limit.as_secs()).into()))
            })
        })
    }
}

/// It checks the lease at the last moment, which is all that keeps a deposed leader from AWS.
pub fn under_lease(network: SharedHttpConnector, lease: Option<Arc<dyn Lease>>) -> SharedHttpConnector {
    lease.into_iter().fold(network, |network, lease| SharedHttpConnector::new(Leased(network, lease)))
}

#[derive(Debug)]
struct Leased(SharedHttpConnector, Arc<dyn Lease>);

impl HttpConnector for Leased {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        match self.1.check() {
            Ok(()) => self.0.call(request),
            Err(error) => HttpConnectorFuture::ready(Err(ConnectorError::user(error.into()))),
        }
    }
}

#[derive(Debug)]
struct Bounded(SharedHttpConnector);

impl HttpConnector for Bounded {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let network = self.0.clone();
        HttpConnectorFuture::new(async move { exchange(&network, request, &ANSWER).await })
    }
}

/// The response has its whole body in memory.
pub async fn exchange(
    network: &impl HttpConnector,
    request: HttpRequest,
    limit: &JsonLimit,
) -> Result<HttpResponse, ConnectorError> {
    let mut response = network.call(request).await?;
    let limit = if response.status().is_success() { limit } else { &ERROR };
    let refuse = |beyond: BeyondLimit| ConnectorError::other(beyond.into(), None);
    let (mut body, mut whole) = (response.take_body(), Vec::new());
    while let Some(frame) = body.frame().await {
        whole.extend_from_slice(&frame.map_err(ConnectorError::io)?.into_data().unwrap_or_default());
        limit.check_length(whole.len()).map_err(refuse)?;
    }
    let is_xml = whole.trim_ascii_start().starts_with(b"<");
    if !is_xml {
        limit.check(&whole).map_err(refuse)?;
    }
    *response.body_mut() = whole.into();
    Ok(response)
}
