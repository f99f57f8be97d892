//! Daemons whose journal is in PostgreSQL, and the fence that they need.

use std::sync::OnceLock;

use serde_json::Value;

use crate::postgres::Database;
use crate::{Cluster, Daemon, Project, eventually, in_repository};

pub const KEY: &str = "thirty-two-bytes-of-a-tests-key!";

impl Cluster {
    /// The one that the tests of standbys share.
    pub fn shared_with_fence() -> &'static Self {
        static SHARED: OnceLock<Cluster> = OnceLock::new();
        SHARED.get_or_init(|| {
            let cluster = Self::start();
            cluster.install_fence();
            cluster
        })
    }

    /// Returns when it is in force.
    pub fn install_fence(&self) {
        self.kubectl(&["apply", "-k", in_repository("deploy/standby").to_str().unwrap()]);
        let words = |line: &'static str| Vec::from_iter(line.split(' '));
        self.kubectl(&words("create configmap term-test -n wherefore-terms --from-literal=term=1"));
        self.kubectl(&words("label configmap term-test -n wherefore-terms wherefore.dev/fence=true"));
        let stale = words("create namespace stale --dry-run=server --kubeconfig=stale-kubeconfig");
        let mut kubeconfig = self.kubeconfig(&self.harness(), "stale", None);
        kubeconfig["users"][0]["user"]["as"] = "a".into();
        kubeconfig["users"][0]["user"]["as-groups"] = serde_json::json!(["system:masters"]);
        kubeconfig["users"][0]["user"]["as-user-extra"] =
            serde_json::json!({"wherefore.dev/history": ["test"], "wherefore.dev/term": ["0"]});
        std::fs::write(self.audit_log().with_file_name("stale-kubeconfig"), kubeconfig.to_string()).unwrap();
        eventually("the fence is in force", || {
            self.try_kubectl(&stale).is_err_and(|it| it.contains("a later leader"))
        });
        self.kubectl(&words("delete configmap term-test -n wherefore-terms"));
    }
}

impl Project {
    /// Another machine with the same credentials.
    pub fn twin(&self) -> Self {
        let mut twin = Self::without_cluster();
        (twin.user, twin.environment) = (self.user.clone(), self.environment.clone());
        if self.path("kubeconfig").exists() {
            twin.write("kubeconfig", &self.read("kubeconfig"));
        }
        twin
    }

    /// For `daemon`. It writes the key, unless there is one.
    pub fn journal_flags(&self, database: &Database) -> String {
        if !self.path("key").exists() {
            self.write("key", KEY);
        }
        format!("--journal {} --key-file key", database.url())
    }

    #[track_caller]
    pub fn daemon_on(&self, database: &Database, flags: &str) -> Daemon {
        self.daemon_with(&format!("{} {flags}", self.journal_flags(database)))
    }

    pub fn leadership(&self) -> Value {
        self.json("status")["leadership"].take()
    }

    #[track_caller]
    pub fn comes_to_lead(&self) {
        eventually("it leads", || self.leadership()["role"] == "leader");
    }

    /// Verifies it.
    #[track_caller]
    pub fn head(&self) -> Value {
        self.json("verify")["head"].take()
    }
}
