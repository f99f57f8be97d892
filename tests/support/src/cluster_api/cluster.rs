//! The controllers of a Cluster and of its infrastructure.

use serde_json::{Value, json};

use super::Controllers;
use super::objects::{add_finalizer, is_deleting, is_paused, name, set_cluster_name, set_owner, text};
use super::server::Result;
use super::status::{self, Parts};

impl Controllers {
    pub(super) fn reconcile_cluster(&mut self, mut cluster: Value) -> Result {
        self.server.update(&mut cluster, add_finalizer)?;
        let is_active = !self.report_pause(&cluster.clone(), &mut cluster)?;
        let mut parts = Parts::default();
        if is_active && is_deleting(&cluster) {
            self.delete_next_parts(&mut cluster)?;
        } else if is_active && !cluster["spec"]["topology"].is_null() {
            parts.topology = Some(self.reconcile_topology(&mut cluster)?);
        }

        // The paused annotation of a Cluster does not reach its parts.
        if let Some(mut infrastructure) = self.server.follow(&cluster["spec"]["infrastructureRef"]) {
            self.reconcile_infrastructure(&cluster, &mut infrastructure)?;
            parts.has_infrastructure = status::is_provisioned(&infrastructure);
            if is_active && parts.has_infrastructure {
                let endpoint = &infrastructure["spec"]["controlPlaneEndpoint"];
                self.server.update(&mut cluster, |cluster| default_endpoint(cluster, endpoint))?;
            }
        }
        if let Some(control_plane) = self.server.follow(&cluster["spec"]["controlPlaneRef"]) {
            parts.control_plane =
                self.reconcile_machines(&cluster, control_plane, parts.has_infrastructure)?;
        }
        for group in self.worker_groups(&cluster) {
            let progress = self.reconcile_machines(&cluster, group, parts.is_initialized())?;
            parts.workers.extend(progress);
        }
        if is_active && !is_deleting(&cluster) {
            self.server.update(&mut cluster, |cluster| status::of_cluster(self.version, cluster, &parts))?;
        }
        Ok(())
    }

    pub(super) fn worker_groups(&self, cluster: &Value) -> Vec<Value> {
        let groups = ["MachineDeployment", "MachinePool"].into_iter().flat_map(|kind| self.server.all(kind));
        groups.filter(|group| group["spec"]["clusterName"] == name(cluster)).collect()
    }

    /// Whether the object is paused, which is then all that its controller says of it.
    pub(super) fn report_pause(&mut self, cluster: &Value, object: &mut Value) -> Result<bool> {
        let is_paused = is_paused(cluster, object);
        if is_paused {
            self.server.update(object, |object| status::of_paused(self.version, object))?;
        }
        Ok(is_paused)
    }

    fn reconcile_infrastructure(&mut self, cluster: &Value, infrastructure: &mut Value) -> Result {
        if self.report_pause(cluster, infrastructure)? {
            return Ok(());
        }
        self.server.update(infrastructure, |infrastructure| {
            set_owner(infrastructure, cluster, true);
            set_cluster_name(infrastructure, cluster);
            add_finalizer(infrastructure);
        })?;
        let secret = text(&infrastructure["spec"]["identityRef"]["name"]);
        if !secret.is_empty() && self.server.get("Secret", secret).is_none() {
            return Ok(());
        }
        if is_deleting(infrastructure) {
            return self.finish_deletion(cluster, infrastructure);
        }
        let endpoint = json!({"host": format!("{}.invalid", name(cluster)), "port": 6443});
        self.server.update(infrastructure, |infrastructure| default_endpoint(infrastructure, &endpoint))?;
        self.server
            .update(infrastructure, |infrastructure| status::of_infrastructure(self.version, infrastructure))
    }
}

fn default_endpoint(object: &mut Value, endpoint: &Value) {
    if text(&object["spec"]["controlPlaneEndpoint"]["host"]).is_empty() {
        object["spec"]["controlPlaneEndpoint"] = endpoint.clone();
    }
}
