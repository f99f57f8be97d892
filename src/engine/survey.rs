//! Looks for users of superseded copies for as long as the planner needs to know, and logs only new answers.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::time::Duration;

use super::{Engine, Message};
use crate::error::Result;
use crate::model::references::referents;
use crate::model::{Draft, Fact, ResourceId};
use crate::plan::copies_to_survey;

/// Somebody is waiting for this deletion.
const WITHDRAWN_SURVEY_INTERVAL: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Surveys {
    /// With the names that each is about.
    running: HashMap<ResourceId, Vec<String>>,
    /// At most one timer runs for each resource and interval.
    timers: HashSet<(ResourceId, Duration)>,
}

impl Surveys {
    pub fn is_running(&self, id: &ResourceId) -> bool {
        self.running.contains_key(id)
    }

    pub fn is_idle(&self) -> bool {
        self.running.is_empty()
    }
}

impl Engine {
    pub(super) fn survey_due(&mut self, id: &ResourceId, interval: Duration) {
        self.surveys.timers.remove(&(id.clone(), interval));
        self.survey(id);
    }

    pub(super) fn survey(&mut self, id: &ResourceId) {
        let names =
            self.state().managed(id).map(|resource| copies_to_survey(id, resource)).unwrap_or_default();
        if names.is_empty() || self.surveys.is_running(id) || self.stop_by.is_some() {
            return;
        }
        let Some(target) = self.target(&id.target) else { return };
        self.surveys.running.insert(id.clone(), names);
        let (in_use, id) = (target.names_in_use(id), id.clone());
        self.send_when_ready(async move { Message::Surveyed(id, in_use.await) });
    }

    /// A folder can't be searched, and a referrer that is paused or held there has not been repointed.
    fn names_in_recorded_use(&self, id: &ResourceId) -> impl Iterator<Item = String> {
        let referrers = self.planner.graph().dependents(id);
        let live = referrers.filter_map(|(other, _)| Some((other, self.state().managed(other)?.object()?)));
        let named = live.flat_map(|(other, live)| referents(other, &live.document.value()));
        named.filter(|to| *to == id.named(&to.name)).map(|to| to.name.clone())
    }

    pub(super) fn surveyed(&mut self, id: &ResourceId, in_use: Result<BTreeSet<String>>) {
        let Some(mut unused) = self.surveys.running.remove(id) else { return };
        let Some(resource) = self.state().managed(id) else { return };
        let interval = if resource.withdrawal.is_some() {
            WITHDRAWN_SURVEY_INTERVAL
        } else {
            self.settings.survey_interval
        };
        if unused != copies_to_survey(id, resource) {
            return self.survey(id);
        }
        match in_use {
            Ok(mut in_use) => {
                in_use.extend(self.names_in_recorded_use(id));
                unused.retain(|name| !in_use.contains(name));
                if resource.unused.as_ref().map_or(&[][..], |(_, known)| known) != unused {
                    self.record(Draft::about(id, Fact::Surveyed { unused }));
                }
            }
            Err(error) => tracing::warn!("{error}"),
        }
        if self.surveys.timers.insert((id.clone(), interval)) {
            self.send_after(interval, Message::SurveyDue(id.clone(), interval));
        }
    }
}
