//! The append-only log: hash-chained records, written in atomic, fsynced commits.
//! It does not know what the records mean.

mod block;
mod block_run;
mod bulk_writer;
mod committed;
mod head;
mod journal_lock;
mod presence;
mod reader;
mod record;
mod rewrite;
mod segment;
pub mod skip;
pub mod start;
#[cfg(test)]
mod tests;
mod verify;

use std::fmt::Display;
use std::io;
use std::path::{Path, PathBuf};

use wherefore_core::storage::Start;
use wherefore_model::Head;

use block_run::BlockEncoder;
pub use bulk_writer::BulkWriter;
pub use committed::CommittedRecords;
pub use head::FILE as HEAD_FILE;
pub use journal_lock::JournalLock;
pub use presence::{exists, extent, has_segment_after, holds};
pub use reader::Reader;
pub use record::Record;
pub use rewrite::replace_attachments;
use segment::{Segment, VERSION_LINE};
pub use verify::{earliest, scan, verify, verify_with_archive};

use wherefore_model::{Digest, Error, Result, Seq};

use crate::files::{self, Access, OpenFile};
use crate::lock::displaced;

/// Opening reads the last segment whole, so this bounds start-up.
const SEGMENT_BYTES: u64 = 4 << 20;

const TORN_PREFIX: &str = "torn-after-";

/// The hint that damage comes with.
pub const SALVAGE: &str = "nothing was altered; restore a backup, or save the events before the damage with: wherefore export --salvage";

pub struct Journal {
    folder: PathBuf,
    head: Head,
    reader: Reader,
    /// `None` also after a failed write: nobody knows what is on disk then, until the journal is opened again.
    writer: Option<Writer>,
}

struct Writer {
    head_file: OpenFile,
    tail: OpenFile,
    encoder: BlockEncoder,
}

impl Writer {
    fn commit(&mut self, after: Head, records: impl Iterator<Item = Record>) -> io::Result<Head> {
        let (blocks, head) = self.encoder.encode(after, records)?;
        self.tail.append(&blocks)?;
        self.tail.sync()?;
        head::write(head, &mut self.head_file).map(|()| head)
    }
}

impl Journal {
    /// The caller holds the state folder's lock.
    pub fn open(folder: &Path) -> Result<Self> {
        let task = format!("open the journal in {}", folder.display());
        files::create_private_folder(folder).cannot_access(&task)?;
        let after = start::read(folder)?.map(|start| start.after).unwrap_or_default();
        let mut segments = Segment::list(folder)?;
        segments.retain(|segment| segment.first > after.seq);
        if segments.is_empty() && after.seq == 0 && !folder.join(head::FILE).exists() {
            files::write_durably(&folder.join(head::FILE), head::line(Head::default()).as_bytes())
                .cannot_access(&task)?;
        }
        let acknowledged = read_head(folder)?;
        if segments.is_empty() && acknowledged == after {
            segments.push(create_segment(folder, after.seq.saturating_add(1)).cannot_access(&task)?);
        }
        let Some(last) = segments.last().cloned() else { return Err(cut_short(after.seq, acknowledged)) };

        let bytes = last.read()?;
        let layout = last.layout(&bytes);
        let committed = layout.blocks.iter().rposition(|(header, _)| header.ends_commit);
        let committed = &layout.blocks[..committed.map_or(0, |last| last + 1)];
        let (tail_bytes, last_seq) = match committed.last() {
            Some((header, range)) => (range.end, header.next() - 1),
            None => (VERSION_LINE.len(), last.first.saturating_sub(1)),
        };
        if last_seq < acknowledged.seq {
            return Err(layout.fault.unwrap_or_else(|| cut_short(last_seq, acknowledged)));
        }
        let reader = Reader::new(after, segments);
        if reader.hash_at(acknowledged.seq)? != acknowledged.hash {
            return Err(head_mismatch(acknowledged));
        }
        let head = Head { seq: last_seq, hash: reader.hash_at(last_seq)? };

        // Commands that run without a daemon each add little, and go on with the same run.
        let run = segment::runs(committed).next_back().unwrap_or_default();
        let encoder = BlockEncoder::continuing(last.decode(run, &bytes[segment::extent(run).1])?)
            .cannot_access(&task)?;

        // Here and not in `clean_up`, beside which the writer may be making one.
        files::remove_matching(folder, |name| name.starts_with(files::UNFINISHED_PREFIX))?;
        let mut tail = OpenFile::open(&last.path).cannot_access(&task)?;
        if tail_bytes < bytes.len() {
            let kept = folder.join(format!("{TORN_PREFIX}{last_seq}"));
            // On a full disk there is no room for the copy until the bytes are dropped.
            let is_kept = files::write_durably(&kept, &bytes[tail_bytes..]).is_ok();
            tail.truncate(tail_bytes as u64).cannot_access(&task)?;
            reader.forget_tail();
            let copy = if is_kept { format!("; its bytes are in {}", kept.display()) } else { String::new() };
            tracing::warn!(
                "dropped an unfinished write after event {last_seq}, which was never acknowledged{copy}"
            );
        }
        let mut head_file = OpenFile::open(&folder.join(head::FILE)).cannot_access(&task)?;
        if head != acknowledged {
            tail.sync().and_then(|()| head::write(head, &mut head_file)).cannot_access(&task)?;
        }
        Ok(Self { folder: folder.into(), head, reader, writer: Some(Writer { head_file, tail, encoder }) })
    }

