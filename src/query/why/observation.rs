//! Words for what was seen. They name whom the evidence names, and never call a change drift.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use wherefore_kinds::causes::{owners, pods};
use wherefore_kinds::cluster_api::marks::{DELETE_FOR_MOVE, is_marked_for_move};
use wherefore_kinds::kubernetes::bookkeeping::is_bookkeeping;
use wherefore_kinds::stack::parts::our_latest_token;
use wherefore_model::diff::diff;
use wherefore_model::text::first_few;
use wherefore_model::{EventKind, OUR_GROUP, Result};

use super::Explanation;
use crate::causes::{Tracer, by_our_request};
use crate::describe::request_words;
use crate::transition::{Effect, Transition};
use crate::{changes, gap_words};

/// Fills in the summary, the person and the notes of a step that has its changes.
pub fn describe(tracer: &Tracer, change: &Transition, has_cause: bool, step: &mut Explanation) -> Result<()> {
    let Transition { event, id, before, after, .. } = change;
    let is_ours = event
        .causes
        .iter()
        .any(|seq| tracer.view.history.event(*seq).is_ok_and(|it| it.resource == event.resource));
    let is_managed = tracer.view.state.managed(id).is_some();
    step.authorship = tracer.authorship(change)?;
    let managers: BTreeSet<_> = step.changes.iter().filter_map(|change| change.manager.as_deref()).collect();
    let by = match step.authorship.words() {
        Some(words) if step.authorship.adverb().is_empty() => format!(" {words}"),
        Some(words) => format!(", {words}"),
        None if !managers.is_empty() => format!(" by field manager {}", Vec::from_iter(managers).join(", ")),
        None if has_cause => String::new(),
        None => "; by whom is unknown".into(),
    };
    let (mut is_write, is_named) = (true, !step.authorship.is_empty());
    step.summary = match change.effect {
        Effect::Requested if let EventKind::LoggedRequest { verb } = &event.kind => {
            let sender = step.authorship.names().unwrap_or("somebody".into());
            format!("{sender} sent {}", request_words(verb, Some(id)))
        }
        Effect::Found if is_named && change.cordons() == Some(true) => format!("{id} was cordoned{by}"),
        Effect::Found if is_named => format!("{id} was written{by}; its earlier form is not in the logs"),
        Effect::Found | Effect::Requested => {
            is_write = false;
            step.notes.extend(
                pods::incident(id, None, change.object()).map(|words| format!("by then it had {words}")),
            );
            let known = if after.is_some() { "; its earlier history is unknown" } else { " not to exist" };
            format!("{id} was found{known}")
        }
        Effect::Created => {
            step.notes.extend(if is_named { None } else { managers_note("written", change) });
            match (is_named, has_cause) {
                (true, _) => format!("{id} was created{by}"),
                (false, true) => format!("{id} was created"),
                (false, false) => format!("{id} appeared"),
            }
        }
        Effect::Removed | Effect::Marked if before.as_ref().is_some_and(is_marked_for_move) => {
            step.notes.push(format!("it had the annotation {DELETE_FOR_MOVE}"));
            let verb = if change.effect == Effect::Removed { "deleted" } else { "marked for deletion" };
            format!(
                "{id} was {verb}{}, after `clusterctl move` had marked it as moved",
                if is_named { &by } else { "" }
            )
        }
        Effect::Removed | Effect::Marked => {
            step.notes.extend(released_by(change, step));
            let verb = match change.effect {
                _ if change.is_eviction() && !change.is_release() => "evicted",
                Effect::Removed => "deleted",
                _ => "marked for deletion",
            };
            format!("{id} was {verb}{by}")
        }
        Effect::Replaced => format!("{id} was deleted and created anew{by}"),
        _ if let Some(incident) =
            change.incident().filter(|_| step.changes.is_empty() || change.is_bookkeeping()) =>
        {
            is_write = false;
            format!("{id} {incident}")
        }
        _ if let Some((from, to)) = change.moved_generation() => {
            step.notes.push(format!("its generation moved from {from} to {to}, though nothing differs: it was changed, and changed back"));
            format!("{id} was written to{by}")
        }
        Effect::Unchanged if !change.drifted().is_empty() => {
            step.notes.extend(wherefore_kinds::stack::describe_drift(change.object()));
            format!("{} of {id} was found to have been changed{by}", change.drifted().join(", "))
        }
        _ if step.changes.is_empty() && event.is_redacted => format!("{id} was seen to change"),
        _ if step.changes.is_empty() => {
            let [before, after] =
                [before, after].map(|side| json!({"status": side.as_ref().map(|it| &it["status"])}));
            (step.changes, is_write) = (diff(&before, &after), false);
            let part = if step.changes.is_empty() { "field ownership" } else { "status" };
            format!("the {part} of {id} changed{}", if is_named { &by } else { "" })
        }
        _ if is_new_request_of_ours(change) => {
            is_write = false;
            format!("{id} was changed by a request of wherefore's, from this state folder or another")
        }
        _ if change.is_orphaning() => {
            is_write = false;
            format!("{id} was let go by its controller")
        }
        _ if change.is_bookkeeping() => {
            is_write = false;
            format!("a controller made a note on {id}")
        }
        _ if let Some(cordons) = change.cordons() => {
            format!("{id} was {}cordoned{by}", if cordons { "" } else { "un" })
        }
        _ if let Some((from, to)) = change.scaling().filter(|_| !is_managed && has_cause) => {
            format!("{id} was scaled from {from} to {to}{by}")
        }
        _ if is_managed && by.starts_with(';') => format!("{id} was changed outside wherefore{by}"),
        _ => format!("{id} was changed{by}"),
    };
    step.notes.extend(gap_words(event));
    let are_all_named = change
        .writers
        .managers
        .iter()
        .all(|writer| step.changes.iter().any(|it| it.manager.as_ref() == Some(writer)));
    if event.kind.gap().is_some()
        && is_write
        && !is_named
        && !are_all_named
        && change.effect != Effect::Created
    {
        step.notes.extend(managers_note("possibly written", change));
    }
    if event.kind.gap().is_some() && step.authorship.candidates.len() > 1 && !tracer.view.state.is_ingested()
    {
        step.notes.push("`wherefore ingest` of the audit log can tell these writes apart".into());
    }
    if !has_cause || by_our_request(tracer, change)?.causes.is_empty() {
        step.notes.extend(admission_notes(change, step));
    }
    step.notes.extend(
        change.requested().iter().map(|(path, value)| format!("the request set {path} to {}", shown(value))),
    );
    if is_write
        && !is_named
        && !is_ours
        && !has_cause
        && (id.group != OUR_GROUP || wherefore_kinds::stack::is_stack(id))
    {
        step.notes.extend(tracer.reason_for_unknown(change));
    }
    let previous = change.previous.as_ref().and_then(|previous| previous.document.as_ref());
    step.impact = changes::impact(id, None, &step.changes, previous, event.document.as_ref()).words();
    // A look-up is no object, and nothing manages it.
    if !is_managed
        && id.group != OUR_GROUP
        && !change.object().is_null()
        && !has_cause
        && owners::controller_uid(change.object()).is_none()
    {
        let tool = wherefore_kinds::managing_tool(change.object(), &Value::Null);
        step.notes.extend(tool.map(|tool| format!("it is managed by {tool}")));
    }
    Ok(())
}

