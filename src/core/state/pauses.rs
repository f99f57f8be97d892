//! What a resource can be paused by.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use wherefore_model::{ALL_SETS, ResourceId, Seq};

use super::{Resource, State};
use crate::set_rules;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pause {
    pub scope: PauseScope,
    /// The pause, or the event that first showed the annotation.
    pub seq: Seq,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum PauseScope {
    Resource,
    Annotation,
    Set,
    All,
}

impl State {
    /// All that hold it, the narrowest first.
    pub fn pauses_of(&self, resource: &Resource) -> impl Iterator<Item = Pause> + use<> {
        let set = resource.desired.declared.as_ref().map(|desired| desired.declaration.set.as_str());
        let takes_annotation = |set| self.pauses_by_annotation(set);
        let pauses = [
            (PauseScope::Resource, resource.desired.paused),
            (PauseScope::Annotation, resource.observed.paused.filter(|_| set.is_some_and(takes_annotation))),
            (PauseScope::Set, set.and_then(|set| self.paused_sets.get(set).copied())),
            (PauseScope::All, set.and_then(|_| self.paused_sets.get(ALL_SETS).copied())),
        ];
        let counts = !self.ignores_pauses;
        pauses.into_iter().filter_map(move |(scope, seq)| Some(Pause { scope, seq: seq.filter(|_| counts)? }))
    }

    /// Whether the set's rules let the annotation pause a member.
    pub fn pauses_by_annotation(&self, set: &str) -> bool {
        set_rules::pauses_by_annotation(&self.rules_of(set))
    }

    pub fn pause_of(&self, resource: &Resource) -> Option<Pause> {
        self.pauses_of(resource).next()
    }

    pub fn is_paused(&self, id: &ResourceId) -> bool {
        self.resources.get(id).is_some_and(|resource| self.pause_of(resource).is_some())
    }

    /// To be called when the resource has changed.
    pub(super) fn note_if_set_is_paused(&mut self, id: &ResourceId) {
        if id.is_set() {
            match self.resources.get(id).and_then(|set| set.desired.paused) {
                Some(pause) => self.paused_sets.insert(id.name.clone(), pause),
                None => self.paused_sets.remove(&id.name),
            };
        }
    }
}
