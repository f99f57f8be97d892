//! The routes. Commands use the same ones when they run the engine themselves.

use std::path::Path;
use std::time::Duration;

use axum::body::Body;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::IntoResponse;
use axum::routing::{MethodRouter, get, post};
use axum::{Extension, Json, Router};
use futures::future::BoxFuture;
use serde::{Deserialize, Serialize};
use uuid::Uuid;
use wherefore_engine::Handle;
use wherefore_model::request::{ApplyRequest, CompactRequest, Report, UnmanagedNodegroup};
use wherefore_model::verification::Verified;
use wherefore_model::{Actor, Command, Context, Digest, Error, Moment, Result, Selection, Seq};
use wherefore_query as query;
use wherefore_query::head::HistoryHead;
use wherefore_query::log::LogFilter;
use wherefore_query::status::StatusOptions;
use wherefore_query::why::WhyEvent;
use wherefore_query::{Resolver, Targets, View};

use crate::error::{ErrorResponse, Handled, RESTART_HINT, as_json};
use crate::request::{changes, parameters, parse};
use crate::sources::{self, Sources};
use crate::{openapi, warning};

pub(crate) const LONGEST_POLL: Duration = Duration::from_secs(30);

/// Refuses nodegroups that AWS does not have as they are described.
pub type ConfirmNodegroups = fn(&[UnmanagedNodegroup]) -> BoxFuture<'_, Result<()>>;

/// Checks the journal in a state folder, and that it leads through a hash.
pub type VerifyFolder = fn(&Path, Option<Digest>) -> Result<Verified>;

/// The parameters of a query, besides its selection.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct QueryParameters {
    #[serde(alias = "to")]
    pub at: Option<Moment>,
    pub from: Option<Moment>,
    pub event: Option<u64>,
    pub field: Option<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub desired: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub locations_only: bool,
    pub ticket: Option<Uuid>,
    pub head: Option<Digest>,
    pub before: Option<Seq>,
    pub since: Option<Moment>,
    pub until: Option<Moment>,
    pub text: Option<String>,
}

pub fn queries() -> Router<Handle> {
    Router::new()
        .route("/v1/status", get(status))
        .route("/v1/clusters", ask(|view, selection, _| query::clusters::clusters(view, selection)))
        .route("/v1/show", ask(|view, selection, given| query::status::show(view, selection, given.desired)))
        .route(
            "/v1/why",
            ask(|view, selection, given| query::why::why(view, selection, given.field.as_deref())),
        )
        .route("/v1/why-event", ask(|view, selection, given| why_event(view, selection, given.event)))
        .route("/v1/blame", ask(|view, selection, _| query::blame::blame(view, selection)))
        .route(
            "/v1/diff",
            ask(|view, selection, given| query::diff::diff(view, selection, given.from, given.desired)),
        )
        .route("/v1/graph", ask(|view, selection, _| query::graph::graph(view, selection)))
        .route("/v1/sets", ask(sets))
        .route(
            "/v1/sources",
            ask(|view, selection, _| query::sources::sources(view, selection.set.as_deref())),
        )
        .route("/v1/log", get(log))
        .route("/v1/history", get(history))
        .route("/v1/effects", get(effects))
        .route(
            "/v1/explanations",
            ask(|view, selection, given| query::explanations::explanations(view, selection, given.since)),
        )
        .route(
            "/v1/activity",
            ask(|view, _, given| query::activity::activity(view, given.since, given.until)),
        )
        .route("/v1/overview", get(overview))
        .route("/v1/object", ask(|view, selection, _| query::object::object(view, selection)))
        .route("/v1/neighbours", ask(|view, selection, _| query::object::neighbours(view, selection)))
        .route(
            "/v1/versions",
            ask(|view, selection, given| query::object::versions(view, selection, given.before)),
        )
        .route(
            "/v1/search",
            ask(|view, _, given| query::search::search(view, given.text.as_deref().unwrap_or_default())),
        )
        .route("/v1/names", ask(|view, _, _| query::names::names(view)))
        .route("/v1/head", get(head))
        .route("/v1/progress", get(progress))
}

