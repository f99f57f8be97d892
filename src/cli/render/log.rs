//! `log`, an event a line.

use super::page::{BAD, FAINT, NOTE, PLAIN, Page, STRONG};
use crate::model::{Fact, Outcome, Skip};
use crate::query::log::Entry;

const INDENT: &str = "                               ";

/// With `one_resource`, its name is not repeated on every line.
pub fn entries(page: &mut Page, entries: &[Entry], one_resource: bool) {
    for Entry { event, summary, changes, .. } in entries {
        page.styled(FAINT, format!("{:>6}  {}  ", event.seq, event.time.strftime("%FT%TZ")));
        if let Some(id) = event.resource.as_ref().filter(|_| !one_resource) {
            page.styled(NOTE, format!("{id}: "));
        }
        let style = match event.fact {
            Fact::Change { .. } => STRONG,
            Fact::Finished(Outcome::Failed(_)) | Fact::Unreadable { .. } => BAD,
            Fact::Pass { .. } | Fact::Skipped(Skip::InSync) => FAINT,
            _ => PLAIN,
        };
        page.styled(style, summary).end();
        page.changes(INDENT, changes);
    }
}
