//! What an edit does to the machines of a control plane, or of an etcd cluster.

use serde_json::json;

use super::Reach;
use super::edits::Edit;
use crate::cluster_api::templates::KUBEADM_DEFAULTS;

const KUBEADM: &str = "spec.kubeadmConfigSpec";

/// Where each provider names its machine template.
const MACHINE_TEMPLATE: [&str; 3] =
    ["machineTemplate.infrastructureRef", "infrastructureTemplate", "infrastructureRef"];

/// The settings that Talos's, RKE2's, K3s's and etcdadm's controllers compare with each machine's.
const BOOTSTRAP_SETTINGS: [&str; 9] = [
    "controlPlaneConfig.controlplane",
    "serverConfig",
    "agentConfig",
    "files",
    "preRKE2Commands",
    "postRKE2Commands",
    "privateRegistriesConfig",
    "kthreesConfigSpec",
    "etcdadmConfigSpec",
];

const IN_PLACE: [&str; 15] = [
    "replicas",
    "paused",
    "controlPlaneEndpoint",
    "machineTemplate",
    "nodeDrainTimeout",
    "machineNaming",
    "machineNamingStrategy",
    "rollout",
    "rolloutAfter",
    "rolloutStrategy",
    "remediation",
    "remediationStrategy",
    "registrationMethod",
    "registrationAddress",
    "manifestsConfigMapReference",
];

const IGNORED_BY_KUBEADM: [&str; 8] = [
    "clusterConfiguration.dns",
    "joinConfiguration.discovery",
    "initConfiguration.apiVersion",
    "initConfiguration.kind",
    "joinConfiguration.apiVersion",
    "joinConfiguration.kind",
    "initConfiguration.timeouts.controlPlaneComponentHealthCheckSeconds",
    "joinConfiguration.timeouts.controlPlaneComponentHealthCheckSeconds",
];

/// What only one of v1beta1 and v1beta2 has.
const OF_ONE_API_VERSION: [&str; 9] = [
    "clusterConfiguration.apiVersion",
    "clusterConfiguration.kind",
    "clusterConfiguration.clusterName",
    "clusterConfiguration.kubernetesVersion",
    "clusterConfiguration.networking",
    "clusterConfiguration.apiServer.timeoutForControlPlane",
    "initConfiguration.timeouts",
    "joinConfiguration.timeouts",
    "useExperimentalRetryJoin",
];

/// `is_converted` if the object's own `apiVersion` changes too.
pub fn reach(kind: &str, edit: &Edit, is_converted: bool) -> Option<Reach> {
    let is_in = |fields: &[&str]| edit.is_under_any("spec", fields);
    if edit.is_under(KUBEADM) {
        return of_kubeadm_settings(edit, is_converted);
    }
    // By default, k0s upgrades its machines in place.
    let is_upgrade = is_in(&["version"]) && kind != "K0sControlPlane";
    if is_upgrade || is_in(&MACHINE_TEMPLATE) || is_in(&BOOTSTRAP_SETTINGS) || edit.schedules_rollout() {
        return Some(Reach::Replaces);
    }
    let may_replace = match is_in(&["rolloutBefore"]) {
        true => !edit.to.is_null(),
        false => edit.is_under("spec") && !is_in(&IN_PLACE) && kind != "KubeadmControlPlane",
    };
    may_replace.then_some(Reach::MayReplace)
}

fn of_kubeadm_settings(edit: &Edit, is_converted: bool) -> Option<Reach> {
    let is_in = |fields: &[&str]| edit.is_under_any(KUBEADM, fields);
    if is_in(&IGNORED_BY_KUBEADM) || (is_converted && is_in(&OF_ONE_API_VERSION)) || spells_out_default(edit)
    {
        return None;
    }
    // Only the first machine was made by `kubeadm init`, and only later releases ignore the endpoint.
    let is_doubtful = is_in(&["initConfiguration", "clusterConfiguration.controlPlaneEndpoint"]);
    Some(if is_doubtful { Reach::MayReplace } else { Reach::Replaces })
}

fn spells_out_default(edit: &Edit) -> bool {
    let key = edit.field.rsplit('.').next().unwrap_or_default();
    let defaults = match key {
        _ if let Some((_, default)) = KUBEADM_DEFAULTS.iter().find(|(field, _)| *field == key) => {
            vec![json!(default)]
        }
        // With no list at all, kubeadm adds the control plane's taint.
        "taints" => Vec::new(),
        _ => vec![json!([]), json!({})],
    };
    [&edit.from, &edit.to].into_iter().all(|side| side.is_null() || defaults.contains(side))
}
