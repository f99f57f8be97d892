//! Changes to an object that are not edits.

use wherefore_model::diff::FieldChange;
use wherefore_model::{FieldPath, ResourceId};

use crate::causes::users::CONTROLLER_MANAGER;

/// What controllers note on an object as a matter of course. It would hide the change that set them going.
const BOOKKEEPING: [&str; 11] = [
    "metadata.finalizers",
    "metadata.ownerReferences",
    r#"metadata.annotations["deployment.kubernetes.io/"#,
    r#"metadata.annotations["deprecated.daemonset."#,
    r#"metadata.annotations["machinedeployment.clusters.x-k8s.io/"#,
    r#"metadata.annotations["endpoints.kubernetes.io/"#,
    r#"metadata.annotations["cni.projectcalico.org/"#,
    r#"metadata.annotations["k8s.v1.cni.cncf.io/network-status"#,
    r#"metadata.annotations["k8s.ovn.org/pod-networks"#,
    r#"metadata.annotations["node.alpha.kubernetes.io/ttl"#,
    r#"metadata.annotations["csi.volume.kubernetes.io/"#,
];

/// On what we manage, the annotations that matter are declared, and a change to those is drift.
pub fn is_bookkeeping(path: &FieldPath, is_managed: bool) -> bool {
    let path = path.to_string();
    BOOKKEEPING.iter().any(|notes| path.starts_with(notes))
        || (is_managed && path.starts_with("metadata.annotations"))
}

/// Whether controllers have only filled in what follows from the object's creation, or from its last edit.
pub fn is_follow_up(id: &ResourceId, changes: &[FieldChange]) -> bool {
    let is_filled_in = |change: &FieldChange| {
        let path = change.path.to_string();
        match (id.group.as_str(), id.kind.as_str()) {
            _ if change.from.is_none() && change.manager.as_deref() == Some(CONTROLLER_MANAGER) => true,
            // A binding also copies its Node's zone and region.
            ("", "Pod") => {
                change.from.is_none() && (path == "spec.nodeName" || path.contains("topology.kubernetes.io/"))
            }
            ("", "Node") => path.starts_with("spec.taints") && is_cordon_taint(change),
            ("", "Namespace") => path == "spec.finalizers",
            ("cluster.x-k8s.io", "Machine") => {
                change.from.is_none()
                    && ["spec.providerID", "spec.bootstrap.dataSecretName"].contains(&&*path)
            }
            _ => false,
        }
    };
    changes.iter().all(|change| is_bookkeeping(&change.path, false) || is_filled_in(change))
}

pub fn is_cordon_taint(change: &FieldChange) -> bool {
    let [before, after] = [&change.from, &change.to].map(|side| {
        let taints = side.as_ref().map(|taints| taints.as_array().map(Vec::as_slice)).unwrap_or(Some(&[]))?;
        Some(Vec::from_iter(taints.iter().filter(|taint| taint["key"] != "node.kubernetes.io/unschedulable")))
    });
    before.is_some() && before == after
}
