//! From a time to events, in a history whose clock may have been wrong for a while.

use std::ops::RangeInclusive;

use jiff::{SignedDuration, Timestamp};
use wherefore_core::storage::{EventList, History};
use wherefore_model::{CompactionPoint, Result, Seq};

/// A history may be read on another machine than the one that recorded it.
const CLOCK_SKEW: SignedDuration = SignedDuration::from_mins(5);
/// Where the clock went back, one side is the wrong one if it lasted this many times less than the other.
const MUCH_SHORTER: i32 = 10;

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
}

impl<'a> Timeline<'a> {
    pub fn of(history: &'a dyn History, now: Timestamp) -> Result<Self> {
        let (compacted, head) = (history.compaction_point(), history.head().seq);
        let first = compacted.map_or(1, |compacted| compacted.through);
        let mut starts = history.events_in(EventList::ClockSteps)?;
        starts.retain(|seq| *seq > first);
        starts.insert(0, first);
        let ends = starts.iter().skip(1).map(|next| next - 1).chain([head]);
        let mut timeline = Self { history, compacted, trusted: Vec::new() };
        for (start, end) in starts.iter().copied().zip(ends) {
            let past = timeline.count(&(start..=end), |time| time.duration_since(now) <= CLOCK_SKEW)?;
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
            let next = run.start() + self.count(run, |other| other <= time)?;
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
        let behind = self.count(&run, |time| time < reached)?;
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

    /// How many of the run's first events have a time that is early enough.
    fn count(&self, run: &Run, is_early: impl Fn(Timestamp) -> bool) -> Result<Seq> {
        let (mut low, mut high) = (*run.start(), run.end() + 1);
        while low < high {
            let middle = low.midpoint(high);
            if is_early(self.time(middle)?) { low = middle + 1 } else { high = middle }
        }
        Ok(low - run.start())
    }

    fn time(&self, seq: Seq) -> Result<Timestamp> {
        match self.compacted.filter(|compacted| compacted.through == seq) {
            Some(compacted) => Ok(compacted.time),
            None => Ok(self.history.event(seq)?.time),
        }
    }
}
