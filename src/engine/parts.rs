//! What an engine starts from: its role, and the state folder or a copy of another engine's state.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::mpsc;

use tokio::sync::watch;

use super::bystander::Bystander;
use super::dispatch::Dispatch;
use super::host::Host;
use super::last_seen::LastSeen;
use super::recheck::Rechecks;
use super::survey::Surveys;
use super::tracking::Tracking;
use super::{Engine, Message, Settings};
use crate::audit::import::inert_marker;
use crate::error::Result;
use crate::plan::Planner;
use crate::projection::Store;
use crate::secrets::Vault;

#[derive(Clone, Copy)]
pub enum Role {
    /// Watches and acts on everything.
    Daemon(Settings),
    /// Touches only what a command names, and its dependents.
    Command,
    /// Like a command, but keeps to the limits of the engine that it was forked from.
    Preview(Settings),
}

impl Role {
    pub(super) fn settings(self) -> Settings {
        match self {
            Self::Daemon(settings) | Self::Preview(settings) => settings,
            Self::Command => Settings::default(),
        }
    }
}

pub(super) struct Parts {
    pub planner: Planner,
    pub store: Option<Store>,
    pub vault: Vault,
    pub folder: PathBuf,
}

impl Parts {
    /// The caller holds the state folder's lock.
    pub fn open(folder: &Path) -> Result<Self> {
        let (store, state) = Store::open(folder)?;
        let vault = Vault::open(&folder.join("secrets"))?;
        Ok(Self { planner: Planner::new(state), store: Some(store), vault, folder: folder.into() })
    }
}

impl Engine {
    pub(super) fn new(parts: Parts, role: Role, host: Box<dyn Host>, inbox: mpsc::Sender<Message>) -> Self {
        let Parts { planner, store, vault, folder } = parts;
        Self {
            committed: watch::Sender::new(planner.state().seq),
            is_inert: store.is_some() && inert_marker(&folder).exists(),
            tracking: Tracking::new(LastSeen::load(&folder, host.instant())),
            planner,
            store,
            vault,
            folder,
            host,
            settings: role.settings(),
            targets: HashMap::new(),
            focus: (!matches!(role, Role::Daemon(_))).then(BTreeSet::new),
            bystander: Bystander::default(),
            dispatch: Dispatch::default(),
            surveys: Surveys::default(),
            rechecks: Rechecks::new(&role),
            waiters: Vec::new(),
            uncommitted: Vec::new(),
            unindexed: Vec::new(),
            stop_by: None,
            inbox,
        }
    }

    /// With no store, so that nothing is recorded.
    pub(super) fn parts_for_preview(&self) -> Parts {
        Parts {
            planner: self.planner.clone(),
            store: None,
            vault: self.vault.clone(),
            folder: self.folder.clone(),
        }
    }
}
