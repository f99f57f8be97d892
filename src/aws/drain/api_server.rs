//! An EKS cluster's API server, reached with AWS credentials and no kubeconfig.

use std::time::Duration;

use aws_smithy_http_client::Connector;
use aws_smithy_http_client::proxy::ProxyConfig;
use aws_smithy_http_client::tls::rustls_provider::CryptoMode;
use aws_smithy_http_client::tls::{Provider, TlsContext, TrustStore};
use aws_smithy_runtime_api::box_error::BoxError;
use aws_smithy_runtime_api::client::http::SharedHttpConnector;
use aws_smithy_types::base64;
use aws_smithy_types::body::SdkBody;
use http::{HeaderValue, Method, StatusCode};
use rustls::RootCertStore;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use wherefore_model::limits::PAGE;
use wherefore_model::object::text;
use wherefore_model::{FailureReason, ProviderError};

use super::token;
use crate::calls::{Paging, beyond_limit, explain, transport};
use crate::signed::encode;
use crate::{Account, eks};

const TIMEOUT: Duration = Duration::from_secs(10);
const PAGE_SIZE: usize = 250;

pub struct ApiServer {
    pub cluster: String,
    pub endpoint: String,
    pub token: String,
    pub connector: SharedHttpConnector,
}

pub struct Reply {
    pub status: StatusCode,
    /// Null unless it is JSON.
    pub body: Value,
    bytes: usize,
}

#[derive(Deserialize)]
struct Page<T> {
    items: Vec<T>,
}

impl ApiServer {
    /// `None` if the cluster does not exist.
    pub async fn of(account: &Account, cluster: &str) -> Result<Option<Self>, ProviderError> {
        let Some(described) = eks::describe_cluster(account, cluster).await? else { return Ok(None) };
        let unusable = |what: &str| {
            let message = format!("cannot reach cluster {cluster}: {what}; check it in EKS");
            ProviderError::because(FailureReason::NotSent, message)
        };
        let endpoint = described.endpoint.filter(|url| url.starts_with("https://"));
        let endpoint = endpoint.ok_or_else(|| unusable("it has no https endpoint"))?;
        let trust = described.certificate_authority.as_deref().and_then(trusting_only);
        let trust = trust.ok_or_else(|| unusable("it has no readable certificate authority"))?;
        let token = token::for_cluster(cluster, account.region(), account.credentials().await?)
            .map_err(|_| unusable("no token can be signed for it"))?;
        let connector = Connector::builder()
            .proxy_config(proxy_for(&endpoint))
            .tls_provider(Provider::Rustls(CryptoMode::AwsLc))
            .tls_context(trust)
            .build();
        let connector = transport::under_lease(SharedHttpConnector::new(connector), account.lease.clone());
        Ok(Some(Self { cluster: cluster.into(), endpoint, token, connector }))
    }

    /// Every page. `path` may have a query, and `task` completes "cannot …".
    pub async fn list<T: DeserializeOwned>(&self, task: &str, path: &str) -> Result<Vec<T>, ProviderError> {
        let first = format!("{path}{}limit={PAGE_SIZE}", if path.contains('?') { '&' } else { '?' });
        let (mut items, paging, mut path) = (Vec::new(), Paging::default(), first.clone());
        let unreadable =
            || self.failure(FailureReason::Unavailable, task, "the answer is not in the expected form");
        loop {
            let reply = self.send(task, Method::GET, &path, None).await?;
            if !reply.status.is_success() {
                return Err(self.refusal(task, &reply));
            }
            let page = Page::<T>::deserialize(&reply.body).ok();
            items.extend(
                page.filter(|_| text(&reply.body, "/kind").ends_with("List")).ok_or_else(unreadable)?.items,
            );
            let next = text(&reply.body, "/metadata/continue");
            if next.is_empty() {
                return Ok(items);
            }
            paging.note_page(reply.bytes);
            (paging.check_next(next.as_bytes()))
                .map_err(|beyond| self.failure(FailureReason::Unavailable, task, &beyond.to_string()))?;
            path = format!("{first}&continue={}", encode(next));
        }
    }

