//! Answers for the web view. What a terminal draws is drawn by the same code, and sent as lines of styled text.

use std::collections::HashMap;

use anstream::adapter::WinconBytes;
use serde::Deserialize;
use serde_json::{Value, json};
use wherefore_manifest::yaml;
use wherefore_model::diff::FieldChange;
use wherefore_model::proposals::ProposalDetails;
use wherefore_model::request::{CommandResult, Report};
use wherefore_model::{ActionKind, Context, ResourceChange, Result};
use wherefore_query::blame::{Blame, BlamedField};
use wherefore_query::object::ObjectDetails;
use wherefore_query::why::WhyEvent;

use super::lines::lines_of;
use super::page::{BAD, FAINT, GOOD, NOTE, Page, STRONG, WARN};
use super::{blame, report};

/// The members of answers that are lists of changed fields.
const CHANGES: [&str; 3] = ["changes", "drift", "added_by_others"];

pub fn present(route: &str, answer: &[u8], is_full: bool) -> Result<Value> {
    fn read<'a, T: Deserialize<'a>>(answer: &'a [u8]) -> Result<T> {
        serde_json::from_slice(answer).cannot("understand the answer")
    }
    Ok(match route {
        "blame" => blamed_lines(&read(answer)?),
        "object" => object(&read(answer)?),
        "pause" | "resume" | "rollback" | "approve" => plan_or_outcome(read(answer)?, is_full),
        "proposal" => proposal(&read(answer)?),
        "why-event" => with_diffs(json!(standing_alone(read(answer)?))),
        "why" | "effects" | "diff" | "status" => with_diffs(read(answer)?),
        _ => read(answer)?,
    })
}

fn tone(style: anstyle::Style) -> &'static str {
    let tones =
        [(STRONG, "strong"), (FAINT, "faint"), (GOOD, "good"), (WARN, "warn"), (BAD, "bad"), (NOTE, "note")];
    tones.into_iter().find(|(known, _)| *known == style).map_or("", |(_, tone)| tone)
}

/// Each line is a list of pieces, and each of those a tone and a text.
fn lines(drawn: &str) -> Value {
    let pieces = |line: &str| {
        Value::from_iter(
            WinconBytes::new().extract_next(line.as_bytes()).map(|(style, text)| json!([tone(style), text])),
        )
    };
    drawn.trim_end().lines().map(pieces).collect()
}

pub(super) fn diff_of(change: &FieldChange) -> Value {
    json!({"path": change.path, "lines": lines(&Page::drawn(|page| page.change("", change)))})
}

/// For an answer that holds no document, whose members could have any name.
pub(super) fn with_diffs(answer: Value) -> Value {
    let member = |(name, value): (String, Value)| {
        if name == "stack_resources"
            && let Ok(changes) = Vec::<ResourceChange>::deserialize(&value)
        {
            return (name, lines(&Page::drawn(|page| page.stack_resources("", &changes))));
        }
        let changes =
            CHANGES.contains(&&*name).then(|| Vec::<FieldChange>::deserialize(&value).ok()).flatten();
        (name, changes.map_or_else(|| with_diffs(value), |changes| changes.iter().map(diff_of).collect()))
    };
    match answer {
        Value::Object(members) => Value::Object(members.into_iter().map(member).collect()),
        Value::Array(items) => items.into_iter().map(with_diffs).collect(),
        other => other,
    }
}

/// The page lists effects by themselves, so each names its object, and is as unsure as any link on the way to it.
fn standing_alone(mut answer: WhyEvent) -> WhyEvent {
    let mut weakest = HashMap::new();
    for effect in &mut answer.effects {
        effect.strength =
            weakest.get(&effect.cause).map_or(effect.strength, |above| effect.strength.min(*above));
        effect.summary.insert_str(0, &String::from_iter(effect.resource.iter().map(|id| format!("{id}: "))));
        weakest.insert(effect.event, effect.strength);
    }
    answer.effects.sort_by_key(|effect| effect.event);
    answer
}

fn blamed_lines(answer: &Blame) -> Value {
    let line = |(text, field): (&str, Option<&BlamedField>)| match field {
        Some(field) => json!({"text": text, "by": blame::author(field), "field": {
            "path": field.path, "event": field.event, "time": field.time, "unwatched_since": field.unwatched_since,
        }}),
        None => json!({"text": text}),
    };
    let text = yaml::to_string(&answer.object);
    let lines = Value::from_iter(text.lines().zip(blame::fields_by_line(answer)).map(line));
    json!({"lines": lines, "deleted": answer.deleted, "managed_by": answer.managed_by, "redacted": answer.redacted})
}

fn object(ObjectDetails { status, declared, live }: &ObjectDetails) -> Value {
    let texts = [declared, live].map(|side| side.as_ref().map(yaml::to_string));
    let is_compared = declared.is_some() && declared != live;
    let difference = is_compared.then(|| lines(&Page::drawn(|page| page.line_diff("", &lines_of(&texts)))));
    let status = with_diffs(json!(status));
    json!({"status": status, "declared": declared.is_some(), "exists": live.is_some(), "difference": difference})
}

fn plan_or_outcome(mut answer: Report, is_full: bool) -> Value {
    if !is_full {
        answer.actions.iter_mut().for_each(|action| action.manifest = None);
    }
    let parts = if answer.digest.is_some() {
        report::plan(&answer, is_full)
    } else {
        report::outcome(&answer, is_full, None)
    };
    of_parts(&parts)
}

/// An approver is shown everything.
fn proposal(ProposalDetails { proposal, plan, has_hidden, is_own }: &ProposalDetails) -> Value {
    json!({"proposal": proposal, "plan": of_parts(&report::plan(plan, true)), "has_hidden": has_hidden, "is_own": is_own})
}

fn of_parts(parts: &report::Parts) -> Value {
    let answer = parts.report;
    let sections = report::summary::sections(&parts.summary).into_iter();
    let resources = parts.listing.resources.iter().map(|listed| {
        let row = Value::from_iter(listed.row.iter().map(|(style, text)| json!([tone(*style), text])));
        json!({"id": listed.id, "row": row, "lines": lines(&listed.details)})
    });
    json!({
        "digest": answer.digest,
        "change": answer.change,
        "restores": answer.restores,
        "proposal": answer.proposal.as_ref().map(|proposal| proposal.id),
        "target": parts.target(),
        "ending": lines(&parts.ending),
        "summary": Value::from_iter(sections.map(|(title, lines)| json!({"title": title, "lines": lines}))),
        "outages": lines(&parts.listing.outages),
        "resources": Value::from_iter(resources),
        "remarks": lines(&parts.remarks),
        "acts": answer.actions.iter().any(|it| it.action != ActionKind::Skip || it.result != CommandResult::Done),
        "done": answer.is_done(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_effect_is_no_surer_than_the_links_before_it() {
        let time = "2026-03-01T03:00:00Z";
        let effect = |(event, cause, strength)| json!({"event": event, "cause": cause, "strength": strength, "time": time, "summary": ""});
        let effects = [(2, 1, "likely"), (3, 1, "proven"), (4, 2, "proven")].map(effect);
        let why = json!({"explanation": {"event": 1, "time": time, "summary": ""}, "effects": effects, "more": false});
        let presented = present("why-event", why.to_string().as_bytes(), false).unwrap();
        assert_eq!([0, 1, 2].map(|at| &presented["effects"][at]["strength"]), ["likely", "proven", "likely"]);
    }
}
