//! How each event changes the state.

use jiff::SignedDuration;
use serde_json::Value;

use super::resource::{Live, LiveObject, Pending, Superseded, Withdrawal};
use super::{Baseline, Desired, Failure, Resource, State, condition, operation};
use crate::compose::eksctl;
use crate::model::health::{self, Health};
use crate::model::kinds::{self, KindInfo};
use crate::model::policy::Policy;
use crate::model::references::references;
use crate::model::{
    Action, Declaration, Document, Event, Fact, FieldPath, Location, Outcome, ResourceId, Seq, Skip, Verb,
    object, ownership,
};

/// Bounds the lists of causes, so that memory does not follow the length of history.
const CAUSES_KEPT: usize = 8;
/// Repairs closer together than this are part of one fight.
const FIGHT_WINDOW: SignedDuration = SignedDuration::from_secs(10);

impl State {
    pub fn apply(&mut self, event: &Event) {
        (self.seq, self.time) = (event.seq, event.time);
        if let Fact::Target { name, location } = &event.fact {
            self.targets.insert(name.clone(), location.clone());
        }
        let Some(id) = &event.resource else { return };
        let in_directory = self.is_directory(&id.target);
        let resource = self.resources.entry(id.clone()).or_default();
        let was_renamed = resource.renamed.is_some() || !resource.superseded.is_empty();
        let step = Step { id, event, in_directory };
        match &event.fact {
            Fact::Declared(declaration) => {
                // Stacks go to their own regions, whatever their set's target is.
                if !matches!(self.targets.get(&id.target), Some(Location::Aws { .. })) {
                    self.sets.entry(declaration.set.clone()).or_insert_with(|| id.target.clone());
                }
                step.declare(resource, declaration);
            }
            Fact::Withdrawn { allow_cascade, adopt } => {
                resource.withdrawal =
                    Some(Withdrawal { seq: event.seq, allow_cascade: *allow_cascade, adopt: *adopt });
                (resource.skip, resource.failure, resource.unused) = (None, None, None);
            }
            // It stays in place, so its referrers must keep using its current name.
            Fact::Forgotten | Fact::Skipped(Skip::NotOurs) => {
                let forgotten = (event.fact == Fact::Forgotten).then_some(event.seq);
                *resource =
                    Resource { forgotten, renamed: resource.renamed.take(), ..history_only(resource) };
            }
            Fact::Skipped(Skip::Gone) => *resource = history_only(resource),
            Fact::Paused { .. } => resource.paused = Some(event.seq),
            Fact::Resumed => {
                (resource.paused, resource.resumed, resource.repairs) = (None, Some(event.seq), None);
                lift_failure(resource, event.seq);
            }
            Fact::Observed { .. } => step.observe(resource),
            Fact::Unreadable { reason } => resource.unreadable = Some((event.seq, reason.clone())),
            Fact::Readable => resource.unreadable = None,
            Fact::Surveyed { unused } => resource.unused = Some((event.seq, unused.clone())),
            Fact::Flagged { problem } => {
                resource.problem = problem.clone().map(|problem| (event.seq, problem))
            }
            Fact::Evaluated { by, offered } => condition::want(resource, event, by, offered),
            Fact::Decided(action) => step.decide(resource, action),
            Fact::Skipped(skip) => step.skip(resource, skip),
            Fact::Finished(outcome) => step.finish(resource, outcome),
            Fact::RetryDue => {
                resource.repairs = None;
                lift_failure(resource, event.seq);
            }
            Fact::Target { .. } | Fact::Change { .. } | Fact::Pass { .. } | Fact::Redacted { .. } => {}
        }
        condition::follow(resource, event);
        if !in_directory && id.group == kinds::OUR_GROUP {
            operation::follow(resource, event);
        }
        if let Some((_, name)) = resource.renamed.as_ref().filter(|(_, name)| *name != id.name) {
            self.aliases.insert(id.named(name), id.clone());
        } else if was_renamed && resource.desired.is_none() {
            self.aliases.retain(|_, identity| identity != id);
        }
        if event.fact == Fact::Forgotten && id.group == kinds::OUR_GROUP {
            // The conditions of a forgotten source stay on their objects, and are nobody's.
            self.resources
                .values_mut()
                .for_each(|other| drop(other.condition.take_if(|condition| condition.by == *id)));
        }
    }
}

