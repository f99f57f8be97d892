//! Folds events into state, composes, plans and masks. It has no I/O and no clock, so history can be decided again.

pub mod compose;
pub mod join_keys;
pub mod plan;
pub mod recording;
pub mod secrets;
pub mod set_rules;
pub mod state;
pub mod storage;
