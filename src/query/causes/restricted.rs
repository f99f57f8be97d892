//! The causes of a change, for a caller who may not see everything.
//!
//! They are worked out from the whole history, since a rule that cannot see the true cause would name another. Words are
//! kept only if they can also be had from what the caller sees.

use wherefore_model::{Event, EventKind, HIDDEN, Result};

use super::{Cause, Origin, Trace, Tracer};

pub(super) fn trace(visible: &Tracer, whole: &Tracer, event: &Event) -> Result<Trace> {
    let mut trace = whole.trace(&whole.view.history.event(event.seq)?)?;
    if trace.notes.is_empty() && trace.causes.iter().all(|cause| cause.origin.is_none()) {
        return Ok(trace);
    }
    let seen = visible.work_out(event)?;
    trace.notes.retain(|note| seen.notes.contains(note));
    // What was compacted cannot be worked out again.
    let is_compacted = whole.view.history.compaction_point().is_some_and(|point| event.seq <= point.through);
    for cause in &mut trace.causes {
        let is_seen = |own: &Origin| {
            seen.causes
                .iter()
                .flat_map(|cause| &cause.origin)
                .any(|it| (&it.summary, &it.detail) == (&own.summary, &own.detail))
        };
        let is_kept = cause.origin.as_ref().is_none_or(|origin| is_compacted || is_seen(origin));
        restrict(visible, cause, is_kept)?;
    }
    Ok(trace)
}

fn restrict(visible: &Tracer, cause: &mut Cause, keeps_words: bool) -> Result<()> {
    let history = visible.view.history;
    let Some(origin) = &mut cause.origin else { return Ok(()) };
    if history.lacks(cause.event) || history.event(cause.event)?.kind == EventKind::Hidden {
        cause.origin = None;
    } else if keeps_words {
        origin.because.iter_mut().try_for_each(|cause| restrict(visible, cause, true))?;
    } else {
        *origin = Origin::new(HIDDEN.into(), origin.time, HIDDEN.into());
    }
    Ok(())
}
