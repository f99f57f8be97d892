//! Room that is set aside, so that a compaction can run on a full disk.

use std::fs;
use std::path::{Path, PathBuf};

use nix::fcntl::posix_fallocate;
use nix::sys::statvfs::statvfs;
use walkdir::WalkDir;

use crate::journal::JournalLock;
use crate::{files, journal_in};

/// For splitting a segment, and for a snapshot. A large snapshot gets the room of the index too.
const MOST_BYTES: u64 = 8 << 20;
const STEP_BYTES: u64 = 256 << 10;
/// It never takes the last of the room, which is what a daemon needs to start again.
const LEFT_FREE: u64 = 2 << 20;

fn reserve_in(folder: &Path) -> PathBuf {
    folder.join("reserve")
}

fn free_bytes(folder: &Path) -> u64 {
    let disk = statvfs(folder).ok().filter(|disk| disk.blocks() > 0);
    disk.map_or(u64::MAX, |disk| disk.blocks_available().saturating_mul(disk.fragment_size()))
}

pub fn bytes_in(folder: &Path) -> u64 {
    let entries = WalkDir::new(folder).into_iter().flatten().filter_map(|entry| entry.metadata().ok());
    entries.filter(|entry| entry.is_file()).map(|file| file.len()).sum()
}

/// Whether a compaction could run short, if this much more were written first.
pub fn is_room_short(folder: &Path, further_bytes: u64) -> bool {
    free_bytes(folder) < further_bytes.saturating_add(2 * MOST_BYTES)
}

/// Makes the reserve twice as large as the journal, up to its limit, if there is room.
pub fn refill(folder: &Path) {
    let held = fs::metadata(reserve_in(folder)).map_or(0, |file| file.len());
    if held >= MOST_BYTES {
        return;
    }
    let wanted = (2 * bytes_in(&journal_in(folder))).next_multiple_of(STEP_BYTES).min(MOST_BYTES);
    let length = wanted.min(held.saturating_add(free_bytes(folder).saturating_sub(LEFT_FREE)));
    if length > held && !JournalLock::is_rewriting(&journal_in(folder)) {
        let file = files::open_private(&reserve_in(folder));
        let _ = file.map(|file| posix_fallocate(&file, 0, length.cast_signed()));
    }
}

pub fn release(folder: &Path) {
    let _ = fs::remove_file(reserve_in(folder));
}
