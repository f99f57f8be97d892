//! What keeps a deposed leader's writes out of a cluster.

use super::{Pair, SHORT_LEASE, comes_to_be};
use crate::support::manifests::*;
use crate::support::postgres::Postgres;
use crate::support::team::Account;
use crate::support::{Cluster, Project, Proxy, eventually};

#[test]
fn a_request_that_is_held_back_until_after_the_takeover_is_refused_by_the_cluster() {
    for (namespace, method, change) in
        [("fence-update", "PATCH", "apply -f app.yaml --set s"), ("fence-delete", "DELETE", "delete cm/a")]
    {
        let pair = Pair::new(namespace);
        let proxy = Proxy::before(&pair);
        let (leader, _standby) =
            (pair.daemon_on(&pair.database, SHORT_LEASE), pair.second.daemon_on(&pair.database, ""));
        pair.apply(&[config_map("a", "red")], "--set s").exits(0);
        let (held, uid) =
            (proxy.hold(&format!("{method} /api/v1/namespaces/{namespace}/configmaps/a")), pair.uid("cm/a"));
        pair.edit("app.yaml", "red", "stale");
        pair.run(&format!("{change} --timeout 0s"));
        held.arrives();
        if method == "DELETE" {
            // Or the next leader would delete it too.
            pair.run("apply -f app.yaml --set s --timeout 0s");
        }
        leader.freeze();
        pair.second.comes_to_lead();
        pair.second.apply(&[config_map("a", "green")], "--set s").exits(0);

        let answer = held.release();
        assert!(answer.starts_with("403") && answer.contains("a later leader has taken over"), "{answer}");
        assert_eq!((pair.colour("cm/a"), pair.uid("cm/a")), ("green".into(), uid));
        leader.thaw();
        eventually("it stands by", || pair.leadership()["role"] == "standby");
        super::catches_up(&pair, &pair.second);
    }
}

#[test]
fn without_the_fence_it_observes_says_why_and_starts_by_itself_with_the_shipped_rights() {
    let (cluster, database) = (Cluster::start(), Postgres::shared().database());
    let in_checkout = |path| crate::support::in_repository(path).display().to_string();
    cluster.kubectl(&["apply", "-k", &in_checkout("deploy/cluster")]);
    cluster.kubectl(&["create", "namespace", "shop"]);
    let own = Account { namespace: "wherefore".into(), name: "wherefore".into() };
    own.allow(&cluster, "shop", "create,patch,delete", "configmaps,events");
    let token = cluster.kubectl(&["create", "token", "wherefore", "-n", "wherefore"]);
    let user = crate::support::cluster::User { name: own.user(), token: token.trim().into() };
    let project = Project::as_user(&cluster, &user, "shop");
    let _daemon = project.daemon_on(&database, "--observe configmaps -n shop");

    cluster.kubectl(&["create", "configmap", "theirs", "-n", "shop"]);
    project.comes_to_say("log", "theirs");
    project
        .apply(&[config_map("a", "red")], "--set s --timeout 2s")
        .exits(1)
        .says("kubectl apply -k deploy/standby");
    project.ok("plan -f app.yaml --set s");
    comes_to_be(&project, "unfenced");
    project.run("status --check").exits(3).says("nothing is written to kube:test");
    assert_eq!(cluster.get("cm/a", "shop"), None);
    let other = project.twin();
    let _standby = other.daemon_on(&database, "");
    other.comes_to_say("status", "nothing is written to kube:test");

    cluster.kubectl(&["apply", "-k", &in_checkout("deploy/standby")]);
    project.reaches("cm/a", "in-sync");
    comes_to_be(&project, "ready");
    assert!(!cluster.kubectl(&["kustomize", &in_checkout("deploy/standby")]).contains("containers:"));

    cluster.kubectl(&["delete", "validatingadmissionpolicy", "wherefore-fence"]);
    eventually("it has noticed", || {
        project
            .apply(&[config_map("a", &format!("c{}", fastrand::u32(..)))], "--set s --timeout 2s")
            .stdout
            .contains("restart the API servers")
    });
}

#[test]
fn each_history_has_its_own_term_and_a_write_is_by_the_sets_account_or_else_by_ourselves() {
    let (one, other, cluster) =
        (Pair::new("fence-one"), Pair::new("fence-other"), Cluster::shared_with_fence());
    let (_first, (leader, _standby)) = (one.daemon_on(&one.database, ""), other.start(""));
    let account = Account::create(cluster, "fence-one", "deploy");
    account.allow(cluster, "fence-one", "create,patch", "configmaps");
    one.ok("configure --set s --service-account fence-one/deploy");
    other.apply(&[config_map("a", "red")], "").exits(0);
    leader.stop();
    other.second.comes_to_lead();
    other.second.apply(&[config_map("a", "blue")], "").exits(0);
    one.apply(&[config_map("a", "red")], "--set s").exits(0);
    for (project, term, user) in [(&**one, "1", account.user()), (&other.second, "2", other.user.clone())] {
        let history = crate::socket::http(project, "GET /v1/head", "").1["history"].take();
        let config_map =
            cluster.get(&format!("cm/term-{}", history.as_str().unwrap()), "wherefore-terms").unwrap();
        assert_eq!(config_map["data"]["term"], term);
        // The term itself is written under our own name.
        assert_eq!(Vec::from_iter(cluster.impersonated_by(&project.user)), [String::new(), user]);
    }
}
