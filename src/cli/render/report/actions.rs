//! A report's resources: a row for each, with its changes and remarks below.

use wherefore_manifest::yaml;
use wherefore_model::request::{ActionReport, CommandResult, Leftover, Report};
use wherefore_model::review::HeldBack;
use wherefore_model::text::counted;
use wherefore_model::{ActionKind, Reason, ResourceId};
use wherefore_query::review::FoldedAction;

use crate::render::outage::{is_outage, outages};
use crate::render::page::{BAD, Cell, FAINT, GOOD, NOTE, PLAIN, Page, WARN};

const DEEPER: &str = "  ";

pub struct Listing<'a> {
    /// Drawn already, as are each resource's details.
    pub outages: String,
    pub resources: Vec<Listed<'a>>,
}

pub struct Listed<'a> {
    pub id: &'a ResourceId,
    pub row: Vec<Cell>,
    pub details: String,
}

impl<'a> Listing<'a> {
    pub fn of(report: &Report, actions: &[FoldedAction<'a>], word: impl Fn(&ActionReport) -> String) -> Self {
        let listed = |one: &FoldedAction<'a>| {
            let details = Page::drawn(|page| {
                changes(page, one);
                remarks(page, one.action);
            });
            Listed { id: &one.action.id, row: row(one, word(one.action)), details }
        };
        Self {
            outages: Page::drawn(|page| outages(page, report.actions.iter().map(|it| (&it.id, &it.message)))),
            resources: actions.iter().filter(|one| !is_outage(&one.action.message)).map(listed).collect(),
        }
    }

    pub fn drawn(&self) -> String {
        let columns = Page::columns(&Vec::from_iter(self.resources.iter().map(|listed| listed.row.clone())));
        let indent = " ".repeat(columns.get(1).map_or(0, |start| start + 2));
        Page::drawn(|page| {
            page.append(&self.outages);
            for Listed { row, details, .. } in &self.resources {
                page.row(row, &columns);
                details.split_inclusive('\n').for_each(|line| page.append(&format!("{indent}{line}")));
            }
            if !self.resources.is_empty() {
                page.end();
            }
        })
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
    let said_again = if action.action == ActionKind::Pause { "paused" } else { &word };
    let message = action.message.strip_prefix(&format!("{said_again}: ")).unwrap_or(&action.message);
    let message =
        Some(message.to_owned()).filter(|message| !["", said_again, "resumed"].contains(&&**message));
    let folded = (*folded > 0).then(|| format!("{} folded", counted(*folded, "change")));
    let message = Vec::from_iter(message.into_iter().chain(folded)).join("; ");
    vec![
        (style, word),
        (PLAIN, action.resource.clone()),
        (if action.result == CommandResult::Done { FAINT } else { PLAIN }, message),
    ]
}

fn changes(page: &mut Page, FoldedAction { action, changes, counted_text, .. }: &FoldedAction) {
    // Without a title, they would read as what is to be done.
    if action.reason == Reason::Paused && !changes.is_empty() {
        page.styled(FAINT, "changed by others:").end();
        page.changes(DEEPER, changes);
    } else {
        page.changes("", changes);
    }
    counted_text.iter().for_each(|text| page.plain(text));
    page.stack_resources("", &action.stack_resources);
    for line in action
        .manifest
        .iter()
        .flat_map(|manifest| Vec::from_iter(yaml::to_string(&manifest.value()).lines().map(String::from)))
    {
        page.styled(GOOD, format!("+ {line}")).end();
    }
    if !action.unwritten.is_empty() {
        page.styled(WARN, "in its manifest, and not written now:").end();
        page.changes(DEEPER, &action.unwritten);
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
        page.styled(WARN, format!("held back; resuming would {outcome}")).end();
        page.changes(DEEPER, changes);
        page.stack_resources(DEEPER, stack_resources);
        impact.iter().for_each(|impact| page.styled(WARN, format!("{DEEPER}{impact}")).end());
    }
}

fn remarks(page: &mut Page, action: &ActionReport) {
    let leftovers = action.leftovers.iter().map(|Leftover { path, managers }| {
        format!("{path} is no longer declared, but stays: it is owned by {}", managers.join(" and "))
    });
    let warnings = action.warnings.iter().map(|warning| format!("warning: {warning}"));
    for remark in leftovers.chain(action.impact.clone()).chain(action.notes.clone()).chain(warnings) {
        page.styled(WARN, remark).end();
    }
    if let Some(source) = action.source.as_ref().filter(|_| action.result == CommandResult::Failed) {
        page.styled(FAINT, format!("declared at {source}")).end();
    }
    // A pause that holds nothing back needs no end.
    let is_idle =
        (action.reason, action.result) == (Reason::Paused, CommandResult::Done) && !action.id.is_set();
    if let Some(hint) = action.hint.as_ref().filter(|_| !is_idle || action.held_back.is_some()) {
        page.styled(NOTE, "hint: ").plain(hint);
    }
}
