//! The API server's audit webhook.

use std::path::PathBuf;
use std::sync::Arc;

use axum::Extension;
use axum::body::{Body, Bytes};
use axum::extract::State;
use futures::future::BoxFuture;
use http::HeaderMap;
use http::header::AUTHORIZATION;
use tokio::sync::Semaphore;
use wherefore_api::Handled;
use wherefore_model::Result;

use super::{AUDIT_SETTING, Hooks, is_same, read, refusal, secret_in};
use crate::admission::Connection;

/// A batch has up to 400 entries, each with up to two objects.
const LARGEST_BATCH: usize = 128 << 20;
static BATCHES_AT_ONCE: Semaphore = Semaphore::const_new(4);

pub struct AuditHook {
    pub token_file: PathBuf,
    /// It is given a batch, or why one was lost.
    pub take: Box<dyn Fn(Result<Bytes>) -> BoxFuture<'static, Result<()>> + Send + Sync>,
}

pub async fn take(
    State(hooks): State<Arc<Hooks>>,
    Extension(connection): Extension<Connection>,
    headers: HeaderMap,
    body: Body,
) -> Handled<()> {
    let given = headers.get(AUTHORIZATION).and_then(|header| header.as_bytes().strip_prefix(b"Bearer "));
    let given = given.ok_or_else(refusal)?;
    let is_its = |hook: &&AuditHook| {
        secret_in(AUDIT_SETTING, Some(&hook.token_file)).is_ok_and(|it| is_same(given, &it))
    };
    let hook = hooks.audit.iter().find(is_its).ok_or_else(refusal)?;
    connection.note_signed_in();
    let _turn = BATCHES_AT_ONCE.acquire().await;
    Ok((hook.take)(read(body, LARGEST_BATCH).await).await?)
}
