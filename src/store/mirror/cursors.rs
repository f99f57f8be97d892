//! The files that say how far a leader has got with what is outside the journal. The next one goes on from them.

use std::collections::BTreeMap;
use std::fs;
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use wherefore_model::Result;

use super::{Database, Term, Write};
use crate::files::{self, Access};
use crate::{audit_logs, last_seen, notices};

const FILES: [&str; 6] = [
    notices::OUTBOX,
    notices::PROGRESS,
    audit_logs::FILE,
    last_seen::FILE,
    "sources/marks.json",
    "secrets/removed",
];

/// Each file is replaced whole, so its inode, time and length tell its versions apart.
type Version = Option<(u64, i64, i64, u64)>;

#[derive(Default)]
pub(super) struct Published(BTreeMap<&'static str, Version>);

impl Published {
    pub fn update(&mut self, folder: &Path, term: &dyn Term) -> Result<()> {
        let (mut changed, mut versions) = (Vec::new(), Vec::new());
        for name in FILES {
            let found = fs::metadata(folder.join(name)).ok();
            let version = found.map(|it| (it.ino(), it.mtime(), it.mtime_nsec(), it.len()));
            if self.0.get(name) != Some(&version) {
                changed.push((name, read(&folder.join(name))?));
                versions.push((name, version));
            }
        }
        if !changed.is_empty() {
            term.write(Write::Cursors(changed))?;
        }
        self.0.extend(versions);
        Ok(())
    }
}

fn read(path: &Path) -> Result<Option<Vec<u8>>> {
    match fs::read(path) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
        bytes => bytes.map(Some).cannot_access(format_args!("read {}", path.display())),
    }
}

pub(super) fn fetch(folder: &Path, database: &dyn Database) -> Result<()> {
    let mut stored = database.cursors()?;
    for name in FILES {
        let path = folder.join(name);
        let written = match stored.remove(name) {
            wanted if wanted == read(&path)? => Ok(()),
            Some(bytes) => files::create_private_folder(path.parent().unwrap_or(folder))
                .and_then(|()| files::write_durably(&path, &bytes)),
            None => fs::remove_file(&path),
        };
        written.cannot_access(format_args!("write {}", path.display()))?;
    }
    Ok(())
}
