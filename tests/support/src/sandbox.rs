//! A project with a namespace of its own in the shared cluster, and the means to change objects there as another user.

use std::ops::Deref;

use serde_json::{Value, json};

use super::{Cluster, Project, eventually};

pub struct Sandbox {
    project: Project,
    cluster: &'static Cluster,
    namespace: &'static str,
}

impl Deref for Sandbox {
    type Target = Project;

    fn deref(&self) -> &Project {
        &self.project
    }
}

impl Sandbox {
    pub fn new(namespace: &'static str) -> Self {
        Self::on(Cluster::shared(), namespace)
    }

    pub fn on(cluster: &'static Cluster, namespace: &'static str) -> Self {
        Self { project: Project::on(cluster, namespace), cluster, namespace }
    }

    /// As a user who may do anything to these resources of the namespace, and nothing else.
    pub fn with_rights(namespace: &'static str, resources: &str) -> Self {
        let (cluster, user) = (Cluster::shared(), Cluster::shared().unprivileged());
        cluster.kubectl(&["create", "namespace", namespace]);
        let sandbox = Self { project: Project::as_user(cluster, &user, namespace), cluster, namespace };
        sandbox.kubectl(&format!("create role ours --verb * --resource {resources}"));
        sandbox.kubectl(&format!("create rolebinding ours --role ours --user {}", user.name));
        let first = resources.split(',').next().unwrap_or_default();
        let may_list = ["auth", "can-i", "list", first, "-n", namespace, "--as", &user.name];
        eventually("the role is in force", || cluster.try_kubectl(&may_list).is_ok());
        sandbox
    }

    pub fn with_tools(self) -> Self {
        Self { project: self.project.with_tools(), ..self }
    }

    /// Arguments are split at spaces.
    #[track_caller]
    pub fn kubectl(&self, arguments: &str) {
        self.kubectl_stdin(arguments, "");
    }

    #[track_caller]
    pub fn kubectl_stdin(&self, arguments: &str, input: &str) {
        let arguments: Vec<_> = arguments.split_whitespace().chain(["-n", self.namespace]).collect();
        self.cluster.kubectl_stdin(&arguments, input);
    }

    /// A merge patch by the field manager `kubectl-patch`.
    #[track_caller]
    pub fn patch(&self, resource: &str, patch: Value) {
        self.kubectl(&format!("patch {resource} --type=merge -p {patch}"));
    }

    #[track_caller]
    pub fn recolour(&self, config_map: &str, colour: &str) {
        self.patch(config_map, json!({"data": {"colour": colour}}));
    }

    /// Reports, as its controller would, that a Deployment of two replicas has rolled out this generation.
    pub fn roll_out(&self, deployment: &str, generation: u32) {
        let status = json!({"status": {
            "observedGeneration": generation,
            "replicas": 2, "updatedReplicas": 2, "readyReplicas": 2, "availableReplicas": 2,
            "conditions": [
                {"type": "Available", "status": "True"},
                {"type": "Progressing", "status": "True", "reason": "NewReplicaSetAvailable"},
            ],
        }});
        self.patch(&format!("{deployment} --subresource=status"), status);
    }

    /// Null if the object does not exist.
    pub fn live(&self, resource: &str) -> Value {
        self.cluster.get(resource, self.namespace).unwrap_or_default()
    }

    pub fn uid(&self, resource: &str) -> Value {
        self.live(resource)["metadata"]["uid"].clone()
    }

    pub fn replicas(&self, resource: &str) -> Value {
        self.live(resource)["spec"]["replicas"].clone()
    }

    pub fn deletions(&self) -> Vec<String> {
        self.writes().into_iter().filter(|write| write.starts_with("delete")).collect()
    }

    pub fn exists(&self, resource: &str) -> bool {
        !self.live(resource).is_null()
    }

    pub fn colour(&self, config_map: &str) -> Value {
        self.live(config_map)["data"]["colour"].clone()
    }

    #[track_caller]
    pub fn turns(&self, config_map: &str, colour: &str) {
        eventually(&format!("{config_map} is {colour}"), || self.colour(config_map) == colour);
    }

    /// What the program has tried to change in the cluster.
    pub fn writes(&self) -> Vec<String> {
        self.cluster.writes(&self.user)
    }
}