fn history_only(resource: &Resource) -> Resource {
    let (last_change, last_write) = (resource.last_change, resource.last_write);
    Resource {
        last_change,
        last_write,
        problem: resource.problem.clone(),
        condition: resource.condition.clone(),
        ..Resource::default()
    }
}

fn lift_failure(resource: &mut Resource, seq: Seq) {
    if let Some(failure) = &mut resource.failure {
        failure.lifted_by = Some(seq);
    }
}

fn push_cause(causes: &mut Vec<Seq>, seq: Seq) {
    causes.push(seq);
    causes.drain(..causes.len().saturating_sub(CAUSES_KEPT));
}

/// Controllers keep their own notes in these, as a matter of course.
fn is_bookkeeping(path: &FieldPath) -> bool {
    let path = path.to_string();
    ["metadata.annotations", "metadata.finalizers", "metadata.ownerReferences"]
        .iter()
        .any(|notes| path.starts_with(notes))
}

struct Step<'a> {
    id: &'a ResourceId,
    event: &'a Event,
    in_directory: bool,
}

impl Step<'_> {
    fn declare(&self, resource: &mut Resource, declaration: &Declaration) {
        let Some(document) = self.event.document.clone() else { return };
        let object = document.value();
        // Both were checked before they were recorded.
        let mut policy = Policy::of(&object).unwrap_or_default();
        for (name, value) in declaration.composed.iter().flat_map(|composed| &composed.policy) {
            let _ = policy.set(name, value);
        }
        let earlier = resource.desired.take();
        // What was recorded of the object was cut down, masked otherwise or in another version, so it must be read again.
        let is_read_alike = |earlier: &Desired| {
            earlier.policy.sensitive == policy.sensitive && object["apiVersion"] == earlier.api_version
        };
        if !earlier.as_deref().is_some_and(is_read_alike) {
            (resource.live, resource.unreadable) = (None, None);
        }
        let mut unapplied = earlier.map(|earlier| earlier.unapplied).unwrap_or_default();
        push_cause(&mut unapplied, self.event.seq);
        let mut refers_to: Vec<_> =
            references(self.id, &object).into_iter().map(|reference| reference.to).collect();
        refers_to.sort();
        refers_to.dedup();
        resource.desired = Some(Box::new(Desired {
            seq: self.event.seq,
            declaration: declaration.clone(),
            mentions_outputs: !self.in_directory
                && String::from_utf8_lossy(document.bytes()).contains("${stack:"),
            needs: eksctl::needs(self.id, &object),
            document,
            api_version: object::text(&object, "/apiVersion").into(),
            policy,
            immutable: kinds::holds_plain_data(self.id) && object["immutable"] == true,
            refers_to,
            defines: kinds::is_crd(self.id)
                .then(|| KindInfo::defined_by(&object))
                .map(|kind| (kind.group, kind.kind)),
            unapplied,
        }));
        (resource.withdrawal, resource.skip, resource.failure, resource.repairs) = (None, None, None, None);
        resource.taken.clear();
        resource.forgotten = None;
    }

    fn live(&self, value: Option<&Value>) -> Live {
        let object = self.event.document.clone().zip(value).map(|(document, value)| LiveObject {
            document,
            uid: object::uid(value).into(),
            health: if self.in_directory { Health::Healthy } else { health::assess(self.id, value) },
        });
        Live { seq: self.event.seq, time: self.event.time, object }
    }

    fn observe(&self, resource: &mut Resource) {
        let seq = self.event.seq;
        let after = self.event.document.as_ref().map(Document::value);
        let earlier = resource.live.replace(self.live(after.as_ref()));
        resource.unreadable = None;
        if after.is_none() && resource.deletion_accepted.is_some() {
            resource.owned = None;
        }

        let bears_our_manager =
            after.as_ref().is_some_and(|after| self.in_directory || ownership::our_fields(after).is_some());
        if resource.unanswered_create.is_some() && bears_our_manager && !resource.is_ours() {
            resource.owned = resource.object().map(|object| object.uid.clone());
            // What was known of the object that it replaced must not be taken to describe it.
            (resource.deletion_accepted, resource.rehearsed) = (None, None);
            let created = resource.unanswered_declared.take().zip(self.event.document.clone());
            resource.baseline = created.map(|(declared, answer)| {
                let refers_to =
                    references(self.id, &declared.value()).into_iter().map(|found| found.to).collect();
                Box::new(Baseline { seq, intent: None, declared, answer, refers_to, completed: false })
            });
        }
        let completed =
            self.id.is("batch", "Job") && resource.is_ours() && resource.health() == Health::Healthy;
        if let Some(baseline) = resource.baseline.as_mut().filter(|_| completed && !self.in_directory) {
            baseline.completed = true;
        }

        if matches!(self.event.fact, Fact::Observed { appeared: true, .. }) {
            resource.last_change = Some(seq);
        }
        let Some(earlier) = earlier else { return };
        let before = earlier.object.map(|object| object.document.value());
        let (changed, drifted) = match (&before, &after) {
            (Some(before), Some(after))
                if object::uid(before) == object::uid(after)
                    && object::is_terminating(before) == object::is_terminating(after) =>
            {
                let drifted = !resource.owned_changes(before, after).is_empty();
                (
                    drifted
                        || object::changes(before, after)
                            .iter()
                            .any(|change| resource.desired.is_none() || !is_bookkeeping(&change.path)),
                    drifted,
                )
            }
            _ => (true, true),
        };
        if changed {
            // A stack changes as it rolls back, which is no reason to send the same change again.
            if resource.operation.is_none()
                || resource.failure.as_ref().is_some_and(|failure| failure.is_retried())
            {
                lift_failure(resource, seq);
            }
            if resource.deletion_accepted.is_none() {
                resource.last_change = Some(seq);
            }
        }
        if let Some(baseline) = resource.baseline.as_ref().filter(|_| drifted) {
            let restored = resource.is_ours()
                && after.is_some_and(|after| {
                    !object::is_terminating(&after)
                        && resource.owned_changes(&baseline.answer.value(), &after).is_empty()
                });
            if restored { resource.drift.clear() } else { push_cause(&mut resource.drift, seq) }
        }
    }

    fn skip(&self, resource: &mut Resource, skip: &Skip) {
        resource.skip = Some((self.event.seq, skip.clone()));
        if *skip == Skip::InSync {
            resource.failure.take_if(|failure| failure.verb != Verb::Retire);
            resource.desired.iter_mut().for_each(|desired| desired.unapplied.clear());
            resource.resumed = None;
        } else if *skip != Skip::MaybeInUse {
            // A survey speaks for the moment, and is repeated only in those two states.
            resource.unused = None;
        }
    }

    fn decide(&self, resource: &mut Resource, action: &Action) {
        if action.verb != Verb::SetCondition {
            resource.skip = None;
        }
        if action.verb == Verb::Follow {
            (resource.renamed, resource.live) = (Some((self.event.seq, action.name.clone())), None);
        } else if action.verb == Verb::Claim {
            (resource.owned, resource.baseline) = (action.uid.clone(), None);
        } else {
            let (declared, refers_to) = resource
                .desired
                .as_ref()
                .map(|desired| (desired.document.clone(), desired.refers_to.clone()))
                .unzip();
            let refers_to = refers_to.unwrap_or_default();
            resource.pending =
                Some(Box::new(Pending { seq: self.event.seq, action: action.clone(), declared, refers_to }));
        }
    }

    fn finish(&self, resource: &mut Resource, outcome: &Outcome) {
        let Some(pending) = resource.pending.take() else { return };
        let (seq, verb) = (self.event.seq, pending.action.verb);
        if verb == Verb::SetCondition {
            return condition::finish(resource, seq, outcome);
        }
        let earlier_failure = resource.failure.take();
        let (mut unanswered, declared) = (false, pending.declared.clone());
        match outcome {
            Outcome::Applied => self.applied(resource, *pending),
            Outcome::Deleted if verb == Verb::Retire => {
                resource.superseded.retain(|copy| copy.name != pending.action.name);
            }
            Outcome::Deleted => {
                resource.deletion_accepted = Some(seq);
                (resource.last_change, resource.last_write) = (Some(seq), Some(seq));
            }
            Outcome::Accepted => resource.rehearsed = pending.action.intent.map(|intent| (seq, intent)),
            Outcome::Taken => {
                resource.taken.extend(self.event.document.clone().map(|found| (pending.action.name, found)));
            }
            Outcome::Failed(fault) => {
                // What was asked for while the request was under way has not been tried.
                let lifted_by = resource.asked_at().filter(|asked| *asked > pending.seq);
                resource.failure = Some(Box::new(Failure {
                    lifted_by,
                    ..Failure::after(earlier_failure.as_deref(), seq, verb, fault)
                }));
                resource.taken.clear();
                resource.unused = None;
                unanswered = fault.is_inconclusive();
            }
            Outcome::Cancelled => resource.unused = None,
            Outcome::Interrupted => {
                resource.unused = None;
                unanswered = true;
            }
        }
        if unanswered && verb == Verb::Create {
            (resource.unanswered_create, resource.unanswered_declared) = (Some(seq), declared);
        }
    }

    fn applied(&self, resource: &mut Resource, pending: Pending) {
        let Some((answer, declared)) = self.event.document.clone().zip(pending.declared) else { return };
        let (seq, time, after) = (self.event.seq, self.event.time, answer.value());
        let before = resource.object().map(|object| object.document.value());
        let may_be_idle =
            pending.action.verb == Verb::Update && resource.baseline.is_some() && resource.drift.is_empty();
        if !may_be_idle
            || before.is_none_or(|before| {
                // A stack's token tells of a change to a secret parameter, which reads the same before and after.
                !object::changes(&before, &after).is_empty()
                    || (pending.action.token.is_some()
                        && before["status"]["token"] != after["status"]["token"])
            })
        {
            (resource.last_change, resource.last_write) = (Some(seq), Some(seq));
        }
        if pending.action.verb == Verb::Rename {
            let old_name = resource.current_name(self.id).to_owned();
            if let Some(uid) = resource.owned.clone().filter(|_| resource.is_ours()) {
                resource.superseded.push(Superseded { name: old_name, uid });
            }
            resource.renamed = Some((seq, pending.action.name));
        }
        let was_repair =
            resource.baseline.as_ref().is_some_and(|baseline| baseline.intent == pending.action.intent);
        let run = resource.repairs.filter(|(_, last)| time.duration_since(*last) < FIGHT_WINDOW);
        resource.repairs = was_repair.then(|| (run.map_or(0, |(count, _)| count) + 1, time));

        resource.live = Some(self.live(Some(&after)));
        resource.owned = Some(object::uid(&after).into());
        resource.baseline = Some(Box::new(Baseline {
            seq,
            intent: pending.action.intent,
            declared,
            answer,
            refers_to: pending.refers_to,
            completed: self.id.is("batch", "Job")
                && !self.in_directory
                && resource.health() == Health::Healthy,
        }));
        if let Some(desired) = &mut resource.desired {
            desired.unapplied.retain(|declared| *declared > pending.seq);
        }
        resource.drift.clear();
        resource.taken.clear();
        resource.unanswered_declared = None;
        (resource.resumed, resource.unanswered_create, resource.deletion_accepted) = (None, None, None);
        (resource.rehearsed, resource.unused, resource.unreadable) = (None, None, None);
    }
}
