//! When a watch lists, resumes or gives up. It makes no request, and reads no clock.

use std::time::{Duration, Instant};

use wherefore_model::provider::backoff;
use wherefore_model::{FailureReason, ProviderError};

use crate::errors::{is_beyond_limit, is_conversion_failure, is_unreachable, may_pass};
use crate::retry::RETRY_PERIOD;

/// The server is asked to end each watch request after this.
pub const WATCH_TIMEOUT: Duration = Duration::from_secs(30);
/// How often to ask again after a denial, or for a kind that is not served.
pub const SLOW_POLL: Duration = Duration::from_secs(10);
const LONGEST_BACKOFF: Duration = Duration::from_secs(3);
/// After failing for this long a watch lists, and if that fails too, its objects are unreadable.
const LONGEST_OUTAGE: Duration = Duration::from_secs(10);
/// Someone may be waiting for the first listing, so its failure is reported sooner: as for any read if it may pass,
/// and otherwise after this many attempts.
const FIRST_LIST_ATTEMPTS: u32 = 3;
/// Bookmarks are not promised, so a few empty watch requests in a row prove no fault.
const MOST_SILENT_REQUESTS: u32 = 10;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum WatchStep {
    /// Read everything, since there is no version to resume from.
    #[default]
    List,
    /// Follow the changes after the last version.
    Watch,
    /// Ask for the server's version before resuming. A server that was restored from a backup does not refuse
    /// a watch from a version that it has not reached: it waits for that version, and sends nothing.
    CheckVersion,
}

#[derive(Default)]
pub struct WatchState {
    step: WatchStep,
    /// Every change up to this resource version has been reported.
    version: String,
    has_listed: bool,
    /// The kind was found to be gone, and has not been served since.
    is_gone: bool,
    /// Since a watch request last worked.
    failures: u32,
    failing_since: Option<Instant>,
    /// Whether the open watch request has delivered anything.
    has_delivered: bool,
    /// Watch requests in a row that delivered nothing, though the server's version moved on.
    silent_requests: u32,
}

/// What to do about a failure.
#[derive(Debug)]
pub struct Recovery {
    pub is_unreadable: bool,
    pub delay: Duration,
}

impl WatchState {
    pub fn step(&self) -> WatchStep {
        self.step
    }

    pub fn version(&self) -> &str {
        &self.version
    }

    pub fn list_again(&mut self) {
        self.step = WatchStep::List;
    }

    pub fn listed(&mut self, version: String) {
        *self = Self {
            step: WatchStep::Watch,
            version,
            has_listed: true,
            failures: self.failures,
            ..Self::default()
        };
    }

    pub fn is_gone(&self) -> bool {
        self.is_gone
    }

    /// The server has said that it has no such kind, nor any object of it.
    pub fn not_served(&mut self) {
        *self = Self { has_listed: true, is_gone: true, ..Self::default() };
    }

    pub fn served(&mut self) {
        self.is_gone = false;
    }

    /// The objects were read one by one, which gives no version to watch from. Returns when to read them again.
    pub fn polled(&mut self) -> Duration {
        *self = Self { has_listed: true, failures: self.failures.saturating_add(1), ..Self::default() };
        backoff(self.failures, SLOW_POLL)
    }

    /// The failure that comes next was waited for since then.
    pub fn waited_since(&mut self, started: Instant) {
        self.failing_since.get_or_insert(started);
    }

    pub fn opened(&mut self) {
        self.has_delivered = false;
    }

    /// An event or a bookmark has arrived.
    pub fn delivered(&mut self, version: &str) {
        // Something that only repeats an event and hangs up must not escape the backoff.
        if !version.is_empty() && version != self.version {
            version.clone_into(&mut self.version);
            self.forget_failures();
        }
        (self.has_delivered, self.silent_requests) = (true, 0);
    }

    /// A watch request was accepted, and has been closed by the other side after this long.
    pub fn closed_after(&mut self, duration: Duration) {
        if duration > LONGEST_BACKOFF {
            self.forget_failures();
        }
    }

