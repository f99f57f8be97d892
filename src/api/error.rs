//! An error as an HTTP response.

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use wherefore_model::{Class, Error, ErrorReason};

pub const RESTART_HINT: &str = "if the daemon is older than the client, restart it";

pub type Handled<T> = Result<T, ErrorResponse>;

/// The body of every answer that is no success.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Refusal {
    pub error: Error,
}

pub struct ErrorResponse(pub Error);

impl From<Error> for ErrorResponse {
    fn from(error: Error) -> Self {
        Self(error)
    }
}

impl IntoResponse for ErrorResponse {
    fn into_response(self) -> Response {
        let status = match (self.0.reason, self.0.class) {
            (Some(ErrorReason::NotFound), _) => StatusCode::NOT_FOUND,
            (Some(ErrorReason::Ambiguous | ErrorReason::Stale | ErrorReason::NeedsApproval), _) => {
                StatusCode::CONFLICT
            }
            (Some(ErrorReason::Unauthorized), _) => StatusCode::UNAUTHORIZED,
            (Some(ErrorReason::Forbidden), _) => StatusCode::FORBIDDEN,
            (Some(ErrorReason::TooManyRequests), _) => StatusCode::TOO_MANY_REQUESTS,
            (None, Class::Input) => StatusCode::BAD_REQUEST,
            (None, Class::Failed) => StatusCode::INTERNAL_SERVER_ERROR,
            (None, Class::Busy) => StatusCode::SERVICE_UNAVAILABLE,
        };
        (status, Json(Refusal { error: self.0 })).into_response()
    }
}

pub fn as_json<T>(answer: Result<T, Error>) -> Handled<Json<T>> {
    Ok(Json(answer?))
}
