//! Says when the key to the sealed secrets is missing or wrong.

use std::convert::Infallible;
use std::path::Path;
use std::time::Duration;

use wherefore_store::check_key;

use super::args::Command;
use super::sources::SourceCommand;

const CHECK_INTERVAL: Duration = Duration::from_secs(2);

fn fault_in(folder: &Path) -> Option<String> {
    check_key(folder).err().map(|fault| [vec![fault.message], fault.hints].concat().join("; "))
}

/// Warns, unless the command has no state folder or is refused for the same reason.
pub fn warn_before(command: &Command, folder: &Path) {
    let has_no_folder =
        matches!(command, Command::Completions { .. } | Command::Man | Command::Version { .. });
    let is_refused = matches!(
        command,
        Command::Apply(_)
            | Command::Plan(_)
            | Command::Delete(_)
            | Command::Forget(_)
            | Command::Pause(_)
            | Command::Resume(_)
            | Command::Rollback(_)
            | Command::Move(_)
            | Command::Source(SourceCommand::Add(_) | SourceCommand::Sync(_))
            | Command::Activate { .. }
            | Command::Backup { .. }
            | Command::Ingest { .. }
            | Command::Daemon(_)
    );
    if !has_no_folder
        && !is_refused
        && let Some(fault) = fault_in(folder)
    {
        tracing::warn!("{fault}");
    }
}

/// A daemon goes on with the key that it started with, so without this a loss would show only at its next start.
pub async fn keep_checking(folder: &Path) -> Infallible {
    let mut logged = None;
    loop {
        tokio::time::sleep(CHECK_INTERVAL).await;
        let folder = folder.to_owned();
        let fault = tokio::task::spawn_blocking(move || fault_in(&folder)).await.unwrap_or_default();
        match &fault {
            _ if fault == logged => {}
            Some(fault) => tracing::error!("{fault}"),
            None => tracing::info!("the key to the secrets is no longer missing or wrong"),
        }
        logged = fault;
    }
}
