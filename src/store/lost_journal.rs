//! Tells a state folder that has lost its journal, or the end of it, from a new one.

use std::fs;
use std::os::unix::fs::FileExt;
use std::path::Path;

use wherefore_model::{Digest, Error, Head, Result};

use crate::indexed_journal::index_in;
use crate::maintenance::archive_in;
use crate::{activation_marker, files, journal, journal_in};

/// In `index/`, beside sled's files. Unlike those it is up to date after a kill, and can be read beside a daemon.
pub const LAST_HEAD: &str = "last-head";

const PUT_BACK: &str = "nothing was altered; check that its volume is mounted, and put journal/ back, or restore a backup into an empty folder: wherefore restore BACKUP --state NEW";

/// Of one length, and with a digest, since damage to the index must not pass for a loss.
fn line(head: Head) -> String {
    let head = format!("{:020} {}", head.seq, head.hash);
    format!("{head} {}\n", Digest::of(head.as_bytes()))
}

fn last_head(folder: &Path) -> Option<Head> {
    let text = fs::read_to_string(index_in(folder).join(LAST_HEAD)).ok()?;
    let mut words = text.split(' ');
    let head = Head { seq: words.next()?.parse().ok()?, hash: words.next()?.parse().ok()? };
    (line(head) == text).then_some(head)
}

/// For a head that is durable. It need not be so itself: an earlier one only proves less.
pub fn note_head(folder: &Path, head: Head) {
    if last_head(folder).unwrap_or_default() != head {
        let index = index_in(folder);
        let _ = files::create_private_folder(&index)
            .and_then(|()| files::open_private(&index.join(LAST_HEAD)))
            .and_then(|file| file.write_all_at(line(head).as_bytes(), 0));
    }
}

fn traces_of_a_history(folder: &Path, was_used: bool) -> Vec<&'static str> {
    let has_sealed = fs::metadata(folder.join("secrets/sealed")).is_ok_and(|file| file.len() > 0);
    let traces = [
        ("archive/", journal::has_segment_after(&archive_in(folder), 0)),
        ("index/", [LAST_HEAD, "db"].iter().any(|name| index_in(folder).join(name).is_file())),
        ("secrets/", was_used && has_sealed),
    ];
    traces.into_iter().filter_map(|(name, is_there)| is_there.then_some(name)).collect()
}

/// `was_used` tells secrets that were sealed here from those that were copied into a new folder.
pub fn refuse(folder: &Path, was_used: bool) -> Result<()> {
    let (journal, archive) = (journal_in(folder), archive_in(folder));
    // Before the journal is looked at, which a writer may be adding to.
    let (last_head, remains) = (last_head(folder), traces_of_a_history(folder, was_used));
    if !journal::exists(&journal)? {
        if remains.is_empty() {
            return Ok(());
        }
        let (folder, remains) = (folder.display(), remains.join(", "));
        return Err(Error::failed(format!(
            "{folder} has lost its journal: what is left of a history is in {remains}"
        ))
        .hint(PUT_BACK)
        .hint(
            "if an import or restore was cut off, run it again; to begin a new history, use an empty folder",
        ));
    }
    // Damage has messages of its own.
    let Ok((after, head)) = journal::extent(&journal) else { return Ok(()) };
    let (evidence, later) = match last_head {
        Some(last) if last.seq > head.seq && !journal::holds(&journal, last) => {
            ("index/", format!("it had reached event {}", last.seq))
        }
        // Where this journal is known to be the folder's own, it is the archive that is out of place.
        None if !activation_marker(folder).exists() && journal::has_segment_after(&archive, after.seq) => {
            ("archive/", "it was compacted later".into())
        }
        _ => return Ok(()),
    };
    Err(Error::failed(format!(
        "{} has lost the end of its journal: it ends at event {}, but {evidence} shows that {later}",
        folder.display(),
        head.seq
    ))
    .hint(PUT_BACK)
    .hint(format!(
        "to go on from this journal, move {evidence} out of the folder; a daemon will then take back the later changes"
    )))
}
