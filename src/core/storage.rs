//! What the engine and the queries need of the place where a history is kept.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;
use wherefore_model::notices::NoticeProgress;
use wherefore_model::request::Compaction;
use wherefore_model::sources::SourceMark;
use wherefore_model::{
    AuditLogStatus, CompactionPoint, Digest, Event, EventKind, Head, Outcome, Relation, ResourceId, Result,
    Seq, UidKey,
};

use crate::secrets::SealedParts;
use crate::state::{Resource, State};

/// All that one writer keeps.
pub struct Storage {
    pub log: Box<dyn Log>,
    pub vault: Box<dyn Vault>,
    pub last_seen: Box<dyn LastSeenTimes>,
    pub activation: Box<dyn Activation>,
}

/// The one writer's end of a history.
pub trait Log: Send {
    fn head(&self) -> Head;

    /// Fails if the log was taken from this writer, which must then stop.
    fn check_held(&self) -> Result<()> {
        Ok(())
    }

    /// Adds all of the events durably, or none. Refuses if the log no longer ends at `expected_head`.
    fn append(&mut self, expected_head: Head, events: &[Event]) -> Result<Head>;

    /// Indexes the events appended since the last call, which `state` includes. Acting need not wait for that.
    fn index(&mut self, events: &[Event], state: &State);

    /// What has been appended and indexed so far. Later appends don't change it. It is not to be read during or
    /// after a later `start_from`.
    fn history(&mut self) -> Result<Arc<dyn History>>;

    fn compaction(&self) -> BeginCompaction;

    /// Puts a snapshot to use, for which a committed event vouches.
    fn start_from(&mut self, start: Start, state: &State) -> Result<()>;

    fn close(self: Box<Self>, state: &State);
}

/// A history that another process writes.
pub trait FollowedLog: Send {
    /// As far as it has been followed.
    fn view(&self) -> Result<(Arc<dyn History>, State)>;

    fn needs_activation(&self) -> bool;
}

/// The parts of an id that can be listed, each with how many parts lead up to it.
#[derive(Clone, Copy)]
pub enum IdPart {
    Kind = 3,
    Namespace = 4,
    Name = 5,
}

/// The committed events up to one head, to be read on any thread.
pub trait History: Send + Sync {
    fn head(&self) -> Head;

    /// `None` if the history was never compacted.
    fn compaction_point(&self) -> Option<CompactionPoint>;

    /// Whether the event was compacted, and not kept.
    fn lacks(&self, seq: Seq) -> bool;

    /// Whether this version of an object or its declaration was kept, and the one before it was not.
    fn follows_gap(&self, seq: Seq) -> bool;

    fn event(&self, seq: Seq) -> Result<Event>;

    /// Not for a compacted event, whose hash is not kept.
    fn hashed_event(&self, seq: Seq) -> Result<(Event, Digest)>;

    /// The events about a resource, in order.
    fn events_of(&self, id: &ResourceId) -> Result<Vec<Seq>>;

    /// Visits the first id with events for each value of the `distinct` part, those that are gone included.
    /// `within` has the parts that they start with: target, group, kind and namespace.
    fn visit_ids(
        &self,
        within: &[&str],
        distinct: IdPart,
        visit: &mut dyn FnMut(ResourceId) -> Result<()>,
    ) -> Result<()>;

    /// The resource as it was at the compaction point, unless it left with that compaction.
    fn compacted_resource(&self, id: &ResourceId) -> Result<Option<Resource>>;

    /// The events that name this one as a cause, in order.
    fn effects(&self, cause: Seq) -> Result<Vec<Seq>>;

    /// The events that say who made this one, or what caused it, in order.
    fn annotations(&self, about: Seq) -> Result<Vec<Seq>>;

    /// The events of other objects that bear on the one with this uid, in order.
    fn related(&self, relation: Relation, uid: &UidKey) -> Result<Vec<Seq>>;

    /// The logs that a daemon reads, or last read, for this history.
    fn audit_logs(&self) -> Vec<AuditLogStatus>;

    /// `None` unless the last daemon had receivers.
    fn notices(&self) -> Option<NoticeProgress>;

    /// By source. One that is lost only makes its source render once more.
    fn source_marks(&self) -> BTreeMap<String, SourceMark>;

    /// In order.
    fn events_in(&self, list: EventList) -> Result<Vec<Seq>>;

    /// `seq` is not before the compaction point.
    fn state_at(&self, seq: Seq) -> Result<State>;

    /// Whether a read met damage that the log repairs before it hands out its next history.
    fn needs_repair(&self) -> bool;

    /// As `visit_ids`, in a list.
    fn known_ids(&self, within: &[&str], distinct: IdPart) -> Result<Vec<ResourceId>> {
        let mut ids = Vec::new();
        self.visit_ids(within, distinct, &mut |id| {
            ids.push(id);
            Ok(())
        })?;
        Ok(ids)
    }

    /// The event whose document this one replaces.
    fn previous(&self, event: &Event) -> Result<Option<Event>> {
        // A name may have come back while a compaction was dropping its absence.
        let is_later = self.compaction_point().is_some_and(|point| point.through < event.seq);
        event.previous.filter(|seq| !(is_later && self.lacks(*seq))).map(|seq| self.event(seq)).transpose()
    }
}

