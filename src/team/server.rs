//! The HTTPS listener. It outlasts the engine, which is started again after a full disk.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::extract::Request;
use axum::middleware::{from_fn_with_state, map_response};
use axum::response::IntoResponse;
use axum::routing::{MethodRouter, any};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::oneshot;
use tokio::task::JoinHandle;
use tower::ServiceExt;
use wherefore_api::{DaemonRoutes, ErrorResponse, serve_with};
use wherefore_kube::read_context;
use wherefore_kube::reviews::UserInfo;
use wherefore_model::provider::lock;
use wherefore_model::{Class, Context, Error, Result};
use wherefore_web::{Present, presenting, with_headers, with_page};

use crate::admission::{Connection, admit};
use crate::certificate::Certificate;
use crate::clusters::Clusters;
use crate::expiring::{Expiring, LIFETIME};
use crate::hooks::Hooks;
use crate::limits::Limits;
use crate::oidc::{Oidc, OidcSettings};
use crate::rights::Reviewed;
use crate::routes;
use crate::tokens::Tokens;

const MOST_CONNECTIONS: usize = 1024;

pub struct HttpsSettings {
    pub address: SocketAddr,
    pub certificate: PathBuf,
    pub key: PathBuf,
    /// Without one, the current context.
    pub home_context: Option<String>,
    pub accepts_cluster_tokens: bool,
    pub oidc: Option<OidcSettings>,
}

/// What all requests share.
pub struct Team {
    pub clusters: Clusters,
    pub tokens: Tokens,
    pub oidc: Option<Arc<Oidc>>,
    pub limits: Limits,
    pub reviewed: Expiring<Arc<UserInfo>, Reviewed>,
}

pub struct HttpsServer {
    pub address: SocketAddr,
    /// `None` until an engine runs.
    routes: Arc<Mutex<Option<Router>>>,
    present: Present,
    serving: JoinHandle<()>,
    stop_serving: oneshot::Sender<()>,
}

impl HttpsServer {
    pub async fn listen(settings: HttpsSettings, hooks: Hooks, present: Present) -> Result<Self> {
        let HttpsSettings { address, certificate, key, home_context, accepts_cluster_tokens, oidc } =
            settings;
        let certificate = Certificate::read(certificate, key)?;
        let team = Arc::new(Team {
            clusters: Clusters::new(home_context_named(home_context.as_deref())?),
            tokens: Tokens::new(accepts_cluster_tokens),
            oidc: oidc.map(Oidc::new).transpose()?.map(Arc::new),
            limits: Limits::default(),
            reviewed: Expiring::default(),
        });
        let (task, acceptor) = (format!("listen on {address}"), certificate.acceptor()?);
        let listener = TcpListener::bind(address).await.cannot(&task)?;
        let (address, routes) = (listener.local_addr().cannot(&task)?, Arc::default());
        let (all, (stop_serving, stopped)) =
            (all_routes(&team, &routes, hooks.routes()?), oneshot::channel());
        let begin = move |stream: TcpStream| {
            let _ = stream.set_nodelay(true);
            (Connection::default(), acceptor.accept(stream))
        };
        let serving = tokio::spawn(async move {
            let stop = async { drop(stopped.await) };
            tokio::select! {
                () = serve_with(listener, all, begin, Connection::is_signed_in, MOST_CONNECTIONS, stop) => {}
                never = certificate.keep_current() => match never {},
                never = team.keep_tidy() => match never {},
            }
        });
        Ok(Self { address, routes, present, serving, stop_serving })
    }

    pub fn serve(&self, daemon: DaemonRoutes) {
        *lock(&self.routes) = Some(presenting(routes::over_https(daemon), self.present));
    }

    pub async fn stop(self) {
        let _ = self.stop_serving.send(());
        let _ = self.serving.await;
    }
}

/// It is settled at the start, so that a later `kubectl config use-context` cannot change who decides.
fn home_context_named(name: Option<&str>) -> Result<Option<String>> {
    read_context(name).map(|context| context.name).ok_or_else(|| {
        Error::input(match name {
            Some(name) => format!("home-context: the kubeconfig has no context named {name}"),
            None => {
                "--https needs a home cluster to say who callers are, and there is no current context".into()
            }
        })
        .hint("set KUBECONFIG, or name a context with --home-context")
    })
}

fn all_routes(team: &Arc<Team>, current: &Arc<Mutex<Option<Router>>>, hooks: Router) -> Router {
    let current = current.clone();
    let daemon: MethodRouter = any(async move |request: Request| {
        let routes = lock(&current).clone();
        match routes {
            Some(routes) => routes.oneshot(request).await.into_response(),
            None => ErrorResponse(Error::new(Class::Busy, "wherefore is starting").hint("try again"))
                .into_response(),
        }
    });
    let outside_v1 = ["/healthz", "/readyz", "/metrics"].into_iter();
    let routes = with_page(Router::new().fallback(daemon.clone()));
    let routes = outside_v1.fold(routes, |routes, path| routes.route(path, daemon.clone()));
    let routes = routes.layer(from_fn_with_state(team.clone(), admit)).merge(hooks);
    team.oidc.iter().map(Oidc::routes).fold(routes, Router::merge).layer(map_response(with_headers))
}

impl Team {
    async fn keep_tidy(&self) -> std::convert::Infallible {
        loop {
            tokio::time::sleep(LIFETIME).await;
            self.tokens.drop_expired();
            self.reviewed.drop_expired();
            self.limits.drop_unused();
        }
    }
}
