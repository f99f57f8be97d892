//! What every request passes before its body is read: who it is from, and whether they may send another.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use axum::Extension;
use axum::body::{Body, HttpBody, to_bytes};
use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use futures::StreamExt;
use http::header::{AUTHORIZATION, RETRY_AFTER, WWW_AUTHENTICATE};
use http::{HeaderValue, Method, StatusCode};
use wherefore_api::request::body::{LARGEST_REMOTE_BODY, check_remote_length};
use wherefore_api::{ErrorResponse, TOKEN_HINT};
use wherefore_kube::reviews::{ResourceAttributes, UserInfo};
use wherefore_model::{Class, Error, ErrorReason, Result};
use wherefore_web::sign_in_pages::{refusal_page, sign_in_page};

use crate::clusters::on_set;
use crate::expiring::LIFETIME;
use crate::forwarding::session;
use crate::limits::{Admitted, Quota};
use crate::server::Team;
use crate::tokens::unauthorized;

const LONGEST_SIGN_IN: Duration = Duration::from_secs(20);
const LONGEST_UPLOAD: Duration = Duration::from_secs(60);
/// With its wait for an event, for its turn and for reviews.
const LONGEST_QUERY: Duration = Duration::from_secs(120);
const LONGEST_STREAM: Duration = Duration::from_secs(3600);

/// Whether a connection has had a request that was signed in.
#[derive(Clone, Default)]
pub struct Connection(Arc<AtomicBool>);

impl Connection {
    pub fn is_signed_in(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }

