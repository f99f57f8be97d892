//! How a chart is rendered and applied.

use serde_json::json;

use super::{Followed, chart_yaml, paint};
use crate::support::https_server::HttpsServer;
use crate::support::manifests::*;
use crate::support::{Cluster, Kubelet};

#[test]
fn a_chart_sees_the_version_and_the_kinds_of_the_cluster() {
    let app = Followed::new("src-capable");
    let has = |api| format!("{{{{ .Capabilities.APIVersions.Has `{api}` }}}}");
    let asked = [has("apps/v1"), has("apps/v1/Deployment"), has("absent.example.com/v1")].join(" ");
    app.write_chart("", &paint(&format!("{{{{ .Capabilities.KubeVersion.Version }}}} {asked}")));
    app.follow("");
    let versions: serde_json::Value = app.tool("kubectl", "kubeconfig", "version -o json").parse().unwrap();
    let version = versions["serverVersion"]["gitVersion"].as_str().unwrap();
    assert_eq!(app.colour("cm/paint"), format!("{version} true true false"));
}

#[test]
fn the_namespace_is_the_default_is_created_if_asked_and_is_never_pruned() {
    let (app, name) = (Followed::new("src-namespace"), "src-namespace-made");
    app.write_chart("", &paint("{{ .Release.Name }} in {{ .Release.Namespace }}"));
    app.add(&format!("--branch main -n {name} --release shop --prune"));
    app.repo.commit("Begin");
    app.sync("--timeout 2s").exits(1).says(name);
    assert!(!app.exists(&format!("namespace/{name}")));
    app.ok("source add app --create-namespace");
    app.sync("").exits(0);
    assert_eq!(Cluster::shared().get("cm/paint", name).unwrap()["data"]["colour"], format!("shop in {name}"));
    app.ok("source add app --unset create-namespace");
    app.sync("--accept --allow-cascade").exits(0);
    assert_eq!(app.deletions(), [""; 0]);
}

#[test]
fn definitions_are_kept_updated_and_neither_they_nor_kept_objects_are_pruned() {
    let (app, group) = (Followed::new("src-crds"), "charts.example.com");
    let kept = with_annotations(config_map("kept", "red"), "helm.sh/resource-policy: keep");
    app.write_chart("", &paint("red"));
    app.repo.write("app/crds/widgets.yaml", &widget_definition(group));
    app.repo.write("app/templates/more.yaml", &(widget(group, "first") + &kept));
    app.follow("--prune").says("4 created");
    app.repo.edit("app/crds/widgets.yaml", "plural: widgets", "plural: widgets, shortNames: [chartwidget]");
    app.push("Add a short name").exits(0);
    assert_eq!(
        app.live(&format!("crd/widgets.{group}"))["spec"]["names"]["shortNames"],
        json!(["chartwidget"])
    );

    app.repo.remove("app/crds/widgets.yaml").remove("app/templates/more.yaml").commit("Drop them");
    app.sync("--accept --allow-cascade").exits(0).says("1 deleted");
    assert!(app.exists("cm/kept") && app.exists(&format!("crd/widgets.{group}")));
}

#[test]
fn install_and_upgrade_hooks_run_in_order_and_the_others_never() {
    let cluster = Cluster::shared_with_workloads();
    let (app, _kubelet) = (Followed::on(cluster, "src-hooks"), Kubelet::in_namespace(cluster, "src-hooks"));
    let hook = |name, phases: &str| {
        let job = workload("Job", name, "app:{{ .Values.tag }}");
        with_annotations(
            job,
            &format!("helm.sh/hook: '{phases}', helm.sh/hook-delete-policy: hook-succeeded"),
        )
    };
    let templates = [
        hook("announce", "post-install,post-upgrade"),
        workload("Deployment", "web", "app:{{ .Values.tag }}"),
        hook("seed", "pre-install"),
        hook("migrate", "pre-upgrade"),
        hook("wipe", "pre-delete"),
        hook("undo", "pre-rollback"),
        hook("probe", "test"),
    ];
    app.write_chart("tag: 1\n", &templates.concat());
    app.follow("").says("pre-delete is not run").says("pre-rollback is not run").says("delete-policy");
    app.repo.write("app/values.yaml", "tag: 2\n");
    app.push("Upgrade").exits(0);
    let writes = app.writes();
    let written = writes.iter().filter(|it| it.starts_with("patch")).map(|it| it.rsplit('/').next().unwrap());
    assert_eq!(Vec::from_iter(written), ["seed", "web", "announce", "migrate", "web", "announce"]);
}

/// Publishes `shade` 1.0.0, both in an index and in a registry.
fn publish(app: &Followed, server: &HttpsServer, template: &str) {
    app.write("shade/Chart.yaml", &chart_yaml("shade"));
    app.write("shade/templates/paint.yaml", &paint(template));
    let folder = server.served("charts");
    app.tool("helm", "kubeconfig", &format!("package shade --destination {}", folder.display()));
    app.tool("helm", "kubeconfig", &format!("repo index {}", folder.display()));
    server.push_chart("shade", "1.0.0", &std::fs::read(folder.join("shade-1.0.0.tgz")).unwrap());
}

