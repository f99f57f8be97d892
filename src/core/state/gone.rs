//! What is gone leaves the state, so that memory follows what is live. Questions find it again through the index.
//!
//! When a resource leaves depends only on its own events and on what is not gone. So a state that was folded from a
//! snapshot keeps in step with one that was folded from the first event.

use std::collections::{BTreeSet, HashSet};

use wherefore_kinds::composer::{self, ComposerKind};
use wherefore_kinds::kubernetes::definitions::namespace_of;
use wherefore_kinds::stack::is_stack;
use wherefore_model::{Event, EventKind, OUR_GROUP, ResourceId, Seq, Skip};

use super::{Resource, State};

/// What is gone stays for this many events at least. Late observations are ordered by it.
pub const SWEEP_INTERVAL: Seq = 256;
/// A sweep looks at every resource, so a large state is swept less often.
const RESOURCES_PER_EVENT: usize = 8;

pub fn may_sweep(event: &Event) -> bool {
    event.seq.is_multiple_of(SWEEP_INTERVAL) || matches!(event.kind, EventKind::Compacted { .. })
}

/// The absence of these is an input: a kind that is not served, a look-up, a release, a Cluster that has vanished.
fn outlasts_its_object(id: &ResourceId) -> bool {
    let mut read_kinds = ComposerKind::ALL.iter().flat_map(|composer| composer.reads());
    id.is_collection()
        || (id.group == OUR_GROUP && !is_stack(id))
        || read_kinds.any(|kind| composer::is(id, *kind))
}

impl Resource {
    /// Its last event, if it is neither managed nor known to exist, and all that is left of it only serves questions.
    /// A name that a rename has left or a sealed value that a stack has had is more than that.
    pub fn gone_since(&self, id: &ResourceId) -> Option<Seq> {
        if self.desired.declared.is_some() || self.object().is_some() || outlasts_its_object(id) {
            return None;
        }
        let mut rest = self.clone();
        let events = [
            rest.observed.live.take().map(|live| live.seq),
            rest.observed.last_change.take(),
            rest.ownership.last_write.take(),
            rest.desired.forgotten.take(),
        ];
        (rest == Self::default()).then(|| events.into_iter().flatten().max().unwrap_or_default())
    }
}

impl State {
    pub fn is_gone(&self, id: &ResourceId) -> bool {
        self.gone.contains_key(id)
    }

    /// How many resources are not gone.
    pub fn present(&self) -> usize {
        self.resources.len() - self.gone.len()
    }

    /// To be called when the resource has changed.
    pub(super) fn note_if_gone(&mut self, id: &ResourceId) {
        match self.resources.get(id).and_then(|resource| resource.gone_since(id)) {
            Some(since) => self.gone.insert(id.clone(), since),
            None => self.gone.remove(id),
        }
    }

    /// Returns the gone resources that leave with this event. Its own stays, for those who follow the event.
    pub fn sweep_after(&mut self, event: &Event) -> Vec<ResourceId> {
        let interval = SWEEP_INTERVAL.max((self.present() / RESOURCES_PER_EVENT).next_power_of_two() as Seq);
        let through = match event.kind {
            EventKind::Compacted { through, .. } => through,
            _ if event.seq.is_multiple_of(interval) => event.seq.saturating_sub(SWEEP_INTERVAL),
            _ => return Vec::new(),
        };
        self.sweep(through, |id| Some(id) == event.resource.as_ref())
    }

    /// Drops and returns what was gone by that event, unless it `is_spared` or a decision reads it.
    pub fn sweep(&mut self, through: Seq, is_spared: impl Fn(&ResourceId) -> bool) -> Vec<ResourceId> {
        let due = self.gone.iter().filter(|(id, since)| **since <= through && !is_spared(id));
        let mut due = Vec::from_iter(due.map(|(id, _)| id.clone()));
        if !due.is_empty() {
            let is_read = self.read_by_decisions();
            due.retain(|id| !is_read(id));
        }
        due.iter().for_each(|id| self.remove(id));
        due
    }

    pub fn remove(&mut self, id: &ResourceId) {
        self.resources.remove(id);
        self.gone.remove(id);
    }

    /// Tells whether anything refers to a resource, or waits for it.
    pub fn read_by_decisions(&self) -> impl Fn(&ResourceId) -> bool + use<> {
        let (mut read, mut listed_targets) = (HashSet::new(), BTreeSet::new());
        let mut last_namespace = None;
        for (id, resource) in self.resources.iter() {
            read.extend(resource.observed.in_cluster.iter().filter_map(|said| said.control_plane.clone()));
            let Some(desired) = &resource.desired.declared else { continue };
            let declaration = &desired.declaration;
            let lists = [&desired.refers_to, &declaration.depends_on, &declaration.after, &declaration.uses];
            let former = resource.ownership.baseline.iter().map(|baseline| &baseline.refers_to);
            read.extend(lists.into_iter().chain(former).flatten().cloned());
            read.extend(declaration.composed.iter().filter_map(|composed| composed.yields_to.clone()));
            if let Some(Skip::Waiting { on }) = resource.skip() {
                read.extend(on.iter().map(|wait| wait.resource.clone()));
            }
            if last_namespace.replace((&id.target, &id.namespace)) != Some((&id.target, &id.namespace)) {
                read.extend(namespace_of(id));
            }
            // A listing of nodegroups may still name a stack that we have deleted.
            listed_targets.extend(desired.lookups.as_ref().map(|_| id.target.clone()));
        }
        move |id| read.contains(id) || (is_stack(id) && listed_targets.contains(&id.target))
    }

    /// Puts back what the history says of an unmanaged resource, in a copy of the state that serves one request.
    pub fn recall(&mut self, id: &ResourceId, recalled: &Resource) {
        let mut resource = self.resources.get(id).unwrap_or(recalled).clone();
        if resource.desired.declared.is_none() {
            resource.desired.forgotten = resource.desired.forgotten.or(recalled.desired.forgotten);
            resource.ownership.last_write = resource.ownership.last_write.or(recalled.ownership.last_write);
            self.restore(id.clone(), resource);
        }
    }
}
