//! Deletions that follow from another object's: a Namespace's, an owner's, a Machine's, or a Node's drain.

use jiff::SignedDuration;
use wherefore_kinds::causes::owners::{deletes_dependents_first, owners};
use wherefore_kinds::causes::pods::{self, Disruption};
use wherefore_kinds::causes::{nodes, users};
use wherefore_kinds::kubernetes::definitions::namespace_of;
use wherefore_model::{Person, ResourceId, Result, Strength, object};

use super::owned::known_as;
use super::versions::{Edit, Position, first};
use super::{Cause, Trace, Tracer};
use crate::transition::{Effect, Transition};

/// A budget can hold up a drain's evictions for long.
const LONGEST_DRAIN: SignedDuration = SignedDuration::from_hours(1);

pub fn of_release(tracer: &Tracer, change: &Transition) -> Result<Trace> {
    let marking = tracer.start_of_deletion(change.event.seq)?;
    Ok(Trace::because(marking.map(|seq| Cause::new(seq, Strength::Proven))))
}

/// How sure it is that this controller made the deletion. `None` if somebody else did, or may well have.
fn strength_for(change: &Transition, controller: &str) -> Option<Strength> {
    let is_it = |person: &Person| person.controller.as_deref() == Some(controller);
    let may_be_it = |person: &Person| {
        is_it(person)
            || (person.controller.is_none() && person.tool.as_deref() == Some(users::CONTROLLER_MANAGER))
    };
    match &change.attribution {
        None => (!change.is_unwatched()).then_some(Strength::Likely),
        Some(attribution) => match attribution.request().map(|request| &request.person) {
            Some(person) if is_it(person) => {
                Some(attribution.strength.min(Strength::proven_if(users::is_system(person))))
            }
            Some(person) => may_be_it(person).then_some(Strength::Likely),
            // Several controllers race to clear up.
            None => {
                let mut people = attribution.requests.iter().map(|request| &request.person);
                (people.clone().all(|it| it.controller.is_some()) && people.any(is_it))
                    .then_some(Strength::Likely)
            }
        },
    }
}

pub fn with_namespace(tracer: &Tracer, change: &Transition) -> Result<Trace> {
    let Some((namespace, strength)) =
        namespace_of(&change.id).zip(strength_for(change, users::NAMESPACE_CONTROLLER))
    else {
        return Ok(Trace::default());
    };
    let deletion = tracer.deletion_before(&namespace, effect_of(change))?.filter(|it| came_first(it, change));
    let is_said = strength == Strength::Proven && deletion.is_none();
    let trace = Trace::because(deletion.map(|deletion| Cause::new(deletion.seq(), strength)));
    Ok(if is_said {
        trace.noting("it went with its Namespace, whose deletion is not recorded")
    } else {
        trace
    })
}

/// Of one in a gap, that shows only in a controller's having acted on it.
fn came_first(deletion: &Edit, effect: &Transition) -> bool {
    !deletion.after.is_unwatched || effect.attribution.is_some()
}

fn effect_of(change: &Transition) -> Position {
    let at = Position::of(&change.event);
    if change.is_unwatched() { at.with_gap_around() } else { at }
}

pub fn with_owners(tracer: &Tracer, change: &Transition) -> Result<Trace> {
    let by_collector = strength_for(change, users::GARBAGE_COLLECTOR);
    let unexplained = || match by_collector == Some(Strength::Proven) {
        true => {
            Trace::default().noting("it was collected as garbage, and its owner's deletion is not recorded")
        }
        false => Trace::default(),
    };
    let mut causes = Vec::new();
    for owner in owners(&change.id, change.object()) {
        let Some(id) = known_as(tracer, &owner.id)? else { return Ok(unexplained()) };
        let Some(deletion) =
            deletion_of(tracer, &id, owner.uid, effect_of(change))?.filter(|it| came_first(it, change))
        else {
            return Ok(unexplained());
        };
        let last = tracer.edits_before(&id, effect_of(change))?.next().transpose()?;
        let last = last.map(|last| tracer.transition_at(last.seq())).transpose()?.flatten();
        let waiting =
            last.as_ref().and_then(|last| last.after.as_ref()).filter(|it| object::uid(it) == owner.uid);
        // An operator clears up after its own objects, and holds them until it has.
        let by_operator = waiting.is_some()
            && wherefore_kinds::is_custom(&id)
            && !change.is_by_hand()
            && !change.is_unwatched();
        let strength = by_collector.or(by_operator.then_some(Strength::Likely));
        let Some(strength) = strength.filter(|_| waiting.is_none_or(|it| deletes_dependents_first(&id, it)))
        else {
            return Ok(Trace::default());
        };
        causes.push(Cause::new(
            deletion.seq(),
            strength.min(Strength::proven_if(deletion.deleted_uid().is_some())),
        ));
    }
    // It stayed until the last of them went.
    causes.sort_by_key(|cause| std::cmp::Reverse(cause.event));
    Ok(if causes.is_empty() { unexplained() } else { Trace::because(causes) })
}

