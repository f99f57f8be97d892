//! Manifests as editors and other tools write them give what kubectl makes of them.

use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::net::UnixStream;

use serde_json::{Value, json};

use crate::support::manifests::*;
use crate::support::{Cluster, Project, Run, Sandbox};

/// Pipes the text to kubectl in one namespace and to us in another, and compares the objects.
#[track_caller]
fn applies_as_kubectl_does(sandbox: &Sandbox, namespace: &str, text: &str, objects: usize) {
    let (cluster, theirs) = (Cluster::shared(), format!("{namespace}-kubectl"));
    cluster.kubectl(&["create", "namespace", &theirs]);
    cluster.kubectl_stdin(&["create", "--validate=false", "-n", &theirs, "-f", "-"], text);
    sandbox.write("piped", text);
    let piped = sandbox.command("apply -f -").stdin(File::open(sandbox.path("piped")).unwrap()).output();
    Run::from(piped.unwrap()).exits(0).says(&format!("{objects} created"));
    let [ours, theirs] = [namespace, &theirs].map(|namespace| {
        let list = cluster.get("configmaps,secrets,deployments", namespace).unwrap();
        let content = |object: &Value| {
            let mut object = object.clone();
            wherefore_model::object::strip_to_declarable(&mut object);
            let metadata = &object["metadata"];
            json!([
                metadata["name"],
                metadata["labels"],
                metadata["annotations"],
                object["data"],
                object["spec"]
            ])
        };
        list["items"].as_array().unwrap().iter().map(content).collect::<Vec<_>>()
    });
    assert_eq!(ours, theirs);
    sandbox.run("plan -f piped --check").exits(0);
}

#[test]
fn the_output_of_helm_template() {
    let sandbox = Sandbox::new("from-helm");

    sandbox.tool("helm", "kubeconfig", "create shop");
    sandbox.write("shop/templates/off.yaml", "# Nothing is switched on here.\n");
    let rendered = sandbox.tool("helm", "kubeconfig", "template shop ./shop --skip-tests");
    applies_as_kubectl_does(&sandbox, "from-helm", &rendered, 3);
}

#[test]
fn the_output_of_kustomize() {
    let sandbox = Sandbox::new("from-kustomize");
    sandbox.write("base/web.yaml", &deployment("web"));
    sandbox.write("base/app.conf", "mode = on\r\n\ttabbed: é \n");
    sandbox.write(
        "base/kustomization.yaml",
        "apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\nresources: [web.yaml]\nnamePrefix: eu-\n\
        configMapGenerator: [{name: settings, files: [app.conf], literals: [port=080, debug=no]}]\n\
        secretGenerator: [{name: login, literals: [password=a-password-that-is-long-enough-for-its-base64-to-be-wrapped-in-lines]}]\n",
    );
    let built = sandbox.tool("kubectl", "kubeconfig", "kustomize base");
    applies_as_kubectl_does(&sandbox, "from-kustomize", &built, 3);
}

#[test]
fn a_file_from_windows_with_lists_merges_and_empty_documents() {
    let text = "\u{feff}---\n# Nothing here.\n---\napiVersion: v1\nkind: List\nitems:\n\
        - {apiVersion: v1, kind: ConfigMap, metadata: {name: base}, data: &base {zone: north, tier: low}}\n\
        - {apiVersion: v1, kind: ConfigMap, metadata: {name: key-last}, data: {<<: *base, tier: high}}\n\
        - {apiVersion: v1, kind: ConfigMap, metadata: {name: merge-last}, data: {tier: high, <<: *base}}\n\
        ---\n---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: text}\n\
        data:\n  on: 2026-01-02\n  time: 1:30\n  script: |\n    one\n    two\n---\n";
    applies_as_kubectl_does(&Sandbox::new("from-windows"), "from-windows", &text.replace('\n', "\r\n"), 4);
}

#[test]
fn a_label_written_twice_and_a_comment_on_a_separator() {
    let twice =
        config_map("twice", "red").replace("metadata:\n", "metadata:\n  labels: {app: shop, app: shop}\n");
    let text = twice + &config_map("next", "red").replace("---", "---# Source: next.yaml");
    applies_as_kubectl_does(&Sandbox::new("from-charts"), "from-charts", &text, 2);
}

#[test]
fn utf_16_in_files_standard_input_and_templates() {
    let project = Project::without_cluster();
    for to_bytes in [u16::to_le_bytes, u16::to_be_bytes] {
        let write = |name: &str, text: &str| {
            let text = format!("\u{feff}{}", text.replace('\n', "\r\n"));
            std::fs::write(project.path(name), Vec::from_iter(text.encode_utf16().flat_map(to_bytes)))
                .unwrap();
        };
        let stack = "---\napiVersion: wherefore.dev/v1\nkind: Stack\nmetadata: {name: queue}\n\
            spec: {region: eu-west-1, templateFile: queue.yaml}\n";
        write("queue.yaml", "Description: Büro\nResources:\n  Queue: {Type: 'AWS::SQS::Queue'}\n");
        write("app.yaml", &(config_map("a", "grün😀") + stack));
        let rendered = project.run("render -f app.yaml").exits(0).says("grün😀").says("Büro").stdout;
        let piped =
            project.command("render -f -").stdin(File::open(project.path("app.yaml")).unwrap()).output();
        assert_eq!(Run::from(piped.unwrap()).exits(0).stdout, rendered);

        write("app.yaml", &(config_map("a", "red") + "  colour: blue\n"));
        project.run("render -f app.yaml").exits(2).says("app.yaml:8: the key \"colour\" appears twice");
    }
}

