//! `replay`: derives every decision of a history again, and compares it with the recorded one.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};
use wherefore_core::plan::{Planner, REVISION};
use wherefore_core::state::State;
use wherefore_model::diff::{FieldChange, diff};
use wherefore_model::{CompactionPoint, Event, EventKind, Head, NewEvent, ResourceId, Result, Seq};
use wherefore_query::summary;

use super::{HistoryRecord, HistorySource};
use crate::snapshot::RestoredSnapshot;

#[derive(Default, Serialize, JsonSchema)]
pub struct Replay {
    pub head: Head,
    /// The replay starts from a snapshot, and checks nothing up to here.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub compacted: Option<CompactionPoint>,
    /// Of this program's planner.
    pub revision: u32,
    pub passes: u64,
    /// How many were derived again and found equal.
    pub decisions: u64,
    /// The passes with a decision that read a redacted document.
    pub unchecked_passes: Vec<Seq>,
    /// The first event that does not follow from those before it, under the planner that recorded it.
    pub difference: Option<Difference>,
    /// The first decision of another planner revision that this one would make otherwise.
    pub revised: Option<Difference>,
}

#[derive(Serialize, JsonSchema)]
pub struct Difference {
    pub event: Seq,
    pub resource: Option<ResourceId>,
    /// Of the planner that recorded it.
    pub revision: u32,
    pub recorded: String,
    pub derived: String,
    /// From the recorded event to the derived one.
    pub changes: Vec<FieldChange>,
}

struct Replayer {
    planner: Planner,
    replay: Replay,
    /// The pass that is running, and its planner's revision.
    pass: Option<(Seq, u32)>,
    /// Decisions that have no result yet.
    open: BTreeMap<Seq, Option<ResourceId>>,
    redacted: BTreeSet<ResourceId>,
}

pub fn replay(history: HistorySource) -> Result<Replay> {
    let (open, redacted) = Default::default();
    let mut replayer = Replayer {
        planner: Planner::new(State::default()),
        replay: Replay::default(),
        pass: None,
        open,
        redacted,
    };
    let mut snapshot = None;
    let head = history.read_all(|item, _| {
        match item {
            HistoryRecord::Part(part) => {
                if let Some(kept) = snapshot.get_or_insert_with(RestoredSnapshot::default).add(part) {
                    replayer.note_kept(kept);
                }
            }
            HistoryRecord::Event(event) => {
                if let Some(snapshot) = snapshot.take() {
                    replayer.start_from(snapshot);
                }
                replayer.check(&event);
                // Goes on from what was recorded, so that one difference does not hide the next.
                replayer.planner.follow(&event);
            }
        }
        Ok(())
    })?;
    Ok(Replay { head, revision: REVISION, ..replayer.replay })
}

impl Replayer {
    fn start_from(&mut self, RestoredSnapshot { header, state, redacted }: RestoredSnapshot) {
        self.replay.compacted = header.map(|header| header.compaction_point());
        (self.planner, self.redacted) = (Planner::new(state), redacted);
        self.trust_what_is_whole();
    }

    /// The decision of a later result is among the kept events, even if its resource was forgotten meanwhile.
    fn note_kept(&mut self, event: Event) {
        match event.kind {
            EventKind::Decided(_) => drop(self.open.insert(event.seq, event.resource)),
            EventKind::Finished(_) => drop(event.causes.first().map(|decision| self.open.remove(decision))),
            _ => {}
        }
    }

    /// What the planner reads of a resource that no longer holds a stand-in can be checked again.
    fn trust_what_is_whole(&mut self) {
        self.redacted.retain(|id| self.planner.state().resources.get(id).is_some_and(holds_stand_in));
    }

    fn check(&mut self, event: &Event) {
        if event.is_redacted && event.kind.annotates().is_none() {
            self.redacted.extend(event.resource.clone());
        }
        // A person can forget a composer's output too, and that is no decision.
        let is_asked_for = event.kind == EventKind::Forgotten && self.pass.is_none();
        if !is_asked_for && let Some(derived) = self.planner.derive(event) {
            return self.compare(event, derived);
        }
        self.pass = None;
        match &event.kind {
            EventKind::Pass { revision, seen } if *seen + 1 == event.seq => {
                self.pass = Some((event.seq, *revision));
                self.replay.passes += 1;
            }
            EventKind::Pass { .. } => {
                self.differs(event, REVISION, "a pass that saw every event before it", Vec::new())
            }
            EventKind::Finished(_) => self.close_decision(event),
            EventKind::Redacted { .. } => self.trust_what_is_whole(),
            _ => {}
        }
    }

    fn close_decision(&mut self, result: &Event) {
        let decided_for = result.causes.first().and_then(|decision| self.open.remove(decision));
        if decided_for.as_ref() != Some(&result.resource) {
            self.differs(result, REVISION, "no result, since no such action was under way", Vec::new());
        }
    }

    fn compare(&mut self, event: &Event, derived: Option<NewEvent>) {
        if matches!(event.kind, EventKind::Decided(_)) {
            self.open.insert(event.seq, event.resource.clone());
        }
        let Some((pass, revision)) = self.pass else {
            return self.differs(
                event,
                REVISION,
                "no decision, since the planner was not running",
                Vec::new(),
            );
        };
        let recorded = NewEvent {
            join_keys: event.join_keys.clone(),
            resource: event.resource.clone(),
            kind: event.kind.clone(),
            causes: event.causes.clone(),
            document: event.document.clone(),
        };
        if derived.as_ref() == Some(&recorded) && !event.is_redacted {
            self.replay.decisions += 1;
        } else if self.reads_redacted(event) {
            if self.replay.unchecked_passes.last() != Some(&pass) {
                self.replay.unchecked_passes.push(pass);
            }
        } else if let Some(derived) = derived {
            let words = summary(&Event {
                kind: derived.kind.clone(),
                document: derived.document.clone(),
                ..event.clone()
            });
            self.differs(event, revision, &words, diff(&comparable(&recorded), &comparable(&derived)));
        } else {
            self.differs(event, revision, "nothing new to decide", Vec::new());
        }
    }

    fn reads_redacted(&self, event: &Event) -> bool {
        let composed_from = match &event.kind {
            EventKind::Declared(declaration) => {
                declaration.composed.as_ref().map(|composed| composed.from.clone())
            }
            _ => None,
        };
        let inputs =
            event.resource.iter().flat_map(|id| self.planner.inputs(id)).chain(event.resource.clone());
        inputs.chain(composed_from).any(|id| self.redacted.contains(&id))
    }

    fn differs(&mut self, event: &Event, revision: u32, derived: &str, changes: Vec<FieldChange>) {
        let first = if revision == REVISION { &mut self.replay.difference } else { &mut self.replay.revised };
        let (resource, recorded, derived) = (event.resource.clone(), summary(event), derived.into());
        first.get_or_insert(Difference { event: event.seq, resource, revision, recorded, derived, changes });
    }
}

fn holds_stand_in(resource: &wherefore_core::state::Resource) -> bool {
    json!(resource).to_string().contains(wherefore_model::REDACTED)
}

fn comparable(new_event: &NewEvent) -> Value {
    let mut value = json!(new_event.kind);
    value["causes"] = json!(new_event.causes);
    value["document"] = new_event.document.as_ref().map(|document| document.value()).unwrap_or_default();
    value
}
