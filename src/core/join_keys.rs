//! The keys by which other logs know a change, and by which other objects' changes find it.

use jiff::Timestamp;
use serde_json::Value;
use wherefore_kinds::causes::owners::{controller_uid, is_active};
use wherefore_kinds::causes::remarks;
use wherefore_model::object::{self, text};
use wherefore_model::{JoinKeys, Location, ResourceId, UidKey, ownership};

use crate::state::State;

/// Taken from an object before it is put in its recorded form, which has no times.
#[derive(Clone, Default)]
pub struct ManagerTimes(Vec<([String; 4], Timestamp)>);

/// No two entries of an object have the same.
pub fn manager_identity(entry: &Value) -> [&str; 4] {
    ["/manager", "/operation", "/subresource", "/apiVersion"].map(|at| text(entry, at))
}

impl ManagerTimes {
    pub fn of(object: &Value) -> Self {
        let timed =
            |entry| Some((manager_identity(entry).map(String::from), text(entry, "/time").parse().ok()?));
        Self(ownership::entries(object).iter().filter_map(timed).collect())
    }

    /// By position, since a manager's name is outside text, which only a document may hold.
    fn in_order_of(&self, recorded: &Value) -> Vec<Option<Timestamp>> {
        ownership::entries(recorded).iter().map(|entry| self.of_entry(entry)).collect()
    }

    pub fn of_entry(&self, entry: &Value) -> Option<Timestamp> {
        self.0.iter().find(|(own, _)| *own == manager_identity(entry)).map(|(_, time)| *time)
    }
}

/// For a write's answer, in its `recorded` form.
pub fn of_result(
    state: &State,
    id: &ResourceId,
    arrived: Timestamp,
    version: Option<u64>,
    recorded: Option<(&Value, &ManagerTimes)>,
) -> Box<JoinKeys> {
    // Other providers only count their own writes.
    let resource_version = match state.targets.get(&id.target) {
        Some(Location::Kubernetes { .. } | Location::AuditLog) => version.map(|version| version.to_string()),
        _ => None,
    };
    // An audit log is no finer, and the rest would only take room.
    let arrived = Timestamp::from_microsecond(arrived.as_microsecond()).unwrap_or(arrived);
    let manager_times = recorded.map(|(object, times)| times.in_order_of(object)).unwrap_or_default();
    Box::new(JoinKeys { arrived, resource_version, manager_times, controller: None, involved: None })
}

/// For an object, or its absence, that `state` does not have yet.
pub fn of_observation(
    state: &State,
    id: &ResourceId,
    arrived: Timestamp,
    version: Option<u64>,
    recorded: Option<(&Value, &ManagerTimes)>,
) -> Box<JoinKeys> {
    let mut keys = of_result(state, id, arrived, version, recorded);
    let after = recorded.map(|(object, _)| object);
    let known = state.resources.get(id).and_then(|resource| resource.object());
    let owned = known.filter(|known| known.document.text().contains("\"ownerReferences\""));
    let before = owned.map(|known| known.document.value());
    let [was, is] = [before.as_ref(), after].map(|side| {
        side.and_then(|object| Some((controller_uid(object)?, object::uid(object), is_active(object))))
    });
    if was != is {
        keys.controller = is.or(was).map(|(controller, ..)| UidKey::of(controller));
    }
    keys.involved = after.and_then(|object| remarks::involved_uid(id, object)).map(UidKey::of);
    keys
}
