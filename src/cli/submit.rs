//! Sends a change to the engine, shows its progress, and prints how it ended.

use std::io::IsTerminal;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use bytes::Bytes;
use clap::{Arg, ArgAction, ArgMatches, Args};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use jiff::SignedDuration;
use serde::Serialize;
use serde_json::json;
use uuid::Uuid;
use wherefore_api::Client;
use wherefore_engine::MAY_BE_LIVE;
use wherefore_model::request::{CommandResult, Progress, Report, WaitOptions};
use wherefore_model::text::printable;
use wherefore_model::{ActionKind, Error, Result};

use super::args::{Format, chosen, duration};
use super::daemon::stop_signal;
use super::{Exit, Invocation, logging, render};

const PROGRESS_INTERVAL: Duration = Duration::from_millis(200);
/// Between two lines of progress where there is no terminal.
const LINE_INTERVAL: Duration = Duration::from_secs(10);
const FULL: &str = "full";
/// The commands that answer with a plan or an outcome.
pub const REPORTING: [&str; 13] = [
    "proposals",
    "approve",
    "apply",
    "source sync",
    "plan",
    "delete",
    "forget",
    "pause",
    "resume",
    "configure",
    "rollback",
    "move",
    "activate",
];

pub fn with_full_flag(name: &str, command: clap::Command) -> clap::Command {
    let help = "Fold nothing: list every resource with every change, and in a plan what is created";
    let flag = Arg::new(FULL).long(FULL).action(ArgAction::SetTrue).help(help).help_heading(None);
    if REPORTING.contains(&name) { command.arg(flag) } else { command }
}

pub fn is_full(matches: &ArgMatches) -> bool {
    chosen(matches).is_some_and(|(name, arguments)| REPORTING.contains(&&*name) && arguments.get_flag(FULL))
}

#[derive(Args)]
pub struct WaitArgs {
    /// Return only when each resource is healthy, and retry what may pass, or wait for approval, until the time is up
    #[arg(long)]
    wait: bool,
    /// Stop waiting after this long, such as 90s. The change stays recorded
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = duration)]
    timeout: SignedDuration,
}

impl From<&WaitArgs> for WaitOptions {
    fn from(args: &WaitArgs) -> Self {
        Self {
            wait: args.wait,
            timeout_ms: args.timeout.as_millis().try_into().unwrap_or(u64::MAX),
            ticket: Some(Uuid::new_v4()),
        }
    }
}

/// The `--timeout` of a command that has one.
pub fn timeout_in(matches: &ArgMatches) -> Option<Duration> {
    Some(chosen(matches)?.1.try_get_one::<SignedDuration>("timeout").ok()??.unsigned_abs())
}

fn exit_for(report: &Report) -> Exit {
    if report.is_done() { Exit::Done } else { Exit::Failed }
}

impl Invocation {
    pub(super) async fn submit(
        &self,
        route: &str,
        request: &impl Serialize,
        wait_options: WaitOptions,
    ) -> Result<Exit> {
        let report = self.send(route, Client::encode(request)?, wait_options).await?;
        Ok(self.show_outcome(&report).await)
    }

    /// For a request that has `dry_run` set.
    pub(super) async fn dry_run(&self, route: &str, request: &impl Serialize) -> Result<Exit> {
        Ok(self.show_plan(self.client.post(route, request).await?, false))
    }

    pub(super) async fn send(
        &self,
        route: &str,
        request: Bytes,
        wait_options: WaitOptions,
    ) -> Result<Report> {
        let stop = stop_signal()?;
        let interrupted = async {
            stop.await;
            if self.client.runs_engine().await {
                // The engine then answers with where everything stands.
                self.client.interrupt().await;
                std::future::pending::<()>().await;
            }
        };
        tokio::select! {
            report = self.client.post_encoded(route, request) => report.inspect(|_| self.has_changed.store(true, Ordering::Relaxed)),
            () = interrupted => Err(Error::failed("interrupted").hint("if the change was recorded, the daemon goes on with it").hint(MAY_BE_LIVE)),
            never = self.show_progress(wait_options) => match never {},
        }
    }

    pub(super) async fn show_outcome(&self, report: &Report) -> Exit {
        // A daemon also answers when it is stopping.
        let without_daemon = !self.client.daemon_answers().await;
        self.print_report(report, || render::report::outcome(report, self.is_full, Some(without_daemon)));
        exit_for(report)
    }

    pub(super) fn show_plan(&self, mut plan: Report, check: bool) -> Exit {
        if !self.is_full {
            plan.actions.iter_mut().for_each(|action| action.manifest = None);
        }
        self.print_report(&plan, || render::report::plan(&plan, self.is_full));
        let has = |result| plan.actions.iter().any(|action| action.result == result);
        let changes = has(CommandResult::Unfinished)
            || plan.causes.as_ref().is_some_and(|causes| causes.has_unknown_changes)
            || plan.actions.iter().any(|action| action.action != ActionKind::Skip);
        match (has(CommandResult::Failed) || has(CommandResult::Held), check && changes) {
            (true, _) => Exit::Failed,
            (false, true) => Exit::Found,
            (false, false) => Exit::Done,
        }
    }

    fn print_report<'a>(&self, report: &Report, parts: impl FnOnce() -> render::report::Parts<'a>) {
        match self.global.output {
            Format::Markdown if let Some(causes) = &report.causes => {
                self.out.print_verbatim(&render::pull_request::comment(&parts(), causes))
            }
            Format::Markdown => self.out.print_verbatim(&render::markdown::report(&parts())),
            _ => self.out.print(report, |page| parts().draw(page)),
        }
    }

    /// A terminal gets a bar, and a pipeline's log a line now and then. The steps of stacks are printed anywhere.
    async fn show_progress(&self, wait_options: WaitOptions) -> std::convert::Infallible {
        if wait_options.ticket.is_none() {
            return std::future::pending().await;
        }
        let (mut last_line, mut told) = (Instant::now(), None);
        tokio::time::sleep(PROGRESS_INTERVAL).await;
        let style = ProgressStyle::with_template("{spinner} [{bar:30}] {pos}/{len} settled, {elapsed}");
        let style = style.unwrap_or_else(|_| ProgressStyle::default_bar()).progress_chars("=> ");
        let bar = ProgressBar::new(0).with_style(style).with_finish(ProgressFinish::AndClear);
        loop {
            if let Ok(Progress { settled, total, steps }) =
                self.client.get("progress", &[json!({"ticket": wait_options.ticket})]).await
            {
                bar.set_length(total as u64);
                bar.set_position(settled as u64);
                let is_due = !std::io::stderr().is_terminal() && last_line.elapsed() >= LINE_INTERVAL;
                if is_due && total > 0 && told.replace(settled) != Some(settled) {
                    last_line = Instant::now();
                    logging::write(format!("{settled}/{total} settled\n").as_bytes());
                }
                for step in steps {
                    bar.suspend(|| {
                        logging::write(format!("{}\n", printable(&step)).as_bytes());
                        if std::io::stderr().is_terminal() {
                            logging::flush();
                        }
                    });
                }
            }
            bar.tick();
            tokio::time::sleep(PROGRESS_INTERVAL).await;
        }
    }
}
