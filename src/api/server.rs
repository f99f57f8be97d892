//! A running engine with its socket.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, PermissionsExt, lchown};
use std::path::{Path, PathBuf};

use axum::extract::Request;
use axum::middleware::{from_fn_with_state, map_request};
use axum::routing::get;
use axum::{Extension, Router};
use nix::unistd::{Uid, User};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::oneshot;
use tokio::task::JoinHandle;
use wherefore_engine::Handle;
use wherefore_model::{Actor, Class, Context, Error, Result};

use super::{
    ConfirmNodegroups, Monitor, Reader, VerifyFolder, caller, connections, log_stream, queries, routes,
};
use crate::error::{ErrorResponse, Handled};
use crate::request::parameters;
use crate::sources::Sources;

pub const SOCKET: &str = "wherefore.sock";
/// The most that a socket address holds on every system.
const LONGEST_ADDRESS: usize = 103;

/// An address of the folder's socket, also where its real path is too long for one.
pub struct SocketAddress {
    pub path: PathBuf,
    _folder: Option<File>,
}

impl SocketAddress {
    pub fn in_folder(folder: &Path) -> io::Result<Self> {
        let path = folder.join(SOCKET);
        if path.as_os_str().len() <= LONGEST_ADDRESS {
            return Ok(Self { path, _folder: None });
        }
        let folder = File::open(folder)?;
        let path = format!("/proc/self/fd/{}/{SOCKET}", folder.as_raw_fd()).into();
        Ok(Self { path, _folder: Some(folder) })
    }
}

pub fn actor(uid: Uid) -> Actor {
    Actor::local(uid.as_raw(), User::from_uid(uid).ok().flatten().map(|user| user.name))
}

#[derive(Clone)]
struct Peer(Option<Uid>);

impl Peer {
    fn of(stream: &UnixStream) -> Self {
        Self(stream.peer_cred().ok().map(|peer| Uid::from_raw(peer.uid())))
    }
}

async fn identify(Extension(Peer(uid)): Extension<Peer>, mut request: Request) -> Handled<Request> {
    request.extensions_mut().insert(actor(uid.ok_or_else(|| Error::failed("the caller's uid is unknown"))?));
    Ok(request)
}

/// An engine that has just been started, with the lock on its state folder.
pub struct LockedEngine {
    pub engine: Handle,
    pub sources: Sources,
    /// It is released when it is dropped.
    pub lock: Box<dyn Send + Sync>,
    /// It only reads the folder, and so gets no socket there.
    pub is_read_only: bool,
}

/// For another listener than the socket.
#[derive(Clone)]
pub struct DaemonRoutes {
    pub engine: Handle,
    /// Each request needs a `Reader`, and sees no more than that does.
    pub queries: Router,
    /// These do whatever they are asked. A change needs an `Actor`.
    pub others: Router,
}

pub struct Server {
    engine: Handle,
    sources: Sources,
    socket: Option<Socket>,
    is_read_only: bool,
    _lock: Box<dyn Send + Sync>,
}

struct Socket {
    path: PathBuf,
    inode: Option<u64>,
    routes: Router,
    serving: JoinHandle<()>,
    stop_serving: oneshot::Sender<()>,
}

impl Server {
    pub fn for_daemon(
        folder: &Path,
        engine: LockedEngine,
        monitor: &Monitor,
        confirm: ConfirmNodegroups,
        verify: VerifyFolder,
        more: Router<Handle>,
    ) -> Result<(Self, DaemonRoutes)> {
        let queries = queries::routes()
            .route("/v1/daemon", get(about))
            .route("/v1/log/stream", get(log_stream::follow::<Reader>));
        let others = routes::changes(Some(confirm), engine.sources.clone())
            .route_layer(from_fn_with_state(engine.engine.clone(), routes::refuse_on_standby))
            .merge(routes::of_folder(folder, verify))
            .merge(monitor.routes())
            .merge(more)
            .with_state(engine.engine.clone());
        let all = queries.clone().merge(others.clone()).fallback(routes::unknown);
        let [queries, others] = [queries, others].map(parameters::checked);
        let routes = DaemonRoutes { engine: engine.engine.clone(), queries, others };
        Ok((Self::new(Some(Self::listen(folder, &engine.engine, all)?), engine), routes))
    }

