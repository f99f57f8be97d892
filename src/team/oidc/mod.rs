//! Signs browsers in with OpenID Connect.

mod claims;
mod provider;
mod sessions;

use std::path::PathBuf;
use std::sync::Arc;

use axum::Router;
use axum::extract::{Request, State};
use axum::response::{AppendHeaders, IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine as _};
use http::header::{CONTENT_TYPE, SET_COOKIE};
use http::{HeaderMap, StatusCode, Uri};
use jiff::Timestamp;
use serde::Deserialize;
use wherefore_api::request::parameters;
use wherefore_api::{ErrorResponse, Handled};
use wherefore_kube::reviews::UserInfo;
use wherefore_model::{Class, Error, Result};
use wherefore_web::sign_in_pages::{SIGN_IN_SCRIPT, SIGN_IN_SCRIPT_PATH, refusal_page, signed_out_page};
use wherefore_web::{cookies, is_from_own_page};

pub use self::claims::ClaimMapping;
use self::provider::{Challenge, Issued, Provider};
use self::sessions::{LONGEST_SESSION, Session, Sessions};
use crate::tokens::unauthorized;

const SIGN_IN: &str = "/auth/sign-in";
const CALLBACK: &str = "/auth/callback";
/// With this prefix, no other host and no plain HTTP page can set it.
const COOKIE: &str = "__Host-wherefore";
const SECONDS_TO_SIGN_IN: u64 = 900;
/// It goes into a cookie.
const LONGEST_VIEW: usize = 1500;

#[derive(Clone)]
pub struct OidcSettings {
    /// At which browsers reach us, as `https://HOST[:PORT]`.
    pub public_url: String,
    pub issuer: String,
    pub client_id: String,
    pub client_secret_file: Option<PathBuf>,
    pub ca_file: Option<PathBuf>,
    pub scopes: Vec<String>,
    pub claims: ClaimMapping,
}

pub struct Oidc {
    settings: OidcSettings,
    provider: Provider,
    sessions: Sessions,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Parameters {
    /// What comes after the `#` of the page to go back to.
    view: String,
    state: String,
    code: String,
    error: Option<String>,
}

fn cookie(name: &str, value: &str, seconds: u64) -> (http::HeaderName, String) {
    (SET_COOKIE, format!("{name}={value}; Path=/; Max-Age={seconds}; Secure; HttpOnly; SameSite=Lax"))
}

/// Each tab that is signing in has one of its own.
fn challenge_cookie(state: &str) -> String {
    format!("{COOKIE}-{state}")
}

fn signed_out() -> Error {
    unauthorized("you are no longer signed in").hint("reload the page to sign in again")
}

impl Oidc {
    pub fn new(settings: OidcSettings) -> Result<Self> {
        Ok(Self { provider: Provider::new(settings.clone())?, settings, sessions: Sessions::default() })
    }

    /// They are for anybody.
    pub fn routes(self: &Arc<Self>) -> Router {
        let sign_in = async |State(oidc): State<Arc<Self>>, uri: Uri| oidc.shown(oidc.sign_in(&uri).await);
        let callback = async |State(oidc): State<Arc<Self>>, uri: Uri, headers: HeaderMap| {
            oidc.shown(oidc.callback(&uri, &headers).await)
        };
        let sign_out = async |State(oidc): State<Arc<Self>>, request: Request| -> Handled<_> {
            oidc.session_of(&request)?.inspect(|id| oidc.sessions.end(id));
            Ok((StatusCode::NO_CONTENT, [cookie(COOKIE, "", 0)]))
        };
        Router::new()
            .route(SIGN_IN, get(sign_in))
            .route(CALLBACK, get(callback))
            .route("/auth/sign-out", post(sign_out))
            .route("/auth/signed-out", get(signed_out_page(&self.sign_in_address())))
            .route(
                SIGN_IN_SCRIPT_PATH,
                get(([(CONTENT_TYPE, "text/javascript; charset=utf-8")], SIGN_IN_SCRIPT)),
            )
            .with_state(self.clone())
    }

    pub fn sign_in_address(&self) -> String {
        format!("{}{SIGN_IN}", self.settings.public_url)
    }