fn shown(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), Into::into)
}

fn is_new_request_of_ours(change: &Transition) -> bool {
    let [before, after] = [&change.before, &change.after].map(|side| our_latest_token(side.as_ref()?));
    after.is_some() && after != before
}

fn managers_note(verb: &str, change: &Transition) -> Option<String> {
    let managers = &change.writers.managers;
    let joint = if change.effect == Effect::Created { ", " } else { " or " };
    (!managers.is_empty()).then(|| format!("{verb} by field manager {}", managers.join(joint)))
}

fn released_by(change: &Transition, step: &Explanation) -> Option<String> {
    let deleter = step.authorship.person.as_ref().map(|deleter| &deleter.who);
    let releaser = change.person().filter(|releaser| change.is_release() && Some(*releaser) != deleter)?;
    Some(format!("it was {}released by {releaser}", change.attribution.as_ref()?.strength.adverb()))
}

/// Of the shown fields, those that the writer did not ask for.
fn admission_notes(change: &Transition, step: &Explanation) -> Vec<String> {
    let is_shown = |field: &&String| {
        step.changes.is_empty() || step.changes.iter().any(|it| it.path.to_string().starts_with(*field))
    };
    let Some(request) = change.request() else {
        let rewritten = change.rewritten.iter().filter(|(path, _)| is_shown(&&path.to_string()));
        return Vec::from_iter(rewritten.map(|(path, _)| {
            format!("{path} was changed by admission or a new default; its field manager did not write then")
        }));
    };
    let during = format!("during the request of {}", request.person);
    let by_webhooks = request.webhooks.iter().filter_map(|mutation| {
        let fields = Vec::from_iter(mutation.fields.iter().filter(is_shown));
        match (&fields[..], mutation.fields.is_empty()) {
            ([], false) => None,
            ([], true) => Some(format!("webhook {} changed something {during}", mutation.webhook)),
            _ => Some(format!("webhook {} set {} {during}", mutation.webhook, first_few(&fields))),
        }
    });
    let unrequested = Vec::from_iter(
        request
            .unrequested
            .iter()
            .filter(is_shown)
            .filter(|field| field.parse().is_ok_and(|path| !is_bookkeeping(&path, false))),
    );
    by_webhooks
        .chain((!unrequested.is_empty()).then(|| format!("not in the request: {}", first_few(&unrequested))))
        .collect()
}
