//! What a failed request means, and whether to try again.

use std::fmt::Display;

use serde_json::Value;
use wherefore_model::limits::BEYOND_LIMIT;
use wherefore_model::object::{items, text};
use wherefore_model::provider::UNREACHABLE;
use wherefore_model::{Error, FailureReason, ProviderError, Retry};

/// In bytes.
const LONGEST_REASON: usize = 4 << 10;

pub fn transient(message: impl Into<String>) -> ProviderError {
    ProviderError::new(Retry::Transient, message)
}

/// The cluster as a whole is out of reach. It has no code, since nobody knows what became of the request.
pub fn unreachable(cause: impl Into<String>) -> ProviderError {
    let cause = cause.into();
    transient(if cause.starts_with(UNREACHABLE) { cause } else { format!("{UNREACHABLE}: {cause}") })
}

pub fn is_unreachable(error: &ProviderError) -> bool {
    error.message.starts_with(UNREACHABLE)
}

pub fn is_beyond_limit(error: &ProviderError) -> bool {
    error.code.is_none() && error.message.starts_with(BEYOND_LIMIT)
}

/// For a read, whose error is recorded for each object that it leaves unread.
pub fn shortened(mut error: ProviderError) -> ProviderError {
    if error.message.len() > LONGEST_REASON {
        // Part of a word may be part of a secret, which would no longer be recognised.
        let start = &error.message[..error.message.floor_char_boundary(LONGEST_REASON)];
        error.message = format!("{} …", start.rsplit_once(char::is_whitespace).unwrap_or_default().0);
    }
    error
}

/// The outer errors only name layers of the client; the innermost says what happened.
pub fn no_answer(error: impl std::error::Error + 'static) -> ProviderError {
    let root = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source()).last();
    unreachable(root.map(ToString::to_string).unwrap_or_default().lines().next().unwrap_or_default())
}

/// A success that says nothing in Kubernetes' terms, such as a gateway's login page.
pub fn foreign_answer() -> ProviderError {
    unreachable("what answers is not a Kubernetes API server")
}

/// An outage is told in the same words, whatever was being read.
pub fn failed_to(task: impl Display, error: ProviderError) -> Error {
    if is_unreachable(&error) {
        return Error::failed(error.message);
    }
    Error::failed(format!("cannot {task}: {}", error.message))
}

/// Whether the same read may work in a moment.
pub fn may_pass(error: &ProviderError) -> bool {
    match error.code {
        Some(code) => matches!(code, 408 | 429 | 500..),
        None if is_beyond_limit(error) => false,
        None => matches!(error.reason, None | Some(FailureReason::Unavailable)) || is_unreachable(error),
    }
}

/// Whether a CRD's conversion webhook is down, or has refused an object.
pub fn is_conversion_failure(error: &ProviderError) -> bool {
    error.code.is_some() && error.message.contains("conversion webhook")
}

/// Of the API server's own `Status`. The wording only ever decides whether to try again.
pub fn classify(code: u16, status: &Value) -> ProviderError {
    let message = match text(status, "/message") {
        "" => &format!("the server answered {code}"),
        message => message,
    };
    let replaced_meanwhile =
        items(status, "/details/causes").iter().any(|cause| cause["field"] == "metadata.uid");
    let retry = match code {
        // A changed CRD takes a moment to reach the code that checks its objects.
        500 if message.contains("field not declared in schema") => Retry::Limited,
        500 if message.contains("failed to create typed patch object") => Retry::Never,
        401 | 403 | 404 | 408..=410 | 429 | 500.. => Retry::Transient,
        _ if replaced_meanwhile => Retry::Transient,
        _ => Retry::Never,
    };
    ProviderError { code: Some(code), ..ProviderError::new(retry, message) }
}

/// Of an answer that is no `Status`. It keeps its code only where that makes no claim about an object.
pub fn classify_bare(status: http::StatusCode) -> ProviderError {
    let (code, message) = (status.as_u16(), format!("the server answered {status}"));
    match code {
        401 | 403 | 404 | 429 | 500.. => ProviderError { code: Some(code), ..transient(message) },
        413 => ProviderError { code: Some(code), ..ProviderError::new(Retry::Never, message) },
        _ => transient(message),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_bad_manifest_is_not_retried_even_as_a_server_error() {
        let retry = |code, message: &str| classify(code, &json!({"message": message})).retry;
        assert_eq!(retry(500, "failed to create typed patch object: duplicate entries"), Retry::Never);
        assert_eq!(retry(500, "etcdserver: request timed out"), Retry::Transient);
        assert_eq!(retry(422, "field is immutable"), Retry::Never);
        assert_eq!(retry(429, "slow down"), Retry::Transient);
        let stale_uid =
            json!({"message": "field is immutable", "details": {"causes": [{"field": "metadata.uid"}]}});
        assert_eq!(classify(422, &stale_uid).retry, Retry::Transient);
    }

    #[test]
    fn a_long_reason_is_cut_between_words() {
        let reason = |message: &str| shortened(transient(message)).message;
        assert_eq!(reason("not so long"), "not so long");
        assert_eq!(reason(&format!("denied for {}", "é".repeat(LONGEST_REASON))), "denied for …");
    }

    #[test]
    fn only_the_api_server_can_report_a_conflict_or_an_invalid_object() {
        for status in [http::StatusCode::CONFLICT, http::StatusCode::UNPROCESSABLE_ENTITY] {
            assert!(classify_bare(status).is_inconclusive());
        }
    }
}
