//! Tokens, certificates, limits, and the commands that cannot be sent.

use serde_json::{Value, json};

use super::Team;
use crate::support::manifests::*;
use crate::support::team::TeamServer;
use crate::support::tls::{CERTIFICATE, KEY, make_certificate};
use crate::support::{Cluster, Project, eventually, in_repository};

#[test]
fn without_a_valid_token_every_route_answers_401_before_the_body_is_sent() {
    let team = Team::start("team-tokens");
    let for_cluster = team.cluster.kubectl(&["create", "token", "deploy", "-n", team.name]);
    let tokens = ["made-up", for_cluster.trim(), &team.cluster.admin().token]
        .map(|it| format!("authorization: Bearer {it}"));
    let document: Value =
        std::fs::read_to_string(in_repository("schema/openapi.json")).unwrap().parse().unwrap();
    for path in document["paths"].as_object().unwrap().keys().map(String::as_str).chain([
        "/",
        "/page/app.js",
        "/other",
    ]) {
        for header in tokens
            .iter()
            .map(String::as_str)
            .chain(["authorization: Basic YTpi", "cookie: __Host-wherefore=a"])
        {
            let mut connection = team.server.connect();
            connection.send(&format!("POST {path}"), &[header, "content-length: 1000000"], "");
            assert_eq!(connection.answer().status, 401, "{path}");
        }
    }
    let mut stranger = team.member("stranger", "");
    stranger.project.environment.push(("WHEREFORE_TOKEN".into(), for_cluster.clone()));
    stranger.run("status").exits(1).says("--audience wherefore").never_says(for_cluster.trim());
}

#[test]
fn a_setting_lets_in_tokens_that_are_for_the_cluster_itself() {
    let team = Team::start_with(Cluster::shared(), "team-cluster-tokens", |_| {}, "--cluster-tokens true");
    let (user, mut member) = (team.cluster.unprivileged(), team.member("person", ""));
    member.run("version").exits(0).says(&format!("Signed in as: {}", member.user));
    member.write("token", &format!("\u{feff}{}\r\n", user.token));
    member.run("version --token-file token").exits(0).says(&format!("Signed in as: {}", user.name));
    member.project.environment.push(("WHEREFORE_TOKEN_FILE".into(), "token".into()));
    member.run("version").exits(2).says("both");
}

#[test]
fn what_works_on_the_state_folder_or_names_a_kubeconfig_is_refused_with_a_server() {
    let team = Team::start("team-local-only");
    let admin = team.member("admin", "get,plan,apply,admin");
    for command in [
        "verify",
        "replay",
        "export",
        "import f",
        "backup d",
        "restore d",
        "compact --before 1",
        "redact",
        "activate",
        "ingest f",
        "ui",
        "daemon",
        "move --set s",
        "status --state s",
        "status --context c",
    ] {
        admin.run(command).exits(2).says("--server");
    }
    admin
        .apply(&[config_map("a", "red")], &format!("{} --target dir:out", team.place()))
        .exits(2)
        .says("--target");
    admin.run("render -f app.yaml").exits(0).says("colour: red");
    assert!(!admin.path("state").exists() && !admin.path("out").exists());
    for (path, body) in [("/v1/activate", json!({"dry_run": true})), ("/v1/compact", json!({"before": "1"}))]
    {
        assert_eq!(admin.post(path, &body).status, 404);
    }
    assert_eq!([admin.get("/metrics").status, admin.get("/healthz").status], [404, 200]);
    team.run("status --server-ca certificate.pem").exits(2).says("--server-ca needs --server");
    team.run("status --server http://127.0.0.1:1 --token-file key.pem").exits(2).says("https://");
}

#[test]
fn a_new_certificate_is_served_without_a_restart_and_half_of_one_is_not() {
    let team = Team::start("team-certificate");
    let member = team.member("reader", "");
    member.write("old.pem", &team.read(CERTIFICATE));
    make_certificate(&member.path(""));
    member.run(&format!("status --server-ca {CERTIFICATE}")).exits(1).says("invalid peer certificate");

    team.write(CERTIFICATE, &member.read(CERTIFICATE));
    eventually("the mismatch is logged", || {
        team.read("daemon.log").contains("the earlier certificate stays in use")
    });
    member.ok("status --server-ca old.pem");
    team.write(KEY, &member.read(KEY));
    eventually("the new one is served", || {
        member.run(&format!("status --server-ca {CERTIFICATE}")).code == Some(0)
    });
    member.run("status --server-ca old.pem").exits(1);
}

#[test]
fn settings_that_cannot_work_are_refused_by_name_at_the_start() {
    let project = Project::on(Cluster::shared(), "default");
    let flags = TeamServer::of(&project).flags();
    for (arguments, says) in [
        ("--https 127.0.0.1:0".into(), "needs tls-cert"),
        ("--tls-key key.pem".into(), "tls-key needs https"),
        (flags.replace(KEY, CERTIFICATE), "there is no private key"),
        (flags.replace(CERTIFICATE, KEY), "there is no certificate"),
        (format!("{flags} --home-context other"), "no context named other"),
        (format!("{flags} --oidc-client-id a"), "needs oidc-issuer-url"),
        (format!("{flags} --oidc-issuer-url https://127.0.0.1:9 --oidc-client-id a"), "needs public-url"),
    ] {
        project.run(&format!("daemon {arguments}")).exits(2).says(says);
    }
    let provider =
        "--oidc-issuer-url https://127.0.0.1:9 --oidc-client-id a --public-url https://127.0.0.1:9";
    let with_secret =
        |file| project.run(&format!("daemon {flags} {provider} --oidc-client-secret-file {file}"));
    with_secret("hunter2").exits(2).says("oidc-client-secret-file").never_says("hunter2");
    project.write("empty", "\u{feff}\n");
    with_secret("empty").exits(2).says("is empty");
}

#[test]
fn one_caller_has_only_so_many_requests_and_bytes_and_keeps_nobody_else_out() {
    let team = Team::start("team-limits");
    let (greedy, other) = (team.member("greedy", ""), team.member("other", ""));
    let open = |_| {
        let mut connection = team.server.connect();
        assert_eq!(connection.ask("GET /v1/log/stream", &[&greedy.authorization()], "").status, 200);
        connection
    };
    let streams = Vec::from_iter((0..32).map(open));
    assert_eq!([greedy.get("/v1/status").status, other.get("/v1/status").status], [429, 200]);
    drop(streams);
    eventually("it is let in again", || greedy.get("/v1/status").status == 200);

    let mut connection = team.server.connect();
    connection.send("POST /v1/apply", &[&greedy.authorization(), "content-length: 33554433"], "");
    assert!(connection.answer().body.contains("larger than 32 MiB"));
}

#[test]
fn while_the_cluster_is_down_https_answers_503_and_the_socket_still_answers() {
    let team = Team::start_with(Box::leak(Box::new(Cluster::start())), "shop", |_| {}, "");
    let deployer = team.deployer();
    deployer.apply(&[config_map("a", "red")], &team.place()).exits(0);
    team.cluster.stop_server();
    eventually("what the cluster had said is too old", || {
        deployer.get("/v1/why?resource=cm/a").status == 503
    });
    deployer.run("why cm/a").exits(1).says("the cluster cannot be asked");
    team.run("why cm/a").exits(0).says("was created");
    team.cluster.start_server();
    eventually("it answers again", || deployer.get("/v1/why?resource=cm/a").status == 200);
    team.cluster.stop_server();
}
