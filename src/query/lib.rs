//! Questions about the state and its history, with typed answers. They contact no target.

pub mod activation;
pub mod activity;
pub mod authorship;
pub mod blame;
pub mod causes;
pub mod changes;
mod cluster_words;
pub mod clusters;
pub mod commits;
mod contested_condition;
pub mod deleted;
mod describe;
pub mod diff;
pub mod explanations;
pub mod graph;
pub mod head;
mod hints;
pub mod history;
pub mod log;
pub mod moment;
pub mod names;
mod notes;
pub mod notices;
pub mod object;
pub mod observed_kinds;
pub mod overview;
mod parts;
pub mod pause;
pub mod proposals;
mod recall;
mod recorded_write;
pub mod redacted;
mod remote;
mod repair;
mod resolver;
pub mod review;
pub mod search;
pub mod sets;
pub mod sources;
pub mod status;
mod sync_status;
#[cfg(test)]
mod tests;
mod timeline;
mod trace;
pub mod transition;
pub mod versions;
pub mod visibility;
pub mod why;
pub mod writers;

use std::borrow::Cow;

use wherefore_model::Moment;

pub use describe::{command_word, condition_words, eviction_words, gap_words, summary};
pub use hints::returned_hint;
pub use notes::ignored_delete_policy;
pub use parts::parts_of;
pub use recall::Recalled;
pub use repair::repair_words;
pub use resolver::{Resolver, Targets};
pub use sync_status::SyncStatus;
pub use trace::{DETAILS, trace};
pub use wherefore_core::secrets::without_credentials;

use wherefore_core::state::State;
use wherefore_core::storage::History;
use wherefore_model::{ResourceId, Result};

use self::visibility::Visibility;

#[derive(Clone, Copy)]
pub struct View<'a> {
    pub history: &'a dyn History,
    pub state: &'a State,
    /// Set if those two have only what one caller may see.
    visibility: Option<&'a Visibility<'a>>,
}

impl<'a> View<'a> {
    pub fn new(history: &'a dyn History, state: &'a State) -> Self {
        Self { history, state, visibility: None }
    }

    /// For an id that does not come from this view.
    pub fn shows(self, id: &ResourceId) -> bool {
        self.visibility.is_none_or(|visibility| visibility.shows(id))
    }

    /// With nothing hidden. What is read from it must be masked.
    fn whole(self) -> Self {
        self.visibility.map_or(self, |visibility| visibility.whole)
    }

    /// Answers `question` as it would have been answered then, or now.
    pub fn at<T>(self, moment: Option<Moment>, question: impl FnOnce(View) -> Result<T>) -> Result<T> {
        let state = match moment.map(|moment| crate::moment::seq(moment, self.history)).transpose()? {
            Some(seq) if seq != self.state.seq => Cow::Owned(self.history.state_at(seq)?),
            _ => Cow::Borrowed(self.state),
        };
        question(View { state: &state, ..self })
    }
}
