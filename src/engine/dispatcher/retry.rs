//! How long a resource waits before the next attempt.

use std::time::Duration;

use wherefore_core::state::Resource;
use wherefore_model::provider::backoff;
use wherefore_model::{Seq, Skip};

/// After repairs that somebody keeps undoing.
const CONTESTED_PAUSE: Duration = Duration::from_secs(30);
/// A disruption budget makes room by itself, and the nodes are cordoned meanwhile.
const LONGEST_DRAIN_BACKOFF: Duration = Duration::from_secs(15);

/// The event that started a backoff, and how long it lasts.
pub fn running_backoff(resource: &Resource, longest: Duration) -> Option<(Seq, Duration)> {
    let failure =
        resource.attempt.failure.as_deref().or_else(|| resource.desired.condition.as_ref()?.failure.as_ref());
    let longest =
        if resource.drain_failure().is_some() { longest.min(LONGEST_DRAIN_BACKOFF) } else { longest };
    match (&resource.attempt.skip, failure) {
        (Some((seq, Skip::Contested)), _) => Some((*seq, CONTESTED_PAUSE)),
        (_, Some(failure)) if failure.is_retried() && failure.lifted_by.is_none() => {
            Some((failure.seq, backoff(failure.attempts, longest)))
        }
        _ => None,
    }
}

/// The same for a fight over its condition, which runs apart from the object's own backoff.
pub fn condition_backoff(resource: &Resource) -> Option<(Seq, Duration)> {
    Some((resource.desired.condition.as_ref()?.contested?, CONTESTED_PAUSE))
}
