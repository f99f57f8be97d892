//! The recent entries and changes of each object. Either may come first, so both are kept for a while.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use jiff::{SignedDuration, Timestamp};
use wherefore_model::{KindInfo, Seq};

use crate::Entry;

/// CloudWatch delivers some entries this long after later ones.
const KEPT: SignedDuration = SignedDuration::from_mins(20);
/// An entry's kind may be about to be listed for the first time.
const KEPT_IF_UNKNOWN: Duration = Duration::from_secs(60);
const MOST_CHANGES: usize = 200_000;
const MOST_ENTRY_BYTES: usize = 64 << 20;
/// About what an entry takes beside its request.
const ENTRY_BYTES: usize = 700;

/// The group, the namespace and the name. A log does not know kinds, so those with one name share it.
pub type Key = (String, String, String);

pub struct Seen {
    pub seq: Seq,
    pub arrived: Timestamp,
    pub since: Instant,
    /// It is the result of a write of ours.
    pub is_ours: bool,
}

pub struct Held {
    pub entry: Entry,
    pub since: Instant,
}

#[derive(Default)]
pub struct Recent {
    pub changes: Vec<Seen>,
    pub entries: Vec<Held>,
}

#[derive(Default)]
pub struct Window {
    pub objects: BTreeMap<Key, Recent>,
    changes: usize,
    entry_bytes: usize,
}

fn bytes_of(entry: &Entry) -> usize {
    ENTRY_BYTES + entry.request.as_ref().map_or(0, |request| request.get().len())
}

impl Window {
    pub fn has_room_for_changes(&self) -> bool {
        self.changes < MOST_CHANGES
    }

    pub fn is_full(&self) -> bool {
        !self.has_room_for_changes() || self.entry_bytes > MOST_ENTRY_BYTES
    }

    pub fn add_change(&mut self, key: Key, seen: Seen) {
        self.objects.entry(key).or_default().changes.push(seen);
        self.changes += 1;
    }

    /// Returns whether it is new.
    pub fn add_entry(&mut self, key: Key, held: Held) -> bool {
        let entries = &mut self.objects.entry(key).or_default().entries;
        let end = entries.partition_point(|other| other.entry.received <= held.entry.received);
        let mut alike =
            entries[..end].iter().rev().take_while(|other| other.entry.received == held.entry.received);
        let is_new = !alike.any(|other| other.entry.id == held.entry.id);
        if is_new {
            self.entry_bytes += bytes_of(&held.entry);
            entries.insert(end, held);
        }
        is_new
    }

    /// Drops these events, which need no author.
    pub fn forget(&mut self, key: &Key, events: &BTreeSet<Seq>) {
        if let Some(recent) = self.objects.get_mut(key) {
            recent.changes.retain(|seen| !events.contains(&seen.seq));
            self.changes -= events.len();
        }
    }

    pub fn forget_changes(&mut self) {
        self.objects.values_mut().for_each(|recent| recent.changes.clear());
        self.changes = 0;
    }

    /// Drops what is too old, or too much. Returns the time of the last dropped entry that a gap could have needed.
    pub fn sweep(&mut self, watched: &[KindInfo], read_until: Timestamp, now: Instant) -> Option<Timestamp> {
        let is_watched = |entry: &Entry| {
            watched.iter().any(|kind| kind.group == entry.group && kind.answers_to(&entry.resource))
        };
        let kept = if self.has_room_for_changes() { KEPT } else { SignedDuration::from_mins(1) };
        let mut times = Vec::new();
        if self.entry_bytes > MOST_ENTRY_BYTES {
            times.extend(
                self.objects.values().flat_map(|recent| &recent.entries).map(|held| held.entry.completed),
            );
            times.sort_unstable();
        }
        let (middle, mut dropped) = (times.get(times.len() / 2).copied(), None);
        (self.changes, self.entry_bytes) = (0, 0);
        self.objects.retain(|_, recent| {
            recent.changes.retain(|seen| read_until.duration_since(seen.arrived) < kept);
            recent.entries.retain(|Held { entry, since }| {
                let is_needed = is_watched(entry) && !entry.is_of_status();
                let is_kept = match now - *since {
                    _ if Some(entry.completed) <= middle => false,
                    age if !is_watched(entry) => age < KEPT_IF_UNKNOWN,
                    age => {
                        age < KEPT.unsigned_abs()
                            && (is_needed || read_until.duration_since(entry.completed) < KEPT)
                    }
                };
                dropped = dropped.max((is_needed && !is_kept).then_some(entry.completed));
                is_kept
            });
            self.changes += recent.changes.len();
            self.entry_bytes += recent.entries.iter().map(|held| bytes_of(&held.entry)).sum::<usize>();
            !recent.changes.is_empty() || !recent.entries.is_empty()
        });
        dropped
    }
}
