mod controller_fields;
mod parts;
mod upgrades;

use serde_json::{Value, json};
use wherefore_model::ResourceId;
use wherefore_model::object::{group_of, text};

const CORE: &str = "cluster.x-k8s.io/v1beta1";
const INFRASTRUCTURE: &str = "infrastructure.cluster.x-k8s.io/v1beta1";

fn object(api_version: &str, kind: &str, spec: Value) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": "it", "namespace": "fleet"}, "spec": spec})
}

fn id(object: &Value) -> ResourceId {
    let [api_version, kind, namespace] =
        ["/apiVersion", "/kind", "/metadata/namespace"].map(|at| text(object, at));
    ResourceId::new("kube", group_of(api_version), kind, namespace, "it")
}
