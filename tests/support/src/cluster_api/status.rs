//! What each controller reports. v1beta1 has v1beta2's conditions and counters too, under `status.v1beta2`.

use serde_json::{Value, json};

use super::ApiVersion::{self, V1Beta1};
use super::objects::{items, kind, merge};

const FAILURE: &str = "no capacity for a new machine";

/// Of a control plane, a deployment or a pool. A rollout stands at its first new machine, which is not ready.
#[derive(Clone, Default)]
pub struct Progress {
    pub desired: u64,
    /// Of the ready machines. None until there have been any.
    pub version: Option<Value>,
    pub is_rolling: bool,
    pub has_failed: bool,
}

impl Progress {
    fn replicas(&self) -> u64 {
        self.desired + u64::from(self.is_rolling)
    }

    fn ready(&self) -> u64 {
        if self.version.is_some() { self.desired } else { 0 }
    }

    fn up_to_date(&self) -> u64 {
        if self.is_rolling { 1 } else { self.desired }
    }

    fn is_available(&self) -> bool {
        self.version.is_some() && !self.has_failed
    }

    /// A v1beta1 condition. Only a control plane's is false during a rollout.
    fn readiness(&self, name: &str, is_control_plane: bool) -> Value {
        match self {
            Self { has_failed: true, .. } => old_condition(name, Some(("MachineCreationFailed", "Error"))),
            Self { version: None, .. } => old_condition(name, Some(("ScalingUp", "Warning"))),
            Self { is_rolling: true, .. } if is_control_plane => {
                old_condition(name, Some(("RollingUpdateInProgress", "Warning")))
            }
            _ => old_condition(name, None),
        }
    }

    fn failure(&self) -> Value {
        let (reason, message) = self.has_failed.then_some(("UpdateError", FAILURE)).unzip();
        json!({"failureReason": reason, "failureMessage": message})
    }
}

/// What a Cluster's status sums up.
#[derive(Default)]
pub struct Parts {
    pub has_infrastructure: bool,
    pub control_plane: Option<Progress>,
    pub workers: Vec<Progress>,
    /// With a topology: whether it is reconciled, or the reason why not.
    pub topology: Option<Result<(), &'static str>>,
}

impl Parts {
    pub fn is_initialized(&self) -> bool {
        self.control_plane.as_ref().is_some_and(|progress| progress.version.is_some())
    }
}

pub fn is_provisioned(infrastructure: &Value) -> bool {
    infrastructure["status"]["ready"] == true
        || infrastructure["status"]["initialization"]["provisioned"] == true
}

pub fn of_paused(version: ApiVersion, object: &mut Value) {
    set_conditions(v1beta2_status(version, object), [condition("Paused", true)]);
}

pub fn of_deleting(version: ApiVersion, object: &mut Value) {
    if kind(object) == "Cluster" {
        object["status"]["phase"] = "Deleting".into();
    }
    report(version, object, json!({}), vec![condition("Deleting", true)]);
}

pub fn of_infrastructure(version: ApiVersion, object: &mut Value) {
    report(version, object, json!({}), vec![condition("Ready", true)]);
    if version == V1Beta1 {
        object["status"]["ready"] = true.into();
        set_conditions(&mut object["status"], [old_condition("Ready", None)]);
    } else {
        object["status"]["initialization"]["provisioned"] = true.into();
    }
}

pub fn of_class(version: ApiVersion, class: &mut Value) {
    report(version, class, json!({}), vec![condition("VariablesReady", true)]);
}

pub fn of_machines(version: ApiVersion, owner: &mut Value, progress: &Progress) {
    let (replicas, ready, is_up) = (progress.replicas(), progress.ready(), progress.version.is_some());
    let counters = json!({"readyReplicas": ready, "availableReplicas": ready, "upToDateReplicas": progress.up_to_date()});
    let conditions = vec![
        condition("Available", progress.is_available()),
        condition("RollingOut", progress.is_rolling),
        condition("MachinesReady", ready == replicas),
        condition("MachinesUpToDate", !progress.is_rolling),
    ];
    report(version, owner, counters, conditions);
    let phase = match progress {
        Progress { has_failed: true, .. } => "Failed",
        Progress { version: None, .. } => "ScalingUp",
        _ => "Running",
    };
    let fields = match (kind(owner), version) {
        ("KubeadmControlPlane", V1Beta1) => json!({
            "version": progress.version, "initialized": is_up, "ready": is_up, "updatedReplicas": progress.up_to_date(),
        }),
        ("KubeadmControlPlane", _) => {
            json!({"version": progress.version, "initialization": {"controlPlaneInitialized": is_up}})
        }
        ("MachinePool", V1Beta1) => {
            json!({"phase": phase, "availableReplicas": ready, "bootstrapReady": true, "infrastructureReady": is_up})
        }
        (_, V1Beta1) => {
            json!({"phase": phase, "availableReplicas": ready, "updatedReplicas": progress.up_to_date()})
        }
        _ => json!({"phase": phase}),
    };
    let is_control_plane = kind(owner) == "KubeadmControlPlane";
    if kind(owner) != "MachineDeployment" {
        report_failure(version, owner, progress);
    }
    let status = &mut owner["status"];
    merge(status, &fields);
    status["replicas"] = replicas.into();
    if version == V1Beta1 {
        merge(status, &json!({"readyReplicas": ready, "unavailableReplicas": replicas - ready}));
        set_conditions(
            status,
            [progress.readiness("Ready", is_control_plane), progress.readiness("Available", false)],
        );
    }
}

