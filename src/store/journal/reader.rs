//! Random reads, which check what they read. A few layouts and runs are cached.

use std::collections::VecDeque;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::{Arc, Mutex};

use wherefore_model::provider::lock;
use wherefore_model::{Digest, Head, Result, Seq};

use super::Record;
use super::block_run::BlockRun;
use super::segment::{Layout, PlacedBlock, Segment, extent};
use crate::files::Access;

const CACHED: usize = 8;

/// Its copies share the caches, and may be on other threads.
#[derive(Clone)]
pub struct Reader {
    /// The event before the first.
    after: Head,
    segments: Vec<Segment>,
    /// By the segment's first event.
    layouts: Arc<Mutex<VecDeque<(Seq, Layout)>>>,
    runs: Arc<Mutex<VecDeque<BlockRun>>>,
}

impl Reader {
    /// Of the segments that are there now. It writes nothing.
    pub fn open(folder: &Path) -> Result<Self> {
        Ok(Self::new(Head::default(), Segment::list(folder)?))
    }

    pub(super) fn new(after: Head, segments: Vec<Segment>) -> Self {
        Self { after, segments, layouts: Arc::default(), runs: Arc::default() }
    }

    pub(super) fn add(&mut self, segment: Segment) {
        self.segments.push(segment);
    }

    /// To be called when the last segment has been shortened.
    pub(super) fn forget_tail(&self) {
        lock(&self.layouts).clear();
        lock(&self.runs).clear();
    }

    pub fn hash_at(&self, seq: Seq) -> Result<Digest> {
        if seq == self.after.seq {
            Ok(self.after.hash)
        } else {
            self.record(seq).map(|record| Digest(record.hash))
        }
    }

    pub fn record(&self, seq: Seq) -> Result<Record> {
        let missing = || super::damaged(format_args!("at event {seq}: no segment holds it"));
        let mut runs = lock(&self.runs);
        let run = match runs.iter().position(|run| run.get(seq).is_some()).and_then(|at| runs.remove(at)) {
            Some(cached) => cached,
            None => {
                let after = self.segments.partition_point(|segment| segment.first <= seq);
                let segment = self.segments[..after].last().ok_or_else(missing)?;
                let run = read_run(segment, &self.locate(segment, seq)?.ok_or_else(missing)?)?;
                // The last run grows.
                runs.retain(|shorter| shorter.after.seq != run.after.seq);
                run
            }
        };
        let record = run.get(seq).cloned().ok_or_else(missing);
        runs.push_front(run);
        runs.truncate(CACHED);
        record
    }

    /// The blocks of the run that holds the event.
    fn locate(&self, segment: &Segment, seq: Seq) -> Result<Option<Vec<PlacedBlock>>> {
        let find = |Layout { blocks, .. }: &Layout| {
            let at = blocks.partition_point(|(header, _)| header.next() <= seq);
            let start = blocks.get(..=at)?.iter().rposition(|(header, _)| header.starts_run).unwrap_or(0);
            super::segment::runs(&blocks[start..]).next().map(Vec::from)
        };
        let mut layouts = lock(&self.layouts);
        let cached = layouts.iter().find(|(first, _)| *first == segment.first);
        if let Some(run) = cached.and_then(|(_, layout)| find(layout)) {
            return Ok(Some(run));
        }
        // Not cached, or the segment has grown since.
        let mut layout = segment.layout(&segment.read()?);
        let (run, fault) = (find(&layout), layout.fault.take());
        layouts.retain(|(first, _)| *first != segment.first);
        layouts.push_front((segment.first, layout));
        layouts.truncate(CACHED);
        match (run, fault) {
            (None, Some(fault)) => Err(fault),
            (run, _) => Ok(run),
        }
    }
}

fn read_run(segment: &Segment, blocks: &[PlacedBlock]) -> Result<BlockRun> {
    let (_, range) = extent(blocks);
    let mut bytes = vec![0; range.len()];
    File::open(&segment.path)
        .and_then(|file| file.read_exact_at(&mut bytes, range.start as u64))
        .cannot_access(format_args!("read {}", segment.path.display()))?;
    segment.decode(blocks, &bytes)
}
