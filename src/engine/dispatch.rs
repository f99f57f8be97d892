//! Sends decided actions to their targets, a bounded number at a time, and runs the timers and surveys.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::time::Duration;

use serde_json::Value;

use super::{Engine, Message};
use crate::error::Result;
use crate::model::scope::Scope;
use crate::model::{
    Action, Document, Draft, Event, Fact, Fault, Outcome, Persistence, ResourceId, Seq, Skip, Verb, object,
};
use crate::plan::copies_to_survey;
use crate::projection::Resource;
use crate::secrets;
use crate::target::{Answer, Found, Job, Sighting, backoff};

/// For each target, so that one that hangs holds up no other.
const REQUESTS_AT_ONCE: usize = 48;
const LONGEST_BACKOFF: Duration = Duration::from_secs(300);
const FIGHT_PAUSE: Duration = Duration::from_secs(30);
const SURVEY_INTERVAL: Duration = Duration::from_secs(60);
/// Somebody is waiting for this deletion.
const WITHDRAWN_SURVEY_INTERVAL: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Dispatch {
    lanes: HashMap<String, Lane>,
    under_way: HashMap<ResourceId, Order>,
    surveys: HashMap<ResourceId, Survey>,
}

#[derive(Default)]
struct Lane {
    queue: VecDeque<ResourceId>,
    sent: usize,
}

struct Order {
    decision: Seq,
    action: Action,
    request: Option<Document>,
    sent: bool,
}

enum Survey {
    /// For these names.
    Running(Vec<String>),
    Resting,
}

impl Dispatch {
    pub fn is_busy(&self, id: &ResourceId) -> bool {
        self.under_way.contains_key(id)
    }

    pub fn is_sent(&self, id: &ResourceId) -> bool {
        self.under_way.get(id).is_some_and(|order| order.sent)
    }

    pub fn is_surveying(&self, id: &ResourceId) -> bool {
        matches!(self.surveys.get(id), Some(Survey::Running(_)))
    }

