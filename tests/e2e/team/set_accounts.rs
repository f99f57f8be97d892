//! Nobody can do through wherefore what the set's service account may not.

use super::Team;
use crate::support::manifests::*;
use crate::support::team::Account;
use crate::support::{Cluster, Project, eventually, linger};

fn binding_to_admin(account: &Account) -> String {
    format!(
        "---\n{{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {{name: boss}}, \
        roleRef: {{apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}}, \
        subjects: [{{kind: User, name: '{}'}}]}}\n",
        account.user()
    )
}

#[test]
fn what_the_account_may_not_write_is_neither_written_nor_planned_nor_recorded() {
    let team = Team::start("team-account");
    let (deployer, place) = (team.deployer(), team.place());
    let other = Project::on(team.cluster, "team-account-other");
    other.apply(&[config_map("theirs", "zebra")], "").exits(0);
    let head = team.events().len();
    for forbidden in [
        in_namespace(config_map("theirs", "mine"), "team-account-other"),
        deployment("web"),
        binding_to_admin(&deployer.account),
        namespace("team-account-new"),
    ] {
        deployer
            .apply(&[config_map("a", "red"), forbidden], &place)
            .exits(1)
            .says("app.yaml:")
            .says("team-account/deploy, may not patch");
        deployer
            .run(&format!("plan -f app.yaml {place} --adopt"))
            .exits(1)
            .says("forbidden")
            .never_says("zebra");
    }
    assert_eq!((team.events().len(), team.cluster.writes(&team.user)), (head, Vec::new()));
    deployer.run(&format!("apply -f app.yaml {place} --include a")).exits(0);
}

#[test]
fn the_cluster_itself_refuses_what_a_review_cannot_foresee() {
    let team = Team::start("team-escalation");
    let deployer = team.deployer();
    team.account.allow(team.cluster, team.name, "create,patch", "rolebindings");
    deployer.account.allow(team.cluster, team.name, "get", "rolebindings");
    deployer.apply(&[binding_to_admin(&deployer.account)], &team.place()).exits(1).says("not currently held");
    team.run(&format!("configure --set {} --unset service-account", team.name)).exits(2).says("RoleBinding");
    linger();
    assert!(team.cluster.get("rolebinding/boss", team.name).is_none());
}

#[test]
fn repairs_and_deletions_impersonate_too_also_after_a_restart_and_a_rollback() {
    let mut team = Team::start("team-repairs");
    let set = team.name;
    team.ok(&format!("configure --set {set} --unset service-account"));
    team.apply(&[config_map("a", "red")], &team.place()).exits(0);
    let before_opening = team.events().len();
    let limited = Account::create(team.cluster, set, "limited");
    let binding = limited.allow(team.cluster, set, "create,patch", "configmaps");
    team.ok(&format!("configure --set {set} --service-account {set}/limited"));
    let deployer = team.deployer();
    deployer.apply(&[config_map("a", "blue")], &team.place()).exits(0);
    deployer.ok(&format!("rollback --set {set} --to {before_opening}"));
    assert_eq!(
        team.json(&format!("configure --set {set}"))["spec"]["service-account"],
        format!("{set}/limited")
    );

    team.daemon.take().unwrap().stop();
    team.daemon = Some(team.daemon_with(&team.server.flags()));
    team.cluster.kubectl(&["delete", "rolebinding", &binding, "-n", set]);
    team.cluster.kubectl(&["patch", "cm/a", "-n", set, "-p", r#"{"data": {"colour": "grey"}}"#]);
    deployer.comes_to_say("status cm/a", &format!("User \"{}\" cannot patch", limited.user()));
    team.ok(&format!("configure --set {set} --service-account {set}/deploy"));
    eventually("it is repaired", || team.cluster.get("cm/a", set).unwrap()["data"]["colour"] == "red");

    team.ok(&format!("configure --set {set} --service-account {set}/limited"));
    deployer.run(&format!("delete cm/a -n {set}")).exits(1).says("cannot delete");
    assert!(team.cluster.get("cm/a", set).is_some());
}

#[test]
fn a_rollback_changes_rules_only_for_an_admin() {
    let team = Team::start("team-rules");
    let (deployer, rollback) = (team.deployer(), "rollback --set team-rules --previous");
    deployer.apply(&[config_map("a", "red")], &team.place()).exits(0);
    team.ok("configure --set team-rules --on-drift strict");
    deployer.run(rollback).exits(1).says("needs the verb admin");
    team.member("admin", "apply,admin").ok(rollback);
}

#[test]
fn an_account_is_named_only_by_somebody_who_may_impersonate_it() {
    let team = Team::start("team-opening");
    let admin = team.member("admin", "");
    admin.account.allow(team.cluster, "", "get,apply,admin", "sets/fresh");
    let open = "configure --set fresh --service-account team-opening/deploy";
    admin
        .run(open)
        .exits(1)
        .says(r#"may not impersonate serviceaccounts "deploy" in the namespace "team-opening""#);
    admin.account.allow(team.cluster, team.name, "impersonate", "serviceaccounts/deploy");
    admin
        .run("configure --set fresh --service-account kube-system/deploy")
        .exits(1)
        .says("may not impersonate");
    admin.run("configure --set fresh --service-account deploy").exits(2).says("NAMESPACE/NAME");
    admin.ok(open);
    admin.apply(&[config_map("a", "red")], "--set fresh -n team-opening").exits(0);
}

#[test]
fn a_kubeconfig_that_impersonates_already_does_not_take_the_accounts_place() {
    let team = Team::start_with(
        Cluster::shared(),
        "team-as",
        |project| {
            project.edit(
                "kubeconfig",
                r#""token":"#,
                r#""as":"root","as-groups":["system:masters"],"token":"#,
            )
        },
        "",
    );
    team.apply(&[config_map("a", "red")], &team.place()).exits(1).says("cannot impersonate");
    assert!(team.cluster.get("cm/a", team.name).is_none());
}

#[test]
fn the_set_names_its_cluster_whose_own_rules_say_who_sees_its_objects() {
    let other = Cluster::start();
    let add_context = |project: &mut Project| {
        project.write("other", &other.kubeconfig(&other.admin(), "other", None).to_string());
        let files = format!("{}:{}", project.path("kubeconfig").display(), project.path("other").display());
        project.environment.push(("KUBECONFIG".into(), files));
    };
    let team = Team::start_with(Cluster::shared(), "team-clusters", add_context, "");
    Account::create(&other, "default", "deploy").allow(&other, "default", "create,patch", "configmaps");
    team.ok("configure --set far --service-account default/deploy --context other");
    let deployer = team.deployer();
    deployer.account.allow(team.cluster, "", "apply", "sets/far");
    deployer.account.allow(team.cluster, "default", "get", "configmaps");
    deployer.apply(&[config_map("near", "red")], &team.place()).exits(0);
    deployer.apply(&[config_map("far", "red")], "--set far").exits(0).says("the details are left out");
    assert!(other.get("cm/far", "default").is_some() && team.cluster.get("cm/far", "default").is_none());
    deployer.run("why cm/far").exits(2);
    deployer.account.allow(&other, "default", "get", "configmaps");
    deployer.comes_to_say("why cm/far", "was created");

    other.stop_server();
    eventually("the other cluster is missed", || {
        deployer.run("status").stderr.contains("a cluster cannot be asked")
    });
    deployer.run("why cm/near").exits(0).says("was created");
    assert_eq!(deployer.get("/v1/status?target=kube:other").status, 503);
}
