//! Storage that keeps nothing.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use wherefore_core::state::State;
use wherefore_core::storage::{Activation, BeginCompaction, History, LastSeenTimes, Log, Start, Storage};
use wherefore_model::{Error, Event, Head, Result};

use crate::ledger::Ledger;

/// Starts as the engine's own storage is now.
pub fn storage(ledger: &Ledger, last_seen: &BTreeMap<String, Timestamp>, needs_activation: bool) -> Storage {
    Storage {
        log: Box::new(DiscardingLog(ledger.head())),
        vault: ledger.vault().for_dry_run(),
        last_seen: Box::new(CopiedTimes(last_seen.clone())),
        activation: Box::new(CopiedActivation(needs_activation)),
    }
}

struct DiscardingLog(Head);

fn no_history() -> Error {
    Error::failed("a dry run has no history")
}

impl Log for DiscardingLog {
    fn head(&self) -> Head {
        self.0
    }

    fn append(&mut self, expected_head: Head, _: &[Event]) -> Result<Head> {
        Ok(expected_head)
    }

    fn index(&mut self, _: &[Event], _: &State) {}

    fn history(&mut self) -> Result<Arc<dyn History>> {
        Err(no_history())
    }

    fn compaction(&self) -> BeginCompaction {
        Box::new(|| Err(no_history()))
    }

    fn start_from(&mut self, _: Start, _: &State) -> Result<()> {
        Err(no_history())
    }

    fn close(self: Box<Self>, _: &State) {}
}

struct CopiedTimes(BTreeMap<String, Timestamp>);

impl LastSeenTimes for CopiedTimes {
    fn load(&self) -> BTreeMap<String, Timestamp> {
        self.0.clone()
    }

    fn save(&self, _: &BTreeMap<String, Timestamp>) -> Result<()> {
        Ok(())
    }
}

struct CopiedActivation(bool);

impl Activation for CopiedActivation {
    fn is_needed(&self) -> bool {
        self.0
    }

    fn activate(&self) -> Result<()> {
        Ok(())
    }
}
