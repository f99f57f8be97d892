//! Who may use the web view: the browser that opened its one-time link, at its own address.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use axum::Json;
use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine as _};
use http::header::{COOKIE, HOST, LOCATION, ORIGIN, SET_COOKIE};
use http::{HeaderMap, HeaderName, Method, StatusCode};
use wherefore_api::Refusal;
use wherefore_model::{Context, Error};

use crate::sign_in_pages::refusal_page;

pub struct Secret(pub String);

impl Secret {
    pub fn random() -> Result<Self, Error> {
        let mut bytes = [0; 32];
        getrandom::fill(&mut bytes).cannot("get random bytes")?;
        Ok(Self(BASE64_URL_SAFE_NO_PAD.encode(bytes)))
    }

    /// Hashes compare in constant time.
    fn is(&self, given: &str) -> bool {
        blake3::hash(self.0.as_bytes()) == blake3::hash(given.as_bytes())
    }
}

pub struct Session {
    address: SocketAddr,
    token: Secret,
    is_token_used: AtomicBool,
    cookie: Secret,
}

/// A status, with what is wrong and what to do. Nothing of the request is in it.
type Denial = (StatusCode, &'static str, &'static str);

const OTHER_HOST: Denial = (
    StatusCode::FORBIDDEN,
    "the Host header is not this server's address",
    "use the address that `wherefore ui` printed, with the same port",
);
const OTHER_ORIGIN: Denial = (
    StatusCode::FORBIDDEN,
    "the request does not come from this server's own page",
    "a change must have this server's address as its Origin header",
);
const USED_LINK: Denial = (
    StatusCode::UNAUTHORIZED,
    "this link has been used, or is from another run",
    "a link works once; run `wherefore ui` again for a new one",
);
const NO_COOKIE: Denial = (
    StatusCode::UNAUTHORIZED,
    "this browser is not signed in",
    "open the link that `wherefore ui` printed, or run it again for a new one",
);

impl Session {
    pub fn new(address: SocketAddr) -> Result<Self, Error> {
        Ok(Self { address, token: Secret::random()?, is_token_used: false.into(), cookie: Secret::random()? })
    }

    pub fn link(&self) -> String {
        format!("http://{}/?token={}", self.address, self.token.0)
    }

    /// A browser has one set of cookies for all ports of a host.
    fn cookie_name(&self) -> String {
        format!("wherefore-{}", self.address.port())
    }

    fn has_cookie(&self, headers: &HeaderMap) -> bool {
        cookies(headers, &self.cookie_name()).iter().any(|value| self.cookie.is(value))
    }

    /// Another name could be one that somebody's page has pointed at loopback.
    fn is_own_host(&self, host: &str) -> bool {
        let own = [self.address.to_string(), format!("localhost:{}", self.address.port())];
        own.iter().any(|own| own == host || own.strip_suffix(":80") == Some(host))
    }

    fn check_address(&self, request: &Request) -> Result<(), Denial> {
        let host = header(request, HOST).filter(|host| self.is_own_host(host)).ok_or(OTHER_HOST)?;
        if is_from_own_page(request, &format!("http://{host}")) { Ok(()) } else { Err(OTHER_ORIGIN) }
    }

    /// `None` lets the request through.
    fn answer(&self, request: &Request) -> Result<Option<Response>, Denial> {
        self.check_address(request)?;
        let query =
            request.uri().query().filter(|_| request.method() == Method::GET && request.uri().path() == "/");
        let token =
            form_urlencoded::parse(query.unwrap_or_default().as_bytes()).find(|(key, _)| key == "token");
        let has_cookie = self.has_cookie(request.headers());
        let Some((_, token)) = token else { return if has_cookie { Ok(None) } else { Err(NO_COOKIE) } };
        if !has_cookie && (!self.token.is(&token) || self.is_token_used.swap(true, Ordering::Relaxed)) {
            return Err(USED_LINK);
        }
        let cookie = format!("{}={}; Path=/; HttpOnly; SameSite=Lax", self.cookie_name(), self.cookie.0);
        Ok(Some((StatusCode::SEE_OTHER, [(SET_COOKIE, cookie), (LOCATION, "/".into())]).into_response()))
    }
}

fn header(request: &Request, name: HeaderName) -> Option<&str> {
    request.headers().get(name).map(|value| value.to_str().unwrap_or_default())
}

/// The values of those with this name.
pub fn cookies(headers: &HeaderMap, name: &str) -> Vec<String> {
    let mut values = Vec::new();
    for line in headers.get_all(COOKIE).iter().map(|line| String::from_utf8_lossy(line.as_bytes())) {
        let pairs = line.split(';').filter_map(|cookie| cookie.trim().split_once('='));
        values.extend(pairs.filter(|(own, _)| *own == name).map(|(_, value)| value.to_owned()));
    }
    values
}

/// Other sites may link to the page, and neither load nor change anything here. Another port counts as `same-site`.
pub fn is_from_own_page(request: &Request, origin: &str) -> bool {
    let is_own_origin = header(request, ORIGIN).map_or(request.method().is_safe(), |given| given == origin);
    let is_by_other_page = header(request, HeaderName::from_static("sec-fetch-site"))
        .is_some_and(|site| !["same-origin", "none"].contains(&site));
    is_own_origin && (!is_by_other_page || request.uri().path() == "/")
}

pub async fn admit(State(session): State<Arc<Session>>, request: Request, next: Next) -> Response {
    match session.answer(&request) {
        Ok(None) => next.run(request).await,
        Ok(Some(response)) => response,
        Err((status, problem, hint)) if request.uri().path() == "/" => {
            (status, refusal_page(&Error::input(problem).hint(hint), None)).into_response()
        }
        Err((status, problem, hint)) => {
            (status, Json(Refusal { error: Error::input(problem).hint(hint) })).into_response()
        }
    }
}
