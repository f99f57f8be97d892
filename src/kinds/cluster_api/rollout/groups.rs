//! What an edit does to the machines of a MachineDeployment, a MachineSet or a pool.

use super::Reach;
use super::edits::Edit;

const MACHINE: &str = "spec.template.spec";
/// All else of a machine, such as its labels, taints and time-outs, is changed in place.
const MACHINE_FIELDS: [&str; 4] = ["version", "infrastructureRef", "bootstrap", "failureDomain"];

/// What no provider replaces a pool's machines for: its size, what its controller reports, and how it rolls.
const IN_PLACE_IN_POOLS: [&str; 20] = [
    "providerID",
    "providerIDList",
    "minSize",
    "maxSize",
    "scaling",
    "autoscaling",
    "replicas",
    "additionalTags",
    "additionalLabels",
    "labels",
    "nodeLabels",
    "kubernetesLabels",
    "taints",
    "kubernetesTaints",
    "strategy",
    "updateConfig",
    "nodeDrainGracePeriod",
    "autoRepair",
    "roleAssignmentName",
    "systemAssignedIdentityRole",
];

pub fn of_deployment(edit: &Edit) -> Option<Reach> {
    (edit.is_under_any(MACHINE, &MACHINE_FIELDS) || edit.schedules_rollout()).then_some(Reach::Replaces)
}

pub fn of_set(edit: &Edit) -> Option<Reach> {
    edit.is_under_any(MACHINE, &MACHINE_FIELDS).then_some(Reach::OnlyNewMachines)
}

pub fn of_pool(edit: &Edit) -> Option<Reach> {
    if edit.is_under_any(MACHINE, &["bootstrap.dataSecretName"]) {
        // Its controller fills this in, once the bootstrap config is ready.
        return (!edit.from.is_null()).then_some(Reach::MayReplace);
    }
    of_deployment(edit).or(edit.is_under("spec.failureDomains").then_some(Reach::MayReplace))
}

/// No contract says when a provider replaces the machines of its pool.
pub fn of_provider_pool(kind: &str, edit: &Edit) -> Option<Reach> {
    let is_in = |fields: &[&str]| edit.is_under_any("spec", fields);
    match kind {
        "AWSMachinePool" if is_in(&["awsLaunchTemplate", "additionalTags", "ignition"]) => {
            Some(Reach::Replaces)
        }
        "AWSMachinePool" => {
            is_in(&["mixedInstancesPolicy", "subnets", "availabilityZones"]).then_some(Reach::OnlyNewMachines)
        }
        "AWSManagedMachinePool" => is_in(&["awsLaunchTemplate", "amiVersion"]).then_some(Reach::Replaces),
        "AzureMachinePool" if is_in(&["template.image", "template.vmSize"]) => Some(Reach::Replaces),
        _ => (edit.is_under("spec") && !is_in(&IN_PLACE_IN_POOLS)).then_some(Reach::MayReplace),
    }
}
