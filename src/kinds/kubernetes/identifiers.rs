//! Members that say what an object is, what it refers to, or how it is doing, and so hold nobody's data.

use serde_json::Value;

/// Health, ownership and the paths into keyed lists are read from these.
pub fn is_identifier(key: &str) -> bool {
    matches!(
        key,
        "apiVersion"
            | "kind"
            | "name"
            | "namespace"
            | "uid"
            | "type"
            | "status"
            | "phase"
            | "reason"
            | "replicas"
    )
}

/// Such as `secretKeyRef` and `serviceAccountName`.
pub fn is_reference(key: &str) -> bool {
    key.ends_with("Ref") || key.ends_with("Name")
}

/// In these maps people choose the keys, which then mean nothing to Kubernetes.
pub fn has_free_keys(key: &str) -> bool {
    matches!(key, "annotations" | "labels" | "data" | "binaryData" | "stringData")
}

/// Whether the member names, selects or versions something, or says who owns what. Decisions may rest on it.
pub fn is_descriptive(key: &str, member: &Value) -> bool {
    let lowercase = key.to_ascii_lowercase();
    let ends_with = |endings: &[&str]| endings.iter().any(|ending| lowercase.ends_with(ending));
    (member.is_string() && (is_identifier(key) || ends_with(&["version", "revision", "image", "imageid"])))
        || is_reference(key)
        || ends_with(&["selector", "labels"])
        || matches!(key, "ownerReferences" | "managedFields" | "finalizers")
}

/// The server or a common webhook fills these in a pod, with the same texts everywhere.
pub fn is_defaulted(key: &str) -> bool {
    key.ends_with("Policy")
        || matches!(
            key,
            "terminationMessagePath" | "mountPath" | "serviceAccount" | "tolerations" | "projected"
        )
}
