//! The references that are read from a document whenever its declaration is folded.
//!
//! Add no form here, but among the recorded ones: it would change what old declarations mean.

use std::sync::LazyLock;

use serde_json::Value;
use wherefore_model::object::text;
use wherefore_model::{FieldPath, Segment};

use super::pod_spec_path;
use super::search::{NO_DEFAULT, SECRET, Search};
use crate::catalog;

const RBAC: &str = "rbac.authorization.k8s.io";

/// Where a pod spec names objects of the core group.
static POD_REFERENCES: LazyLock<Vec<(&str, FieldPath)>> = LazyLock::new(|| {
    let of_pod = [
        ("ServiceAccount", "serviceAccountName"),
        ("ServiceAccount", "serviceAccount"),
        ("Secret", "imagePullSecrets[*].name"),
        ("ConfigMap", "volumes[*].configMap.name"),
        ("Secret", "volumes[*].secret.secretName"),
        ("Secret", "volumes[*].csi.nodePublishSecretRef.name"),
        ("PersistentVolumeClaim", "volumes[*].persistentVolumeClaim.claimName"),
        ("ConfigMap", "volumes[*].projected.sources[*].configMap.name"),
        ("Secret", "volumes[*].projected.sources[*].secret.name"),
    ];
    let of_container = [
        ("ConfigMap", "envFrom[*].configMapRef.name"),
        ("Secret", "envFrom[*].secretRef.name"),
        ("ConfigMap", "env[*].valueFrom.configMapKeyRef.name"),
        ("Secret", "env[*].valueFrom.secretKeyRef.name"),
    ];
    let in_containers =
        ["containers", "initContainers", "ephemeralContainers"].into_iter().flat_map(|list| {
            of_container.map(|(kind, path)| (kind, FieldPath::literal(&format!("{list}[*].{path}"))))
        });
    of_pod.map(|(kind, path)| (kind, FieldPath::literal(path))).into_iter().chain(in_containers).collect()
});

pub(super) fn in_object(search: &mut Search) {
    if let Some(root) = pod_spec_path(search.from) {
        pod(search, &root);
    }
    let top = FieldPath::default();
    match (search.from.group.as_str(), search.from.kind.as_str()) {
        (RBAC, "RoleBinding" | "ClusterRoleBinding") => binding(search),
        ("", "ServiceAccount") => search.local(&top, "imagePullSecrets[*].name", SECRET),
        ("networking.k8s.io", "Ingress") => search.local(&top, "spec.tls[*].secretName", SECRET),
        ("autoscaling", "HorizontalPodAutoscaler") => {
            search.object_references(&top, "spec.scaleTargetRef", NO_DEFAULT);
        }
        (group, _) if catalog::is_cluster_api(group) => {
            search.local(&top, "spec.clusterName", ("cluster.x-k8s.io", "Cluster"));
            search.local(&top, "spec.topology.class", ("cluster.x-k8s.io", "ClusterClass"));
            cluster_api(search, &top.member("spec"), &search.object["spec"]);
        }
        _ => {}
    }
}

fn pod(search: &mut Search, root: &FieldPath) {
    let Some(spec) = root.get(search.object) else { return };
    for (kind, pattern) in POD_REFERENCES.iter() {
        for (path, _) in pattern.find(spec) {
            search.add(FieldPath([root.0.clone(), path.0].concat()), ("", kind), &search.from.namespace);
        }
    }
    search.add(root.member("priorityClassName"), ("scheduling.k8s.io", "PriorityClass"), "");
}

fn binding(search: &mut Search) {
    let role = text(search.object, "/roleRef/kind");
    let namespace = if role == "Role" { search.from.namespace.as_str() } else { "" };
    search.add(FieldPath::literal("roleRef.name"), (RBAC, role), namespace);
    for (path, subject) in FieldPath::literal("subjects[*]").find(search.object) {
        if subject["kind"] == "ServiceAccount" {
            search.object_reference(&path, subject, NO_DEFAULT);
        }
    }
}

/// Cluster API and its providers name every reference field alike, so no list of owners is needed.
fn cluster_api(search: &mut Search, path: &FieldPath, value: &Value) {
    for (step, child) in FieldPath(vec![Segment::Any]).find(value) {
        let path = FieldPath([path.0.clone(), step.0].concat());
        match path.0.last() {
            Some(Segment::Key(key)) if key == "secret" && child["name"].is_string() => {
                search.add(path.member("name"), SECRET, &search.from.namespace);
            }
            Some(Segment::Key(key)) if is_reference_field(key) && child["kind"].is_string() => {
                search.object_reference(&path, child, (provider_group(key), ""));
            }
            _ => cluster_api(search, &path, child),
        }
    }
}

pub(crate) fn is_reference_field(key: &str) -> bool {
    key == "ref" || key.ends_with("Ref") || key == "infrastructureTemplate"
}

/// A v1beta1 reference may leave out its `apiVersion`. The field's name then says which group is meant.
fn provider_group(key: &str) -> &'static str {
    match key {
        "configRef" => "bootstrap.cluster.x-k8s.io",
        "controlPlaneRef" => "controlplane.cluster.x-k8s.io",
        _ => "infrastructure.cluster.x-k8s.io",
    }
}
