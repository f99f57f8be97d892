//! The recorded references of Cluster API and its providers: those that do not say their whole kind.

use serde_json::Value;
use wherefore_model::object::text;
use wherefore_model::{FieldPath, Segment};

use super::search::{SECRET, Search};
use crate::catalog::is_cluster_api;
use crate::composer::{CLUSTER, CLUSTER_CLASS};

const INFRASTRUCTURE: &str = "infrastructure.cluster.x-k8s.io";

pub(super) fn in_object(search: &mut Search) {
    if !is_cluster_api(&search.from.group) {
        return;
    }
    let spec = FieldPath::default().member("spec");
    if search.from.is(CLUSTER.0, CLUSTER.1) {
        search.object_references(&spec, "topology.classRef", CLUSTER_CLASS);
        let namespace = text(search.object, "/spec/topology/classNamespace");
        if !namespace.is_empty() {
            search.add(FieldPath::literal("spec.topology.class"), CLUSTER_CLASS, namespace);
        }
    } else {
        below(search, &spec, &search.object["spec"]);
    }
}

fn below(search: &mut Search, path: &FieldPath, value: &Value) {
    for (step, child) in FieldPath(vec![Segment::Any]).find(value) {
        let path = FieldPath([path.0.clone(), step.0].concat());
        let key = match path.0.last() {
            Some(Segment::Key(key)) => key.as_str(),
            _ => "",
        };
        match (key, child["kind"].as_str()) {
            ("secretName" | "dataSecretName", _) if !search.from.namespace.is_empty() => {
                search.add(path, SECRET, &search.from.namespace);
            }
            // Apart from Azure's, an identity has no namespace.
            ("identityRef", Some(kind)) if kind.ends_with("Identity") && !kind.starts_with("Azure") => {
                search.add(path.member("name"), (INFRASTRUCTURE, kind), "");
            }
            ("identityRef", None) if child["type"] == "ClusterIdentity" => {
                search.add(path.member("name"), (INFRASTRUCTURE, "OpenStackClusterIdentity"), "");
            }
            ("identityRef" | "credentialsRef" | "credentialRef" | "clientSecret", None) => {
                search.object_reference(&path, child, SECRET);
            }
            ("dataTemplate", None) => {
                search.object_reference(&path, child, (INFRASTRUCTURE, "Metal3DataTemplate"))
            }
            _ => below(search, &path, child),
        }
    }
}
