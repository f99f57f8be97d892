//! The routes of sources. Another crate carries them out.

use std::sync::Arc;

use axum::extract::State;
use axum::http::Uri;
use axum::routing::{get, post};
use axum::{Extension, Json, Router};
use futures::future::BoxFuture;
use wherefore_engine::Handle;
use wherefore_engine::sources::SourceChange;
use wherefore_model::request::{ApplyRequest, Report};
use wherefore_model::sources::{
    AddSourceRequest, Capabilities, PlanSourceRequest, SourceRequest, SyncSourceRequest,
};
use wherefore_model::{Actor, Error, Location, Result};
use wherefore_query::sets::location_of;

use crate::error::{Handled, as_json};
use crate::request::{changes, parameters, parse};

type Answer<'a, T = Report> = BoxFuture<'a, Result<T>>;

pub trait SourceCommands: Send + Sync {
    fn add<'a>(&'a self, engine: &'a Handle, request: AddSourceRequest, actor: Actor) -> Answer<'a>;

    /// Pauses, resumes or removes it.
    fn change<'a>(
        &'a self,
        engine: &'a Handle,
        change: SourceChange,
        request: SourceRequest,
        actor: Actor,
    ) -> Answer<'a>;

    fn sync<'a>(&'a self, engine: &'a Handle, request: SyncSourceRequest, actor: Actor) -> Answer<'a>;

    fn plan<'a>(&'a self, engine: &'a Handle, request: PlanSourceRequest, actor: Actor) -> Answer<'a>;

    /// What a chart is told of that cluster. `None` for a folder.
    fn capabilities(&self, location: Location) -> Answer<'_, Option<Capabilities>>;

    /// For any apply: puts in the generated values that a chart had before. Returns notes for the report.
    fn settle_chart<'a>(
        &'a self,
        engine: &'a Handle,
        request: &'a mut ApplyRequest,
        actor: &'a Actor,
    ) -> Answer<'a, Vec<String>>;
}

pub type Sources = Arc<dyn SourceCommands>;

pub fn routes() -> Router<Handle> {
    let add = |State(engine), Extension::<Sources>(sources), Extension(actor), body| async move {
        as_json(sources.add(&engine, changes::add_source(parse(body).await?)?, actor).await)
    };
    let sync = |State(engine), Extension::<Sources>(sources), Extension(actor), body| async move {
        as_json(sources.sync(&engine, parse(body).await?, actor).await)
    };
    let plan = |State(engine), Extension::<Sources>(sources), Extension(actor), body| async move {
        as_json(sources.plan(&engine, parse(body).await?, actor).await)
    };
    let change = |change: fn() -> SourceChange| {
        post(move |State(engine), Extension::<Sources>(sources), Extension(actor), body| async move {
            as_json(sources.change(&engine, change(), parse(body).await?, actor).await)
        })
    };
    Router::new()
        .route("/v1/capabilities", get(capabilities))
        .route("/v1/add-source", post(add))
        .route("/v1/sync-source", post(sync))
        .route("/v1/plan-source", post(plan))
        .route("/v1/pause-source", change(|| SourceChange::Pause))
        .route("/v1/resume-source", change(|| SourceChange::Resume))
        .route("/v1/remove-source", change(|| SourceChange::Remove))
}

async fn capabilities(
    State(engine): State<Handle>,
    Extension(sources): Extension<Sources>,
    uri: Uri,
) -> Handled<Json<Capabilities>> {
    let set = parameters::selection(&uri)?.set.unwrap_or_default();
    let unknown = Error::not_found(format!("set {set} is in no cluster"));
    let location = engine.read(move |view| location_of(view, &set)).await?.ok_or(unknown.clone())?;
    as_json(sources.capabilities(location).await?.ok_or(unknown))
}
