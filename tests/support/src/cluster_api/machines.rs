//! The controllers of what has machines: a control plane, a MachineDeployment with its MachineSets, and a MachinePool.

use serde_json::{Value, json};

use super::Controllers;
use super::objects::{
    add_finalizer, is_deleting, kind, merge, name, remove_finalizer, set_cluster_name, set_owner, suffix,
    text, uid,
};
use super::server::Result;
use super::status::{self, Progress};

const DEPLOYMENT_NAME: &str = "cluster.x-k8s.io/deployment-name";
const AUTOSCALER_MINIMUM: &str = "cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size";

#[derive(Clone, Default)]
pub struct Machines {
    /// What the ready ones were made from.
    revision: Option<Value>,
    is_rolling: bool,
    progress: Progress,
}

impl Controllers {
    /// `can_start` says whether what the first machines stand on is there.
    pub(super) fn reconcile_machines(
        &mut self,
        cluster: &Value,
        mut owner: Value,
        can_start: bool,
    ) -> Result<Option<Progress>> {
        if !self.report_pause(cluster, &mut owner)? {
            if is_deleting(&owner) {
                self.delete_machines(cluster, &mut owner)?;
                return Ok(None);
            }
            let has_templates = self.adopt(cluster, &mut owner)?;
            let progress = self.advance(cluster, &owner, can_start && has_templates);
            if kind(&owner) == "MachineDeployment" {
                self.sync_machine_sets(cluster, &owner, &progress)?;
            }
            self.server.update(&mut owner, |owner| status::of_machines(self.version, owner, &progress))?;
        }
        Ok(self.machines.get(uid(&owner)).map(|machines| machines.progress.clone()))
    }

    /// Whether all of its machines are ready, and made from its spec.
    pub(super) fn is_settled(&self, owner: &Value) -> bool {
        self.machines.get(uid(owner)).is_some_and(|machines| machines.revision == Some(revision(owner)))
    }

    /// Says whether all that it refers to exists.
    fn adopt(&mut self, cluster: &Value, owner: &mut Value) -> Result<bool> {
        self.server.update(owner, |owner| {
            let is_control_plane = kind(owner) == "KubeadmControlPlane";
            set_owner(owner, cluster, is_control_plane);
            set_cluster_name(owner, cluster);
            add_finalizer(owner);
            // It stands for the webhook's default.
            if owner["spec"]["replicas"].is_null() {
                let minimum =
                    text(&owner["metadata"]["annotations"][AUTOSCALER_MINIMUM]).parse().unwrap_or(1);
                owner["spec"]["replicas"] = minimum.into();
            }
        })?;
        let mut has_all = true;
        for reference in references(owner).into_iter().filter(|reference| !reference.is_null()) {
            let Some(mut referred) = self.server.follow(reference) else {
                has_all = false;
                continue;
            };
            self.server.update(&mut referred, |referred| {
                if kind(owner) == "MachinePool" {
                    set_owner(referred, owner, true);
                    set_cluster_name(referred, cluster);
                } else {
                    set_owner(referred, cluster, false);
                }
            })?;
            if kind(&referred) == "DockerMachinePool" {
                self.server.update(&mut referred, |pool| status::of_infrastructure(self.version, pool))?;
            }
        }
        Ok(has_all)
    }

    /// Takes one step, so that the beginning of a rollout is reported before its end.
    fn advance(&mut self, cluster: &Value, owner: &Value, can_start: bool) -> Progress {
        let mut machines = self.machines.remove(uid(owner)).unwrap_or_default();
        let wanted = Some(revision(owner));
        let is_failing = self.steering.failing.contains(name(cluster));
        let can_finish = can_start && !is_failing && !self.steering.rollouts_held.contains(name(cluster));
        if machines.is_rolling && (can_finish || machines.revision == wanted) {
            self.record_rollout(cluster, owner, true);
            (machines.revision, machines.is_rolling) = (wanted, false);
        } else if machines.revision.is_none() {
            machines.revision = wanted.filter(|_| can_finish);
        } else if machines.revision != wanted && !machines.is_rolling && owner["spec"]["paused"] != true {
            self.record_rollout(cluster, owner, false);
            machines.is_rolling = true;
        }
        let progress = Progress {
            desired: owner["spec"]["replicas"].as_u64().unwrap_or_default(),
            version: machines.revision.as_ref().map(|revision| revision["version"].clone()),
            is_rolling: machines.is_rolling,
            has_failed: is_failing && (machines.is_rolling || machines.revision.is_none()),
        };
        machines.progress = progress.clone();
        self.machines.insert(uid(owner).into(), machines);
        progress
    }

