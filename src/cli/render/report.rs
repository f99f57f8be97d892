//! The answers of `apply`, `plan`, `delete` and their like.

use wherefore_model::request::{ActionReport, ActivationRisks, CommandResult, Leftover, Report};
use wherefore_model::{ActionKind, Reason};

use super::outage::{is_outage, outages};
use super::page::{BAD, Cell, FAINT, GOOD, NOTE, PLAIN, Page, STRONG, WARN};

/// Past this many, resources that are in sync are only counted.
const MOST_IN_SYNC_LISTED: usize = 20;

fn done_word(action: &ActionReport) -> &'static str {
    match action.action {
        ActionKind::Create => "created",
        ActionKind::Update => "updated",
        ActionKind::Rename => "renamed",
        ActionKind::Recreate => "recreated",
        ActionKind::Adopt => "adopted",
        ActionKind::Delete => "deleted",
        ActionKind::Forget => "forgotten",
        ActionKind::Pause => "paused",
        ActionKind::Resume => "resumed",
        ActionKind::Skip if is_in_sync(action) => "in sync",
        ActionKind::Skip => "skipped",
    }
}

fn is_in_sync(action: &ActionReport) -> bool {
    action.reason == Reason::InSync && action.result == CommandResult::Done
}

pub fn plan(page: &mut Page, report: &Report) {
    lines(page, report, |action| match action.result {
        CommandResult::Failed => "would fail".into(),
        CommandResult::Held => "held".into(),
        CommandResult::Unfinished if action.action == ActionKind::Skip => "would wait".into(),
        CommandResult::Done | CommandResult::Unfinished => action.action.to_string(),
    });
    waves(page, report);
    let counts = tally(report, |action| match action.result {
        CommandResult::Failed => "to fail".into(),
        CommandResult::Held => "held".into(),
        _ if action.action != ActionKind::Skip => format!("to {}", action.action),
        CommandResult::Unfinished => "to wait".into(),
        CommandResult::Done => done_word(action).into(),
    });
    page.styled(STRONG, "Plan: ").plain(format!("{counts}. Nothing was changed."));
    report.activation.iter().for_each(|risks| activation(page, risks));
}

fn activation(page: &mut Page, ActivationRisks { takes_back, runs_again }: &ActivationRisks) {
    let lists = [
        ("This takes back what has happened to these since the copy was made:", takes_back),
        ("This starts these, which may have run since the copy was made:", runs_again),
    ];
    for (title, ids) in lists.into_iter().filter(|(_, ids)| !ids.is_empty()) {
        page.styled(WARN, title).end();
        ids.iter().for_each(|id| page.plain(format!("  {id}")));
    }
    if !takes_back.is_empty() || !runs_again.is_empty() {
        page.styled(NOTE, "hint: ")
            .plain("unless you have applied today's manifests here, do that first, with --prune; it only records them");
    }
}

fn awaiting_activation(page: &mut Page, report: &Report) {
    let is_unchanged =
        |action: &&ActionReport| (action.action, action.reason) == (ActionKind::Skip, Reason::Waiting);
    let actions = report.actions.iter().filter(|action| !is_unchanged(action)).cloned().collect();
    let word = |action: &ActionReport| {
        if action.result == CommandResult::Done { done_word(action) } else { "waits" }.into()
    };
    lines(page, &Report { actions, ..report.clone() }, word);
    page.plain(
        report
            .change
            .map_or("There was nothing new to record.".into(), |seq| format!("Recorded as event {seq}.")),
    );
    page.styled(
        WARN,
        "Nothing was done: this state is a copy, and the change waits for `wherefore activate`.",
    )
    .end();
}

pub fn outcome(page: &mut Page, report: &Report, without_daemon: bool) {
    if report.needs_activation {
        return awaiting_activation(page, report);
    }
    let word = |action: &ActionReport| match action.result {
        CommandResult::Failed => "failed".into(),
        CommandResult::Held => "held".into(),
        CommandResult::Unfinished => "unfinished".into(),
        CommandResult::Done => done_word(action).into(),
    };
    lines(page, report, word);
    waves(page, report);
    if report.actions.is_empty() {
        return page.plain("Nothing to do.");
    }
    let recorded = report.change.map(|seq| format!(" Recorded as event {seq}.")).unwrap_or_default();
    page.plain(format!("{}.{recorded}", tally(report, word)));
    if without_daemon && report.actions.iter().any(|action| action.action == ActionKind::Resume) {
        page.plain("No daemon is running: the next `apply` acts on what was held.");
    }
    if report.actions.iter().any(|action| action.result == CommandResult::Unfinished) {
        page.styled(WARN, "Timed out or stopped before all was settled. ").plain(match without_daemon {
            true => "The change stays recorded: run the command again, or start `wherefore daemon`.",
            false => "The change stays recorded, and the daemon goes on with it.",
        });
    }
}

