//! The answers of `verify`, `replay`, `redact` and `compact`.

use wherefore_model::Seq;
use wherefore_model::redaction::Redaction;
use wherefore_model::request::Compaction;
use wherefore_model::verification::{Archive, IndexCheck, Unvouched, Verified};
use wherefore_store::maintenance::replay::{Difference, Replay};

use super::page::{BAD, FAINT, NOTE, Page, WARN};

const MOST_NUMBERS: usize = 20;

fn numbers(events: &[Seq]) -> String {
    let listed: Vec<_> = events.iter().take(MOST_NUMBERS).map(ToString::to_string).collect();
    let rest = events.len() - listed.len();
    listed.join(", ") + &if rest > 0 { format!(" and {rest} more") } else { String::new() }
}

pub fn verified(page: &mut Page, verified: &Verified, is_export: bool) {
    let (what, last) = (if is_export { "export" } else { "journal" }, verified.head.seq);
    match verified.compacted.zip(verified.archive) {
        None => page.plain(format!("The {what} is intact: {last} events.")),
        Some((compaction_point, Archive::Missing)) => {
            page.plain(format!(
                "The {what} is intact from its snapshot on: events {} to {last}.",
                compaction_point.through + 1
            ));
            let reason = if is_export { "" } else { ", and archive/ does not reach back to event 1" };
            page.plain(format!("Nothing earlier was checked: {compaction_point}{reason}."));
        }
        Some((compaction_point, archive)) => {
            page.plain(format!("The journal and its archive are intact: {last} events."));
            let verdict = match archive {
                Archive::Matches => "is the fold of the events before it",
                _ => "goes back to one of another version, which folded those events otherwise",
            };
            page.plain(format!("The snapshot at event {} {verdict}.", compaction_point.through));
        }
    }
    match &verified.index {
        Some(IndexCheck::Matches) => page.plain("The index agrees with it."),
        Some(IndexCheck::NotChecked { reason }) => {
            page.styled(WARN, format!("The index was not checked: {reason}.")).end()
        }
        Some(IndexCheck::Unused) => {
            page.plain("There is no index that can be used. One is built when it is needed.")
        }
        None => {}
    }
    if !verified.redacted.is_empty() {
        page.plain(format!("The documents of events {} were redacted.", numbers(&verified.redacted)));
    }
    if !verified.unerased.is_empty() {
        page.styled(WARN, format!("A redaction did not reach events {}.", numbers(&verified.unerased)))
            .plain(" They still have the value: run `wherefore redact` again.");
    }
    page.plain(format!("head {}", verified.head.hash));
    if let Some(seq) = verified.witnessed {
        page.plain(format!("The given hash is that of event {seq}."));
    }
    verified.unvouched.iter().for_each(|what| unvouched(page, what, verified.archive));
}

fn unvouched(page: &mut Page, Unvouched { redacted, snapshot }: &Unvouched, archive: Option<Archive>) {
    page.styled(WARN, "It does not vouch for these, which were made later and could hold anything:").end();
    if !redacted.is_empty() {
        let all = Vec::from_iter(redacted.iter().map(ToString::to_string));
        page.plain(format!("  the redacted documents of events {}", all.join(", ")));
    }
    if let Some(seq) = snapshot {
        page.plain(format!(
            "  the snapshot, recorded in event {seq}, with the state and the events that it keeps"
        ));
    }
    page.styled(NOTE, "hint: ").plain(match snapshot {
        Some(_) if !matches!(archive, Some(Archive::Missing)) => {
            "check a head that you took right after the compaction"
        }
        Some(_) => {
            "a whole archive/ proves a snapshot; or check a head that you took right after the compaction"
        }
        None => "check a head that you took right after the redaction",
    });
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
        replay.head.seq - replay.compacted.map_or(0, |compaction_point| compaction_point.through),
        replay.decisions,
        replay.passes
    ));
    if let Some(compaction_point) = replay.compacted {
        page.plain(format!("It started from a snapshot: {compaction_point}."));
    }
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

pub fn compaction(
    page: &mut Page,
    Compaction { event, compacted, kept, archive, removed_secrets }: &Compaction,
) {
    match (event, compacted) {
        (Some(event), Some(compaction_point)) => {
            page.plain(format!(
                "Compacted the history up to event {}. Recorded as event {event}.",
                compaction_point.through
            ));
            page.plain(format!("A snapshot keeps the state, and the {kept} events that explain it."));
            page.plain(format!(
                "The compacted events are in {}, which you may move or delete. Until then they take as much room as before.",
                archive.display()
            ));
        }
        (_, Some(compaction_point)) => page.plain(format!("Nothing to compact: {compaction_point} already.")),
        (_, None) => page.plain("Nothing to compact: no whole change is older than that."),
    }
    match removed_secrets {
        0 => {}
        1 => page.plain("Removed 1 old secret value, which nothing needs any more."),
        count => page.plain(format!("Removed {count} old secret values, which nothing needs any more.")),
    }
}

pub fn redaction(page: &mut Page, redaction: &Redaction) {
    match redaction.event {
        Some(seq) if redaction.erased.is_empty() => {
            page.plain(format!("Erased it from the snapshot. Recorded as event {seq}."))
        }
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
    if redaction.remains_in_snapshot {
        page.styled(WARN, "It stays in a name, setting or message in the snapshot.").end();
    }
    for (first, last) in &redaction.unreached {
        page.styled(WARN, format!("Events {first} to {last} are not in archive/, so they were not reached."))
            .plain(" If you have them elsewhere, put them back and run this again.");
    }
}
