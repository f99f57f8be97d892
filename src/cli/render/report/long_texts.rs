//! Keeps a plan short enough to read, where it edits files inside objects, such as dashboards.

use std::cmp::Reverse;

use serde_json::Value;
use similar::DiffTag;
use wherefore_model::diff::FieldChange;
use wherefore_model::text::counted;
use wherefore_query::review::FoldedAction;

use crate::render::lines::{align, lines_of};
use crate::render::page::Page;

/// While the resources take more lines than this, the one with the longest edits of text has them counted instead.
const MOST_LINES: usize = 300;
/// Edits that take up to this many lines are always shown.
const SHORT: usize = 10;

pub fn count_the_longest(actions: &mut [FoldedAction]) {
    let mut total: usize = actions.iter().map(|one| 1 + lines_drawn(&one.changes)).sum();
    if total <= MOST_LINES {
        return;
    }
    let mut by_length = Vec::from_iter(actions.iter_mut().map(|one| {
        (
            lines_drawn(one.changes.iter().filter(|change| can_be_counted(&one.action.overwritten, change))),
            one,
        )
    }));
    by_length.sort_by_key(|(lines, _)| Reverse(*lines));
    for (lines, one) in by_length {
        if total <= MOST_LINES || lines <= SHORT {
            break;
        }
        let overwritten = &one.action.overwritten;
        let edits = Vec::from_iter(one.changes.extract_if(.., |change| can_be_counted(overwritten, change)));
        one.counted_text = Some(count(&edits));
        total -= lines - 1;
    }
}

fn lines_drawn<'a>(changes: impl IntoIterator<Item = &'a FieldChange>) -> usize {
    Page::drawn(|page| changes.into_iter().for_each(|change| page.change("", change))).lines().count()
}

/// What somebody else wrote is never folded.
fn can_be_counted(overwritten: &[FieldChange], change: &FieldChange) -> bool {
    let sides = [&change.from, &change.to].map(|side| side.as_ref().and_then(Value::as_str));
    matches!(sides, [Some(old), Some(new)] if old.contains('\n') || new.contains('\n'))
        && !overwritten.contains(change)
}

fn count(edits: &[FieldChange]) -> String {
    let (mut removed, mut added) = (0, 0);
    for edit in edits {
        let texts = [&edit.from, &edit.to].map(|side| Some(side.as_ref()?.as_str()?.to_owned()));
        let [old, new] = lines_of(&texts);
        for step in align(&old, &new).iter().filter(|step| step.tag() != DiffTag::Equal) {
            removed += step.old_range().len();
            added += step.new_range().len();
        }
    }
    let place = match edits {
        [edit] => edit.path.to_string(),
        _ => counted(edits.len(), "field"),
    };
    format!("text in {place}: {} removed, {added} added (--full shows them)", counted(removed, "line"))
}
