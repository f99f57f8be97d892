//! Serves the page, and the routes that it asks, on loopback.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use axum::Router;
use axum::middleware::{from_fn_with_state, map_response};
use axum::response::{Html, Response};
use axum::routing::{any_service, get};
use axum::serve::ListenerExt;
use http::header::CONTENT_TYPE;
use http::{HeaderValue, StatusCode};
use tokio::net::TcpListener;
use wherefore_model::{Context, Error};

use crate::files::{File, ICON, LIVE_MODULES, SHARED_MODULES, STYLES, document};
use crate::presentation::{self, Present};
use crate::session::{self, Session};

/// A browser opens six.
const MOST_CONNECTIONS: usize = 256;

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";
const HEADERS: [(&str, &str); 6] = [
    ("content-security-policy", POLICY),
    ("cache-control", "no-store"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
];

/// Reads `--listen`.
pub fn loopback_address(text: &str) -> Result<SocketAddr, String> {
    let port = text.strip_prefix("localhost:").and_then(|port| port.parse().ok());
    match text.parse().ok().or(port.map(|port: u16| SocketAddr::from((Ipv4Addr::LOCALHOST, port)))) {
        Some(address) if address.ip().is_loopback() => Ok(address),
        Some(_) => Err(
            "the web view has no TLS, and listens only on loopback; reach it from elsewhere with `ssh -L`"
                .into(),
        ),
        None => Err("expected an address and a port, such as 127.0.0.1:8080".into()),
    }
}

pub struct WebServer {
    listener: TcpListener,
    session: Session,
}

impl WebServer {
    pub async fn listen(address: SocketAddr) -> Result<Self, Error> {
        let task = format!("listen on {address}");
        let listener = TcpListener::bind(address).await.cannot(&task);
        let listener =
            listener.map_err(|error| error.hint("pass another port to --listen, or leave that out"))?;
        Ok(Self { session: Session::new(listener.local_addr().cannot(&task)?)?, listener })
    }

    /// It signs in one browser.
    pub fn link(&self) -> String {
        self.session.link()
    }

    /// `api` has the routes under `/v1/`.
    pub async fn serve(self, api: Router, present: Present, stop: impl Future<Output = ()>) {
        let routes = with_page(presenting(api, present))
            .layer(from_fn_with_state(Arc::new(self.session), session::admit))
            .layer(map_response(with_headers));
        let listener = self.listener.tap_io(|stream| drop(stream.set_nodelay(true)));
        wherefore_api::serve(listener, routes, |_| (), MOST_CONNECTIONS, stop).await;
    }
}

/// Those routes, which also answer as people are shown it.
pub fn presenting(api: Router, present: Present) -> Router {
    api.layer(from_fn_with_state(present, presentation::present))
}

/// The page, with `api` under `/v1/`. It admits everybody.
pub fn with_page(api: Router) -> Router {
    page_routes()
        .route("/v1/{*route}", any_service(api))
        .fallback(async || (StatusCode::NOT_FOUND, "There is nothing here. The web view is at /\n"))
}

/// Those that keep other sites, and anything that is not ours, out of the page.
pub async fn with_headers(mut response: Response) -> Response {
    for (name, value) in HEADERS {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

fn page_routes() -> Router {
    let modules = [SHARED_MODULES, LIVE_MODULES].concat();
    let link = |relation: &str, (path, _): &File| format!(r#"<link rel="{relation}" href="/{path}">"#);
    let mut head = Vec::from_iter(STYLES.iter().map(|file| link("stylesheet", file)));
    head.extend([link("icon", &ICON), r#"<script type="module" src="/page/live.js"></script>"#.into()]);
    // Or else each would be asked for only when the one that imports it has come.
    head.extend(modules.iter().map(|file| link("modulepreload", file)));
    let page = Html(document("wherefore", &head.join("\n"), ""));
    let mut routes = Router::new().route("/", get(page));
    let by_type = [
        ("text/javascript; charset=utf-8", &modules[..]),
        ("text/css; charset=utf-8", STYLES),
        ("image/svg+xml", &[ICON]),
    ];
    for (media_type, files) in by_type {
        for (path, text) in files {
            routes = routes.route(&format!("/{path}"), get(([(CONTENT_TYPE, media_type)], *text)));
        }
    }
    routes
}
