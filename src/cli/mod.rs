//! The command line: arguments in, rendered answers and an exit code out.

mod args;
mod audit;
mod aws;
mod change;
mod daemon;
mod place;
mod query;
mod render;
mod report;
mod retention;

use std::io::IsTerminal;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, ValueEnum};
use tracing_subscriber::EnvFilter;

use self::args::{Cli, Command, Format, Global};
use self::render::Output;
use crate::api::{Client, Question};
use crate::error::{Class, Context, Error, Result};
use crate::model;

#[derive(Clone, Copy, PartialEq)]
enum Exit {
    Done = 0,
    Failed = 1,
    BadInput = 2,
    ChangesFound = 3,
    DecidesOtherwise = 4,
}

/// What every command needs.
struct Session {
    global: Global,
    folder: PathBuf,
    client: Client,
    out: Output,
}

pub fn run() -> ExitCode {
    let Cli { command, global } = Cli::parse();
    start_logging(matches!(command, Command::Daemon(_)));
    let json = global.output == Format::Json;
    let outcome = tokio::runtime::Runtime::new().cannot("start").and_then(|runtime| {
        let outcome = runtime.block_on(execute(command, global));
        runtime.shutdown_background();
        outcome
    });
    let exit = outcome.unwrap_or_else(|error| {
        render::error(&error, json);
        if error.class == Class::Input { Exit::BadInput } else { Exit::Failed }
    });
    ExitCode::from(exit as u8)
}

fn start_logging(daemon: bool) {
    // Dependencies stay silent whatever is asked for, since their logs can quote requests.
    let level =
        std::env::var("WHEREFORE_LOG").unwrap_or_else(|_| if daemon { "info" } else { "warn" }.into());
    let colour =
        std::io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
    let filter = EnvFilter::new(format!("off,wherefore={level}"));
    let logs = tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(std::io::stderr)
        .with_ansi(colour)
        .with_target(false);
    if daemon { logs.init() } else { logs.without_time().init() }
}

async fn execute(command: Command, global: Global) -> Result<Exit> {
    refuse_unfit_format(&command, global.output)?;
    let folder = state_folder(&global)?;
    let session = Session {
        client: Client::new(&folder),
        out: Output::new(global.output == Format::Json),
        global,
        folder,
    };
    let outcome = session.dispatch(command).await;
    let closed = session.client.close().await;
    outcome.and_then(|exit| closed.and(session.out.finish()).map(|()| exit))
}

impl Session {
    async fn dispatch(&self, command: Command) -> Result<Exit> {
        let at = |at: args::AtArg| Question { at: at.at, ..Question::default() };
        match command {
            Command::Apply { change, message, patience } => {
                return self.apply(change, message, &patience).await;
            }
            Command::Plan { change, check } => return self.plan(change, check).await,
            Command::Delete(args) => return self.delete(args).await,
            Command::Forget(resources) => {
                return self.change(model::Command::Forget, resources).await;
            }
            Command::Pause(resources) => {
                return self.change(model::Command::Pause, resources).await;
            }
            Command::Resume(resources) => {
                return self.change(model::Command::Resume, resources).await;
            }
            Command::Rollback(args) => return self.rollback(args).await,
            Command::Activate { yes, patience } => return self.activate(yes, &patience).await,
            Command::Replay { file } => return self.replay(file),
            Command::Redact { message } => return self.redact(message),
            Command::Export { salvage, archived } => self.export(salvage, archived),
            Command::Compact { before } => self.compact(before).await,
            Command::Backup { dir } => self.backup(&dir),
            Command::Restore { dir } => self.restore(&dir),
            Command::Import { file } => self.import(&file),
            Command::Daemon(args) => self.daemon(args).await,
            Command::Render { input } => self.render(&input).await,
            Command::Status { resource, at: moment } => self.status(resource, at(moment)).await,
            Command::Show { resource, desired, at: moment } => {
                self.show(resource, Question { desired, ..at(moment) }).await
            }
            Command::Why(args) => self.why(args).await,
            Command::Log(args) => self.log(args).await,
            Command::Blame { resource, at: moment } => self.blame(resource, at(moment)).await,
            Command::Diff(args) => self.diff(args).await,
            Command::Report { since } => self.report(since).await,
            Command::Graph { resource, at: moment } => self.graph(resource, at(moment)).await,
            Command::Verify { file, head } => self.verify(file, head),
        }
        .map(|()| Exit::Done)
    }
}

fn refuse_unfit_format(command: &Command, format: Format) -> Result<()> {
    match (format, command) {
        (Format::Text | Format::Json, _)
        | (Format::Yaml, Command::Show { .. } | Command::Render { .. })
        | (Format::Dot | Format::Mermaid, Command::Graph { .. }) => Ok(()),
        _ => {
            let name =
                format.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default();
            Err(Error::input(format!("this command has no {name} output")).hint("use -o text or -o json"))
        }
    }
}

fn state_folder(global: &Global) -> Result<PathBuf> {
    let variable = |name| std::env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    let home = || variable("XDG_STATE_HOME").or_else(|| Some(variable("HOME")?.join(".local/state")));
    (global.state.clone().or_else(|| Some(home()?.join("wherefore"))))
        .ok_or_else(|| Error::input("there is no home folder to keep the state in").hint("pass --state DIR"))
}
