//! The one change that is ever made to written records. Attachments are outside the chain, so no hash moves.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use super::TORN_PREFIX;
use super::block::{self, Block};
use super::segment::{Segment, VERSION_LINE};
use crate::error::{Context, Result};
use crate::files;
use crate::model::Seq;

/// Each segment is replaced whole. The caller holds the lock, and does not have the journal open.
pub fn replace_attachments(folder: &Path, attachments: &BTreeMap<Seq, Vec<u8>>) -> Result<()> {
    let task = format!("rewrite the journal in {}", folder.display());
    for segment in Segment::list(folder)? {
        let bytes = segment.read()?;
        let (layout, mut rewritten) = (segment.layout(&bytes), VERSION_LINE.to_vec());
        layout.fault.map_or(Ok(()), Err)?;
        for (header, range) in layout.blocks {
            if attachments.range(header.first..header.next()).next().is_none() {
                rewritten.extend(&bytes[range]);
                continue;
            }
            let mut block = Block::decode(&bytes[range.clone()])
                .map_err(|problem| segment.damage(range.start, header.first, problem))?;
            for (seq, record) in (header.first..).zip(&mut block.records) {
                record.attachment = attachments.get(&seq).cloned().or(record.attachment.take());
            }
            rewritten.extend(
                block::encode(header.first, block.previous, &block.records, header.ends_commit)
                    .cannot(&task)?,
            );
        }
        if rewritten != bytes {
            files::write_durably(&segment.path, &rewritten).cannot(&task)?;
        }
    }
    // What was kept of an unfinished write may hold the same attachments.
    for entry in fs::read_dir(folder).cannot(&task)? {
        let entry = entry.cannot(&task)?;
        if entry.file_name().to_string_lossy().starts_with(TORN_PREFIX) {
            fs::remove_file(entry.path()).cannot(&task)?;
        }
    }
    Ok(())
}
