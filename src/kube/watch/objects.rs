//! What a running watch shares with the provider: its objects, and how far it has got.

use std::collections::BTreeSet;
use std::sync::Mutex;

use jiff::Timestamp;
use tokio::sync::Notify;
use wherefore_model::ResourceId;
use wherefore_model::provider::lock;

/// Objects of one kind, or one collection, which covers every object of the kind.
#[derive(Default)]
pub struct WatchedObjects {
    watched: Mutex<BTreeSet<ResourceId>>,
    /// To be read, and watched from then on. An event from before that read could be out of date.
    requested: Mutex<BTreeSet<ResourceId>>,
    has_requests: Notify,
    watched_until: Mutex<Option<Timestamp>>,
}

impl WatchedObjects {
    pub fn request(&self, objects: impl IntoIterator<Item = ResourceId>) {
        lock(&self.requested).extend(objects);
        self.has_requests.notify_one();
    }

    pub fn remove(&self, object: &ResourceId) {
        lock(&self.requested).remove(object);
        lock(&self.watched).remove(object);
    }

    /// Until when every change has been reported.
    pub fn watched_until(&self) -> Option<Timestamp> {
        *lock(&self.watched_until)
    }

    pub(super) fn advance_to(&self, time: Timestamp) {
        let mut until = lock(&self.watched_until);
        // The clock may have been put back.
        *until = until.filter(|until| *until <= Timestamp::now()).max(Some(time));
    }

    pub(super) async fn wait_for_request(&self) {
        while lock(&self.requested).is_empty() {
            self.has_requests.notified().await;
        }
    }

    /// They are watched from now on.
    pub(super) fn take_requested(&self) -> BTreeSet<ResourceId> {
        let mut requested = lock(&self.requested);
        lock(&self.watched).extend(requested.iter().cloned());
        std::mem::take(&mut requested)
    }

    pub(super) fn all(&self) -> BTreeSet<ResourceId> {
        lock(&self.watched).clone()
    }

    pub(super) fn count(&self) -> usize {
        lock(&self.watched).len()
    }

    pub(super) fn first(&self) -> Option<ResourceId> {
        lock(&self.watched).first().cloned()
    }

    pub(super) fn contains(&self, object: &ResourceId) -> bool {
        lock(&self.watched).contains(object)
    }

    pub(super) fn field_selector(&self) -> String {
        field_selector(&lock(&self.watched))
    }
}

/// A single object is asked for by name, which a role with `resourceNames` allows. Otherwise it is empty.
pub(super) fn field_selector(objects: &BTreeSet<ResourceId>) -> String {
    match objects.first() {
        Some(only) if objects.len() == 1 && can_select(only) => format!("metadata.name={}", only.name),
        _ => String::new(),
    }
}

pub(super) fn can_select(object: &ResourceId) -> bool {
    !object.is_collection() && !object.name.contains([',', '=', '\\', '/'])
}