pub fn of_cluster(version: ApiVersion, cluster: &mut Value, parts: &Parts) {
    let control_plane = parts.control_plane.clone().unwrap_or_default();
    let are_workers_available = parts.workers.iter().all(Progress::is_available);
    let are_workers_rolling = parts.workers.iter().any(|progress| progress.is_rolling);
    let mut conditions = vec![
        condition(
            "Available",
            parts.has_infrastructure && control_plane.is_available() && are_workers_available,
        ),
        condition("InfrastructureReady", parts.has_infrastructure),
        condition("ControlPlaneInitialized", parts.is_initialized()),
        condition("ControlPlaneAvailable", control_plane.is_available()),
        condition("WorkersAvailable", are_workers_available),
        condition("RollingOut", control_plane.is_rolling || are_workers_rolling),
        condition("ControlPlaneMachinesUpToDate", !control_plane.is_rolling),
        condition("WorkerMachinesUpToDate", !are_workers_rolling),
    ];
    conditions.extend(parts.topology.map(|outcome| {
        let mut reconciled = condition("TopologyReconciled", outcome.is_ok());
        reconciled["reason"] = outcome.err().unwrap_or("ReconcileSucceeded").into();
        reconciled
    }));
    let counters =
        json!({"controlPlane": sum(parts.control_plane.as_slice()), "workers": sum(&parts.workers)});
    report(version, cluster, counters, conditions);
    report_failure(version, cluster, &control_plane);

    let status = &mut cluster["status"];
    status["phase"] = match version {
        V1Beta1 if control_plane.has_failed => "Failed",
        _ if parts.has_infrastructure => "Provisioned",
        _ => "Provisioning",
    }
    .into();
    let (has_infrastructure, is_initialized) = (parts.has_infrastructure, parts.is_initialized());
    if version == V1Beta1 {
        merge(
            status,
            &json!({"infrastructureReady": has_infrastructure, "controlPlaneReady": is_initialized}),
        );
        set_conditions(
            status,
            ["Ready", "ControlPlaneReady"].map(|name| control_plane.readiness(name, true)),
        );
        let severity = |reason| (reason, if reason == "ReconcileFailed" { "Error" } else { "Info" });
        set_conditions(
            status,
            parts.topology.map(|it| old_condition("TopologyReconciled", it.err().map(severity))),
        );
    } else {
        status["initialization"] = json!({"infrastructureProvisioned": has_infrastructure, "controlPlaneInitialized": is_initialized});
    }
}

fn sum(groups: &[Progress]) -> Value {
    if groups.is_empty() {
        return Value::Null;
    }
    let total = |count: fn(&Progress) -> u64| groups.iter().map(count).sum::<u64>();
    json!({
        "desiredReplicas": total(|group| group.desired),
        "replicas": total(Progress::replicas),
        "readyReplicas": total(Progress::ready),
        "availableReplicas": total(Progress::ready),
        "upToDateReplicas": total(Progress::up_to_date),
    })
}

fn v1beta2_status(version: ApiVersion, object: &mut Value) -> &mut Value {
    if version == V1Beta1 { &mut object["status"]["v1beta2"] } else { &mut object["status"] }
}

fn report(version: ApiVersion, object: &mut Value, counters: Value, conditions: Vec<Value>) {
    let generation = object["metadata"]["generation"].clone();
    object["status"]["observedGeneration"] = generation.clone();
    let conditions = conditions.into_iter().chain([condition("Paused", false)]).map(|mut condition| {
        condition["observedGeneration"] = generation.clone();
        condition
    });
    let status = v1beta2_status(version, object);
    merge(status, &counters);
    set_conditions(status, conditions);
}

fn report_failure(version: ApiVersion, object: &mut Value, progress: &Progress) {
    let deprecated = progress.has_failed.then(|| json!({"v1beta1": progress.failure()}));
    merge(&mut object["status"], &version.choose(progress.failure(), json!({"deprecated": deprecated})));
}

fn condition(name: &str, holds: bool) -> Value {
    let (status, reason) = if holds { ("True", name.to_owned()) } else { ("False", format!("Not{name}")) };
    json!({"type": name, "status": status, "reason": reason, "message": ""})
}

/// In the shape of v1beta1: true, or false with a reason and a severity.
fn old_condition(name: &str, problem: Option<(&str, &str)>) -> Value {
    let Some((reason, severity)) = problem else { return json!({"type": name, "status": "True"}) };
    let mut condition = json!({"type": name, "status": "False", "reason": reason, "severity": severity});
    if reason == "MachineCreationFailed" {
        condition["message"] = FAILURE.into();
    }
    condition
}

/// Keeps the conditions of others, and the time of one whose status stays.
fn set_conditions(status: &mut Value, conditions: impl IntoIterator<Item = Value>) {
    let mut all = items(&status["conditions"]).to_vec();
    for mut condition in conditions {
        let position = all.iter().position(|earlier| earlier["type"] == condition["type"]);
        condition["lastTransitionTime"] = match position.map(|position| &all[position]) {
            Some(earlier) if earlier["status"] == condition["status"] => {
                earlier["lastTransitionTime"].clone()
            }
            _ => format!("{:.0}", jiff::Timestamp::now()).into(),
        };
        match position {
            Some(position) => all[position] = condition,
            None => all.push(condition),
        }
    }
    status["conditions"] = all.into();
}
