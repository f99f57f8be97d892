//! The log on standard error. A thread of its own writes it, so that no other waits for its reader.

use std::io::{self, IsTerminal, Write};
use std::sync::{LazyLock, Once, OnceLock};
use std::time::Duration;

use clap::ValueEnum;
use serde::Deserialize;
use tracing_subscriber::EnvFilter;
use tracing_subscriber::field::MakeExt;
use tracing_subscriber::fmt::SubscriberBuilder;
use tracing_subscriber::fmt::format::{DefaultFields, Format, debug_fn};
use wherefore_model::text::printable;
use wherefore_query::DETAILS;

use crate::log_queue::LogQueue;

const QUEUE_BYTES: usize = 4 << 20;
/// How long a daemon that ends waits for its last lines to be read. A command waits as for the rest of its output.
const DAEMON_GRACE_PERIOD: Duration = Duration::from_secs(3);

static QUEUE: LazyLock<LogQueue> = LazyLock::new(|| LogQueue::new(QUEUE_BYTES));
static GRACE_PERIOD: OnceLock<Duration> = OnceLock::new();

#[derive(Clone, Copy, Debug, Default, PartialEq, ValueEnum, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum LogFormat {
    #[default]
    Text,
    Json,
}

pub fn start_for_command() {
    logs("warn").without_time().init();
}

pub fn start_for_daemon(format: LogFormat) {
    GRACE_PERIOD.get_or_init(|| DAEMON_GRACE_PERIOD);
    let in_words = debug_fn(|line, field, value| match field.name() {
        "message" => line.write_str(&printable(&format!("{value:?}"))),
        name if DETAILS.contains(&name) => Ok(()),
        name => write!(line, " {name}={value:?}"),
    });
    match format {
        LogFormat::Text => logs("info").fmt_fields(in_words.delimited("")).init(),
        LogFormat::Json => logs("info").json().flatten_event(true).init(),
    }
}

/// Puts whole lines on standard error, after those that are waiting.
pub fn write(text: &[u8]) {
    static WRITER: Once = Once::new();
    QUEUE.push(text);
    WRITER.call_once(|| drop(std::thread::spawn(write_for_ever)));
}

pub fn flush() {
    QUEUE.wait_until_written(GRACE_PERIOD.get().copied().unwrap_or(Duration::MAX));
}

fn write_for_ever() {
    let tell = |dropped: u64| {
        tracing::error!(dropped, "earlier lines of this log were dropped, since they were not read in time");
    };
    loop {
        QUEUE.write_pending(&mut io::stderr(), tell);
    }
}

/// It gets each line in one write.
struct Queued;

impl Write for Queued {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        write(line);
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn logs(usual_level: &str) -> SubscriberBuilder<DefaultFields, Format, EnvFilter, fn() -> Queued> {
    let level = std::env::var("WHEREFORE_LOG").unwrap_or_else(|_| usual_level.into());
    let colour =
        io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
    tracing_subscriber::fmt()
        // Dependencies stay silent whatever is asked for, since their logs can quote requests.
        .with_env_filter(EnvFilter::new(format!("off,wherefore={level}")))
        .with_writer((|| Queued) as fn() -> Queued)
        // It would write those to standard error itself.
        .log_internal_errors(false)
        .with_ansi(colour)
        .with_target(false)
}