pub fn all(confirm: Option<ConfirmNodegroups>, sources: Sources) -> Router<Handle> {
    let apply = |State(engine): State<Handle>, Extension(sources), Extension(actor), body| async move {
        let (request, notes) = apply_request(&engine, &sources, body, &actor).await?;
        as_json(engine.apply(request, actor).await.map(|report| Report { notes, ..report }))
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
    let unknown = |uri: Uri| async move {
        let error = Error::input(format!("there is no route {}", uri.path())).hint(RESTART_HINT);
        (StatusCode::NOT_FOUND, ErrorResponse(error))
    };
    queries()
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
        .route("/v1/activate", post(activate))
        .route("/v1/compact", post(compact))
        .merge(sources::routes())
        .fallback(unknown)
        .layer(Extension(sources))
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

async fn status(State(engine): State<Handle>, uri: Uri) -> Handled<impl IntoResponse> {
    let (selection, given, mut options): (Selection, QueryParameters, StatusOptions) =
        (parameters::selection(&uri)?, parameters::read(&uri)?, parameters::read(&uri)?);
    if given.at.is_none() && selection.resource.is_none() {
        options.observing = engine.observed_kinds().await?;
    }
    answer(&engine, given.at, selection, move |view, selection| {
        query::status::status(view, selection, &options)
    })
    .await
}

fn ask<T: Serialize + Send + 'static>(
    query: fn(View, &Selection, &QueryParameters) -> Result<T>,
) -> MethodRouter<Handle> {
    get(move |State(engine): State<Handle>, uri: Uri| async move {
        let (selection, given): (Selection, QueryParameters) =
            (parameters::selection(&uri)?, parameters::read(&uri)?);
        answer(&engine, given.at, selection, move |view, selection| query(view, selection, &given)).await
    })
}

async fn log(State(engine): State<Handle>, uri: Uri) -> Handled<impl IntoResponse> {
    let (selection, given, filter): (Selection, QueryParameters, LogFilter) =
        (parameters::selection(&uri)?, parameters::read(&uri)?, parameters::read(&uri)?);
    if filter.wait {
        if given.at.is_some() || filter.until.is_some() {
            return Err(Error::input("wait cannot be used with at or until").hint("leave one out").into());
        }
        filter.check(engine.committed())?;
        wait_for_event(&engine, filter.after.unwrap_or(0)).await;
    }
    answer(&engine, given.at, selection, move |view, selection| query::log::log(view, selection, &filter))
        .await
}

/// A command's engine does not wait: it would keep the state folder from the very command that it waits for.
async fn wait_for_event(engine: &Handle, after: Seq) {
    if engine.is_daemon() {
        let _ = tokio::time::timeout(LONGEST_POLL, engine.grown_past(after)).await;
    }
}

/// What the client believes. It is answered as soon as that is wrong.
#[derive(Deserialize)]
pub(crate) struct KnownHead {
    pub after: Option<Seq>,
    pub daemon: Option<bool>,
}

async fn head(State(engine): State<Handle>, uri: Uri) -> Handled<Json<HistoryHead>> {
    let known: KnownHead = parameters::read(&uri)?;
    if known.after == Some(engine.committed()) && known.daemon != Some(false) {
        wait_for_event(&engine, known.after.unwrap_or(0)).await;
    }
    let head = engine.read(query::head::head).await?;
    Ok(Json(HistoryHead {
        needs_activation: engine.needs_activation().await?,
        daemon: engine.is_daemon(),
        ..head
    }))
}

async fn overview(State(engine): State<Handle>, uri: Uri) -> Handled<impl IntoResponse> {
    let at = parameters::read::<QueryParameters>(&uri)?.at;
    let observing = if at.is_none() { engine.observed_kinds().await? } else { None };
    answer(&engine, at, Selection::default(), move |view, _| {
        query::overview::overview(view, observing.as_deref())
    })
    .await
}

async fn history(State(engine): State<Handle>, uri: Uri) -> Handled<impl IntoResponse> {
    let (selection, given, filter): (Selection, QueryParameters, LogFilter) =
        (parameters::selection(&uri)?, parameters::read(&uri)?, parameters::read(&uri)?);
    let options = parameters::read(&uri)?;
    answer(&engine, given.at, selection, move |view, selection| {
        query::history::history(view, selection, &filter, &options)
    })
    .await
}

async fn effects(State(engine): State<Handle>, uri: Uri) -> Handled<impl IntoResponse> {
    let (selection, filter, options) =
        (parameters::selection(&uri)?, parameters::read(&uri)?, parameters::read(&uri)?);
    answer(&engine, None, selection, move |view, selection| {
        query::history::effects(view, selection, &filter, &options)
    })
    .await
}

async fn answer<T: Serialize + Send + 'static>(
    engine: &Handle,
    at: Option<Moment>,
    selection: Selection,
    query: impl Fn(View, &Selection) -> Result<T> + Send + Sync + 'static,
) -> Handled<(HeaderMap, Json<T>)> {
    let with_warnings = move |view: View| {
        view.recalling(&selection, |view| {
            let answer = query(view, &selection)?;
            let warnings = [
                Resolver::new(view.state, &selection).warning(),
                query::redacted::warning(view, &selection)?,
            ];
            Ok((answer, warnings))
        })
    };
    let (answer, warnings) = engine.read(move |view| view.at(at, &with_warnings)).await?;
    Ok((warning::headers(warnings.into_iter().flatten()), Json(answer)))
}

async fn progress(State(engine): State<Handle>, uri: Uri) -> Handled<impl IntoResponse> {
    let ticket = parameters::read::<QueryParameters>(&uri)?.ticket;
    as_json(engine.progress(ticket.unwrap_or_default()).await)
}

/// The number alone finds the event, so a selection can only confirm what it is about.
fn why_event(view: View, selection: &Selection, seq: Option<u64>) -> Result<WhyEvent> {
    let why = query::why::why_event(view, seq)?;
    let targets = Targets::for_question(view.state, selection);
    targets.check()?;
    let named = match selection.resource {
        Some(_) => query::status::status(view, selection, &StatusOptions::default())?
            .resources
            .pop()
            .map(|status| status.id),
        None => None,
    };
    let Some(id) = seq.map(|seq| view.history.event(seq)).transpose()?.and_then(|event| event.resource)
    else {
        return Ok(why);
    };
    let is_in_namespace = id.namespace.is_empty()
        || selection.namespace.as_ref().is_none_or(|namespace| *namespace == id.namespace);
    if is_in_namespace && targets.covers(&id.target) && named.is_none_or(|named| named == id) {
        return Ok(why);
    }
    Err(Error::input(format!("that event is about {id} in {}", id.target))
        .hint("leave out resource, namespace and target"))
}

fn sets(view: View, selection: &Selection, given: &QueryParameters) -> Result<query::sets::Sets> {
    match given.locations_only {
        true if selection.set.is_some() || selection.target.is_some() => {
            Err(Error::input("locations_only cannot be used with set or target").hint("leave one out"))
        }
        true => Ok(query::sets::locations(view.state)),
        false => query::sets::sets(view, selection),
    }
}
