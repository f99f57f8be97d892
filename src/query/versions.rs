//! The documents that a resource has had, live or declared, read from its history.

use std::collections::HashMap;

use serde_json::Value;
use wherefore_core::storage::History;
use wherefore_model::{Document, DocumentRole, Event, EventKind, Outcome, ResourceId, Result, Seq};

use super::View;

pub struct Version {
    pub event: Event,
    /// `None` if there was no such object. It is masked as the next version is.
    pub object: Option<Value>,
    /// The event's own document, if that was masked anew since.
    original: Option<Value>,
    /// The version before it was compacted away, so what differs from the next older one changed at some
    /// unknown event in between.
    pub follows_gap: bool,
}

impl Version {
    fn of(history: &dyn History, event: Event, remasked: Option<Document>) -> Self {
        let recorded = event.document.as_ref().map(Document::value);
        let (object, original) = match remasked {
            Some(remasked) => (Some(remasked.value()), recorded),
            None => (recorded, None),
        };
        Self { object, original, follows_gap: history.follows_gap(event.seq), event }
    }

    /// The object, masked as the version before is.
    pub fn as_recorded(&self) -> Option<&Value> {
        self.original.as_ref().or(self.object.as_ref())
    }

    pub fn exists(&self) -> bool {
        self.event.digest.is_some()
    }
}

pub struct ResourceHistory<'a> {
    history: &'a dyn History,
    events: Vec<Seq>,
}

impl<'a> ResourceHistory<'a> {
    pub fn of(view: View<'a>, id: &ResourceId) -> Result<Self> {
        let mut events = view.history.events_of(id)?;
        events.retain(|seq| *seq <= view.state.seq);
        Ok(Self { history: view.history, events })
    }

    pub fn has_gaps(&self) -> bool {
        self.events.iter().any(|seq| self.history.follows_gap(*seq))
    }

    pub fn newest_first(&self) -> impl Iterator<Item = Seq> {
        self.events.iter().rev().copied()
    }

    pub fn has_events_after(&self, seq: Seq) -> bool {
        self.events.last().is_some_and(|last| *last > seq)
    }

    /// What was seen or written up to an event, newest first.
    pub fn live(&self, until: Seq) -> impl Iterator<Item = Result<Version>> {
        self.versions(until, DocumentRole::Live, is_live_version)
    }

    /// The first version of the object that has the name now. An earlier one may have left the state before it.
    pub fn came_into_view(&self, until: Seq) -> Result<Option<Seq>> {
        let mut first = None;
        for version in self.live(until) {
            let event = version?.event;
            first = Some(event.seq);
            if event.previous.is_none() {
                break;
            }
        }
        Ok(first)
    }

    /// What was declared up to an event, newest first. A withdrawal is a version with no object.
    pub fn declared(&self, until: Seq) -> impl Iterator<Item = Result<Version>> {
        self.versions(until, DocumentRole::Declared, is_declared_version)
    }

    /// The events after `from` that masked a document of this role anew, oldest first.
    pub fn remaskings(&self, from: Seq, role: DocumentRole) -> impl Iterator<Item = Result<Event>> {
        let later = &self.events[self.events.partition_point(|seq| *seq <= from)..];
        (later.iter().map(|seq| self.history.event(*seq)))
            .filter(move |event| event.as_ref().map_or(true, |event| is_remasking(event, role)))
    }

    /// Masking anew makes no version. Its document goes to the version that it stands for.
    fn versions(
        &self,
        until: Seq,
        role: DocumentRole,
        counts: fn(&Event) -> bool,
    ) -> impl Iterator<Item = Result<Version>> {
        let known = &self.events[..self.events.partition_point(|seq| *seq <= until)];
        let mut remasked = HashMap::new();
        known.iter().rev().filter_map(move |seq| {
            let event = match self.history.event(*seq) {
                Ok(event) => event,
                Err(error) => return Some(Err(error)),
            };
            let latest = remasked.remove(seq);
            if is_remasking(&event, role) {
                remasked.extend(event.previous.zip(latest.or(event.document)));
                return None;
            }
            counts(&event).then(|| Ok(Version::of(self.history, event, latest)))
        })
    }
}

fn is_remasking(event: &Event, of: DocumentRole) -> bool {
    matches!(event.kind, EventKind::Remasked { role, .. } if role == of)
}

pub fn is_live_version(event: &Event) -> bool {
    match event.kind {
        EventKind::Observed { .. } | EventKind::Logged { .. } | EventKind::Configured => true,
        EventKind::Finished(Outcome::Applied) => event.digest.is_some(),
        _ => false,
    }
}

pub fn is_declared_version(event: &Event) -> bool {
    matches!(
        event.kind,
        EventKind::Declared(_) | EventKind::Withdrawn { .. } | EventKind::Forgotten | EventKind::Configured
    )
}

/// Whether the event is the first observation of an object, so that nothing says when it came to be as it is.
pub fn is_first_observation(event: &Event) -> bool {
    event.previous.is_none() && event.kind.is_observation() && !event.kind.has_appeared()
}
