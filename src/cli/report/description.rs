//! How much an event matters to someone who is looking into an incident, and what to tell them of it.

use std::collections::BTreeSet;

use serde::Serialize;
use wherefore_model::{Action, Declaration, EventKind, Hold, Outcome, Skip, Verb};
use wherefore_query::gap_words;
use wherefore_query::log::{LogEntry, PARTLY_REDACTED};

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "kebab-case")]
enum Category {
    Command,
    /// A change of desired state.
    Desired,
    Write,
    Outside,
    Failure,
    Bookkeeping,
}

#[derive(Serialize)]
pub struct Description {
    category: Category,
    summary: String,
    /// What it sets off beyond the object itself.
    #[serde(skip_serializing_if = "Option::is_none")]
    impact: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    note: Option<String>,
}

/// `action` is what a result is the result of.
pub fn of(entry: &LogEntry, action: Option<&Action>) -> Description {
    let mut description = by_kind(entry, action);
    if entry.summary.contains(PARTLY_REDACTED) && !description.summary.contains(PARTLY_REDACTED) {
        description.summary += &format!(" ({PARTLY_REDACTED})");
    }
    description
}

fn by_kind(entry: &LogEntry, action: Option<&Action>) -> Description {
    let plain = |category| Description { category, summary: entry.summary.clone(), impact: None, note: None };
    let impact = entry.impact.clone();
    match (&entry.event.kind, action) {
        (EventKind::Change { .. }, _) => plain(Category::Command),
        (EventKind::Declared(declaration), _) => {
            Description { note: origin(declaration), ..plain(Category::Desired) }
        }
        (
            EventKind::Withdrawn { .. }
            | EventKind::Forgotten
            | EventKind::Paused { .. }
            | EventKind::Resumed
            | EventKind::PauseExpired
            | EventKind::Configured
            | EventKind::RulesChanged { .. }
            | EventKind::Evaluated { .. },
            _,
        ) => plain(Category::Desired),
        (EventKind::Finished(Outcome::Accepted), Some(Action { verb: Verb::SetCondition, .. })) => {
            Description { summary: "its condition was written".into(), ..plain(Category::Write) }
        }
        (EventKind::Finished(Outcome::Applied | Outcome::Deleted), Some(action)) => {
            Description { summary: write_summary(entry, action), impact, ..plain(Category::Write) }
        }
        (EventKind::Finished(Outcome::Applied | Outcome::Deleted), None) => plain(Category::Write),
        (EventKind::Returned(_), _) => plain(Category::Outside),
        (kind, _) if kind.is_observation() || matches!(kind, EventKind::LoggedRequest { .. }) => {
            let note = gap_words(&entry.event);
            match outside_edit(entry) {
                Some(summary) => Description { category: Category::Outside, summary, impact, note },
                None => Description { note, ..plain(Category::Bookkeeping) },
            }
        }
        (EventKind::Skipped(Skip::Held(Hold::Blocked { remedy, .. })), _) => {
            Description { note: Some(remedy.clone()), ..plain(Category::Failure) }
        }
        (
            EventKind::Finished(Outcome::Failed(_) | Outcome::Interrupted)
            | EventKind::Skipped(Skip::Held(_) | Skip::Contested)
            | EventKind::Unreadable { .. }
            | EventKind::ConditionContested
            | EventKind::Flagged { problem: Some(_) },
            _,
        ) => plain(Category::Failure),
        _ => plain(Category::Bookkeeping),
    }
}

pub fn is_circumstance(kind: &EventKind) -> bool {
    match kind {
        EventKind::Finished(outcome) => !matches!(outcome, Outcome::Applied | Outcome::Deleted),
        _ => matches!(kind, EventKind::Skipped(_) | EventKind::ConditionContested | EventKind::RetryDue),
    }
}

fn origin(declaration: &Declaration) -> Option<String> {
    let source = declaration.source.as_ref()?;
    let line = declaration.edited_line.map(|line| format!("edited at {}:{line}", source.file));
    let commit = (source.commit.as_ref())
        .map(|commit| format!("commit {:.7}{}", commit.id, if commit.dirty { " (dirty)" } else { "" }));
    [line, commit].into_iter().flatten().reduce(|line, commit| format!("{line}, {commit}"))
}

fn write_summary(entry: &LogEntry, Action { verb, name, .. }: &Action) -> String {
    let renamed = entry.event.resource.as_ref().is_some_and(|id| id.name != *name);
    let write_summary = match verb {
        Verb::Rename => return format!("renamed to {name}, since it can't change in place"),
        Verb::Retire => return format!("its superseded copy {name} was deleted"),
        Verb::Recreate => "deleted, to be created anew",
        Verb::Delete => "deleted",
        Verb::Create => "created",
        Verb::Adopt => "adopted",
        _ => "updated",
    };
    if renamed { format!("{write_summary}, as {name}") } else { write_summary.into() }
}

/// Nothing for a first observation, a change of status, or what we asked for.
fn outside_edit(
    LogEntry { outside, changes, authorship, because, summary, event, .. }: &LogEntry,
) -> Option<String> {
    let what = outside.as_ref()?;
    let managers: BTreeSet<_> = changes.iter().filter_map(|change| change.manager.as_deref()).collect();
    Some(match authorship.words() {
        _ if matches!(event.kind, EventKind::LoggedRequest { .. }) => summary.clone(),
        Some(words) => format!("{what} {words}"),
        None if what == "created" => "appeared".into(),
        None if !managers.is_empty() => {
            format!("{what} by field manager {}", Vec::from_iter(managers).join(", "))
        }
        None if !because.is_empty() || (changes.is_empty() && event.digest.is_some()) => what.clone(),
        None => format!("{what} outside wherefore; by whom is unknown"),
    })
}
