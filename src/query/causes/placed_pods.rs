//! Why a StatefulSet or a DaemonSet made or deleted a Pod. Each of theirs has a place: an ordinal, or a Node.

use serde_json::Value;
use wherefore_kinds::causes::owners::is_active;
use wherefore_kinds::causes::workloads::{is_outdated, place_of};
use wherefore_kinds::causes::{nodes, pods};
use wherefore_model::{Relation, Result, Strength, UidKey};

use super::owned::{EVENT_DELAY, Owner};
use super::rollouts::{rollouts, under_way};
use super::versions::{Edit, MOST_VERSIONS, Position, first};
use super::{Cause, Trace, Tracer};
use crate::transition::{Effect, Transition};

pub fn of_numbered(tracer: &Tracer, pod: &Transition, owner: &Owner, is_its: Option<bool>) -> Result<Trace> {
    let effect = Position::of(&pod.event);
    let Some(latest) = owner.edits_before(tracer, effect)?.next().transpose()? else {
        return Ok(Trace::default());
    };
    let place = tracer.transition_at(latest.seq())?.and_then(|set| place_of(&pod.id, set.object()));
    let Some(place) = place else { return Ok(Trace::default()) };
    // The last change of size that gave or took this place, unless the controller has caught up since.
    let moves = |edit: &Edit| edit.resizes().is_some_and(|(from, to)| (place < from) != (place < to));
    let has_caught_up = |edit: &Edit| edit.workload().is_some_and(|it| it.is_settled);
    let resize = first(owner.edits_before(tracer, effect)?, |edit| moves(edit) || has_caught_up(edit))?;
    let resize = resize.filter(|edit| moves(edit) && !edit.after.is_unwatched);
    let gives_place = |edit: &Edit| edit.resizes().is_some_and(|(_, to)| place < to);
    if pod.effect == Effect::Created {
        let loss = match &pod.previous {
            Some(absence) => {
                tracer.start_of_deletion(absence.seq)?.map(|seq| tracer.edit(seq)).transpose()?.flatten()
            }
            None => tracer.deletion_before(&pod.id, effect)?,
        };
        let loss = loss.filter(|loss| !loss.was_of_another_than(&owner.uid));
        let cause = match (resize.filter(gives_place), loss) {
            (Some(rise), Some(loss)) if rise.after.at.precedes(loss.after.at) => Some(loss),
            (rise, loss) => rise.or(loss),
        };
        return Ok(Trace::because(cause.map(|cause| Cause::likely(cause.seq()))));
    }
    match resize.filter(|edit| !gives_place(edit)) {
        Some(fall) => Ok(Trace::because([Cause::likely(fall.seq())])),
        None => {
            let mut trace = replaced(tracer, pod, owner, is_its)?;
            let frees = |edit: &Edit| {
                edit.earlier()
                    .zip(edit.workload())
                    .is_some_and(|(then, now)| (now.partition..then.workload.partition).contains(&place))
            };
            let freeing = first(owner.edits_before(tracer, effect)?, frees)?.map(|edit| edit.seq());
            // The rollout had stopped at the partition.
            if let Some(freeing) =
                freeing.filter(|seq| trace.causes.first().is_some_and(|it| it.event < *seq))
            {
                trace.causes.insert(0, Cause::likely(freeing));
            }
            Ok(trace)
        }
    }
}

/// People delete outdated Pods too, to get a stuck rollout going. So this needs the controller's own word.
fn replaced(tracer: &Tracer, pod: &Transition, owner: &Owner, is_its: Option<bool>) -> Result<Trace> {
    let effect = Position::of(&pod.event);
    let latest = owner.edits_before(tracer, effect)?.next().transpose()?;
    let latest = latest.map(|edit| tracer.transition_at(edit.seq())).transpose()?.flatten();
    if is_its != Some(true) || !latest.is_some_and(|latest| is_outdated(pod.object(), latest.object())) {
        return Ok(Trace::default());
    }
    let rollout = rollouts(tracer, owner, effect)?.next().transpose()?.filter(|it| !it.edit.is_creation());
    Ok(Trace::because(rollout.iter().flat_map(|rollout| rollout.causes(Strength::Likely))))
}

