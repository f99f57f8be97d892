//! What was found after a crash or a takeover, when a request of ours had gone unanswered.

use wherefore_model::ownership::MANAGER;
use wherefore_model::{Action, EventKind, Outcome, Result, Verb};

use super::{Cause, Trace, Tracer};
use crate::transition::{Effect, Transition};

/// The attempt is closed just before the observation that settles it is recorded.
pub fn by_our_request(tracer: &Tracer, change: &Transition) -> Result<Trace> {
    let (history, before) = (tracer.view.history, change.event.seq - 1);
    if change.event.kind.gap().is_none() || history.lacks(before) {
        return Ok(Trace::default());
    }
    let attempt = history.event(before)?;
    let is_interrupted = attempt.kind == EventKind::Finished(Outcome::Interrupted)
        && attempt.resource == change.event.resource;
    let Some(decision) = attempt.causes.first().filter(|seq| is_interrupted && !history.lacks(**seq)) else {
        return Ok(Trace::default());
    };
    let EventKind::Decided(action) = history.event(*decision)?.kind else { return Ok(Trace::default()) };
    let is_ours = change.tool() == Some(MANAGER);
    let fits = match (action.verb, change.effect) {
        (Verb::Delete | Verb::Recreate, Effect::Marked | Effect::Removed) if change.person().is_none() => {
            // A deletion leaves no field manager, so only an audit log tells ours from another's.
            return Ok(Trace::default().noting(format!(
                "wherefore had decided to delete it in event {decision}, and stopped before it knew whether that was done"
            )));
        }
        (Verb::Delete | Verb::Recreate, Effect::Marked | Effect::Removed)
        | (Verb::Create, Effect::Created) => is_ours,
        (Verb::Update | Verb::Adopt, Effect::Edited) => is_ours || is_in_same_second(change),
        _ => false,
    };
    Ok(match fits && !has_rival(tracer, change, &action)? {
        true => Trace::because([Cause::likely(*decision)])
            .noting("wherefore stopped before its request was answered"),
        false => Trace::default(),
    })
}

/// Whether another request of ours was decided on since the object was last seen.
fn has_rival(tracer: &Tracer, change: &Transition, action: &Action) -> Result<bool> {
    let (history, seen) = (tracer.view.history, change.event.previous.unwrap_or(0));
    let events = tracer.events_of(&change.id)?;
    for seq in events.iter().filter(|seq| (seen..change.event.seq).contains(seq) && !history.lacks(**seq)) {
        if matches!(history.event(*seq)?.kind, EventKind::Decided(other) if other != *action) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// As our write before it, so that our field manager's time has not moved.
fn is_in_same_second(change: &Transition) -> bool {
    change.person().is_none()
        && change.writers.managers.is_empty()
        && !change.rewritten.is_empty()
        && change.rewritten.iter().all(|(_, manager)| manager == MANAGER)
}
