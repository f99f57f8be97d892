//! Random reads, which check what they read. A few layouts and blocks are cached.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use super::block::{Block, Record};
use super::segment::{Layout, Segment};
use crate::error::{Context, Result};
use crate::model::{Digest, Seq};

const CACHED: usize = 8;

pub struct Reader {
    segments: Vec<Segment>,
    /// By the segment's first event.
    layouts: RefCell<VecDeque<(Seq, Layout)>>,
    blocks: RefCell<VecDeque<Block>>,
}

impl Reader {
    pub fn new(segments: Vec<Segment>) -> Self {
        Self { segments, layouts: RefCell::default(), blocks: RefCell::default() }
    }

    pub fn add(&mut self, segment: Segment) {
        self.segments.push(segment);
    }

    /// To be called when the last segment has been shortened.
    pub fn forget_tail(&self) {
        self.layouts.take();
        self.blocks.take();
    }

    pub fn hash_at(&self, seq: Seq) -> Result<Digest> {
        if seq == 0 { Ok(Digest::default()) } else { self.record(seq).map(|record| Digest(record.hash)) }
    }

    pub fn record(&self, seq: Seq) -> Result<Record> {
        let mut blocks = self.blocks.borrow_mut();
        if let Some(record) = blocks.iter().find_map(|block| block.get(seq)) {
            return Ok(record.clone());
        }
        let missing = || super::damaged(format_args!("at event {seq}: no segment holds it"));
        let after = self.segments.partition_point(|segment| segment.first <= seq);
        let segment = self.segments[..after].last().ok_or_else(missing)?;
        let range = self.locate(segment, seq)?.ok_or_else(missing)?;
        let mut bytes = vec![0; range.len()];
        File::open(&segment.path)
            .and_then(|file| file.read_exact_at(&mut bytes, range.start as u64))
            .cannot(format_args!("read {}", segment.path.display()))?;
        let block = Block::decode(&bytes).map_err(|problem| segment.damage(range.start, seq, problem))?;
        let record = block.get(seq).cloned().ok_or_else(missing);
        blocks.push_front(block);
        blocks.truncate(CACHED);
        record
    }

    fn locate(&self, segment: &Segment, seq: Seq) -> Result<Option<Range<usize>>> {
        let find = |layout: &Layout| {
            let at = layout.blocks.partition_point(|(header, _)| header.next() <= seq);
            layout.blocks.get(at).map(|(_, range)| range.clone())
        };
        let mut layouts = self.layouts.borrow_mut();
        let cached = layouts.iter().find(|(first, _)| *first == segment.first);
        if let Some(range) = cached.and_then(|(_, layout)| find(layout)) {
            return Ok(Some(range));
        }
        // Not cached, or the segment has grown since.
        let mut layout = segment.layout(&segment.read()?);
        let (range, fault) = (find(&layout), layout.fault.take());
        layouts.retain(|(first, _)| *first != segment.first);
        layouts.push_front((segment.first, layout));
        layouts.truncate(CACHED);
        match (range, fault) {
            (None, Some(fault)) => Err(fault),
            (range, _) => Ok(range),
        }
    }
}
