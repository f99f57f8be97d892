//! Metrics and health. They speak for the daemon's process, also while it has no engine.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::get;
use axum::{Json, Router};
use prometheus_client::encoding::prometheus_text::CONTENT_TYPE;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::json;
use tokio::net::TcpListener;
use tokio::sync::watch;
use wherefore_engine::Handle;
use wherefore_engine::metrics::{self, DaemonState, EngineStats, Readability};
use wherefore_model::leadership::{Leadership, ProblemKind, Role};
use wherefore_model::{Context, Result};

use super::connections;
use crate::error::Handled;
use crate::request::parameters;

/// Less than Prometheus waits for a scrape.
const ENGINE_TIMEOUT: Duration = Duration::from_secs(5);
/// Anyone who can reach the address can connect, and must not use up the engine's file descriptors.
const MOST_TCP_CONNECTIONS: usize = 64;

#[derive(Serialize, JsonSchema)]
pub struct Readiness {
    pub ready: bool,
    pub state: DaemonState,
    pub message: &'static str,
    /// With a journal in PostgreSQL.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub role: Option<Role>,
}

#[derive(Clone)]
pub struct Monitor {
    journal: PathBuf,
    phase: watch::Sender<Phase>,
    is_retention_failing: Arc<AtomicBool>,
    leadership: Option<watch::Receiver<Leadership>>,
}

#[derive(Clone)]
enum Phase {
    /// Only the first listing counts against readiness. Each apply of a new resource starts another.
    Running {
        engine: Handle,
        has_listed: Arc<AtomicBool>,
    },
    Down(DaemonState),
}

impl Monitor {
    pub fn new(journal: PathBuf, leadership: Option<watch::Receiver<Leadership>>) -> Self {
        Self {
            leadership,
            journal,
            phase: watch::Sender::new(Phase::Down(DaemonState::Starting)),
            is_retention_failing: Arc::default(),
        }
    }

    pub fn running(&self, engine: &Handle) {
        self.phase.send_replace(Phase::Running { engine: engine.clone(), has_listed: Arc::default() });
    }

    pub fn starting(&self) {
        self.phase.send_replace(Phase::Down(DaemonState::Starting));
    }

    pub fn failed(&self) {
        metrics::count_engine_failure();
        self.phase.send_replace(Phase::Down(DaemonState::CannotWrite));
    }

    pub fn set_retention_failing(&self, is_failing: bool) {
        self.is_retention_failing.store(is_failing, Ordering::Relaxed);
    }

    pub fn stopping(&self) {
        self.phase.send_replace(Phase::Down(DaemonState::Stopping));
    }

    /// Serves these routes and no others, until the process ends. Returns the address, with its real port.
    pub async fn listen(&self, address: SocketAddr) -> Result<SocketAddr> {
        let task = format!("listen on {address}");
        let listener = TcpListener::bind(address).await.cannot(&task)?;
        let bound = listener.local_addr().cannot(&task)?;
        let routes = parameters::checked(self.routes()).fallback(async || {
            (StatusCode::NOT_FOUND, "this address has only /metrics, /healthz and /readyz\n")
        });
        tokio::spawn(connections::serve(
            listener,
            routes,
            |_| (),
            MOST_TCP_CONNECTIONS,
            std::future::pending(),
        ));
        Ok(bound)
    }

    pub(super) fn routes<S>(&self) -> Router<S> {
        Router::new()
            .route("/metrics", get(scrape))
            .route("/healthz", get(async || Json(json!({"alive": true}))))
            .route("/readyz", get(readiness))
            .with_state(self.clone())
    }

    fn leadership(&self) -> Option<Leadership> {
        self.leadership.as_ref().map(|leadership| leadership.borrow().clone())
    }

