//! The changes that are taken over HTTPS. Each names one set, which alone says where it goes and with whose rights.

mod apply;
mod configure;
mod gate;
mod proposals;
mod resources;
mod sources;

use axum::body::Body;
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodRouter, post};
use axum::{Json, Router};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use wherefore_api::request::parse;
use wherefore_api::{ErrorResponse, Handled};
use wherefore_model::notices::TestNoticeRequest;
use wherefore_model::request::{MoveRequest, WaitOptions};
use wherefore_model::{Command, Error, Result};

pub use self::gate::Gate;

const PLAN: &str = "plan";
const APPLY: &str = "apply";
const ADMIN: &str = "admin";
const APPROVE: &str = "approve";

pub fn routes() -> Router {
    let of_resources = |command| gated(move |gate, request| resources::change(gate, command, request));
    let of_source = |verb| gated(move |gate, request| sources::change(gate, verb, request));
    Router::new()
        .route("/v1/apply", gated(|gate, request| apply::apply(gate, APPLY, request)))
        .route("/v1/plan", gated(|gate, request| apply::apply(gate, PLAN, request)))
        .route("/v1/save-plan", gated(apply::save_plan))
        .route("/v1/apply-plan", gated(apply::apply_plan))
        .route("/v1/configure", gated(configure::configure))
        .route("/v1/delete", of_resources(Command::Delete))
        .route("/v1/forget", of_resources(Command::Forget))
        .route("/v1/pause", of_resources(Command::Pause))
        .route("/v1/resume", of_resources(Command::Resume))
        .route("/v1/rollback", gated(resources::rollback))
        .route(
            "/v1/move",
            gated(async |_, _: MoveRequest| Err(only_local("the cluster that a set moves to"))),
        )
        .route("/v1/approve", gated(proposals::approve))
        .route("/v1/reject", gated(proposals::reject))
        .route("/v1/test-notice", gated(test_notice))
        .route("/v1/add-source", gated(sources::add))
        .route("/v1/sync-source", gated(sources::sync))
        .route("/v1/plan-source", gated(sources::plan))
        .route("/v1/pause-source", of_source(APPLY))
        .route("/v1/resume-source", of_source(APPLY))
        .route("/v1/remove-source", of_source(ADMIN))
}

async fn test_notice(gate: Gate, request: TestNoticeRequest) -> Result<Response> {
    let tested = gate.send(&gate.enter_every_set().await?, &request, WaitOptions::default()).await?;
    Ok(Json(tested).into_response())
}

fn gated<T, F>(handler: impl Fn(Gate, T) -> F + Clone + Send + Sync + 'static) -> MethodRouter
where
    T: DeserializeOwned + JsonSchema + Send + 'static,
    F: Future<Output = Result<Response>> + Send,
{
    post(async move |gate: Gate, body: Body| -> Handled<Response> {
        handler(gate, parse(body).await?).await.map_err(ErrorResponse)
    })
}

fn only_local(what: &str) -> Error {
    Error::forbidden(format_args!("a request over HTTPS cannot name {what}"))
        .hint("leave it out, or run this on the daemon's machine")
}

fn needs_set() -> Error {
    Error::input("a change over HTTPS names one set").hint("pass --set NAME")
}

fn verb_for(is_dry_run: bool) -> &'static str {
    if is_dry_run { PLAN } else { APPLY }
}
