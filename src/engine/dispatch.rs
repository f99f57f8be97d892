//! Sends decided actions to their targets, a bounded number at a time, and records the answers.

use std::collections::{BTreeMap, HashMap, VecDeque};

use super::job::scrubbed;
use super::{Engine, Message};
use crate::model::{Action, Document, Draft, Event, Fact, Outcome, ResourceId, Seq, Skip, Verb};
use crate::target::{Answer, Found, Sighting};

#[derive(Default)]
pub struct Dispatch {
    lanes: BTreeMap<String, Lane>,
    under_way: HashMap<ResourceId, Order>,
    /// For the log: the names of the superseded copies that this step's results are about.
    pub answered_copies: HashMap<Seq, String>,
}

#[derive(Default)]
struct Lane {
    queue: VecDeque<ResourceId>,
    sent: usize,
}

pub struct Order {
    pub decision: Seq,
    pub action: Action,
    pub request: Option<Document>,
    sent: bool,
}

impl Dispatch {
    pub fn order(&self, id: &ResourceId) -> Option<&Order> {
        self.under_way.get(id)
    }

    pub fn is_busy(&self, id: &ResourceId) -> bool {
        self.under_way.contains_key(id)
    }

    pub fn is_sent(&self, id: &ResourceId) -> bool {
        self.under_way.get(id).is_some_and(|order| order.sent)
    }

    pub fn sent(&self) -> usize {
        self.lanes.values().map(|lane| lane.sent).sum()
    }

    pub fn is_idle(&self) -> bool {
        self.under_way.is_empty()
    }
}

impl Engine {
    pub(super) fn schedule_after(&mut self, id: &ResourceId, event: &Event) {
        match &event.fact {
            Fact::Decided(action) if matches!(action.verb, Verb::Follow | Verb::Claim) => {}
            Fact::Decided(action) => {
                let order = Order {
                    decision: event.seq,
                    action: action.clone(),
                    request: event.document.clone(),
                    sent: false,
                };
                self.dispatch.under_way.insert(id.clone(), order);
                self.dispatch.lanes.entry(id.target.clone()).or_default().queue.push_back(id.clone());
            }
            Fact::Skipped(Skip::InSync | Skip::MaybeInUse) => self.survey(id),
            Fact::Skipped(Skip::Contested) | Fact::Finished(Outcome::Failed(_)) => self.start_backoff(id),
            _ => {}
        }
    }

    pub(super) fn resume_schedule(&mut self, id: &ResourceId) {
        self.start_backoff(id);
        self.survey(id);
    }

    /// An action that an earlier run decided has an unknown outcome. What is observed next settles it.
    pub(super) fn close_interrupted(&mut self, id: &ResourceId) {
        let pending = self.state().resources.get(id).and_then(|resource| resource.pending.as_ref());
        if let Some(decision) = pending.map(|pending| pending.seq).filter(|_| !self.dispatch.is_busy(id)) {
            self.record(Draft::about(id, Fact::Finished(Outcome::Interrupted)).because([decision]));
        }
    }

    /// To be called only when every decision is committed.
    pub(super) fn send_queued(&mut self) {
        let mut due = Vec::new();
        for lane in self.dispatch.lanes.values_mut() {
            let count = lane.queue.len().min(self.settings.requests_at_once - lane.sent);
            lane.sent += count;
            due.extend(lane.queue.drain(..count));
        }
        for id in due {
            match (self.job(&id), self.target(&id.target)) {
                (Ok((job, secrets)), Some(target)) => {
                    let answer = target.execute(job);
                    let id = id.clone();
                    self.send_when_ready(
                        async move { Message::Answered(id, scrubbed(answer.await, secrets)) },
                    );
                }
                (outcome, _) => {
                    let outcome = outcome.err().unwrap_or(Outcome::Cancelled);
                    let _ = self.inbox.send(Message::Answered(id.clone(), outcome.into()));
                }
            }
            self.dispatch.under_way.entry(id).and_modify(|order| order.sent = true);
        }
    }

    pub(super) fn cancel_queued(&mut self) {
        let queued: Vec<_> = self.dispatch.lanes.values_mut().flat_map(|lane| lane.queue.drain(..)).collect();
        queued.iter().for_each(|id| self.answered(id, Outcome::Cancelled.into()));
    }

    pub(super) fn answered(&mut self, id: &ResourceId, answer: Answer) {
        let Some(order) = self.dispatch.under_way.get(id) else { return };
        let (decision, action) = (order.decision, order.action.clone());
        let mut answer = match action.verb {
            Verb::SetCondition => self.pretend_condition(id).unwrap_or(answer),
            _ => self.excuse_in_preview(id, order.request.as_ref(), answer),
        };
        let (earlier, mut later) = self.take_held(id, answer.version);
        // The object is not ours, so what came back is a sighting like any other.
        if let Some(object) = answer.object.take_if(|_| action.verb == Verb::SetCondition) {
            later.insert(
                0,
                Sighting {
                    object: id.clone(),
                    found: Found::Object(object),
                    version: answer.version,
                    listing: None,
                },
            );
        }
        earlier.into_iter().for_each(|sighting| self.consider(id, sighting));
        if self.dispatch.under_way.remove(id).is_some_and(|order| order.sent) {
            self.dispatch.lanes.entry(id.target.clone()).and_modify(|lane| lane.sent -= 1);
        }

        self.count_answer(id, &action, &answer.outcome);
        let before = self.before_write(id);
        let document = answer.object.map(|object| Document::new(&self.for_the_record(id, object)));
        let finished =
            Draft::about(id, Fact::Finished(answer.outcome.clone())).with(document).because([decision]);
        let seq = self.record(finished);
        if action.verb == Verb::Retire {
            self.dispatch.answered_copies.insert(seq, action.name.clone());
        }
        if answer.outcome == Outcome::Applied
            && self.state().managed(id).is_some_and(|resource| resource.live.is_some())
        {
            self.note_written(id, answer.version);
            if self.is_preview() {
                self.planner.assume_healthy(id);
            }
        }
        if matches!(
            (&answer.outcome, action.verb),
            (Outcome::Applied | Outcome::Deleted, _) | (Outcome::Accepted, Verb::SetCondition)
        ) {
            self.tell_waiters(id, seq, &action, before);
        }
        // What was polled during a stack's operation is out of date.
        let is_outdated = action.token.is_some() && answer.outcome != Outcome::Applied;
        if (is_outdated || answer.outcome == Outcome::AlreadyGone) && !self.is_preview() {
            self.look_again(id);
        }
        later.into_iter().for_each(|sighting| self.consider(id, sighting));
    }
}
