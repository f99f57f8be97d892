//! What `ingest` has read.

use wherefore_audit::ingest::{Ingestion, Span};
use wherefore_model::text::{self, counted};

use super::page::{FAINT, Page, WARN};

fn words(Span { from, until }: Span) -> String {
    format!("{} to {}", text::time(from), text::time(until))
}

pub fn ingestion(page: &mut Page, ingestion: &Ingestion) {
    let repeated =
        (ingestion.repeated > 0).then(|| format!(", and skipped {} already read", ingestion.repeated));
    page.plain(format!("Ingested {}{}.", counted(ingestion.writes, "write"), repeated.unwrap_or_default()));
    ingestion.span.into_iter().for_each(|span| page.plain(format!("The history covers {}.", words(span))));
    for hole in &ingestion.holes {
        page.styled(WARN, format!("No file has anything from {}.", words(*hole))).end();
    }
    if ingestion.unreadable_lines > 0 {
        page.styled(WARN, format!("Skipped {}.", counted(ingestion.unreadable_lines, "unreadable line")))
            .end();
    }
    page.styled(FAINT, "Next: wherefore history, or wherefore why pod/NAME -n NAMESPACE").end();
}
