//! `diff`, a resource at a time.

use wherefore_query::diff::{Diff, DifferenceKind};

use super::page::{BAD, FAINT, GOOD, Page, STRONG, WARN};

pub fn diff(page: &mut Page, diff: &Diff, desired: bool) {
    if diff.resources.is_empty() {
        return page.plain(format!("No differences between events {} and {}.", diff.from, diff.to));
    }
    for difference in &diff.resources {
        let (style, sign, words) = match difference.change {
            DifferenceKind::Created => (GOOD, '+', if desired { "declared" } else { "created" }),
            DifferenceKind::Found => (GOOD, '+', "found; whether it existed before is unknown"),
            DifferenceKind::Changed => (WARN, '~', "changed"),
            DifferenceKind::Replaced => (WARN, '~', "deleted and created anew"),
            DifferenceKind::Terminating => (BAD, '~', "marked for deletion"),
            DifferenceKind::Deleted => (BAD, '-', if desired { "withdrawn" } else { "deleted" }),
            DifferenceKind::Forgotten => (BAD, '-', "forgotten"),
            DifferenceKind::Redacted => (WARN, '?', "differs; how is redacted"),
        };
        page.styled(style, format!("{sign} ")).styled(STRONG, &difference.resource);
        let is_partly_redacted = difference.redacted && difference.change != DifferenceKind::Redacted;
        page.styled(style, format!(" {words}{}", if is_partly_redacted { "; partly redacted" } else { "" }))
            .styled(FAINT, format!("  (event {})", difference.event))
            .end();
        page.changes("    ", &difference.changes);
    }
}
