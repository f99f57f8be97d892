//! A daemon that serves HTTPS, and the service accounts that call it.

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::process::free_port;
use crate::tls::{Answer, CERTIFICATE, HttpsConnection, KEY, make_certificate};
use crate::{Cluster, Project};

#[derive(Clone)]
pub struct TeamServer {
    port: u16,
    pub authority: PathBuf,
}

/// A service account, with a working folder and no kubeconfig.
pub struct Member {
    pub project: Project,
    pub account: Account,
    pub token: String,
    server: TeamServer,
}

#[derive(Clone)]
pub struct Account {
    pub namespace: String,
    pub name: String,
}

impl TeamServer {
    /// Its certificate is in the daemon's project.
    pub fn of(project: &Project) -> Self {
        make_certificate(&project.path(""));
        Self { port: free_port(), authority: project.path(CERTIFICATE) }
    }

    /// For `daemon`.
    pub fn flags(&self) -> String {
        format!("--https 127.0.0.1:{} --tls-cert {CERTIFICATE} --tls-key {KEY}", self.port)
    }

    pub fn url(&self) -> String {
        format!("https://127.0.0.1:{}", self.port)
    }

    pub fn connect(&self) -> HttpsConnection {
        HttpsConnection::to_port(self.port, &self.authority)
    }

    /// With no rights yet.
    pub fn member(&self, cluster: &Cluster, namespace: &str, name: &str) -> Member {
        let account = Account::create(cluster, namespace, name);
        let token = cluster.kubectl(&["create", "token", name, "-n", namespace, "--audience", "wherefore"]);
        let mut project = Project::without_cluster().with_tools();
        project.user = account.user();
        project.environment.extend([
            ("WHEREFORE_SERVER".into(), self.url()),
            ("WHEREFORE_SERVER_CA".into(), self.authority.display().to_string()),
            ("WHEREFORE_TOKEN".into(), token.clone()),
        ]);
        Member { project, account, token: token.trim().into(), server: self.clone() }
    }
}

impl std::ops::Deref for Member {
    type Target = Project;

    fn deref(&self) -> &Project {
        &self.project
    }
}

impl Member {
    pub fn authorization(&self) -> String {
        format!("authorization: Bearer {}", self.token)
    }

    pub fn get(&self, path: &str) -> Answer {
        self.server.connect().ask(&format!("GET {path}"), &[&self.authorization()], "")
    }

    pub fn post(&self, path: &str, body: &Value) -> Answer {
        self.server.connect().ask(&format!("POST {path}"), &[&self.authorization()], &body.to_string())
    }
}

impl Account {
    pub fn create(cluster: &Cluster, namespace: &str, name: &str) -> Self {
        cluster.kubectl(&["create", "serviceaccount", name, "-n", namespace]);
        Self { namespace: namespace.into(), name: name.into() }
    }

    pub fn user(&self) -> String {
        format!("system:serviceaccount:{}:{}", self.namespace, self.name)
    }

    /// In every API group. Verbs and resources have commas between them, and a resource may end in `/NAME`. An empty
    /// namespace stands for the whole cluster. Returns the name of the binding.
    pub fn allow(&self, cluster: &Cluster, namespace: &str, verbs: &str, resources: &str) -> String {
        let rule = |resource: &str| {
            let (resource, name) =
                resource.split_once('/').map_or((resource, None), |(it, name)| (it, Some(name)));
            let verbs = Vec::from_iter(verbs.split(','));
            json!({"apiGroups": ["*"], "resources": [resource], "resourceNames": Vec::from_iter(name), "verbs": verbs})
        };
        let (kind, group) =
            (if namespace.is_empty() { "ClusterRole" } else { "Role" }, "rbac.authorization.k8s.io");
        let name = format!("test-{}", uuid::Uuid::new_v4().simple());
        let (api_version, metadata) = (format!("{group}/v1"), json!({"name": name, "namespace": namespace}));
        let rules = Vec::from_iter(resources.split(',').map(rule));
        let role = json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "rules": rules});
        let binding = json!({
            "apiVersion": api_version, "kind": format!("{kind}Binding"), "metadata": metadata,
            "roleRef": {"apiGroup": group, "kind": kind, "name": name},
            "subjects": [{"kind": "ServiceAccount", "namespace": self.namespace, "name": self.name}],
        });
        cluster.kubectl_stdin(&["create", "-f", "-"], &format!("{role}\n{binding}"));
        name
    }
}
