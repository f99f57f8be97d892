//! Has a journal go on from a snapshot that lies beyond its end.

use std::fs;
use std::path::Path;

use wherefore_core::storage::Start;
use wherefore_model::Result;

use super::segment::Segment;
use super::{head, read_head, start};
use crate::files::{self, Access, OpenFile};

const SET_ASIDE: &str = "through-";

pub fn is_set_aside(in_archive: &Path) -> bool {
    in_archive.file_name().is_some_and(|name| name.to_string_lossy().starts_with(SET_ASIDE))
}

/// The snapshot is in its place, and the journal is not open.
pub fn to(start: Start, folder: &Path, archive: &Path) -> Result<()> {
    start::write(start, folder).and_then(|()| finish(folder, archive))
}

/// Does nothing unless a skip is under way. The earlier events no longer lead up to the journal, and so get a folder
/// of their own in the archive.
pub fn finish(folder: &Path, archive: &Path) -> Result<()> {
    let Some(Start { after, .. }) = start::read(folder)? else { return Ok(()) };
    let reached = read_head(folder)?;
    if reached.seq >= after.seq {
        return Ok(());
    }
    let aside = archive.join(format!("{SET_ASIDE}{}", reached.seq));
    let archived = if archive.exists() { Segment::list(archive)? } else { Vec::new() };
    let skip = || {
        for segment in archived.into_iter().chain(Segment::list(folder).map_err(std::io::Error::other)?) {
            if reached.seq > 0 {
                files::create_private_folder(&aside)?;
                // The archive may be on another disk.
                files::write_durably(
                    &Segment::starting_at(&aside, segment.first).path,
                    &fs::read(&segment.path)?,
                )?;
            }
            fs::remove_file(&segment.path).and_then(|()| files::sync_parent(&segment.path))?;
        }
        head::write(after, &mut OpenFile::open(&folder.join(head::FILE))?)
    };
    skip().cannot_access(format_args!("move the earlier events to {}", aside.display()))
}
