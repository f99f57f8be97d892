//! Finds the sealed values that nothing can ask for any more.

use std::path::Path;

use wherefore_core::secrets::each_token;
use wherefore_core::storage::{UnneededSecrets, Vault};
use wherefore_model::Result;

use crate::maintenance::{HistoryRecord, HistorySource};
use crate::snapshot::{Part, Snapshot};
use crate::vault::secrets_in;
use crate::{FileVault, activation_marker, journal_in};

/// The caller holds the journal lock.
pub fn find(folder: &Path) -> Result<UnneededSecrets> {
    // A copy keeps the secrets that it came with, for which a backup has digests.
    if activation_marker(folder).exists() || Snapshot::open(&journal_in(folder))?.is_none() {
        return Ok(UnneededSecrets::default());
    }
    let mut vault = FileVault::open(&secrets_in(folder))?;
    vault.unlock()?;
    let mut tokens = vault.tokens();
    if tokens.is_empty() {
        return Ok(UnneededSecrets::default());
    }
    let head = HistorySource::Journal(folder).read_locked(|item, record| {
        // A kept event only explains. No rollback reaches it, and what is still current of it is in the state.
        if !matches!(item, HistoryRecord::Part(Part::Kept(_))) {
            for bytes in record.attachment.iter().chain([&record.body]) {
                each_token(&String::from_utf8_lossy(bytes), &mut |token| _ = tokens.remove(token));
            }
        }
        Ok(())
    })?;
    if !tokens.is_empty() {
        vault.save_outlines(&tokens)?;
    }
    Ok(UnneededSecrets { tokens, through: head.seq })
}
