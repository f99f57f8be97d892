//! `wherefore daemon`.

use std::pin::pin;
use std::time::Duration;

use clap::Args;
use jiff::SignedDuration;
use nix::unistd::Uid;
use tokio::signal::unix::{SignalKind, signal};

use super::Session;
use super::args::{TargetArg, duration};
use crate::api::{Server, actor};
use crate::engine::{Role, StateLock};
use crate::error::{Context, Error, Result};
use crate::model::Location;
use crate::target::aws::Intervals;

const RESTART_PAUSE: Duration = Duration::from_secs(2);

#[derive(Args)]
pub struct DaemonArgs {
    /// Also record these kinds (comma-separated), in --target and --namespace or all namespaces. They are never written to
    #[arg(long, value_name = "KINDS", value_delimiter = ',')]
    observe: Vec<String>,
    /// How often to look for changes that others have made to stacks
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = duration)]
    poll_interval: SignedDuration,
    /// How often to detect drift in each stack's resources, and to recheck objects that admission rewrote; 0s for never
    #[arg(long, value_name = "DURATION", default_value = "1h", value_parser = duration)]
    drift_interval: SignedDuration,
}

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
    pub(super) async fn daemon(&self, args: DaemonArgs) -> Result<()> {
        let [poll, drift_detection] =
            [args.poll_interval, args.drift_interval].map(SignedDuration::unsigned_abs);
        if poll.is_zero() {
            return Err(Error::input("--poll-interval must be above zero"));
        }
        let intervals =
            Intervals { poll, drift_detection: Some(drift_detection).filter(|interval| !interval.is_zero()) };
        let observed = match (args.observe.is_empty(), &self.global.target, &self.global.namespace) {
            (true, None, None) => None,
            (false, None | Some(TargetArg::Kube(_)), _) => self.destination(None, true).await?.0,
            _ => {
                return Err(Error::input("for the daemon, --target and --namespace only say which cluster and namespace to --observe")
                    .hint("it serves every target that has been applied to; pass these to `apply`"));
            }
        };
        let mut stop = pin!(stop_signal()?);
        let start = || self.start(intervals, observed.as_ref(), &args.observe);
        let mut server = tokio::select! {
            server = start() => server?,
            () = &mut stop => return Ok(()),
        };
        loop {
            let fault = tokio::select! {
                () = &mut stop => return server.stop().await.inspect(|()| tracing::info!("stopped")),
                _ = server.engine().ended() => server.stop().await.err().unwrap_or_else(|| Error::failed("the engine ended")),
            };
            // What it had in memory is ahead of the journal, so it starts over from what is on disk.
            tracing::error!("{fault}; nothing is acted on until the state folder can be written again");
            server = tokio::select! {
                server = keep_trying(start) => server,
                () = &mut stop => return Err(fault),
            };
        }
    }

    async fn start(
        &self,
        intervals: Intervals,
        observed: Option<&Location>,
        kinds: &[String],
    ) -> Result<Server> {
        let server = Server::start(&self.folder, self.wait_for_lock().await?, Role::Daemon(intervals))?;
        if let Some(location) = observed {
            let (namespace, actor) = (self.global.namespace.clone(), actor(Uid::effective()));
            if let Err(error) = server.engine().observe(location.clone(), kinds, namespace, actor).await {
                return server.stop().await.and(Err(error));
            }
        }
        tracing::info!("listening in {}", self.folder.display());
        Ok(server)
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

async fn keep_trying<F: Future<Output = Result<Server>>>(start: impl Fn() -> F) -> Server {
    loop {
        tokio::time::sleep(RESTART_PAUSE).await;
        match start().await {
            Ok(server) => return server,
            Err(fault) => tracing::error!("{fault}"),
        }
    }
}
