//! A set whose account writes what its deployer may not get.

use super::Team;
use crate::support::manifests::*;

#[test]
fn a_deployer_hears_why_their_own_secret_failed_and_no_gate_passes_on_it() {
    let team = Team::start("hidden-failure");
    let (deployer, place) = (team.deployer(), team.place());
    let good = [config_map("a", "red"), secret("login", "x")];
    deployer.apply(&good, &place).exits(0);
    deployer.ok("status --set hidden-failure --check");
    deployer.edit("app.yaml", "red", "blue");
    deployer.ok(&format!("plan -f app.yaml {place} --out plan.json"));
    deployer.ok("apply --plan plan.json");

    let bad = secret("bad", "x") + "type: kubernetes.io/tls\n";
    deployer.apply(&[bad], &place).exits(1).says("tls.crt");
    deployer.run("status --set hidden-failure --check").exits(3).says("may not see").never_says("bad");
    deployer.run("sets").says("a problem that you may not see");
    team.member("outsider", "").run("status --check").exits(0);
    deployer.run("delete secret/bad").exits(2);
    deployer.ok(&format!("delete secret/bad {place}"));
    deployer.ok("status --set hidden-failure --check");
}

#[test]
fn history_gives_no_visible_cause_in_the_place_of_a_hidden_one() {
    let team = Team::start("hidden-root");
    team.account.allow(team.cluster, team.name, "create,patch", "deployments");
    let deployer = team.deployer();
    deployer.account.allow(team.cluster, team.name, "get", "deployments");
    let rotate = |password| team.apply(&[immutable(secret("platform", password))], "--set platform").exits(0);
    rotate("first-password");
    let user = deployment("api").replace("name: login", "name: platform");
    deployer.apply(&[user], &team.place()).exits(0);
    rotate("second-password").says("Deployment hidden-root/api");
    let rows = deployer.json("history deploy/api")["rows"].take();
    let rows =
        Vec::from_iter(rows.as_array().unwrap().iter().map(|row| format!("{} {}", row["who"], row["what"])));
    assert!(
        matches!(&rows[..], [own, other] if !own.contains("updated") && other.starts_with("\"hidden\"")),
        "{rows:?}"
    );
}

#[test]
fn a_deployer_cannot_hold_the_deletion_of_data_in_another_namespace() {
    let team = Team::start("hidden-hold");
    let holder = annotated(config_map("a", "red"), "depends-on", "persistentvolumeclaim/kube-public/data");
    team.deployer().apply(&[holder], &team.place()).exits(1).says("would hold its deletion");
}

#[test]
fn a_deployer_can_roll_back_past_a_change_of_rules_and_hears_of_every_missing_right_at_once() {
    let team = Team::start("hidden-rules");
    let (deployer, place) = (team.deployer(), team.place());
    let red = deployer.apply(&[config_map("a", "red")], &format!("{place} -o json")).json()["change"].take();
    team.ok("configure --set hidden-rules --on-drift strict");
    deployer.apply(&[config_map("a", "blue")], &place).exits(0);
    deployer.run(&format!("rollback --set hidden-rules --to {red}")).exits(1).says("--keep-rules");
    deployer.ok(&format!("rollback --set hidden-rules --to {red} --keep-rules"));
    team.run("configure --set hidden-rules").says("strict");
    assert_eq!(team.colour_of("a").unwrap(), "red");
    deployer
        .apply(&[deployment("web"), claim("data", "fast")], &place)
        .exits(1)
        .says("deployments")
        .says("persistentvolumeclaims");
    deployer.run(&format!("status --token-file {}", deployer.token)).exits(2).never_says(&deployer.token);
}
