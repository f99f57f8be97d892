//! How calls to AWS are paced and repeated, and what their errors mean.

mod limiter;
mod paging;
mod refusal;
pub mod retry;
pub mod transport;

use std::error::Error;

use aws_smithy_runtime_api::client::orchestrator::HttpResponse;
use aws_smithy_runtime_api::client::result::SdkError;
use aws_smithy_types::error::ErrorMetadata;
use wherefore_model::limits::BeyondLimit;
use wherefore_model::{FailureReason, ProviderError, Retry};

pub use limiter::{Limiter, Priority};
pub use paging::Paging;
pub use refusal::Refusal;

use super::account::CredentialsError;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CallKind {
    /// Or anything else that is safe to send twice.
    Read,
    /// Never sent again unless it is known to have done nothing.
    Write,
}

pub fn invalid(message: impl Into<String>) -> ProviderError {
    ProviderError::because(FailureReason::Invalid, message)
}

pub fn conflict(message: impl Into<String>) -> ProviderError {
    ProviderError::because(FailureReason::Conflict, message)
}

/// A success that can't be read must not pass for an empty answer. After a write, it leaves the outcome unknown.
pub fn unreadable_answer(kind: CallKind, action: &str) -> ProviderError {
    let message = format!("the answer to {action} is not in the expected form");
    match kind {
        CallKind::Read => ProviderError::because(FailureReason::Unavailable, message),
        CallKind::Write => ProviderError::new(Retry::Transient, message),
    }
}

/// A member that every answer to `action` has.
pub fn required(member: Option<String>, kind: CallKind, action: &str) -> Result<String, ProviderError> {
    member.filter(|text| !text.is_empty()).ok_or_else(|| unreadable_answer(kind, action))
}

pub struct CallError {
    /// AWS's name for the error. Empty if it did not answer.
    name: String,
    inner: ProviderError,
}

impl CallError {
    /// `describe` makes the message from AWS's refusal, if there is one, and the error's own words.
    pub fn new<E: Error + 'static>(
        error: &SdkError<E, HttpResponse>,
        kind: CallKind,
        describe: impl FnOnce(Option<&Refusal>, &str) -> String,
    ) -> Self {
        let refusal = error.raw_response().and_then(Refusal::of);
        let (reason, words) = match (&refusal, credentials_error(error)) {
            (Some(refusal), _) if refusal.message.is_empty() => (reason_for(refusal), refusal.to_string()),
            (Some(refusal), _) => (reason_for(refusal), refusal.message.clone()),
            (None, Some(error)) => (Some(error.reason()), error.to_string()),
            (None, None) if let Some(beyond) = beyond_limit(error) => (None, beyond.to_string()),
            (None, None) => (
                never_connected(error).then_some(FailureReason::NotSent),
                explain(error.source().unwrap_or(error)),
            ),
        };
        let message = describe(refusal.as_ref(), &words);
        let code = refusal.as_ref().map(|refusal| refusal.status);
        let inner = match reason.or((kind == CallKind::Read).then_some(FailureReason::Unavailable)) {
            Some(reason) => ProviderError { code, ..ProviderError::because(reason, message) },
            // A status that AWS has not explained, such as a proxy's, must not pass for a refusal.
            None => ProviderError::new(Retry::Transient, message),
        };
        Self { name: refusal.map(|refusal| refusal.code).unwrap_or_default(), inner }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// An absent stack has no error name of its own.
    pub fn is_absence(&self) -> bool {
        self.name == "ValidationError" && self.inner.message.contains("does not exist")
    }

    pub fn is_name_in_use(&self) -> bool {
        self.name == "AlreadyExistsException"
    }

    pub fn is_token_in_use(&self) -> bool {
        self.name == "TokenAlreadyExistsException"
    }
}

impl From<CallError> for ProviderError {
    fn from(error: CallError) -> Self {
        error.inner
    }
}

fn reason_for(refusal: &Refusal) -> Option<FailureReason> {
    Some(match (refusal.code.as_str(), refusal.status) {
        _ if refusal.is_throttling() => FailureReason::Throttled,
        _ if refusal.is_about_credentials() => FailureReason::Forbidden,
        ("AccessDenied" | "AccessDeniedException", _) | (_, 401 | 403) => FailureReason::Forbidden,
        ("", _) => return None,
        _ if refusal.is_server_fault() => return None,
        (
            "AlreadyExistsException"
            | "TokenAlreadyExistsException"
            | "ChangeSetNotFound"
            | "InvalidChangeSetStatus",
            _,
        )
        | (_, 409) => FailureReason::Conflict,
        ("ValidationError", _) if refusal.message.contains("_IN_PROGRESS") => FailureReason::Conflict,
        ("LimitExceededException", _) => FailureReason::LimitExceeded,
        (_, 400..500) => FailureReason::Invalid,
        _ => return None,
    })
}

fn causes<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    std::iter::successors(Some(error), |&cause| cause.source())
}

/// The error, and the chain of its causes.
pub fn explain(error: &(dyn Error + 'static)) -> String {
    causes(error).map(ToString::to_string).collect::<Vec<_>>().join(": ")
}

/// For the error of a call that the SDK made on its own.
pub fn was_throttled(error: &(dyn Error + 'static)) -> bool {
    let mut codes = causes(error).filter_map(|cause| cause.downcast_ref::<ErrorMetadata>()?.code());
    codes.any(|code| refusal::THROTTLED.contains(&code))
}

fn credentials_error<'a>(error: &'a (dyn Error + 'static)) -> Option<&'a CredentialsError> {
    causes(error).find_map(|cause| cause.downcast_ref())
}

pub fn beyond_limit<'a>(error: &'a (dyn Error + 'static)) -> Option<&'a BeyondLimit> {
    causes(error).find_map(|cause| cause.downcast_ref())
}

fn never_connected(error: &(dyn Error + 'static)) -> bool {
    use hyper_util::client::legacy::Error as HttpError;
    causes(error).any(|cause| cause.downcast_ref().is_some_and(HttpError::is_connect))
}
