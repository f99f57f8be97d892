//! The chains through controllers whose writes are scripted, such as Argo CD's, Flux's and Cluster API's.

use serde_json::{Value, json};
use wherefore_core::join_keys::{self, ManagerTimes};
use wherefore_model::object::{group_of, text};
use wherefore_model::{
    Attribution, AuditedRequest, Document, EventKind, Evidence, NewEvent, Person, ResourceId, Seq, Strength,
};

use super::memory_history::MemoryHistory;
use crate::why::{Explanation, why_event};

const TARGET: &str = "kube:test";
const CLUSTER_API: &str = "cluster.x-k8s.io/v1beta1";

struct Watched(MemoryHistory);

fn object(api_version: &str, kind: &str, name: &str, spec: Value) -> Value {
    let metadata =
        json!({"name": name, "namespace": "shop", "uid": format!("uid of {name}"), "generation": 1});
    json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec})
}

fn owned(mut object: Value, owner: &Value) -> Value {
    let [name, uid] = ["name", "uid"].map(|member| &owner["metadata"][member]);
    object["metadata"]["ownerReferences"] = json!([{"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": name, "uid": uid, "controller": true}]);
    object
}

fn settled(mut object: Value) -> Value {
    let replicas = &object["spec"]["replicas"];
    object["status"] = json!({"observedGeneration": object["metadata"]["generation"], "replicas": replicas, "updatedReplicas": replicas});
    object
}

fn id_of(object: &Value) -> ResourceId {
    let [version, kind, namespace, name] =
        ["/apiVersion", "/kind", "/metadata/namespace", "/metadata/name"].map(|at| text(object, at));
    ResourceId::new(TARGET, group_of(version), kind, namespace, name)
}

impl Watched {
    fn new() -> Self {
        let mut history = MemoryHistory::default();
        history.add_cluster(TARGET, "test", "one");
        Self(history)
    }

    /// The second at which the next event happens.
    fn now(&self) -> jiff::Timestamp {
        jiff::Timestamp::from_second(self.0.state.seq as i64 + 1).unwrap()
    }

    fn record(&mut self, id: &ResourceId, object: Option<&Value>, appeared: bool) -> Seq {
        let times = ManagerTimes::default();
        let keys = join_keys::of_observation(
            &self.0.state,
            id,
            self.now(),
            Some(self.0.state.seq),
            object.zip(Some(&times)),
        );
        let observed = NewEvent::about(id, EventKind::Observed { gap: None, appeared });
        self.0.record(NewEvent { join_keys: Some(keys), ..observed.with(object.map(Document::new)) })
    }

    fn finds(&mut self, object: &Value) -> Seq {
        self.record(&id_of(object), Some(object), false)
    }

    fn sees(&mut self, manager: &str, object: &Value) -> Seq {
        let mut object = object.clone();
        let fields = json!({"f:spec": {}, "f:metadata": {"f:ownerReferences": {}}});
        object["metadata"]["managedFields"] =
            json!([{"manager": manager, "operation": "Apply", "fieldsV1": fields}]);
        let id = id_of(&object);
        self.record(&id, Some(&object), !self.0.state.resources.contains_key(&id))
    }

    fn sees_go(&mut self, object: &Value) -> Seq {
        self.record(&id_of(object), None, false)
    }

    fn why(&self, event: Seq) -> Explanation {
        why_event(self.0.view(), Some(event)).unwrap().explanation
    }

    /// The events along the nearest causes, each with the strength of its link.
    fn chain(&self, event: Seq) -> Vec<(Seq, Strength)> {
        let why = self.why(event);
        let steps = std::iter::successors(why.because.first(), |step| step.because.first());
        steps.map(|step| (step.event, step.strength.unwrap())).collect()
    }
}

fn tracked(name: &str, tracked_as: &str) -> Value {
    let mut deployment = object("apps/v1", "Deployment", name, json!({"replicas": 1}));
    deployment["metadata"]["annotations"] =
        json!({"argocd.argoproj.io/tracking-id": format!("store:apps/Deployment:shop/{tracked_as}")});
    deployment
}

fn application(started: jiff::Timestamp, finished: jiff::Timestamp) -> Value {
    let mut application = object("argoproj.io/v1alpha1", "Application", "store", json!({}));
    let resources = ["web", "copy"]
        .map(|name| json!({"group": "apps", "kind": "Deployment", "namespace": "shop", "name": name}));
    application["status"]["operationState"] = json!({
        "startedAt": started, "finishedAt": finished,
        "operation": {"initiatedBy": {"username": "releaser"}},
        "syncResult": {"revision": "3f2a9c1", "resources": resources},
    });
    application
}

