//! Files that are encrypted with sops.

use base64::prelude::{BASE64_STANDARD, Engine as _};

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
