//! Asks by dry run, now and then, whether the server still rewrites what it once rewrote, and logs only new answers.

use std::collections::{HashMap, HashSet, VecDeque};
use std::time::Duration;

use serde_json::Value;

use super::job::scrubbed;
use super::{Engine, Message, Role};
use crate::model::{Action, Document, Draft, Fact, Outcome, ResourceId, Seq, Verb};
use crate::secrets;
use crate::target::{Answer, Job};

/// An interval has this many turns, each for its share of the resources.
const TURNS: u32 = 20;

#[derive(Default)]
pub struct Rechecks {
    /// Between turns. `None` for never.
    pause: Option<Duration>,
    turn: u32,
    /// They go one at a time.
    queue: VecDeque<ResourceId>,
    is_running: bool,
    /// New answers, with the baseline of each. One counts when the next turn gets it too, so that neither a webhook
    /// that was down for a moment nor one that never answers the same sets off a write.
    unconfirmed: HashMap<ResourceId, (Seq, Value)>,
    /// No dry run has agreed with a write since the last new answer. A policy may answer otherwise after every
    /// write, so until one does, only the end of the rewrite counts.
    unsettled: HashSet<ResourceId>,
}

impl Rechecks {
    pub fn new(role: &Role) -> Self {
        let pause = match role {
            Role::Daemon(settings) => settings.drift_interval.map(|interval| interval / TURNS),
            Role::Command | Role::Preview(_) => None,
        };
        Self { pause, ..Self::default() }
    }
}

impl Engine {
    pub(super) fn schedule_rechecks(&self) {
        if let Some(pause) = self.rechecks.pause {
            self.send_after(pause, Message::RechecksDue);
        }
    }

    pub(super) fn rechecks_due(&mut self) {
        self.schedule_rechecks();
        if self.rechecks.is_running || self.is_inert {
            return;
        }
        let Rechecks { turn, queue, unconfirmed, unsettled, .. } = &mut self.rechecks;
        *turn = (*turn + 1) % TURNS;
        let all = self.planner.state().all_managed().zip((0..TURNS).cycle());
        let due = all.filter(|((id, ..), share)| share == turn || unconfirmed.contains_key(id));
        queue.extend(due.map(|((id, ..), _)| id.clone()));
        unconfirmed.retain(|id, _| self.planner.state().managed(id).is_some());
        unsettled.retain(|id| self.planner.state().managed(id).is_some());
        self.recheck_next();
    }

    fn recheck_next(&mut self) {
        while let Some(id) = self.rechecks.queue.pop_front().filter(|_| self.stop_by.is_none()) {
            let Some(((baseline, job), target)) = self.dry_run_of(&id).zip(self.target(&id.target)) else {
                self.rechecks.unconfirmed.remove(&id);
                continue;
            };
            let (answer, secrets) = (target.execute(job), self.secrets_of(&id));
            self.rechecks.is_running = true;
            return self.send_when_ready(async move {
                Message::Rechecked(id, baseline, scrubbed(answer.await, Some(secrets)))
            });
        }
    }

    /// With the baseline that its answer is to be held against.
    fn dry_run_of(&self, id: &ResourceId) -> Option<(Seq, Job)> {
        let mut request = self.planner.request_to_recheck(id).filter(|_| self.tracking.is_current(id))?;
        let resource = self.state().managed(id)?;
        let (desired, name) = (resource.wanted()?, resource.current_name(id));
        secrets::unseal(&self.vault, &mut request, &desired.document)?;
        let job = Job {
            object: id.named(name),
            api_version: desired.api_version.clone(),
            action: Action::new(Verb::Update, name, resource.owned.as_deref()),
            request,
            scope: desired.policy.scope.clone(),
            dry_run: true,
        };
        Some((resource.baseline.as_ref()?.decided, job))
    }

    pub(super) fn rechecked(&mut self, id: &ResourceId, baseline: Seq, answer: Answer) {
        self.rechecks.is_running = false;
        let earlier = self.rechecks.unconfirmed.remove(id).filter(|(then, _)| *then == baseline);
        if let Outcome::Failed(fault) = &answer.outcome {
            tracing::debug!("{id}: its dry run failed: {}", crate::text::printable(&fault.message));
        }
        let is_timely = self.dry_run_of(id).is_some_and(|(now, _)| now == baseline);
        if let Some(object) = answer.object.filter(|_| is_timely) {
            self.weigh(id, self.for_the_record(id, object), earlier.map(|(_, earlier)| earlier));
        }
        self.recheck_next();
    }

    fn weigh(&mut self, id: &ResourceId, answer: Value, unconfirmed: Option<Value>) {
        let Some(resource) = self.planner.state().managed(id) else { return };
        let Some(baseline) = &resource.baseline else { return };
        let agrees_with = |other: &Value| resource.owned_changes(other, &answer).is_empty();
        let differs = !agrees_with(&baseline.answer.value());
        if !differs {
            self.rechecks.unsettled.remove(id);
        } else if self.rechecks.unsettled.contains(id) && self.planner.is_rewritten(id, &answer) {
            return;
        }
        // An answer stays known through a write that changed nothing, or such writes would never end.
        let logged = resource.recheck.as_ref().filter(|(seq, _)| Some(*seq) > resource.last_write);
        if agrees_with(&logged.map_or(&baseline.answer, |(_, logged)| logged).value()) {
            return;
        }
        match unconfirmed {
            None => drop(self.rechecks.unconfirmed.insert(id.clone(), (baseline.decided, answer))),
            Some(earlier) if agrees_with(&earlier) => {
                self.rechecks.unsettled.extend(differs.then(|| id.clone()));
                self.record(Draft::about(id, Fact::Rechecked { differs }).with(Some(Document::new(&answer))));
            }
            Some(_) => {}
        }
    }
}