/// The rare events that can be found without reading the others.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum EventList {
    /// Those before which the clock went back.
    ClockSteps,
    /// The results of our own deletions.
    Deletions,
    /// Those whose document was redacted.
    Redacted,
    /// Those that say which entries of audit logs the history has.
    Ingested,
}

impl EventList {
    pub const ALL: [Self; 4] = [Self::ClockSteps, Self::Deletions, Self::Redacted, Self::Ingested];

    pub fn has(self, event: &Event) -> bool {
        match self {
            Self::ClockSteps => event.clock_was.is_some(),
            Self::Deletions => event.kind == EventKind::Finished(Outcome::Deleted),
            Self::Redacted => event.is_redacted,
            Self::Ingested => matches!(event.kind, EventKind::Ingested { .. }),
        }
    }
}

/// Waits for the log's other users, and so is called away from the writer's thread.
pub type BeginCompaction = Box<dyn FnOnce() -> Result<Box<dyn Compactor>> + Send>;

/// A compaction under way. The writer may go on appending meanwhile.
pub trait Compactor: Send {
    /// Checks the history, and writes the snapshot at `last`. It keeps the `causes` too, which no event names.
    fn prepare(&self, last: Seq, causes: &[Seq]) -> Result<Start>;

    /// Finds them in the history as it starts now, and makes them ready for `Vault::remove`.
    fn unneeded_secrets(&self) -> Result<UnneededSecrets>;

    /// Tidies up, also after an earlier compaction. `event` is the one that vouches for the snapshot, if any does.
    fn end(self: Box<Self>, event: Option<Seq>) -> Result<Compaction>;
}

/// The sealed values that neither the snapshot's state nor an event after it names.
#[derive(Default)]
pub struct UnneededSecrets {
    pub tokens: BTreeSet<String>,
    /// The last event that was looked at.
    pub through: Seq,
}

/// Where a compacted log starts, and the snapshot that stands for what came before.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Start {
    /// The last event that was compacted.
    pub after: Head,
    pub snapshot: Head,
}

impl Start {
    /// What vouches for the snapshot in the chain.
    pub fn voucher(self) -> EventKind {
        EventKind::Compacted { through: self.after.seq, snapshot: self.snapshot.hash }
    }
}

/// The key, and the sealed values that it opens.
pub trait Vault: Send {
    /// To be called before anything is masked or opened. Refuses if the key is missing or wrong. Where no value needs
    /// one, it makes a new key, which is durable after `save`.
    fn unlock(&mut self) -> Result<()>;

    /// What stands for `value` in the journal. Without the key, it cannot be used to test guesses.
    fn token(&self, value: &Value) -> String;

    /// Returns the token. The value is durable only after `save`.
    fn seal(&mut self, value: &Value) -> Result<String>;

    /// Whether it is sealed, or was until a compaction.
    fn has(&self, token: &str) -> bool;

    fn reveal(&self, token: &str) -> Option<Value>;

    /// Of every value that it `has`, since copies outlive the manifest that they came from.
    fn sealed_parts(&self) -> &SealedParts;

    fn save(&mut self) -> Result<()>;

    /// Returns how many of them it had. Their copies and quotes are still recognized.
    fn remove(&mut self, tokens: &BTreeSet<String>) -> Result<usize>;

    /// For what is kept elsewhere. It opens only with this key, and only under the same label.
    fn encrypt(&self, label: &str, value: &RawValue) -> Result<String>;

    fn decrypt(&self, label: &str, encrypted: &str) -> Option<Box<RawValue>>;

    /// A copy whose `save` keeps nothing.
    fn for_dry_run(&self) -> Box<dyn Vault>;
}

/// Until when a daemon was last watching each target. It is kept outside the log, which stays silent at rest.
pub trait LastSeenTimes: Send {
    /// Empty if they are lost, which only makes gaps wider.
    fn load(&self) -> BTreeMap<String, Timestamp>;

    fn save(&self, times: &BTreeMap<String, Timestamp>) -> Result<()>;
}

/// How far an audit log has been read. It is kept outside the log, for the same reason.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct AuditLogMark {
    #[serde(flatten)]
    pub status: AuditLogStatus,
    /// Where to go on after a restart, in its reader's own terms.
    pub position: Value,
}

pub trait AuditLogMarks: Send + Sync {
    /// Empty if they are lost. The logs are then read again, which is harmless.
    fn load(&self) -> Vec<AuditLogMark>;

    fn save(&self, marks: &[AuditLogMark]) -> Result<()>;
}

/// An imported or restored history acts on nothing until somebody activates it.
pub trait Activation: Send {
    fn is_needed(&self) -> bool;

    /// A backup records no change, nor does a mirror that has no daemon.
    fn check_takes_changes(&self) -> Result<()> {
        Ok(())
    }

    /// A backup can be activated where it is.
    fn check_can_activate(&self) -> Result<()> {
        Ok(())
    }

    fn activate(&self) -> Result<()>;
}
