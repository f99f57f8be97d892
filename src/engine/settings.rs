//! What an operator can tune in a daemon. A command that runs the engine itself uses the defaults.

use std::time::Duration;

use crate::target::aws::Intervals;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Settings {
    /// For each target, so that one that hangs holds up no other.
    pub requests_at_once: usize,
    /// How often to read stacks.
    pub poll_interval: Duration,
    /// How often to detect drift in stacks, and to recheck what admission rewrote. `None` for never.
    pub drift_interval: Option<Duration>,
    /// How often to look whether a superseded copy is still in use.
    pub survey_interval: Duration,
    pub longest_backoff: Duration,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            requests_at_once: 48,
            poll_interval: Intervals::default().poll,
            drift_interval: None,
            survey_interval: Duration::from_secs(60),
            longest_backoff: Duration::from_secs(300),
        }
    }
}

impl Settings {
    pub(super) fn for_stacks(self) -> Intervals {
        Intervals { poll: self.poll_interval, drift_detection: self.drift_interval }
    }
}