    /// Fails only if there is no reply.
    pub async fn send(
        &self,
        task: &str,
        method: Method,
        path: &str,
        body: Option<Value>,
    ) -> Result<Reply, ProviderError> {
        let cause = match tokio::time::timeout(TIMEOUT, self.exchange(method, path, body)).await {
            Ok(Ok(reply)) => return Ok(reply),
            Ok(Err(error)) => match beyond_limit(&*error) {
                Some(beyond) => {
                    return Err(self.failure(FailureReason::Unavailable, task, &beyond.to_string()));
                }
                None => explain(&*error),
            },
            Err(_) => format!("no answer in {} s", TIMEOUT.as_secs()),
        };
        let why = format!(
            "{} cannot be reached ({cause}); run where the cluster's endpoint is open to you",
            self.endpoint
        );
        Err(self.failure(FailureReason::NotSent, task, &why))
    }

    async fn exchange(&self, method: Method, path: &str, body: Option<Value>) -> Result<Reply, BoxError> {
        let mut bearer = HeaderValue::try_from(format!("Bearer {}", self.token))?;
        bearer.set_sensitive(true);
        let content_type =
            if method == Method::PATCH { "application/merge-patch+json" } else { "application/json" };
        let request = http::Request::builder()
            .method(method)
            .uri(format!("{}{path}", self.endpoint.trim_end_matches('/')))
            .header("authorization", bearer)
            .header("accept", "application/json")
            .header("content-type", content_type)
            // The server takes this for the name of the field manager.
            .header("user-agent", "wherefore-drain")
            .body(body.map_or_else(SdkBody::empty, |body| body.to_string().into()))?;
        let response = transport::exchange(&self.connector, request.try_into()?, &PAGE).await?;
        let status = StatusCode::from_u16(response.status().as_u16())?;
        let body = response.body().bytes().unwrap_or_default();
        // Whatever answers may quote the request.
        let body = String::from_utf8_lossy(body).replace(&self.token, "(token)");
        Ok(Reply { status, body: body.parse().unwrap_or_default(), bytes: body.len() })
    }

    pub fn refusal(&self, task: &str, reply: &Reply) -> ProviderError {
        let (reason, why) = match reply.status {
            StatusCode::UNAUTHORIZED => (
                FailureReason::Forbidden,
                "it does not accept these AWS credentials; give their role or user an access entry".into(),
            ),
            StatusCode::FORBIDDEN => (
                FailureReason::Forbidden,
                format!(
                    "{}; grant list and patch on nodes, list on pods and create on pods/eviction",
                    reply.message()
                ),
            ),
            _ => (FailureReason::Unavailable, reply.message()),
        };
        self.failure(reason, task, &why)
    }

    fn failure(&self, reason: FailureReason, task: &str, why: &str) -> ProviderError {
        ProviderError::because(reason, format!("cannot {task} in cluster {}: {why}", self.cluster))
    }
}

impl Reply {
    pub fn message(&self) -> String {
        match text(&self.body, "/message") {
            "" => format!("HTTP {}", self.status),
            message => message.trim_end_matches('.').into(),
        }
    }

    /// Only the API server's own word counts, not the 404 of something in between.
    pub fn is_absence(&self) -> bool {
        self.status == StatusCode::NOT_FOUND && self.body["reason"] == "NotFound"
    }
}

/// Reads the certificates first, since the connector panics on one that it can't.
fn trusting_only(authority: &str) -> Option<TlsContext> {
    let (pem, mut roots) = (base64::decode(authority).ok()?, RootCertStore::empty());
    for certificate in CertificateDer::pem_slice_iter(&pem) {
        roots.add(certificate.ok()?).ok()?;
    }
    let store = (!roots.is_empty()).then(|| TrustStore::empty().with_pem_certificate(pem))?;
    TlsContext::builder().with_trust_store(store).build().ok()
}

/// As with kubectl, the proxy variables do not apply to loopback.
fn proxy_for(endpoint: &str) -> ProxyConfig {
    match endpoint.parse::<http::Uri>().unwrap_or_default().host() {
        Some("localhost" | "127.0.0.1" | "[::1]") => ProxyConfig::disabled(),
        _ => ProxyConfig::from_env(),
    }
}
