//! Lets a change through to the daemon's own route, and takes what the caller may not see out of the answer.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::body::{Body, to_bytes};
use axum::extract::{FromRequestParts, Request};
use axum::response::{IntoResponse, Response};
use http::request::Parts;
use serde::Serialize;
use serde_json::Value;
use tower::ServiceExt;
use wherefore_api::{DaemonRoutes, ErrorResponse, Reader, Refusal, caller};
use wherefore_engine::{MAY_BE_LIVE, not_open};
use wherefore_model::request::WaitOptions;
use wherefore_model::{ALL_SETS, Actor, AwsCredentials, Context, Error, Grant, Location, Result};
use wherefore_query::sets::location_of;
use wherefore_query::visibility::OwnInput;

use super::{ADMIN, needs_set};
use crate::admission::Caller;

/// A nodegroup can take hours to roll.
const LONGEST_WAIT: Duration = Duration::from_secs(6 * 3600);
/// For what a change does before it begins to wait, such as fetching and rendering.
const LONGEST_PREPARATION: Duration = Duration::from_secs(1200);

pub struct Gate {
    pub caller: Caller,
    pub daemon: Arc<DaemonRoutes>,
    route: String,
    /// From `--actor`.
    claimed: Option<String>,
}

/// A set on which the caller has the verb that the change needs.
#[derive(Clone)]
pub struct EnteredSet {
    pub grant: Grant,
    /// Its cluster, which is the home cluster if it has none yet.
    pub location: Location,
    pub is_placed: bool,
    pub is_open: bool,
    pub aws_role: Option<AwsCredentials>,
    pub own: OwnInput,
}

impl<S: Sync> FromRequestParts<S> for Gate {
    type Rejection = ErrorResponse;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> std::result::Result<Self, ErrorResponse> {
        let (caller, daemon) = (parts.extensions.get().cloned(), parts.extensions.get().cloned());
        let (caller, daemon) = caller.zip(daemon).ok_or_else(|| Error::failed("the caller is unknown"))?;
        let stated = parts.headers.get(caller::HEADER).map(caller::decode).transpose()?;
        Ok(Self { caller, daemon, route: parts.uri.path().into(), claimed: stated.and_then(|it| it.claimed) })
    }
}

impl Gate {
    pub fn reader(&self) -> Reader {
        Reader::filtered(&self.daemon.engine, Arc::new(self.caller.clone()))
    }

    pub async fn enter(&self, verb: &'static str, set: &str) -> Result<EnteredSet> {
        let entered = self.enter_open_or_not(verb, set).await?;
        if entered.is_open { Ok(entered) } else { Err(not_open(set)) }
    }

    /// The verb comes first, so that a refusal does not tell whether the set exists.
    pub async fn enter_open_or_not(&self, verb: &'static str, set: &str) -> Result<EnteredSet> {
        if set.is_empty() || set == ALL_SETS {
            return Err(needs_set());
        }
        self.caller.require(verb, set).await?;
        let entered = self.look_up(set.into(), verb == ADMIN).await?;
        if entered.location.is_directory() {
            return Err(Error::forbidden("the set's target is a folder, which takes no change over HTTPS"));
        }
        Ok(entered)
    }

    pub async fn enter_every_set(&self) -> Result<EnteredSet> {
        self.caller.require(ADMIN, "").await?;
        self.look_up(ALL_SETS.into(), false).await
    }

    /// It checks no verb.
    pub(super) async fn look_up(&self, set: String, may_configure: bool) -> Result<EnteredSet> {
        let home = self.caller.team.clusters.home().await?.cluster.location().clone();
        let read = self.daemon.engine.read(move |view| {
            let own = location_of(view, &set)?;
            let (is_placed, location) = (own.is_some(), own.unwrap_or_else(|| home.clone()));
            let target = view.state.target_at(&location).cloned().unwrap_or_default();
            Ok(EnteredSet {
                grant: Grant { set: set.clone(), may_configure },
                location,
                is_placed,
                is_open: view.state.service_account_of(&set).is_some(),
                aws_role: view.state.aws_role_of(&set),
                own: OwnInput { set: set.clone(), target, objects: HashSet::new() },
            })
        });
        read.await
    }

    /// For a route that answers with a report.
    pub async fn pass(
        &self,
        set: &EnteredSet,
        request: &impl Serialize,
        wait: WaitOptions,
    ) -> Result<Response> {
        let report = self.send(set, request, wait).await?;
        let (report, _) = self.mask(set, report).await.map_err(|error| error.hint(MAY_BE_LIVE))?;
        Ok(Json(report).into_response())
    }

    /// With whether anything was left out.
    pub async fn mask(&self, set: &EnteredSet, report: Value) -> Result<(Value, bool)> {
        let own = set.own.clone();
        let mask = move |view: wherefore_query::View| {
            let mut report = report.clone();
            let has_hidden = own.mask_report(view, &mut report);
            Ok((report, has_hidden))
        };
        self.reader().read(mask).await
    }

    /// Only a refusal is masked.
    pub async fn send(&self, set: &EnteredSet, request: &impl Serialize, wait: WaitOptions) -> Result<Value> {
        let timeout = Duration::from_millis(wait.timeout_ms);
        if timeout > LONGEST_WAIT {
            return Err(Error::input(format!(
                "over HTTPS, --timeout is at most {}h",
                LONGEST_WAIT.as_secs() / 3600
            )));
        }
        let names = wherefore_model::Caller {
            user: Some(self.caller.user.username.clone()),
            role: None,
            claimed: self.claimed.clone(),
        };
        let actor = Actor::signed_in(names, self.caller.user.groups.clone(), set.grant.clone());
        let body = Body::from(serde_json::to_vec(request).cannot("encode the request")?);
        let request = Request::post(&self.route).extension(actor).body(body).cannot("build the request")?;
        let answering =
            tokio::time::timeout(timeout + LONGEST_PREPARATION, self.daemon.others.clone().oneshot(request));
        let Ok(response) =
            answering.await.cannot("finish the change").map_err(|error| error.hint(MAY_BE_LIVE))?;
        let (head, answer) = response.into_parts();
        let answer = to_bytes(answer, usize::MAX).await.cannot("read the answer")?;
        if head.status.is_success() {
            return serde_json::from_slice(&answer).cannot("understand the answer");
        }
        let (Refusal { error }, own) =
            (serde_json::from_slice(&answer).cannot("understand the answer")?, set.own.clone());
        let masked = self.reader().read(move |view| Ok(own.mask_error(view, error.clone()))).await;
        Err(masked.unwrap_or_else(|error| error.hint(MAY_BE_LIVE)))
    }
}
