//! Who a user of the API server is.

use serde_json::Value;
use wherefore_model::{Person, ResourceId};

pub const CONTROLLER_MANAGER: &str = "kube-controller-manager";
pub const GARBAGE_COLLECTOR: &str = "generic-garbage-collector";
pub const NAMESPACE_CONTROLLER: &str = "namespace-controller";
pub const AUTOSCALER: &str = "horizontal-pod-autoscaler";
pub const TTL_CONTROLLER: &str = "ttl-after-finished-controller";

const SYSTEM_ACCOUNT: &str = "system:serviceaccount:kube-system:";

/// From a `UserInfo`, as an audit log or a SelfSubjectReview has it.
pub fn person(user: &Value, user_agent: &str) -> Option<Person> {
    let extra = |key: &str| user["extra"][key][0].as_str().filter(|value| !value.is_empty());
    let mut person = Person { user: user["username"].as_str()?.into(), ..Person::default() };
    person.pod = extra("authentication.kubernetes.io/pod-name").map(Into::into);
    // The controller manager ends its agent with each controller's name, also where they share one account.
    if user_agent.split('/').next() == Some(CONTROLLER_MANAGER) {
        let own = person.user.strip_prefix(SYSTEM_ACCOUNT).or(user_agent.split('/').nth(4));
        person.controller = own.map(|name| name.trim_start_matches(SYSTEM_ACCOUNT).into());
    } else if let Some(name @ (GARBAGE_COLLECTOR | NAMESPACE_CONTROLLER | AUTOSCALER)) =
        person.user.strip_prefix(SYSTEM_ACCOUNT)
    {
        person.controller = Some(name.into());
    }
    // On EKS, a whole role may share one name.
    if let Some((session, role)) = extra("sessionName").zip(extra("canonicalArn"))
        && !person.user.starts_with("system:")
    {
        (person.user, person.role) = (session.into(), role.rsplit('/').next().map(Into::into));
    }
    Some(person)
}

/// Whether the cluster vouches for it being one of its own parts. Anybody can send a controller's agent.
pub fn is_system(person: &Person) -> bool {
    person.user.starts_with(SYSTEM_ACCOUNT) || person.user == "system:kube-controller-manager"
}

/// Whether it is the API server or one of the controller manager's controllers.
pub fn is_control_plane(person: &Person) -> bool {
    person.user == "system:apiserver" || (is_system(person) && person.controller.is_some())
}

/// Whether it is the controller of this built-in kind. `None` if it is the controller manager, and names no controller.
pub fn is_controller_of(person: &Person, owner: &ResourceId) -> Option<bool> {
    match person.controller.as_deref().or(person.user.strip_prefix(SYSTEM_ACCOUNT)) {
        Some(name) => Some(name.replace('-', "").starts_with(&owner.kind.to_lowercase())),
        None if is_system(person) || person.tool.as_deref() == Some(CONTROLLER_MANAGER) => None,
        None => Some(false),
    }
}

/// Whether a field manager is a program that people run, and so no controller.
pub fn is_command_line(manager: &str) -> bool {
    manager.starts_with("kubectl") || matches!(manager, "helm" | "Helm" | "wherefore" | "k9s" | "oc")
}
