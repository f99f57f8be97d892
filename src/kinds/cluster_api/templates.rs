//! Cluster API's templates, which are never edited: each change makes a new one.

use serde_json::Value;
use wherefore_model::ResourceId;

use crate::{is_cluster_api, is_cluster_api_template};

/// Whether its content must not change, though nothing in the object says so.
pub fn is_immutable_by_convention(id: &ResourceId) -> bool {
    is_cluster_api_template(id)
}

pub(super) fn is_bootstrap_config(id: &ResourceId) -> bool {
    id.group == "bootstrap.cluster.x-k8s.io" && id.kind.ends_with("Config")
}

/// Whether an edit reaches the machines of one of its `users` only under a new name, though it may be edited.
pub fn reaches_machines_by_rename<'a>(
    id: &ResourceId,
    mut users: impl Iterator<Item = &'a ResourceId>,
) -> bool {
    is_bootstrap_config(id) && users.any(|user| user.is("cluster.x-k8s.io", "MachinePool"))
}

/// Whether it is deleted only once nothing refers to it. Machine sets that are being scaled down still read their
/// templates.
pub fn is_kept_while_used(id: &ResourceId) -> bool {
    is_cluster_api_template(id)
}

/// Whether the object that took its place may have a name that is nothing like its own.
pub fn successor_may_have_any_name(id: &ResourceId) -> bool {
    is_cluster_api_template(id)
}

/// A template's spec is sent back as it stands, since even an equivalent one would be an edit in place.
pub fn keep_immutable_content(request: &mut Value, live: &Value) {
    if live["spec"].is_object() {
        request["spec"] = live["spec"].clone();
    }
}

/// What kubeadm's bootstrap provider assumes where the field is missing. Newer releases no longer fill these in.
pub(super) const KUBEADM_DEFAULTS: [(&str, &str); 2] =
    [("format", "cloud-config"), ("imagePullPolicy", "IfNotPresent")];

/// Takes out what means the same whether or not it is written.
pub fn drop_implied_defaults(id: &ResourceId, object: &mut Value) {
    fn drop_below(value: &mut Value) {
        let Some(members) = value.as_object_mut() else { return };
        members.retain(|key, member| {
            let had_content = member.as_object().is_some_and(|below| !below.is_empty());
            drop_below(member);
            let is_emptied = had_content && member.as_object().is_some_and(|below| below.is_empty());
            !is_emptied && !KUBEADM_DEFAULTS.iter().any(|(field, default)| key == field && member == default)
        });
    }
    if is_cluster_api(&id.group) && id.kind.starts_with("KubeadmConfig") {
        let spec = if is_cluster_api_template(id) { "/spec/template/spec" } else { "/spec" };
        object.pointer_mut(spec).into_iter().for_each(drop_below);
    }
}