#[test]
fn argo_cds_write_leads_to_its_sync_if_the_id_names_the_object_and_the_sync_was_then() {
    let mut watched = Watched::new();
    let started = watched.now();
    let synced = watched.sees("argocd-controller", &tracked("web", "web"));
    let copied = watched.sees("argocd-controller", &tracked("copy", "web"));
    watched.finds(&application(started, watched.now()));
    (0..5).for_each(|number| _ = watched.finds(&tracked(&format!("other-{number}"), "web")));
    let mut edited = tracked("web", "web");
    edited["spec"]["replicas"] = 2.into();
    let later = watched.sees("argocd-controller", &edited);

    let sync = watched.why(synced).because.remove(0);
    assert_eq!(sync.summary, "Argo CD synced Application shop/store to 3f2a9c1, at the request of releaser");
    assert_eq!(sync.strength, Some(Strength::Likely));
    assert_eq!([watched.chain(copied), watched.chain(later)], [[], []]);
}

#[test]
fn fluxs_write_leads_to_its_revision_and_an_unchanged_one_suggests_a_repair() {
    let at = |revision: &str| {
        let mut kustomization = object("kustomize.toolkit.fluxcd.io/v1", "Kustomization", "apps", json!({}));
        kustomization["status"] = json!({"lastAppliedRevision": revision});
        kustomization
    };
    let web = |replicas: u8| {
        let mut deployment = object("apps/v1", "Deployment", "web", json!({"replicas": replicas}));
        deployment["metadata"]["labels"] = json!({"kustomize.toolkit.fluxcd.io/name": "apps", "kustomize.toolkit.fluxcd.io/namespace": "shop"});
        deployment
    };
    let mut watched = Watched::new();
    watched.finds(&at("main@sha1:aaa"));
    let applied = watched.sees("kustomize-controller", &web(1));
    watched.finds(&at("main@sha1:bbb"));
    let by_hand = watched.sees("kubectl-edit", &web(2));
    let repaired = watched.sees("kustomize-controller", &web(1));

    assert_eq!(
        watched.why(applied).because[0].summary,
        "Flux applied main@sha1:bbb for Kustomization shop/apps"
    );
    assert_eq!(watched.chain(by_hand), []);
    assert!(
        watched.why(repaired).because[0]
            .summary
            .ends_with("again at main@sha1:bbb, which suggests a repair of drift")
    );
}

fn machines(kind: &str, name: &str, version: &str, replicas: u8) -> Value {
    let machine = json!({"version": version, "infrastructureRef": {"kind": "DockerMachineTemplate", "name": "workers"}});
    object(CLUSTER_API, kind, name, json!({"replicas": replicas, "template": {"spec": machine}}))
}

#[test]
fn a_new_machine_and_its_node_lead_to_the_new_version_and_not_to_a_later_label() {
    let mut watched = Watched::new();
    watched.finds(&settled(machines("MachineDeployment", "workers", "v1.33.1", 1)));
    let mut group = machines("MachineDeployment", "workers", "v1.34.0", 1);
    group["metadata"]["generation"] = 2.into();
    let upgrade = watched.sees("kubectl-edit", &group);
    group["spec"]["template"]["metadata"] = json!({"labels": {"team": "a"}});
    watched.sees("kubectl-edit", &group);
    let set = owned(machines("MachineSet", "workers-x7", "v1.34.0", 1), &group);
    let new_set = watched.sees("capi-machinedeployment", &set);
    let machine = watched
        .sees("capi-machineset", &owned(object(CLUSTER_API, "Machine", "workers-x7-a", json!({})), &set));
    let annotations =
        json!({"cluster.x-k8s.io/machine": "workers-x7-a", "cluster.x-k8s.io/cluster-namespace": "shop"});
    let node = json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "a", "uid": "a", "annotations": annotations}});
    let joined = watched.sees("kubelet", &node);

    assert_eq!(
        watched.chain(joined),
        [(machine, Strength::Likely), (new_set, Strength::Likely), (upgrade, Strength::Proven)]
    );
}

#[test]
fn a_machine_that_replaces_a_remediated_one_leads_to_the_health_check() {
    let (mut watched, set) = (Watched::new(), machines("MachineSet", "workers-x7", "v1.34.0", 1));
    let machine = |name| owned(object(CLUSTER_API, "Machine", name, json!({})), &set);
    watched.finds(&settled(set.clone()));
    let mut unhealthy = machine("old");
    watched.finds(&unhealthy);
    unhealthy["status"]["conditions"] = json!([
        {"type": "HealthCheckSucceeded", "status": "False", "reason": "NodeNotFound"},
        {"type": "OwnerRemediated", "status": "False"},
    ]);
    watched.finds(&unhealthy);
    let loss = watched.sees_go(&unhealthy);
    assert_eq!(watched.why(loss).because[0].summary, "it had failed its health check, with NodeNotFound");

    let replacement = watched.sees("capi-machineset", &machine("new"));
    assert_eq!(watched.chain(replacement)[0], (loss, Strength::Likely));
}

