//! Compaction removes the sealed values that nothing needs, and what holds or quotes a value stays masked.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use crate::support::manifests::secret;
use crate::support::{Cluster, Project, eventually};

const OBSERVE: &str = "--observe pods,rs,events,events.events.k8s.io,configmaps -n shop";

fn sealed_values(project: &Project) -> usize {
    project.read("state/secrets/sealed").matches("<secret:").count()
}

#[test]
fn old_values_go_and_a_rollback_to_any_kept_moment_works() {
    let project = Project::without_cluster();
    let _daemon = project.daemon();
    let moments = [0, 1, 2, 3, 4].map(|version| {
        let manifest = secret("login", &format!("password-{version}"));
        project.apply(&[manifest], "--target dir:out --reveal-secrets").exits(0);
        project.events().len()
    });
    project.run(&format!("compact --before {}", moments[2] + 1)).exits(0).says("Removed 2 old secret values");
    assert_eq!(sealed_values(&project), 3);
    for version in [2, 3, 4] {
        project.ok(&format!("rollback --all --to {}", moments[version]));
        let files = project.files("out").into_iter().map(|file| std::fs::read_to_string(file).unwrap());
        assert!(String::from_iter(files).contains(&BASE64_STANDARD.encode(format!("password-{version}"))));
    }
    assert_eq!(project.json("compact --before 0s")["removed_secrets"], 2);
    project.ok("backup copy");
    project.ok("restore copy --state new");
    assert_eq!(project.read("new/secrets/removed"), project.read("state/secrets/removed"));
}

/// Every secret has a `~`.
fn workload(version: u32, is_marked: bool) -> Vec<String> {
    let env = json!([{"name": "A", "value": format!("~in-the-env-{version}")}, {"name": "B", "value": format!("~{version}")}]);
    let container = json!({"name": "app", "image": format!("app:{version}"), "env": if is_marked { env } else { json!([]) }});
    let template = json!({"metadata": {"labels": {"app": "web"}}, "spec": {"containers": [container]}});
    let mut deployment = json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"},
        "spec": {"selector": {"matchLabels": {"app": "web"}}, "template": template}});
    if is_marked {
        deployment["metadata"]["annotations"] =
            json!({"wherefore.dev/sensitive-fields": "spec.template.spec.containers[name=app].env"});
    }
    vec![format!("---\n{deployment}\n"), secret("login", &format!("~in-the-secret-{version}"))]
}

struct Shop {
    project: Project,
    cluster: Cluster,
}

impl Shop {
    fn open() -> Self {
        let cluster = Cluster::start();
        cluster.start_controllers("deployment-controller,replicaset-controller");
        cluster.kubectl(&["create", "namespace", "shop"]);
        let shop = Self { project: Project::on(&cluster, "shop"), cluster };
        shop.kubectl("create serviceaccount default");
        shop.project.apply(&workload(1, true), "").exits(0);
        eventually("there is a pod", || !shop.kubectl("get pods -o name").is_empty());
        shop
    }

    fn kubectl(&self, arguments: &str) -> String {
        self.cluster.kubectl(&Vec::from_iter(arguments.split(' ').chain(["-n", "shop"])))
    }

    /// Puts the text where controllers would, and waits until each place is recorded.
    fn quote(&self, text: &str) {
        let pod = self.kubectl("get pods -o jsonpath={.items[0].metadata.name}");
        let event = json!({"apiVersion": "v1", "kind": "Event", "metadata": {"name": "failed"}, "message": format!("event:{text}"),
            "involvedObject": {"kind": "Pod", "namespace": "shop", "name": pod}});
        self.cluster.kubectl_stdin(&["create", "-n", "shop", "-f", "-"], &event.to_string());
        let state = json!({"terminated": {"exitCode": 1, "message": format!("pod:{text}")}});
        let status = json!({"status": {"containerStatuses": [{"name": "app", "image": "app", "imageID": "", "ready": false, "restartCount": 0, "state": state}]}});
        self.kubectl(&format!("patch pod/{pod} --subresource=status -p {status}"));
        self.kubectl(&format!("create configmap copy --from-literal=line=copy:{text}"));
        self.kubectl(&format!("annotate deploy/web kubernetes.io/change-cause=cause:{text}"));
        for recorded in
            [r#""message":"event:"#, r#""note":"event:"#, "pod:", "copy:", r#"change-cause":"cause:"#]
        {
            self.project.comes_to_say("export", recorded);
        }
        self.project.comes_to_say("show deploy/web", "change-cause");
    }

    fn has_no_leak(&self) {
        let said = self.project.ok("export") + &self.project.read("daemon.log");
        assert_eq!(Vec::from_iter(said.split('"').filter(|text| text.contains('~'))), [""; 0]);
    }
}

#[test]
fn a_value_that_was_rotated_and_removed_stays_masked_in_copies_that_nobody_observed() {
    let shop = Shop::open();
    // Nothing marks the field any more, so its old value is known only by itself.
    shop.project.apply(&workload(2, false), "").exits(0);
    shop.project.run("compact --before 0s").exits(0).says("Removed 2 old secret values");
    assert_eq!(sealed_values(&shop.project), 1);
    let _daemon = shop.project.daemon_with(OBSERVE);
    shop.quote("~in-the-env-1,~in-the-secret-1");
    assert!(shop.kubectl("get pods -o json").contains(r#""~1""#));
    shop.has_no_leak();
}

#[test]
fn what_someone_else_set_stays_masked_in_quotes_after_it_is_put_right_and_after_a_restart() {
    let shop = Shop::open();
    let daemon = shop.project.daemon();
    eventually("the deployment is read", || shop.project.status("deploy/web")["sync"] == "in-sync");
    shop.kubectl("set env deploy/web A=~set-by-hand");
    shop.kubectl(
        r#"patch secret/login -p {"stringData":{"password":"~patched-by-hand","added":"~added-by-hand"}}"#,
    );
    eventually("each is sealed", || sealed_values(&shop.project) == 5);
    eventually("the deployment is put right", || !shop.kubectl("get deploy/web -o json").contains("by-hand"));
    daemon.stop();
    let _daemon = shop.project.daemon_with(OBSERVE);
    shop.quote("~set-by-hand,~patched-by-hand,~added-by-hand");
    shop.has_no_leak();
}
