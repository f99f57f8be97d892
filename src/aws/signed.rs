//! Signed requests to the services whose SDK crates would cost more to build than our few calls are worth.
//! They run on the SDK's runtime, with the same credentials, pace and retries as its own.

mod endpoint;
#[cfg(test)]
pub(super) mod fake;
mod signer;
#[cfg(test)]
mod tests;

use aws_config::BehaviorVersion;
use aws_config::stalled_stream_protection::StalledStreamProtectionConfig;
use aws_smithy_runtime::client::orchestrator::operation::Operation;
use aws_smithy_runtime_api::box_error::BoxError;
use aws_smithy_runtime_api::client::orchestrator::{HttpRequest, HttpResponse, OrchestratorError};
use aws_smithy_runtime_api::client::runtime_plugin::StaticRuntimePlugin;
use aws_smithy_types::body::SdkBody;
use aws_smithy_types::config_bag::Layer;
use http::Method;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use wherefore_model::{FailureReason, ProviderError};

pub(super) use endpoint::{Service, endpoint, standard as standard_endpoint};

use super::Account;
use super::calls::retry::RetryPolicy;
use super::calls::transport::http_client;
use super::calls::{CallError, CallKind, Paging, Refusal, unreadable_answer};
use signer::Signer;

pub(super) struct Request<'a> {
    pub service: Service,
    /// As IAM names it, for messages.
    pub action: &'a str,
    pub kind: CallKind,
    pub method: Method,
    /// With any query, and already encoded.
    pub path: String,
    pub content_type: &'static str,
    pub body: String,
    /// The error codes that say the thing asked about does not exist.
    pub absent_if: &'a [&'a str],
}

/// The items of one answer, and the token of the next.
pub(super) type Page<T> = (Vec<T>, Option<String>);

/// The body of the answer, or `None` if the thing asked about does not exist.
pub(super) async fn send(account: &Account, request: &Request<'_>) -> Result<Option<String>, ProviderError> {
    let Request { service, action, kind, .. } = *request;
    let policy = account.retry_policy(kind);
    let mut partition = Layer::new("retry partition");
    partition.store_put(RetryPolicy::partition());
    let (method, path, content_type) = (request.method.clone(), request.path.clone(), request.content_type);
    let target = service.target_prefix().map(|prefix| format!("{prefix}.{action}"));
    let operation = Operation::builder()
        .service_name(service.name())
        .operation_name(action.to_owned())
        .behavior_version(BehaviorVersion::latest())
        .endpoint_url(&endpoint(account, service)?)
        .no_auth()
        .http_client(http_client(Signer { account: account.clone(), service, kind }))
        .stalled_stream_protection(StalledStreamProtectionConfig::disabled())
        .standard_retry(&policy.config())
        .runtime_plugin(StaticRuntimePlugin::new().with_config(partition.freeze()))
        .retry_classifier(policy.clone())
        .interceptor(policy)
        .serializer(move |body: String| -> Result<HttpRequest, BoxError> {
            let head =
                http::Request::builder().method(&method).uri(&path).header("content-type", content_type);
            let head = target.iter().fold(head, |head, target| head.header("x-amz-target", target));
            Ok(head.body(SdkBody::from(body))?.try_into()?)
        })
        .deserializer(body_of)
        .build();
    let error = match Box::pin(operation.invoke(request.body.clone())).await {
        Ok(body) => return Ok(Some(body)),
        Err(error) => CallError::new(&error, kind, |refusal, words| {
            let cause = refusal.map_or_else(|| words.to_owned(), Refusal::to_string);
            format!("{}:{action} failed: {cause}", service.name())
        }),
    };
    if request.absent_if.contains(&error.name()) { Ok(None) } else { Err(error.into()) }
}

fn body_of(response: &HttpResponse) -> Result<String, OrchestratorError<Refusal>> {
    match Refusal::of(response) {
        Some(refusal) => Err(OrchestratorError::operation(refusal)),
        None => Ok(String::from_utf8_lossy(response.body().bytes().unwrap_or_default()).into_owned()),
    }
}

/// The items on all pages; none if the thing asked about does not exist. `request` is given the page's token.
pub(super) async fn list<'a, T>(
    account: &Account,
    request: impl Fn(Option<&str>) -> Request<'a>,
    read_page: impl Fn(&str) -> Option<Page<T>>,
) -> Result<Vec<T>, ProviderError> {
    let (mut items, paging, mut next) = (Vec::new(), Paging::default(), request(None));
    while let Some(body) = send(account, &next).await? {
        let (page, token) = read_page(&body).ok_or_else(|| unreadable_answer(CallKind::Read, next.action))?;
        items.extend(page);
        let Some(token) = token.filter(|token| !token.is_empty()) else { return Ok(items) };
        paging.note_page(body.len());
        paging.check_next(token.as_bytes()).map_err(|beyond| {
            let message = format!("{}:{} failed: {beyond}", next.service.name(), next.action);
            ProviderError::because(FailureReason::Unavailable, message)
        })?;
        next = request(Some(&token));
    }
    Ok(Vec::new())
}

/// For one segment of a path, or one value of a query.
pub(super) fn encode(text: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
    utf8_percent_encode(text, RESERVED).to_string()
}
