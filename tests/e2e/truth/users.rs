//! Three users at work at once, in rounds. In a round each changes a workload of their own, relabels another's, and
//! edits objects that all share. A round ends when the controllers are done, so each of their writes has a known root.

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::support::{Cluster, Project, eventually};

pub const NAMESPACE: &str = "truth";
/// The label that causes nothing.
pub const DECOY: &str = "decoy";
const SHARED: [&str; 3] = ["configmap/shared", "secret/shared", "widget/shared"];
/// Each is the start of its objects' names.
const WORKLOADS: [&str; 9] = ["web", "api", "cart", "ours", "db", "agent", "report", "scaled", "preview"];

pub struct Round {
    pub began: Timestamp,
    /// Each workload that was changed, with a user who changed it.
    pub changed: Vec<(&'static str, String)>,
}

pub struct Users<'a> {
    cluster: &'a Cluster,
    pub projects: [Arc<Project>; 3],
    random: fastrand::Rng,
}

fn workload(kind: &str, name: &str, image: &str, replicas: u8) -> Value {
    let labels = json!({"app": name});
    let pod = json!({"containers": [{"name": "app", "image": image}]});
    let mut spec = json!({"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}});
    if kind != "DaemonSet" {
        spec["replicas"] = replicas.into();
    }
    json!({"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": name}, "spec": spec})
}

fn cron_job(name: &str, schedule: &str) -> Value {
    let pod = json!({"restartPolicy": "Never", "containers": [{"name": "app", "image": "app:0"}]});
    let spec = json!({"schedule": schedule, "successfulJobsHistoryLimit": 1000, "jobTemplate": {"spec": {"template": {"spec": pod}}}});
    json!({"apiVersion": "batch/v1", "kind": "CronJob", "metadata": {"name": name}, "spec": spec})
}

fn kubectl(project: &Project, arguments: &str) -> String {
    project.tool("kubectl", "kubeconfig", arguments)
}

fn create(project: &Project, namespace: &str, objects: &[Value]) {
    project.write("objects.json", &json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string());
    kubectl(project, &format!("create -n {namespace} -f objects.json"));
}

impl<'a> Users<'a> {
    pub fn new(cluster: &'a Cluster, seed: u64) -> Self {
        let projects = [(); 3].map(|()| Arc::new(Project::on(cluster, NAMESPACE)));
        let schema =
            json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
        let definition = json!({
            "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": "widgets.example.com"},
            "spec": {
                "group": "example.com", "scope": "Namespaced", "names": {"kind": "Widget", "plural": "widgets"},
                "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
            },
        });
        create(&projects[0], NAMESPACE, &[definition]);
        cluster.kubectl(&["wait", "crd/widgets.example.com", "--for=condition=Established"]);
        for project in &projects {
            project.write("chart/Chart.yaml", "{apiVersion: v2, name: cart, version: 1.0.0}");
            project.write(
                "chart/templates/cart.yaml",
                &workload("Deployment", "cart", "app:{{ .Values.tag }}", 2).to_string(),
            );
        }
        Self { cluster, projects, random: fastrand::Rng::with_seed(seed) }
    }

    /// The user whose write comes last.
    pub fn marker(&self) -> String {
        self.projects[1].user.clone()
    }

    pub fn work(&mut self, count: u64) -> Vec<Round> {
        let [first, second, _] = self.projects.clone();
        kubectl(&first, "create configmap marker");
        self.projects.iter().for_each(|project| project.comes_to_say("why cm/marker", "marker"));
        let mut rounds = vec![self.begin()];
        rounds.extend((1..=count).map(|number| self.round(number)));
        kubectl(&second, "label configmap marker written=last");
        rounds
    }

    fn begin(&self) -> Round {
        let (began, first) = (Timestamp::now(), &self.projects[0]);
        let named = |api_version, kind| json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": "shared"}});
        let target = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "scaled"});
        let objects = [
            named("v1", "ConfigMap"),
            named("v1", "Secret"),
            named("example.com/v1", "Widget"),
            workload("Deployment", "web", "app:0", 2),
            workload("Deployment", "api", "app:0", 3),
            workload("Deployment", "scaled", "app:0", 2),
            workload("StatefulSet", "db", "app:0", 2),
            workload("DaemonSet", "agent", "app:0", 0),
            cron_job("report", "0 0 29 2 *"),
            cron_job("tick", "* * * * *"),
            json!({
                "apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler", "metadata": {"name": "scaled"},
                "spec": {"scaleTargetRef": target, "minReplicas": 2, "maxReplicas": 2},
            }),
        ];
        create(first, NAMESPACE, &objects);
        first.tool("helm", "kubeconfig", "install cart ./chart --set tag=0");
        self.settle();
        Round { began, changed: WORKLOADS.map(|name| (name, first.user.clone())).into() }
    }

    fn round(&mut self, number: u64) -> Round {
        // In turn, so that a short run has them all.
        let mut chosen = [0, 1, 2].map(|at| WORKLOADS[(number as usize + 3 * at) % WORKLOADS.len()]);
        self.random.shuffle(&mut chosen);
        let began = Timestamp::now();
        let randoms = [(); 3].map(|()| self.random.fork());
        thread::scope(|scope| {
            for (at, mut random) in randoms.into_iter().enumerate() {
                let project = &self.projects[at];
                scope.spawn(move || {
                    let mut tasks = [0, 1, 2, 3];
                    random.shuffle(&mut tasks);
                    for task in tasks {
                        match task {
                            0 => change(project, chosen[at], number, &mut random),
                            1 => relabel(project, chosen[(at + 1) % 3], number),
                            _ => edit_shared(project, &mut random),
                        }
                    }
                });
            }
        });
        self.settle();
        Round {
            began,
            changed: Vec::from_iter(chosen.into_iter().zip(self.projects.iter().map(|it| it.user.clone()))),
        }
    }

    fn settle(&self) {
        let mut last = None;
        eventually("the controllers are done", || {
            thread::sleep(Duration::from_millis(300));
            let list =
                self.cluster.kubectl(&["get", "deploy,sts,ds,pods,jobs,namespaces,hpa", "-A", "-o", "json"]);
            let mut objects: Vec<Value> =
                serde_json::from_value(list.parse::<Value>().unwrap()["items"].take()).unwrap();
            let autoscaler = objects.pop().unwrap();
            let is_done = |object: &Value| {
                let (metadata, status, wanted) =
                    (&object["metadata"], &object["status"], &object["spec"]["replicas"]);
                let has_pods = || {
                    ["replicas", "updatedReplicas", "readyReplicas"]
                        .iter()
                        .all(|count| status[count] == *wanted)
                };
                metadata["deletionTimestamp"].is_null()
                    && match object["kind"].as_str().unwrap() {
                        "Deployment"
                            if metadata["name"] == "scaled"
                                && *wanted != autoscaler["spec"]["minReplicas"] =>
                        {
                            false
                        }
                        "Deployment" | "StatefulSet" => {
                            status["observedGeneration"] == metadata["generation"] && has_pods()
                        }
                        "DaemonSet" => {
                            status["observedGeneration"] == metadata["generation"]
                                && status["numberReady"] == 1
                        }
                        "Job" => status["succeeded"] == 1,
                        _ => true,
                    }
            };
            objects.iter().all(is_done) && last.replace(objects.clone()) == Some(objects)
        });
    }
}

