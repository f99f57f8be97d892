//! The answers that a report embeds, kept small enough to attach to a ticket.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};
use wherefore_query::explanations::{Explanations, Step};

use super::presentation::{diff_of, with_diffs};

/// In bytes. While the answers take more, each event's diffs get half the room, but never less than the least.
const ROOM: usize = 4_500_000;
const LEAST_ROOM_FOR_EVENT: usize = 2_000;

/// The diffs of a step that fit, the smallest first.
fn fitting(step: &Step, sizes: &[usize], room: usize) -> BTreeSet<usize> {
    let (mut by_size, mut taken) = (step.changed.clone(), 0);
    by_size.sort_by_key(|diff| sizes[*diff]);
    let fits = |diff: &usize| {
        taken += sizes[*diff];
        taken <= room
    };
    by_size.into_iter().take_while(fits).collect()
}

/// A step that has lost diffs says how many, in `left_out`.
pub fn for_report(mut answer: Explanations, is_full: bool) -> Value {
    let mut diffs = Vec::from_iter(answer.changes.drain(..).map(|change| diff_of(&change)));
    let sizes = Vec::from_iter(diffs.iter().map(|diff| diff.to_string().len()));
    let mut embedded = with_diffs(json!(answer));
    let room_for_diffs = ROOM.saturating_sub(embedded.to_string().len());
    let kept_in =
        |room| BTreeSet::from_iter(answer.steps.iter().flat_map(|step| fitting(step, &sizes, room)));
    let mut room: usize = sizes.iter().sum();
    while !is_full
        && room > LEAST_ROOM_FOR_EVENT
        && kept_in(room).iter().map(|diff| sizes[*diff]).sum::<usize>() > room_for_diffs
    {
        room = (room / 2).max(LEAST_ROOM_FOR_EVENT);
    }
    let positions = BTreeMap::from_iter(kept_in(room).into_iter().zip(0..));
    for (at, step) in answer.steps.iter().enumerate() {
        let Some(shown) = embedded["steps"][at].as_object_mut() else { continue };
        let kept =
            Vec::<usize>::from_iter(step.changed.iter().filter_map(|diff| positions.get(diff).copied()));
        if kept.len() < step.changed.len() {
            shown.insert("left_out".into(), (step.changed.len() - kept.len()).into());
        }
        shown.entry("changed").and_modify(|changed| *changed = kept.into());
        shown.remove("resource");
    }
    embedded["changes"] = positions.keys().map(|diff| diffs[*diff].take()).collect();
    embedded
}