#[test]
fn an_owner_link_of_an_older_history_is_only_likely() {
    let (mut watched, deployment) = (Watched::new(), object("apps/v1", "Deployment", "web", json!({})));
    let owner = watched.sees("helm", &deployment);
    let set = owned(object("apps/v1", "ReplicaSet", "web-1", json!({})), &deployment);
    let observed = NewEvent::about(&id_of(&set), EventKind::Observed { gap: None, appeared: true });
    let linked = watched.0.record(observed.with(Some(Document::new(&set))).because([owner]));
    assert_eq!(watched.chain(linked), [(owner, Strength::Likely)]);
}

const CONTROLLERS: &str = "kube-controller-manager";

impl Watched {
    fn learns_that(&mut self, controller: &str, has_made: Seq, of: &Value) {
        let user = format!("system:serviceaccount:kube-system:{controller}");
        let person = Person { user, controller: Some(controller.into()), ..Person::default() };
        let attribution = Attribution::new(
            Strength::Proven,
            Evidence::Uid,
            vec![AuditedRequest { person, ..AuditedRequest::default() }],
        );
        self.0.record(
            NewEvent::about(&id_of(of), EventKind::Attributed { about: has_made })
                .with(Some(Document::new(&json!(attribution)))),
        );
    }
}

#[test]
fn a_job_that_still_ran_was_replaced_and_not_cleaned_up() {
    let (mut watched, cron_job) =
        (Watched::new(), object("batch/v1", "CronJob", "backup", json!({"concurrencyPolicy": "Replace"})));
    watched.finds(&cron_job);
    for (name, conditions, cause) in [
        ("a", json!([]), "concurrencyPolicy Replace"),
        ("b", json!([{"type": "Complete", "status": "True"}]), "Jobs it keeps"),
    ] {
        let mut job = owned(object("batch/v1", "Job", name, json!({})), &cron_job);
        job["status"]["conditions"] = conditions;
        watched.finds(&job);
        let deletion = watched.sees_go(&job);
        watched.learns_that("cronjob-controller", deletion, &job);
        assert!(watched.why(deletion).because[0].summary.ends_with(cause), "{name}");
    }
}

#[test]
fn a_daemon_sets_pod_follows_the_label_that_it_selects_and_no_other() {
    let mut watched = Watched::new();
    let set = object(
        "apps/v1",
        "DaemonSet",
        "agent",
        json!({"template": {"spec": {"nodeSelector": {"pool": "a"}}}}),
    );
    let node = |pool: &str, team: &str| json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "n", "uid": "n", "labels": {"pool": pool, "team": team}}});
    let pod = |name| owned(object("v1", "Pod", name, json!({"nodeName": "n"})), &set);
    [settled(set.clone()), node("a", "x"), pod("old")].iter().for_each(|object| _ = watched.finds(object));
    let taken = watched.sees("kubectl-label", &node("b", "x"));
    let deletion = watched.sees_go(&pod("old"));
    watched.learns_that("daemon-set-controller", deletion, &pod("old"));
    let given = watched.sees("kubectl-label", &node("a", "x"));
    watched.sees("kubectl-label", &node("a", "y"));
    let creation = watched.sees(CONTROLLERS, &pod("new"));
    assert_eq!(
        [watched.chain(deletion), watched.chain(creation)],
        [taken, given].map(|edit| vec![(edit, Strength::Likely)])
    );
}

#[test]
fn a_pod_that_replaces_a_relabelled_one_leads_to_that_label() {
    let (mut watched, set) = (Watched::new(), object("apps/v1", "ReplicaSet", "web", json!({"replicas": 1})));
    let mut pod = object("v1", "Pod", "old", json!({}));
    [settled(set.clone()), owned(pod.clone(), &set)].iter().for_each(|object| _ = watched.finds(object));
    pod["metadata"]["labels"] = json!({"app": "debug"});
    let relabelled = watched.finds(&owned(pod.clone(), &set));
    let orphaned = watched.finds(&pod);
    let replacement = watched.sees(CONTROLLERS, &owned(object("v1", "Pod", "new", json!({})), &set));
    assert_eq!(watched.chain(replacement), [(orphaned, Strength::Likely), (relabelled, Strength::Likely)]);
}

#[test]
fn a_pod_that_its_controller_deleted_for_no_recorded_reason_is_not_what_a_later_one_replaces() {
    let (mut watched, job) = (Watched::new(), object("batch/v1", "Job", "long", json!({"parallelism": 1})));
    let pod = |name| owned(object("v1", "Pod", name, json!({})), &job);
    watched.sees("kubectl-create", &job);
    watched.sees(CONTROLLERS, &pod("a"));
    let deletion = watched.sees_go(&pod("a"));
    watched.learns_that("job-controller", deletion, &pod("a"));
    let later = watched.sees(CONTROLLERS, &pod("b"));
    assert_eq!(watched.chain(later), []);
}
