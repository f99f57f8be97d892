//! What outlasts a restart: how far the history has been read, and what each receiver has yet to take.

use std::collections::VecDeque;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use wherefore_engine::metrics;
use wherefore_model::notices::{Notice, NoticeProgress, ReceiverStatus};
use wherefore_model::text::counted;
use wherefore_model::{Digest, Head};
use wherefore_query::notices::Tracker;

use crate::Receivers;

/// For each receiver. The oldest make room.
const MOST_WAITING: usize = 10_000;

#[derive(Default, Serialize, Deserialize)]
pub struct Outbox {
    /// The last event that was read, by which another history is told from this one.
    pub head: Head,
    pub tracker: Tracker,
    /// In the order of the settings.
    pub queues: Vec<Queue>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Queue {
    receiver: Digest,
    /// Each with when it was made.
    pub notices: VecDeque<(Timestamp, Notice)>,
    skipped: u64,
    pub problem: Option<String>,
}

impl Outbox {
    /// A receiver whose URL was corrected gets what waits for the old one. Any other new one starts with nothing.
    pub fn keep_only(&mut self, receivers: &Receivers) {
        let is_known = |queue: &Queue| receivers.all.iter().any(|receiver| receiver.key == queue.receiver);
        let (mut known, gone): (Vec<_>, Vec<_>) = self.queues.drain(..).partition(is_known);
        let mut gone = gone.into_iter();
        for receiver in &receivers.all {
            let own = known.extract_if(.., |queue| queue.receiver == receiver.key).next();
            self.queues.push(own.unwrap_or_else(|| {
                let mut notices = gone.next().unwrap_or_default().notices;
                notices.retain(|(_, notice)| receiver.settings.wants(notice));
                Queue { receiver: receiver.key, notices, ..Queue::default() }
            }));
        }
        let dropped: usize = gone.map(|queue| queue.notices.len()).sum();
        if dropped > 0 {
            tracing::warn!(
                "dropped {} for receivers that the settings no longer have",
                counted(dropped, "notice")
            );
        }
    }

    pub fn add(&mut self, receivers: &Receivers, notice: Notice) {
        let notice = receivers.with_link(notice);
        for (queue, _) in
            self.queues.iter_mut().zip(&receivers.all).filter(|(_, it)| it.settings.wants(&notice))
        {
            queue.notices.push_back((Timestamp::now(), notice.clone()));
            if queue.notices.len() > MOST_WAITING {
                queue.skip();
            }
        }
    }

    pub fn progress(&self, receivers: &Receivers) -> NoticeProgress {
        let statuses = self.queues.iter().zip(&receivers.all).map(|(queue, receiver)| ReceiverStatus {
            name: receiver.name.clone(),
            waiting: queue.notices.len(),
            skipped: queue.skipped,
            problem: queue.problem.clone(),
        });
        NoticeProgress { through: self.tracker.through, receivers: statuses.collect() }
    }
}

impl Queue {
    /// Gives up on the oldest.
    pub fn skip(&mut self) {
        self.notices.pop_front();
        self.skipped += 1;
        metrics::count_skipped_notice();
    }
}
