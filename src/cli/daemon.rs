//! `wherefore daemon`.

use std::time::Duration;

use tokio::signal::unix::{SignalKind, signal};

use super::Session;
use crate::api::Server;
use crate::engine::{Role, StateLock};
use crate::error::{Context, Error, Result};
use crate::target::aws::Intervals;

/// Resolves on SIGTERM or SIGINT. The signals are caught from this call on.
pub fn stop_signal() -> Result<impl Future<Output = ()>> {
    let mut terminate = signal(SignalKind::terminate()).cannot("catch signals")?;
    let mut interrupt = signal(SignalKind::interrupt()).cannot("catch signals")?;
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

impl Session {
    pub(super) async fn daemon(&self, poll: Duration, drift_detection: Duration) -> Result<()> {
        if poll.is_zero() {
            return Err(Error::input("--poll-interval must be above zero"));
        }
        let intervals =
            Intervals { poll, drift_detection: Some(drift_detection).filter(|interval| !interval.is_zero()) };
        if self.global.target.is_some() || self.global.namespace.is_some() {
            return Err(Error::input("the daemon takes neither --target nor --namespace")
                .hint("it serves every target that has been applied to; pass these to `apply`"));
        }
        let lock = self.wait_for_lock().await?;
        let stop = stop_signal()?;
        let server = Server::start(&self.folder, lock, Role::Daemon(intervals))?;
        tracing::info!("listening in {}", self.folder.display());
        tokio::select! {
            () = stop => {}
            _ = server.engine().ended() => {}
        }
        server.stop().await.inspect(|()| tracing::info!("stopped"))
    }

    /// A command gives the state folder up in time. Another daemon does not.
    async fn wait_for_lock(&self) -> Result<StateLock> {
        for attempt in 0.. {
            if let Some(lock) = StateLock::try_take(&self.folder)? {
                return Ok(lock);
            }
            if self.client.daemon_answers().await {
                break;
            }
            if attempt == 20 {
                tracing::info!("waiting for a command that is using {}", self.folder.display());
            }
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        Err(Error::failed(format!("a daemon is already running in {}", self.folder.display()))
            .hint("stop it, or pass another --state"))
    }
}
