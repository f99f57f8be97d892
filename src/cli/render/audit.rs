//! The answers of `verify`, `replay` and `redact`.

use super::page::{BAD, FAINT, Page, WARN};
use crate::audit::redact::Redaction;
use crate::audit::replay::{Difference, Replay};
use crate::audit::verify::Verified;
use crate::model::Seq;

const MOST_NUMBERS: usize = 20;

fn numbers(events: &[Seq]) -> String {
    let listed: Vec<_> = events.iter().take(MOST_NUMBERS).map(ToString::to_string).collect();
    let rest = events.len() - listed.len();
    listed.join(", ") + &if rest > 0 { format!(" and {rest} more") } else { String::new() }
}

pub fn verified(page: &mut Page, verified: &Verified, is_export: bool) {
    page.plain(format!(
        "The {} is intact: {} events.",
        if is_export { "export" } else { "journal" },
        verified.head.seq
    ));
    page.plain(format!("head {}", verified.head.hash));
    if let Some(seq) = verified.witnessed {
        page.plain(format!("The given hash is that of event {seq}."));
    }
}

pub fn replay(page: &mut Page, replay: &Replay) {
    if let Some(found) = &replay.difference {
        page.styled(BAD, format!("Event {} does not follow from the events before it.", found.event))
            .plain(" The history was altered, or the planner has a fault.");
        difference(page, found);
    }
    if let Some(found) = &replay.revised {
        let headline =
            format!("Planner revision {} would decide event {} otherwise.", replay.revision, found.event);
        page.styled(WARN, headline).plain(format!(" Revision {} recorded it.", found.revision));
        difference(page, found);
    }
    let verdict =
        if replay.difference.is_none() && replay.revised.is_none() { ", with no difference" } else { "" };
    page.plain(format!(
        "Replayed {} events: {} decisions in {} passes came out the same{verdict}.",
        replay.head.seq, replay.decisions, replay.passes
    ));
    if !replay.unchecked_passes.is_empty() {
        page.styled(WARN, "Redacted documents keep these passes from being checked: ")
            .plain(numbers(&replay.unchecked_passes));
    }
    page.plain(format!("head {}", replay.head.hash));
}

fn difference(page: &mut Page, found: &Difference) {
    if let Some(id) = &found.resource {
        page.styled(FAINT, "  resource  ").plain(id.to_string());
    }
    page.styled(FAINT, "  recorded  ").plain(&found.recorded);
    page.styled(FAINT, "  derived   ").plain(&found.derived);
    page.changes("    ", &found.changes);
    page.end();
}

pub fn redaction(page: &mut Page, redaction: &Redaction) {
    match redaction.event {
        Some(seq) => page.plain(format!(
            "Erased the documents of events {}. Recorded as event {seq}.",
            numbers(&redaction.erased)
        )),
        None => page.plain("No stored document holds that value."),
    }
    if !redaction.remaining.is_empty() {
        page.styled(WARN, "It stays in a name or message of these events, which the hash chain covers: ")
            .plain(numbers(&redaction.remaining));
    }
}
