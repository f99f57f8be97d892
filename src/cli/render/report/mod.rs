//! The answers of `apply`, `plan`, `delete` and their like.

mod actions;
pub(super) mod causes;
mod folds;
mod long_texts;
pub(super) mod summary;

use wherefore_model::request::{ActionReport, ActivationRisks, CommandResult, Report};
use wherefore_model::review::Summary;
use wherefore_model::{ActionKind, Reason};
use wherefore_query::review::{Folded, FoldedAction, fold};

use self::actions::Listing;
use super::page::{NOTE, PLAIN, Page, STRONG, WARN};

/// An outcome of up to this many lines is shown whole. Of a longer one, only what went wrong or cost something.
const SHORT_OUTCOME: usize = 24;
/// Past this many, resources that are in sync or filtered are only counted.
const MOST_IDLE_LISTED: usize = 20;

/// What a terminal gets in this order, and a pull request in another.
pub struct Parts<'a> {
    pub report: &'a Report,
    pub listing: Listing<'a>,
    /// Drawn already, as is the ending.
    pub remarks: String,
    pub summary: Summary,
    /// It starts with the line that counts the resources.
    pub ending: String,
}

impl Parts<'_> {
    pub fn target(&self) -> Option<String> {
        let Report { targets, through, .. } = self.report;
        let remote =
            Vec::from_iter(targets.iter().map(String::as_str).filter(|name| !name.starts_with("dir:")));
        let through = through.as_ref().map(|context| format!(", through {context}")).unwrap_or_default();
        (!remote.is_empty()).then(|| remote.join(", ") + &through)
    }

    pub fn details(&self) -> String {
        self.listing.drawn() + &self.remarks
    }

    pub fn draw(&self, page: &mut Page) {
        self.target().iter().for_each(|target| page.styled(STRONG, "Target: ").plain(target));
        let plan = self.report.causes.as_deref();
        plan.iter()
            .for_each(|plan| page.styled(STRONG, format!("Source {}: ", plan.source)).plain(&plan.subject));
        page.append(&self.details());
        plan.into_iter().for_each(|plan| causes::draw(page, plan));
        summary::draw(page, &self.summary);
        page.append(&self.ending);
    }
}

fn done_word(action: &ActionReport) -> &'static str {
    match action.action {
        ActionKind::Skip if is_in_sync(action) => "in sync",
        kind => kind.done_word(),
    }
}

fn is_in_sync(action: &ActionReport) -> bool {
    action.reason == Reason::InSync && action.result == CommandResult::Done
}

fn unfolded<'a>(actions: impl IntoIterator<Item = &'a ActionReport>) -> Vec<FoldedAction<'a>> {
    actions
        .into_iter()
        .map(|action| FoldedAction { action, changes: action.changes.clone(), folded: 0, counted_text: None })
        .collect()
}

fn says_more(action: &ActionReport) -> bool {
    let ActionReport { leftovers, notes, warnings, unwritten, manifest, .. } = action;
    manifest.is_some()
        || !(leftovers.is_empty() && notes.is_empty() && warnings.is_empty() && unwritten.is_empty())
}

fn without_many_idle(mut actions: Vec<FoldedAction>) -> Vec<FoldedAction> {
    for reason in [Reason::InSync, Reason::Filtered] {
        let is_idle = |action: &ActionReport| (action.reason, action.result) == (reason, CommandResult::Done);
        if actions.iter().filter(|one| is_idle(one.action)).count() > MOST_IDLE_LISTED {
            actions.retain(|one| !is_idle(one.action) || says_more(one.action));
        }
    }
    actions
}

pub fn plan(report: &Report, is_full: bool) -> Parts<'_> {
    let (actions, folds) = if is_full {
        (unfolded(&report.actions), Vec::new())
    } else if report.causes.is_some() {
        // The changes stand under their causes.
        let mut actions = without_many_idle(unfolded(&report.actions));
        actions
            .iter_mut()
            .filter(|one| one.action.action != ActionKind::Skip)
            .for_each(|one| one.changes.clear());
        (actions, Vec::new())
    } else {
        let Folded { actions, folds } = fold(&report.actions);
        let mut actions = without_many_idle(actions);
        long_texts::count_the_longest(&mut actions);
        (actions, folds)
    };
    let listing = Listing::of(report, &actions, |action| match action.result {
        CommandResult::Failed => "would fail".into(),
        CommandResult::Held => "held".into(),
        CommandResult::Unfinished if action.action == ActionKind::Skip => "would wait".into(),
        CommandResult::Done | CommandResult::Unfinished => action.action.to_string(),
    });
    let remarks = Page::drawn(|page| {
        folds::draw(page, &folds);
        not_in_input(page, report);
        waves(page, report);
        notes(page, report);
    });
    let counts = tally(&report.actions, |action| match action.result {
        CommandResult::Failed => "to fail".into(),
        CommandResult::Held => "held".into(),
        _ if action.action != ActionKind::Skip => format!("to {}", action.action),
        CommandResult::Unfinished => "to wait".into(),
        CommandResult::Done => done_word(action).into(),
    });
    let ending = Page::drawn(|page| {
        let counts = if counts.is_empty() { "nothing to do" } else { &counts };
        let is_partial = report.causes.as_ref().is_some_and(|causes| causes.has_unknown_changes);
        let unknown = if is_partial { ", and unknown changes that encrypted values decide" } else { "" };
        page.styled(STRONG, "Plan: ").plain(format!("{counts}{unknown}. Nothing was changed."));
        report.needs_approval.iter().for_each(|reason| page.styled(WARN, "Approval: ").plain(reason));
        report.proposal.iter().for_each(|proposal| super::proposals::not_done(page, proposal));
        report.activation.iter().for_each(|risks| activation(page, risks));
    });
    Parts { report, listing, remarks, summary: report.summary.clone(), ending }
}

