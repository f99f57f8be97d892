//! What controllers copy out of a marked field is masked in the objects that are only observed.

use serde_json::{Value, json};

use crate::support::{Cluster, Project, eventually};

const CONTROLLERS: &str =
    "deployment-controller,replicaset-controller,statefulset-controller,cronjob-controller,job-controller";
const OBSERVE: &str = "--observe pods,rs,jobs,controllerrevisions -n copies";

/// Each workload marks a field of another shape. Every secret has a `~`, and some are too short to tell by
/// themselves.
fn workloads(version: u32) -> Vec<String> {
    let template = |name: &str, annotations: Value, mut container: Value| {
        container["name"] = "app".into();
        container["image"] = "shop/app:1".into();
        json!({"metadata": {"labels": {"app": name}, "annotations": annotations}, "spec": {"containers": [container]}})
    };
    let workload = |api_version: &str, kind: &str, name: &str, marked: &str, spec: Value| {
        let metadata = json!({"name": name, "annotations": {"wherefore.dev/sensitive-fields": marked}});
        json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec}).to_string()
    };
    let selected = |name: &str, template: Value| json!({"selector": {"matchLabels": {"app": name}}, "template": template});
    let env = json!([
        {"name": "PASSWORD", "value": format!("~list-password-{version}")},
        {"name": "PIN", "value": format!("~{version}")},
        {"name": "POD", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}},
    ]);
    let list = template("list", json!({}), json!({"env": env}));
    let map = template("map", json!({"token": "~map-token", "pin": "~m"}), json!({"args": ["--pin", "~a"]}));
    let scalar = template(
        "scalar",
        json!({"token": "~scalar-token"}),
        json!({"env": [{"name": "PIN", "value": "~s"}]}),
    );
    let mut item =
        template("item", json!({}), json!({"workingDir": "/~i", "env": [{"name": "PIN", "value": "~j"}]}));
    item["spec"]["restartPolicy"] = "Never".into();
    let schedule = json!({"schedule": "0 0 1 1 *", "jobTemplate": {"spec": {"template": item}}});
    vec![
        workload(
            "apps/v1",
            "Deployment",
            "list",
            "spec.template.spec.containers[name=app].env",
            selected("list", list),
        ),
        workload(
            "apps/v1",
            "StatefulSet",
            "map",
            "spec.template.metadata.annotations, spec.template.spec.containers[0].args",
            selected("map", map),
        ),
        workload(
            "apps/v1",
            "StatefulSet",
            "scalar",
            "spec.template.metadata.annotations.token, spec.template.spec.containers[0].env[0].value",
            selected("scalar", scalar),
        ),
        workload(
            "batch/v1",
            "CronJob",
            "item",
            "spec.jobTemplate.spec.template.spec.containers[name=app]",
            schedule,
        ),
    ]
}

fn count_observed(project: &Project, kind: &str) -> usize {
    let events = project.events();
    let objects = events.iter().filter(|event| event["type"] == "observed").map(|event| &event["resource"]);
    let names = objects.filter(|id| id["kind"] == kind && id["name"] != "/").map(|id| id["name"].to_string());
    names.collect::<std::collections::BTreeSet<_>>().len()
}

fn kubectl_in_namespace(cluster: &Cluster, arguments: &str) -> String {
    cluster.kubectl(&Vec::from_iter(arguments.split(' ').chain(["-n", "copies"])))
}

fn cluster_with_controllers() -> Cluster {
    let cluster = Cluster::start();
    cluster.start_controllers(CONTROLLERS);
    kubectl_in_namespace(&cluster, "create namespace copies");
    kubectl_in_namespace(&cluster, "create serviceaccount default");
    cluster
}

