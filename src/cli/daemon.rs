//! `wherefore daemon`.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use clap::Args;
use nix::unistd::Uid;
use tokio::signal::unix::{SignalKind, signal};
use wherefore_api::{Monitor, Server, actor};
use wherefore_engine::Settings;
use wherefore_model::{Context, Error, Location, Result};
use wherefore_notify::Notifier;
use wherefore_source::{Sources, keep_polling};
use wherefore_store::maintenance::HistorySource;
use wherefore_store::maintenance::verify::verify;
use wherefore_store::{StateLock, is_displaced, journal_in};
use wherefore_team::{Hooks, HttpsServer};

use super::args::TargetArg;
use super::audit_logs::AuditLogs;
use super::logging::{self, LogFormat};
use super::retention::keep_compacting;
use super::settings::DaemonOptions;
use super::{Exit, Invocation, key, render, strays, wiring};

const RESTART_PAUSE: Duration = Duration::from_secs(2);
/// How soon an idle daemon notices that its files are gone.
const WAKE_INTERVAL: Duration = Duration::from_secs(1);
/// What must fit on the disk before an engine that failed is started again.
const ROOM_TO_RESTART: usize = 1 << 20;

#[derive(Args)]
pub struct DaemonArgs {
    /// A TOML file with the flags below as its keys. Flags win [default: $XDG_CONFIG_HOME/wherefore/settings.toml]
    #[arg(long, value_name = "FILE")]
    settings: Option<PathBuf>,
    #[command(flatten)]
    options: DaemonOptions,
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

impl Invocation {
    pub(super) async fn daemon(&self, args: DaemonArgs) -> Result<Exit> {
        let options = args.options.clone().or_from_file(args.settings.as_deref());
        let format = options.as_ref().unwrap_or(&args.options).log_format.unwrap_or_default();
        logging::start_for_daemon(format);
        match async { self.serve(options?).await }.await {
            // What ends the daemon is the line that a collector of logs most needs to parse.
            Err(error) if format == LogFormat::Json => {
                tracing::error!(hint = error.hints.first(), "{error}");
                Ok(Exit::after(&error))
            }
            outcome => outcome.map(|()| Exit::Done),
        }
    }

    async fn serve(&self, options: DaemonOptions) -> Result<()> {
        let (kinds, https) = (&options.observe, options.for_https()?);
        let observed = match (kinds.is_empty(), &self.global.target, &self.global.namespace) {
            (true, None, None) => None,
            (true, Some(TargetArg::Kube(_)), None) if !options.audit_log.is_empty() => None,
            (false, None | Some(TargetArg::Kube(_)), _) => self.destination(None, true).await?.0,
            _ => {
                return Err(Error::input("for the daemon, --target, --context and --namespace only say which cluster and namespace to --observe, and which cluster --audit-log is of")
                    .hint("it serves every target that has been applied to; pass these to `apply`"));
            }
        };
        let context =
            if let Some(TargetArg::Kube(name)) = &self.global.target { name.as_deref() } else { None };
        let audit_logs = AuditLogs::new(&options.audit_log, context, options.cloudtrail.unwrap_or(true))?;
        let mut stop = pin!(stop_signal()?);
        let monitor = Monitor::new(journal_in(&self.folder));
        if let Some(address) = options.listen {
            tracing::info!("serving metrics and health on {}", monitor.listen(address.0).await?);
        }
        let (sources, notifier) =
            (Sources::in_folder(&self.folder), Notifier::new(options.receivers()?, &self.folder));
        let pushed = sources.clone();
        let hooks = Hooks {
            audit: audit_logs.hooks(),
            github_secret_file: options.github_secret_file.clone(),
            gitlab_token_file: options.gitlab_token_file.clone(),
            on_push: Arc::new(move |addresses| pushed.note_push(addresses)),
        };
        let https = match https {
            Some(settings) => {
                Some(HttpsServer::listen(settings, hooks, render::presentation::present).await?)
            }
            None => None,
        };
        https.iter().for_each(|https| tracing::info!("serving HTTPS on {}", https.address));
        let start = || {
            self.start(
                options.for_engine(),
                (&sources, &notifier),
                (&monitor, https.as_ref()),
                observed.as_ref(),
                kinds,
            )
        };
        let mut server = tokio::select! {
            server = start() => server?,
            () = &mut stop => return Ok(()),
        };
        loop {
            let error = tokio::select! {
                () = &mut stop => {
                    monitor.stopping();
                    notifier.close(server.engine()).await;
                    let stopped = server.stop().await;
                    if let Some(https) = https {
                        https.stop().await;
                    }
                    return stopped.inspect(|()| tracing::info!("stopped"));
                }
                never = keep_compacting(server.engine(), &self.folder, options.retention.map(|age| age.0), &monitor) => match never {},
                never = audit_logs.keep_reading(server.engine(), &self.folder) => match never {},
                never = keep_polling(&sources, server.engine(), actor(Uid::effective())) => match never {},
                () = wake_until_socket_is_lost(&server) => {
                    match server.listen_again(&self.folder) {
                        Ok(()) => tracing::warn!("the socket was removed, and is made again"),
                        Err(error) => tracing::debug!("{error}"),
                    }
                    continue;
                }
                never = notifier.keep_notifying(server.engine()) => match never {},
                never = key::keep_checking(&self.folder) => match never {},
                _ = server.engine().ended() => {
                    monitor.failed();
                    server.stop().await.err().unwrap_or_else(|| Error::failed("the engine ended"))
                }
            };
            // Starting over could begin a new history, or take over another's.
            if is_displaced(&error) {
                return Err(error);
            }
            // What it had in memory is ahead of the journal, so it starts over from what is on disk.
            tracing::error!("{error}; nothing is acted on until the state folder can be written again");
            server = tokio::select! {
                server = keep_trying(&self.folder, start) => server,
                () = &mut stop => return Err(error),
            };
        }
    }