    fn sync_machine_sets(&mut self, cluster: &Value, deployment: &Value, progress: &Progress) -> Result {
        if deployment["spec"]["paused"] == true {
            return Ok(());
        }
        let name_for = |revision: &Value| format!("{}-{}", name(deployment), suffix(revision));
        let newest = name_for(&revision(deployment));
        let running = self.machines[uid(deployment)].revision.as_ref().map(name_for);
        if self.server.get("MachineSet", &newest).is_none() {
            let spec = json!({"clusterName": name(cluster), "template": deployment["spec"]["template"]});
            let mut set = self.version.object("MachineSet", &newest, spec);
            set["metadata"]["labels"][DEPLOYMENT_NAME] = name(deployment).into();
            set_cluster_name(&mut set, cluster);
            set_owner(&mut set, deployment, true);
            add_finalizer(&mut set);
            self.server.create(&set)?;
        }
        let mut sets = self.server.owned_by(deployment);
        sets.sort_by_key(|set| text(&set["metadata"]["resourceVersion"]).parse::<u64>().ok());
        // v1beta1 keeps one empty set as history.
        let mut history = self.version.choose(1, 0);
        for mut set in sets.into_iter().rev() {
            let (replicas, ready) = if is_deleting(&set) {
                self.server.update(&mut set, remove_finalizer)?;
                continue;
            } else if running.as_deref() == Some(name(&set)) {
                (progress.desired, progress.desired)
            } else if name(&set) == newest {
                (if progress.is_rolling { 1 } else { progress.desired }, 0)
            } else if history > 0 {
                history -= 1;
                (0, 0)
            } else {
                self.server.delete(&set)?;
                continue;
            };
            self.server.update(&mut set, |set| set["spec"]["replicas"] = replicas.into())?;
            let status = json!({"replicas": replicas, "readyReplicas": ready, "availableReplicas": ready});
            self.server.update(&mut set, |set| merge(&mut set["status"], &status))?;
        }
        Ok(())
    }

    fn delete_machines(&mut self, cluster: &Value, owner: &mut Value) -> Result {
        self.server.update(owner, |owner| status::of_deleting(self.version, owner))?;
        let sets: Vec<_> =
            self.server.owned_by(owner).into_iter().filter(|it| kind(it) == "MachineSet").collect();
        if sets.is_empty() {
            return self.finish_deletion(cluster, owner);
        }
        for mut set in sets {
            if is_deleting(&set) {
                self.finish_deletion(cluster, &mut set)?;
            } else {
                self.server.delete(&set)?;
            }
        }
        Ok(())
    }
}

/// To the infrastructure, and to the bootstrap configuration. Either may be null.
fn references(owner: &Value) -> [&Value; 2] {
    let spec = &owner["spec"];
    let machine = [&spec["template"]["spec"], &spec["machineTemplate"]["spec"], &spec["machineTemplate"]]
        .into_iter()
        .find(|machine| machine.is_object())
        .unwrap_or(&Value::Null);
    [&machine["infrastructureRef"], &machine["bootstrap"]["configRef"]]
}

/// All that replaces machines when it changes.
fn revision(owner: &Value) -> Value {
    let spec = &owner["spec"];
    json!({
        "version": spec.get("version").unwrap_or(&spec["template"]["spec"]["version"]),
        "templates": references(owner).map(|reference| [&reference["kind"], &reference["name"]]),
        "failureDomain": spec["template"]["spec"]["failureDomain"],
        "kubeadm": spec["kubeadmConfigSpec"],
        "after": [spec["rolloutAfter"], spec["rollout"]["after"]],
    })
}