    async fn current_state(&self) -> (DaemonState, Option<EngineStats>) {
        let phase = self.phase.borrow().clone();
        let (engine, has_listed) = match phase {
            Phase::Running { engine, has_listed } => (engine, has_listed),
            Phase::Down(state) => return (state, None),
        };
        let stats = match tokio::time::timeout(ENGINE_TIMEOUT, engine.stats()).await {
            Ok(Ok(stats)) => stats,
            Ok(Err(_)) if engine.ended().await.is_ok() => return (DaemonState::Stopping, None),
            Ok(Err(_)) => return (DaemonState::CannotWrite, None),
            Err(_) => return (DaemonState::Busy, None),
        };
        let has = |kind| self.leadership().is_some_and(|it| it.problems.iter().any(|it| it.kind == kind));
        let state = if has(ProblemKind::NoDatabase) {
            DaemonState::NoDatabase
        } else if has(ProblemKind::LostCommits) {
            DaemonState::LostCommits
        } else if has(ProblemKind::CannotMirror) {
            DaemonState::CannotWrite
        } else if stats.needs_activation {
            DaemonState::NeedsActivation
        } else if !(has_listed.fetch_or(stats.has_listed, Ordering::Relaxed) || stats.has_listed) {
            DaemonState::Listing
        } else if stats.targets.contains(&Readability::Unreadable) {
            DaemonState::Unreadable
        } else if has(ProblemKind::Unfenced) {
            DaemonState::Unfenced
        } else if self.is_retention_failing.load(Ordering::Relaxed) {
            DaemonState::RetentionFailing
        } else {
            DaemonState::Ready
        };
        (state, Some(stats))
    }
}

async fn readiness(State(monitor): State<Monitor>) -> impl IntoResponse {
    let (state, _) = monitor.current_state().await;
    // These can be read from the network, so they quote no error, path or name.
    let role = monitor.leadership().map(|leadership| leadership.role);
    let message = match state {
        DaemonState::Ready if role == Some(Role::Standby) => "it follows the journal, and can take over",
        DaemonState::CannotWrite if role.is_some() => ProblemKind::CannotMirror.in_general(),
        DaemonState::NoDatabase => ProblemKind::NoDatabase.in_general(),
        DaemonState::LostCommits => ProblemKind::LostCommits.in_general(),
        DaemonState::Unfenced => ProblemKind::Unfenced.in_general(),
        DaemonState::NeedsActivation if role.is_some() => ProblemKind::Inert.in_general(),
        DaemonState::Ready => "it is watching, and acts on what changes",
        DaemonState::Starting => "it is opening the state folder",
        DaemonState::Listing => "it has not yet listed everything that it watches",
        DaemonState::NeedsActivation => {
            "the state was imported or restored, and acts on nothing until `wherefore activate`"
        }
        DaemonState::Unreadable => "nothing can be read from one of its targets; its log says why",
        DaemonState::Busy => "the engine did not answer in time",
        DaemonState::CannotWrite => {
            "the engine has stopped, and starts again once it can write; its log says why"
        }
        DaemonState::RetentionFailing => {
            "it is acting, but keeps failing to compact its history; its log says why"
        }
        DaemonState::Stopping => "it is stopping",
    };
    let ready = state == DaemonState::Ready;
    let status = if ready { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE };
    (status, Json(Readiness { ready, state, message, role }))
}

async fn scrape(State(monitor): State<Monitor>) -> Handled<impl IntoResponse> {
    let (state, stats) = monitor.current_state().await;
    let leadership = monitor.leadership();
    let bytes = tokio::task::spawn_blocking(move || size_of_files(&monitor.journal)).await.ok().flatten();
    let text = metrics::exposition(state, stats.as_ref(), leadership.as_ref(), bytes)
        .cannot("encode the metrics")?;
    Ok(([(header::CONTENT_TYPE, CONTENT_TYPE)], text))
}

fn size_of_files(folder: &Path) -> Option<u64> {
    let entries = walkdir::WalkDir::new(folder).into_iter().filter_map(|entry| entry.ok()?.metadata().ok());
    entries.filter(|entry| entry.is_file()).map(|file| file.len()).reduce(|sum, bytes| sum + bytes)
}
