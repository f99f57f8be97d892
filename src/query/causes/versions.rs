//! The versions that an object had before some effect, each cut down to what rules ask of it.

use std::rc::Rc;

use jiff::{SignedDuration, Timestamp};
use wherefore_kinds::causes::nodes;
use wherefore_kinds::causes::owners::controller_uid;
use wherefore_kinds::causes::workloads::{Workload, is_in_template};
use wherefore_model::{Event, EventKind, ResourceId, Result, Seq, object};

use super::Tracer;
use crate::transition::attribution_of;
use crate::versions::is_live_version;
use crate::writers::arrival;

/// How far back a rule looks in one object's events.
pub const MOST_VERSIONS: usize = 5_000;
/// Each kind has its own watch, so a cause can be recorded this many of its object's events after the effect.
const RECORDED_LATE: usize = 64;
/// Further apart than this, times tell the order. Resource versions go back when etcd is restored.
pub const WATCH_LAG: SignedDuration = SignedDuration::from_secs(60);

/// When something happened at the target, which is not always the order in which it was recorded.
#[derive(Clone, Copy, Debug)]
pub struct Position {
    pub seq: Seq,
    pub time: Timestamp,
    pub version: Option<u64>,
    /// A version that ends a gap around it counts as earlier.
    pub takes_in_gap: bool,
}

impl Position {
    pub fn of(event: &Event) -> Self {
        // Audit logs are sorted before they are recorded, and some of their entries have no version.
        let keys = event.join_keys.as_ref().filter(|_| !matches!(event.kind, EventKind::Logged { .. }));
        Self {
            seq: event.seq,
            time: arrival(event),
            version: keys.and_then(|keys| keys.version()),
            takes_in_gap: false,
        }
    }

    pub fn with_gap_around(self) -> Self {
        Self { takes_in_gap: true, ..self }
    }

    pub fn precedes(self, other: Self) -> bool {
        match self.version.zip(other.version) {
            Some((own, others)) if self.time.duration_since(other.time).abs() < WATCH_LAG => own < others,
            _ => self.seq < other.seq,
        }
    }
}

pub struct VersionFacts {
    pub at: Position,
    previous: Option<Seq>,
    has_appeared: bool,
    /// It is the answer to a write of ours.
    is_result: bool,
    /// It may stand for several writes, at unknown times.
    pub is_unwatched: bool,
    pub unwatched_since: Option<Timestamp>,
    /// For the first write that an audit log shows: the fields that it set, or none if it sent them all.
    first_request: Option<Vec<String>>,
    /// `None` if there was no such object.
    pub object: Option<ObjectFacts>,
}

pub struct ObjectFacts {
    pub uid: String,
    pub controller: Option<String>,
    pub is_terminating: bool,
    pub is_cordoned: bool,
    pub workload: Workload,
}

/// A version, and the one before it if that is known.
#[derive(Clone)]
pub struct Edit {
    pub after: Rc<VersionFacts>,
    pub before: Option<Rc<VersionFacts>>,
}

impl Edit {
    pub fn seq(&self) -> Seq {
        self.after.at.seq
    }

    pub fn workload(&self) -> Option<&Workload> {
        Some(&self.after.object.as_ref()?.workload)
    }

    /// The same object, before.
    pub fn earlier(&self) -> Option<&ObjectFacts> {
        let uid = &self.after.object.as_ref()?.uid;
        self.before.as_ref()?.object.as_ref().filter(|earlier| earlier.uid == *uid)
    }

    /// The uid of what a deletion was about, if that is known.
    pub fn deleted_uid(&self) -> Option<&str> {
        Some(&self.before.as_ref()?.object.as_ref()?.uid)
    }

    /// Whether what a deletion was about is known to have had another controller than this.
    pub fn was_of_another_than(&self, controller: &str) -> bool {
        let deleted = self.before.as_ref().and_then(|before| before.object.as_ref());
        deleted.is_some_and(|deleted| deleted.controller.as_deref() != Some(controller))
    }

    pub fn is_creation(&self) -> bool {
        self.after.object.is_some()
            && self.earlier().is_none()
            && (self.before.is_some() || self.after.has_appeared)
    }

    /// Whether it is a first write in an audit log that may have set such a field, and has yet to be acted on.
    fn may_set(&self, is_field: impl Fn(&str) -> bool) -> bool {
        let may = |fields: &Vec<String>| fields.is_empty() || fields.iter().any(|field| is_field(field));
        self.after.first_request.as_ref().is_some_and(may) && self.workload().is_some_and(Workload::is_unseen)
    }

    /// Whether the version before it is known, so that what it changed is not a guess.
    pub fn is_compared(&self) -> bool {
        self.after.first_request.as_ref().is_none_or(|fields| !fields.is_empty())
    }

    pub fn resizes(&self) -> Option<(i64, i64)> {
        let now = self.workload()?;
        let from = match self.earlier() {
            Some(earlier) => earlier.workload.replicas?,
            None if self.is_creation() => 0,
            None => self.may_set(|field| field == "spec.replicas").then_some(now.reported_replicas)?,
        };
        Some((from, now.replicas?)).filter(|(from, to)| from != to)
    }

    /// Whether it calls for new replicas by that time.
    pub fn starts_rollout(&self, by: Timestamp) -> bool {
        match self.earlier().zip(self.workload()) {
            Some((ObjectFacts { workload: then, .. }, now)) => {
                let is_due = now.rollout_after.is_some_and(|due| due.duration_since(by) < WATCH_LAG);
                then.template != now.template || (is_due && then.rollout_after != now.rollout_after)
            }
            None => self.is_creation() || self.may_set(is_in_template),
        }
    }

