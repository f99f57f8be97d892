//! What an operator can tune in a daemon. A command that runs the engine itself uses the defaults.

use std::time::Duration;

use crate::target::aws::Intervals;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Settings {
    /// For each target, so that one that hangs holds up no other.
    pub requests_at_once: usize,
    pub stacks: Intervals,
    /// How often to look whether a superseded copy is still in use.
    pub survey_interval: Duration,
    pub longest_backoff: Duration,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            requests_at_once: 48,
            stacks: Intervals::default(),
            survey_interval: Duration::from_secs(60),
            longest_backoff: Duration::from_secs(300),
        }
    }
}
