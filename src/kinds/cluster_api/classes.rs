//! Which Clusters use a ClusterClass, and which of its parts.

use serde_json::Value;
use wherefore_model::ResourceId;
use wherefore_model::object::{items, text};

use super::topology::{self, Group};

const GROUP: &str = "cluster.x-k8s.io";
const CLASS: &str = "ClusterClass";

/// All that can use the class. They may be in any namespace.
pub fn possible_users(class: &ResourceId) -> ResourceId {
    ResourceId::new(&class.target, GROUP, "Cluster", "", "")
}

pub fn class_of(id: &ResourceId, cluster: &Value) -> Option<ResourceId> {
    let topology = &cluster["spec"]["topology"];
    let name = topology["classRef"]["name"].as_str().or(topology["class"].as_str())?;
    let namespace = topology["classRef"]["namespace"].as_str().or(topology["classNamespace"].as_str());
    let namespace = namespace.filter(|namespace| !namespace.is_empty()).unwrap_or(&id.namespace);
    Some(ResourceId::new(&id.target, GROUP, CLASS, namespace, name))
}

/// A class's controller makes it an owner of its templates.
pub fn owning_class(id: &ResourceId, template: &Value) -> Option<ResourceId> {
    let owner = items(template, "/metadata/ownerReferences").iter().find(|owner| owner["kind"] == CLASS)?;
    Some(ResourceId::new(&id.target, GROUP, CLASS, &id.namespace, text(owner, "/name")))
}

/// How a Cluster is recorded as a user, such as `fleet/edge controlPlane=3 machineDeployments/gpu=?`.
pub fn describe_user(id: &ResourceId, cluster: &Value) -> String {
    let describe = |group: Group| {
        let class = if group.class.is_empty() { String::new() } else { format!("/{}", group.class) };
        format!(" {}{class}={}", group.list, group.replicas.map_or("?".into(), |count| count.to_string()))
    };
    format!(
        "{}/{}{}",
        id.namespace,
        id.name,
        String::from_iter(topology::groups(cluster).into_iter().map(describe))
    )
}

/// The Cluster's name and its groups, from [`describe_user`].
pub(super) fn read_user(user: &str) -> (&str, Vec<Group>) {
    let read = |word: &str| {
        let (part, replicas) = word.rsplit_once('=')?;
        let (list, class) = part.split_once('/').unwrap_or((part, ""));
        Some(Group {
            list: list.into(),
            class: class.into(),
            replicas: replicas.parse().ok(),
            ..Group::default()
        })
    };
    let mut words = user.split(' ');
    (words.next().unwrap_or_default(), words.filter_map(read).collect())
}
