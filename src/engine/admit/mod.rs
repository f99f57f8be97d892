//! Turns a command into the events that record it, or refuses it whole.

mod activate;
mod apply;
mod guards;
mod resources;
mod rollback;

pub use activate::activate;
pub use apply::apply;
pub use resources::for_resources;
pub use rollback::rollback;

use super::request::ActionReport;
use crate::model::{Draft, Fact, Location, ResourceId};
use crate::projection::{Resource, State};

#[derive(Default)]
pub struct Admitted {
    /// Each is caused by the command's own event, which goes before them.
    pub drafts: Vec<Draft>,
    /// What the command waits for.
    pub awaited: Vec<ResourceId>,
    /// What is settled already.
    pub reports: Vec<ActionReport>,
}

impl Admitted {
    /// The target's name. A context can come to mean another cluster, which is then another target.
    pub fn target(&mut self, state: &State, location: &Location) -> String {
        let name = state.target_at(location).cloned().unwrap_or_else(|| {
            let mut names =
                [location.to_string()].into_iter().chain((2..).map(|count| format!("{location}#{count}")));
            names.find(|name| !state.targets.contains_key(name)).unwrap_or_default()
        });
        let draft = Draft::new(Fact::Target { name: name.clone(), location: location.clone() });
        if state.targets.get(&name) != Some(location) && !self.drafts.contains(&draft) {
            self.drafts.push(draft);
        }
        name
    }

    fn skip(&mut self, id: &ResourceId, reason: &str, message: impl Into<String>) {
        self.reports.push(ActionReport::new(id, "skip", reason, message));
    }

    fn withdraw(&mut self, id: &ResourceId, resource: &Resource, allow_cascade: bool) {
        let asked_before = resource.withdrawal.is_some_and(|earlier| earlier.allow_cascade || !allow_cascade);
        if !asked_before || resource.failure.is_some() {
            self.drafts.push(Draft::about(id, Fact::Withdrawn { allow_cascade, adopt: false }));
        }
        self.awaited.push(id.clone());
    }
}
