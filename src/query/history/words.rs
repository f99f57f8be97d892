//! A root cause in a line.

use std::collections::BTreeSet;

use serde_json::Value;
use wherefore_kinds::kubernetes::bookkeeping::is_bookkeeping;
use wherefore_model::diff::FieldChange;
use wherefore_model::{Command, Event, EventKind, Evidence, Person, Result, Strength};

use super::RootCause;
use super::roots::Root;
use super::tally::Tally;
use crate::authorship::Authorship;
use crate::causes::Tracer;
use crate::describe::request_words;
use crate::transition::{Effect, Transition};
use crate::{command_word, summary};

const FIELDS_NAMED: usize = 2;
const LONGEST_VALUE: usize = 60;

pub fn row(tracer: &Tracer, root: &Root, tally: &Tally) -> Result<RootCause> {
    let event = tracer.view.history.event(root.event)?;
    let change = tracer.transition(&event)?.filter(|_| !matches!(event.kind, EventKind::Finished(_)));
    let mut row = RootCause {
        event: event.seq,
        time: event.time,
        resource: event.resource.clone(),
        impact: tally.impact(),
        strength: tally.strength,
        ..RootCause::default()
    };
    let Some(change) = change else {
        let mut row = of_our_own(tracer, &event, tally, row)?;
        row.what += &released_by(tracer, &event)?;
        return Ok(row);
    };
    row.authorship = tracer.authorship(&change)?;
    row.what = what(&change, tally);
    if tally.own_changes > 1 {
        row.what += &format!(", and {} more", tally.own_changes - 1);
    }
    row.who = match &row.authorship.person {
        Some(person) => {
            let tool = person.who.tool.as_ref().map(|tool| format!(" ({tool})")).unwrap_or_default();
            match person.who.controller.as_ref().filter(|_| person.who.user.starts_with("system:")) {
                Some(controller) => format!("{}{controller}", person.strength.adverb()),
                None => format!("{}{}{tool}", person.strength.adverb(), person.who),
            }
        }
        None if change.incident().is_some() => "its node".into(),
        None if let Some(names) = row.authorship.names() => names,
        None => change.tool().map_or("unknown".into(), |tool| format!("unknown ({tool})")),
    };
    if let Some(origin) = &root.origin {
        row.what += &match &origin.detail {
            Some(detail) if row.what.contains(": ") => format!(" ({detail})"),
            detail => detail.as_ref().map(|detail| format!(": {detail}")).unwrap_or_default(),
        };
        if let Some(user) = origin.user.clone() {
            row.who = format!("probably {user} ({})", origin.name);
            row.authorship = Authorship::named(
                Person { user, ..Person::default() },
                Strength::Likely,
                Evidence::Time,
                origin.time,
            );
        } else if !change.is_by_hand() || row.authorship.is_empty() {
            row.who.clone_from(&origin.name);
        }
    }
    if tally.has_written(&change.id) {
        row.what += "; put back";
    }
    Ok(row)
}

/// What a pause held back is counted under its own root, and the resumption must not look as if it did nothing.
fn released_by(tracer: &Tracer, event: &Event) -> Result<String> {
    let history = tracer.view.history;
    let ends = match event.kind {
        EventKind::Change { command: Command::Resume, .. } => history.effects(event.seq)?,
        EventKind::PauseExpired => vec![event.seq],
        _ => Vec::new(),
    };
    let mut written = BTreeSet::new();
    for end in ends {
        for effect in history.effects(end)?.into_iter().filter(|seq| *seq <= tracer.view.state.seq) {
            let effect = history.event(effect)?;
            written.extend(effect.resource.filter(|_| matches!(effect.kind, EventKind::Decided(_))));
        }
    }
    Ok(match Vec::from_iter(written)[..] {
        [] => String::new(),
        [ref only] => format!("; this let a held write to {only} go ahead"),
        ref several => format!("; this let held writes to {} resources go ahead", several.len()),
    })
}

