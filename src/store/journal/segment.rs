//! Segment files: a version line, then blocks.

use std::fmt::Display;
use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};

use wherefore_model::{Error, Result, Seq};

use super::block::Header;
use super::block_run::BlockRun;
use crate::files::Access;

pub const VERSION_LINE: &[u8] = b"wherefore journal 2\n";

#[derive(Clone, Debug)]
pub struct Segment {
    pub first: Seq,
    pub path: PathBuf,
}

/// A block's header, and where in its segment the block is.
pub type PlacedBlock = (Header, Range<usize>);

/// Where a segment's intact blocks are, up to the first fault.
#[derive(Debug, Default)]
pub struct Layout {
    pub blocks: Vec<PlacedBlock>,
    pub fault: Option<Error>,
}

/// The blocks of each run.
pub fn runs(blocks: &[PlacedBlock]) -> impl DoubleEndedIterator<Item = &[PlacedBlock]> {
    blocks.chunk_by(|_, (next, _)| !next.starts_run)
}

/// The events and the bytes that a run's blocks cover.
pub fn extent(run: &[PlacedBlock]) -> (Range<Seq>, Range<usize>) {
    let ends = run.first().zip(run.last());
    ends.map(|(first, last)| (first.0.first..last.0.next(), first.1.start..last.1.end)).unwrap_or_default()
}

impl Segment {
    pub fn starting_at(folder: &Path, first: Seq) -> Self {
        Self { first, path: folder.join(format!("{first:020}.seg")) }
    }

    pub fn list(folder: &Path) -> Result<Vec<Self>> {
        let task = format!("list {}", folder.display());
        let mut segments = Vec::new();
        for entry in fs::read_dir(folder).cannot_access(&task)? {
            let name = entry.cannot_access(&task)?.file_name();
            let first = name.to_str().and_then(|name| name.strip_suffix(".seg")?.parse().ok());
            segments.extend(first.map(|first| Self::starting_at(folder, first)));
        }
        segments.sort_by_key(|segment| segment.first);
        Ok(segments)
    }

    pub fn read(&self) -> Result<Vec<u8>> {
        let bytes = fs::read(&self.path).cannot_access(format_args!("read {}", self.path.display()))?;
        if !bytes.starts_with(VERSION_LINE) {
            return Err(self
                .damage(0, self.first, "it does not start with `wherefore journal 2`")
                .hint("if a newer wherefore wrote it, use that version"));
        }
        Ok(bytes)
    }

    pub fn layout(&self, bytes: &[u8]) -> Layout {
        let mut layout = Layout::default();
        let (mut offset, mut next) = (VERSION_LINE.len(), self.first);
        while offset < bytes.len() {
            let header = Header::read(&bytes[offset..]).map_err(String::from).and_then(|header| {
                (header.first == next)
                    .then_some(header)
                    .ok_or_else(|| format!("the block starts with event {}", header.first))
            });
            match header {
                Ok(header) => {
                    layout.blocks.push((header, offset..offset + header.length()));
                    (offset, next) = (offset + header.length(), header.next());
                }
                Err(problem) => {
                    layout.fault = Some(self.damage(offset, next, problem));
                    break;
                }
            }
        }
        layout
    }

    /// Decodes one run. `bytes` are the segment's from where it starts.
    pub fn decode(&self, blocks: &[PlacedBlock], bytes: &[u8]) -> Result<BlockRun> {
        let (mut run, start) = (BlockRun::default(), extent(blocks).1.start);
        for (header, range) in blocks {
            let block = &bytes[range.start - start..range.end - start];
            // Again, since the bytes may have been read later than the layout.
            (Header::read(block).map_err(String::from).and_then(|_| run.extend(header, block)))
                .map_err(|problem| self.damage(range.start, header.first, problem))?;
        }
        Ok(run)
    }

    pub fn damage(&self, offset: usize, seq: Seq, problem: impl Display) -> Error {
        super::damaged(format_args!("at event {seq}, byte {offset} of {}: {problem}", self.path.display()))
    }
}
