//! The commands that keep a state folder small and safe.

use super::{Session, render};
use crate::audit::compact::{CompactRequest, Compaction};
use crate::error::Result;
use crate::query::Moment;

impl Session {
    pub(super) async fn compact(&self, before: Moment) -> Result<()> {
        let compaction: Compaction = self.client.post("compact", &CompactRequest { before }).await?;
        self.out.print(&compaction, |page| render::audit::compaction(page, &compaction));
        Ok(())
    }
}
