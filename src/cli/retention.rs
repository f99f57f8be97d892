//! The commands that keep a state folder small and safe.

use std::path::Path;

use super::{Session, render};
use crate::audit::backup;
use crate::audit::compact::{CompactRequest, Compaction};
use crate::error::Result;
use crate::query::Moment;

impl Session {
    pub(super) async fn compact(&self, before: Moment) -> Result<()> {
        let compaction: Compaction = self.client.post("compact", &CompactRequest { before }).await?;
        self.out.print(&compaction, |page| render::audit::compaction(page, &compaction));
        Ok(())
    }

    pub(super) fn backup(&self, to: &Path) -> Result<()> {
        let copied = backup::backup(&self.folder, to)?;
        self.out.print(&copied, |page| {
            page.plain(format!(
                "Backed up the history up to event {} into {}.",
                copied.head.seq,
                to.display()
            ));
            page.plain("It has the sealed secrets and their key: guard it as you would the secrets.");
            if let Some(horizon) = copied.compacted {
                page.plain(format!(
                    "It has a snapshot for the events up to {}, and not the archive.",
                    horizon.through
                ));
            }
        });
        Ok(())
    }

    pub(super) fn restore(&self, from: &Path) -> Result<()> {
        let _lock = self.lock_alone()?;
        let copied = backup::restore(from, &self.folder)?;
        self.out.print(&copied, |page| {
            page.plain(format!("Restored the history up to event {}.", copied.head.seq));
            page.plain("Queries work now; nothing is acted on until `wherefore activate`.");
        });
        Ok(())
    }
}
