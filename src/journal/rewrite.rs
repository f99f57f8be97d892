//! The one change that is ever made to written records. Attachments are outside the chain, so no hash moves.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use super::TORN_PREFIX;
use super::run::{Packer, Run};
use super::segment::{Segment, VERSION_LINE, extent, runs};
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
        for blocks in runs(&layout.blocks) {
            let (events, range) = extent(blocks);
            if attachments.range(events.clone()).next().is_none() {
                rewritten.extend(&bytes[range]);
                continue;
            }
            // The whole run, since its later blocks are compressed against what is replaced.
            let mut run = segment.decode(blocks, &bytes[range])?;
            for (seq, record) in events.zip(&mut run.records) {
                record.attachment = attachments.get(&seq).cloned().or(record.attachment.take());
            }
            let packer = Packer::continuing(Run::default());
            rewritten
                .extend(packer.and_then(|mut packer| packer.pack(run.after, &run.records)).cannot(&task)?);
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
