//! Sources, as a table with what is wrong below it.

use wherefore_query::sources::{SourceState, SourceStatus};

use super::page::{BAD, Cell, FAINT, GOOD, NOTE, PLAIN, Page, STRONG, WARN};
use super::why::age;

pub fn list(page: &mut Page, sources: &[SourceStatus], is_unpolled: bool) {
    if sources.is_empty() {
        return page.plain("There is no source. Add one with: wherefore source add NAME --git URL");
    }
    table(page, sources);
    if is_unpolled {
        page.end();
        page.styled(FAINT, "No daemon is running, so only `wherefore source sync` fetches.").end();
    }
}

pub fn table(page: &mut Page, sources: &[SourceStatus]) {
    let header =
        ["SOURCE", "STATE", "COMMIT", "AGE", "CHECKED", "FOLLOWS"].map(|title| (STRONG, title.to_owned()));
    let row = |SourceStatus { name, state, follows, commit, tag, committed, checked, settings, .. }: &SourceStatus| -> Vec<Cell> {
        let style = match state {
            SourceState::Synced => GOOD,
            SourceState::Failed => BAD,
            _ => WARN,
        };
        let tag = tag.as_ref().map(|tag| format!(" ({tag})")).unwrap_or_default();
        let commit = commit.as_ref().map_or("none yet".into(), |id| format!("{id:.7}{tag}"));
        let [committed, checked] = [committed, checked].map(|time| time.map(age).unwrap_or_default());
        let folder = if settings.path.is_empty() { String::new() } else { format!(", in {}", settings.path) };
        let rest = [commit, committed.trim_end_matches(" ago").into(), checked, format!("{follows}{folder}")];
        [(PLAIN, name.clone()), (style, state.to_string())].into_iter().chain(rest.map(|cell| (PLAIN, cell))).collect()
    };
    let rows = Vec::from_iter([header.into()].into_iter().chain(sources.iter().map(row)));
    let columns = Page::columns(&rows);
    page.row(&rows[0], &columns);
    for (row, source) in rows[1..].iter().zip(sources) {
        page.row(row, &columns);
        source.paused.iter().for_each(|pause| page.styled(WARN, "  paused ").plain(pause));
        if let Some(id) = source.proposal {
            page.styled(WARN, "  a newer commit waits for approval: ")
                .plain(format!("wherefore proposals {id}"));
        }
        let Some(problem) = &source.error else { continue };
        page.styled(if problem.held { WARN } else { BAD }, "  error: ").plain(&problem.message);
        problem.details.iter().for_each(|detail| page.plain(format!("    {detail}")));
        problem.hints.iter().for_each(|hint| page.styled(NOTE, "  hint: ").plain(hint));
    }
}
