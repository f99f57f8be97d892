//! Finds the event that a moment means.

use jiff::Timestamp;
use wherefore_core::storage::History;
use wherefore_model::{Command, Error, EventKind, Moment, Result, Seq};

use crate::timeline::{Candidates, Timeline};

/// A change is whole or absent, so a moment inside one moves to its last event.
pub fn end_of_change(moment: Moment, history: &dyn History) -> Result<Moment> {
    let seq = seq(moment, history)?;
    let next = (seq < history.head().seq).then(|| history.event(seq + 1)).transpose()?;
    match next.and_then(|next| next.causes.last().copied()) {
        Some(cause)
            if !history.lacks(cause) && matches!(history.event(cause)?.kind, EventKind::Change { .. }) =>
        {
            Ok(Moment::Event(history.effects(cause)?.into_iter().fold(seq, Seq::max)))
        }
        _ => Ok(Moment::Event(seq)),
    }
}

/// The last event at or before it.
pub fn seq(moment: Moment, history: &dyn History) -> Result<Seq> {
    let seq = match moment {
        Moment::Event(seq) if seq > history.head().seq => return Err(history.head().refuse(seq)),
        Moment::Event(seq) => seq,
        Moment::Time(time) => exactly(time, history)?,
    };
    match history.compaction_point().filter(|compaction_point| seq < compaction_point.through) {
        Some(compaction_point) => Err(compaction_point.refuse("the state of then is not kept")),
        None => Ok(seq),
    }
}

pub(crate) fn around(time: Timestamp, history: &dyn History) -> Result<Candidates> {
    // Whoever asks for a time that is still to come believes the clock that showed it.
    Timeline::of(history, Timestamp::now().max(time))?.last_until(time)
}

fn exactly(time: Timestamp, history: &dyn History) -> Result<Seq> {
    let Candidates { earliest, latest } = around(time, history)?;
    let first_kept = history.compaction_point().map_or(0, |compaction_point| compaction_point.through);
    if earliest == latest || latest < first_kept {
        return Ok(earliest);
    }
    let first = earliest.max(first_kept.saturating_sub(1)) + 1;
    Err(Error::input(format!(
        "the clock was wrong, so the times of events {first} to {latest} cannot be trusted, and {} may be among them",
        wherefore_model::text::time(time)
    ))
    .hint(format!("give an event number; see: wherefore log --since {first} --until {latest}")))
}

/// The last event that is sure to be before it, or a compacted one.
pub fn last_before(moment: Moment, history: &dyn History) -> Result<Seq> {
    match moment {
        Moment::Event(seq) if seq.saturating_sub(1) <= history.head().seq => Ok(seq.saturating_sub(1)),
        Moment::Event(_) => seq(moment, history),
        Moment::Time(time) => Ok(around(just_before(time), history)?.earliest),
    }
}

pub(crate) fn just_before(time: Timestamp) -> Timestamp {
    time.checked_sub(jiff::SignedDuration::from_nanos(1)).unwrap_or(time)
}

/// The last event to compact. `None` if that would gain nothing.
pub fn last_to_compact(history: &dyn History, before: Moment) -> Result<Option<Seq>> {
    let done = history.compaction_point().map_or(0, |compaction_point| compaction_point.through);
    let mut last = last_before(before, history)?;
    // A command's change and a planner's pass stay whole.
    while last > done && last < history.head().seq && !stands_alone(&history.event(last + 1)?.kind) {
        last -= 1;
    }
    // Or else a timer would go on compacting its own events while all is at rest.
    for seq in done + 1..=last {
        let kind = history.event(seq)?.kind;
        if !matches!(
            kind,
            EventKind::Compacted { .. }
                | EventKind::Traced { .. }
                | EventKind::Change { command: Command::Compact, .. }
        ) {
            return Ok(Some(last));
        }
    }
    Ok(None)
}

fn stands_alone(kind: &EventKind) -> bool {
    matches!(
        kind,
        EventKind::Change { .. }
            | EventKind::Pass { .. }
            | EventKind::Observed { .. }
            | EventKind::Logged { .. }
            | EventKind::LoggedRequest { .. }
            | EventKind::Attributed { .. }
            | EventKind::Finished(_)
            | EventKind::Unreadable { .. }
            | EventKind::Readable
            | EventKind::ReferencesScanned { .. }
            | EventKind::RetryDue
            | EventKind::PauseExpired
    )
}
