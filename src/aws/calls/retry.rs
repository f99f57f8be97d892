//! Tells the SDK which failed attempts to make again.

use std::sync::Arc;
use std::time::Duration;

use aws_smithy_runtime::client::retries::{RetryPartition, TokenBucket};
use aws_smithy_runtime_api::box_error::BoxError;
use aws_smithy_runtime_api::client::interceptors::Intercept;
use aws_smithy_runtime_api::client::interceptors::context::{
    FinalizerInterceptorContextRef, InterceptorContext,
};
use aws_smithy_runtime_api::client::retries::classifiers::{
    ClassifyRetry, RetryAction, RetryClassifierPriority,
};
use aws_smithy_runtime_api::client::runtime_components::RuntimeComponents;
use aws_smithy_types::config_bag::ConfigBag;
use aws_smithy_types::retry::RetryConfig;

use super::{CallKind, Refusal, beyond_limit, credentials_error, never_connected};
use crate::account::CheckedCredentials;

pub const ATTEMPTS: u32 = 3;
/// About a quarter of an hour.
pub const ATTEMPTS_IN_AN_OUTAGE: u32 = 360;
/// After these the engine waits, and decides anew before it sends the write again.
pub const ATTEMPTS_AT_A_THROTTLED_WRITE: u32 = 6;
const FIRST_BACKOFF: Duration = Duration::from_millis(200);
const LONGEST_BACKOFF: Duration = Duration::from_secs(5);
const THROTTLED_ATTEMPTS_TO_LOG: u32 = 8;

#[derive(Clone, Debug)]
pub struct RetryPolicy {
    pub kind: CallKind,
    /// Not counting those that are throttled.
    pub attempts: u32,
    /// To be renewed when AWS refuses them.
    pub credentials: Option<Arc<CheckedCredentials>>,
}

impl RetryPolicy {
    pub fn config(&self) -> RetryConfig {
        RetryConfig::standard()
            .with_max_attempts(self.attempts)
            .with_initial_backoff(FIRST_BACKOFF)
            .with_max_backoff(LONGEST_BACKOFF)
    }

    /// The limiter bounds the calls. The SDK's own quota, which a whole process shares, would end a wait early.
    pub fn partition() -> RetryPartition {
        RetryPartition::custom("wherefore").token_bucket(TokenBucket::unlimited()).build()
    }
}

impl ClassifyRetry for RetryPolicy {
    fn classify_retry(&self, attempt: &InterceptorContext) -> RetryAction {
        let Some(Err(error)) = attempt.output_or_error() else { return RetryAction::NoActionIndicated };
        let is_read = self.kind == CallKind::Read;
        let is_worth_repeating = match (attempt.response().and_then(Refusal::of), credentials_error(error)) {
            (Some(refusal), _) if refusal.is_throttling() => return RetryAction::throttling_error(),
            (Some(refusal), _) if refusal.is_about_credentials() => self.credentials.is_some(),
            (Some(refusal), _) => is_read && refusal.is_server_fault(),
            (None, Some(error)) => error.is_outage(),
            (None, None) => is_read && beyond_limit(error).is_none() || never_connected(error),
        };
        if is_worth_repeating { RetryAction::transient_error() } else { RetryAction::RetryForbidden }
    }

    fn name(&self) -> &'static str {
        "RetryPolicy"
    }

    fn priority(&self) -> RetryClassifierPriority {
        RetryClassifierPriority::run_after(RetryClassifierPriority::transient_error_classifier())
    }
}

impl Intercept for RetryPolicy {
    fn name(&self) -> &'static str {
        "RetryPolicy"
    }

    fn read_after_attempt(
        &self,
        attempt: &FinalizerInterceptorContextRef<'_>,
        _: &RuntimeComponents,
        settings: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        let Some(refusal) = attempt.response().and_then(Refusal::of) else { return Ok(()) };
        if let Some(credentials) = self.credentials.as_ref().filter(|_| refusal.is_about_credentials()) {
            credentials.distrust();
        }
        // A throttled read is waited out for as long as anyone wants its answer.
        let allowed = settings.load::<RetryConfig>().map_or(self.attempts, RetryConfig::max_attempts);
        if refusal.is_throttling() && (self.kind == CallKind::Read || allowed < ATTEMPTS_AT_A_THROTTLED_WRITE)
        {
            settings
                .interceptor_state()
                .store_put(self.config().with_max_attempts(allowed.saturating_add(1)));
            if allowed == self.attempts + THROTTLED_ATTEMPTS_TO_LOG {
                tracing::warn!("waiting for AWS, which is throttling calls: {refusal}");
            }
        }
        Ok(())
    }
}
