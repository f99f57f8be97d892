//! Questions about the state and its history, with typed answers. They contact no target.

pub mod blame;
pub mod changes;
mod describe;
pub mod diff;
pub mod graph;
pub mod log;
mod moment;
mod remote;
mod selection;
mod standing;
pub mod status;
mod trace;
pub mod versions;
pub mod why;
mod write;

use std::borrow::Cow;

pub use describe::{command_word, condition_words, gap_words, summary};
pub use moment::{Moment, age};
pub use selection::Selection;
pub use standing::Standing;
pub use trace::{DETAILS, trace};

use crate::error::Result;
use crate::projection::{State, Store};

#[derive(Clone, Copy)]
pub struct View<'a> {
    pub store: &'a Store,
    pub state: &'a State,
}

impl View<'_> {
    /// Answers `question` as it would have been answered then, or now.
    pub fn at<T>(self, moment: Option<Moment>, question: impl FnOnce(View) -> Result<T>) -> Result<T> {
        let state = match moment.map(|moment| moment.seq(self.store)).transpose()? {
            Some(seq) if seq != self.state.seq => Cow::Owned(self.store.state_at(seq)?),
            _ => Cow::Borrowed(self.state),
        };
        question(View { store: self.store, state: &state })
    }
}
