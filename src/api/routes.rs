//! The routes. Commands use the same ones when they run the engine themselves.

use std::collections::BTreeMap;
use std::time::Duration;

use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::IntoResponse;
use axum::routing::{MethodRouter, get, post};
use axum::{Extension, Json, Router};
use futures::future::BoxFuture;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;
use wherefore_engine::Handle;
use wherefore_model::request::{CompactRequest, UnmanagedNodegroup};
use wherefore_model::{Actor, AwsCredentials, Command, Error, Location, Moment, Result, Selection};
use wherefore_query as query;
use wherefore_query::log::LogFilter;
use wherefore_query::why::WhyEvent;
use wherefore_query::{Resolver, Targets, View};

use crate::error::{ErrorResponse, Handled, RESTART_HINT, as_json};
use crate::request::{changes, parameters, parse};
use crate::warning;

const LONGEST_POLL: Duration = Duration::from_secs(30);

/// Refuses nodegroups that AWS does not have as they are described.
pub type ConfirmNodegroups = fn(&[UnmanagedNodegroup]) -> BoxFuture<'_, Result<()>>;

/// The parameters of a query, besides its selection.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct QueryParameters {
    #[serde(alias = "to")]
    pub at: Option<Moment>,
    pub from: Option<Moment>,
    pub event: Option<u64>,
    pub field: Option<String>,
    pub desired: bool,
    pub ticket: Option<Uuid>,
}

/// Where each named set is applied.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Sets {
    pub sets: BTreeMap<String, Location>,
    /// Of the sets that have their own.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub aws_credentials: BTreeMap<String, AwsCredentials>,
    /// Each account and region that stacks have been applied to.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub aws_targets: Vec<Location>,
}

pub fn queries() -> Router<Handle> {
    Router::new()
        .route("/v1/status", ask(|view, selection, _| query::status::status(view, selection)))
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
        .route("/v1/sets", ask(|view, _, _| Ok(sets(view))))
        .route("/v1/log", get(log))
        .route("/v1/history", get(history))
        .route("/v1/progress", get(progress))
}

pub fn all(confirm: Option<ConfirmNodegroups>) -> Router<Handle> {
    let apply = |State(engine): State<Handle>, Extension(actor), body| async move {
        as_json(engine.apply(changes::apply(parse(body).await?)?, actor).await)
    };
    let plan = |State(engine): State<Handle>, Extension(actor), body| async move {
        as_json(engine.plan(changes::apply(parse(body).await?)?, actor).await)
    };
    let rollback = |State(engine): State<Handle>, Extension(actor), body| async move {
        as_json(engine.rollback(changes::rollback(parse(body).await?)?, actor).await)
    };
    let move_set = |State(engine): State<Handle>, Extension(actor), body| async move {
        as_json(engine.move_set(changes::move_set(parse(body).await?)?, actor).await)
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
        .route("/v1/delete", change(Command::Delete))
        .route("/v1/forget", change(Command::Forget))
        .route("/v1/pause", change(Command::Pause))
        .route("/v1/resume", change(Command::Resume))
        .route("/v1/rollback", post(rollback))
        .route("/v1/move", post(move_set))
        .route("/v1/activate", post(activate))
        .route("/v1/compact", post(compact))
        .fallback(unknown)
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
        let _ = tokio::time::timeout(LONGEST_POLL, engine.grown_past(filter.after)).await;
    }
    answer(&engine, given.at, selection, move |view, selection| query::log::log(view, selection, &filter))
        .await
}

async fn history(State(engine): State<Handle>, uri: Uri) -> Handled<impl IntoResponse> {
    let (selection, given, filter): (Selection, QueryParameters, LogFilter) =
        (parameters::selection(&uri)?, parameters::read(&uri)?, parameters::read(&uri)?);
    answer(&engine, given.at, selection, move |view, selection| {
        query::history::history(view, selection, &filter)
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
        Some(_) => query::status::status(view, selection)?.resources.pop().map(|status| status.id),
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

fn sets(View { state, .. }: View) -> Sets {
    let located =
        state.sets.iter().filter_map(|(set, target)| Some((set.clone(), state.targets.get(target)?.clone())));
    let mut sets: BTreeMap<_, _> = located.collect();
    // A set goes on through the context that it was last applied with.
    let members = state
        .all_managed()
        .filter_map(|(_, resource, desired)| Some((desired, resource.desired.context.as_deref()?)))
        .filter(|(_, context)| context.aws_region().is_none());
    let mut members = Vec::from_iter(members);
    members.sort_by_key(|(desired, _)| desired.seq);
    for (desired, context) in members {
        sets.get_mut(&desired.declaration.set).into_iter().for_each(|location| location.clone_from(context));
    }
    let aws_targets =
        state.targets.values().filter(|target| target.aws_region().is_some()).cloned().collect();
    Sets { sets, aws_credentials: state.aws_credentials.clone(), aws_targets }
}
