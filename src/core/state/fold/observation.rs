//! The fold of an observation: whose the object is, whether it changed, and whether that is drift.

use serde_json::Value;
use wherefore_kinds::kubernetes::bookkeeping::is_bookkeeping;
use wherefore_kinds::kubernetes::references::schema_referents;
use wherefore_model::{Document, EventKind, FieldPath, object, ownership};

use super::{Fold, health, lift_failure, push_cause};
use crate::state::{Baseline, Resource};

/// What we sent, as far as the object itself says.
fn as_sent(found: &Value) -> Value {
    let ours = ownership::our_fields(found).and_then(|ours| ownership::project(found, ours, None));
    ours.unwrap_or_else(|| object::declarable(found))
}

impl Fold<'_> {
    pub(super) fn observe(&self, resource: &mut Resource) {
        let after = self.event.document.as_ref().map(Document::value);
        let earlier = resource.observed.live.replace(self.live(after.as_ref()));
        resource.observed.unreadable = None;
        health::follow(self.id, resource, after.as_ref());
        self.follow_pause_annotation(resource, after.as_ref());
        after.iter().for_each(|after| super::cluster::follow(self.id, resource, after));
        match &after {
            Some(after) => self.recognize_our_create(resource, after),
            None if resource.ownership.deletion_accepted.is_some() => resource.ownership.uid = None,
            None => {}
        }
        let completed = resource.is_ours() && self.has_completed(resource);
        if completed && let Some(baseline) = &mut resource.ownership.baseline {
            baseline.completed = true;
        }
        match earlier {
            // Its result is still to be recorded.
            Some(_) if after.as_ref().is_some_and(|after| resource.stack.shows_unanswered_update(after)) => {}
            Some(earlier) => {
                self.compare(resource, earlier.object.map(|object| object.document.value()), after)
            }
            // An earlier release kept what was gone, and recorded its return as following that absence.
            None if self.event.previous.is_some()
                || self.event.kind.has_appeared()
                || (after.is_none() && matches!(self.event.kind, EventKind::Logged { .. })) =>
            {
                resource.observed.last_change = Some(self.event.seq)
            }
            None => {}
        }
    }

    fn recognize_our_create(&self, resource: &mut Resource, found: &Value) {
        let bears_our_manager = self.in_directory || ownership::our_fields(found).is_some();
        if !bears_our_manager || resource.is_ours() {
            return;
        }
        let sent = resource.ownership.unanswered_create.as_ref();
        let Some((sent, answer)) = sent.zip(self.event.document.clone()) else { return };
        let declared = sent.declared.clone().unwrap_or_else(|| Document::new(&as_sent(found)));
        let (decided, refers_to) = (sent.decided, schema_referents(self.id, &declared.value()));
        resource.ownership.uid = Some(object::uid(found).into());
        // What was known of the object that it replaced must not be taken to describe it.
        (resource.ownership.deletion_accepted, resource.attempt.dry_run_passed) = (None, None);
        resource.ownership.baseline =
            Some(Box::new(Baseline { decided, intent: None, declared, answer, refers_to, completed: false }));
    }

    fn compare(&self, resource: &mut Resource, before: Option<Value>, after: Option<Value>) {
        let seq = self.event.seq;
        let same_object = before.as_ref().zip(after.as_ref()).filter(|(before, after)| {
            object::uid(before) == object::uid(after)
                && object::is_terminating(before) == object::is_terminating(after)
        });
        let drifted =
            same_object.is_none_or(|(before, after)| !resource.owned_changes(before, after).is_empty());
        let matters = |path: &FieldPath| !is_bookkeeping(path, resource.desired.declared.is_some());
        let edited = || {
            same_object.is_some_and(|(before, after)| {
                object::changes(before, after).iter().any(|change| matters(&change.path))
            })
        };
        if drifted || edited() {
            // A stack changes as it rolls back, which is no reason to send the same change again.
            if !self.is_deployed_stack
                || resource.attempt.failure.as_ref().is_some_and(|failure| failure.is_retried())
            {
                lift_failure(resource, seq);
            }
            if resource.ownership.deletion_accepted.is_none() {
                resource.observed.last_change = Some(seq);
            }
        }
        if drifted && let Some(baseline) = &resource.ownership.baseline {
            let is_as_written = |after: Value| {
                !object::is_terminating(&after)
                    && resource.owned_changes(&baseline.answer.value(), &after).is_empty()
            };
            if resource.is_ours() && after.is_some_and(is_as_written) {
                resource.observed.drift.clear()
            } else {
                push_cause(&mut resource.observed.drift, seq)
            }
        }
    }
}
