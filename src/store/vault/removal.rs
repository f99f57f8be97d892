//! Takes values out of the vault. Each leaves its outline behind, since no compaction can know what still holds it:
//! a ReplicaSet that nobody observes, or a process that will quote it.

use std::collections::BTreeSet;
use std::io::{self, Write};

use wherefore_core::secrets::Outline;
use wherefore_core::storage::Vault;
use wherefore_model::Result;

use super::sealed_file::{FINGERPRINT, line};
use super::{FileVault, REMOVED, SEALED};
use crate::files::{self, Access};

/// The room for outlines, of which the newest stay.
const OUTLINE_BYTES: usize = 4 << 20;

impl FileVault {
    pub(crate) fn tokens(&self) -> BTreeSet<String> {
        self.sealed.tokens().into_iter().map(String::from).collect()
    }

    /// It does not touch the values, and so may run beside their writer.
    pub(crate) fn save_outlines(&self, tokens: &BTreeSet<String>) -> Result<()> {
        let path = self.folder.join(REMOVED);
        let task = format!("write {}", path.display());
        let new = self.sealed.tokens().into_iter().rev().filter(|token| tokens.contains(*token));
        let new = new.filter_map(|token| {
            let outline = Outline::of(&self.reveal(token)?)?;
            Some(self.key.seal(token, &outline).map(|sealed| line(token, &sealed)))
        });
        let earlier = self.removed.tokens().into_iter().rev().filter(|token| !tokens.contains(*token));
        let earlier = earlier
            .map(|token| self.removed.read(token).map(|sealed| line(token, &sealed)).cannot_access(&task));
        let (mut kept, mut room) = (Vec::new(), OUTLINE_BYTES);
        for line in new.chain(earlier) {
            let line = line?;
            if let Some(left) = room.checked_sub(line.len()) {
                kept.push(line);
                room = left;
            }
        }
        files::write_durably(&path, String::from_iter(kept.into_iter().rev()).as_bytes()).cannot_access(&task)
    }

    /// After a crash there is the old file or the new.
    pub(super) fn rewrite_without(&self, tokens: &BTreeSet<String>) -> Result<()> {
        files::remove_matching(&self.folder, |name| name.starts_with(files::UNFINISHED_PREFIX))?;
        let kept = Vec::from_iter(self.sealed.tokens().into_iter().filter(|token| !tokens.contains(*token)));
        let write = |file: &mut dyn Write| -> io::Result<()> {
            if !kept.is_empty() {
                file.write_all(line(FINGERPRINT, &self.key.fingerprint()).as_bytes())?;
            }
            kept.iter()
                .try_for_each(|token| file.write_all(line(token, &self.sealed.read(token)?).as_bytes()))
        };
        let path = self.folder.join(SEALED);
        files::write_durably_with(&path, write).cannot_access(format_args!("write {}", path.display()))
    }
}
