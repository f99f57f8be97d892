//! The planner: from the state to decisions. It has no I/O and no clock, so history can be decided again.

mod converge;
mod equivalence;
mod graph;
mod order;
mod removal;
mod replace;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use jiff::Timestamp;

pub use graph::{Graph, Link, declared_cycle};
pub use removal::copies_to_survey;

use crate::model::{Draft, Event, Fact, ResourceId, Seq, Skip};
use crate::projection::{Desired, Resource, State};

/// Raised whenever the same state could be decided differently.
pub const REVISION: u32 = 1;

/// The state, with what the planner needs in order to revisit only what an event can affect.
#[derive(Clone)]
pub struct Planner {
    state: State,
    graph: Graph,
    dirty: BTreeSet<ResourceId>,
    /// In a preview, what has only been pretended to be written counts as healthy.
    assumed_healthy: BTreeSet<ResourceId>,
}

impl Planner {
    pub fn new(state: State) -> Self {
        Self { graph: Graph::of(&state), state, dirty: BTreeSet::new(), assumed_healthy: BTreeSet::new() }
    }

    pub fn state(&self) -> &State {
        &self.state
    }

    pub fn graph(&self) -> &Graph {
        &self.graph
    }

    pub fn assume_healthy(&mut self, id: &ResourceId) {
        self.assumed_healthy.insert(id.clone());
    }

    pub fn is_assumed(&self, id: &ResourceId) -> bool {
        self.assumed_healthy.contains(id)
    }

    pub fn record(&mut self, draft: Draft, now: Timestamp) -> Event {
        let event = self.state.record(draft, now);
        if let Some(id) = &event.resource {
            self.touch(id);
            if self.graph.follow(&self.state, &event) {
                self.touch(id);
            }
        }
        event
    }

    /// Has a resource and its neighbours looked at in the next pass.
    pub fn touch(&mut self, id: &ResourceId) {
        let neighbours = self.graph.dependencies(id).chain(self.graph.dependents(id)).map(|(other, _)| other);
        self.dirty.extend(neighbours.chain([id]).cloned());
    }

    /// Decides for what has been touched, dependencies first, and records each decision before making the next.
    /// A resource is left alone unless `may_decide` holds for it and `is_current` for all that its decision reads.
    pub fn pass(
        &mut self,
        now: Timestamp,
        may_decide: impl Fn(&ResourceId) -> bool,
        is_current: impl Fn(&ResourceId) -> bool,
    ) -> Vec<Event> {
        let mut events = Vec::new();
        while !self.dirty.is_empty() {
            let order = self.graph.dependencies_first(&self.dirty);
            for id in &order {
                if !self.dirty.remove(id) || !may_decide(id) {
                    continue;
                }
                let Some(case) = self.case(id).filter(|case| case.inputs().iter().all(|id| is_current(id)))
                else {
                    continue;
                };
                if let Some(draft) = case.decide() {
                    if events.is_empty() {
                        let pass = Fact::Pass { revision: REVISION, seen: self.state.seq };
                        events.push(self.record(Draft::new(pass), now));
                    }
                    events.push(self.record(draft, now));
                }
            }
        }
        events
    }

    fn case<'a>(&'a self, id: &'a ResourceId) -> Option<Case<'a>> {
        let resource = self.state.resources.get(id)?;
        let desired = resource.desired.as_deref()?;
        Some(Case { planner: self, state: &self.state, graph: &self.graph, id, resource, desired })
    }

    /// Whether the resource's live state matters: it is managed, or something declares that it depends on it.
    pub fn needs_watching(&self, id: &ResourceId) -> bool {
        self.state.managed(id).is_some() || self.graph.dependents(id).any(|(_, link)| link == Link::Declared)
    }

    /// The resources whose live state the decision for this one reads.
    pub fn inputs(&self, id: &ResourceId) -> Vec<ResourceId> {
        self.case(id).map(|case| case.inputs().into_iter().cloned().collect()).unwrap_or_default()
    }
}

/// One managed resource, up for decision.
#[derive(Clone, Copy)]
struct Case<'a> {
    planner: &'a Planner,
    state: &'a State,
    graph: &'a Graph,
    id: &'a ResourceId,
    resource: &'a Resource,
    desired: &'a Desired,
}

impl<'a> Case<'a> {
    fn inputs(&self) -> Vec<&'a ResourceId> {
        let mut inputs = vec![self.id];
        if self.resource.withdrawal.is_none() {
            let matters = |(id, link): &(&ResourceId, Link)| {
                *link == Link::Declared || self.state.managed(id).is_some()
            };
            inputs.extend(self.graph.dependencies(self.id).filter(matters).map(|(id, _)| id));
            if self.may_follow() {
                inputs.extend(self.referrers().map(|(id, _)| id));
            }
        }
        inputs
    }

    /// The next event about this resource, if there is anything new to say.
    fn decide(&self) -> Option<Draft> {
        let draft = match (self.resource.paused, self.resource.withdrawal) {
            _ if self.resource.pending.is_some() => return None,
            (Some(pause), _) => self.skip(Skip::Paused, [pause]),
            (None, Some(withdrawal)) => self.remove(withdrawal)?,
            (None, None) => self.converge()?,
        };
        match &draft.fact {
            Fact::Skipped(skip) if self.resource.skip() == Some(skip) => None,
            _ => Some(draft),
        }
    }

    fn skip(&self, skip: Skip, causes: impl IntoIterator<Item = Seq>) -> Draft {
        Draft::about(self.id, Fact::Skipped(skip)).because(causes)
    }

    fn name(&self) -> &'a str {
        self.resource.current_name(self.id)
    }
}