    /// A browser also sends its cookie with what other sites make it ask.
    pub fn session_of(&self, request: &Request) -> Result<Option<String>> {
        match cookies(request.headers(), COOKIE).pop() {
            Some(_) if !is_from_own_page(request, &self.settings.public_url) => {
                Err(Error::forbidden("the request does not come from this server's own page")
                    .hint(format!("the web view is at {}", self.settings.public_url)))
            }
            id => Ok(id),
        }
    }

    pub async fn user_of(self: &Arc<Self>, id: &str) -> Result<Arc<UserInfo>> {
        let mut session = self.sessions.find(id).ok_or_else(signed_out)?.lock_owned().await;
        if Timestamp::now() < session.expires {
            return Ok(session.user.clone());
        }
        // On a task of its own: a browser that hangs up must not lose the new refresh token.
        let (oidc, id) = (self.clone(), id.to_owned());
        let refreshing = tokio::spawn(async move {
            match oidc.refresh(&mut session).await {
                Ok(()) => Ok(session.user.clone()),
                Err(error) if error.class == Class::Busy => Err(error),
                Err(error) => {
                    tracing::debug!("a session of {} has ended: {error}", session.user.username);
                    oidc.sessions.end(&id);
                    Err(signed_out())
                }
            }
        });
        refreshing.await.unwrap_or_else(|_| Err(signed_out()))
    }

    async fn refresh(&self, session: &mut Session) -> Result<()> {
        let Issued { claims, expires, refresh_token } =
            self.provider.refresh(session.refresh_token.as_ref().ok_or_else(signed_out)?).await?;
        if let Some(claims) = claims {
            let user = self.settings.claims.user(&self.settings.issuer, &claims)?;
            session.user = Some(user)
                .filter(|user| user.username == session.user.username)
                .ok_or_else(signed_out)?
                .into();
        }
        (session.expires, session.refresh_token) = (expires, refresh_token.or(session.refresh_token.take()));
        Ok(())
    }

    /// We keep nothing for a browser that is not signed in, since anybody can ask.
    async fn sign_in(&self, uri: &Uri) -> Result<Response> {
        let Parameters { view, .. } = parameters::read(uri)?;
        let (Challenge { state, nonce, verifier }, address) = self.provider.challenge().await?;
        let view = BASE64_URL_SAFE_NO_PAD.encode(if view.len() <= LONGEST_VIEW { &view } else { "" });
        let kept =
            cookie(&challenge_cookie(&state), &format!("{nonce}.{verifier}.{view}"), SECONDS_TO_SIGN_IN);
        Ok(([kept], Redirect::to(&address)).into_response())
    }

    async fn callback(&self, uri: &Uri, headers: &HeaderMap) -> Result<Response> {
        let Parameters { state, code, error, .. } = parameters::read(uri)?;
        let name = challenge_cookie(&state);
        let kept = cookies(headers, &name).pop().unwrap_or_default();
        let [nonce, verifier, view] = Vec::from_iter(kept.split('.'))[..] else {
            return Err(unauthorized("this sign-in began in another browser, or too long ago"));
        };
        if let Some(error) = error {
            return Err(unauthorized(&format!("the identity provider answered {error:.100}")));
        }
        let challenge = Challenge { state, nonce: nonce.into(), verifier: verifier.into() };
        let Issued { claims, expires, refresh_token } = self.provider.exchange(code, challenge).await?;
        let claims = claims.ok_or_else(|| unauthorized("the identity provider sent no ID token"))?;
        let user = Arc::new(self.settings.claims.user(&self.settings.issuer, &claims)?);
        tracing::info!("{} has signed in", wherefore_model::text::printable(&user.username));
        let id = self.sessions.begin(Session { user, expires, refresh_token })?;
        let view = BASE64_URL_SAFE_NO_PAD.decode(view).unwrap_or_default();
        let view = String::from_iter(view.into_iter().filter(u8::is_ascii_graphic).map(char::from));
        let cookies = [cookie(&name, "", 0), cookie(COOKIE, &id, LONGEST_SESSION.as_secs())];
        Ok((AppendHeaders(cookies), Redirect::to(&format!("/#{view}"))).into_response())
    }

    fn shown(&self, outcome: Result<Response>) -> Response {
        outcome.unwrap_or_else(|error| {
            let page = refusal_page(&error, Some(&self.sign_in_address()));
            (ErrorResponse(error).into_response().status(), page).into_response()
        })
    }
}
