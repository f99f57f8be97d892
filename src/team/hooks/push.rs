//! The push hooks of GitHub and GitLab. They only make a poll come early, so nothing in them need be true.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::State;
use hmac::{Hmac, KeyInit, Mac};
use http::{HeaderMap, StatusCode};
use serde::Deserialize;
use sha2::Sha256;
use tokio::sync::Semaphore;
use wherefore_api::Handled;
use wherefore_model::{Digest, Error, ErrorReason};

use super::{GITHUB_SETTING, GITLAB_SETTING, Hooks, is_same, read, refusal, secret_in};

/// GitHub's own limit.
const LARGEST_PAYLOAD: usize = 25 << 20;
/// A signature can be checked only when the body has come, from anybody.
static UNCHECKED_AT_ONCE: Semaphore = Semaphore::const_new(8);

#[derive(Deserialize)]
struct Payload {
    repository: Option<Repository>,
    /// GitLab's.
    project: Option<Repository>,
}

#[derive(Deserialize)]
struct Repository {
    #[serde(alias = "git_http_url")]
    clone_url: Option<String>,
    #[serde(alias = "path_with_namespace")]
    full_name: Option<String>,
    url: Option<String>,
}

pub async fn from_github(
    State(hooks): State<Arc<Hooks>>,
    headers: HeaderMap,
    body: Body,
) -> Handled<StatusCode> {
    let signature =
        headers.get("x-hub-signature-256").and_then(|it| it.to_str().ok()?.strip_prefix("sha256="));
    let signature = signature.and_then(|hex| hex.parse::<Digest>().ok()).ok_or_else(refusal)?;
    let secret = secret_in(GITHUB_SETTING, hooks.github_secret_file.as_deref())?;
    let busy = |_| Error::failed("too many hooks are under way").because(ErrorReason::TooManyRequests);
    let _turn = UNCHECKED_AT_ONCE.try_acquire().map_err(busy)?;
    let body = read(body, LARGEST_PAYLOAD).await?;
    let mac = Hmac::<Sha256>::new_from_slice(secret.as_bytes()).expect("HMAC takes a key of any length");
    mac.chain_update(&body).verify_slice(&signature.0).map_err(|_| refusal())?;
    // GitHub sends a form unless it is told otherwise.
    let in_form = form_urlencoded::parse(&body).next().filter(|(name, _)| name == "payload");
    announce(&hooks, in_form.as_ref().map_or(&body, |(_, json)| json.as_bytes()))
}

pub async fn from_gitlab(
    State(hooks): State<Arc<Hooks>>,
    headers: HeaderMap,
    body: Body,
) -> Handled<StatusCode> {
    let given = headers.get("x-gitlab-token").ok_or_else(refusal)?;
    if !is_same(given.as_bytes(), &secret_in(GITLAB_SETTING, hooks.gitlab_token_file.as_deref())?) {
        return Err(refusal().into());
    }
    announce(&hooks, &read(body, LARGEST_PAYLOAD).await?)
}

/// The answer is the same whether or not a source follows the repository.
fn announce(hooks: &Hooks, json: &[u8]) -> Handled<StatusCode> {
    let Payload { repository, project } = serde_json::from_slice(json)
        .map_err(|cause| Error::input(format!("the payload is malformed: {cause}")))?;
    let addresses = repository.iter().chain(&project).flat_map(|it| [&it.clone_url, &it.full_name, &it.url]);
    (hooks.on_push)(&Vec::from_iter(addresses.flatten().map(String::as_str)));
    Ok(StatusCode::ACCEPTED)
}
