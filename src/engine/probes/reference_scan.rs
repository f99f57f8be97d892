//! Looks for users of superseded copies for as long as the planner needs to know, and logs only new answers.
//!
//! Scans that start together share their listings. So they have one timer, and wait for their namespace's writes.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::time::Duration;

use wherefore_core::plan::copies_to_scan;
use wherefore_core::state::State;
use wherefore_model::{CopyUser, Event, EventKind, NewEvent, ResourceId, Result, Skip};

use crate::dispatcher::Dispatcher;
use crate::ledger::Ledger;
use crate::message::{Effect, Timer};

/// Somebody is waiting for this deletion.
const WITHDRAWN_INTERVAL: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct ReferenceScans {
    interval: Duration,
    queued: BTreeSet<ResourceId>,
    /// With the names that each is about.
    running: HashMap<ResourceId, Vec<String>>,
    /// Those that are repeated when the timer of each interval ends.
    timers: HashMap<Duration, BTreeSet<ResourceId>>,
    is_stopped: bool,
}

impl ReferenceScans {
    pub fn new(interval: Duration) -> Self {
        Self { interval, ..Self::default() }
    }

    pub fn is_running(&self, id: &ResourceId) -> bool {
        self.queued.contains(id) || self.running.contains_key(id)
    }

    pub fn is_idle(&self) -> bool {
        self.queued.is_empty() && self.running.is_empty()
    }

    pub fn stop(&mut self) {
        self.is_stopped = true;
        self.queued.clear();
    }

    pub fn follow(&mut self, state: &State, event: &Event) {
        if let (EventKind::Skipped(Skip::InSync | Skip::MaybeInUse), Some(id)) =
            (&event.kind, &event.resource)
        {
            self.queue(state, id);
        }
    }

    pub fn timer_due(&mut self, state: &State, interval: Duration) {
        self.timers.remove(&interval).iter().flatten().for_each(|id| self.queue(state, id));
    }

    /// Unless the planner needs no scan, or one is running.
    pub fn queue(&mut self, state: &State, id: &ResourceId) {
        if !self.is_stopped && !names_to_scan(state, id).is_empty() && !self.running.contains_key(id) {
            self.queued.insert(id.clone());
        }
    }

    pub fn take_due(&mut self, state: &State, dispatcher: &Dispatcher) -> Vec<Effect> {
        if self.queued.is_empty() {
            return Vec::new();
        }
        let mut busy = HashSet::<_>::from_iter(
            dispatcher.written().map(|id| (id.target.as_str(), id.namespace.as_str())),
        );
        busy.retain(|(target, _)| state.is_cluster(target));
        let mut effects = Vec::new();
        for id in
            self.queued.extract_if(.., |id| !busy.contains(&(id.target.as_str(), id.namespace.as_str())))
        {
            let names = names_to_scan(state, &id);
            if !names.is_empty() {
                self.running.insert(id.clone(), names.clone());
                effects.push(Effect::ScanReferences(id, names));
            }
        }
        effects
    }

    pub fn finish(
        &mut self,
        ledger: &mut Ledger,
        id: &ResourceId,
        users: Result<Vec<CopyUser>>,
    ) -> Option<Effect> {
        let names = self.running.remove(id)?;
        if names != names_to_scan(ledger.state(), id) {
            self.queue(ledger.state(), id);
            return None;
        }
        match users {
            Ok(users) => record_if_new(ledger, id, names, users),
            Err(error) => tracing::warn!("{error}"),
        }
        let resource = ledger.state().managed(id)?;
        let is_awaited = resource.desired.withdrawal.is_some() && !resource.is_kept_for_others();
        let interval = if is_awaited { WITHDRAWN_INTERVAL } else { self.interval };
        let needs_timer = !self.timers.contains_key(&interval);
        self.timers.entry(interval).or_default().insert(id.clone());
        needs_timer.then_some(Effect::StartTimer(interval, Timer::ReferenceScans(interval)))
    }
}

fn names_to_scan(state: &State, id: &ResourceId) -> Vec<String> {
    state.managed(id).map(|resource| copies_to_scan(id, resource)).unwrap_or_default()
}

fn record_if_new(ledger: &mut Ledger, id: &ResourceId, mut unused: Vec<String>, mut users: Vec<CopyUser>) {
    let planner = ledger.planner();
    let Some(resource) = planner.state().managed(id) else { return };
    let found = users.iter().map(|user| user.copy.clone());
    let in_use = BTreeSet::from_iter(found.chain(planner.names_in_recorded_use(id)));
    unused.retain(|name| !in_use.contains(name));
    users.retain(|user| !planner.is_repointed(&user.object, id));
    users.sort();
    let known = resource.rename.unused.as_ref().map_or(&[][..], |(_, known)| known);
    if known != unused || resource.users_of_copies() != users {
        ledger.record(NewEvent::about(id, EventKind::ReferencesScanned { unused, users }));
    }
}
