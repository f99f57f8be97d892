//! Asks a cluster about the objects around one of ours, just before a decision that rests on the answer.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::time::Duration;

use wherefore_core::plan::Planner;
use wherefore_model::{Event, EventKind, Related, ResourceId, Result, Scan, ScanRequest, Skip};

use crate::ledger::Ledger;
use crate::message::{Effect, Timer};

#[derive(Default)]
pub struct Scans {
    interval: Duration,
    running: HashMap<ResourceId, BTreeSet<Scan>>,
    /// The answers that no decision has used yet.
    fresh: HashSet<(ResourceId, Scan)>,
    /// Those observed anew while a scan for their autoscalers ran.
    changed_during_scan: HashSet<ResourceId>,
    /// Those to repeat. They have one timer, so that they share their listings.
    repeated: BTreeSet<ResourceId>,
    is_stopped: bool,
}

impl Scans {
    pub fn new(interval: Duration) -> Self {
        Self { interval, ..Self::default() }
    }

    pub fn is_running(&self, id: &ResourceId) -> bool {
        self.running.contains_key(id)
    }

    pub fn is_idle(&self) -> bool {
        self.running.is_empty()
    }

    pub fn stop(&mut self) {
        self.is_stopped = true;
    }

    pub fn is_fresh(&self, id: &ResourceId, scan: Scan) -> bool {
        self.fresh.contains(&(id.clone(), scan))
    }

    /// To be called after the planner has run, with the scans that it lacked.
    pub fn after_pass(&mut self, planner: &Planner, lacked: Vec<(ResourceId, Scan)>) -> Vec<Effect> {
        let effects = lacked.iter().filter_map(|(id, scan)| self.start(planner, id, *scan)).collect();
        self.fresh.retain(|(id, _)| self.running.contains_key(id));
        effects
    }

    pub fn follow(&mut self, planner: &Planner, event: &Event) -> Vec<Effect> {
        let Some(id) = &event.resource else { return Vec::new() };
        let was_edited = || {
            planner
                .state()
                .managed(id)
                .is_some_and(|resource| resource.observed.last_change == Some(event.seq))
        };
        if matches!(event.kind, EventKind::Observed { .. }) {
            if self.running.get(id).is_some_and(|scans| scans.contains(&Scan::Autoscalers)) {
                self.changed_during_scan.insert(id.clone());
            }
            // It may also come between the answer and the decision.
            self.fresh.remove(&(id.clone(), Scan::Autoscalers));
        }
        match event.kind {
            EventKind::Skipped(Skip::InSync) if planner.scans_to_repeat(id).contains(&Scan::Users) => {
                Vec::from_iter(self.start(planner, id, Scan::Users))
            }
            EventKind::Observed { .. } if was_edited() => self.repeat(planner, id),
            EventKind::Skipped(Skip::Gone) if planner.may_end_autoscaling(id) => {
                let scanned = Vec::from_iter(
                    self.repeated.iter().filter(|other| other.namespace == id.namespace).cloned(),
                );
                scanned.iter().flat_map(|other| self.repeat(planner, other)).collect()
            }
            _ => Vec::new(),
        }
    }

    /// Asks again what may have changed with no event of ours.
    pub fn repeat(&mut self, planner: &Planner, id: &ResourceId) -> Vec<Effect> {
        planner.scans_to_repeat(id).into_iter().filter_map(|scan| self.start(planner, id, scan)).collect()
    }

    pub fn timer_due(&mut self, planner: &Planner) -> Vec<Effect> {
        std::mem::take(&mut self.repeated).iter().flat_map(|id| self.repeat(planner, id)).collect()
    }

    fn start(&mut self, planner: &Planner, id: &ResourceId, scan: Scan) -> Option<Effect> {
        let request = planner.scan_request(id, scan)?;
        let is_new = !self.is_stopped && self.running.entry(id.clone()).or_default().insert(scan);
        is_new.then(|| Effect::Scan(id.clone(), request))
    }

    pub fn finish(
        &mut self,
        ledger: &mut Ledger,
        id: &ResourceId,
        request: &ScanRequest,
        answer: Result<Vec<Related>>,
    ) -> Option<Effect> {
        let scan = request.scan;
        if self.running.get_mut(id).is_some_and(|scans| scans.remove(&scan) && scans.is_empty()) {
            self.running.remove(id);
        }
        ledger.mark_dirty_alone(id);
        // The change may be the work of an autoscaler that is younger than the answer.
        let is_outdated = scan == Scan::Autoscalers
            && self.changed_during_scan.remove(id)
            && answer.as_ref().is_ok_and(Vec::is_empty);
        if is_outdated || ledger.planner().scan_request(id, scan).as_ref() != Some(request) {
            return self.start(ledger.planner(), id, scan);
        }
        self.fresh.insert((id.clone(), scan));
        if let Some(new_event) = ledger.planner().scan_event(id, scan, answer) {
            ledger.record(new_event);
        }
        let is_repeated = ledger.state().managed(id)?.scan(scan).is_some() || scan == Scan::Users;
        let needs_timer = is_repeated && self.repeated.insert(id.clone()) && self.repeated.len() == 1;
        needs_timer.then_some(Effect::StartTimer(self.interval, Timer::Scans))
    }
}