#[test]
fn a_dependency_comes_from_an_allowed_host_and_is_held_if_it_is_published_anew() {
    for (scheme, namespace) in [("https", "src-index"), ("oci", "src-registry")] {
        let (app, server) = (Followed::new(namespace), HttpsServer::start());
        publish(&app, &server, "{{ .Values.colour }}");
        let host = server.host();
        let dependency = format!(
            "dependencies: [{{name: shade, version: 1.0.0, repository: '{scheme}://{host}/charts'}}]\n"
        );
        app.repo.write("app/Chart.yaml", &(chart_yaml("app") + &dependency));
        app.repo.write("app/values.yaml", "shade:\n  colour: red\n");
        app.add(&format!(
            "--ca-file {} --credentials {}",
            server.ca_file().display(),
            server.credentials().display()
        ));
        app.push("Begin").exits(1).says(&format!("--chart-host {host}"));
        assert_eq!(server.requests(), [""; 0]);

        app.ok(&format!("source add app --chart-host {host}"));
        app.sync("").exits(0);
        app.repo.edit("app/values.yaml", "red", "blue");
        app.push("Paint it blue").exits(0);
        app.run("why cm/paint data.colour").exits(0).says("app/values.yaml:2");

        publish(&app, &server, "dark {{ .Values.colour }}");
        app.sync("").exits(1).says("has other content than when it was applied");
        assert_eq!(app.colour("cm/paint"), "blue");
        app.sync("--accept").exits(0);
        app.run("why cm/paint data.colour").exits(0).says("published anew").never_says("values.yaml:2");
    }
}

#[test]
fn a_release_is_taken_over_as_it_is_and_then_loses_what_is_removed() {
    let app = Followed::new("src-takeover");
    let template = [
        workload("Deployment", "web", "app:{{ .Values.tag }}"),
        paint("red") + "  {{ if .Values.gloss }}finish: gloss{{ end }}\n",
        "{{ if .Values.extra }}\n".to_owned() + &config_map("extra", "red") + "{{ end }}\n",
    ];
    app.write_chart("tag: 2\ngloss: true\n", &template.concat());
    app.tool("helm", "kubeconfig", "install app repo/app --set tag=1,extra=true");
    app.repo.write(
        "app/templates/seed.yaml",
        &with_annotations(workload("Job", "seed", "app:1"), "helm.sh/hook: pre-install"),
    );
    app.add("--adopt --prune");
    app.push("Take it over").exits(1).says("the pod template of Deployment src-takeover/web differs");

    let template = app.live("deploy/web")["spec"]["template"].take();
    app.repo.edit("app/values.yaml", "tag: 2", "tag: 1");
    app.push("Match it").exits(0).says("configmap/extra").says("kubectl delete secret -n src-takeover");
    app.repo.edit("app/values.yaml", "true", "false");
    app.push("Go matt").exits(0);
    assert_eq!(app.data("paint"), json!({"colour": "red"}));
    assert_eq!(app.live("deploy/web")["spec"]["template"], template);
    assert!(app.exists("cm/extra") && !app.exists("job/seed"));
}

#[test]
fn a_local_chart_or_kustomization_is_rendered_too() {
    let app = Followed::new("src-local");
    app.write_chart("colour: red\n", &paint("{{ .Values.colour }}{{ lookup `v1` `Secret` `` `` | len }}"));
    app.write("prod.yaml", "colour: blue\n");
    app.run("apply -f repo/app --values prod.yaml").exits(0).says("`lookup`");
    assert_eq!(app.colour("cm/paint"), "blue0");

    app.repo.write("base/kustomization.yaml", "resources: [trim.yaml]\n");
    app.repo.write("base/trim.yaml", &config_map("trim", "white"));
    app.repo.write("prod/kustomization.yaml", "resources: [../base]\nnamePrefix: prod-\n");
    app.run("plan -f repo/prod").exits(0).says("prod-trim");
    app.run("plan -f repo/prod --values prod.yaml").exits(2).says("--values");
}

#[test]
fn a_takeover_that_would_change_anything_waits_even_under_a_daemon() {
    let app = Followed::new("src-forgotten");
    let template = paint("{{ .Values.colour }}") + "  {{ if .Values.gloss }}finish: gloss{{ end }}\n";
    app.write_chart("colour: red\n", &template);
    app.tool("helm", "kubeconfig", "install app repo/app --set colour=blue,gloss=true");
    app.repo.commit("Begin");
    let daemon = app.daemon();
    app.add("--adopt");
    app.sync("")
        .exits(1)
        .says("the takeover would change ConfigMap src-forgotten/paint in data.colour")
        .says("data.finish");
    assert_eq!(app.colour("cm/paint"), "blue");
    app.repo.write("app/values.yaml", "colour: blue\ngloss: true\n");
    app.push("Add the values").exits(0);
    app.sync("").exits(0).says("`helm uninstall` would still delete it all");
    daemon.stop();
}