    pub fn note_signed_in(&self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

#[derive(Clone)]
pub struct Caller {
    pub team: Arc<Team>,
    pub user: Arc<UserInfo>,
    pub quota: Arc<Quota>,
}

impl Caller {
    /// An empty name stands for every set.
    pub async fn may(&self, verb: &'static str, set: &str) -> Result<bool> {
        self.team.clusters.home().await?.is_allowed(&self.user, &on_set(verb, set)).await
    }

    pub async fn require(&self, verb: &'static str, set: &str) -> Result<()> {
        if self.may(verb, set).await? { Ok(()) } else { Err(self.refusal(&on_set(verb, set))) }
    }

    pub fn refusal(&self, attributes: &ResourceAttributes) -> Error {
        Error::forbidden(format_args!("{} may not {attributes}", self.user.username))
            .hint("rights are the cluster's own; ask its administrator for a role with that verb")
    }
}

enum Credential {
    Token(String),
    /// The id in a browser's cookie.
    Session(String),
    /// A standby has the session.
    Vouched(Arc<UserInfo>),
}

impl Credential {
    fn of(team: &Team, request: &Request) -> Result<Self> {
        let Some(header) = request.headers().get(AUTHORIZATION) else {
            if let Some((forwarding, vouched)) =
                team.forwarding.as_ref().zip(request.headers().get(session::HEADER))
            {
                let user = session::user_in(&forwarding.key, vouched.as_bytes(), jiff::Timestamp::now());
                return user
                    .map(|user| Self::Vouched(user.into()))
                    .ok_or_else(|| unauthorized("no standby vouches for the session"));
            }
            let session = team.oidc.as_ref().map(|oidc| oidc.session_of(request)).transpose()?.flatten();
            return session
                .map(Self::Session)
                .ok_or_else(|| unauthorized("the request has no bearer token").hint(TOKEN_HINT));
        };
        match header.to_str().unwrap_or_default().split_once(' ') {
            Some((scheme, token)) if scheme.eq_ignore_ascii_case("bearer") && !token.trim().is_empty() => {
                Ok(Self::Token(token.trim().into()))
            }
            _ => Err(unauthorized("the Authorization header has no bearer token").hint(TOKEN_HINT)),
        }
    }

    async fn user(&self, team: &Team) -> Result<Arc<UserInfo>> {
        match (self, &team.oidc) {
            (Self::Token(token), _) => team.tokens.user_of(&team.clusters, token).await,
            (Self::Session(id), Some(oidc)) => oidc.user_of(id).await,
            (Self::Vouched(user), _) => Ok(user.clone()),
            (Self::Session(_), None) => Err(unauthorized("there are no sessions")),
        }
    }
}

pub async fn admit(
    State(team): State<Arc<Team>>,
    Extension(connection): Extension<Connection>,
    request: Request,
    next: Next,
) -> Response {
    let is_page = request.uri().path() == "/" && !request.headers().contains_key(AUTHORIZATION);
    match pass(&team, &connection, request, next).await {
        Ok(response) => response,
        Err(error) if is_page && error.reason == Some(ErrorReason::Unauthorized) => {
            let page =
                team.oidc.as_ref().map(|oidc| sign_in_page(&oidc.sign_in_address())).unwrap_or_else(|| {
                    let error = Error::failed("this daemon has no identity provider, and so no web view");
                    refusal_page(
                        &error.hint("give it the settings oidc-issuer-url, oidc-client-id and public-url"),
                        None,
                    )
                });
            (StatusCode::UNAUTHORIZED, page).into_response()
        }
        Err(error) => {
            let header = match error.reason {
                Some(ErrorReason::Unauthorized) => {
                    Some([(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"))])
                }
                Some(ErrorReason::TooManyRequests) => Some([(RETRY_AFTER, HeaderValue::from_static("1"))]),
                _ => None,
            };
            (header, ErrorResponse(error)).into_response()
        }
    }
}

async fn pass(team: &Arc<Team>, connection: &Connection, request: Request, next: Next) -> Result<Response> {
    let credential = Credential::of(team, &request)?;
    let user = within(LONGEST_SIGN_IN, credential.user(team)).await??;
    connection.note_signed_in();
    let (quota, is_change) = (team.limits.quota_of(&user.username), request.method() == Method::POST);
    // The page's files come all at once, and cost nothing.
    if !is_change && request.uri().path().starts_with("/page/") {
        return Ok(next.run(request).await);
    }
    let admitted = quota.admit(is_change)?;
    let mut request = with_whole_body(request, is_change).await?;
    request.extensions_mut().insert(Caller { team: team.clone(), user, quota });
    let response =
        if is_change { next.run(request).await } else { within(LONGEST_QUERY, next.run(request)).await? };
    Ok(response.map(|body| match body.size_hint().exact() {
        Some(_) => body,
        None => while_signed_in(body, team.clone(), credential, admitted),
    }))
}

async fn within<T>(limit: Duration, work: impl Future<Output = T>) -> Result<T> {
    tokio::time::timeout(limit, work).await.map_err(|_| {
        Error::new(Class::Busy, format!("there was no answer in {} seconds", limit.as_secs()))
            .hint("try again")
    })
}

async fn with_whole_body(request: Request, is_change: bool) -> Result<Request> {
    let (head, body) = request.into_parts();
    if body.is_end_stream() {
        return Ok(Request::from_parts(head, body));
    } else if !is_change {
        return Err(Error::input(format!("a {} takes no body", head.method)));
    }
    check_remote_length(body.size_hint().lower().try_into().unwrap_or(usize::MAX))?;
    match tokio::time::timeout(LONGEST_UPLOAD, to_bytes(body, LARGEST_REMOTE_BODY)).await {
        Ok(Ok(bytes)) => Ok(Request::from_parts(head, bytes.into())),
        Ok(Err(cause)) => Err(Error::input(format!("the request cannot be read: {cause}"))),
        Err(_) => {
            Err(Error::input(format!("the request did not arrive in {} seconds", LONGEST_UPLOAD.as_secs())))
        }
    }
}

/// A stream counts as a request for as long as it lasts, and ends with its token or its session.
fn while_signed_in(body: Body, team: Arc<Team>, credential: Credential, admitted: Admitted) -> Body {
    let signed_out = async move {
        let _admitted = admitted;
        while credential.user(&team).await.is_ok() {
            tokio::time::sleep(LIFETIME / 2).await;
        }
    };
    Body::from_stream(body.into_data_stream().take_until(tokio::time::timeout(LONGEST_STREAM, signed_out)))
}
