//! `why`, as a tree of causes.

use std::collections::HashSet;

use jiff::Timestamp;
use wherefore_model::Strength;
use wherefore_model::text;
use wherefore_query::why::{CausedEvent, Explanation, Why, WhyEvent};

use super::page::{FAINT, PLAIN, Page, STRONG};

const EVENT_COLUMN: usize = 92;

pub fn why(page: &mut Page, why: &Why) {
    if let Some(holding) = &why.holding {
        tree(page, holding, &holding.summary);
        page.end();
    }
    if let Some(condition) = &why.condition {
        tree(page, condition, &dated(condition));
        if why.last_change.is_none() {
            return;
        }
        page.end();
    }
    match &why.last_change {
        Some(change) => tree(page, change, &dated(change)),
        None if let Some(compaction_point) = why.compacted => {
            page.plain(format!("No change to that field is kept: {compaction_point}."))
        }
        None => page.plain(format!("No change to {} has been recorded.", why.resource)),
    }
    if let Some(creation) = &why.creation {
        page.end();
        tree(page, creation, &format!("Before that, {}", dated(creation)));
    }
    if let Some(write) = &why.last_write {
        page.end();
        tree(page, write, &format!("Before that, {}", dated(write)));
    }
    if let Some(nodegroup) = &why.nodegroup {
        page.end();
        page.plain(format!("As last seen, {nodegroup}."));
    }
    if let Some(declared) = &why.declared {
        page.end();
        tree(page, declared, &format!("Its declared value dates from when {}", dated(declared)));
    }
}

pub fn event(page: &mut Page, WhyEvent { explanation, effects, more, compacted }: &WhyEvent) {
    tree(page, explanation, &dated(explanation));
    page.end();
    if let Some(compaction_point) = compacted {
        page.plain(format!("Only its effects that were kept are known: {compaction_point}."));
    }
    if effects.is_empty() {
        let kept = if compacted.is_some() { " that was kept" } else { "" };
        return page.plain(format!("No event{kept} names it as a cause."));
    }
    page.styled(STRONG, "It went on to cause").end();
    effects_of(page, explanation.event, effects, "");
    if *more {
        page.plain("There are more. Ask about one of these events to see further.");
    }
}

fn effects_of(page: &mut Page, cause: u64, all: &[CausedEvent], rails: &str) {
    let mut direct = all.iter().filter(|effect| effect.cause == cause).peekable();
    while let Some(effect) = direct.next() {
        let (branch, rail) = if direct.peek().is_none() { ("└─", "   ") } else { ("├─", "│  ") };
        let about = effect.resource.as_ref().map(|id| format!("{id}: ")).unwrap_or_default();
        page.styled(FAINT, format!("{rails}{branch} ")).styled(FAINT, effect.strength.adverb());
        page.styled(PLAIN, about + &effect.summary);
        page.tab(EVENT_COLUMN).styled(FAINT, format!("event {}", effect.event)).end();
        let rails = format!("{rails}{rail}");
        page.changes(&rails, &effect.changes);
        effects_of(page, effect.event, all, &rails);
    }
}

fn dated(step: &Explanation) -> String {
    let (what, aside) = step.summary.split_at(step.summary.find("; ").unwrap_or(step.summary.len()));
    let ends_in_number = what.rsplit(' ').next().is_some_and(|word| word.parse::<u64>().is_ok());
    let comma = if ends_in_number { "," } else { "" };
    format!("{what}{comma} {}, at {}{aside}", age(step.time), text::time(step.time))
}

pub(super) fn age(time: Timestamp) -> String {
    let seconds = Timestamp::now().duration_since(time).as_secs();
    let units = [(86_400, "day"), (3_600, "hour"), (60, "minute")];
    match units.into_iter().find(|(length, _)| seconds >= *length) {
        Some((length, unit)) => {
            format!("{} {unit}{} ago", seconds / length, if seconds / length == 1 { "" } else { "s" })
        }
        None if seconds < -60 => "under a clock that was ahead of this one".into(),
        None => "moments ago".into(),
    }
}

fn tree(page: &mut Page, step: &Explanation, headline: &str) {
    page.styled(STRONG, headline);
    body(page, step, &[], "", "  ");
}

/// `above` are the steps that it is a cause of. What one of them has shown is not shown again.
fn body(page: &mut Page, step: &Explanation, above: &[&Explanation], rails: &str, inset: &str) {
    page.tab(EVENT_COLUMN).styled(FAINT, format!("event {}", step.event)).end();
    let indent = format!("{rails}{inset}");
    let of_same =
        above.iter().filter(|effect| effect.resource == step.resource).flat_map(|effect| &effect.changes);
    let shown = HashSet::<_>::from_iter(of_same.map(|change| (&change.path, &change.from, &change.to)));
    let new = step.changes.iter().filter(|change| !shown.contains(&(&change.path, &change.from, &change.to)));
    new.for_each(|change| page.change(&indent, change));
    page.stack_resources(&indent, &step.stack_resources);
    step.impact.iter().chain(&step.notes).for_each(|note| page.styled(FAINT, &indent).plain(note));
    let mut earlier = step.because.iter().chain(&step.after).peekable();
    while let Some(cause) = earlier.next() {
        let (branch, rail) = if earlier.peek().is_none() { ("└─", "   ") } else { ("├─", "│  ") };
        let link = if cause.prior { "after" } else { "because" };
        page.styled(FAINT, format!("{rails}{branch} {}{link} ", cause.strength.map_or("", Strength::adverb)));
        page.styled(if cause.prior { FAINT } else { PLAIN }, &cause.summary);
        body(page, cause, &[above, &[step]].concat(), &format!("{rails}{rail}"), "");
    }
}
