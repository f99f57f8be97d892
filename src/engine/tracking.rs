//! Keeps the right objects watched, and puts their sightings in order with our own writes.

use std::collections::{BTreeMap, HashMap};
use std::time::Instant;

use super::Engine;
use super::last_seen::LastSeen;
use crate::model::health::Health;
use crate::model::{Fact, Outcome, ResourceId, Skip};
use crate::projection::Resource;
use crate::target::{Interest, Sighting};

#[derive(Default)]
pub struct Tracking {
    /// By the resource's identity.
    tracked: HashMap<ResourceId, Tracked>,
    /// By target. They are started together, since each start costs a listing.
    to_watch: BTreeMap<String, Vec<Interest>>,
    pub last_seen: LastSeen,
}

struct Tracked {
    interest: Interest,
    /// It is seen through its collection, and has no watch of its own.
    is_member: bool,
    /// What the journal says of it has been confirmed or corrected in this run.
    current: bool,
    version: Option<u64>,
    /// When our last write was answered.
    written: Option<Instant>,
    /// A write has had no answer since, and may or may not have landed.
    in_doubt: bool,
    /// Sightings that came while an action was under way, and may be older or newer than its answer.
    held: Vec<Sighting>,
}

impl Tracked {
    fn new(interest: Interest, is_member: bool) -> Self {
        Self {
            interest,
            is_member,
            current: false,
            version: None,
            written: None,
            in_doubt: false,
            held: Vec::new(),
        }
    }
}

impl Tracking {
    /// Returns whether it is new.
    pub fn add_member(&mut self, id: &ResourceId) -> bool {
        let is_new = !self.tracked.contains_key(id);
        self.tracked.entry(id.clone()).or_insert_with(|| {
            Tracked::new(Interest { object: id.clone(), api_version: None, query: None }, true)
        });
        is_new
    }

    pub fn new(last_seen: LastSeen) -> Self {
        Self { last_seen, ..Self::default() }
    }

    pub fn is_current(&self, id: &ResourceId) -> bool {
        self.tracked.get(id).is_some_and(|tracked| tracked.current)
    }

    pub fn is_member(&self, id: &ResourceId) -> bool {
        self.tracked.get(id).is_some_and(|tracked| tracked.is_member)
    }

    pub fn all_current(&self) -> bool {
        self.tracked.values().all(|tracked| tracked.current)
    }
}

impl Engine {
    pub(super) fn track_after(&mut self, id: &ResourceId, fact: &Fact) {
        let resource = self.state().resources.get(id);
        let must_look_again =
            resource.is_some_and(|resource| resource.live.is_none() || resource.unreadable.is_some());
        let was_asked_meanwhile =
            resource.and_then(|resource| resource.failure.as_ref()?.lifted_by).is_some();
        // Read first, since tracking it afresh forgets that.
        let is_asked_in_doubt = matches!(fact, Fact::Declared(_) | Fact::Withdrawn { .. })
            && self.tracking.tracked.get(id).is_some_and(|tracked| tracked.in_doubt);
        let defined = resource
            .filter(|crd| crd.health() == Health::Healthy)
            .and_then(|crd| crd.desired.as_ref()?.defines.clone());
        if let Some((group, kind)) =
            defined.filter(|_| matches!(fact, Fact::Observed { .. } | Fact::Finished(Outcome::Applied)))
        {
            self.list_again(&id.target, &group, &kind);
        }
        match fact {
            Fact::Declared(_) | Fact::Withdrawn { .. } => {
                self.track(id, must_look_again);
                self.track_with_inputs(id);
            }
            Fact::Forgotten | Fact::Skipped(Skip::Gone | Skip::NotOurs) => self.track(id, true),
            Fact::Decided(_) | Fact::Finished(Outcome::Applied) => self.track(id, false),
            _ => {}
        }
        // A retry settles a write with no answer. A new wish could pass for met by what was seen before it.
        match fact {
            _ if is_asked_in_doubt => self.look_again(id),
            Fact::Finished(Outcome::Failed(fault)) if fault.is_inconclusive() => {
                self.tracking.tracked.entry(id.clone()).and_modify(|tracked| tracked.in_doubt = true);
                if was_asked_meanwhile {
                    self.look_again(id);
                }
            }
            _ => {}
        }
    }

    fn needs_watching(&self, id: &ResourceId) -> bool {
        self.planner.needs_watching(id) || self.bystander.collections.contains(id)
    }

    pub(super) fn track_with_inputs(&mut self, id: &ResourceId) {
        self.planner.inputs(id).iter().for_each(|input| self.track(input, false));
    }

