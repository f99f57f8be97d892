//! Accepts connections, and sees to it that none which stalls is kept or waited for.

use std::collections::VecDeque;
use std::io;
use std::pin::pin;
use std::time::Duration;

use axum::Router;
use axum::serve::Listener;
use http::Request;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tower::ServiceExt;

/// How long a client may take over a request's headers, or stay idle between two requests.
const HEADER_TIMEOUT: Duration = Duration::from_secs(10);
/// How long a stop waits for clients to take their answers.
const SHUTDOWN_GRACE_PERIOD: Duration = Duration::from_secs(2);

/// What `identify` says of a connection is an extension of its requests. With `most` open, a new one ends the oldest.
pub async fn serve<L: Listener, Peer: Clone + Send + Sync + 'static>(
    listener: L,
    routes: Router,
    identify: fn(&L::Io) -> Peer,
    most: usize,
    stop: impl Future<Output = ()>,
) {
    let open = |stream: L::Io| (identify(&stream), std::future::ready(Ok(stream)));
    serve_with(listener, routes, open, |_| false, most, stop).await;
}

/// As `serve`, with a handshake. A connection that `is_spared` is ended only if all are.
pub async fn serve_with<L: Listener, Peer: Clone + Send + Sync + 'static, Handshake, Stream>(
    mut listener: L,
    routes: Router,
    begin: impl Fn(L::Io) -> (Peer, Handshake),
    is_spared: fn(&Peer) -> bool,
    most: usize,
    stop: impl Future<Output = ()>,
) where
    Handshake: Future<Output = io::Result<Stream>> + Send + 'static,
    Stream: AsyncRead + AsyncWrite + Unpin + Send + 'static,
{
    let (mut stop, stopping) = (pin!(stop), watch::Sender::new(()));
    let mut open = VecDeque::<(Peer, JoinHandle<()>)>::new();
    loop {
        let (stream, _) = tokio::select! {
            accepted = listener.accept() => accepted,
            () = &mut stop => break,
        };
        open.retain(|(_, connection)| !connection.is_finished());
        if open.len() >= most
            && let Some((_, oldest)) =
                open.remove(open.iter().position(|(peer, _)| !is_spared(peer)).unwrap_or(0))
        {
            oldest.abort();
        }
        let (peer, handshake) = begin(stream);
        let connection = serve_connection(handshake, peer.clone(), routes.clone(), stopping.subscribe());
        open.push_back((peer, tokio::spawn(connection)));
    }
    drop(listener);
    stopping.send_replace(());
    let _ = tokio::time::timeout(SHUTDOWN_GRACE_PERIOD, stopping.closed()).await;
    open.iter().for_each(|(_, connection)| connection.abort());
}

async fn serve_connection<Stream: AsyncRead + AsyncWrite + Unpin + Send + 'static>(
    handshake: impl Future<Output = io::Result<Stream>>,
    peer: impl Clone + Send + Sync + 'static,
    routes: Router,
    mut stopping: watch::Receiver<()>,
) {
    let Ok(Ok(stream)) = tokio::time::timeout(HEADER_TIMEOUT, handshake).await else { return };
    let service = service_fn(move |mut request: Request<Incoming>| {
        request.extensions_mut().insert(peer.clone());
        routes.clone().oneshot(request)
    });
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(HEADER_TIMEOUT)
        .serve_connection(TokioIo::new(stream), service);
    let mut connection = pin!(connection);
    tokio::select! {
        _ = &mut connection => return,
        _ = stopping.changed() => connection.as_mut().graceful_shutdown(),
    }
    let _ = connection.await;
}
