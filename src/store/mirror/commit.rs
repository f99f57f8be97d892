//! A commit as the database has it. See `schema/journal.md`.

use std::io::{self, Write};

use wherefore_model::{Context, Digest, Error, Head, Result, Seq};

use crate::journal::Record;

const COMPRESSION_LEVEL: i32 = 1;
/// Of the records in one row of a snapshot, or of a history that moves in.
const BATCH_BYTES: usize = 4 << 20;

#[derive(Clone)]
pub struct Commit {
    /// The event before its first.
    pub after: Head,
    pub head: Head,
    /// One zstd frame.
    pub records: Vec<u8>,
}

impl Commit {
    pub(super) fn of(after: Head, records: &[Record]) -> Result<Self> {
        let compress = || {
            let (mut frame, mut raw) = (zstd::Encoder::new(Vec::new(), COMPRESSION_LEVEL)?, Vec::new());
            records.iter().try_for_each(|record| record.write(&mut raw)).map_err(io::Error::other)?;
            // Told the size, it sets up no more than it needs.
            frame.set_pledged_src_size(Some(raw.len() as u64))?;
            frame.write_all(&raw).and_then(|()| frame.finish())
        };
        Ok(Self { after, head: head_after(after, records), records: compress().cannot("compress a commit")? })
    }

    /// Fails unless they lead from `after` to `head`.
    pub(super) fn records(&self) -> Result<Vec<Record>> {
        let raw = zstd::decode_all(&self.records[..]).map_err(|cause| damaged(self.after.seq + 1, cause))?;
        let (mut rest, mut records) = (&raw[..], Vec::new());
        while !rest.is_empty() {
            let record = Record::take(head_after(self.after, &records).hash, &mut rest);
            records.push(record.map_err(|cause| damaged(self.after.seq + 1, cause))?);
        }
        match head_after(self.after, &records) == self.head {
            true => Ok(records),
            false => Err(damaged(self.after.seq + 1, "the commit does not match its hash")),
        }
    }

    /// The records after that event, which is one of its own or the one before them.
    pub(super) fn split(&self, seq: Seq) -> Result<(Head, Vec<Record>)> {
        if !(self.after.seq..=self.head.seq).contains(&seq) {
            return Err(damaged(seq + 1, "no commit holds it"));
        }
        let mut records = self.records()?;
        let later = records.split_off((seq - self.after.seq) as usize);
        Ok((head_after(self.after, &records), later))
    }
}

pub(super) fn head_after(after: Head, records: &[Record]) -> Head {
    let hash = records.last().map_or(after.hash, |record| Digest(record.hash));
    Head { seq: after.seq + records.len() as Seq, hash }
}

pub(super) fn chain(after: Head, entries: impl Iterator<Item = (Vec<u8>, Option<Vec<u8>>)>) -> Vec<Record> {
    let mut records = Vec::new();
    for (body, attachment) in entries {
        records.push(Record::chain(head_after(after, &records).hash, body, attachment));
    }
    records
}

pub(super) fn entries(records: Vec<Record>) -> impl Iterator<Item = (Vec<u8>, Option<Vec<u8>>)> {
    records.into_iter().map(|record| (record.body, record.attachment))
}

pub(super) fn damaged(seq: Seq, problem: impl std::fmt::Display) -> Error {
    Error::failed(format!("the journal in the database is damaged at event {seq}: {problem}"))
        .hint("the mirror was not altered; move the history of a whole mirror into an empty database")
}

/// Cuts a long run of records into commits.
pub(super) struct Batches<Sink> {
    after: Head,
    records: Vec<Record>,
    bytes: usize,
    sink: Sink,
}

impl<Sink: FnMut(Commit) -> Result<()>> Batches<Sink> {
    pub fn new(after: Head, sink: Sink) -> Self {
        Self { after, records: Vec::new(), bytes: 0, sink }
    }

    pub fn push(&mut self, record: &Record) -> Result<()> {
        self.bytes += record.body.len() + record.attachment.as_ref().map_or(0, Vec::len);
        self.records.push(record.clone());
        if self.bytes < BATCH_BYTES { Ok(()) } else { self.flush() }
    }

    pub fn flush(&mut self) -> Result<()> {
        if self.records.is_empty() {
            return Ok(());
        }
        let commit = Commit::of(self.after, &std::mem::take(&mut self.records))?;
        (self.after, self.bytes) = (commit.head, 0);
        (self.sink)(commit)
    }
}