    /// Watches the object that the resource now stands for, or none if it no longer matters.
    pub(super) fn track(&mut self, id: &ResourceId, afresh: bool) {
        let resource = self.state().resources.get(id);
        let interest = self.needs_watching(id).then(|| Interest {
            object: id.named(resource.map_or(&id.name, |resource| resource.current_name(id))),
            query: self.planner.query_of(id),
            api_version: resource.and_then(|resource| Some(resource.desired.as_ref()?.api_version.clone())),
        });
        let before = self
            .tracking
            .tracked
            .get(id)
            .filter(|tracked| !tracked.is_member)
            .map(|tracked| &tracked.interest);
        if before == interest.as_ref() && !afresh {
            return;
        }
        let earlier = self
            .tracking
            .tracked
            .remove(id)
            .filter(|earlier| !earlier.is_member && Some(&earlier.interest) != interest.as_ref());
        if let Some((earlier, target)) = earlier.zip(self.targets.get(&id.target)) {
            target.unwatch(&earlier.interest);
        }
        if let Some(interest) = interest {
            self.tracking.to_watch.entry(id.target.clone()).or_default().push(interest.clone());
            self.tracking.tracked.insert(id.clone(), Tracked::new(interest, false));
        } else if !id.is_collection() {
            self.list_again(&id.target, &id.group, &id.kind);
        }
    }

    pub(super) fn start_watches(&mut self) {
        for (name, interests) in std::mem::take(&mut self.tracking.to_watch) {
            if let Some(target) = self.target(&name) {
                target.watch(interests);
            }
        }
    }

    /// The target is now reached another way, so its watches start over.
    pub(super) fn reconnect(&mut self, target: &str) {
        if self.targets.remove(target).is_some() {
            let ids: Vec<_> =
                self.tracking.tracked.keys().filter(|id| id.target == target).cloned().collect();
            ids.iter().for_each(|id| self.track(id, true));
        }
    }

    /// Our own write is the newest word on the object, until a later version is seen.
    pub(super) fn note_written(&mut self, id: &ResourceId, version: Option<u64>) {
        if let Some(tracked) = self.tracking.tracked.get_mut(id) {
            (tracked.current, tracked.version, tracked.written) = (true, version, Some(self.host.instant()));
            tracked.in_doubt = false;
        }
    }

    /// After a write whose answer does not show the object, nothing is decided until a new listing has.
    pub(super) fn look_again(&mut self, id: &ResourceId) {
        if let Some(tracked) = self.tracking.tracked.get_mut(id) {
            (tracked.current, tracked.in_doubt, tracked.written) = (false, false, Some(self.host.instant()));
            self.tracking.to_watch.entry(id.target.clone()).or_default().push(tracked.interest.clone());
        }
    }

    /// The held sightings from before a write, and those from after it.
    pub(super) fn take_held(
        &mut self,
        id: &ResourceId,
        written: Option<u64>,
    ) -> (Vec<Sighting>, Vec<Sighting>) {
        let held = self.tracking.tracked.get_mut(id).map(|tracked| std::mem::take(&mut tracked.held));
        held.unwrap_or_default()
            .into_iter()
            .partition(|sighting| sighting.version.is_some() && sighting.version < written)
    }

    pub(super) fn sighted(&mut self, sighting: Sighting) {
        let id = self.state().identify(&sighting.object).clone();
        if !self.needs_watching(&id) {
            return self.track(&id, false);
        }
        if let Some(sighting) = if id.is_collection() { self.take_members(sighting) } else { Some(sighting) }
        {
            self.route(&id, sighting);
        }
    }

    pub(super) fn route(&mut self, id: &ResourceId, sighting: Sighting) {
        let tracked =
            self.tracking.tracked.get_mut(id).filter(|tracked| tracked.interest.object == sighting.object);
        match tracked {
            Some(tracked) if self.dispatch.is_sent(id) => tracked.held.push(sighting),
            Some(_) => self.consider(id, sighting),
            None => {}
        }
    }

    pub(super) fn consider(&mut self, id: &ResourceId, sighting: Sighting) {
        let tracked =
            self.tracking.tracked.get_mut(id).filter(|tracked| tracked.interest.object == sighting.object);
        let Some(tracked) = tracked else { return };
        // A listing begun after our last write is believed even if its version is lower, as after a restore.
        let is_newer = match (sighting.listing, sighting.version.zip(tracked.version)) {
            (Some(listing), _) if tracked.written.is_none_or(|written| listing.started > written) => true,
            _ if !tracked.current && tracked.written.is_some() => false,
            (_, Some((seen, known))) => seen > known,
            (listing, None) => listing.is_none(),
        };
        if !is_newer {
            return;
        }
        let was_current = std::mem::replace(&mut tracked.current, true);
        tracked.version = sighting.version.or(tracked.version);
        if !was_current {
            self.planner.touch_within(id, self.focus.as_ref());
            self.close_interrupted(id);
        }
        let nothing_known = Resource::default();
        let resource = self.state().resources.get(id).unwrap_or(&nothing_known);
        if let Some(draft) = self.news(id, resource, sighting, was_current) {
            self.record(draft);
        }
    }
}