fn not_in_input(page: &mut Page, report: &Report) {
    if !report.not_in_input.is_empty() {
        page.styled(WARN, "In the set, but not in the input")
            .styled(PLAIN, "; they stay unless you pass --prune:")
            .end();
        report.not_in_input.iter().for_each(|id| page.plain(format!("  {id}")));
        page.end();
    }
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

fn awaiting_activation(report: &Report) -> Parts<'_> {
    let changed = report
        .actions
        .iter()
        .filter(|action| (action.action, action.reason) != (ActionKind::Skip, Reason::Waiting));
    let word = |action: &ActionReport| {
        if action.result == CommandResult::Done { done_word(action) } else { "waits" }.into()
    };
    let ending =
        Page::drawn(|page| {
            page.plain(report.change.map_or("There was nothing new to record.".into(), |seq| {
                format!("Recorded as event {seq}.")
            }));
            page.styled(
                WARN,
                "Nothing was done: this state is a copy, and the change waits for `wherefore activate`.",
            )
            .end();
        });
    let listing = Listing::of(report, &unfolded(changed), word);
    Parts { report, listing, remarks: String::new(), summary: Summary::default(), ending }
}

/// What went wrong, and all that was deleted, replaced, overwritten or left as it was against the input.
fn notable(actions: &[ActionReport]) -> Vec<FoldedAction<'_>> {
    let is_notable = |action: &&ActionReport| match action.action {
        _ if action.result != CommandResult::Done || says_more(action) || !action.overwritten.is_empty() => {
            true
        }
        ActionKind::Delete | ActionKind::Recreate | ActionKind::Rename | ActionKind::Configure => true,
        ActionKind::Skip => !matches!(action.reason, Reason::InSync | Reason::Filtered | Reason::Hook),
        _ => !action.stack_resources.is_empty(),
    };
    let mut listed = unfolded(actions.iter().filter(is_notable));
    for one in
        listed.iter_mut().filter(|one| !matches!(one.action.action, ActionKind::Skip | ActionKind::Configure))
    {
        one.changes.clone_from(&one.action.overwritten);
    }
    listed
}

/// `without_daemon` is `None` where that is not known.
pub fn outcome(report: &Report, is_full: bool, without_daemon: Option<bool>) -> Parts<'_> {
    if report.needs_activation {
        return awaiting_activation(report);
    } else if report.proposal.is_some() {
        return plan(report, is_full);
    }
    let word = |action: &ActionReport| match action.result {
        CommandResult::Failed => "failed".into(),
        CommandResult::Held => "held".into(),
        CommandResult::Unfinished => "unfinished".into(),
        CommandResult::Done => done_word(action).into(),
    };
    let all = if is_full { unfolded(&report.actions) } else { without_many_idle(unfolded(&report.actions)) };
    let whole = (is_full || all.len() <= SHORT_OUTCOME).then(|| Listing::of(report, &all, word));
    let mut counted = std::borrow::Cow::from(&report.actions);
    let (listing, summary) =
        match whole.filter(|whole| is_full || whole.drawn().lines().count() <= SHORT_OUTCOME) {
            Some(whole) => (whole, Summary::default()),
            None => {
                // No rows show the order in which they settled.
                wherefore_query::review::sort(counted.to_mut());
                let listed = notable(&report.actions);
                let names =
                    std::collections::HashSet::<_>::from_iter(listed.iter().map(|one| &one.action.resource));
                let mut summary = Summary {
                    replacements: Vec::new(),
                    overwritten: Vec::new(),
                    rights: Vec::new(),
                    ..report.summary.clone()
                };
                for section in [&mut summary.deletions, &mut summary.restarts, &mut summary.machines] {
                    section.retain(|item| !names.contains(&item.resource));
                }
                (Listing::of(report, &listed, word), summary)
            }
        };
    let ending = Page::drawn(|page| {
        if report.actions.is_empty() {
            return page.plain("Nothing to do.");
        }
        let approval = String::from_iter(report.approval.iter().map(|approval| format!(", {approval}")));
        let recorded =
            report.change.map(|seq| format!(" Recorded as event {seq}{approval}.")).unwrap_or_default();
        page.plain(format!("{}.{recorded}", tally(&counted, word)));
        if report.actions.iter().any(|action| action.result == CommandResult::Unfinished) {
            page.styled(WARN, "Timed out or stopped before all was settled. ").plain(match without_daemon {
                None => "The change stays recorded, and a daemon goes on with it.",
                Some(true) => {
                    "The change stays recorded: run the command again, or start `wherefore daemon`."
                }
                Some(false) => "The change stays recorded, and the daemon goes on with it.",
            });
        }
    });
    let remarks = Page::drawn(|page| {
        waves(page, report);
        notes(page, report);
    });
    Parts { report, listing, remarks, summary, ending }
}

fn notes(page: &mut Page, report: &Report) {
    report.notes.iter().for_each(|note| page.styled(NOTE, "note: ").plain(note));
    if !report.notes.is_empty() {
        page.end();
    }
}

fn waves(page: &mut Page, report: &Report) {
    for (number, clusters) in (1..).zip(&report.waves) {
        let clusters = Vec::from_iter(clusters.iter().map(ToString::to_string));
        page.styled(STRONG, format!("Wave {number}: ")).plain(clusters.join(", "));
    }
}

/// Such as `2 created, 1 in sync`, in order of first appearance. A superseded copy is no resource, and counts apart.
fn tally(actions: &[ActionReport], word: impl Fn(&ActionReport) -> String) -> String {
    let mut counts: Vec<((String, bool), usize)> = Vec::new();
    for key in actions.iter().map(|action| (word(action), action.reason == Reason::Superseded)) {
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
