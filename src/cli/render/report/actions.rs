//! A report's resources: a row for each, with its changes and remarks below.

use wherefore_manifest::yaml;
use wherefore_model::request::{ActionReport, CommandResult, Leftover};
use wherefore_model::review::HeldBack;
use wherefore_model::text::counted;
use wherefore_model::{ActionKind, Reason};
use wherefore_query::review::FoldedAction;

use crate::render::outage::is_outage;
use crate::render::page::{BAD, Cell, FAINT, GOOD, NOTE, PLAIN, Page, WARN};

pub fn draw(page: &mut Page, actions: &[FoldedAction], word: impl Fn(&ActionReport) -> String) {
    let listed = Vec::from_iter(actions.iter().filter(|one| !is_outage(&one.action.message)));
    let rows = Vec::from_iter(listed.iter().map(|one| row(one, word(one.action))));
    let columns = Page::columns(&rows);
    let indent = " ".repeat(columns.get(1).map_or(0, |start| start + 2));
    for (one, row) in listed.iter().zip(&rows) {
        page.row(row, &columns);
        changes(page, one, &indent);
        remarks(page, one.action, &indent);
    }
    if !listed.is_empty() {
        page.end();
    }
}

fn row(FoldedAction { action, folded, .. }: &FoldedAction, word: String) -> Vec<Cell> {
    let style = match (action.result, action.action) {
        (CommandResult::Failed, _) | (CommandResult::Done, ActionKind::Delete | ActionKind::Recreate) => BAD,
        (CommandResult::Held | CommandResult::Unfinished, _)
        | (_, ActionKind::Update | ActionKind::Rename) => WARN,
        (_, ActionKind::Skip) => FAINT,
        _ => GOOD,
    };
    let message = action.message.strip_prefix(&format!("{word}: ")).unwrap_or(&action.message);
    let message = Some(message.to_owned()).filter(|message| !["", &word, "resumed"].contains(&&**message));
    let folded = (*folded > 0).then(|| format!("{} folded", counted(*folded, "change")));
    let message = Vec::from_iter(message.into_iter().chain(folded)).join("; ");
    vec![
        (style, word),
        (PLAIN, action.resource.clone()),
        (if action.result == CommandResult::Done { FAINT } else { PLAIN }, message),
    ]
}

fn changes(page: &mut Page, FoldedAction { action, changes, counted_text, .. }: &FoldedAction, indent: &str) {
    let deeper = format!("{indent}  ");
    // Without a title, they would read as what is to be done.
    if action.reason == Reason::Paused && !changes.is_empty() {
        page.styled(FAINT, format!("{indent}changed by others:")).end();
        page.changes(&deeper, changes);
    } else {
        page.changes(indent, changes);
    }
    counted_text.iter().for_each(|text| page.plain(format!("{indent}{text}")));
    page.stack_resources(indent, &action.stack_resources);
    for line in action
        .manifest
        .iter()
        .flat_map(|manifest| Vec::from_iter(yaml::to_string(&manifest.value()).lines().map(String::from)))
    {
        page.styled(GOOD, format!("{indent}+ {line}")).end();
    }
    if let Some(HeldBack { action, problem, changes, stack_resources, impact }) = action.held_back.as_deref()
    {
        let outcome = match problem {
            Some(problem) => format!("not be enough: {problem}"),
            None => format!(
                "{action} it{}",
                if changes.is_empty() && stack_resources.is_empty() { "" } else { ":" }
            ),
        };
        page.styled(WARN, format!("{indent}held back; resuming would {outcome}")).end();
        page.changes(&deeper, changes);
        page.stack_resources(&deeper, stack_resources);
        impact.iter().for_each(|impact| page.styled(WARN, format!("{deeper}{impact}")).end());
    }
}

fn remarks(page: &mut Page, action: &ActionReport, indent: &str) {
    let leftovers = action.leftovers.iter().map(|Leftover { path, managers }| {
        format!("{path} is no longer declared, but stays: it is owned by {}", managers.join(" and "))
    });
    let warnings = action.warnings.iter().map(|warning| format!("warning: {warning}"));
    for remark in leftovers.chain(action.impact.clone()).chain(action.notes.clone()).chain(warnings) {
        page.styled(WARN, format!("{indent}{remark}")).end();
    }
    if let Some(source) = action.source.as_ref().filter(|_| action.result == CommandResult::Failed) {
        page.styled(FAINT, format!("{indent}declared at {source}")).end();
    }
    // A pause that holds nothing back needs no end.
    let is_idle =
        (action.reason, action.result) == (Reason::Paused, CommandResult::Done) && !action.id.is_set();
    if let Some(hint) = action.hint.as_ref().filter(|_| !is_idle || action.held_back.is_some()) {
        page.styled(NOTE, format!("{indent}hint: ")).plain(hint);
    }
}
