//! What can be told of a journal without opening it.

use std::path::Path;

use wherefore_model::{Head, Result, Seq};

use super::segment::Segment;
use super::{Reader, head, read_head, start};
use crate::files::Access;

/// A first start that was cut off may have left an empty folder.
pub fn exists(folder: &Path) -> Result<bool> {
    let has = |path: &Path| path.try_exists().cannot_access(format_args!("read {}", folder.display()));
    Ok(has(&folder.join(head::FILE))?
        || has(folder)? && (!Segment::list(folder)?.is_empty() || start::read(folder)?.is_some()))
}

/// The event before its first, and the last that was acknowledged.
pub fn extent(folder: &Path) -> Result<(Head, Head)> {
    Ok((start::read(folder)?.map(|start| start.after).unwrap_or_default(), read_head(folder)?))
}

/// Whether its segments have this event, acknowledged or not.
pub fn holds(folder: &Path, event: Head) -> bool {
    Reader::open(folder).and_then(|reader| reader.hash_at(event.seq)).is_ok_and(|hash| hash == event.hash)
}

pub fn has_segment_after(folder: &Path, seq: Seq) -> bool {
    Segment::list(folder).is_ok_and(|segments| segments.iter().any(|segment| segment.first > seq))
}