pub fn of_our_own(tracer: &Tracer, event: &Event, tally: &Tally, row: RootCause) -> Result<RootCause> {
    if event.kind == EventKind::Hidden {
        let what = format!("{}{}", summary(event), outcome(tally));
        return Ok(RootCause { who: "hidden".into(), what, ..row });
    }
    let EventKind::Change { command, message, .. } = &event.kind else {
        let about = event.resource.as_ref().map(|id| format!("{id}: ")).unwrap_or_default();
        return Ok(RootCause { who: "wherefore".into(), what: about + &summary(event), ..row });
    };
    let outcome = outcome(tally);
    let heading = match (command, message) {
        (Command::Apply, Some(message)) => format!("\"{message}\""),
        (command, Some(message)) => format!("{} \"{message}\"", command_word(*command)),
        (command, None) => command_word(*command).into(),
    };
    let authorship = Authorship::of_command(event);
    let who = authorship.names().unwrap_or_default();
    let mut row = RootCause { who, authorship, what: heading + &outcome, message: message.clone(), ..row };
    super::syncs::retell(tracer.view.history, event, &outcome, &mut row)?;
    super::proposals::retell(tracer.view, event, &mut row).map(|()| row)
}

fn outcome(tally: &Tally) -> String {
    let written = tally.written.iter().filter(|(_, ids)| !ids.is_empty());
    let counts = Vec::from_iter(written.clone().map(|(word, ids)| format!("{} {word}", ids.len())));
    let touched = Vec::from_iter(written.flat_map(|(_, ids)| ids));
    match (&touched[..], &Vec::from_iter(&tally.asked)[..]) {
        ([only], _) => format!(": {} ({only})", counts.join(", ")),
        ([_, ..], _) => format!(": {}", counts.join(", ")),
        (_, []) => String::new(),
        (_, [only]) => format!(": {only}"),
        (_, asked) => format!(": {} resources", asked.len()),
    }
}

fn what(change: &Transition, tally: &Tally) -> String {
    let id = &change.id;
    match change.effect {
        Effect::Requested if let EventKind::LoggedRequest { verb } = &change.event.kind => {
            format!("sent {}", request_words(verb, Some(id)))
        }
        Effect::Created => format!("created {id}"),
        Effect::Marked | Effect::Removed => {
            format!("{} {id}", if change.is_eviction() { "evicted" } else { "deleted" })
        }
        Effect::Replaced => format!("deleted {id}, and created it anew"),
        _ if let Some(incident) = change.incident() => format!("{id} {incident}"),
        Effect::Unchanged if !change.drifted().is_empty() => {
            format!("changed {} of {id}", change.drifted().join(", "))
        }
        _ if change.moved_generation().is_some() => format!("changed {id}, and changed it back"),
        _ if let Some(cordons) = change.cordons() => match (cordons, tally.has_evictions) {
            (true, true) => format!("drained {id}"),
            (true, false) => format!("cordoned {id}"),
            (false, _) => format!("uncordoned {id}"),
        },
        _ => {
            let unrequested = change.request().map_or(&[][..], |request| &request.unrequested);
            let is_edit = |field: &FieldChange| {
                !is_bookkeeping(&field.path, false) && !unrequested.contains(&field.path.to_string())
            };
            let has_edit = change.changes.iter().any(is_edit);
            let edits = change.changes.iter().filter(|field| !has_edit || is_edit(field));
            let changed = edits.map(|field| (field.path.clone(), field.to.as_ref()));
            let fields = Vec::from_iter(
                changed.chain(change.requested().into_iter().map(|(path, to)| (path, Some(to)))),
            );
            match (change.scaling(), &fields[..]) {
                (Some((from, to)), [] | [_]) => format!("scaled {id} from {from} to {to}"),
                (_, []) if change.effect == Effect::Found => format!("wrote {id}"),
                (_, []) => format!("changed the status of {id}"),
                _ => {
                    let named = fields
                        .iter()
                        .take(FIELDS_NAMED)
                        .map(|(path, to)| format!("{path}{}", new_value(*to)));
                    let rest = fields
                        .len()
                        .checked_sub(FIELDS_NAMED + 1)
                        .map(|rest| format!(" and {} more fields", rest + 1));
                    format!("changed {id}: {}{}", Vec::from_iter(named).join(", "), rest.unwrap_or_default())
                }
            }
        }
    }
}

/// A long one is left out whole, and not cut.
pub fn new_value(value: Option<&Value>) -> String {
    let Some(value) = value else { return " removed".into() };
    let text = value.as_str().map_or_else(|| value.to_string(), Into::into);
    if text.len() <= LONGEST_VALUE && !text.contains(['\n', '<']) {
        format!(" to {text}")
    } else {
        String::new()
    }
}
