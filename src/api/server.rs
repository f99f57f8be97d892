//! A running engine with its socket.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use axum::extract::connect_info::Connected;
use axum::extract::{ConnectInfo, Request};
use axum::middleware::map_request;
use axum::serve::IncomingStream;
use axum::{Extension, Router};
use nix::unistd::{Uid, User};
use tokio::net::UnixListener;
use tokio::sync::oneshot;
use tokio::task::JoinHandle;

use super::routes;
use crate::engine::{Handle, Role, StateLock};
use crate::error::{Class, Context, Error, Result};
use crate::model::Actor;

const SOCKET: &str = "wherefore.sock";
/// The most that a socket address holds on every system.
const LONGEST_ADDRESS: usize = 103;
/// How long a stop waits for clients to take their answers.
const FAREWELL: Duration = Duration::from_secs(2);

/// Calls `use_path` with an address of the folder's socket, also where its real path is too long for one.
pub fn with_socket_path<T>(folder: &Path, use_path: impl FnOnce(&Path) -> io::Result<T>) -> io::Result<T> {
    let path = folder.join(SOCKET);
    if path.as_os_str().len() <= LONGEST_ADDRESS {
        return use_path(&path);
    }
    let folder = File::open(folder)?;
    use_path(Path::new(&format!("/proc/self/fd/{}/{SOCKET}", folder.as_raw_fd())))
}

pub fn actor(uid: Uid) -> Actor {
    Actor { uid: uid.as_raw(), name: User::from_uid(uid).ok().flatten().map(|user| user.name) }
}

#[derive(Clone)]
struct Peer(Option<Uid>);

impl Connected<IncomingStream<'_, UnixListener>> for Peer {
    fn connect_info(stream: IncomingStream<'_, UnixListener>) -> Self {
        Self(stream.io().peer_cred().ok().map(|peer| Uid::from_raw(peer.uid())))
    }
}

async fn identify(ConnectInfo(Peer(uid)): ConnectInfo<Peer>, mut request: Request) -> Result<Request> {
    request.extensions_mut().insert(actor(uid.ok_or_else(|| Error::failed("the caller's uid is unknown"))?));
    Ok(request)
}

pub struct Server {
    engine: Handle,
    socket: PathBuf,
    serving: JoinHandle<io::Result<()>>,
    stop_serving: oneshot::Sender<()>,
    _lock: StateLock,
}

impl Server {
    /// A command serves only queries to others: their changes must not depend on how long it lives.
    pub fn start(folder: &Path, lock: StateLock, role: Role) -> Result<Self> {
        let socket = folder.join(SOCKET);
        let _ = fs::remove_file(&socket);
        let engine = Handle::start(&lock, role)?;
        let listener = with_socket_path(folder, |path| UnixListener::bind(path))
            .and_then(|listener| {
                fs::set_permissions(&socket, Permissions::from_mode(0o600)).map(|()| listener)
            })
            .cannot(format_args!("listen on {}", socket.display()))?;
        let routes = match role {
            Role::Daemon(_) => routes::all().route("/v1/daemon", axum::routing::get(about)),
            Role::Command => {
                routes::queries().fallback(async || Error::new(Class::Busy, "another command is running"))
            }
        };
        let service = routes.with_state(engine.clone()).layer(map_request(identify));
        let (stop_serving, stopped) = oneshot::channel();
        let serve = axum::serve(listener, service.into_make_service_with_connect_info::<Peer>());
        let serving = tokio::spawn(serve.with_graceful_shutdown(async { drop(stopped.await) }).into_future());
        Ok(Self { engine, socket, serving, stop_serving, _lock: lock })
    }

    pub fn engine(&self) -> &Handle {
        &self.engine
    }

    /// All routes, for this process's own use.
    pub(super) fn routes(&self) -> Router {
        routes::all().with_state(self.engine.clone()).layer(Extension(actor(Uid::effective())))
    }

    pub async fn stop(self) -> Result<()> {
        let _ = fs::remove_file(&self.socket);
        let _ = self.stop_serving.send(());
        let stopped = self.engine.stop().await;
        let _ = tokio::time::timeout(FAREWELL, self.serving).await;
        stopped
    }
}

async fn about() -> axum::Json<serde_json::Value> {
    axum::Json(serde_json::json!({"version": env!("CARGO_PKG_VERSION"), "pid": std::process::id()}))
}
