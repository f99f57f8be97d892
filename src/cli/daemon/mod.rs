//! `wherefore daemon`.

mod alone;
mod fences;
mod leader;
mod replica;
mod service;
mod standby;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use clap::Args;
use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use tokio::signal::unix::{SignalKind, signal};
use wherefore_api::Monitor;
use wherefore_model::{Context, Error, Result};
use wherefore_notify::Notifier;
use wherefore_source::Sources;
use wherefore_store::{StateLock, journal_in};
use wherefore_team::{Hooks, HttpsServer};

use self::replica::SharedJournal;
use self::service::Service;
use super::args::TargetArg;
use super::audit_logs::AuditLogs;
use super::logging::{self, LogFormat};
use super::settings::DaemonOptions;
use super::{Exit, Invocation, render};

/// Resolves once the daemon is to stop.
type Stop = Shared<BoxFuture<'static, ()>>;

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
        let journal = options.for_journal()?.map(SharedJournal::new);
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
        let stop = stop_signal()?.boxed().shared();
        let monitor =
            Monitor::new(journal_in(&self.folder), journal.as_ref().map(|it| it.leadership.subscribe()));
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
            Some(settings) => Some(
                HttpsServer::listen(
                    settings,
                    hooks,
                    journal.as_ref().map(SharedJournal::forwarding),
                    render::presentation::present,
                )
                .await?,
            ),
            None => None,
        };
        https.iter().for_each(|https| tracing::info!("serving HTTPS on {}", https.address));
        let (folder, namespace) = (self.folder.clone(), self.global.namespace.clone());
        let service =
            Service { folder, options, observed, namespace, audit_logs, monitor, sources, notifier, https };
        let stopped = match journal {
            Some(journal) => journal.run(&service, self.wait_for_lock(), &stop).await,
            None => alone::run(&service, || self.wait_for_lock(), &stop).await,
        };
        if let Some(https) = service.https {
            https.stop().await;
        }
        stopped.inspect(|()| tracing::info!("stopped"))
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
