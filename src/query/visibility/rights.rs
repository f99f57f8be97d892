//! What clusters have said that one caller may get.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex};

use wherefore_core::state::State;
use wherefore_model::provider::lock;
use wherefore_model::{ResourceId, Seq};

#[derive(Clone, Debug)]
pub enum Permission {
    Allowed,
    Denied,
    /// Of a kind: not all of it, but perhaps the objects with these names, or without a list any one.
    ByName(Option<Arc<BTreeSet<String>>>),
}

/// It only grows. Whoever keeps it takes a new one when it is too old.
#[derive(Default)]
pub struct Rights {
    permissions: Mutex<HashMap<ResourceId, Permission>>,
    /// Making it looks at every resource, and a screen asks several questions.
    visible_state: Mutex<Option<Arc<State>>>,
}

impl Rights {
    pub fn permission(&self, id: &ResourceId) -> Option<Permission> {
        lock(&self.permissions).get(id).cloned()
    }

    pub fn record(&self, id: ResourceId, permission: Permission) {
        lock(&self.permissions).entry(id).or_insert(permission);
    }

    pub(super) fn state_at(&self, seq: Seq, restrict: impl FnOnce() -> Option<State>) -> Option<Arc<State>> {
        let known = lock(&self.visible_state).clone().filter(|state| state.seq == seq);
        known.or_else(|| restrict().map(|state| lock(&self.visible_state).insert(Arc::new(state)).clone()))
    }
}
