//! Until when a daemon was last watching each target. It narrows the gap in which an unseen change happened.
//! It is kept outside the journal, which stays silent at rest.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::{Engine, Message};
use crate::model::ResourceId;

pub const INTERVAL: Duration = Duration::from_secs(300);
const FILE: &str = "last-seen.json";

#[derive(Default)]
pub struct LastSeen {
    by_target: BTreeMap<String, Timestamp>,
    saved: Option<Instant>,
}

/// An observed collection has its own entry, since the next daemon may observe other kinds.
pub fn collection_key(id: &ResourceId) -> String {
    format!("{} {}/{} {}", id.target, id.group, id.kind, id.namespace)
}

impl LastSeen {
    /// Without the file, gaps are only wider.
    pub fn load(folder: &Path, now: Instant) -> Self {
        let by_target =
            std::fs::read(folder.join(FILE)).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
        Self { by_target: by_target.unwrap_or_default(), saved: Some(now) }
    }

    pub fn get(&self, target: &str) -> Option<Timestamp> {
        self.by_target.get(target).copied()
    }
}

impl Engine {
    pub(super) fn save_last_seen_if_due(&mut self) {
        let now = self.host.instant();
        if self.is_daemon() && self.tracking.last_seen.saved.is_some_and(|saved| now - saved >= INTERVAL) {
            self.tracking.last_seen.saved = Some(now);
            self.save_last_seen();
            self.send_after(INTERVAL, Message::Tick);
        }
    }

    /// Only the daemon watches everything, and so only it can speak for a whole target.
    pub(super) fn save_last_seen(&self) {
        if !self.is_daemon() || !self.tracking.all_current() || self.targets.is_empty() {
            return;
        }
        let mut by_target = self.tracking.last_seen.by_target.clone();
        by_target.extend(
            self.targets.iter().filter_map(|(name, target)| Some((name.clone(), target.watched_until()?))),
        );
        for collection in &self.bystander.collections {
            let until = self.targets.get(&collection.target).and_then(|target| target.watched_until());
            by_target.extend(until.map(|until| (collection_key(collection), until)));
        }
        let json = serde_json::json!(by_target).to_string();
        if let Err(cause) = crate::files::write_durably(&self.folder.join(FILE), json.as_bytes()) {
            tracing::warn!("cannot write {FILE}: {cause}");
        }
    }
}