    /// Whether it ends a gap in which the object's spec may have changed before this effect.
    pub fn hides_edits_before(&self, effect: Position) -> bool {
        let generation = |object: Option<&ObjectFacts>| object?.workload.generation;
        self.after.unwatched_since.is_some_and(|since| since.duration_since(effect.time) < WATCH_LAG)
            && generation(self.earlier())
                .is_none_or(|then| Some(then) != generation(self.after.object.as_ref()))
    }

    /// Whether it ends a gap with several edits of the spec, of which one may have undone another.
    pub fn sums_up_edits(&self) -> bool {
        let generations = self
            .earlier()
            .and_then(|then| then.workload.generation)
            .zip(self.workload().and_then(|now| now.generation));
        self.after.is_unwatched && generations.is_some_and(|(then, now)| now.saturating_sub(then) > 1)
    }

    pub fn resumes(&self) -> bool {
        self.earlier()
            .zip(self.workload())
            .is_some_and(|(then, now)| then.workload.is_paused && !now.is_paused)
    }
}

impl Tracer<'_> {
    fn facts(&self, seq: Seq) -> Result<Option<Rc<VersionFacts>>> {
        let history = self.view.history;
        self.versions.get(&seq, || {
            if history.lacks(seq) {
                return Ok(None);
            }
            let event = history.event(seq)?;
            let Some(id) = event.resource.as_ref().filter(|_| is_live_version(&event)) else {
                return Ok(None);
            };
            let object = event.document.as_ref().map(|document| document.value()).map(|object| ObjectFacts {
                uid: object::uid(&object).into(),
                controller: controller_uid(&object).map(Into::into),
                is_terminating: object::is_terminating(&object),
                is_cordoned: nodes::is_cordoned(&object),
                workload: Workload::of(id, &object),
            });
            let (has_appeared, is_logged) =
                (event.kind.has_appeared(), matches!(event.kind, EventKind::Logged { .. }));
            let is_first = event.previous.is_none() && !has_appeared;
            let attribution = if is_first && is_logged { attribution_of(history, seq)? } else { None };
            Ok(Some(Rc::new(VersionFacts {
                at: Position::of(&event),
                previous: event.previous,
                has_appeared,
                is_result: matches!(event.kind, EventKind::Finished(_)),
                is_unwatched: event.kind.gap().is_some() || (is_first && !is_logged),
                unwatched_since: event.kind.gap().map(|gap| gap.since),
                first_request: attribution.and_then(|found| Some(found.request()?.requested.clone())),
                object,
            })))
        })
    }

    pub(super) fn edit(&self, seq: Seq) -> Result<Option<Edit>> {
        let Some(after) = self.facts(seq)? else { return Ok(None) };
        let before = after.previous.map(|previous| self.facts(previous)).transpose()?.flatten();
        Ok(Some(Edit { after, before }))
    }

    /// Newest first. They end where the version before is unknown, or was compacted. There are none if the object
    /// changed in a gap around the effect, since each kind has gaps of its own.
    pub(super) fn edits_before(
        &self,
        id: &ResourceId,
        effect: Position,
    ) -> Result<impl Iterator<Item = Result<Edit>> + use<'_>> {
        let events = self.events_of(id)?;
        let end = (events.partition_point(|seq| *seq <= effect.seq) + RECORDED_LATE).min(events.len());
        let edits =
            (0..end).rev().take(MOST_VERSIONS).filter_map(move |at| self.edit(events[at]).transpose());
        let (mut edits, mut next) = (edits.peekable(), None);
        while let Some(Ok(later)) =
            edits.next_if(|edit| edit.as_ref().is_ok_and(|it| !it.after.at.precedes(effect)))
        {
            next = Some(later);
        }
        let gap = next.filter(|next| next.seq() != effect.seq && next.hides_edits_before(effect));
        let mut has_ended = gap.is_some() && !effect.takes_in_gap;
        Ok(gap.map(Ok).into_iter().chain(edits).take_while(move |edit| {
            !std::mem::replace(&mut has_ended, edit.as_ref().is_ok_and(|edit| edit.before.is_none()))
        }))
    }

    /// The event in which a deletion began, given any of its events. `None` if that was not seen.
    pub(super) fn start_of_deletion(&self, mut seq: Seq) -> Result<Option<Seq>> {
        for _ in 0..MOST_VERSIONS {
            let Some(edit) = self.edit(seq)? else { break };
            match edit.before.as_ref().and_then(|before| Some((before.at.seq, before.object.as_ref()?))) {
                Some((earlier, object)) if object.is_terminating => seq = earlier,
                // Our update only found it marked.
                Some(_) => return Ok((!edit.after.is_result || edit.after.object.is_none()).then_some(seq)),
                // An audit log can show a deletion, and nothing of the object.
                None => return Ok((edit.after.object.is_none() && !edit.after.is_unwatched).then_some(seq)),
            }
        }
        Ok(None)
    }

    /// The deletion of the object that last had this name before the effect, unless it still was whole.
    pub(super) fn deletion_before(&self, id: &ResourceId, effect: Position) -> Result<Option<Edit>> {
        let last = self.edits_before(id, effect)?.next().transpose()?;
        let leaving =
            last.filter(|last| last.after.object.as_ref().is_none_or(|object| object.is_terminating));
        let start = leaving.map(|last| self.start_of_deletion(last.seq())).transpose()?.flatten();
        Ok(start.map(|start| self.edit(start)).transpose()?.flatten())
    }
}

/// The first that is wanted, unless reading fails before it.
pub fn first<T>(
    mut items: impl Iterator<Item = Result<T>>,
    is_wanted: impl Fn(&T) -> bool,
) -> Result<Option<T>> {
    items.find(|item| item.as_ref().map_or(true, &is_wanted)).transpose()
}
