//! A source writes as its set's account, and one that is added over HTTPS gets none of the daemon's credentials.

use super::Team;
use crate::support::https_server::{HttpsServer, PUBLIC};
use crate::support::manifests::*;
use crate::support::{Cluster, Project, Repository};

#[test]
fn whoever_can_push_gets_no_more_than_the_sets_account_has() {
    let team = Team::start("team-source");
    let (deployer, repository) = (team.deployer(), Repository::init(team.path("repository")));
    repository.write("a.yaml", &config_map("a", "red")).commit("First");
    team.ok("source add team-source --git repository");
    deployer.ok("source sync team-source");
    repository.write("a.yaml", &config_map("a", "blue")).commit("Repaint");
    deployer.run("plan --source team-source").exits(0).says("red → blue");
    deployer.ok("source sync team-source");
    deployer.run("why cm/a").exits(0).says("a.yaml:7").says("Repaint");
    let outsider = team.member("outsider", "");
    outsider
        .run("why cm/a")
        .exits(0)
        .says("a source that you may not see")
        .never_says("Repaint")
        .never_says("uid");
    assert_eq!(outsider.json("source list")["sources"], serde_json::json!([]));

    repository.write("b.yaml", &in_namespace(config_map("b", "red"), "kube-public")).commit("Reach out");
    deployer.run("source sync team-source").exits(1).says("may not patch");
    assert!(team.cluster.get("cm/b", "kube-public").is_none());
    assert_eq!(Vec::from_iter(team.cluster.impersonated_by(&team.user)), [team.account.user()]);
    deployer.ok("source pause team-source");
    deployer.run("source remove team-source").exits(1).says("may not admin");
}

#[test]
fn a_source_that_is_added_over_https_is_fetched_without_the_daemons_credentials_or_clones() {
    let git = HttpsServer::start();
    let trust = |project: &mut Project| {
        project.write(
            ".gitconfig",
            &format!("[credential]\nhelper = store --file {}\n", git.credentials().display()),
        );
        project.environment.push(("GIT_SSL_CAINFO".into(), git.ca_file().display().to_string()));
    };
    let team = Team::start_with(Cluster::shared(), "team-anonymous", trust, "");
    let [private, public] =
        ["private", &format!("{PUBLIC}/shop")].map(|path| Repository::init(git.served(path)));
    let commit = private.write("a.yaml", &config_map("private", "zebra")).commit("First");
    public.write("a.yaml", &config_map("public", "red")).commit("First");
    team.ok(&format!(
        "source add theirs --git https://{}/private --commit {commit} --target dir:out",
        git.host()
    ));
    team.ok("source sync theirs");

    let admin = team.member("admin", "get,apply,admin");
    let add = |arguments: String| {
        admin.run(&format!("source add team-anonymous -n team-anonymous --git {arguments}"))
    };
    add(format!("https://{}/private --credentials {}", git.host(), git.credentials().display()))
        .exits(1)
        .says("cannot name");
    add(format!("https://{}/private --commit {commit}", git.host())).exits(0);
    admin.run("source sync team-anonymous").exits(1).says("cannot fetch");
    add(format!("https://{}/{PUBLIC}/shop", git.host())).exits(0);
    admin.ok("source sync team-anonymous");
    assert!(
        team.cluster.get("cm/public", team.name).is_some()
            && team.cluster.get("cm/private", team.name).is_none()
    );
    admin.ok("source add team-anonymous --prune");
    admin.ok("source remove team-anonymous");
}

#[test]
fn a_takeover_reads_helms_record_only_if_the_account_may() {
    let team = Team::start("team-takeover");
    let deployer = team.deployer();
    deployer.write("chart/Chart.yaml", "{apiVersion: v2, name: chart, version: 1.0.0}");
    deployer.write("chart/templates/a.yaml", &in_namespace(config_map("a", "red"), team.name));
    let plan = "plan -f chart --set team-takeover --adopt --release bank -n kube-system";
    deployer.run(plan).exits(1).says(r#"may not list secrets in the namespace "kube-system""#);
}
