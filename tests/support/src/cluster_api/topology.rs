//! Makes a Cluster's parts from its class: infrastructure, control plane and MachineDeployments. It has no patches.

use serde_json::{Value, json};

use super::objects::{is_paused, items, kind, merge, name, set_cluster_name, set_owner, suffix, text};
use super::server::Result;
use super::{Controllers, status};

const OWNED: &str = "topology.cluster.x-k8s.io/owned";
const DEPLOYMENT_NAME: &str = "topology.cluster.x-k8s.io/deployment-name";
/// Stands for the random end of a part's name.
const GENERATED: &str = "x7k2p";

pub fn class_name(cluster: &Value) -> &str {
    let topology = &cluster["spec"]["topology"];
    text(topology.get("class").unwrap_or(&topology["classRef"]["name"]))
}

impl Controllers {
    pub(super) fn reconcile_class(&mut self, mut class: Value) -> Result {
        if is_paused(&Value::Null, &class) {
            return Ok(());
        }
        let spec = &class["spec"];
        let mut templates = Vec::from_iter(self.control_plane_templates(spec).into_iter().flatten());
        let workers = items(&spec["workers"]["machineDeployments"]).iter();
        templates.extend(workers.filter_map(|worker| self.worker_templates(worker)).flatten());
        for mut template in templates {
            self.server.update(&mut template, |template| set_owner(template, &class, false))?;
        }
        self.server.update(&mut class, |class| status::of_class(self.version, class))
    }

    /// Answers with the reason, if the topology is not reconciled yet.
    pub(super) fn reconcile_topology(
        &mut self,
        cluster: &mut Value,
    ) -> Result<std::result::Result<(), &'static str>> {
        let class = self.server.get("ClusterClass", class_name(cluster)).unwrap_or_default();
        let Some([infrastructure, control_plane, machine]) = self.control_plane_templates(&class["spec"])
        else {
            return Ok(Err("ReconcileFailed"));
        };
        let topology = cluster["spec"]["topology"].clone();
        let generated = format!("{}-{GENERATED}", name(cluster));
        let from = |template: &Value| {
            let kind = kind(template).trim_end_matches("Template");
            self.version.object(kind, &generated, template["spec"]["template"]["spec"].clone())
        };
        let (infrastructure, mut control_plane) = (from(&infrastructure), from(&control_plane));
        let infrastructure = self.ensure(cluster, infrastructure)?;
        let machine = self.copy_template(cluster, "control-plane", &machine)?;
        let spec = json!({"version": topology["version"], "machineTemplate": self.version.machine_template(&machine)});
        merge(&mut control_plane["spec"], &spec);
        merge(&mut control_plane["spec"], &json!({"replicas": topology["controlPlane"]["replicas"]}));
        let control_plane = self.ensure(cluster, control_plane)?;
        self.server.update(cluster, |cluster| {
            set_cluster_name(cluster, &cluster.clone());
            cluster["metadata"]["labels"][OWNED] = "".into();
            cluster["spec"]["infrastructureRef"] = self.version.reference(&infrastructure);
            cluster["spec"]["controlPlaneRef"] = self.version.reference(&control_plane);
        })?;
        self.reconcile_deployments(cluster, &class, self.is_settled(&control_plane))
    }

    fn reconcile_deployments(
        &mut self,
        cluster: &Value,
        class: &Value,
        may_upgrade: bool,
    ) -> Result<std::result::Result<(), &'static str>> {
        let topology = &cluster["spec"]["topology"];
        let wanted = items(&topology["workers"]["machineDeployments"]);
        let mut outcome = Ok(());
        for worker in wanted {
            let classes = items(&class["spec"]["workers"]["machineDeployments"]);
            let worker_class = classes.iter().find(|it| it["class"] == worker["class"]);
            let Some([bootstrap, machine]) = worker_class.and_then(|it| self.worker_templates(it)) else {
                return Ok(Err("ReconcileFailed"));
            };
            let group = text(&worker["name"]);
            let generated = format!("{}-{group}-{GENERATED}", name(cluster));
            let live = self.server.get("MachineDeployment", &generated);
            if !may_upgrade
                && live.is_some_and(|it| it["spec"]["template"]["spec"]["version"] != topology["version"])
            {
                outcome = Err(self.version.choose("MachineDeploymentsUpgradePending", "ClusterUpgrading"));
                continue;
            }
            let bootstrap = self.copy_template(cluster, group, &bootstrap)?;
            let machine = self.copy_template(cluster, group, &machine)?;
            let mut spec =
                self.version.workers(name(cluster), text(&topology["version"]), &bootstrap, &machine);
            merge(&mut spec, &json!({"replicas": worker["replicas"]}));
            let mut deployment = self.version.object("MachineDeployment", &generated, spec);
            deployment["metadata"]["labels"][DEPLOYMENT_NAME] = group.into();
            self.ensure(cluster, deployment)?;
        }
        for deployment in self.worker_groups(cluster) {
            let group = &deployment["metadata"]["labels"][DEPLOYMENT_NAME];
            if !group.is_null() && !wanted.iter().any(|worker| worker["name"] == *group) {
                self.server.delete(&deployment)?;
            }
        }
        Ok(outcome)
    }

    /// Of the infrastructure, the control plane and its machines, if all exist.
    fn control_plane_templates(&self, class: &Value) -> Option<[Value; 3]> {
        let control_plane = &class["controlPlane"];
        let machine = self.template(&control_plane["machineInfrastructure"])?;
        Some([self.template(&class["infrastructure"])?, self.template(control_plane)?, machine])
    }

    /// Of the bootstrap configuration and the machines, if both exist.
    fn worker_templates(&self, worker_class: &Value) -> Option<[Value; 2]> {
        let parts = self.version.choose(&worker_class["template"], worker_class);
        Some([self.template(&parts["bootstrap"])?, self.template(&parts["infrastructure"])?])
    }

    fn template(&self, part: &Value) -> Option<Value> {
        self.server.follow(&part[self.version.choose("ref", "templateRef")])
    }

    /// The name follows the content, so an edit of the class's template replaces machines.
    fn copy_template(&mut self, cluster: &Value, group: &str, template: &Value) -> Result<Value> {
        let name = format!("{}-{group}-{}", name(cluster), suffix(&template["spec"]));
        self.ensure(cluster, self.version.object(kind(template), &name, template["spec"].clone()))
    }

    fn ensure(&mut self, cluster: &Value, mut part: Value) -> Result<Value> {
        set_cluster_name(&mut part, cluster);
        part["metadata"]["labels"][OWNED] = "".into();
        let Some(mut live) = self.server.get(kind(&part), name(&part)) else {
            return self.server.create(&part);
        };
        self.server.update(&mut live, |live| merge(live, &part))?;
        Ok(live)
    }
}
