//! How far the API server's clock is from ours, as the times in changed objects show it.

use std::collections::VecDeque;

use jiff::{SignedDuration, Timestamp};
use wherefore_model::object::{text, uid};
use wherefore_query::transition::{Effect, Transition};
use wherefore_query::writers::arrival;

use crate::Entry;

const SECOND: SignedDuration = SignedDuration::from_secs(1);
/// For clocks that are kept in step.
pub const JITTER: SignedDuration = SignedDuration::from_millis(20);
const SAMPLES: usize = 200;

/// The second in which the server made the change, on its own clock.
pub fn server_time(change: &Transition) -> Option<Timestamp> {
    let time = |at| text(change.after.as_ref()?, at).parse::<Timestamp>().ok();
    match change.effect {
        Effect::Created => time("/metadata/creationTimestamp"),
        Effect::Marked => {
            let grace = change.object()["metadata"]["deletionGracePeriodSeconds"].as_i64().unwrap_or(0);
            time("/metadata/deletionTimestamp")?.checked_sub(SignedDuration::from_secs(grace)).ok()
        }
        Effect::Edited => change.writers.time,
        _ => None,
    }
}

#[derive(Default)]
pub struct Skew {
    /// By how much the server's time of a change was after its arrival. That errs low, by the second that is cut off
    /// and by the watch's delay, so the greatest is nearest the truth.
    samples: VecDeque<SignedDuration>,
    least: SignedDuration,
    /// The log's times disagree with those in the objects, as when a collector has stamped its entries.
    pub has_own_clock: bool,
}

impl Skew {
    pub fn learn<'a>(&mut self, change: &Transition, mut entries: impl Iterator<Item = &'a Entry>) {
        let version = change.event.join_keys.as_ref().and_then(|keys| keys.version());
        let is_its = |entry: &&Entry| {
            entry.has_made_version()
                && entry.version == version
                && entry.uid.as_deref() == Some(uid(change.object()))
        };
        let (logged, made) = (entries.find(is_its), server_time(change));
        if let Some((entry, made)) = logged.zip(made) {
            let has_own_clock =
                entry.received.duration_since(made) > SECOND + JITTER || entry.completed < made;
            if std::mem::replace(&mut self.has_own_clock, has_own_clock) != has_own_clock {
                self.samples.clear();
            }
        }
        let logged = logged.map(|entry| entry.received);
        let Some(time) = (if self.has_own_clock { logged } else { made }).filter(|_| !change.is_unwatched())
        else {
            return;
        };
        if self.samples.len() == SAMPLES {
            self.samples.pop_front();
        }
        self.samples.push_back(time.duration_since(arrival(&change.event)));
        self.least = self.samples.iter().copied().max().unwrap_or_default();
    }

    /// How long after its arrival, going by the two clocks, a change can have been asked for.
    pub fn ahead(&self) -> SignedDuration {
        if self.least > JITTER { self.least + SECOND } else { JITTER }
    }

    pub fn behind(&self) -> SignedDuration {
        if self.least < -SECOND { -self.least } else { SignedDuration::ZERO }
    }
}