#[test]
fn copies_of_a_marked_list_map_item_or_scalar_are_masked() {
    let cluster = cluster_with_controllers();
    let project = Project::on(&cluster, "copies");
    // The daemon knows these values only from the state folder, as after an upgrade.
    project.apply(&workloads(1), "").exits(0);
    cluster.kubectl(&["create", "job", "once", "--from=cronjob/item", "-n", "copies"]);
    let writes = cluster.writes(&project.user);
    let _daemon = project.daemon_with(OBSERVE);
    let has_seen = |counts: [usize; 4]| {
        ["Pod", "ReplicaSet", "Job", "ControllerRevision"].map(|kind| count_observed(&project, kind))
            == counts
    };
    eventually("the copies are observed", || has_seen([4, 1, 1, 2]));
    assert_eq!(cluster.writes(&project.user), writes);
    // And these are sealed while it runs.
    project.apply(&workloads(2), "").exits(0);
    eventually("the new copies are observed", || has_seen([5, 2, 1, 2]));

    let live = cluster.kubectl(&["get", "pods", "-n", "copies", "-o", "json"]);
    assert!(
        ["~list-password-1", "~2", "~m", "~s", "~j"].iter().all(|secret| live.contains(secret)),
        "{live}"
    );
    let export = project.ok("export");
    let leaks: Vec<_> = export.split('"').filter(|text| text.contains('~')).collect();
    assert_eq!(leaks, [""; 0]);
    project.run("show pod/scalar-0").exits(0).says("name: PIN").says("app: scalar").says("phase: Pending");
}

#[test]
fn a_marked_field_stays_masked_when_others_move_it_or_set_it() {
    let cluster = cluster_with_controllers();
    let kubectl = |arguments| kubectl_in_namespace(&cluster, arguments);
    let project = Project::on(&cluster, "copies");
    let mut argument: Value = workloads(1)[1].replace("\"map\"", "\"argument\"").parse().unwrap();
    argument["metadata"]["annotations"]["wherefore.dev/sensitive-fields"] =
        "spec.template.spec.containers[0].args[1]".into();
    argument["spec"]["template"]["metadata"]["annotations"] = json!({});
    argument["spec"]["template"]["spec"]["containers"][0]["args"][1] = "~argument".into();
    project.apply(&[&workloads(1)[..3], &[argument.to_string()]].concat(), "").exits(0);
    project.ok("pause deploy/list sts/map sts/scalar sts/argument -m hotfix");
    let _daemon = project.daemon_with(OBSERVE);
    eventually("the copies are observed", || count_observed(&project, "ControllerRevision") == 3);

    kubectl("set env deploy/list PASSWORD=~set-by-hand ADDED=~added");
    kubectl("set env sts/scalar PIN=~rotated");
    kubectl(
        r#"patch sts/map -p {"spec":{"template":{"spec":{"containers":[{"name":"side","image":"s"}]}}}}"#,
    );
    kubectl(
        r#"patch sts/argument --type json -p [{"op":"add","path":"/spec/template/spec/containers/0/args/0","value":"-v"}]"#,
    );
    eventually("the new copies are observed", || {
        count_observed(&project, "ControllerRevision") == 6 && count_observed(&project, "Pod") == 5
    });
    project.comes_to_say("show sts/map", "name: side");
    project.comes_to_say("show sts/argument", "-v");

    let export = project.ok("export");
    assert_eq!(Vec::from_iter(export.split('"').filter(|text| text.contains('~'))), [""; 0]);
    project.run("show pod/scalar-0").exits(0).says("name: PIN").says("image: shop/app:1");
}

#[test]
fn the_pod_of_a_job_that_was_made_by_hand_is_masked_without_its_job() {
    let cluster = cluster_with_controllers();
    let kubectl = |arguments| kubectl_in_namespace(&cluster, arguments);
    let project = Project::on(&cluster, "copies");
    project.apply(&workloads(1)[3..], "").exits(0);
    kubectl("set env cronjob/item PIN=~set-by-hand");
    kubectl("create job once --from=cronjob/item");
    kubectl("set env cronjob/item PIN=~j");
    kubectl("create job other --image=shop/other:1");
    let _daemon = project.daemon_with("--observe pods -n copies");
    eventually("the Pods are observed", || count_observed(&project, "Pod") == 2);
    project.run("export").never_says("~").says("shop/other:1");
}
