//! Following git: real git, Kustomize, Helm and sops, against a real API server.

mod bad_commits;
mod charts;
mod confinement;
mod encrypted;
mod following;
mod generated;
mod pull_requests;
mod remotes;
mod tracing;

use std::ops::Deref;

use crate::support::manifests::config_map;
use crate::support::{Cluster, Repository, Run, Sandbox};

/// A namespace, and a repository for the source `app`.
struct Followed {
    sandbox: Sandbox,
    repo: Repository,
}

impl Deref for Followed {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

impl Followed {
    fn new(namespace: &'static str) -> Self {
        Self::on(Cluster::shared(), namespace)
    }

    fn on(cluster: &'static Cluster, namespace: &'static str) -> Self {
        let sandbox = Sandbox::on(cluster, namespace).with_tools();
        Self { repo: Repository::init(sandbox.path("repo")), sandbox }
    }

    /// The ConfigMap `paint` is red, in the plain file `app/paint.yaml`. That is committed, and not followed yet.
    fn painted(namespace: &'static str) -> Self {
        let followed = Self::new(namespace);
        followed.repo.write("app/paint.yaml", &config_map("paint", "red")).commit("Begin");
        followed
    }

    /// A chart in `app`, which is not committed.
    fn write_chart(&self, values: &str, template: &str) {
        self.repo.write("app/Chart.yaml", &chart_yaml("app"));
        self.repo.write("app/values.yaml", values).write("app/templates/all.yaml", template);
    }

    #[track_caller]
    fn add(&self, flags: &str) {
        self.ok(&format!("source add app --git {} --path app {flags}", self.repo.path().display()));
    }

    /// Commits, adds the source, and syncs it.
    #[track_caller]
    fn follow(&self, flags: &str) -> Run {
        self.add(&format!("--branch main {flags}"));
        self.push("Follow").exits(0)
    }

    fn sync(&self, flags: &str) -> Run {
        self.run(&format!("source sync app {flags}"))
    }

    /// Commits, and syncs.
    fn push(&self, subject: &str) -> Run {
        self.repo.commit(subject);
        self.sync("")
    }

    fn data(&self, config_map: &str) -> serde_json::Value {
        self.live(&format!("cm/{config_map}"))["data"].take()
    }
}

fn chart_yaml(name: &str) -> String {
    format!("apiVersion: v2\nname: {name}\nversion: 1.0.0\n")
}

/// The ConfigMap `paint`, whose colour is this template's output.
fn paint(template: &str) -> String {
    config_map("paint", &format!("\"{template}\""))
}
