//! Which outside edits `history` makes one row of.

use std::num::NonZeroU64;

use jiff::SignedDuration;
use wherefore_model::{EventKind, NewEvent, Selection, Verb};

use super::memory_history::{MemoryHistory, config_map};
use crate::history::{HistoryOptions, RootCause, history};
use crate::log::LogFilter;

/// Each edit comes this many minutes after the one before, and is put back or not.
fn rows_after(edits: &[(i64, bool)], depth: u64) -> Vec<RootCause> {
    let (mut recorded, id) = (MemoryHistory::default(), config_map("kube", "a"));
    recorded.add_cluster("kube", "admin", "one");
    recorded.apply(&id, Verb::Create, "a", "red");
    for (number, (minutes, is_put_back)) in edits.iter().enumerate() {
        recorded.record_at(
            NewEvent::about(&id, EventKind::Readable),
            recorded.state.time + SignedDuration::from_mins(*minutes),
        );
        let edit = recorded.edit_outside(&id, &format!("colour {number}"));
        if *is_put_back {
            recorded.write(&id, Verb::Update, "a", "red", edit);
        }
    }
    let options = HistoryOptions { fights: true, depth: NonZeroU64::new(depth), ..HistoryOptions::default() };
    history(recorded.view(), &Selection::default(), &LogFilter::default(), &options).unwrap().rows
}

#[test]
fn a_fight_takes_three_edits_and_two_repairs_and_ends_after_an_hour() {
    let edits_in_rows = |edits: &[(i64, bool)]| {
        Vec::from_iter(
            rows_after(edits, 0).iter().skip(1).map(|row| row.fight.as_ref().map_or(1, |fight| fight.edits)),
        )
    };
    assert_eq!(edits_in_rows(&[(1, true); 2]), [1, 1]);
    assert_eq!(edits_in_rows(&[(1, true), (1, false), (1, false)]), [1, 1, 1]);
    assert_eq!(edits_in_rows(&[(1, true), (59, true), (1, false)]), [3]);
    assert_eq!(edits_in_rows(&[(1, true), (1, true), (1, true), (61, true)]), [3, 1]);
}

#[test]
fn a_fight_that_may_have_begun_before_what_was_read_says_so() {
    assert!(!rows_after(&[(1, true); 6], 0)[1].partial);
    let rows = rows_after(&[(1, true); 6], 20);
    assert_eq!((rows.len(), rows[0].partial, rows[0].fight.as_ref().unwrap().edits), (1, true, 4));
}
