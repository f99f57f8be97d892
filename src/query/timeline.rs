//! From a time to events, in a history whose clock may have been wrong for a while.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use jiff::{SignedDuration, Timestamp};
use wherefore_core::storage::{EventList, History};
use wherefore_model::{CompactionPoint, Result, Seq};

/// A history may be read on another machine than the one that recorded it.
const CLOCK_SKEW: SignedDuration = SignedDuration::from_mins(5);
/// Where the clock went back, one side is the wrong one if it lasted this many times less than the other.
const MUCH_SHORTER: i32 = 10;
/// After this many guesses, a search goes on by halving.
const MOST_GUESSES: usize = 8;

/// The last event at or before a time is one of these. They differ only around events whose times are in doubt.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Candidates {
    pub earliest: Seq,
    pub latest: Seq,
}

/// Events in a row, whose times are in order.
type Run = RangeInclusive<Seq>;

pub struct Timeline<'a> {
    history: &'a dyn History,
    compacted: Option<CompactionPoint>,
    /// The events whose times are believed, in the order of both. None is empty.
    trusted: Vec<Run>,
    /// Each costs a part of the journal to be read, and narrows every later search.
    times: RefCell<BTreeMap<Seq, Timestamp>>,
}

impl<'a> Timeline<'a> {
    pub fn of(history: &'a dyn History, now: Timestamp) -> Result<Self> {
        let (compacted, head) = (history.compaction_point(), history.head().seq);
        let first = compacted.map_or(1, |compacted| compacted.through);
        let mut starts = history.events_in(EventList::ClockSteps)?;
        starts.retain(|seq| *seq > first);
        starts.insert(0, first);
        let ends = starts.iter().skip(1).map(|next| next - 1).chain([head]);
        let mut timeline = Self { history, compacted, trusted: Vec::new(), times: RefCell::default() };
        for (start, end) in starts.iter().copied().zip(ends) {
            let past = timeline.count(&(start..=end), now.checked_add(CLOCK_SKEW).unwrap_or(now))?;
            if past > 0 {
                timeline.add(start..=start + past - 1)?;
            }
        }
        Ok(timeline)
    }

    /// The first and the last of the times that are believed.
    pub fn span(&self) -> Result<Option<(Timestamp, Timestamp)>> {
        let ends = self.trusted.first().zip(self.trusted.last());
        ends.map(|(first, last)| Ok((self.time(*first.start())?, self.time(*last.end())?))).transpose()
    }

    /// 0 stands for a time before every event that is kept.
    pub fn last_until(&self, time: Timestamp) -> Result<Candidates> {
        let mut earliest = 0;
        for run in &self.trusted {
            let next = run.start() + self.count(run, time)?;
            if next > *run.start() {
                earliest = next - 1;
            }
            if run.contains(&next) {
                return Ok(Candidates { earliest, latest: next - 1 });
            }
        }
        Ok(Candidates { earliest, latest: self.history.head().seq })
    }

    /// Where its times overlap with those before, the one clock or the other was wrong, or it can't be told which.
    fn add(&mut self, run: Run) -> Result<()> {
        let (Some(last), start) = (self.trusted.last(), self.time(*run.start())?) else {
            self.trusted.push(run);
            return Ok(());
        };
        let reached = self.time(*last.end())?;
        let behind = self.count(&run, crate::moment::just_before(reached))?;
        if behind == 0 {
            self.trusted.push(run);
            return Ok(());
        }
        let first_ahead = self.last_until(start)?.latest + 1;
        let ahead_for = reached.duration_since(self.time(first_ahead)?);
        let behind_for = self.time(run.start() + behind - 1)?.duration_since(start);
        let is_much_shorter = |one: SignedDuration, other| one.saturating_mul(MUCH_SHORTER) < other;
        if !is_much_shorter(behind_for, ahead_for) {
            self.trusted.retain(|run| *run.start() < first_ahead);
            if let Some(last) = self.trusted.last_mut() {
                *last = *last.start()..=*last.end().min(&(first_ahead - 1));
            }
        }
        let skipped = if is_much_shorter(ahead_for, behind_for) { 0 } else { behind };
        let rest = run.start() + skipped..=*run.end();
        self.trusted.extend((!rest.is_empty()).then_some(rest));
        Ok(())
    }

    /// How many of the run's first events are at or before the time.
    fn count(&self, run: &Run, until: Timestamp) -> Result<Seq> {
        if run.is_empty() || self.time(*run.start())? > until {
            return Ok(0);
        }
        if self.time(*run.end())? <= until {
            return Ok(run.end() + 1 - run.start());
        }
        let (mut early, mut late) = (*run.start(), *run.end());
        for (seq, time) in self.times.borrow().range(run.clone()) {
            if *time <= until { early = *seq } else { late = late.min(*seq) }
        }
        // Guesses by the rate between the last two that were read stay near them, and so in the same part of the journal.
        let (mut before, mut last) = (early, late);
        for attempt in 0.. {
            if late <= early + 1 {
                break;
            }
            let by_rate = self.guess(before, last, until)?.filter(|seq| (early..=late).contains(seq));
            let guess = by_rate.filter(|_| attempt < MOST_GUESSES).unwrap_or(early.midpoint(late));
            let guess = guess.clamp(early + 1, late - 1);
            if self.time(guess)? <= until {
                early = guess
            } else {
                late = guess
            }
            if attempt > 0 || last.abs_diff(guess) < before.abs_diff(guess) {
                before = last;
            }
            last = guess;
        }
        Ok(early + 1 - run.start())
    }

    /// The event at that time, if events came as fast as they did between these two.
    fn guess(&self, one: Seq, other: Seq, time: Timestamp) -> Result<Option<Seq>> {
        let (from, to) = (self.time(one)?, self.time(other)?);
        let share = time.duration_since(from).as_secs_f64() / to.duration_since(from).as_secs_f64();
        Ok(share.is_finite().then_some((one as f64 + share * (other as f64 - one as f64)) as Seq))
    }

    fn time(&self, seq: Seq) -> Result<Timestamp> {
        if let Some(known) = self.times.borrow().get(&seq) {
            return Ok(*known);
        }
        let time = match self.compacted.filter(|compacted| compacted.through == seq) {
            Some(compacted) => compacted.time,
            None => self.history.event(seq)?.time,
        };
        self.times.borrow_mut().insert(seq, time);
        Ok(time)
    }
}
