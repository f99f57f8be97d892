//! `replay`: derives every decision of a history again, and compares it with the recorded one.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};

use super::{History, Item};
use crate::error::Result;
use crate::journal::Head;
use crate::model::diff::{FieldChange, diff};
use crate::model::{Draft, Event, Fact, ResourceId, Seq};
use crate::plan::{Planner, REVISION};
use crate::projection::State;
use crate::projection::snapshot::{Horizon, Restored};
use crate::query::summary;

#[derive(Default, Serialize, JsonSchema)]
pub struct Replay {
    pub head: Head,
    /// The replay starts from a snapshot, and checks nothing up to here.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub compacted: Option<Horizon>,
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

pub fn replay(history: History) -> Result<Replay> {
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
            Item::Part(part) => {
                if let Some(kept) = snapshot.get_or_insert_with(Restored::default).add(part) {
                    replayer.note_kept(kept);
                }
            }
            Item::Event(event) => {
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
    fn start_from(&mut self, Restored { heading, state, redacted }: Restored) {
        self.replay.compacted = heading.map(|heading| heading.horizon());
        (self.planner, self.redacted) = (Planner::new(state), redacted);
        self.trust_what_is_whole();
    }

    /// The decision of a later result is among the kept events, even if its resource was forgotten meanwhile.
    fn note_kept(&mut self, event: Event) {
        match event.fact {
            Fact::Decided(_) => drop(self.open.insert(event.seq, event.resource)),
            Fact::Finished(_) => drop(event.causes.first().map(|decision| self.open.remove(decision))),
            _ => {}
        }
    }

    /// What the planner reads of a resource that no longer holds a stand-in can be checked again.
    fn trust_what_is_whole(&mut self) {
        self.redacted.retain(|id| self.planner.state().resources.get(id).is_some_and(holds_stand_in));
    }

    fn check(&mut self, event: &Event) {
        self.redacted.extend(event.resource.clone().filter(|_| event.is_redacted));
        if let Some(derived) = self.planner.derive(event) {
            return self.compare(event, derived);
        }
        self.pass = None;
        match &event.fact {
            Fact::Pass { revision, seen } if *seen + 1 == event.seq => {
                self.pass = Some((event.seq, *revision));
                self.replay.passes += 1;
            }
            Fact::Pass { .. } => {
                self.differs(event, REVISION, "a pass that saw every event before it", Vec::new())
            }
            Fact::Finished(_) => self.close_decision(event),
            Fact::Redacted { .. } => self.trust_what_is_whole(),
            _ => {}
        }
    }

    fn close_decision(&mut self, result: &Event) {
        let decided_for = result.causes.first().and_then(|decision| self.open.remove(decision));
        if decided_for.as_ref() != Some(&result.resource) {
            self.differs(result, REVISION, "no result, since no such action was under way", Vec::new());
        }
    }

    fn compare(&mut self, event: &Event, derived: Option<Draft>) {
        if matches!(event.fact, Fact::Decided(_)) {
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
        let recorded = Draft {
            resource: event.resource.clone(),
            fact: event.fact.clone(),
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
                fact: derived.fact.clone(),
                document: derived.document.clone(),
                ..event.clone()
            });
            self.differs(event, revision, &words, diff(&comparable(&recorded), &comparable(&derived)));
        } else {
            self.differs(event, revision, "nothing new to decide", Vec::new());
        }
    }

    fn reads_redacted(&self, event: &Event) -> bool {
        let composed_from = match &event.fact {
            Fact::Declared(declaration) => {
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

fn holds_stand_in(resource: &crate::projection::Resource) -> bool {
    json!(resource).to_string().contains(super::redact::MARK)
}

fn comparable(draft: &Draft) -> Value {
    let mut value = json!(draft.fact);
    value["causes"] = json!(draft.causes);
    value["document"] = draft.document.as_ref().map(|document| document.value()).unwrap_or_default();
    value
}