#[test]
fn a_stream_of_json_objects() {
    let object = |name| json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"a": "\u{1b}é😀"}});
    let text = format!("{:#}\n{}", object("pretty"), object("tight")).replace("  ", "\t");
    applies_as_kubectl_does(&Sandbox::new("from-json"), "from-json", &text, 2);
}

#[test]
fn what_kubectl_get_prints_is_adopted_unchanged_and_can_be_restored() {
    let sandbox = Sandbox::new("from-get");
    let service = "---\napiVersion: v1\nkind: Service\nmetadata: {name: web}\nspec: {ports: [{port: 80}]}\n";
    let documents =
        [config_map("settings", "red"), secret("login", "hunter2"), deployment("web"), service.into()];
    sandbox.kubectl_stdin("apply -f -", &documents.concat());
    let spec = sandbox.live("deploy/web")["spec"].take();
    for format in ["yaml", "json"] {
        let arguments = format!("get cm,secret,deploy,svc --show-managed-fields -o {format}");
        sandbox.write(&format!("all.{format}"), &sandbox.tool("kubectl", "kubeconfig", &arguments));
    }
    sandbox.run("apply -f all.yaml").exits(0).says("4 adopted");
    sandbox.run("apply -f all.json").exits(0).says("4 in sync");
    assert_eq!(sandbox.live("deploy/web")["spec"], spec);
    sandbox.run("export").exits(0).never_says("hunter2").never_says("aHVudGVyMg");

    sandbox.kubectl("delete cm/settings secret/login deploy/web");
    sandbox.run("apply -f all.yaml").exits(0).says("3 created");
    assert_eq!(sandbox.live("deploy/web")["spec"], spec);
}

#[test]
fn a_definition_too_large_for_client_side_apply_passes() {
    let (sandbox, group) = (Sandbox::new("large"), "large.example.com");
    let field =
        |number| format!("          field{number}: {{type: string, description: {}}}\n", "word ".repeat(190));
    let fields: String = (0..1000).map(field).collect();
    let schema = format!(
        "\n        type: object\n        x-kubernetes-preserve-unknown-fields: true\n        properties:\n{fields}"
    );
    let definition = widget_definition(group)
        .replace(" {type: object, x-kubernetes-preserve-unknown-fields: true}\n", &schema);
    assert!(definition.len() > 950_000);
    let _daemon = sandbox.daemon();
    sandbox.apply(&[definition, widget(group, "one")], "").exits(0).says("2 created");
    sandbox.run("plan -f app.yaml --check").exits(0);
}

#[test]
fn input_beyond_a_limit_is_refused_with_its_place_and_nothing_is_recorded() {
    let project = Project::without_cluster();
    let laughs: String = (1..12)
        .map(|level| format!("  l{level}: &l{level} [{}]\n", format!("*l{}, ", level - 1).repeat(9)))
        .collect();
    for (document, problem) in [
        (config_map("a", &"x".repeat(3 << 20)), "larger than 3 MiB"),
        (config_map("a", &("[".repeat(101) + &"]".repeat(101))), "100"),
        (config_map("a", "&l0 red") + &laughs, "alias"),
        (config_map(r#""a\e[2J""#, "red"), "not a valid name"),
        (config_map("a", "\u{1b}[2J"), "control character"),
    ] {
        project
            .apply(&[document], "--target dir:out")
            .exits(2)
            .says("app.yaml:")
            .says(problem)
            .never_says("\u{1b}");
    }
    File::create(project.path("app.yaml")).unwrap().set_len((64 << 20) + 1).unwrap();
    project.run("apply -f app.yaml --target dir:out").exits(2).says("64 MiB");
    assert!(!project.path("out").exists() && !project.path("state/journal").exists());
}

#[test]
fn a_request_beyond_the_limit_is_refused_and_the_daemon_goes_on() {
    let project = Project::without_cluster();
    let _daemon = project.daemon();
    let (mut socket, length) =
        (UnixStream::connect(project.path("state/wherefore.sock")).unwrap(), (256 << 20) + 1);
    write!(
        socket,
        "POST /v1/apply HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\nContent-Length: {length}\r\n\r\n"
    )
    .unwrap();
    // The daemon may hang up before it has read everything.
    let mut answer = String::new();
    let _ = socket.write_all(&vec![b' '; length]);
    let _ = socket.read_to_string(&mut answer);
    assert!(answer.starts_with("HTTP/1.1 400") && answer.contains("256 MiB"), "{answer}");
    project.apply(&[config_map("a", "red")], "--target dir:out").exits(0);
}
