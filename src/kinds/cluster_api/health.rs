//! Whether an object of Cluster API or of a provider works and has done what its spec says, by the provider contracts
//! of v1beta1 and v1beta2.

mod conditions;
mod failure;
mod replicas;
pub(crate) mod reports;
#[cfg(test)]
mod tests;
mod versions;

use serde_json::{Value, json};
use wherefore_model::object::text;
use wherefore_model::{Health, ResourceId};

use self::failure::Failure;
use super::marks::{DELETE_FOR_MOVE, PAUSED};
use crate::fields::keep_fields;
use crate::kubernetes::health::{Check, generation_seen, require};
use crate::kubernetes::reports::has_no_status;

/// A provider may have any other phase for what works.
const PASSING_PHASES: [&str; 10] = [
    "Pending",
    "Provisioning",
    "Creating",
    "Updating",
    "Upgrading",
    "Scaling",
    "ScalingUp",
    "ScalingDown",
    "Deleting",
    "Unknown",
];

/// What a kind's controller owes to the contract.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    /// Cluster API's own controllers report on it, always with the generation.
    Core,
    /// A provider says when it is ready, and need not say of which generation.
    ControlPlane,
    Infrastructure,
    /// The same, but only once a machine or a pool uses it.
    Bootstrap,
    /// It is only read by others.
    Template,
    /// It describes others, and is complete without a status.
    Setting,
    Other,
}

impl Role {
    fn of(group: &str, kind: &str) -> Self {
        let ends_with = |suffixes: &[&str]| suffixes.iter().any(|suffix| kind.ends_with(suffix));
        match (group.strip_suffix("cluster.x-k8s.io"), kind) {
            (None, _) => Self::Other,
            _ if kind.ends_with("Template") => Self::Template,
            (Some(""), "Cluster" | "MachineDeployment" | "MachineSet" | "MachinePool" | "Machine")
            | (_, "KubeadmControlPlane") => Self::Core,
            _ if ends_with(&["ControlPlane", "EtcdadmCluster"]) => Self::ControlPlane,
            (Some("infrastructure."), _) if ends_with(&["Cluster", "Machine", "MachinePool"]) => {
                Self::Infrastructure
            }
            (Some("bootstrap."), _) if kind.ends_with("Config") => Self::Bootstrap,
            (Some(""), _) => Self::Setting,
            _ if kind.ends_with("Identity") => Self::Setting,
            _ => Self::Other,
        }
    }
}

pub(crate) fn check(id: &ResourceId, object: &Value) -> Check {
    let role = Role::of(&id.group, &id.kind);
    if role == Role::Template {
        return Ok(());
    }
    // Before the generation, which a controller does not raise while it fails.
    if let Some(failure) = Failure::of(object) {
        return Err(Health::Failed(failure.message));
    }
    progress(id, role, object).map_err(|health| match health {
        Health::Progressing(detail) if is_paused(object) => {
            Health::Progressing(format!("{detail}; it is paused"))
        }
        health => health,
    })
}

fn progress(id: &ResourceId, role: Role, object: &Value) -> Check {
    let seen = &object["status"]["observedGeneration"];
    if role == Role::Core || seen.is_number() {
        generation_seen(object, seen)?;
    }
    conditions::are_current(object)?;
    if matches!(role, Role::Core | Role::ControlPlane) {
        versions::check(object)?;
        replicas::check(id, object)?;
    }
    conditions::are_settled(object)?;
    require(!readiness_flags(object).any(|flag| flag == false), "it is not ready")?;
    match role {
        Role::Template | Role::Setting | Role::Other => Ok(()),
        Role::Bootstrap if has_no_status(object) => Ok(()),
        _ => {
            let phase = phase(object);
            require(!PASSING_PHASES.contains(&phase), &format!("it is in the phase {phase}"))?;
            require(says_it_is_ready(object), "its controller has not reported it ready")
        }
    }
}

/// v1beta1 has `ready`, and v1beta2 a member of `initialization` for each role.
fn readiness_flags(object: &Value) -> impl Iterator<Item = &Value> {
    let status = &object["status"];
    let initialization = status["initialization"].as_object().into_iter().flat_map(|flags| flags.values());
    // A Cluster without a control plane object never gets `controlPlaneReady`, and its conditions say so better.
    let of_parts = ["infrastructureReady", "controlPlaneReady", "bootstrapReady"]
        .map(|flag| &status[flag])
        .into_iter()
        .filter(|_| !conditions::say_ready(object));
    initialization.chain([&status["ready"]]).chain(of_parts)
}

fn says_it_is_ready(object: &Value) -> bool {
    readiness_flags(object).any(|flag| flag == true)
        || conditions::say_ready(object)
        || matches!(phase(object), "Provisioned" | "Running")
        || object["status"]["readyReplicas"].as_i64().is_some_and(|ready| ready > 0)
        || object["spec"]["replicas"] == 0
}

/// Azure's pools have a word of their own for it.
fn phase(object: &Value) -> &str {
    object["status"]["phase"].as_str().unwrap_or(text(object, "/status/provisioningState"))
}

fn is_paused(object: &Value) -> bool {
    object["spec"]["paused"] == true
        || conditions::all(object).any(|found| found["type"] == "Paused" && found["status"] == "True")
}

/// The part of an object that is kept if it is only watched. It must have all that its health is judged by, and
/// that the decisions for a cluster's parts read.
pub(crate) fn fields(object: &Value) -> Value {
    let conditions = json!([{
        "type": true, "status": true, "severity": true, "reason": true, "message": true, "observedGeneration": true,
    }]);
    let shape = json!({
        "metadata": {"generation": true, "annotations": {PAUSED: true, DELETE_FOR_MOVE: true}},
        "spec": {
            "replicas": true, "paused": true, "version": true, "controlPlaneRef": true,
            "template": {"spec": {"version": true}}, "topology": {"version": true},
        },
        "status": {
            "observedGeneration": true, "phase": true, "provisioningState": true, "conditions": conditions,
            "ready": true, "initialization": true,
            "infrastructureReady": true, "controlPlaneReady": true, "bootstrapReady": true,
            "failureReason": true, "failureMessage": true,
            "version": true, "versions": true, "controlPlane": {"versions": true},
            "replicas": true, "readyReplicas": true, "availableReplicas": true,
            "updatedReplicas": true, "upToDateReplicas": true,
            "v1beta2": {"conditions": conditions},
            "deprecated": {"v1beta1": {"failureReason": true, "failureMessage": true}},
        },
    });
    keep_fields(object, shape)
}
