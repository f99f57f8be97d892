//! What the chain cannot check. A stand-in and a snapshot are outside it, so a later event inside must vouch
//! for each.

use std::collections::{BTreeMap, BTreeSet};

use wherefore_core::storage::Start;
use wherefore_model::{Digest, Document, Erased, Error, Event, EventKind, Head, Result, Seq};

use super::HistoryRecord;
use crate::codec;
use crate::journal::Record;
use crate::snapshot::{Part, SnapshotHeader, damaged};

/// Both count from 1.
pub enum RecordPosition {
    Part(Seq),
    Event(Seq),
}

#[derive(Default)]
pub struct IntegrityCheck {
    stand_ins: BTreeMap<Seq, Option<Digest>>,
    /// With the last part so far. `None` again once an event has vouched for it.
    snapshot: Option<(Box<SnapshotHeader>, Head)>,
    first_event: Option<Seq>,
    attestations: Attestations,
}

/// The first event that vouches for each thing outside the chain.
#[derive(Default)]
pub struct Attestations {
    /// By the event whose document was replaced.
    pub stand_ins: BTreeMap<Seq, Seq>,
    pub snapshot: Option<Seq>,
    /// The events that a redaction names, and that still have their own documents.
    pub unerased: BTreeSet<Seq>,
}

impl IntegrityCheck {
    pub fn item(&mut self, place: RecordPosition, record: &Record) -> Result<HistoryRecord> {
        match place {
            RecordPosition::Part(position) => self.part(position, record).map(HistoryRecord::Part),
            RecordPosition::Event(seq) => {
                self.event(seq, record).map(|event| HistoryRecord::Event(event.into()))
            }
        }
    }

    fn part(&mut self, position: Seq, record: &Record) -> Result<Part> {
        let (part, reached) = (Part::decode(record)?, Head { seq: position, hash: Digest(record.hash) });
        match (&mut self.snapshot, &part) {
            (None, Part::Snapshot(header)) => self.snapshot = Some((header.clone(), reached)),
            (Some((header, last)), _) if header.expects(position, &part) => *last = reached,
            _ => return Err(damaged(format_args!("part {position} is out of place"))),
        }
        Ok(part)
    }

    fn event(&mut self, seq: Seq, record: &Record) -> Result<Event> {
        let first = *self.first_event.get_or_insert(seq);
        if seq == first
            && let Some((header, last)) = &self.snapshot
        {
            let continued = Record::chain(header.after.hash, record.body.clone(), None);
            if last.seq != header.parts() || seq != header.after.seq + 1 || continued.hash != record.hash {
                return Err(damaged(format_args!("it does not lead up to event {seq}")));
            }
        }
        let event = codec::decode(seq, record)?;
        if event.is_redacted {
            self.stand_ins.insert(seq, event.document.as_ref().map(Document::digest));
        }
        match &event.kind {
            EventKind::Redacted { events } => {
                for erased in events {
                    if self.stand_ins.get(&erased.seq) == Some(&Some(erased.stand_in)) {
                        self.stand_ins.remove(&erased.seq);
                        self.attestations.stand_ins.insert(erased.seq, seq);
                    } else if erased.seq >= first
                        && !self.stand_ins.contains_key(&erased.seq)
                        && !self.attestations.stand_ins.contains_key(&erased.seq)
                    {
                        self.attestations.unerased.insert(erased.seq);
                    }
                }
            }
            EventKind::Compacted { snapshot, .. }
                if self.snapshot.take_if(|(_, last)| last.hash == *snapshot).is_some() =>
            {
                self.attestations.snapshot = Some(seq);
            }
            _ => {}
        }
        Ok(event)
    }

    /// The events that would vouch for what none has so far.
    pub fn missing_attestations(self) -> impl Iterator<Item = EventKind> {
        let stand_ins = self.stand_ins.into_iter();
        let events: Vec<_> =
            stand_ins.filter_map(|(seq, digest)| Some(Erased { seq, stand_in: digest? })).collect();
        let start = self.snapshot.map(|(header, snapshot)| Start { after: header.after, snapshot });
        (!events.is_empty())
            .then_some(EventKind::Redacted { events })
            .into_iter()
            .chain(start.map(Start::voucher))
    }

    pub fn attestations(self) -> Attestations {
        self.attestations
    }

    pub fn end(&self) -> Result<()> {
        match self.stand_ins.first_key_value() {
            Some((seq, _)) => Err(Error::failed(format!(
                "the history is damaged at event {seq}: its document was replaced, and no redaction says so"
            ))),
            None if self.snapshot.is_some() => Err(damaged("no event vouches for it")),
            None => Ok(()),
        }
    }
}
