//! `sets`, and a set's rules.

use std::collections::BTreeMap;

use wherefore_model::text::{counted, time};
use wherefore_query::command_word;
use wherefore_query::sets::{SetChange, SetSummary};

use super::page::{BAD, Cell, FAINT, GOOD, PLAIN, Page, STRONG, WARN};
use super::status::{pause_words, unwatched_note};

pub fn table(page: &mut Page, sets: &[SetSummary], unwatched: bool) {
    if sets.is_empty() {
        return page.plain("There is no set. Start with: wherefore apply -f PATH --set NAME");
    }
    let header = ["SET", "TARGET", "SIZE", "HEALTH", "LAST CHANGE"].map(|title| (STRONG, title.to_owned()));
    let row = |set: &SetSummary| {
        let targets = Vec::from_iter(set.targets.iter().cloned()).join(", ");
        let last_change = set.last_change.as_ref().map(change_words).unwrap_or_default();
        vec![
            (PLAIN, set.name.clone()),
            (PLAIN, targets),
            (PLAIN, set.size.to_string()),
            health(set),
            (PLAIN, last_change),
        ]
    };
    let rows = Vec::from_iter([header.into()].into_iter().chain(sets.iter().map(row)));
    let columns = Page::columns(&rows);
    page.row(&rows[0], &columns);
    for (set, row) in sets.iter().zip(&rows[1..]) {
        page.row(row, &columns);
        set.pause
            .iter()
            .for_each(|pause| page.styled(WARN, format!("  paused {}", pause_words(pause))).end());
    }
    if unwatched {
        unwatched_note(page);
    }
}

fn health(SetSummary { size, health, problems, paused, has_hidden_problem, .. }: &SetSummary) -> Cell {
    let unwell = health.iter().filter(|(word, _)| *word != "healthy");
    let mut parts = Vec::from_iter(unwell.map(|(word, count)| format!("{count} {word}")));
    parts.extend((*paused > 0).then(|| format!("{paused} paused")));
    parts.extend(has_hidden_problem.then(|| "a problem that you may not see".into()));
    match (size, problems) {
        (_, 0) if *has_hidden_problem => (BAD, parts.join(", ")),
        (0, _) => (FAINT, "empty".into()),
        (_, 0) if parts.is_empty() => (GOOD, "healthy".into()),
        (_, 0) => (WARN, parts.join(", ")),
        _ if parts.is_empty() => (BAD, counted(*problems, "problem")),
        _ => (BAD, format!("{}: {}", counted(*problems, "problem"), parts.join(", "))),
    }
}

fn change_words(SetChange { event, time: at, command, authorship, message }: &SetChange) -> String {
    let who = authorship.person.as_ref().map(|person| format!(" by {}", person.who)).unwrap_or_default();
    let message = message.as_ref().map(|message| format!(": \"{message}\"")).unwrap_or_default();
    format!("{}, event {event}, {}{who}{message}", time(*at), command_word(*command))
}

pub fn rules(page: &mut Page, set: &str, rules: &BTreeMap<String, String>) {
    if rules.is_empty() {
        page.plain(format!("Set {set} has no rules."));
    }
    rules.iter().for_each(|(key, value)| page.plain(format!("{key}={value}")));
}