pub fn of_daemon(tracer: &Tracer, pod: &Transition, owner: &Owner, is_its: Option<bool>) -> Result<Trace> {
    let Some(node) = pods::node_name(pod.object()) else { return Ok(Trace::default()) };
    let effect = Position::of(&pod.event);
    let latest = owner.edits_before(tracer, effect)?.next().transpose()?;
    let latest = latest.map(|edit| tracer.transition_at(edit.seq())).transpose()?.flatten();
    let template = latest.as_ref().map_or(&Value::Null, |it| &it.object()["spec"]["template"]["spec"]);
    let placing = placing_edit(tracer, pod, template)?;
    if pod.effect != Effect::Created {
        let trace = replaced(tracer, pod, owner, is_its)?;
        let placing = placing.filter(|_| trace.causes.is_empty() && is_its == Some(true));
        return Ok(placing.map_or(trace, |edit| Trace::because([Cause::likely(edit.seq)])));
    }
    let siblings = tracer.view.history.related(Relation::Controller, &UidKey::of(&owner.uid))?;
    for seq in siblings.iter().rev().filter(|seq| **seq < effect.seq).take(MOST_VERSIONS) {
        let Some(sibling) = tracer.transition_at(*seq)? else { continue };
        if pods::node_name(sibling.object()) != Some(node) {
            continue;
        }
        if sibling.after.as_ref().is_some_and(is_active) {
            // It surges.
            return under_way(tracer, pod, owner);
        }
        if placing.is_some_and(|edit| Position::of(&sibling.event).precedes(edit)) {
            return Ok(Trace::because(placing.map(|edit| Cause::likely(edit.seq))));
        }
        // Otherwise the Node had no place for one in between.
        if effect.time.duration_since(Position::of(&sibling.event).time) < EVENT_DELAY {
            let loss = if sibling.is_deletion() { tracer.start_of_deletion(*seq)? } else { Some(*seq) };
            return Ok(Trace::because(loss.map(Cause::likely)));
        }
        break;
    }
    let rollout = rollouts(tracer, owner, effect)?.next().transpose()?.filter(|it| !it.is_used_up);
    let is_recent = |edit: &Edit| effect.time.duration_since(edit.after.at.time) < EVENT_DELAY;
    let new_node =
        first(tracer.edits_before(&nodes::node(&pod.id.target, node), effect)?, Edit::is_creation)?;
    let candidates = rollout.map(|rollout| rollout.edit).into_iter().chain(new_node).filter(is_recent);
    let candidates = candidates.map(|edit| edit.after.at).chain(placing);
    let latest = candidates.reduce(|one, other| if one.precedes(other) { other } else { one });
    Ok(Trace::because(latest.map(|edit| Cause::likely(edit.seq))))
}

/// The last edit of the Pod's Node, just before, that can have given or taken a place for a pod with this `spec`.
fn placing_edit(tracer: &Tracer, pod: &Transition, spec: &Value) -> Result<Option<Position>> {
    let Some(node) = pods::node_name(pod.object()) else { return Ok(None) };
    let effect = Position::of(&pod.event);
    for edit in tracer.edits_before(&nodes::node(&pod.id.target, node), effect)? {
        let at = edit?.after.at;
        if effect.time.duration_since(at.time) > EVENT_DELAY {
            break;
        }
        let edit = tracer.transition_at(at.seq)?.filter(|edit| !edit.is_unwatched());
        if edit.is_some_and(|edit| edit.changes.iter().any(|field| nodes::bears_on_placement(field, spec))) {
            return Ok(Some(at));
        }
    }
    Ok(None)
}
