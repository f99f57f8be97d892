//! The engine's part, one step at a time and in a seeded order, so that a test can crash between any two.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde_json::Value;
use wherefore_model::{Action, Declaration, Document, EventKind, NewEvent, Outcome, ResourceId, Skip, Verb};

use super::objects::id;
use super::target::Target;
use crate::plan::{Planner, copies_to_scan};
use crate::state::{Resource, State};

/// Far more than any test needs. Reaching it means that the planner loops.
const MOST_STEPS: usize = 1000;

#[derive(Clone)]
enum Task {
    Observe(ResourceId),
    Send(ResourceId, Box<Action>, Value),
    Log(Box<NewEvent>),
}

#[derive(Clone)]
pub struct World {
    pub target: Target,
    planner: Planner,
    /// The requests not yet sent and the answers not yet logged. A crash loses them.
    under_way: Vec<Task>,
    /// What has been observed since the last crash.
    current: BTreeSet<ResourceId>,
    order: fastrand::Rng,
}

impl World {
    pub fn new(seed: u64) -> Self {
        Self {
            target: Target::default(),
            planner: Planner::new(State::default()),
            under_way: Vec::new(),
            current: BTreeSet::new(),
            order: fastrand::Rng::with_seed(seed),
        }
    }

    pub fn record(&mut self, new_event: NewEvent) {
        self.planner.record(new_event, Timestamp::UNIX_EPOCH);
    }

    pub fn declare(&mut self, object: &Value, depends_on: &[&Value]) {
        let depends_on = depends_on.iter().map(|other| id(other)).collect();
        let declaration = Declaration { set: "s".into(), depends_on, ..Declaration::default() };
        self.record(
            NewEvent::about(&id(object), EventKind::Declared(declaration)).with(Some(Document::new(object))),
        );
    }

    pub fn apply(&mut self, objects: &[Value]) -> Vec<String> {
        objects.iter().for_each(|object| self.declare(object, &[]));
        self.settle()
    }

    pub fn withdraw(&mut self, objects: &[Value], allow_cascade: bool) -> Vec<String> {
        for object in objects {
            self.record(NewEvent::about(&id(object), withdrawn(allow_cascade)));
        }
        self.settle()
    }

    pub fn resource(&self, object: &Value) -> &Resource {
        &self.planner.state().resources[&id(object)]
    }

    pub fn skip(&self, object: &Value) -> Option<Skip> {
        self.resource(object).skip().cloned()
    }

    /// Runs until nothing is left to do. Returns the target's changes since the last call.
    pub fn settle(&mut self) -> Vec<String> {
        assert!((0..MOST_STEPS).any(|_| !self.step()), "it never settles: {:?}", self.target.changes);
        std::mem::take(&mut self.target.changes)
    }

    /// Takes every step of the waves that is due at this time, and returns the target's changes.
    pub fn take_turns(&mut self, now: Timestamp) -> Vec<String> {
        let mut changes = self.settle();
        while let Some(step) = self.planner.next_turn_step(now, |_| true, |_| true) {
            self.planner.record(step, now);
            changes.extend(self.settle());
        }
        changes
    }

    pub fn state(&self) -> &State {
        self.planner.state()
    }

    /// Keeps only what the journal has.
    pub fn crash(&mut self) {
        self.planner = Planner::new(self.planner.state().clone());
        self.under_way.clear();
        self.current.clear();
    }

    /// Plans, then takes one of the possible steps. Returns whether there was any.
    pub fn step(&mut self) -> bool {
        self.plan();
        let mut steps = self.under_way.clone();
        steps.extend(self.reports());
        let Some(choice) = self.order.choice(0..steps.len()) else { return false };
        if choice < self.under_way.len() {
            self.under_way.remove(choice);
        }
        match steps.swap_remove(choice) {
            Task::Observe(id) => self.observe(&id),
            Task::Send(id, action, request) => {
                let (outcome, answer) = self.target.execute(&id, &action, request);
                let result = NewEvent::about(&id, EventKind::Finished(outcome))
                    .with(answer.as_ref().map(Document::new));
                self.under_way.push(Task::Log(result.into()));
            }
            Task::Log(new_event) => self.record(*new_event),
        }
        true
    }

    fn plan(&mut self) {
        for event in
            self.planner.pass(Timestamp::UNIX_EPOCH, |_| true, |id| self.current.contains(id), |_, _| true)
        {
            let (Some(id), EventKind::Decided(action)) = (event.resource, event.kind) else { continue };
            if !matches!(action.verb, Verb::Follow | Verb::Claim) {
                let declared =
                    &self.planner.state().resources[&id].desired.declared.as_ref().unwrap().document;
                let request = event.document.as_ref().unwrap_or(declared).value();
                self.under_way.push(Task::Send(id, action.into(), request));
            }
        }
    }

    /// What watches and reference scans could report now.
    fn reports(&self) -> Vec<Task> {
        let reports = self.planner.state().all_managed().filter_map(|(id, resource, _)| {
            if !self.current.contains(id)
                || (resource.attempt.pending.is_none() && self.observation(id).is_some())
            {
                return Some(Task::Observe(id.clone()));
            }
            let mut unused = copies_to_scan(id, resource);
            unused.retain(|name| !self.target.names_in_use(id).contains(name));
            let known = resource.rename.unused.as_ref().map(|(_, known)| known.clone()).unwrap_or_default();
            (!unused.is_empty() && unused != known).then(|| {
                Task::Log(
                    NewEvent::about(id, EventKind::ReferencesScanned { unused, users: Vec::new() }).into(),
                )
            })
        });
        reports.collect()
    }

    fn observation(&self, id: &ResourceId) -> Option<NewEvent> {
        let resource = &self.planner.state().resources[id];
        let name = resource.current_name(id);
        if self.target.unreadable.contains(name) {
            let kind = EventKind::Unreadable { reason: "forbidden".into() };
            return resource.observed.unreadable.is_none().then(|| NewEvent::about(id, kind));
        }
        let found = self.target.objects.get(&id.named(name)).map(Document::new);
        let has_changed = resource.observed.live.is_none()
            || resource.object().map(|live| &live.document) != found.as_ref();
        has_changed
            .then(|| NewEvent::about(id, EventKind::Observed { gap: None, appeared: false }).with(found))
    }

    fn observe(&mut self, id: &ResourceId) {
        if self.current.insert(id.clone()) {
            self.planner.mark_dirty(id);
            if self.planner.state().resources[id].attempt.pending.is_some() {
                self.record(NewEvent::about(id, EventKind::Finished(Outcome::Interrupted)));
            }
        }
        if let Some(observation) = self.observation(id) {
            self.record(observation);
        }
    }
}

pub fn withdrawn(allow_cascade: bool) -> EventKind {
    EventKind::Withdrawn { allow_cascade, adopt: false, pruned: false, part_of: Vec::new(), deletion: None }
}
