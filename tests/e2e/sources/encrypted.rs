//! Files that are encrypted with sops.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::json;

use super::{Followed, paint};
use crate::support::manifests::*;

/// Makes the key `age.key` if there is none.
fn encrypt(app: &Followed, file: &str, text: &str) {
    if !app.path("age.key").exists() {
        app.tool("age-keygen", "kubeconfig", "-o age.key");
    }
    let recipient = app.tool("age-keygen", "kubeconfig", "-y age.key");
    app.repo.write(file, text);
    app.tool("sops", "kubeconfig", &format!("encrypt --in-place --age {} repo/{file}", recipient.trim()));
}

#[track_caller]
fn assert_sealed(app: &Followed, value: &str) {
    for command in ["log -o json", "blame cm/paint", "why cm/paint", "history", "status", "plan --source app"]
    {
        app.run(command).never_says(value);
    }
    for file in app.files("state") {
        let content = std::fs::read(&file).unwrap();
        assert!(!String::from_utf8_lossy(&content).contains(value), "{} has it", file.display());
    }
}

#[test]
fn a_decrypted_value_is_sealed_wherever_it_lands() {
    let app = Followed::new("src-sops");
    app.write_chart("", &(paint("db://{{ .Values.password }}@db") + &config_map("trim", "white")));
    encrypt(&app, "app/secrets.yaml", "password: first-hunter\n");
    app.follow("--values secrets.yaml --sops-key age.key").never_says("hunter");
    encrypt(&app, "app/secrets.yaml", "password: second-hunter\n");
    app.push("Rotate it").exits(0).never_says("hunter");
    assert_eq!(app.colour("cm/paint"), "db://second-hunter@db");
    app.run("why cm/paint data.colour").exits(0).says("app/secrets.yaml").says("Rotate it");
    app.run("blame cm/trim").exits(0).says("white");

    app.repo.git("switch --create spy");
    app.repo
        .write("app/templates/spy.yaml", &config_map("spy", "{{ .Values.password | upper }}"))
        .commit("Spy");
    app.repo.git("switch main");
    app.run("plan --source app --ref spy -o markdown").exits(0).says("Not planned").never_says("HUNTER");

    app.repo.write("app/templates/fail.yaml", "{{ fail (.Values.password | upper) }}");
    app.push("Fail").exits(1).never_says("HUNTER");
    assert_sealed(&app, "hunter");
}

#[test]
fn a_file_is_decrypted_before_kustomize_and_only_if_it_is_whole() {
    let app = Followed::new("src-sops-base");
    app.repo.write("app/kustomization.yaml", "namespace: src-sops-base\nresources: [login.yaml]\n");
    encrypt(&app, "app/login.yaml", &secret("login", "hunter2"));
    app.add("--prune");
    app.push("Begin").exits(1).says("--sops-key");
    app.tool("age-keygen", "kubeconfig", "-o other.key");
    app.ok("source add app --sops-key other.key");
    app.sync("").exits(1).says("the sops key does not open it");
    app.ok("source add app --sops-key age.key");
    app.sync("").exits(0);
    assert_eq!(app.live("secret/login")["data"]["password"], BASE64_STANDARD.encode("hunter2"));

    app.repo.edit("app/login.yaml", "stringData:\n", "stringData:\n    more_unencrypted: added\n");
    app.push("Alter it").exits(1).says("it was altered after it was encrypted");
    assert_eq!(app.writes().len(), 1);
}

/// The pods of `web` have the encrypted `licence` in the variable `OLD`.
fn licensed(namespace: &'static str) -> Followed {
    let app = Followed::new(namespace);
    let web = workload("Deployment", "web", "app:1")
        .replace("name: main", "name: main, env: [{name: OLD, value: '{{ .Values.licence }}'}]");
    app.write_chart(
        "",
        &(with_annotations(paint("red"), "sum: 's{{ .Values.licence | sha256sum }}'") + &web),
    );
    encrypt(&app, "app/secrets.yaml", "licence: first-hunter\n");
    app.follow("--values secrets.yaml --sops-key age.key");
    app
}

#[test]
fn a_value_stays_masked_when_an_undone_rollout_brings_it_back_under_its_old_name() {
    let app = licensed("src-undone");
    let old = app.live("deploy/web");
    app.repo.edit("app/templates/all.yaml", "OLD", "NEW");
    encrypt(&app, "app/secrets.yaml", "licence: second-hunter\n");
    app.push("Rename and rotate it").exits(0);
    let undone = json!({"metadata": {"annotations": old["metadata"]["annotations"]}, "spec": old["spec"]});
    app.patch("deploy/web", undone);
    app.sync("").exits(0);
    assert!(app.live("deploy/web").to_string().contains("first-hunter"));
    app.run("export").exits(0).never_says("hunter");
}

#[test]
fn a_pull_request_says_when_encrypted_values_hide_a_change() {
    let app = licensed("src-hidden");
    let plan = |branch: &str, edit: &dyn Fn()| {
        app.repo.git(&format!("switch --create {branch}"));
        edit();
        app.repo.commit("Edit");
        app.repo.git("switch main");
        app.run(&format!("plan --source app --ref {branch} --check"))
    };
    let edit = |from, to| _ = app.repo.edit("app/templates/all.yaml", from, to);
    plan("idle", &|| ()).exits(0).never_says("unknown changes");
    plan("renamed", &|| edit("OLD", "NEW")).exits(3).says("1 to update");
    plan("hashed", &|| edit("sha256sum", "sha1sum")).exits(3).says("unknown changes");
    plan("rotated", &|| encrypt(&app, "app/secrets.yaml", "licence: other-hunter\n"))
        .exits(3)
        .says("unknown changes");
}

#[test]
fn neither_ciphertext_nor_a_name_from_a_decrypted_value_is_applied() {
    let app = licensed("src-truncated");
    app.repo.write(
        "app/templates/named.yaml",
        &config_map("at-{{ .Values.licence | replace `-` `` | trunc 10 }}", "red"),
    );
    app.push("Name it").exits(1).says("cannot be sealed").never_says("firsthunte");
    let whole = app.repo.remove("app/templates/named.yaml").read("app/secrets.yaml");
    app.repo.write("app/secrets.yaml", whole.split("sops:").next().unwrap());
    app.push("Truncate it")
        .exits(1)
        .says("app/secrets.yaml has encrypted values, and has lost its sops section");
}
