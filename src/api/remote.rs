//! One request on the socket. It may take any time, as long as the process there shows that it is alive.

use std::io;
use std::path::Path;
use std::time::{Duration, Instant};

use axum::body::Body;
use bytes::Bytes;
use http::{Request, Response};
use http_body_util::BodyExt;
use hyper_util::rt::TokioIo;
use tokio::net::UnixStream;
use tokio::time::{sleep, timeout};

use crate::holder::{Holder, NOTICEABLE_SILENCE};
use crate::server::SocketAddress;
use crate::warning::Warnings;

const PING_INTERVAL: Duration = Duration::from_millis(500);

pub enum Unanswered {
    NobodyListens,
    Lost(io::Error),
    TimedOut(Holder),
}

pub struct Remote<'a> {
    pub folder: &'a Path,
    pub deadline: Option<Instant>,
    pub warnings: &'a Warnings,
}

impl Remote<'_> {
    pub async fn send(&self, request: Request<Body>) -> Result<Response<Bytes>, Unanswered> {
        let stream = self.connect().await.map_err(|_| Unanswered::NobodyListens)?;
        let holder = Holder::on_socket(self.folder, &stream);
        tokio::select! {
            biased;
            response = exchange(stream, request) => response.map_err(Unanswered::Lost),
            () = self.until_silent(&holder) => Err(Unanswered::TimedOut(holder)),
        }
    }

    /// Another command answers this too, with a refusal. Neither asks its engine.
    pub fn is_daemon() -> Request<Body> {
        let mut request = Request::default();
        *request.uri_mut() = http::Uri::from_static("/v1/daemon");
        request
    }

    async fn until_silent(&self, holder: &Holder) {
        loop {
            sleep(PING_INTERVAL).await;
            // Counted in steps, so that it leaves out any time for which this process was stopped itself.
            let (mut ping, mut silence) = (std::pin::pin!(self.ping(holder)), PING_INTERVAL);
            while timeout(PING_INTERVAL, &mut ping).await.is_err() {
                silence += PING_INTERVAL;
                if holder.has_run_out_of_time(silence, self.deadline) {
                    return;
                }
                if silence >= NOTICEABLE_SILENCE {
                    self.warnings.show(holder.waiting());
                }
            }
        }
    }

    /// One that has taken its socket away is stopping, and answers those who wait when it has.
    async fn ping(&self, holder: &Holder) {
        loop {
            match self.connect().await {
                Ok(stream) => return drop(exchange(stream, Self::is_daemon()).await),
                Err(cause) if cause.kind() == io::ErrorKind::WouldBlock || holder.is_stopped() => {}
                Err(_) => return,
            }
            sleep(PING_INTERVAL).await;
        }
    }

    /// Fails at once if the queue of connections is full.
    async fn connect(&self) -> io::Result<UnixStream> {
        let address = SocketAddress::in_folder(self.folder)?;
        UnixStream::connect(&address.path).await
    }
}

async fn exchange(stream: UnixStream, request: Request<Body>) -> io::Result<Response<Bytes>> {
    let (mut sender, connection) =
        hyper::client::conn::http1::handshake(TokioIo::new(stream)).await.map_err(io::Error::other)?;
    tokio::spawn(connection);
    whole(sender.send_request(request).await.map_err(io::Error::other)?.map(Body::new)).await
}

pub async fn whole(response: Response<Body>) -> io::Result<Response<Bytes>> {
    let (head, body) = response.into_parts();
    Ok(Response::from_parts(head, body.collect().await.map_err(io::Error::other)?.to_bytes()))
}
