//! Checks a whole journal. It takes no lock and writes nothing, so it can run beside a daemon.

use std::path::Path;

use super::run::Run;
use super::segment::Segment;
use super::{Head, Record, cut_short, head_mismatch, read_head};
use crate::error::Result;
use crate::model::{Digest, Seq};

/// Shows every acknowledged record to `inspect`, in order, and returns the head that the chain leads to.
pub fn verify(folder: &Path, mut inspect: impl FnMut(Seq, &Record) -> Result<()>) -> Result<Head> {
    // The head first: whatever it acknowledges is already in the segments.
    let acknowledged = read_head(folder)?;
    let mut reached = Head::default();
    for segment in Segment::list(folder)?.iter().filter(|segment| segment.first <= acknowledged.seq) {
        if segment.first != reached.seq + 1 {
            return Err(segment.damage(
                0,
                reached.seq + 1,
                format_args!("the segment starts with event {}", segment.first),
            ));
        }
        let bytes = segment.read()?;
        let (layout, mut run) = (segment.layout(&bytes), Run::default());
        for (header, range) in layout.blocks.iter().filter(|(header, _)| header.first <= acknowledged.seq) {
            let damage = |problem: String| segment.damage(range.start, header.first, problem);
            run.extend(header, &bytes[range.clone()]).map_err(damage)?;
            if header.starts_run && run.after != reached {
                return Err(damage("the block does not continue the hash chain".into()));
            }
            let added = &run.records[run.records.len() - usize::from(header.count)..];
            for (seq, record) in (header.first..=acknowledged.seq).zip(added) {
                inspect(seq, record)?;
                reached = Head { seq, hash: Digest(record.hash) };
            }
        }
        if let Some(fault) = layout.fault.filter(|_| reached.seq < acknowledged.seq) {
            return Err(fault);
        }
    }
    match reached {
        _ if reached == acknowledged => Ok(reached),
        _ if reached.seq < acknowledged.seq => Err(cut_short(reached.seq, acknowledged)),
        _ => Err(head_mismatch(acknowledged)),
    }
}
