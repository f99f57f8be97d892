//! When something reached us from a target.

use jiff::Timestamp;
use wherefore_model::provider::Observation;

/// An observation with the time at which it reached us, which may be well before it is recorded.
#[derive(Debug)]
pub struct Arrival {
    pub observation: Observation,
    pub time: Timestamp,
}