fn waves(page: &mut Page, report: &Report) {
    for (number, clusters) in (1..).zip(&report.waves) {
        let clusters = Vec::from_iter(clusters.iter().map(ToString::to_string));
        page.styled(STRONG, format!("Wave {number}: ")).plain(clusters.join(", "));
    }
}

fn lines(page: &mut Page, report: &Report, word: impl Fn(&ActionReport) -> String) {
    let remote =
        Vec::from_iter(report.targets.iter().map(String::as_str).filter(|name| !name.starts_with("dir:")));
    if !remote.is_empty() {
        let through =
            report.through.as_ref().map(|context| format!(", through {context}")).unwrap_or_default();
        page.styled(STRONG, "Target: ").plain(remote.join(", ") + &through);
    }
    let brief = report.actions.iter().filter(|action| is_in_sync(action)).count() > MOST_IN_SYNC_LISTED;
    let listed: Vec<_> = report
        .actions
        .iter()
        .filter(|action| {
            let says_more =
                !(action.leftovers.is_empty() && action.notes.is_empty() && action.warnings.is_empty());
            (!brief || !is_in_sync(action) || says_more) && !is_outage(&action.message)
        })
        .collect();
    outages(page, report.actions.iter().map(|action| (&action.id, &action.message)));
    let rows: Vec<Vec<Cell>> = (listed.iter())
        .map(|action| {
            let style = match (action.result, action.action) {
                (CommandResult::Failed, _)
                | (CommandResult::Done, ActionKind::Delete | ActionKind::Recreate) => BAD,
                (CommandResult::Held | CommandResult::Unfinished, _)
                | (_, ActionKind::Update | ActionKind::Rename) => WARN,
                (_, ActionKind::Skip) => FAINT,
                _ => GOOD,
            };
            let word = word(action);
            let message = action.message.strip_prefix(&format!("{word}: ")).unwrap_or(&action.message);
            let message = if message == word { "" } else { message };
            vec![
                (style, word.clone()),
                (PLAIN, action.resource.clone()),
                (if action.result == CommandResult::Done { FAINT } else { PLAIN }, message.into()),
            ]
        })
        .collect();
    let columns = Page::columns(&rows);
    let indent = " ".repeat(columns.get(1).map_or(0, |start| start + 2));
    for (action, row) in listed.iter().zip(&rows) {
        page.row(row, &columns);
        page.changes(&indent, &action.changes);
        page.stack_resources(&indent, &action.stack_resources);
        for Leftover { path, managers } in &action.leftovers {
            let managers = managers.join(" and ");
            page.styled(
                WARN,
                format!("{indent}{path} is no longer declared, but stays: it is owned by {managers}"),
            )
            .end();
        }
        if let Some(impact) = &action.impact {
            page.styled(WARN, format!("{indent}{impact}")).end();
        }
        for note in &action.notes {
            page.styled(WARN, format!("{indent}{note}")).end();
        }
        for warning in &action.warnings {
            page.styled(WARN, format!("{indent}warning: {warning}")).end();
        }
        if action.result == CommandResult::Failed
            && let Some(source) = &action.source
        {
            page.styled(FAINT, format!("{indent}declared at {source}")).end();
        }
        if let Some(hint) = &action.hint {
            page.styled(NOTE, format!("{indent}hint: ")).plain(hint);
        }
    }
    if !listed.is_empty() {
        page.end();
    }
}

/// Such as `2 created, 1 in sync`, in order of first appearance. A superseded copy is no resource, and counts apart.
fn tally(report: &Report, word: impl Fn(&ActionReport) -> String) -> String {
    let mut counts: Vec<((String, bool), usize)> = Vec::new();
    for key in report.actions.iter().map(|action| (word(action), action.reason == Reason::Superseded)) {
        match counts.iter_mut().find(|(known, _)| *known == key) {
            Some((_, count)) => *count += 1,
            None => counts.push((key, 1)),
        }
    }
    let words = counts.iter().map(|((word, is_copy), count)| match (is_copy, count) {
        (false, _) => format!("{count} {word}"),
        (true, 1) => format!("1 superseded copy {word}"),
        (true, _) => format!("{count} superseded copies {word}"),
    });
    words.collect::<Vec<_>>().join(", ")
}
