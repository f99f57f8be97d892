//! Sends one receiver's notices, one after the other.

use std::convert::Infallible;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use wherefore_model::text::printable;

use crate::Notifier;
use crate::receiver::{Failure, Receiver};

const FIRST_BACKOFF: Duration = Duration::from_secs(1);
const LONGEST_BACKOFF: Duration = Duration::from_mins(5);
/// Of one that the receiver asks for.
const LONGEST_DELAY: Duration = Duration::from_hours(1);
const LONGEST_FAILURE: SignedDuration = SignedDuration::from_hours(24);
const ATTEMPTS_IF_LASTING: u32 = 5;
const SLACK_PACE: Duration = Duration::from_secs(1);

/// `at` is its place among the settings.
pub async fn keep_delivering(notifier: &Notifier, at: usize, receiver: &Receiver) -> Infallible {
    let (mut saves, mut failures, mut refusals) = (notifier.saves(), 0, 0);
    loop {
        saves.mark_unchanged();
        let Some((made, notice)) = notifier.with_queue(at, move |queue| queue.notices.front().cloned()).await
        else {
            let _ = saves.changed().await;
            continue;
        };
        let failure = receiver.send(&notice).await.err();
        (failures, refusals) = match &failure {
            None => (0, 0),
            Some(Failure { is_lasting, .. }) => (failures + 1, if *is_lasting { refusals + 1 } else { 0 }),
        };
        let is_too_old = |made| Timestamp::now().duration_since(made) > LONGEST_FAILURE;
        let is_given_up = refusals >= ATTEMPTS_IF_LASTING || (failure.is_some() && is_too_old(made));
        let problem = failure.as_ref().map(|failure| failure.problem.clone());
        if let Some(problem) = problem.as_ref().filter(|_| failures == 1 || is_given_up) {
            let outcome = if is_given_up { "a notice is given up on" } else { "it is tried again" };
            tracing::warn!("notices to {}: {}; {outcome}", receiver.name, printable(problem));
        }
        let id = notice.data.id;
        let note = notifier.with_queue(at, move |queue| {
            // A full queue may have dropped it meanwhile.
            let is_first = queue.notices.front().is_some_and(|(_, first)| first.data.id == id);
            match &problem {
                None if is_first => drop(queue.notices.pop_front()),
                Some(_) if is_first && is_given_up => queue.skip(),
                _ => {}
            }
            queue.problem = problem;
        });
        note.await;
        notifier.save().await;
        if is_given_up {
            (failures, refusals) = (0, 0);
        }
        let pace = if receiver.is_slack() { SLACK_PACE } else { Duration::ZERO };
        tokio::time::sleep(failure.map_or(pace, |failure| pause_after(failures, failure.retry_after))).await;
    }
}

fn pause_after(failures: u32, asked: Duration) -> Duration {
    let backoff = FIRST_BACKOFF.saturating_mul(2u32.saturating_pow(failures.saturating_sub(1)));
    backoff.min(LONGEST_BACKOFF).max(asked.min(LONGEST_DELAY))
}
