//! Counts the repairs that somebody undoes, of an object and of a condition alike.

use jiff::{SignedDuration, Timestamp};

/// Repairs closer together than this are part of one fight.
const FIGHT_WINDOW: SignedDuration = SignedDuration::from_secs(10);
/// Repairs in quick succession after which we stop and let the other side have the field for a while.
const FIGHT_REPAIRS: u32 = 10;

/// Repairs in quick succession, and the time of the last.
pub type Repairs = (u32, Timestamp);

pub fn count_repair(earlier: Option<Repairs>, time: Timestamp) -> Repairs {
    let run = earlier.filter(|(_, last)| time.duration_since(*last).abs() < FIGHT_WINDOW);
    (run.map_or(0, |(count, _)| count) + 1, time)
}

pub fn is_fight(repairs: Option<Repairs>) -> bool {
    repairs.is_some_and(|(count, _)| count >= FIGHT_REPAIRS)
}
