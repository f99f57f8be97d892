//! The commands that keep a state folder small and safe.

use std::convert::Infallible;
use std::path::Path;
use std::time::Duration;

use jiff::Timestamp;
use nix::unistd::Uid;
use wherefore_api::{Monitor, actor};
use wherefore_engine::{Handle, metrics};
use wherefore_model::request::{CompactRequest, Compaction};
use wherefore_model::text::{first_few, printable};
use wherefore_model::{Moment, Result};
use wherefore_store::maintenance::backup;
use wherefore_store::{StateLock, activation_marker};

use super::{Exit, Invocation, render};

const FIRST_PAUSE: Duration = Duration::from_secs(60);
const LONGEST_PAUSE: Duration = Duration::from_secs(24 * 3600);
/// Fewer in a row may only mean that a backup was running.
const FAILURES_TO_REPORT: u32 = 3;

impl Invocation {
    pub(super) async fn compact(&self, before: Moment) -> Result<()> {
        let compaction: Compaction = self.client.post("compact", &CompactRequest { before }).await?;
        self.out.print(&compaction, |page| render::maintenance::compaction(page, &compaction));
        Ok(())
    }

    pub(super) fn backup(&self, to: &Path) -> Result<Exit> {
        let copied = backup::backup(&self.folder, to)?;
        self.out.print(&copied, |page| {
            page.plain(format!(
                "Backed up the history up to event {} into {}.",
                copied.head.seq,
                to.display()
            ));
            if copied.lacks_secrets_of.is_empty() {
                page.plain("It has the sealed secrets and their key: guard it as you would the secrets.");
            }
            if let Some(compaction_point) = copied.compacted {
                page.plain(format!(
                    "It has a snapshot for the events up to {}, and not the archive.",
                    compaction_point.through
                ));
            }
        });
        warn_of_missing_values(&copied);
        Ok(if copied.lacks_secrets_of.is_empty() { Exit::Done } else { Exit::Failed })
    }

    pub(super) fn restore(&self, from: &Path) -> Result<()> {
        let _lock = self.lock_alone(StateLock::try_take_to_fill)?;
        let copied = backup::restore(from, &self.folder)?;
        self.out.print(&copied, |page| {
            page.plain(format!("Restored the history up to event {}.", copied.head.seq));
            page.plain("Queries work now; nothing is acted on until `wherefore activate`.");
        });
        warn_of_missing_values(&copied);
        Ok(())
    }
}

fn warn_of_missing_values(copied: &backup::Copied) {
    let names = Vec::from_iter(copied.lacks_secrets_of.iter().map(|id| printable(&id.to_string())));
    if !names.is_empty() {
        tracing::warn!(
            "the copy lacks the secret values of {}; put the right secrets/ back, or apply those again",
            first_few(&names)
        );
    }
}

/// Compacts the daemon's journal again and again, so that it holds little more than `retention`.
pub async fn keep_compacting(
    engine: &Handle,
    folder: &Path,
    retention: Option<Duration>,
    monitor: &Monitor,
) -> Infallible {
    let Some(retention) = retention else { return std::future::pending().await };
    let pause = (retention / 8).min(LONGEST_PAUSE);
    // Soon, or a daemon that is often restarted would never get to it.
    tokio::time::sleep(pause.min(FIRST_PAUSE)).await;
    let mut failures = 0;
    loop {
        let before = Moment::Time(Timestamp::now().checked_sub(retention).unwrap_or_default());
        // A copy stays as it came until it is activated.
        if !activation_marker(folder).exists()
            && let Err(error) = engine.compact(before, actor(Uid::effective())).await
        {
            tracing::error!(
                hint = error.hints.first(),
                "cannot keep the history within its retention: {error}"
            );
            metrics::count_retention_failure();
            failures += 1;
        } else {
            failures = 0;
        }
        monitor.set_retention_failing(failures >= FAILURES_TO_REPORT);
        tokio::time::sleep(if failures == 0 { pause } else { pause.min(FIRST_PAUSE * failures) }).await;
    }
}
