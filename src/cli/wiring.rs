//! Puts an engine together from a state folder and the providers.

use std::path::Path;
use std::sync::Arc;

use wherefore_api::{LockedEngine, StartEngine};
use wherefore_aws::Intervals;
use wherefore_engine::{Handle, Settings};
use wherefore_model::Result;
use wherefore_source::Sources;
use wherefore_store::{OpenFolder, StateLock};

use crate::args::Command;
use crate::connections::Connections;
use crate::sources::SourceCommand;

pub fn engine_for_daemon(
    folder: &Path,
    lock: StateLock,
    settings: Settings,
    sources: Sources,
) -> Result<LockedEngine> {
    wherefore_store::mirror::refuse_change(folder)?;
    wherefore_store::check_key(folder)?;
    let OpenFolder { storage, state, lock, is_read_only } = OpenFolder::for_writing(folder, lock)?;
    let engine =
        Handle::for_daemon(storage, state, Arc::new(Connections::new(intervals(&settings))), settings);
    Ok(LockedEngine { engine, sources: Arc::new(sources), lock, is_read_only })
}

pub fn intervals(settings: &Settings) -> Intervals {
    Intervals { poll: settings.poll_interval, drift_detection: settings.drift_interval }
}

/// How the command gets an engine if no daemon is running.
pub fn engine_for(command: &Command) -> StartEngine {
    match command {
        Command::Compact { .. } => |folder| with_lock(folder, OpenFolder::for_compaction),
        Command::Blame { .. }
        | Command::Clusters { .. }
        | Command::Diff(_)
        | Command::Graph { .. }
        | Command::History(_)
        | Command::Log(_)
        | Command::Proposals(_)
        | Command::Render { .. }
        | Command::Report { .. }
        | Command::Show { .. }
        | Command::Sets(_)
        | Command::Source(SourceCommand::List(_))
        | Command::Status(_)
        | Command::Ui(_)
        | Command::Why(_) => engine_for_queries,
        Command::Configure(args) if args.only_asks() => engine_for_queries,
        _ => engine_for_changes,
    }
}

pub fn engine_for_changes(folder: &Path) -> Result<Option<LockedEngine>> {
    with_lock(folder, OpenFolder::for_writing)
}

pub fn engine_for_queries(folder: &Path) -> Result<Option<LockedEngine>> {
    let Some(open) = OpenFolder::for_queries(folder)? else { return Ok(None) };
    if wherefore_store::mirror::is_mirror(folder) {
        tracing::warn!(
            "this mirror has no daemon and ends at event {}; the database may have more",
            open.state.seq
        );
    }
    Ok(Some(engine_for_command(folder, open)))
}

fn with_lock(
    folder: &Path,
    open: fn(&Path, StateLock) -> Result<OpenFolder>,
) -> Result<Option<LockedEngine>> {
    StateLock::try_take(folder)?
        .map(|lock| open(folder, lock).map(|open| engine_for_command(folder, open)))
        .transpose()
}

fn engine_for_command(
    folder: &Path,
    OpenFolder { storage, state, lock, is_read_only }: OpenFolder,
) -> LockedEngine {
    let engine = Handle::for_command(storage, state, Arc::new(Connections::new(Intervals::default())));
    LockedEngine { engine, sources: Arc::new(Sources::in_folder(folder)), lock, is_read_only }
}
