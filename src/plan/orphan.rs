//! Recreating a StatefulSet around its pods and claims, which the new one takes over.

use serde_json::Value;

use super::Case;
use super::intent::{Intent, blocked};
use crate::model::policy::OnChange;
use crate::model::{Hold, object};
use crate::projection::LiveObject;

/// What the server lets an update change in a StatefulSet's spec.
const CHANGEABLE: [&str; 7] = [
    "minReadySeconds",
    "ordinals",
    "persistentVolumeClaimRetentionPolicy",
    "replicas",
    "revisionHistoryLimit",
    "template",
    "updateStrategy",
];

impl Case<'_> {
    pub(super) fn orphans(&self) -> bool {
        self.desired.policy.on_change == Some(OnChange::OrphanAndRecreate)
    }

    /// The part of an object in which a change calls for a replacement.
    pub(super) fn fixed_part(&self, whole: &Value) -> Value {
        let mut part = self.desired.policy.scope.select(whole);
        for field in CHANGEABLE.iter().filter(|_| self.orphans()) {
            object::remove(&mut part, "/spec", field);
        }
        part
    }

    /// Why the new StatefulSet would not keep the pods of the old one.
    pub(super) fn threat_to_orphans(&self, intent: &Intent, live: &LiveObject) -> Option<Hold> {
        let (wanted, live) = self.orphans().then(|| (intent.document.value(), live.document.value()))?;
        let selector = |set: &Value| {
            let selector = &set["spec"]["selector"];
            let labels = selector["matchLabels"].as_object().cloned().unwrap_or_default();
            (labels, object::items(selector, "/matchExpressions").to_vec())
        };
        if selector(&wanted) != selector(&live) {
            return Some(blocked(
                "with another selector, the new StatefulSet might not take over the pods",
                "keep the selector, or use wherefore.dev/on-change: recreate, which replaces the pods",
            ));
        }
        let [starts_with, has] = [&wanted, &live].map(|set| set["spec"]["replicas"].as_i64().unwrap_or(1));
        let is_left_to_others = self.desired.policy.scope.select(&wanted)["spec"]["replicas"].is_null();
        (is_left_to_others && starts_with < has).then(|| {
            blocked(
                format!(
                    "it has {has} replicas, and the new StatefulSet would scale them down to {starts_with}"
                ),
                format!("declare spec.replicas: {has}, and apply again"),
            )
        })
    }
}
