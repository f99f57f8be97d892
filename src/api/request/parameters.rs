//! Refuses what a route does not take, and reads its parameters.

use std::collections::BTreeSet;

use axum::Router;
use axum::body::Body;
use axum::extract::{Query, Request};
use axum::http::{Method, StatusCode, Uri};
use axum::middleware::map_request;
use http_body_util::BodyExt;
use serde::de::DeserializeOwned;
use wherefore_model::{Error, Result, Selection};

use super::{body, selections};
use crate::error::{ErrorResponse, Handled, RESTART_HINT};
use crate::operations::Operation;

/// Makes these routes refuse a parameter, a body or a method that they do not take.
pub fn checked<S: Clone + Send + Sync + 'static>(routes: Router<S>) -> Router<S> {
    routes.route_layer(map_request(check)).method_not_allowed_fallback(async |method: Method, uri: Uri| {
        let error = Error::input(format!("{} does not take {method}", uri.path()));
        (StatusCode::METHOD_NOT_ALLOWED, ErrorResponse(error.hint("a query is a GET, and a change a POST")))
    })
}

async fn check(mut request: Request) -> Handled<Request> {
    body::check_declared_length(&mut request)?;
    let outcome = check_names(request.uri());
    // Also before a refusal, which a client that is still writing would not get to read.
    if outcome.is_err() || request.method().is_safe() {
        let had_content = discard(request.body_mut()).await;
        outcome?;
        if had_content {
            let error = Error::input(format!("a {} takes no body", request.method()));
            return Err(error.hint("a query has its parameters in the query string").into());
        }
    }
    Ok(request)
}

/// Returns whether there was anything.
async fn discard(body: &mut Body) -> bool {
    let mut had_content = false;
    while let Some(Ok(frame)) = body.frame().await {
        had_content |= frame.data_ref().is_some_and(|data| !data.is_empty());
    }
    had_content
}

fn check_names(uri: &Uri) -> Result<()> {
    let (route, mut seen) = (uri.path(), BTreeSet::new());
    let parameters = Vec::from_iter(Operation::at(route).into_iter().flat_map(Operation::parameters));
    let taken = Vec::from_iter(parameters.iter().map(|(name, _)| *name));
    for (name, value) in form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes()) {
        if !taken.contains(&&*name) {
            let error = Error::input(format!("there is no parameter {name} for {route}"));
            return Err(match taken[..] {
                [] => error.hint("it takes none; a change has its options in the body"),
                _ => error.hint(format!("it takes: {}", taken.join(", "))).hint(RESTART_HINT),
            });
        }
        // A kubeconfig may have an empty namespace.
        if value.is_empty() && name != "context_namespace" {
            return Err(Error::input(format!("{name} is empty")).hint("give it a value, or leave it out"));
        }
        if let Some(name) = seen.replace(name) {
            return Err(Error::input(format!("the parameter {name} appears twice")));
        }
    }
    let missing = parameters.iter().find(|(name, is_required)| *is_required && !seen.contains(*name));
    missing.map_or(Ok(()), |(name, _)| Err(Error::input(format!("{route} needs the parameter {name}"))))
}

/// Each type takes its own parameters, and passes over those of the others.
pub fn read<T: DeserializeOwned>(uri: &Uri) -> Result<T> {
    Query::try_from_uri(uri)
        .map(|Query(parameters)| parameters)
        .map_err(|rejection| Error::input(rejection.body_text()))
}

pub fn selection(uri: &Uri) -> Result<Selection> {
    let selection = read(uri)?;
    selections::check(&selection).map(|()| selection)
}
