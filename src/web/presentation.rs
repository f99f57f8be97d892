//! A client may ask for an answer as people are shown it, with its line diffs made and its plan folded. It asks in
//! `Accept`, as kubectl does for a table, so the routes and their rules are those of the commands.

use axum::body::{Body, to_bytes};
use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::Response;
use http::header::{ACCEPT, CONTENT_LENGTH};
use serde_json::Value;
use wherefore_api::ErrorResponse;
use wherefore_model::{Context, Error};

const MEDIA_TYPE: &str = "application/json;as=Presentation";

/// From a route's name, such as `why`, its answer, and whether nothing is to be folded.
pub type Present = fn(&str, &[u8], bool) -> Result<Value, Error>;

pub async fn present(
    State(present): State<Present>,
    request: Request,
    next: Next,
) -> Result<Response, ErrorResponse> {
    let options =
        request.headers().get(ACCEPT).and_then(|accept| accept.to_str().ok()?.strip_prefix(MEDIA_TYPE));
    let (is_asked, is_full) = (options.is_some(), options == Some(";full=true"));
    let route = request.uri().path().trim_start_matches("/v1/").to_owned();
    let response = next.run(request).await;
    if !is_asked || !response.status().is_success() || route == "log/stream" {
        return Ok(response);
    }
    let (mut head, body) = response.into_parts();
    let answer = to_bytes(body, usize::MAX).await.cannot("read the answer")?;
    let presented =
        tokio::task::spawn_blocking(move || present(&route, &answer, is_full).map(|it| it.to_string()));
    head.headers.remove(CONTENT_LENGTH);
    Ok(Response::from_parts(head, Body::from(presented.await.cannot("present the answer")??)))
}
