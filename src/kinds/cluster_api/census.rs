//! Counts a cluster's machines, from what its objects report. A number that none of them gives is `None`.

#[cfg(test)]
mod tests;

use serde_json::Value;
use wherefore_model::object::items;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Census {
    pub desired: Option<u64>,
    /// Old and surplus ones too.
    pub current: Option<u64>,
    pub ready: Option<u64>,
    pub up_to_date: Option<u64>,
}

impl Census {
    const NO_MACHINES: Self =
        Self { desired: Some(0), current: Some(0), ready: Some(0), up_to_date: Some(0) };

    /// `control_plane` is null if it has not been seen.
    pub fn of_control_plane(cluster: &Value, control_plane: &Value) -> Self {
        let (status, summary) = (&control_plane["status"], &v1beta2_status(cluster)["controlPlane"]);
        let has_replicas = !control_plane["spec"]["replicas"].is_null() || !status["replicas"].is_null();
        let is_initialized = cluster["status"]["controlPlaneReady"] == true
            || cluster["status"]["initialization"]["controlPlaneInitialized"] == true;
        // The contract lets a control plane that has no machines leave the counters out.
        if status["externalManagedControlPlane"] == true {
            Self::NO_MACHINES
        } else if has_replicas {
            Self::of_group(control_plane)
        } else if has_members(status) || (is_initialized && summary.is_object() && !has_members(summary)) {
            Self::NO_MACHINES
        } else {
            Self::summed_up_by(cluster, summary)
        }
    }

    /// `groups` are the MachineDeployments and MachinePools that have been seen, which may not be all.
    pub fn of_workers(cluster: &Value, groups: &[&Value]) -> Self {
        let summary = &v1beta2_status(cluster)["workers"];
        let seen = groups.iter().map(|group| Self::of_group(group)).reduce(Self::plus);
        if has_members(summary) {
            let mut census = Self::summed_up_by(cluster, summary);
            // The Cluster's sum passes over a group that does not say.
            census.up_to_date.take_if(|_| seen.is_some_and(|seen| seen.up_to_date.is_none()));
            return census;
        }
        let topology = &cluster["spec"]["topology"];
        let listed =
            ["/workers/machineDeployments", "/workers/machinePools"].map(|list| items(topology, list).len());
        match seen {
            _ if groups.len() < listed.iter().sum() => Self::default(),
            Some(seen) => seen,
            None if summary.is_object() => Self::NO_MACHINES,
            None => Self::default(),
        }
    }

    pub fn has_outdated_machines(&self) -> bool {
        self.up_to_date.zip(self.current).is_some_and(|(up_to_date, current)| up_to_date < current)
    }

    fn of_group(group: &Value) -> Self {
        let (status, newer) = (&group["status"], v1beta2_status(group));
        let current = status["replicas"].as_u64();
        // v1beta1 leaves out a count of zero.
        let is_v1beta1 = group["apiVersion"].as_str().is_some_and(|version| version.ends_with("/v1beta1"));
        let omitted = current.filter(|current| is_v1beta1 || *current == 0).map(|_| 0);
        let up_to_date = newer["upToDateReplicas"].as_u64().or(status["updatedReplicas"].as_u64());
        Self {
            desired: group["spec"]["replicas"].as_u64(),
            current,
            ready: newer["readyReplicas"].as_u64().or(status["readyReplicas"].as_u64()).or(omitted),
            up_to_date: up_to_date.or(current.filter(|current| *current == 0)).filter(|_| !is_behind(group)),
        }
    }

    fn summed_up_by(cluster: &Value, summary: &Value) -> Self {
        let current = summary["replicas"].as_u64();
        let count = |field: &str| summary[field].as_u64().or(current.filter(|current| *current == 0));
        Self {
            desired: summary["desiredReplicas"].as_u64(),
            current,
            ready: count("readyReplicas"),
            up_to_date: count("upToDateReplicas").filter(|_| !is_behind(cluster)),
        }
    }

    fn plus(self, other: Self) -> Self {
        let sum = |one: Option<u64>, other: Option<u64>| one?.checked_add(other?);
        Self {
            desired: sum(self.desired, other.desired),
            current: sum(self.current, other.current),
            ready: sum(self.ready, other.ready),
            up_to_date: sum(self.up_to_date, other.up_to_date),
        }
    }
}

/// v1beta1 has it beside its own.
pub(super) fn v1beta2_status(object: &Value) -> &Value {
    object["status"].get("v1beta2").unwrap_or(&object["status"])
}

/// Its status is about an earlier spec.
fn is_behind(object: &Value) -> bool {
    let generations =
        object["status"]["observedGeneration"].as_i64().zip(object["metadata"]["generation"].as_i64());
    generations.is_some_and(|(observed, generation)| observed < generation)
}

fn has_members(value: &Value) -> bool {
    value.as_object().is_some_and(|members| !members.is_empty())
}