    async fn start(
        &self,
        settings: Settings,
        (sources, notifier): (&Sources, &Notifier),
        (monitor, https): (&Monitor, Option<&HttpsServer>),
        observed: Option<&Location>,
        kinds: &[String],
    ) -> Result<Server> {
        let engine =
            wiring::engine_for_daemon(&self.folder, self.wait_for_lock().await?, settings, sources.clone())?;
        if let Err(error) = notifier.open(&engine.engine).await {
            return engine.engine.stop().await.and(Err(error));
        }
        let verify = |folder: &Path, head| verify(HistorySource::Journal(folder), head);
        let (server, routes) =
            Server::for_daemon(&self.folder, engine, monitor, strays::confirm, verify, notifier.routes())?;
        if let Some(location) = observed {
            let (namespace, actor) = (self.global.namespace.clone(), actor(Uid::effective()));
            if let Err(error) = server.engine().observe(location.clone(), kinds, namespace, actor).await {
                return server.stop().await.and(Err(error));
            }
        }
        https.inspect(|https| https.serve(routes));
        monitor.running(server.engine());
        tracing::info!("listening in {}", self.folder.display());
        Ok(server)
    }

    /// A command gives the state folder up in time. Another daemon does not.
    async fn wait_for_lock(&self) -> Result<StateLock> {
        for attempt in 0.. {
            if let Some(lock) = StateLock::try_take(&self.folder)? {
                return Ok(lock);
            }
            if self.client.finds_daemon().await? {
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

async fn wake_until_socket_is_lost(server: &Server) {
    loop {
        tokio::time::sleep(WAKE_INTERVAL).await;
        server.engine().wake();
        if server.has_lost_socket() {
            return;
        }
    }
}

async fn keep_trying<F: Future<Output = Result<Server>>>(folder: &Path, start: impl Fn() -> F) -> Server {
    let mut logged = String::new();
    loop {
        tokio::time::sleep(RESTART_PAUSE).await;
        match async { check_room(folder).map(|()| start())?.await }.await {
            Ok(server) => return server,
            Err(error) if error.message == logged => {}
            Err(error) => {
                tracing::error!("{error}");
                logged = error.message;
            }
        }
    }
}

/// An engine with nothing to record would start on a full disk too, and pass for ready.
fn check_room(folder: &Path) -> Result<()> {
    // Random, so that a file system can't compress it away.
    let mut filling = vec![0; ROOM_TO_RESTART];
    fastrand::fill(&mut filling);
    tempfile::tempfile_in(folder)
        .and_then(|mut file| file.write_all(&filling).and_then(|()| file.sync_data()))
        .cannot(format_args!("write in {}", folder.display()))
}
