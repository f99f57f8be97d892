//! The routes that change something. Commands use the same ones when they run the engine themselves.

use std::path::Path;

use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::{StatusCode, Uri};
use axum::middleware::Next;
use axum::response::Response;
use axum::routing::{get, post};
use axum::{Extension, Json, Router};
use futures::future::BoxFuture;
use tokio::sync::{mpsc, oneshot};
use wherefore_engine::{Handle, proposals};
use wherefore_model::redaction::{RedactRequest, Redaction};
use wherefore_model::request::{ApplyRequest, CompactRequest, Report, UnmanagedNodegroup};
use wherefore_model::verification::Verified;
use wherefore_model::{Actor, Command, Context, Digest, Error, Result};

use crate::error::{ErrorResponse, Handled, RESTART_HINT, as_json};
use crate::request::{body, changes, parameters, parse};
use crate::sources::{self, Sources};
use crate::{QueryParameters, openapi};

/// Refuses nodegroups that AWS does not have as they are described.
pub type ConfirmNodegroups = fn(&[UnmanagedNodegroup]) -> BoxFuture<'_, Result<()>>;

/// Checks the journal in a state folder, and that it leads through a hash.
pub type VerifyFolder = fn(&Path, Option<Digest>) -> Result<Verified>;

pub fn changes(confirm: Option<ConfirmNodegroups>, sources: Sources) -> Router<Handle> {
    let apply = |State(engine): State<Handle>, Extension(sources), Extension(actor), body| async move {
        let (request, notes) = apply_request(&engine, &sources, body, &actor).await?;
        as_json(
            engine
                .apply(request, actor)
                .await
                .map(|report| Report { notes: [notes, report.notes].concat(), ..report }),
        )
    };
    let plan = |State(engine): State<Handle>, Extension(sources), Extension(actor), body| async move {
        let (request, notes) = apply_request(&engine, &sources, body, &actor).await?;
        as_json(engine.plan(request, actor).await.map(|report| Report { notes, ..report }))
    };
    let rollback = |State(engine): State<Handle>, Extension(actor), body| async move {
        as_json(engine.rollback(changes::rollback(parse(body).await?)?, actor).await)
    };
    let move_set = |State(engine): State<Handle>, Extension(actor), body| async move {
        as_json(engine.move_set(changes::move_set(parse(body).await?)?, actor).await)
    };
    let configure = |State(engine): State<Handle>, Extension(actor), body| async move {
        as_json(engine.configure(changes::configure(parse(body).await?)?, actor).await)
    };
    let save_plan = |State(engine): State<Handle>, Extension(sources), Extension(actor), body| async move {
        let (request, notes) = apply_request(&engine, &sources, body, &actor).await?;
        as_json(wherefore_engine::save_plan(&engine, request, notes, actor).await)
    };
    let apply_plan = |State(engine): State<Handle>, Extension(actor), body| async move {
        as_json(wherefore_engine::apply_plan(&engine, parse(body).await?, actor).await)
    };
    let approve = |State(engine): State<Handle>, Extension(actor), body| async move {
        as_json(proposals::approve(&engine, parse(body).await?, actor).await)
    };
    let reject = |State(engine): State<Handle>, Extension(actor), body| async move {
        as_json(proposals::reject(&engine, parse(body).await?, actor).await)
    };
    let activate = |State(engine): State<Handle>, Extension(actor), body| async move {
        as_json(engine.activate(parse(body).await?, actor).await)
    };
    let compact = |State(engine): State<Handle>, Extension(actor), body| async move {
        as_json(engine.compact(parse::<CompactRequest>(body).await?.before, actor).await)
    };
    let change = |command| {
        post(move |State(engine): State<Handle>, Extension::<Actor>(actor), body| async move {
            let mut request = changes::resources(command, parse(body).await?)?;
            if let Some(confirm) = confirm {
                wherefore_engine::in_time(&mut request.wait_options, confirm(&request.unmanaged_nodegroups))
                    .await?;
            }
            as_json(engine.change(command, request, actor).await)
        })
    };
    Router::new()
        .route("/v1/apply", post(apply))
        .route("/v1/plan", post(plan))
        .route("/v1/save-plan", post(save_plan))
        .route("/v1/apply-plan", post(apply_plan))
        .route("/v1/configure", post(configure))
        .route("/v1/delete", change(Command::Delete))
        .route("/v1/forget", change(Command::Forget))
        .route("/v1/pause", change(Command::Pause))
        .route("/v1/resume", change(Command::Resume))
        .route("/v1/rollback", post(rollback))
        .route("/v1/move", post(move_set))
        .route("/v1/approve", post(approve))
        .route("/v1/reject", post(reject))
        .route("/v1/activate", post(activate))
        .route("/v1/compact", post(compact))
        .merge(sources::routes())
        .layer(Extension(sources))
}

pub async fn refuse_on_standby(
    State(engine): State<Handle>,
    request: Request,
    next: Next,
) -> Handled<Response> {
    if !request.method().is_safe()
        && let Err(refusal) = engine.refuse_on_standby()
    {
        // A client that is still sending would see a broken connection, and not the answer.
        let _ = body::read(request.into_body()).await;
        return Err(refusal.into());
    }
    Ok(next.run(request).await)
}

/// A leader takes these, since it has to stop its engine for them.
pub type Redactions = mpsc::Sender<(RedactRequest, Actor, oneshot::Sender<Result<Redaction>>)>;

pub fn redaction_route(leader: Option<Redactions>) -> Router<Handle> {
    let redact = async move |State(engine): State<Handle>, Extension(actor), body| {
        let (request, (reply, answer)) = (parse(body).await?, oneshot::channel());
        engine.refuse_on_standby()?;
        let leader = leader.ok_or_else(|| {
            Error::input("only a daemon whose journal is in PostgreSQL redacts")
                .hint("stop it, and run: wherefore redact")
        })?;
        let _ = leader.send((request, actor, reply)).await;
        as_json(
            answer
                .await
                .unwrap_or_else(|_| Err(Error::failed("the daemon has stepped down").hint("run this again"))),
        )
    };
    Router::new().route("/v1/redact", post(redact))
}

pub async fn unknown(uri: Uri) -> (StatusCode, ErrorResponse) {
    let error = Error::input(format!("there is no route {}", uri.path())).hint(RESTART_HINT);
    (StatusCode::NOT_FOUND, ErrorResponse(error))
}

/// With notes for its report.
async fn apply_request(
    engine: &Handle,
    sources: &Sources,
    body: Body,
    actor: &Actor,
) -> Result<(ApplyRequest, Vec<String>)> {
    let mut request = changes::apply(parse(body).await?)?;
    let notes = sources.settle_chart(engine, &mut request, actor).await?;
    Ok((request, notes))
}

/// These need no engine, and no command needs them.
pub fn of_folder<S: Clone + Send + Sync + 'static>(folder: &Path, verify: VerifyFolder) -> Router<S> {
    // It reads the whole journal, and several at once would each take longer.
    let (folder, turn) = (folder.to_owned(), std::sync::Arc::new(tokio::sync::Mutex::new(())));
    let verified = move |uri: Uri| async move {
        let (head, turn) = (parameters::read::<QueryParameters>(&uri)?.head, turn.lock_owned().await);
        let checked = tokio::task::spawn_blocking(move || (verify(&folder, head), turn).0);
        as_json(checked.await.cannot("verify the journal")?)
    };
    Router::new()
        .route("/v1/verify", get(verified))
        .route("/v1/openapi.json", get(async || Json(openapi::document())))
}
