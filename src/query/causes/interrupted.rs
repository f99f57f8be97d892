//! What was found after a crash or a takeover, when a request of ours had gone unanswered.

use wherefore_model::ownership::MANAGER;
use wherefore_model::{EventKind, Outcome, Result, Verb};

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
    let fits = match (action.verb, change.effect) {
        (Verb::Delete | Verb::Recreate, Effect::Marked | Effect::Removed) => {
            change.person().is_none() || change.tool() == Some(MANAGER)
        }
        (Verb::Create, Effect::Created) => change.tool() == Some(MANAGER),
        (Verb::Update | Verb::Adopt, Effect::Edited) => {
            change.tool() == Some(MANAGER) || is_in_same_second(change)
        }
        _ => false,
    };
    Ok(match fits {
        true => Trace::because([Cause::likely(*decision)])
            .noting("wherefore stopped before its request was answered"),
        false => Trace::default(),
    })
}

/// As our write before it, so that our field manager's time has not moved.
fn is_in_same_second(change: &Transition) -> bool {
    change.person().is_none()
        && change.writers.managers.is_empty()
        && !change.rewritten.is_empty()
        && change.rewritten.iter().all(|(_, manager)| manager == MANAGER)
}
