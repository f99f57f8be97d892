//! Groups or clusters in one namespace of a fresh API server.

use std::fs;

use serde_json::Value;
use tempfile::TempDir;
use wherefore_test_support::{Cluster, Daemon, eventually};

use crate::manifests::{self, list, machine_set};
use crate::support::measure;
use crate::support::program::Program;

/// The server counts a listed object in one of the first two, by whether its cache could answer.
const SENT: [&str; 3] = [
    "apiserver_cache_list_returned_objects_total{",
    "apiserver_storage_list_returned_objects_total{",
    "apiserver_watch_events_total{",
];

/// The objects of the member with this number, for this image.
pub type Member = fn(usize, &str) -> Vec<Value>;

pub struct Fleet {
    server: Cluster,
    home: TempDir,
    program: Program,
    size: usize,
    member: Member,
}

impl Fleet {
    pub fn new(program: &Program, size: usize, member: Member) -> Self {
        // Unlike in the tests, etcd syncs, and the user is one whose requests are not audited.
        let (server, home) = (Cluster::start_with(&[]), measure::folder_on_disk());
        let kubeconfig = server.kubectl(&["config", "view", "--raw", "--flatten", "--output=json"]);
        fs::write(home.path().join("kubeconfig"), kubeconfig).unwrap();
        server.kubectl_stdin(&["create", "-f", "-"], &manifests::definitions());
        let established = ["wait", "--for=condition=Established", "crd", "--all"];
        eventually("the definitions are established", || server.try_kubectl(&established).is_ok());
        Self { server, home, program: program.clone(), size, member }
    }

    pub fn daemon(&self) -> Daemon {
        self.program.daemon(self.home.path())
    }

    /// Returns the time of the whole command.
    pub fn apply(&self, image: &str) -> f64 {
        let objects = (0..self.size).flat_map(|number| (self.member)(number, image));
        fs::write(self.home.path().join("fleet.json"), list(objects)).unwrap();
        let mut apply = self.program.command(self.home.path(), "apply -f fleet.json --timeout 1h");
        measure::timed(|| drop(measure::output(&mut apply)))
    }

    /// Also checks that every group has come to this image.
    pub fn add_machine_sets(&self, image: &str) {
        let (groups, templates) = (self.list("machinedeployments"), self.list("dockermachinetemplates"));
        let current =
            templates.iter().filter(|template| template["spec"]["template"]["spec"]["customImage"] == image);
        let current = Vec::from_iter(current.map(|template| &template["metadata"]["name"]));
        let has_followed = |group: &&Value| {
            current.contains(&&group["spec"]["template"]["spec"]["infrastructureRef"]["name"])
        };
        assert_eq!(groups.iter().filter(has_followed).count(), self.size, "the groups that have {image}");
        self.server
            .kubectl_stdin(&["create", "--validate=false", "-f", "-"], &list(groups.iter().map(machine_set)));
    }

    fn list(&self, kind: &str) -> Vec<Value> {
        serde_json::from_value(self.server.get(kind, "default").unwrap()["items"].take()).unwrap()
    }

    /// Cluster API's objects in the listings and watches that the work makes.
    pub fn objects_sent(&self, work: impl FnOnce()) -> f64 {
        let so_far = || -> f64 {
            (self.server.kubectl(&["get", "--raw", "/metrics"]).lines())
                .filter(|line| {
                    SENT.iter().any(|name| line.starts_with(name)) && line.contains("cluster.x-k8s.io")
                })
                .map(|line| line.rsplit_once(' ').unwrap().1.parse::<f64>().unwrap())
                .sum()
        };
        let before = so_far();
        work();
        so_far() - before
    }
}
