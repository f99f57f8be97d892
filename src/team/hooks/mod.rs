//! The routes by which other servers bring news. Each has a credential of its own, which opens nothing else.

mod audit;
mod push;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::{Body, Bytes, HttpBody, to_bytes};
use axum::routing::post;
use wherefore_api::read_secret;
use wherefore_model::{Class, Digest, Error, Result};

pub use self::audit::AuditHook;
use crate::tokens::unauthorized;

const LONGEST_UPLOAD: Duration = Duration::from_secs(20);
const GITHUB_SETTING: &str = "github-secret-file";
const GITLAB_SETTING: &str = "gitlab-token-file";
const AUDIT_SETTING: &str = "an audit webhook's token";

/// It is given the addresses of a repository that has been pushed to.
pub type OnPush = Arc<dyn Fn(&[&str]) + Send + Sync>;

pub struct Hooks {
    pub audit: Vec<AuditHook>,
    pub github_secret_file: Option<PathBuf>,
    pub gitlab_token_file: Option<PathBuf>,
    pub on_push: OnPush,
}

impl Hooks {
    /// Refuses a credential that cannot be read. Each is read again for every request, so that it can be rotated.
    pub(crate) fn routes(self) -> Result<Router> {
        self.github_secret_file.as_ref().map(|file| read_secret(GITHUB_SETTING, file)).transpose()?;
        self.gitlab_token_file.as_ref().map(|file| read_secret(GITLAB_SETTING, file)).transpose()?;
        let mut tokens = std::collections::HashSet::new();
        for hook in &self.audit {
            if !tokens.insert(read_secret(AUDIT_SETTING, &hook.token_file)?) {
                return Err(Error::input("two audit webhooks have the same token")
                    .hint("the token says which cluster calls; give each its own"));
            }
        }
        Ok(Router::new()
            .route("/hooks/audit", post(audit::take))
            .route("/hooks/github", post(push::from_github))
            .route("/hooks/gitlab", post(push::from_gitlab))
            .with_state(Arc::new(self)))
    }
}

/// Says nothing of whether the hook is set up.
fn refusal() -> Error {
    unauthorized("the request lacks this hook's credential")
}

fn secret_in(setting: &str, file: Option<&Path>) -> Result<String> {
    read_secret(setting, file.ok_or_else(refusal)?).map_err(|error| {
        tracing::warn!("{error}");
        Error::new(Class::Busy, "the hook's credential cannot be read")
    })
}

/// The time that it takes says nothing of the secret.
fn is_same(given: &[u8], secret: &str) -> bool {
    Digest::of(given) == Digest::of(secret.as_bytes())
}

async fn read(body: Body, largest: usize) -> Result<Bytes> {
    let too_large =
        || Error::input(format!("the request is larger than {} MiB, or was cut off", largest >> 20));
    if body.size_hint().lower() > largest as u64 {
        return Err(too_large());
    }
    let bytes = tokio::time::timeout(LONGEST_UPLOAD, to_bytes(body, largest)).await;
    bytes.map_err(|_| Error::new(Class::Busy, "the request did not arrive in time"))?.map_err(|_| too_large())
}
