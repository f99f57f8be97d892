//! How each event changes the state.

mod action;
mod condition;
mod observation;

use serde_json::Value;

use super::resource::{Live, LiveObject, Withdrawal};
use super::{Desired, Resource, State, operation};
use crate::compose::eksctl;
use crate::model::health::{self, Health};
use crate::model::kinds::{self, KindInfo};
use crate::model::policy::Policy;
use crate::model::references::referents;
use crate::model::{Declaration, Event, Fact, Location, ResourceId, Seq, Skip, object, stack};

/// Bounds the lists of causes, so that memory does not follow the length of history.
const CAUSES_KEPT: usize = 8;

impl State {
    pub fn apply(&mut self, event: &Event) {
        (self.seq, self.time) = (event.seq, event.time);
        if let Fact::Target { name, location } = &event.fact {
            self.targets.insert(name.clone(), location.clone());
        }
        let Some(id) = &event.resource else { return };
        let in_directory = self.is_directory(&id.target);
        let resource = self.resources.get_or_insert_with(id, Resource::default);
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
            Fact::Rechecked { differs } => {
                resource.recheck =
                    event.document.clone().filter(|_| *differs).map(|answer| (event.seq, answer))
            }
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
            Fact::Target { .. }
            | Fact::Change { .. }
            | Fact::Pass { .. }
            | Fact::Redacted { .. }
            | Fact::Compacted { .. } => {}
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
        ever_sealed: resource.ever_sealed.clone(),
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
        let tokens =
            stack::secret_parameters(&object).filter_map(|name| object["spec"]["parameters"][name].as_str());
        resource.ever_sealed.extend(tokens.filter(|_| stack::is_stack(self.id)).map(Into::into));
        let earlier = resource.desired.take();
        // What was recorded of the object was cut down, masked otherwise or in another version, so it must be read again.
        let is_read_alike = |earlier: &Desired| {
            earlier.policy.sensitive == policy.sensitive
                && object["apiVersion"] == earlier.api_version
                && (!stack::is_stack(self.id)
                    || stack::secret_parameters(&earlier.document.value())
                        .eq(stack::secret_parameters(&object)))
        };
        if !earlier.as_deref().is_some_and(is_read_alike) {
            (resource.live, resource.unreadable) = (None, None);
        }
        let mut unapplied = earlier.map(|earlier| earlier.unapplied).unwrap_or_default();
        push_cause(&mut unapplied, self.event.seq);
        resource.desired = Some(Box::new(Desired {
            seq: self.event.seq,
            declaration: declaration.clone(),
            mentions_outputs: !self.in_directory && document.text().contains("${stack:"),
            needs: eksctl::needs(self.id, &object),
            document,
            api_version: object::text(&object, "/apiVersion").into(),
            policy,
            immutable: kinds::holds_plain_data(self.id) && object["immutable"] == true,
            refers_to: referents(self.id, &object),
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
}
