//! The order of an upgrade, and the versions that Kubernetes' skew policy allows side by side.

use std::cmp::Ordering;
use std::fmt;

use serde_json::Value;
use wherefore_model::object::{self, items, text};
use wherefore_model::{FieldPath, ResourceId};

pub use super::machines::is_provider_pool;
use super::parts::{is_cluster, is_control_plane};
use crate::composer::CLUSTER;

/// How many minor versions a kubelet may be older than its API server. Before 1.25 it was one less.
const KUBELET_SKEW: u64 = 3;
const FIRST_WITH_THAT_SKEW: u64 = 25;

/// The fields of a group whose change goes to its machines.
const MACHINE_FIELDS: [&str; 3] = ["spec.template", "spec.rolloutAfter", "spec.rollout.after"];

/// A Kubernetes version as providers write it: `v1.32.1`, `1.32`, `v1.32.1-eks-5d632ec` or `v1.32.1+rke2r1`.
#[derive(Clone, Debug, PartialEq)]
pub struct KubernetesVersion {
    major: u64,
    minor: u64,
    patch: Option<u64>,
    text: String,
}

impl KubernetesVersion {
    pub fn parse(text: &str) -> Option<Self> {
        let numbers = text.trim_start_matches('v').split(['-', '+']).next()?;
        let mut numbers = numbers.split('.').map(str::parse);
        let (major, minor) = (numbers.next()?.ok()?, numbers.next()?.ok()?);
        let patch = numbers.next().transpose().ok()?;
        // EKS chooses the patch itself.
        Some(Self { major, minor, patch: patch.filter(|_| !text.contains("-eks")), text: text.into() })
    }

    /// One without a patch number is level with every patch of its minor version.
    pub(super) fn compare(&self, other: &Self) -> Ordering {
        let by_patch = self.patch.zip(other.patch).map_or(Ordering::Equal, |(own, other)| own.cmp(&other));
        self.release().cmp(&other.release()).then(by_patch)
    }

    fn release(&self) -> (u64, u64) {
        (self.major, self.minor)
    }

    fn is_more_than(&self, minor_versions: u64, above: &Self) -> bool {
        self.release() > (above.major, above.minor.saturating_add(minor_versions))
    }

    fn build(&self) -> Option<&str> {
        Some(self.text.split_once('+')?.1)
    }

    /// Whether a control plane that reports this version, and is asked for `wanted`, has got there.
    pub fn has_reached(&self, wanted: &Self) -> bool {
        match self.compare(wanted) {
            Ordering::Equal => self.build().zip(wanted.build()).is_none_or(|(own, wanted)| own == wanted),
            order => order == Ordering::Greater,
        }
    }

    fn is_too_old_for(&self, control_plane: &Self) -> bool {
        let skew = if self.minor < FIRST_WITH_THAT_SKEW { KUBELET_SKEW - 1 } else { KUBELET_SKEW };
        control_plane.is_more_than(skew, self)
    }
}

impl fmt::Display for KubernetesVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// Whether it is a group of workers, or a single machine.
pub fn has_kubelets(id: &ResourceId) -> bool {
    id.group == CLUSTER.0
        && matches!(id.kind.as_str(), "MachineDeployment" | "MachineSet" | "MachinePool" | "Machine")
}

/// Whether it says which version a control plane is to have. A Cluster does in its topology.
pub fn sets_control_plane_version(id: &ResourceId) -> bool {
    is_cluster(id) || is_control_plane(id)
}

/// The version that the object asks for.
pub fn version(id: &ResourceId, object: &Value) -> Option<KubernetesVersion> {
    KubernetesVersion::parse(text(
        object,
        match id.kind.as_str() {
            _ if is_cluster(id) => "/spec/topology/version",
            "MachineDeployment" | "MachineSet" | "MachinePool" => "/spec/template/spec/version",
            _ => "/spec/version",
        },
    ))
}

/// The oldest version that a control plane says it runs, or its Cluster says of it.
pub fn reported_version(control_plane: &Value) -> Option<KubernetesVersion> {
    let mut lists = ["/status/versions", "/status/controlPlane/versions"].into_iter();
    let oldest =
        lists.find_map(|list| items(control_plane, list).first()).unwrap_or(&control_plane["status"]);
    KubernetesVersion::parse(text(oldest, "/version"))
}

pub fn newest_reported_version(control_plane: &Value) -> Option<KubernetesVersion> {
    KubernetesVersion::parse(text(items(control_plane, "/status/versions").last()?, "/version"))
}

