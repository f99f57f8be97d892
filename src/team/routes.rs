//! Which of the daemon's routes are served over HTTPS. One that is not a query is left out until it is named here.

use std::sync::Arc;

use axum::extract::Request;
use axum::middleware::{Next, from_fn};
use axum::response::{IntoResponse, Response};
use axum::routing::{any, any_service, get};
use axum::{Extension, Json, Router};
use http::Uri;
use tower::ServiceExt;
use wherefore_api::request::parameters;
use wherefore_api::{DaemonRoutes, ErrorResponse, Handled, Reader, unknown_route, warning};
use wherefore_kube::lookups;
use wherefore_model::sources::Capabilities;
use wherefore_model::{Class, Error};

use crate::admission::Caller;
use crate::changes::{self, Gate};

const ONLY_LOCAL: [&str; 4] = ["/v1/activate", "/v1/compact", "/v1/redact", "/metrics"];
/// They say nothing of any object or set.
const FOR_ANY_CALLER: [&str; 3] = ["/v1/openapi.json", "/healthz", "/readyz"];

/// Each request needs its `Caller`.
pub fn over_https(daemon: DaemonRoutes) -> Router {
    let mut routes = parameters::checked(
        changes::routes().route("/v1/capabilities", get(capabilities)).route("/v1/verify", get(verify)),
    )
    .merge(daemon.queries.clone().route_layer(from_fn(with_filter)))
    .fallback(unknown_route);
    for path in FOR_ANY_CALLER {
        routes = routes.route(path, any_service(daemon.others.clone()));
    }
    for path in ONLY_LOCAL {
        let refusal = Error::not_found(format!("{path} is not served over HTTPS"))
            .hint("use it on the daemon's machine");
        routes = routes.route(path, any(async || ErrorResponse(refusal)));
    }
    routes.layer(Extension(Arc::new(daemon)))
}

async fn with_filter(
    Extension(daemon): Extension<Arc<DaemonRoutes>>,
    Extension(caller): Extension<Caller>,
    mut request: Request,
    next: Next,
) -> Handled<Response> {
    let target = parameters::selection(request.uri())?.target;
    request.extensions_mut().insert(Reader::filtered(&daemon.engine, Arc::new(caller.clone())));
    let reviewed = caller.team.reviewed.get(&caller.user);
    let response = next.run(request).await;
    let mut unreachable = reviewed.unreachable_targets();
    unreachable.extend(caller.team.reviewed.get(&caller.user).unreachable_targets());
    if target.is_some_and(|target| unreachable.contains(&target)) {
        return Err(Error::new(Class::Busy, "that cluster cannot be asked what you may see")
            .hint("try again")
            .into());
    }
    let (mut head, body) = response.into_parts();
    let note = "a cluster cannot be asked what you may see, so nothing of it is shown";
    for (name, value) in &warning::headers((!unreachable.is_empty()).then(|| note.into()).into_iter()) {
        head.headers.append(name, value.clone());
    }
    Ok(Response::from_parts(head, body))
}

/// It reads the whole journal, and counts all of it.
async fn verify(gate: Gate, request: Request) -> Handled<impl IntoResponse> {
    gate.caller.require("get", "").await?;
    Ok(gate.daemon.others.clone().oneshot(request).await)
}

async fn capabilities(gate: Gate, uri: Uri) -> Handled<Json<Capabilities>> {
    let set = parameters::selection(&uri)?.set.unwrap_or_default();
    let verb = if gate.caller.may("plan", &set).await? { "plan" } else { "apply" };
    let cluster = gate.caller.team.clusters.at(&gate.enter(verb, &set).await?.location);
    Ok(Json(lookups::capabilities(&cluster.cluster).await?))
}