    /// A command serves only queries to others: their changes must not depend on how long it lives.
    pub fn for_command(folder: &Path, engine: LockedEngine) -> Self {
        let routes = queries::routes()
            .fallback(async || ErrorResponse(Error::new(Class::Busy, "another command is running")));
        // Without a socket, as on a full disk, they wait for the lock.
        let socket = (!engine.is_read_only).then(|| Self::listen(folder, &engine.engine, routes).ok());
        Self::new(socket.flatten(), engine)
    }

    fn new(
        socket: Option<Socket>,
        LockedEngine { engine, sources, lock, is_read_only }: LockedEngine,
    ) -> Self {
        Self { engine, sources, socket, is_read_only, _lock: lock }
    }

    fn listen(folder: &Path, engine: &Handle, routes: Router) -> Result<Socket> {
        let socket = folder.join(SOCKET);
        let _ = fs::remove_file(&socket);

        let listener = SocketAddress::in_folder(folder)
            .and_then(|address| UnixListener::bind(&address.path))
            .and_then(|listener| {
                fs::set_permissions(&socket, Permissions::from_mode(0o600)).map(|()| listener)
            })
            .cannot(format_args!("listen on {}", socket.display()))?;
        // Root's must not keep the folder's owner out. Anybody else may not give it away.
        let _ = fs::metadata(folder).and_then(|owner| lchown(&socket, Some(owner.uid()), None));
        let served = parameters::checked(routes.clone())
            .layer(Extension(Reader::unfiltered(engine)))
            .layer(map_request(caller::identify))
            .layer(map_request(identify));
        let (stop_serving, stopped) = oneshot::channel();
        // Only the owner can connect, and the oldest connection may well be a command that waits.
        let serve = connections::serve(listener, served, Peer::of, usize::MAX, async { drop(stopped.await) });
        let serving = tokio::spawn(serve);
        Ok(Socket { inode: inode_at(&socket), path: socket, routes, serving, stop_serving })
    }

    pub fn has_lost_socket(&self) -> bool {
        self.socket.as_ref().is_some_and(|socket| inode_at(&socket.path).is_none())
    }

    pub fn listen_again(&mut self, folder: &Path) -> Result<()> {
        if let Some(socket) = &mut self.socket {
            *socket = Self::listen(folder, &self.engine, socket.routes.clone())?;
        }
        Ok(())
    }

    pub(super) fn is_read_only(&self) -> bool {
        self.is_read_only
    }

    pub fn engine(&self) -> &Handle {
        &self.engine
    }

    /// All routes, for this process's own use. It has found its nodegroups itself.
    pub(super) fn routes(&self) -> Router {
        parameters::checked(queries::routes().merge(routes::changes(None, self.sources.clone())))
            .fallback(routes::unknown)
            .with_state(self.engine.clone())
            .layer(Extension(Reader::unfiltered(&self.engine)))
            .layer(map_request(caller::identify))
            .layer(Extension(actor(Uid::effective())))
    }

    pub async fn stop(self) -> Result<()> {
        let Some(socket) = self.socket else { return self.engine.stop().await };
        // If the folder was replaced, the socket there is another's.
        if inode_at(&socket.path) == socket.inode {
            let _ = fs::remove_file(&socket.path);
        }
        // The engine goes first, since it may take longer to answer those who wait than they are waited for.
        let stopped = self.engine.stop().await;
        let _ = socket.stop_serving.send(());
        let _ = socket.serving.await;
        stopped
    }
}

fn inode_at(path: &Path) -> Option<u64> {
    fs::symlink_metadata(path).ok().map(|found| found.ino())
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct About {
    pub version: String,
    pub pid: u32,
}

async fn about() -> axum::Json<About> {
    axum::Json(About { version: env!("CARGO_PKG_VERSION").into(), pid: std::process::id() })
}
