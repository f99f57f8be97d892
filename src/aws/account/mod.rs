//! One account in one region, and the way to call it.

mod accounts;
mod credentials;
mod error;
mod source;

use std::error::Error;
use std::sync::Arc;

use aws_config::SdkConfig;
use aws_credential_types::Credentials;
use aws_credential_types::provider::{ProvideCredentials, SharedCredentialsProvider};
use aws_sdk_cloudformation::Client;
use aws_sdk_cloudformation::error::SdkError;
use aws_smithy_runtime_api::client::http::SharedHttpConnector;
use wherefore_model::leadership::Lease;
use wherefore_model::{FailureReason, ProviderError};

pub use accounts::Accounts;
pub use credentials::CheckedCredentials;
pub use error::CredentialsError;
pub use source::Source;

use super::calls::retry::{ATTEMPTS, ATTEMPTS_IN_AN_OUTAGE, RetryPolicy};
use super::calls::transport::{Transport, http_client, under_lease};
use super::calls::{CallError, CallKind, Limiter, Paging, Priority, required};

#[derive(Clone, Debug)]
pub struct Account {
    config: Arc<SdkConfig>,
    credentials: Arc<CheckedCredentials>,
    network: SharedHttpConnector,
    limiter: Arc<Limiter>,
    priority: Priority,
    read_attempts: u32,
    pub(super) lease: Option<Arc<dyn Lease>>,
}

impl Account {
    /// Makes no call. Each later one fails if the credentials then lead to another account.
    pub(super) async fn new(
        id: &str,
        source: Source,
        limiter: Arc<Limiter>,
        lease: Option<Arc<dyn Lease>>,
    ) -> Self {
        Self {
            config: Arc::new(source.config().await),
            network: source.network.clone(),
            credentials: Arc::new(CheckedCredentials::new(id, source)),
            limiter,
            priority: Priority::Awaited,
            read_attempts: ATTEMPTS,
            lease,
        }
    }

    pub(super) fn with_priority(self, priority: Priority) -> Self {
        Self { priority, ..self }
    }

    pub(super) fn is_polling(&self) -> bool {
        self.priority == Priority::Routine
    }

    /// The same account, with reads that outlast an outage. For following what has been started.
    pub(super) fn through_outages(&self) -> Self {
        Self { read_attempts: ATTEMPTS_IN_AN_OUTAGE, ..self.clone() }
    }

    #[cfg(test)]
    pub(super) fn at_endpoint(&self, url: &str) -> Self {
        Self { config: Arc::new(self.config.to_builder().endpoint_url(url).build()), ..self.clone() }
    }

    pub fn id(&self) -> &str {
        self.credentials.account()
    }

    pub fn region(&self) -> &str {
        self.config.region().map_or("", AsRef::as_ref)
    }

    pub fn config(&self) -> &SdkConfig {
        &self.config
    }

    /// Current ones, which are known to lead to this account.
    pub async fn credentials(&self) -> Result<Credentials, ProviderError> {
        let credentials = self.credentials.current().await;
        credentials.map_err(|error| ProviderError::because(error.reason(), error.to_string()))
    }

    /// Reads from CloudFormation, with one call or a paginator. `task` completes "cannot …".
    pub(super) async fn read<T, E: Error + 'static, F: Future<Output = Result<T, SdkError<E>>>>(
        &self,
        task: &str,
        send: impl FnOnce(Client) -> F,
    ) -> Result<T, CallError> {
        self.call(CallKind::Read, task, send).await
    }

    /// The write is sent again only if it is known to have done nothing.
    pub(super) async fn write<T, E: Error + 'static, F: Future<Output = Result<T, SdkError<E>>>>(
        &self,
        task: &str,
        send: impl FnOnce(Client) -> F,
    ) -> Result<T, CallError> {
        self.call(CallKind::Write, task, send).await
    }

    async fn call<T, E: Error + 'static, F: Future<Output = Result<T, SdkError<E>>>>(
        &self,
        kind: CallKind,
        task: &str,
        send: impl FnOnce(Client) -> F,
    ) -> Result<T, CallError> {
        // The SDK's futures are large enough to overflow a stack when nested.
        let answer = Box::pin(send(self.cloudformation(kind))).await;
        answer.map_err(|error| CallError::new(&error, kind, |_, words| format!("cannot {task}: {words}")))
    }

    /// The StackId in the answer to `action`. Fails unless it is of this account and region.
    pub(super) fn own_stack_id(
        &self,
        id: Option<String>,
        kind: CallKind,
        action: &str,
    ) -> Result<String, ProviderError> {
        let id = required(id, kind, action)?;
        // arn:PARTITION:cloudformation:REGION:ACCOUNT:stack/NAME/UUID
        if id.split(':').skip(3).take(2).eq([self.region(), self.id()]) {
            return Ok(id);
        }
        self.credentials.distrust();
        let message =
            format!("AWS answered with {id}, which is not in account {} and {}", self.id(), self.region());
        Err(ProviderError::because(FailureReason::Forbidden, message))
    }

    pub(super) fn transport(&self, kind: CallKind) -> Transport {
        Transport {
            network: under_lease(self.network.clone(), self.lease.clone()),
            limiter: self.limiter.clone(),
            priority: self.priority,
            kind,
        }
    }

    pub(super) fn retry_policy(&self, kind: CallKind) -> RetryPolicy {
        let attempts = if kind == CallKind::Read { self.read_attempts } else { ATTEMPTS };
        RetryPolicy { kind, attempts, credentials: Some(self.credentials.clone()) }
    }

    pub(super) fn checked_credentials(&self) -> &CheckedCredentials {
        &self.credentials
    }

    fn cloudformation(&self, kind: CallKind) -> Client {
        let policy = self.retry_policy(kind);
        let config = aws_sdk_cloudformation::config::Builder::from(self.config())
            .credentials_provider(SharedCredentialsProvider::from(
                self.credentials.clone() as Arc<dyn ProvideCredentials>
            ))
            .http_client(http_client(self.transport(kind)))
            .retry_config(policy.config())
            .retry_partition(RetryPolicy::partition())
            .retry_classifier(policy.clone())
            .interceptor(Paging::default())
            .interceptor(policy);
        Client::from_conf(config.build())
    }
}
