//! Times in histories whose clock was wrong.

use jiff::{SignedDuration, Timestamp};
use wherefore_model::{EventKind, NewEvent, Seq};

use super::memory_history::MemoryHistory;
use crate::timeline::Timeline;

const YEAR: i64 = 365 * 24;

fn hour(offset: i64) -> Timestamp {
    Timestamp::from_second(1_800_000_000).unwrap() + SignedDuration::from_hours(offset)
}

fn recorded_at(hours: &[i64]) -> MemoryHistory {
    let mut history = MemoryHistory::default();
    for offset in hours {
        history.record_at(NewEvent::new(EventKind::RetryDue), hour(*offset));
    }
    history
}

/// It is hour 0 now.
fn candidates(hours: &[i64], asked: i64) -> (Seq, Seq) {
    let found = Timeline::of(&recorded_at(hours), hour(0)).unwrap().last_until(hour(asked)).unwrap();
    (found.earliest, found.latest)
}

#[test]
fn a_sound_clock_gives_one_event() {
    assert_eq!(candidates(&[], -1), (0, 0));
    for (asked, seq) in [(-10, 0), (-9, 1), (-6, 1), (-5, 3), (0, 4)] {
        assert_eq!(candidates(&[-9, -5, -5, -1], asked), (seq, seq), "{asked}");
    }
}

#[test]
fn a_fast_clock_leaves_only_its_own_events_in_doubt() {
    let hours = [-240, YEAR, -120, -48, 0];
    assert_eq!([-300, -200, -100, -1].map(|at| candidates(&hours, at)), [(0, 0), (1, 2), (3, 3), (4, 4)]);
    assert_eq!(candidates(&[-240, YEAR], -1), (1, 2));
    assert_eq!(candidates(&[YEAR, -5], -1), (2, 2));
}

#[test]
fn a_fast_clock_stays_wrong_when_its_time_has_come() {
    let hours = [-900, -10, -800, -400, -20, -5];
    assert_eq!([-850, -500, -15, -7].map(|at| candidates(&hours, at)), [(1, 2), (3, 3), (5, 5), (5, 5)]);
}

#[test]
fn a_slow_clock_does_not_make_what_came_before_it_old() {
    let hours = [-240, -120, -50 * YEAR, -48];
    assert_eq!([-YEAR, -200, -100, -1].map(|at| candidates(&hours, at)), [(0, 0), (1, 1), (2, 3), (4, 4)]);
}

#[test]
fn an_hour_that_happened_twice_is_in_doubt() {
    let hours = [-20, -9, -6, -10, -7, -3];
    assert_eq!([-30, -8, -2].map(|at| candidates(&hours, at)), [(0, 0), (1, 5), (6, 6)]);
}

#[test]
fn whatever_the_clock_did_later_times_mean_later_events() {
    let mut random = fastrand::Rng::with_seed(3);
    for _ in 0..300 {
        let hours = Vec::from_iter((0..random.usize(..12)).map(|_| random.i64(-40..5)));
        let found = Vec::from_iter((-41..=0).map(|at| candidates(&hours, at)));
        assert!(found.is_sorted() && found.iter().all(|(earliest, latest)| earliest <= latest), "{hours:?}");
    }
}

#[test]
fn a_search_through_bursts_and_pauses_finds_what_counting_does() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut hours = Vec::from_iter((0..500).map(|_| -random.i64(0..20).pow(3)));
    hours.sort_unstable();
    let history = recorded_at(&hours);
    let timeline = Timeline::of(&history, hour(0)).unwrap();
    for asked in (0..200).map(|_| random.i64(-1..2) - random.i64(0..21).pow(3)) {
        let counted = hours.iter().filter(|hour| **hour <= asked).count() as Seq;
        assert_eq!(timeline.last_until(hour(asked)).unwrap().earliest, counted, "{asked}");
    }
}
