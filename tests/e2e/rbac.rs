//! The roles in `deploy/rbac`, each with the token of its own ServiceAccount and no other right.

use serde_json::json;

use crate::support::cluster::User;
use crate::support::cluster_api::{ApiVersion, ClusterManifests};
use crate::support::manifests::*;
use crate::support::{Cluster, ClusterApi, Project, eventually};

const CLUSTER_API: &str = include_str!("../../deploy/rbac/cluster-api.yaml");
const MANAGE: &str = include_str!("../../deploy/rbac/manage.yaml");
const OBSERVE: &str = include_str!("../../deploy/rbac/observe.yaml");

#[track_caller]
fn kubectl(command: &str) -> String {
    Cluster::shared().kubectl(&command.split(' ').collect::<Vec<_>>())
}

fn installed(cluster: &Cluster, roles: &str, account: &str) -> Project {
    cluster.kubectl_stdin(&["apply", "--server-side", "-f", "-"], roles);
    let name = format!("system:serviceaccount:wherefore:{account}");
    let may_read = ["auth", "can-i", "get", "namespaces/kube-system", "--as", &name];
    eventually("the roles are in force", || cluster.try_kubectl(&may_read).is_ok());
    let token = cluster.kubectl(&["create", "token", account, "-n", "wherefore"]).trim().into();
    Project::as_user(cluster, &User { name, token }, "default")
}

#[test]
fn the_manager_applies_repairs_renames_and_deletes_the_example() {
    let project = installed(Cluster::shared(), MANAGE, "manager");
    let live = |resource| Cluster::shared().get(resource, "shop").unwrap_or_default();
    let _daemon = project.daemon_with("--survey-interval 200ms");
    project.write("shop.yaml", include_str!("../../examples/shop/shop.yaml"));
    project.run("plan -f shop.yaml").exits(0);
    project.run("apply -f shop.yaml").exits(0).says("4 created");

    kubectl("scale deployment/web -n shop --replicas 5");
    eventually("the drift is repaired", || live("deployment/web")["spec"]["replicas"] == 2);

    let pod = json!({"spec": {"serviceAccountName": "web", "volumes": [{"name": "old", "configMap": {"name": "settings-1"}}]}});
    kubectl(&format!("run straggler -n shop --image nginx --overrides {pod}"));
    // The five newest copies stay in any case.
    for copy in 1..=7 {
        project.edit("shop.yaml", "LOG_LEVEL: ", "LOG_LEVEL: x");
        project.run("apply -f shop.yaml").exits(0).says(&format!("settings-{copy}"));
    }
    assert!(!live("cm/settings-1").is_null());
    kubectl("delete pod straggler -n shop");
    eventually("the old copy is cleaned up", || live("cm/settings-1").is_null());

    project.ok("delete deployment/web service/web cm/settings serviceaccount/web -n shop --wait");
    assert!(
        ["deployment/web", "service/web", "cm/settings", "cm/settings-7", "sa/web"]
            .into_iter()
            .all(|it| live(it).is_null())
    );
    project.run("delete namespace/shop --allow-cascade --timeout 2s").exits(1).says("being deleted");
    assert_eq!(live("namespace/shop")["status"]["phase"], "Terminating");
    let log = project.read("daemon.log");
    assert!(!log.contains("forbidden"), "{log}");

    project.apply(&[config_map("elsewhere", "red")], "").exits(1).says("forbidden");
}

#[test]
fn the_observer_records_changes_and_can_write_nothing() {
    let project = installed(Cluster::shared(), OBSERVE, "observer");
    let (_, flags) = OBSERVE.lines().find_map(|line| line.split_once("wherefore daemon ")).unwrap();
    kubectl("create namespace rbac-observed");
    kubectl("create deployment watched -n rbac-observed --image nginx:1");
    let _daemon = project.daemon_with(flags);
    eventually("all is listed", || crate::socket::http(&project, "GET /readyz", "").0 == 200);
    kubectl("set image deployment/watched -n rbac-observed nginx=nginx:2");
    eventually("the change is recorded", || {
        project.run("why deployment/watched -n rbac-observed").stdout.contains("nginx:1 → nginx:2")
    });
    assert!(project.events().iter().all(|event| event["type"] != "unreadable"));

    project.apply(&[config_map("unwritten", "red")], "-n rbac-observed").exits(1).says("forbidden");
    let rights = kubectl(&format!("auth can-i --list --no-headers -n rbac-observed --as {}", project.user));
    // Everyone may ask who they are and what they may do, which counts as creating a review.
    for right in rights.lines().filter(|right| !right.starts_with("selfsubject")) {
        let mut verbs = right.rsplit('[').next().unwrap().trim_end().trim_end_matches(']').split(' ');
        assert!(verbs.all(|verb| ["get", "list", "watch"].contains(&verb)), "{right}");
    }
    assert!(rights.contains("deployments.apps") && !rights.contains("secrets"), "{rights}");

    Cluster::shared()
        .kubectl_stdin(&["apply", "-f", "-"], include_str!("../../deploy/rbac/observe-secrets.yaml"));
    let may_watch = ["auth", "can-i", "watch", "secrets", "-A", "--as", &project.user];
    eventually("it may watch Secrets", || Cluster::shared().try_kubectl(&may_watch).is_ok());
}

#[test]
fn the_cluster_manager_creates_rotates_and_deletes_clusters() {
    let version = ApiVersion::V1Beta2;
    let server = version.shared_server();
    let project = installed(server, CLUSTER_API, "cluster-manager");
    let controllers = ClusterApi::start(server, version, "fleet");
    let exists = |resource| server.get(resource, "fleet").is_some();
    let _daemon = project.daemon_with("--survey-interval 200ms");
    let fleet = |image: &str, kubernetes: &str| {
        let cluster = |name| ClusterManifests::new(version, name).image(image).version(kubernetes);
        let (edge, core) = (cluster("edge"), cluster("core").with_topology("small"));
        let mut objects = [edge.objects(), core.class_objects(), core.objects()].concat();
        for template in objects.iter_mut().filter(|object| object["kind"] == "DockerMachineTemplate") {
            template["metadata"]["annotations"] = json!({"wherefore.dev/keep-copies": "0"});
        }
        [ClusterManifests::to_yaml(&objects)]
    };
    let flags = "-n fleet --set fleet --wait --timeout 90s";
    project.apply(&fleet("node:1", "v1.31.4"), flags).exits(0).never_says("forbidden");

    project.write("next.yaml", &fleet("node:2", "v1.32.1").concat());
    project.run("plan -f next.yaml -n fleet --set fleet").exits(0).never_says("forbidden");
    project.run(&format!("apply -f next.yaml {flags}")).exits(0).never_says("forbidden");
    assert!(controllers.rollouts().contains(&"ended MachineDeployment/edge-md-0".into()));
    assert!(exists("dockermachinetemplate/edge-md-1"));
    eventually("the old template is cleaned up", || !exists("dockermachinetemplate/edge-md-0"));

    project
        .run("delete -f next.yaml -n fleet --allow-cascade --timeout 90s")
        .exits(0)
        .never_says("forbidden");
    for resource in ["cluster/edge", "cluster/core", "clusterclass/small", "secret/edge-credentials"] {
        assert!(!exists(resource), "{resource}");
    }
    let log = project.read("daemon.log");
    assert!(!log.contains("forbidden"), "{log}");
    assert!(project.events().iter().all(|event| event["type"] != "unreadable"));

    project.apply(&[config_map("elsewhere", "red")], "").exits(1).says("forbidden");
}