    /// The server has ended the watch request when it was asked to. Returns whether that had delivered anything.
    pub fn timed_out(&mut self) -> bool {
        if !self.has_delivered {
            self.silent_requests += 1;
            self.step = WatchStep::CheckVersion;
        }
        self.has_delivered
    }

    /// Returns whether the server has had no change since the last version.
    pub fn checked(&mut self, server_version: &str) -> bool {
        let is_up_to_date = !self.version.is_empty() && server_version == self.version;
        if is_up_to_date {
            self.silent_requests = 0;
        }
        let was_restored = matches!(
            (server_version.parse::<u64>(), self.version.parse::<u64>()),
            (Ok(server), Ok(ours)) if server < ours
        );
        let can_resume =
            !was_restored && !self.version.is_empty() && self.silent_requests < MOST_SILENT_REQUESTS;
        self.step = if can_resume { WatchStep::Watch } else { WatchStep::List };
        is_up_to_date
    }

    pub fn failed(&mut self, error: &ProviderError, now: Instant) -> Recovery {
        self.failures = self.failures.saturating_add(1);
        // Asking again at once would cost as much again, for the same answer.
        if is_beyond_limit(error) {
            return Recovery { is_unreadable: true, delay: SLOW_POLL };
        }
        let failing_for = now - *self.failing_since.get_or_insert(now);
        let is_outage = match (self.has_listed, may_pass(error)) {
            (true, _) => failing_for >= LONGEST_OUTAGE,
            (false, true) => failing_for >= RETRY_PERIOD,
            (false, false) => self.failures >= FIRST_LIST_ATTEMPTS,
        };
        let was_listing = self.step == WatchStep::List;
        self.step = if was_listing || is_outage || !can_resume_after(error) {
            WatchStep::List
        } else {
            WatchStep::CheckVersion
        };
        let is_lasting = error.is_forbidden() || error.reason == Some(FailureReason::NotServed);
        Recovery {
            is_unreadable: is_outage && (was_listing || is_unreachable(error)),
            delay: backoff(self.failures, if is_lasting { SLOW_POLL } else { LONGEST_BACKOFF }),
        }
    }

    fn forget_failures(&mut self) {
        (self.failures, self.failing_since) = (0, None);
    }
}

