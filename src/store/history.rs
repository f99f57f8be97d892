//! The committed events up to one head, with their index.

use std::collections::BTreeMap;
use std::sync::Arc;

use wherefore_core::state::{Resource, State};
use wherefore_core::storage::{AuditLogMarks, EventList, History, IdPart};
use wherefore_model::notices::NoticeProgress;
use wherefore_model::sources::SourceMark;
use wherefore_model::{
    AuditLogStatus, CompactionPoint, Digest, Error, Event, Head, Relation, ResourceId, Result, Seq, UidKey,
};

use crate::index::Index;
use crate::journal::CommittedRecords;
use crate::snapshot::Snapshot;
use crate::{AuditLogsFile, codec};

pub struct CommittedHistory {
    pub(crate) journal: CommittedRecords,
    pub(crate) snapshot: Option<Arc<Snapshot>>,
    pub(crate) index: Option<Arc<Index>>,
    pub(crate) audit_logs: AuditLogsFile,
    pub(crate) notices: crate::NoticeFiles,
    pub(crate) sources: crate::SourcesFolder,
}

impl CommittedHistory {
    fn index(&self) -> Result<&Index> {
        self.index.as_deref().ok_or_else(|| Error::failed("there is no index"))
    }

    /// The writer goes on adding to the index, so it may know of later events.
    fn look_up(&self, list: impl FnOnce(&Index) -> Result<Vec<Seq>>) -> Result<Vec<Seq>> {
        let mut events = list(self.index()?)?;
        events.truncate(events.partition_point(|seq| *seq <= self.head().seq));
        Ok(events)
    }

    /// The latest sound checkpoint at or before `seq`, or else the state that the journal starts from.
    pub fn checkpoint_before(&self, seq: Seq) -> Result<State> {
        let checkpoint = self.index.as_ref().and_then(|index| {
            let mut candidates = index.checkpoints_until(seq).filter(|one| self.journal.contains(one.head));
            candidates.find_map(|one| index.load_checkpoint(one).ok())
        });
        match (checkpoint, &self.snapshot) {
            (Some(state), _) => Ok(state),
            (None, Some(snapshot)) => snapshot.state(),
            (None, None) => Ok(State::default()),
        }
    }
}

impl History for CommittedHistory {
    fn head(&self) -> Head {
        self.journal.head()
    }

    fn compaction_point(&self) -> Option<CompactionPoint> {
        self.snapshot.as_ref().map(|snapshot| snapshot.header.compaction_point())
    }

    fn lacks(&self, seq: Seq) -> bool {
        self.snapshot.as_ref().is_some_and(|snapshot| snapshot.lacks(seq))
    }

    fn follows_gap(&self, seq: Seq) -> bool {
        self.snapshot.as_ref().is_some_and(|snapshot| snapshot.header.after_gaps.binary_search(&seq).is_ok())
    }

    fn event(&self, seq: Seq) -> Result<Event> {
        match &self.snapshot {
            Some(snapshot) if (1..=snapshot.start.after.seq).contains(&seq) => snapshot.event(seq),
            _ => self.hashed_event(seq).map(|(event, _)| event),
        }
    }

    fn hashed_event(&self, seq: Seq) -> Result<(Event, Digest)> {
        let record = self.journal.read(seq)?;
        Ok((codec::decode(seq, &record)?, Digest(record.hash)))
    }

    fn state_at(&self, seq: Seq) -> Result<State> {
        let mut state = self.checkpoint_before(seq)?;
        for seq in state.seq + 1..=seq {
            state.apply(&self.event(seq)?);
        }
        Ok(state)
    }

    fn events_of(&self, id: &ResourceId) -> Result<Vec<Seq>> {
        self.look_up(|index| index.history(id))
    }

    fn visit_ids(
        &self,
        within: &[&str],
        distinct: IdPart,
        visit: &mut dyn FnMut(ResourceId) -> Result<()>,
    ) -> Result<()> {
        self.index()?.visit_ids(within, distinct, self.head().seq, visit)
    }

    fn compacted_resource(&self, id: &ResourceId) -> Result<Option<Resource>> {
        self.snapshot.as_ref().map_or(Ok(None), |snapshot| snapshot.resource(id))
    }

    fn effects(&self, cause: Seq) -> Result<Vec<Seq>> {
        self.look_up(|index| index.effects(cause))
    }

    fn annotations(&self, about: Seq) -> Result<Vec<Seq>> {
        self.look_up(|index| index.annotations(about))
    }

    fn related(&self, relation: Relation, uid: &UidKey) -> Result<Vec<Seq>> {
        self.look_up(|index| index.related(relation, uid))
    }

    fn notices(&self) -> Option<NoticeProgress> {
        self.notices.progress()
    }

    fn audit_logs(&self) -> Vec<AuditLogStatus> {
        self.audit_logs.load().into_iter().map(|mark| mark.status).collect()
    }

    fn source_marks(&self) -> BTreeMap<String, SourceMark> {
        self.sources.marks()
    }

    fn events_in(&self, list: EventList) -> Result<Vec<Seq>> {
        self.look_up(|index| index.events_in(list))
    }

    fn needs_repair(&self) -> bool {
        self.index.as_ref().is_none_or(|index| index.is_damaged())
    }
}
