//! The row of a command that concerns a source.

use wherefore_core::storage::History;
use wherefore_model::sources::{Cause, Edit};
use wherefore_model::{Command, Event, EventKind, Result, Strength};

use super::RootCause;
use crate::commits::{RecordedSync, authors_of, authorship_of, cause_heading, commits_of, trace_of};
use crate::summary;

const LINES_NAMED: usize = 3;

/// `row` is as for any command, and `outcome` the part of it that says what was written.
pub fn retell(history: &dyn History, command: &Event, outcome: &str, row: &mut RootCause) -> Result<()> {
    let Some(sync) = RecordedSync::of(history, command)? else { return add_failure(history, command, row) };
    if sync.revision.polled {
        (row.who, row.authorship) = (format!("source {}", sync.source), Default::default());
    }
    row.what = format!("{}, \"{}\"{outcome}", sync.words(), sync.revision.commit.subject);
    row.causes =
        Vec::from_iter(trace_of(history, sync.seq)?.into_iter().flat_map(|it| it.causes).map(|it| it.cause));
    let edits = Vec::from_iter(row.causes.iter().flat_map(Cause::certain_edits));
    // Only if the lines are the whole story is the change their authors'.
    if !edits.is_empty()
        && row.causes.iter().all(|cause| !cause.certain_edits().is_empty() || *cause == Cause::Generated)
    {
        let authors =
            Vec::from_iter(authors_of(edits.iter().copied()).into_iter().map(|it| it.short_author()));
        row.who = format!("{} (git)", authors.join(", "));
        row.authorship = authorship_of(edits.iter().copied(), Strength::Proven);
        if let [only] = commits_of(edits.iter().copied())[..] {
            row.what = format!("\"{}\" ({:.7}){outcome}", only.subject, only.id);
        }
    }
    let mut places = Vec::new();
    for cause in &row.causes {
        let joint = if matches!(cause, Cause::OneOf { .. }) { " or " } else { " with " };
        let place = match cause.edits() {
            [] => cause_heading(cause),
            edits => Vec::from_iter(edits.iter().map(Edit::to_string)).join(joint),
        };
        places.extend((!places.contains(&place)).then_some(place));
    }
    let more = places.len().saturating_sub(LINES_NAMED);
    places.truncate(LINES_NAMED);
    places.extend((more > 0).then(|| format!("{more} more")));
    if !places.is_empty() {
        row.what += &format!("; {}", places.join(", "));
    }
    Ok(())
}

fn add_failure(history: &dyn History, command: &Event, row: &mut RootCause) -> Result<()> {
    let seq = command.seq + 1;
    if matches!(command.kind, EventKind::Change { command: Command::Sync, .. }) && !history.lacks(seq) {
        let failure = history.event(seq)?;
        if let (EventKind::SyncFailed, Some(set)) = (&failure.kind, &failure.resource) {
            (row.who, row.authorship) = (format!("source {}", set.name), Default::default());
            row.what = summary(&failure);
        }
    }
    Ok(())
}