/// Not if we may not watch (403, 405), the kind has gone (404), the version is too old (410) or too new,
/// or an object cannot be converted.
fn can_resume_after(error: &ProviderError) -> bool {
    !matches!(error.code, Some(403..=405 | 410))
        && !error.message.contains("Too large resource version")
        && !is_conversion_failure(error)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::errors::{transient, unreachable};

    fn watching_from(version: &str) -> WatchState {
        let mut state = WatchState::default();
        state.listed(version.into());
        state
    }

    fn lost() -> ProviderError {
        transient("connection reset")
    }

    fn answered(code: u16, message: &str) -> ProviderError {
        ProviderError { code: Some(code), ..transient(message) }
    }

    #[test]
    fn a_lost_connection_resumes_from_the_last_version_delivered() {
        let mut state = watching_from("10");
        state.delivered("12");
        state.delivered("");
        for error in [lost(), answered(429, ""), answered(503, ""), answered(401, "")] {
            assert!(!state.failed(&error, Instant::now()).is_unreadable);
            assert_eq!(state.step(), WatchStep::CheckVersion);
        }
        assert!(!state.checked("100"));
        assert_eq!((state.step(), state.version()), (WatchStep::Watch, "12"));
    }

    #[test]
    fn a_watch_that_cannot_resume_lists() {
        let too_new = answered(504, "Timeout: Too large resource version: 10, current: 7");
        for error in [answered(410, ""), answered(403, ""), answered(404, ""), answered(405, ""), too_new] {
            let mut state = watching_from("10");
            state.failed(&error, Instant::now());
            assert_eq!(state.step(), WatchStep::List, "{error:?}");
        }
    }

    #[test]
    fn a_server_that_is_behind_us_was_restored() {
        for (ours, servers, step) in [
            ("10", "9", WatchStep::List),
            ("10", "10", WatchStep::Watch),
            ("b", "a", WatchStep::Watch),
            ("", "", WatchStep::List),
        ] {
            let mut state = watching_from(ours);
            state.failed(&lost(), Instant::now());
            state.checked(servers);
            assert_eq!(state.step(), step, "{ours} and {servers}");
        }
    }

    #[test]
    fn an_outage_is_unreadable_once_a_listing_has_failed_too() {
        let (mut state, start) = (watching_from("10"), Instant::now());
        let mut fail_after = |duration| (state.failed(&lost(), start + duration).is_unreadable, state.step());
        assert_eq!(fail_after(Duration::ZERO), (false, WatchStep::CheckVersion));
        assert_eq!(fail_after(LONGEST_OUTAGE / 2), (false, WatchStep::CheckVersion));
        assert_eq!(fail_after(LONGEST_OUTAGE), (false, WatchStep::List));
        assert_eq!(fail_after(LONGEST_OUTAGE), (true, WatchStep::List));
        state.listed("20".into());
        assert!(!state.failed(&lost(), start + LONGEST_OUTAGE * 2).is_unreadable);
        assert_eq!(state.step(), WatchStep::CheckVersion);
    }

    #[test]
    fn a_first_listing_that_keeps_failing_is_reported_soon() {
        let (mut state, now) = (WatchState::default(), Instant::now());
        assert_eq!(
            [(); 3].map(|()| state.failed(&answered(403, ""), now).is_unreadable),
            [false, false, true]
        );
        let mut state = WatchState::default();
        assert_eq!([(); 3].map(|()| state.failed(&lost(), now).is_unreadable), [false; 3]);
        assert!(state.failed(&lost(), now + RETRY_PERIOD).is_unreadable);
    }

    #[test]
    fn a_cluster_that_is_out_of_reach_needs_no_listing_to_show_it() {
        let (mut state, start) = (watching_from("10"), Instant::now());
        state.waited_since(start);
        assert!(state.failed(&unreachable("timed out"), start + LONGEST_OUTAGE).is_unreadable);
        assert_eq!(state.step(), WatchStep::List);
    }

    #[test]
    fn an_event_that_is_repeated_does_not_end_the_backoff() {
        let mut state = watching_from("10");
        let delays = [(); 10].map(|()| {
            state.delivered("11");
            state.failed(&lost(), Instant::now()).delay
        });
        assert!(delays[9] > LONGEST_BACKOFF / 2);
    }

    #[test]
    fn cuts_with_a_working_watch_between_them_are_no_outage() {
        let (mut state, start) = (watching_from("10"), Instant::now());
        for cut in 0..5 {
            state.closed_after(LONGEST_OUTAGE);
            state.failed(&lost(), start + LONGEST_OUTAGE * cut);
            state.checked("11");
            assert_eq!(state.step(), WatchStep::Watch);
        }
    }

    #[test]
    fn watch_requests_that_keep_hanging_give_way_to_a_listing() {
        let (mut state, start) = (watching_from("10"), Instant::now());
        state.failed(&lost(), start);
        state.checked("11");
        assert!(!state.failed(&lost(), start + WATCH_TIMEOUT).is_unreadable);
        assert_eq!(state.step(), WatchStep::List);
    }

    #[test]
    fn silence_counts_as_watched_only_if_the_server_has_not_moved_on() {
        let mut state = watching_from("10");
        for _ in 0..2 * MOST_SILENT_REQUESTS {
            assert!(!state.timed_out());
            assert_eq!(state.step(), WatchStep::CheckVersion);
            assert!(state.checked("10"));
        }
        for _ in 0..MOST_SILENT_REQUESTS {
            assert_eq!(state.step(), WatchStep::Watch);
            assert!(!state.timed_out() && !state.checked("11"));
        }
        assert_eq!(state.step(), WatchStep::List);
    }

    #[test]
    fn a_watch_request_that_delivered_is_renewed_without_a_check() {
        let mut state = watching_from("10");
        state.delivered("11");
        assert!(state.timed_out());
        assert_eq!(state.step(), WatchStep::Watch);
        state.opened();
        assert!(!state.timed_out());
    }
}