/// Another object may have taken the name since.
fn deletion_of(tracer: &Tracer, id: &ResourceId, uid: &str, effect: Position) -> Result<Option<Edit>> {
    let is_later_life = |edit: &Edit| edit.after.object.as_ref().is_some_and(|object| object.uid != uid);
    let Some(last) = first(tracer.edits_before(id, effect)?, |edit| !is_later_life(edit))? else {
        return Ok(None);
    };
    if last.after.object.as_ref().is_some_and(|object| !object.is_terminating) {
        return Ok(None);
    }
    let start = tracer.start_of_deletion(last.seq())?.map(|seq| tracer.edit(seq)).transpose()?.flatten();
    Ok(start.filter(|start| start.deleted_uid().is_none_or(|deleted| deleted == uid)))
}

pub fn of_disruption(tracer: &Tracer, change: &Transition) -> Result<Trace> {
    let disruption = Disruption::of(change.object()).or(change.is_eviction().then_some(Disruption::Eviction));
    let Some(disruption) = disruption else { return Ok(Trace::default()) };
    let (effect, words) = (Position::of(&change.event), disruption.words());
    let Some(node) = pods::node_name(change.object()).map(|name| nodes::node(&change.id.target, name)) else {
        return Ok(Trace::default().noting(words));
    };
    if disruption == Disruption::NodeGone {
        let deletion = tracer.deletion_before(&node, effect)?;
        return Ok(Trace::because(deletion.map(|deletion| Cause::likely(deletion.seq()))).noting(words));
    }
    let is_cordoned = |edit: &Edit| edit.after.object.as_ref().is_some_and(|node| node.is_cordoned);
    let start = first(tracer.edits_before(&node, effect)?, |edit| {
        !is_cordoned(edit) || edit.earlier().is_none_or(|earlier| !earlier.is_cordoned)
    })?;
    let start = start.filter(|edit| effect.time.duration_since(edit.after.at.time) < LONGEST_DRAIN);
    let cordon = start.map(|edit| tracer.transition_at(edit.seq())).transpose()?.flatten();
    let Some(cordon) = cordon.filter(|it| disruption == Disruption::Eviction && it.cordons() == Some(true))
    else {
        return Ok(Trace::default().noting(words));
    };
    Ok(match change.person().zip(cordon.person()) {
        Some((one, other)) if one.is_same_user(other) => Trace::because([Cause::likely(cordon.event.seq)])
            .noting(format!("{words}, probably in a drain of {node}")),
        _ => Trace::default().noting(format!("{words}; {node} was cordoned in event {}", cordon.event.seq)),
    })
}

/// A Node comes with its Machine, and is drained and deleted when that goes. The two are mostly in different clusters.
pub fn of_node(tracer: &Tracer, change: &Transition) -> Result<Trace> {
    let is_leaving = change.is_deletion() || change.cordons() == Some(true);
    if !nodes::is_node(&change.id) || change.is_by_hand() || !(is_leaving || change.effect == Effect::Created)
    {
        return Ok(Trace::default());
    }
    // It is told of its Machine only after it has joined.
    let now = tracer.view.state.resources.get(&change.id).and_then(|known| known.object());
    let now = now.filter(|now| now.uid == object::uid(change.object())).map(|now| now.document.value());
    let effect = Position { version: None, ..Position::of(&change.event) };
    for target in tracer.view.state.targets.keys() {
        let Some(machine) = nodes::machine_of(now.as_ref().unwrap_or(change.object()), target) else { break };
        let effect = if *target == change.id.target {
            Position::of(&change.event)
        } else {
            with_delay(tracer, &machine, effect)?
        };
        let cause = match is_leaving {
            true => tracer.deletion_before(&machine, effect)?,
            false => first(tracer.edits_before(&machine, effect)?, Edit::is_creation)?,
        };
        if let Some(cause) = cause {
            return Ok(Trace::because([Cause::likely(cause.seq())]));
        }
    }
    Ok(Trace::default())
}

/// Two clusters' versions can't be compared, and a Machine's events are recorded later than they arrived.
fn with_delay(tracer: &Tracer, machine: &ResourceId, effect: Position) -> Result<Position> {
    let mut end = effect;
    for seq in tracer.events_of(machine)?.iter().filter(|seq| **seq > effect.seq) {
        if Position::of(&tracer.view.history.event(*seq)?).time > effect.time {
            break;
        }
        end.seq = seq + 1;
    }
    Ok(end)
}