/// Whether its status says outright that some of its machines are still to be replaced.
pub fn is_rolling_out(id: &ResourceId, live: &Value) -> bool {
    let status = &live["status"];
    let updated = status["upToDateReplicas"].as_i64().or(status["updatedReplicas"].as_i64());
    let lists = ["/status/conditions", "/status/v1beta2/conditions"].map(|list| items(live, list));
    (has_kubelets(id) || sets_control_plane_version(id))
        && (updated.is_some_and(|updated| Some(updated) < status["replicas"].as_i64())
            || lists.concat().iter().any(|found| found["type"] == "RollingOut" && found["status"] == "True"))
}

/// The version of a topology that is up, for when its control plane can't be asked.
pub fn version_of_running_topology(id: &ResourceId, cluster: &Value) -> Option<KubernetesVersion> {
    let status = &cluster["status"];
    let is_up =
        status["controlPlaneReady"] == true || status["initialization"]["controlPlaneInitialized"] == true;
    version(id, cluster).filter(|_| is_cluster(id) && is_up)
}

/// A control plane's versions, as far as they are known.
pub struct ControlPlaneVersions {
    pub wanted: Option<KubernetesVersion>,
    pub reported: Option<KubernetesVersion>,
}

impl ControlPlaneVersions {
    /// Why a group can't have this version, now or once the control plane has got where it is going.
    pub fn skew_of_group(&self, group: &KubernetesVersion) -> Option<String> {
        let known = [&self.wanted, &self.reported].into_iter().flatten();
        let newest = known.max_by_key(|version| version.release())?;
        if group.release() > newest.release() {
            return Some(format!("{group} is newer than its control plane's {newest}"));
        }
        let running = self.reported.as_ref().unwrap_or(newest);
        group
            .is_too_old_for(running)
            .then(|| format!("{group} is too far behind its control plane's {running}"))
    }

    /// Whether the control plane has yet to reach a group's version, or the nearest to it that it is asked for.
    pub fn is_behind(&self, group: &KubernetesVersion) -> bool {
        let Some((wanted, reported)) = self.wanted.as_ref().zip(self.reported.as_ref()) else { return false };
        match group.compare(wanted) {
            Ordering::Less => reported.compare(group) == Ordering::Less,
            _ => !reported.has_reached(wanted),
        }
    }

    /// Why the control plane can't go to the wanted version. In the middle of an upgrade it may list a `newest` too.
    pub fn skew_of_step(&self, newest: Option<&KubernetesVersion>) -> Option<String> {
        let (wanted, reported) = self.wanted.as_ref().zip(self.reported.as_ref())?;
        let newest = newest.unwrap_or(reported);
        if wanted.release() < newest.release() {
            return Some(format!("{wanted} would take the control plane back from {newest}"));
        }
        wanted
            .is_more_than(1, reported)
            .then(|| format!("{wanted} would skip a minor version: the control plane runs {reported}"))
    }

    /// Whether it is asked for a version that it does not report yet.
    pub fn is_upgrading(&self) -> bool {
        self.wanted.as_ref().is_some_and(|wanted| self.is_behind(wanted))
    }

    /// Why the wanted version would leave this group outside the policy.
    pub fn skew_beside(&self, group: &ResourceId, version: &KubernetesVersion) -> Option<String> {
        let wanted = self.wanted.as_ref()?;
        if version.release() > wanted.release() {
            return Some(format!("{wanted} is older than the {version} of {group}"));
        }
        version
            .is_too_old_for(wanted)
            .then(|| format!("{wanted} would leave {group} too far behind, at {version}"))
    }
}

/// Whether a group can be scaled while a change to its machines waits.
pub fn can_scale_apart(id: &ResourceId) -> bool {
    has_kubelets(id) && id.kind != "Machine"
}

pub fn is_machine_field(path: &FieldPath) -> bool {
    MACHINE_FIELDS.iter().any(|field| path.0.starts_with(&FieldPath::literal(field).0))
}

/// The group, with its machines as `other` has them.
pub fn with_machines_of(group: &Value, other: &Value) -> Value {
    let mut group = group.clone();
    for field in ["template", "rolloutAfter"] {
        object::remove(&mut group, "/spec", field);
        if let Some(value) = other["spec"].get(field) {
            group["spec"][field] = value.clone();
        }
    }
    object::remove(&mut group, "/spec/rollout", "after");
    if let Some(after) = other["spec"]["rollout"].get("after") {
        group["spec"]["rollout"]["after"] = after.clone();
    } else if group["spec"]["rollout"].as_object().is_some_and(|rollout| rollout.is_empty()) {
        object::remove(&mut group, "/spec", "rollout");
    }
    group
}
