//! When resource versions were made. A cluster counts them across its kinds, so the entries that have answers show
//! when a change of any other object can have been written.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};

use super::clock::JITTER;
use crate::Entry;

const MOST_KEPT: usize = 100_000;
/// Further apart, two versions may be from different stores, as an aggregated API's are.
const NEAR: u64 = 1_000;

/// For each version: when its request was received, and when it was answered.
#[derive(Default)]
pub struct Revisions(BTreeMap<u64, (Timestamp, Timestamp)>);

impl Revisions {
    pub fn note(&mut self, entry: &Entry) {
        if let Some(version) = entry.version.filter(|_| entry.has_made_version() && entry.shares_versions()) {
            self.0.insert(version, (entry.received, entry.completed));
        }
        if self.0.len() > MOST_KEPT {
            self.0.pop_first();
        }
    }

    pub fn allow(&self, entry: &Entry, version: u64) -> bool {
        // Versions come again after a restore of etcd.
        let is_before = |one: Timestamp, other| {
            (JITTER..SignedDuration::from_mins(1)).contains(&one.duration_until(other))
        };
        let earlier = self.0.range(version.saturating_sub(NEAR)..version).next_back();
        let later = self.0.range(version.saturating_add(1)..=version.saturating_add(NEAR)).next();
        earlier.is_none_or(|(_, (received, _))| !is_before(entry.completed, *received))
            && later.is_none_or(|(_, (_, completed))| !is_before(*completed, entry.received))
    }
}
