//! Which autoscaler scaled a workload, and why.

use std::rc::Rc;

use wherefore_core::storage::IdPart;
use wherefore_kinds::causes::autoscalers::{HPA, forcing_limit, scales};
use wherefore_kinds::causes::{PRESET, remarks, users};
use wherefore_model::{ResourceId, Result, Seq, Strength, object, ownership};

use super::owned::{EVENT_DELAY, remarks_near};
use super::versions::{Position, first};
use super::{Cause, Origin, Trace, Tracer};
use crate::transition::{Effect, Transition};

/// How sure it is that an autoscaler made the change.
fn is_autoscaled(change: &Transition) -> Option<Strength> {
    let is_through_scale = ownership::entries(change.object())
        .iter()
        .any(|entry| entry["manager"] == users::CONTROLLER_MANAGER && entry["subresource"] == "scale");
    let controller = change.person().and_then(|person| Some((person, person.controller.as_deref()?)));
    match controller {
        Some((person, users::AUTOSCALER)) => {
            Some(change.attribution.as_ref()?.strength.min(Strength::proven_if(users::is_system(person))))
        }
        Some(_) => None,
        None => {
            (is_through_scale && change.tool() == Some(users::CONTROLLER_MANAGER)).then_some(Strength::Likely)
        }
    }
}

pub fn by_autoscaler(tracer: &Tracer, change: &Transition) -> Result<Trace> {
    let scaling = change.scaling().filter(|_| !change.is_unwatched());
    let Some(((from, to), strength)) = scaling.zip(is_autoscaled(change)) else {
        return Ok(Trace::default());
    };
    let autoscaler = match &autoscalers_of(tracer, change)?[..] {
        [only] => only.clone(),
        [] if tracer.view.state.is_ingested() => {
            return Ok(Trace::default().noting("an autoscaler scaled it, which the logs do not show"));
        }
        [] => {
            return Ok(Trace::default()
                .noting(format!("an autoscaler scaled it; `--observe {PRESET}` records which, and why")));
        }
        several => {
            let names = Vec::from_iter(several.iter().map(|it| it.id.to_string()));
            return Ok(
                Trace::default().noting(format!("{} scaled it, and nothing says which", names.join(" or ")))
            );
        }
    };
    let (name, effect) = (format!("autoscaler {}", autoscaler.id.name), Position::of(&change.event));
    let mut origin = Origin::new(name.clone(), effect.time, format!("{} chose {to} replicas", autoscaler.id));
    let remarks = remarks_near(tracer, object::uid(autoscaler.object()), effect, EVENT_DELAY)?;
    let reason = remarks.iter().find_map(|(at, remark)| Some((at, remarks::rescale_reason(remark, to)?)));
    origin.detail = reason.map(|(_, reason)| reason.into());
    if let Some(limit) = forcing_limit(autoscaler.object(), from, to) {
        origin.detail.get_or_insert(format!("its {limit} is {to}"));
        origin.because.extend(beyond_limit(tracer, change, &autoscaler.id, limit)?.map(Cause::likely));
    }
    if let (Some((at, reason)), []) = (reason, &origin.because[..]) {
        let metric = Origin::new(name, at.time, format!("it found: {reason}"));
        origin.because.push(metric.shown_by(at.seq, Strength::Likely));
    }
    let is_unexplained = origin.detail.is_none();
    let trace = Trace::because([origin.shown_by(autoscaler.event.seq, strength)]);
    Ok(if is_unexplained {
        trace.noting("the autoscaler's reason is unknown: its Event is not recorded")
    } else {
        trace
    })
}

/// As they were then. One that an audit log first shows afterwards counts too, since it reports after it has scaled.
fn autoscalers_of(tracer: &Tracer, change: &Transition) -> Result<Vec<Rc<Transition>>> {
    let (id, effect, mut found) = (&change.id, Position::of(&change.event), Vec::new());
    for autoscaler in
        tracer.view.history.known_ids(&[&id.target, HPA.0, HPA.1, &id.namespace], IdPart::Name)?
    {
        let version = match tracer.edits_before(&autoscaler, effect)?.next().transpose()? {
            Some(edit) => tracer.transition_at(edit.seq())?,
            None => {
                let earliest = tracer
                    .events_of(&autoscaler)?
                    .first()
                    .map(|seq| tracer.transition_at(*seq))
                    .transpose()?;
                let is_prompt = |it: &Transition| it.event.time.duration_since(effect.time) < EVENT_DELAY;
                earliest.flatten().filter(|it| it.effect == Effect::Found && is_prompt(it))
            }
        };
        found.extend(version.filter(|it| it.after.as_ref().is_some_and(|autoscaler| scales(autoscaler, id))));
    }
    Ok(found)
}

/// What put the workload outside the limit: a new limit, or a size that somebody else set.
fn beyond_limit(
    tracer: &Tracer,
    change: &Transition,
    autoscaler: &ResourceId,
    limit: &str,
) -> Result<Option<Seq>> {
    let effect = Position::of(&change.event);
    let resize = first(tracer.edits_before(&change.id, effect)?, |edit| edit.resizes().is_some())?;
    for edit in tracer.edits_before(autoscaler, effect)? {
        let edit = edit?;
        if resize.as_ref().is_some_and(|resize| edit.after.at.precedes(resize.after.at)) {
            break;
        }
        let Some(version) = tracer.transition_at(edit.seq())? else { continue };
        let paths = version.changes.iter().map(|field| field.path.clone());
        let mut paths = paths.chain(version.requested().into_iter().map(|(path, _)| path));
        if edit.is_creation() || paths.any(|path| path.to_string() == format!("spec.{limit}")) {
            return Ok(Some(edit.seq()));
        }
    }
    let recent = resize.filter(|resize| effect.time.duration_since(resize.after.at.time) < EVENT_DELAY);
    Ok(recent.map(|resize| resize.seq()))
}
