//! The routes that answer from the history. They have no state, so their only way to it is the request's `Reader`.

use std::time::Duration;

use axum::http::{HeaderMap, Uri};
use axum::response::IntoResponse;
use axum::routing::{MethodRouter, get};
use axum::{Extension, Json, Router};
use serde::{Deserialize, Serialize};
use uuid::Uuid;
use wherefore_model::{Digest, Error, Moment, Result, Selection, Seq};
use wherefore_query as query;
use wherefore_query::head::HistoryHead;
use wherefore_query::log::LogFilter;
use wherefore_query::status::{Status, StatusOptions};
use wherefore_query::why::WhyEvent;
use wherefore_query::{Resolver, Targets, View};

use crate::error::{Handled, as_json};
use crate::request::parameters;
use crate::{Reader, warning};

pub(crate) const LONGEST_POLL: Duration = Duration::from_secs(30);

/// The parameters of a query, besides its selection.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct QueryParameters {
    #[serde(alias = "to")]
    pub at: Option<Moment>,
    pub from: Option<Moment>,
    pub event: Option<u64>,
    /// Of a proposal.
    pub id: Option<Seq>,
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

pub fn routes<S: Clone + Send + Sync + 'static>() -> Router<S> {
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
        .route(
            "/v1/proposals",
            ask(|view, selection, _| query::proposals::proposals(view, selection.set.as_deref())),
        )
        .route("/v1/proposal", get(proposal))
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

async fn status(Extension(reader): Extension<Reader>, uri: Uri) -> Handled<impl IntoResponse> {
    let (selection, given, mut options): (Selection, QueryParameters, StatusOptions) =
        (parameters::selection(&uri)?, parameters::read(&uri)?, parameters::read(&uri)?);
    if given.at.is_none() && selection.resource.is_none() {
        options.observing = reader.observed_kinds().await?;
    }
    let leadership = reader.leadership().filter(|_| given.at.is_none());
    answer(&reader, given.at, selection, move |view, selection| {
        let status = query::status::status(view, selection, &options)?;
        let problems = status.problems + leadership.as_ref().map_or(0, |it| it.problems.len());
        Ok(Status { leadership: leadership.clone(), problems, ..status })
    })
    .await
}

fn ask<S: Clone + Send + Sync + 'static, T: Serialize + Send + 'static>(
    query: fn(View, &Selection, &QueryParameters) -> Result<T>,
) -> MethodRouter<S> {
    get(move |Extension(reader): Extension<Reader>, uri: Uri| async move {
        let (selection, given): (Selection, QueryParameters) =
            (parameters::selection(&uri)?, parameters::read(&uri)?);
        answer(&reader, given.at, selection, move |view, selection| query(view, selection, &given)).await
    })
}

async fn proposal(Extension(reader): Extension<Reader>, uri: Uri) -> Handled<impl IntoResponse> {
    let (id, user) = (parameters::read::<QueryParameters>(&uri)?.id.unwrap_or_default(), reader.user());
    as_json(reader.read(move |view| query::proposals::details(view, id, user.as_deref())).await)
}

async fn log(Extension(reader): Extension<Reader>, uri: Uri) -> Handled<impl IntoResponse> {
    let (selection, given, filter): (Selection, QueryParameters, LogFilter) =
        (parameters::selection(&uri)?, parameters::read(&uri)?, parameters::read(&uri)?);
    if filter.wait {
        if given.at.is_some() || filter.until.is_some() {
            return Err(Error::input("wait cannot be used with at or until").hint("leave one out").into());
        }
        filter.check(reader.committed())?;
        wait_for_event(&reader, filter.after.unwrap_or(0)).await;
    }
    answer(&reader, given.at, selection, move |view, selection| query::log::log(view, selection, &filter))
        .await
}

/// A command's engine does not wait: it would keep the state folder from the very command that it waits for.
async fn wait_for_event(reader: &Reader, after: Seq) {
    if reader.is_daemon() {
        let _ = tokio::time::timeout(LONGEST_POLL, reader.grown_past(after)).await;
    }
}

/// What the client believes. It is answered as soon as that is wrong.
#[derive(Deserialize)]
pub(crate) struct KnownHead {
    pub after: Option<Seq>,
    pub daemon: Option<bool>,
}

async fn head(Extension(reader): Extension<Reader>, uri: Uri) -> Handled<Json<HistoryHead>> {
    let known: KnownHead = parameters::read(&uri)?;
    if known.after == Some(reader.committed()) && known.daemon != Some(false) {
        tokio::select! {
            () = wait_for_event(&reader, known.after.unwrap_or(0)) => {}
            () = reader.leadership_changed() => {}
        }
    }
    let head = reader.read(query::head::head).await?;
    Ok(Json(HistoryHead {
        needs_activation: reader.needs_activation().await?,
        daemon: reader.is_daemon(),
        user: reader.user(),
        leadership: reader.leadership(),
        ..head
    }))
}

async fn overview(Extension(reader): Extension<Reader>, uri: Uri) -> Handled<impl IntoResponse> {
    let at = parameters::read::<QueryParameters>(&uri)?.at;
    let observing = if at.is_none() { reader.observed_kinds().await? } else { None };
    answer(&reader, at, Selection::default(), move |view, _| {
        query::overview::overview(view, observing.as_deref())
    })
    .await
}

async fn history(Extension(reader): Extension<Reader>, uri: Uri) -> Handled<impl IntoResponse> {
    let (selection, given, filter): (Selection, QueryParameters, LogFilter) =
        (parameters::selection(&uri)?, parameters::read(&uri)?, parameters::read(&uri)?);
    let options = parameters::read(&uri)?;
    answer(&reader, given.at, selection, move |view, selection| {
        query::history::history(view, selection, &filter, &options)
    })
    .await
}

async fn effects(Extension(reader): Extension<Reader>, uri: Uri) -> Handled<impl IntoResponse> {
    let (selection, filter, options) =
        (parameters::selection(&uri)?, parameters::read(&uri)?, parameters::read(&uri)?);
    answer(&reader, None, selection, move |view, selection| {
        query::history::effects(view, selection, &filter, &options)
    })
    .await
}

async fn answer<T: Serialize + Send + 'static>(
    reader: &Reader,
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
    let (answer, warnings) = reader.read(move |view| view.at(at, &with_warnings)).await?;
    Ok((warning::headers(warnings.into_iter().flatten()), Json(answer)))
}

async fn progress(Extension(reader): Extension<Reader>, uri: Uri) -> Handled<impl IntoResponse> {
    let ticket = parameters::read::<QueryParameters>(&uri)?.ticket;
    as_json(reader.progress(ticket.unwrap_or_default()).await)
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
