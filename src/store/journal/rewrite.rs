//! The two changes that are ever made to written segments. No hash changes in either.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;

use wherefore_model::{Context, Digest, Head, Result, Seq};

use super::block_run::{BlockEncoder, BlockRun};
use super::segment::{Segment, VERSION_LINE, extent, runs};
use crate::files::{self, Access};

type Attachments = BTreeMap<Seq, Vec<u8>>;

/// Each segment is replaced whole. The caller holds the lock, and does not have the journal open.
pub fn replace_attachments(folder: &Path, attachments: &Attachments) -> Result<()> {
    let task = format!("rewrite the journal in {}", folder.display());
    for segment in Segment::list(folder)? {
        let bytes = segment.read()?;
        let rewritten = reencode(&segment, &bytes, 0..Seq::MAX, attachments)?;
        if rewritten != bytes {
            files::write_durably(&segment.path, &rewritten).cannot(&task)?;
        }
    }
    Ok(())
}

/// Makes a segment start with `first`. A crash half-way, or a full disk, leaves the later events in both,
/// which is harmless: a segment counts only up to where the next begins.
pub fn split(folder: &Path, first: Seq) -> Result<()> {
    let segments = Segment::list(folder)?;
    let Some(whole) = segments.iter().rfind(|found| found.first <= first).filter(|found| found.first < first)
    else {
        return Ok(());
    };
    let bytes = whole.read()?;
    let write = |events: Range<Seq>| {
        let path = Segment::starting_at(folder, events.start).path;
        files::write_durably(&path, &reencode(whole, &bytes, events, &Attachments::new())?)
            .cannot_access(format_args!("write {}", path.display()))
    };
    write(first..Seq::MAX)?;
    write(whole.first..first).or_else(|error| if files::is_full(&error) { Ok(()) } else { Err(error) })
}

/// A segment with only the `wanted` events, all of which have been acknowledged.
fn reencode(
    segment: &Segment,
    bytes: &[u8],
    wanted: Range<Seq>,
    attachments: &Attachments,
) -> Result<Vec<u8>> {
    let (layout, mut packed) = (segment.layout(bytes), VERSION_LINE.to_vec());
    layout.fault.map_or(Ok(()), Err)?;
    for blocks in runs(&layout.blocks) {
        let (events, range) = extent(blocks);
        let kept = events.start.max(wanted.start)..events.end.min(wanted.end);
        if kept == events && attachments.range(events.clone()).next().is_none() {
            packed.extend(&bytes[range]);
        } else if !kept.is_empty() {
            // The whole run, since its later blocks are compressed against what is taken out.
            let run = segment.decode(blocks, &bytes[range])?;
            let (mut after, mut records) = (run.after, Vec::new());
            for (seq, mut record) in (events.start..kept.end).zip(run.records) {
                if seq < kept.start {
                    after = Head { seq, hash: Digest(record.hash) };
                } else {
                    record.attachment = attachments.get(&seq).cloned().or(record.attachment);
                    records.push(record);
                }
            }
            let blocks = BlockEncoder::continuing(BlockRun::default())
                .and_then(|mut encoder| encoder.encode(after, records));
            packed.extend(blocks.cannot(format_args!("rewrite {}", segment.path.display()))?.0);
        }
    }
    Ok(packed)
}