    pub fn is_idle(&self) -> bool {
        self.under_way.is_empty() && !self.surveys.keys().any(|id| self.is_surveying(id))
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

    fn start_backoff(&self, id: &ResourceId) {
        let running = self.state().resources.get(id).filter(|_| !self.is_preview()).and_then(running_backoff);
        if let Some((since, delay)) = running {
            self.send_after(delay, Message::RetryDue(id.clone(), since));
        }
    }

    pub(super) fn retry_due(&mut self, id: &ResourceId, since: Seq) {
        let resource = self.state().resources.get(id).filter(|resource| resource.paused.is_none());
        if self.stop_by.is_none()
            && resource.and_then(running_backoff).is_some_and(|(running, _)| running == since)
        {
            self.record(Draft::about(id, Fact::RetryDue).because([since]));
        }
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
            let count = lane.queue.len().min(REQUESTS_AT_ONCE - lane.sent);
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

    /// The job, with the secrets that an error about it could quote, if the resource has any.
    fn job(&self, id: &ResourceId) -> std::result::Result<(Job, Option<Vec<Value>>), Outcome> {
        let order = self.dispatch.under_way.get(id).ok_or(Outcome::Cancelled)?;
        if order.action.verb == Verb::SetCondition {
            let request = order.request.as_ref().map(Document::value).unwrap_or_default();
            let (object, api_version) = (id.clone(), object::text(&request, "/apiVersion").into());
            return Ok((
                Job {
                    object,
                    api_version,
                    action: order.action.clone(),
                    request,
                    scope: Scope::All,
                    dry_run: false,
                },
                None,
            ));
        }
        // It may have queued for long. Whatever was asked since then takes effect before it is sent.
        let resource = self.state().managed(id).filter(|resource| is_still_wanted(resource, order.decision));
        let desired = resource.and_then(|found| found.desired.as_ref()).ok_or(Outcome::Cancelled)?;
        let mut job = Job {
            object: id.named(&order.action.name),
            api_version: desired.api_version.clone(),
            action: order.action.clone(),
            request: Value::Null,
            scope: desired.policy.scope.clone(),
            dry_run: false,
        };
        let has_secrets = resource.is_some_and(|resource| is_or_was_sensitive(id, resource));
        if !matches!(order.action.verb, Verb::Delete | Verb::Retire) {
            job.request = order.request.as_ref().unwrap_or(&desired.document).value();
            if has_secrets && secrets::unseal(&self.vault, &mut job.request, &desired.document).is_none() {
                let message =
                    "a secret value is missing from the state folder; apply the manifest again to supply it";
                return Err(Outcome::Failed(Fault::new(Persistence::Lasting, message)));
            }
        }
        Ok((job, has_secrets.then(|| self.secrets_of(id))))
    }

    /// Those that are declared, and those that were last written.
    pub(super) fn secrets_of(&self, id: &ResourceId) -> Vec<Value> {
        let Some(resource) = self.state().resources.get(id) else { return Vec::new() };
        let declared = resource.desired.iter().map(|desired| &desired.document);
        let documents = declared.chain(resource.baseline.iter().map(|baseline| &baseline.declared));
        documents.flat_map(|document| secrets::secrets_of(&self.vault, document)).collect()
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

        let before = self.before_write(id);
        let document = answer.object.map(|object| Document::new(&self.for_the_record(id, object)));
        let finished =
            Draft::about(id, Fact::Finished(answer.outcome.clone())).with(document).because([decision]);
        let seq = self.record(finished);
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
        if action.token.is_some() && answer.outcome != Outcome::Applied && !self.is_preview() {
            self.look_again_after_operation(id);
        }
        later.into_iter().for_each(|sighting| self.consider(id, sighting));
    }

    /// The server knows nothing of what a preview pretends to have written, so its answer would undo that.
    fn pretend_condition(&self, id: &ResourceId) -> Option<Answer> {
        let resource = self.state().resources.get(id).filter(|_| self.planner.is_assumed(id))?;
        let mut object = resource.object()?.document.value();
        let wanted = resource.condition.as_ref()?.wanted.as_ref().map(Document::value);
        overwrite(&mut object, serde_json::json!({"status": {"conditions": Vec::from_iter(wanted)}}));
        Some(Answer { outcome: Outcome::Accepted, object: Some(object), version: None })
    }

    /// A dry run fails for want of a namespace, kind or right that the same plan would have made by then.
    fn excuse_in_preview(&self, id: &ResourceId, request: Option<&Document>, answer: Answer) -> Answer {
        let Outcome::Failed(fault) = &answer.outcome else { return answer };
        let for_want = matches!(fault.code, Some(403 | 404)) || fault.persistence == Persistence::Doubtful;
        let excused = for_want
            && self.planner.graph().dependencies(id).any(|(other, _)| self.planner.is_assumed(other));
        let resource = self.state().managed(id).filter(|_| excused);
        let Some((resource, desired)) = resource.and_then(|found| Some((found, found.wanted()?))) else {
            return answer;
        };
        let mut object = resource.object().map(|live| live.document.value()).unwrap_or_default();
        let mut request = request.unwrap_or(&desired.document).value();
        secrets::unseal(&self.vault, &mut request, &desired.document);
        overwrite(&mut object, request);
        Answer { outcome: Outcome::Applied, object: Some(object), version: None }
    }

    pub(super) fn survey_again(&mut self, id: &ResourceId) {
        if !self.dispatch.is_surveying(id) {
            self.dispatch.surveys.remove(id);
            self.survey(id);
        }
    }

    fn survey(&mut self, id: &ResourceId) {
        let names =
            self.state().managed(id).map(|resource| copies_to_survey(id, resource)).unwrap_or_default();
        if names.is_empty() || self.dispatch.is_surveying(id) || self.stop_by.is_some() {
            return;
        }
        let Some(target) = self.target(&id.target) else { return };
        self.dispatch.surveys.insert(id.clone(), Survey::Running(names));
        let (in_use, id) = (target.names_in_use(id), id.clone());
        self.send_when_ready(async move { Message::Surveyed(id, in_use.await) });
    }

    pub(super) fn surveyed(&mut self, id: &ResourceId, in_use: Result<BTreeSet<String>>) {
        let Some(Survey::Running(mut unused)) = self.dispatch.surveys.insert(id.clone(), Survey::Resting)
        else {
            return;
        };
        let Some(resource) = self.state().managed(id) else { return };
        let interval =
            if resource.withdrawal.is_some() { WITHDRAWN_SURVEY_INTERVAL } else { SURVEY_INTERVAL };
        if unused != copies_to_survey(id, resource) {
            return self.survey_again(id);
        }
        match in_use {
            Ok(in_use) => {
                unused.retain(|name| !in_use.contains(name));
                if resource.unused.as_ref().map_or(&[][..], |(_, known)| known) != unused {
                    self.record(Draft::about(id, Fact::Surveyed { unused }));
                }
            }
            Err(error) => tracing::warn!("{error}"),
        }
        self.send_after(interval, Message::SurveyDue(id.clone()));
    }
}

/// The event that started a backoff, and how long it lasts.
fn running_backoff(resource: &Resource) -> Option<(Seq, Duration)> {
    let failure = resource.failure.as_deref().or_else(|| resource.condition.as_ref()?.failure.as_ref());
    match (&resource.skip, failure) {
        (Some((seq, Skip::Contested)), _) => Some((*seq, FIGHT_PAUSE)),
        (_, Some(failure)) if failure.is_retried() && failure.lifted_by.is_none() => {
            Some((failure.seq, backoff(failure.attempts, LONGEST_BACKOFF)))
        }
        _ => None,
    }
}

/// An error can quote the live object, whose secrets the new manifest may no longer mention.
fn is_or_was_sensitive(id: &ResourceId, resource: &Resource) -> bool {
    let declared = resource.desired.iter().map(|desired| &desired.document);
    let mut documents = declared.chain(resource.object().map(|live| &live.document));
    documents.any(|document| {
        let text = String::from_utf8_lossy(document.bytes());
        (id.is("", "Secret") || text.contains("sensitive-fields") || text.contains("NoEcho"))
            && !secrets::sensitive_paths(id, &document.value(), &[]).is_empty()
    })
}

fn is_still_wanted(resource: &Resource, decision: Seq) -> bool {
    resource.asked_at().max(resource.paused) < Some(decision)
}

fn scrubbed(mut answer: Answer, secrets: Option<Vec<Value>>) -> Answer {
    if let Outcome::Failed(fault) = &mut answer.outcome {
        if let Some(secrets) = secrets {
            fault.message = secrets::scrub(&fault.message, &secrets);
        }
        fault.shorten();
    }
    answer
}

fn overwrite(object: &mut Value, with: Value) {
    match (object, with) {
        (Value::Object(members), Value::Object(with)) => {
            with.into_iter()
                .for_each(|(key, value)| overwrite(members.entry(key).or_insert(Value::Null), value));
        }
        (object, with) => *object = with,
    }
}