    /// The acknowledged events. It writes nothing, and the caller holds the journal lock.
    pub fn open_read_only(folder: &Path) -> Result<Self> {
        let (after, head) = extent(folder)?;
        let mut segments = Segment::list(folder)?;
        segments.retain(|segment| segment.first > after.seq);
        let reader = Reader::new(after, segments);
        if reader.hash_at(head.seq)? != head.hash {
            return Err(head_mismatch(head));
        }
        Ok(Self { folder: folder.into(), head, reader, writer: None })
    }

    /// Stands for a journal that has not been made.
    pub fn empty(folder: &Path) -> Self {
        let head = Head::default();
        Self { folder: folder.into(), head, reader: Reader::new(head, Vec::new()), writer: None }
    }

    pub fn is_writable(&self) -> bool {
        self.writer.is_some()
    }

    /// Fails if the files that it writes to are no longer the folder's.
    pub fn check_in_place(&self) -> Result<()> {
        let mut files = self.writer.iter().flat_map(|writer| [&writer.head_file, &writer.tail]);
        files.find(|file| file.is_displaced()).map_or(Ok(()), |file| Err(displaced(file.path())))
    }

    pub fn head(&self) -> Head {
        self.head
    }

    /// Appends bodies and their attachments: all of them, or after a crash none.
    pub fn commit(&mut self, entries: impl IntoIterator<Item = (Vec<u8>, Option<Vec<u8>>)>) -> Result<()> {
        let mut hash = self.head.hash;
        let records = entries.into_iter().map(|(body, attachment)| {
            let record = Record::chain(hash, body, attachment);
            hash = Digest(record.hash);
            record
        });
        let mut records = records.peekable();
        if records.peek().is_none() {
            return Ok(());
        }
        self.write(records).cannot_access(format_args!("write to the journal in {}", self.folder.display()))
    }

    fn write(&mut self, records: impl Iterator<Item = Record>) -> io::Result<()> {
        let closed = || io::Error::other("it is open only for reading, or an earlier write failed");
        let mut writer = self.writer.take().ok_or_else(closed)?;
        if writer.tail.length() >= SEGMENT_BYTES {
            let segment = create_segment(&self.folder, self.head.seq + 1)?;
            writer.tail = OpenFile::open(&segment.path)?;
            self.reader.add(segment);
            writer.encoder.end_run();
        }
        self.head = writer.commit(self.head, records)?;
        self.writer = Some(writer);
        Ok(())
    }

    /// Leaves the events up to `start.after` behind, in segments of their own. A later event must exist.
    pub fn start_from(&mut self, start: Start) -> Result<()> {
        // The last segment may be replaced, and then nothing must be appended to the old file.
        self.writer = None;
        let written = rewrite::split(&self.folder, start.after.seq + 1)
            .and_then(|()| start::write(start, &self.folder));
        *self = Self::open(&self.folder)?;
        written
    }

    /// The records that are committed now.
    pub fn committed(&self) -> CommittedRecords {
        CommittedRecords { head: self.head, reader: self.reader.clone() }
    }
}

fn create_segment(folder: &Path, first: Seq) -> io::Result<Segment> {
    let segment = Segment::starting_at(folder, first);
    files::write_durably(&segment.path, VERSION_LINE).map(|()| segment)
}

pub fn read_head(folder: &Path) -> Result<Head> {
    let path = folder.join(head::FILE);
    match head::read(folder) {
        Err(cause) if matches!(cause.kind(), io::ErrorKind::NotFound | io::ErrorKind::InvalidData) => {
            Err(damaged(format_args!("in {}: {cause}", path.display())))
        }
        head => head.cannot_access(format_args!("read {}", path.display())),
    }
}

pub fn is_damage(error: &Error) -> bool {
    error.hints.iter().any(|hint| hint == SALVAGE)
}

fn damaged(place: impl Display) -> Error {
    Error::failed(format!("the journal is damaged {place}")).hint(SALVAGE)
}

pub fn foreign_archive(archive: &Path) -> Error {
    Error::failed(format!("{} has events of another history", archive.display()))
        .hint("it may be from after the backup that was restored here; move it away, and run this again")
}

fn cut_short(last: Seq, head: Head) -> Error {
    damaged(format_args!("at event {}: it ends there, but event {} was acknowledged", last + 1, head.seq))
}

fn head_mismatch(head: Head) -> Error {
    damaged(format_args!("at event {}: its hash is not the one in the head file", head.seq))
}
