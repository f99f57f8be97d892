//! `log`, an event a line.

use wherefore_model::text;
use wherefore_model::{EventKind, Outcome, Skip, Strength};
use wherefore_query::gap_words;
use wherefore_query::log::LogEntry;

use super::page::{BAD, FAINT, NOTE, PLAIN, Page, STRONG};

const INDENT: &str = "                               ";

/// With `one_resource`, its name is not repeated on every line.
pub fn entries(page: &mut Page, entries: &[LogEntry], one_resource: bool) {
    let listed = std::collections::HashSet::<_>::from_iter(entries.iter().map(|entry| entry.event.seq));
    let is_listed = |seq| listed.contains(&seq);
    for LogEntry { event, summary, changes, strength, .. } in entries {
        // The change's own line has the name.
        if event.kind.annotates().is_some_and(is_listed)
            && !matches!(event.kind, EventKind::FieldsTraced { .. })
        {
            continue;
        }
        page.styled(FAINT, format!("{:>6}  {}  ", event.seq, text::time(event.time)));
        if !one_resource && let Some(id) = &event.resource {
            page.styled(NOTE, format!("{id}: "));
        }
        let style = match event.kind {
            EventKind::Change { .. } => STRONG,
            EventKind::Finished(Outcome::Failed(_)) | EventKind::Unreadable { .. } => BAD,
            EventKind::Pass { .. } | EventKind::Skipped(Skip::InSync) => FAINT,
            _ => PLAIN,
        };
        page.styled(style, summary);
        if let Some(gap) = gap_words(event) {
            page.styled(FAINT, format!(" ({gap})"));
        }
        if *strength == Some(Strength::Likely) {
            page.styled(FAINT, " (probably theirs)");
        }
        if *strength == Some(Strength::Unknown) {
            page.styled(FAINT, " (possibly theirs)");
        }
        page.end();
        page.changes(INDENT, changes);
    }
}
