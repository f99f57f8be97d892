//! Answers for one question what caused each event, and remembers what it has read on the way.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::hash::Hash;
use std::rc::Rc;

use wherefore_model::{AuditLogStatus, Event, EventKind, ResourceId, Result, Seq, Strength};

use super::replicas::ReplicaCauses;
use super::versions::VersionFacts;
use super::{Cause, Trace};
use crate::View;
use crate::authorship::{Authorship, reason_for_unknown};
use crate::transition::{Transition, attribution_of};

/// Forgets everything when it is full, so that a long question takes no more memory than a short one.
pub(super) struct Cache<K, V> {
    known: RefCell<HashMap<K, V>>,
    most: usize,
}

impl<K: Eq + Hash + Clone, V: Clone> Cache<K, V> {
    fn new(most: usize) -> Self {
        Self { known: RefCell::default(), most }
    }

    pub fn find(&self, key: &K) -> Option<V> {
        self.known.borrow().get(key).cloned()
    }

    pub fn insert(&self, key: &K, value: V) {
        let mut known = self.known.borrow_mut();
        if known.len() >= self.most {
            known.clear();
        }
        known.insert(key.clone(), value);
    }

    pub fn get(&self, key: &K, read: impl FnOnce() -> Result<V>) -> Result<V> {
        self.find(key).map_or_else(|| read().inspect(|value| self.insert(key, value.clone())), Ok)
    }
}

pub struct Tracer<'a> {
    pub view: View<'a>,
    /// Set if that view has only what one caller may see.
    whole: Option<Box<Self>>,
    transitions: Cache<Seq, Option<Rc<Transition>>>,
    traces: Cache<Seq, Trace>,
    events: Cache<ResourceId, Rc<Vec<Seq>>>,
    pub(super) versions: Cache<Seq, Option<Rc<VersionFacts>>>,
    /// By the owner's uid.
    pub(super) replicas: Cache<String, Rc<ReplicaCauses>>,
    audit_logs: OnceCell<Vec<AuditLogStatus>>,
}

impl<'a> Tracer<'a> {
    pub fn new(view: View<'a>) -> Self {
        Self {
            view,
            whole: view.visibility.map(|visibility| Box::new(Self::new(visibility.whole))),
            transitions: Cache::new(32),
            traces: Cache::new(20_000),
            events: Cache::new(1_000),
            versions: Cache::new(50_000),
            replicas: Cache::new(200),
            audit_logs: OnceCell::new(),
        }
    }

    /// It sees what is hidden too.
    pub(crate) fn whole(&self) -> &Self {
        self.whole.as_deref().unwrap_or(self)
    }

    pub fn transition(&self, event: &Event) -> Result<Option<Rc<Transition>>> {
        self.transitions.get(&event.seq, || Ok(Transition::of(self.view.history, event)?.map(Rc::new)))
    }

    pub fn transition_at(&self, seq: Seq) -> Result<Option<Rc<Transition>>> {
        match self.transitions.find(&seq) {
            Some(known) => Ok(known),
            None if self.view.history.lacks(seq) => Ok(None),
            None => self.transition(&self.view.history.event(seq)?),
        }
    }

    /// Also those after the moment that is asked about, since a cause can be recorded after its effect.
    pub(super) fn events_of(&self, id: &ResourceId) -> Result<Rc<Vec<Seq>>> {
        self.events.get(id, || self.view.history.events_of(id).map(Rc::new))
    }

    /// The causes of any event: those that it names, or else those that can be worked out.
    pub fn trace(&self, event: &Event) -> Result<Trace> {
        let history = self.view.history;
        let is_others = event.kind.is_observation() || matches!(event.kind, EventKind::LoggedRequest { .. });
        if !is_others {
            return Ok(Trace::because(event.causes.iter().map(|seq| Cause::new(*seq, Strength::Proven))));
        }
        if event.causes.is_empty() {
            return self.traces.get(&event.seq, || match &self.whole {
                Some(whole) => super::restricted::trace(self, whole, event),
                None => self.work_out(event),
            });
        }
        // Earlier releases recorded an owner's last change, which may have had nothing to do with it.
        let mut trace = Trace::default();
        for seq in event.causes.iter().filter(|seq| !history.lacks(**seq)) {
            let owner = history.event(*seq)?.resource.filter(|id| Some(id) != event.resource.as_ref());
            trace.causes.push(Cause::new(*seq, Strength::proven_if(owner.is_none())));
            trace.notes.extend(owner.map(|owner| format!("it is owned by {owner}")));
        }
        Ok(trace)
    }

    pub(super) fn work_out(&self, event: &Event) -> Result<Trace> {
        if let Some(kept) = self.kept_trace(event.seq)? {
            return Ok(kept);
        }
        let Some(change) = self.transition(event)? else { return Ok(Trace::default()) };
        let is_compacted =
            self.view.history.compaction_point().is_some_and(|point| event.seq <= point.through);
        let mut trace = if is_compacted { Trace::default() } else { super::derive(self, &change)? };
        if trace.causes.is_empty() {
            trace.notes.extend(super::owned::context(self, &change, is_compacted)?);
        }
        Ok(trace)
    }

    pub(super) fn kept_trace(&self, seq: Seq) -> Result<Option<Trace>> {
        if self.view.history.compaction_point().is_none() {
            return Ok(None);
        }
        for annotation in self.view.history.annotations(seq)?.into_iter().rev() {
            let event = self.view.history.event(annotation)?;
            if matches!(event.kind, EventKind::Traced { .. }) {
                return Ok(event.read_document());
            }
        }
        Ok(None)
    }

    /// A deletion is by whoever asked for it, and not by the kubelet or controller that let the object go.
    pub fn authorship(&self, change: &Transition) -> Result<Authorship> {
        if !change.is_release() {
            return Ok(Authorship::of(change.attribution.as_ref()));
        }
        let marking = self.start_of_deletion(change.event.seq)?.filter(|seq| *seq != change.event.seq);
        let attribution = marking.map(|seq| attribution_of(self.view.history, seq)).transpose()?.flatten();
        Ok(Authorship::of(attribution.as_ref()))
    }

    pub fn audit_logs(&self) -> &[AuditLogStatus] {
        self.audit_logs.get_or_init(|| self.view.history.audit_logs())
    }

    pub fn reason_for_unknown(&self, change: &Transition) -> Option<String> {
        reason_for_unknown(self.audit_logs(), self.view.state.targets.get(&change.id.target)?, change)
    }
}