fn change(project: &Project, name: &str, round: u64, random: &mut fastrand::Rng) {
    let run = |arguments: String| drop(kubectl(project, &arguments));
    let pod =
        || kubectl(project, &format!("get pods -l app={name} -o name")).lines().next().unwrap().to_owned();
    let (image, size) = (format!("app:{round}"), random.u8(1..=4));
    let kind = match name {
        "db" => "statefulset",
        "agent" => "daemonset",
        _ => "deployment",
    };
    match (name, random.u8(..7)) {
        ("cart", _) => {
            drop(project.tool("helm", "kubeconfig", &format!("upgrade cart ./chart --set tag={round}")))
        }
        ("ours", _) => {
            let own = workload("Deployment", &format!("ours-{}", project.user), &image, size);
            project.apply(&[own.to_string()], "").exits(0);
        }
        ("report", _) => run(format!("create job report-{round} --from cronjob/report")),
        ("scaled", _) => run(format!(
            "patch hpa scaled -p {}",
            json!({"spec": {"minReplicas": size, "maxReplicas": size}})
        )),
        ("preview", _) if kubectl(project, "get namespaces -o name").contains(name) => {
            run("delete namespace preview".into())
        }
        ("preview", _) => {
            run("create namespace preview".into());
            create(project, name, &[workload("Deployment", name, &image, size)]);
        }
        (_, 0) => run(format!("delete {}", pod())),
        (_, 1) => run(format!("rollout restart {kind}/{name}")),
        (_, 2) if name != "agent" => run(format!("scale {kind}/{name} --replicas {size}")),
        ("web" | "api", 3) => {
            run(format!("drain stand-in --pod-selector app={name} --skip-wait-for-delete-timeout 1"));
            run("uncordon stand-in".into());
        }
        ("web" | "api", 4) => {
            run(format!("delete deployment {name}"));
            create(project, NAMESPACE, &[workload("Deployment", name, &image, size)]);
        }
        ("web" | "api", 5)
            if kubectl(project, &format!("get rs -l app={name} -o name")).lines().count() > 1 =>
        {
            run(format!("rollout undo deployment/{name}"));
        }
        _ => run(format!("set image {kind}/{name} app={image}")),
    }
}

fn relabel(project: &Project, name: &str, round: u64) {
    let resource = match name {
        "db" => "statefulset/db",
        "agent" => "daemonset/agent",
        "report" => "cronjob/report",
        "cart" => "deployment/cart",
        "scaled" => "deployment/scaled",
        "web" | "api" => &format!("deployment/{name}"),
        _ => "cronjob/tick",
    };
    let mut label = crate::support::command::tool("kubectl", &project.path(""));
    // It fails if its object is just being replaced.
    label.args(["label", "--overwrite", resource, &format!("{DECOY}={round}")]).output().unwrap();
}

/// Some edits change nothing, and some are dry runs.
fn edit_shared(project: &Project, random: &mut fastrand::Rng) {
    let (resource, value) = (random.choice(SHARED).unwrap(), random.u8(..4));
    let patch = json!({"metadata": {"labels": {"colour": value.to_string()}}});
    kubectl(
        project,
        &match random.u8(..6) {
            0 => format!("delete {resource} --dry-run=server"),
            1 => format!("annotate --overwrite {resource} note={value}"),
            2 => format!("label --overwrite {resource} colour={value}"),
            _ => format!("patch {resource} --type=merge -p {patch}"),
        },
    );
}
