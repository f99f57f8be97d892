//! The fold of a condition that a composer keeps on an object. It runs beside the object's own desired state.

use wherefore_kinds::kubernetes::conditions::with_condition;
use wherefore_kinds::updates::CONDITION_TYPE;
use wherefore_model::{Document, Event, EventKind, Outcome, ResourceId, Verb, object};

use crate::state::resource::Condition;
use crate::state::{Failure, Resource, fight};

pub fn want(resource: &mut Resource, event: &Event, by: &ResourceId, offered: &[String]) {
    resource.desired.condition = Some(Box::new(Condition {
        seq: event.seq,
        by: by.clone(),
        wanted: event.document.clone(),
        offered: offered.into(),
        is_met: false,
        written: resource.desired.condition.as_ref().and_then(|earlier| earlier.written),
        failure: None,
        repairs: None,
        contested: None,
    }));
}

pub fn finish(resource: &mut Resource, event: &Event, outcome: &Outcome) {
    let Some(condition) = &mut resource.desired.condition else { return };
    let earlier = condition.failure.take();
    match outcome {
        Outcome::Accepted => {
            condition.repairs =
                condition.was_written().then(|| fight::count_repair(condition.repairs, event.time));
            condition.written = Some(event.seq);
        }
        Outcome::Failed(error) => {
            condition.failure = Some(Failure::after(earlier.as_ref(), event.seq, Verb::SetCondition, error))
        }
        _ => {}
    }
}

/// Whether this backoff was that of a fight over the condition. The object's own backoffs run apart from it.
pub fn is_fight_backoff(resource: &Resource, retry: &Event) -> bool {
    let contested = resource.desired.condition.as_ref().and_then(|condition| condition.contested);
    contested.is_some_and(|since| retry.causes.contains(&since))
}

pub fn contest(resource: &mut Resource, event: &Event) {
    resource.desired.condition.iter_mut().for_each(|condition| condition.contested = Some(event.seq));
}

pub fn end_fight(resource: &mut Resource) {
    if let Some(condition) = &mut resource.desired.condition {
        (condition.repairs, condition.contested) = (None, None);
    }
}

/// Compares the wanted condition with the live one, after any event that may have moved either.
pub fn follow(resource: &mut Resource, event: &Event) {
    let (Some(live), Some(condition)) = (&resource.observed.live, &mut resource.desired.condition) else {
        return;
    };
    let was_seen = live.seq == event.seq;
    let object = live.object.as_ref().map(|object| object.document.value());
    if (was_seen || event.kind == EventKind::RetryDue)
        && let Some(failure) = &mut condition.failure
    {
        failure.lifted_by = Some(event.seq);
    }
    let Some(object) = object else { return resource.desired.condition = None };
    let wanted = condition.wanted.as_ref().map(Document::value);
    condition.is_met =
        with_condition(object::items(&object, "/status/conditions"), CONDITION_TYPE, wanted.as_ref(), "")
            .is_none();
    if condition.is_met {
        (condition.failure, condition.contested) = (None, None);
    }
    resource.desired.condition.take_if(|condition| condition.is_met && wanted.is_none());
}
