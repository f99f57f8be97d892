//! Reading and editing what all objects have.

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

pub const CLUSTER_NAME: &str = "cluster.x-k8s.io/cluster-name";
pub const PAUSED: &str = "cluster.x-k8s.io/paused";

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub fn kind(object: &Value) -> &str {
    text(&object["kind"])
}

pub fn name(object: &Value) -> &str {
    text(&object["metadata"]["name"])
}

pub fn uid(object: &Value) -> &str {
    text(&object["metadata"]["uid"])
}

pub fn describe(object: &Value) -> String {
    format!("{}/{}", kind(object), name(object))
}

pub fn is_deleting(object: &Value) -> bool {
    !object["metadata"]["deletionTimestamp"].is_null()
}

pub fn is_paused(cluster: &Value, object: &Value) -> bool {
    cluster["spec"]["paused"] == true || !object["metadata"]["annotations"][PAUSED].is_null()
}

pub fn owners(object: &Value) -> &[Value] {
    items(&object["metadata"]["ownerReferences"])
}

pub fn is_owned_by(object: &Value, owner: &Value) -> bool {
    owners(object).iter().any(|reference| reference["uid"] == uid(owner))
}

/// Takes the place of a reference to an earlier owner of that name.
pub fn set_owner(object: &mut Value, owner: &Value, is_controller: bool) {
    if is_owned_by(object, owner) {
        return;
    }
    let mut reference = json!({"apiVersion": owner["apiVersion"], "kind": kind(owner), "name": name(owner), "uid": uid(owner)});
    if is_controller {
        merge(&mut reference, &json!({"controller": true, "blockOwnerDeletion": true}));
    }
    let others = owners(object).iter().filter(|it| it["kind"] != kind(owner) || it["name"] != name(owner));
    object["metadata"]["ownerReferences"] = others.cloned().chain([reference]).collect();
}

pub fn set_cluster_name(object: &mut Value, cluster: &Value) {
    object["metadata"]["labels"][CLUSTER_NAME] = name(cluster).into();
}

fn finalizer(object: &Value) -> &'static str {
    match kind(object) {
        "Cluster" => "cluster.cluster.x-k8s.io",
        "KubeadmControlPlane" => "kubeadm.controlplane.cluster.x-k8s.io",
        "MachineDeployment" => "cluster.x-k8s.io/machinedeployment",
        "MachinePool" => "machinepool.cluster.x-k8s.io",
        "MachineSet" => "cluster.x-k8s.io/machineset",
        _ => "dockercluster.infrastructure.cluster.x-k8s.io",
    }
}

pub fn add_finalizer(object: &mut Value) {
    let (present, ours) = (items(&object["metadata"]["finalizers"]), json!(finalizer(object)));
    if !present.contains(&ours) && !is_deleting(object) {
        object["metadata"]["finalizers"] = [present, &[ours]].concat().into();
    }
}

pub fn remove_finalizer(object: &mut Value) {
    let ours = finalizer(object);
    if let Some(present) = object["metadata"].get_mut("finalizers").and_then(Value::as_array_mut) {
        present.retain(|it| it != ours);
    }
}

/// As a JSON merge patch does.
pub fn merge(target: &mut Value, patch: &Value) {
    let Some(members) = patch.as_object() else { return target.clone_from(patch) };
    if !target.is_object() {
        *target = json!({});
    }
    for (key, value) in members {
        if value.is_null() {
            target.as_object_mut().unwrap().remove(key);
        } else {
            merge(&mut target[key], value);
        }
    }
}

/// Stands for the random end of a generated name.
pub fn suffix(content: &Value) -> String {
    Sha256::digest(content.to_string())[..3].iter().map(|byte| format!("{byte:02x}")).collect()
}
