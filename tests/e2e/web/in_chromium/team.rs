//! Signing in with a real OpenID provider, and each screen as a member of another team.

use serde_json::json;

use crate::support::identity_provider::IdentityProvider;
use crate::support::manifests::*;
use crate::support::postgres::Postgres;
use crate::support::team::TeamServer;
use crate::support::{Cluster, Project, eventually};
use crate::team::two_teams::{MARKER, TwoTeams};

const OBJECT: &str = "target=kube:test&namespace=shop";

#[test]
#[ignore = "needs chromium"]
fn no_screen_has_anything_of_the_other_team_and_a_change_is_by_whoever_signed_in() {
    let teams = TwoTeams::start(true);
    // Their token is far larger than a cookie may be.
    let groups =
        String::from_iter((0..200).map(|number| format!("a-group-with-a-rather-long-name-{number} ")))
            + "shop";
    let browser = teams.identity_provider.as_ref().unwrap().sign_in(
        "/history?namespace=shop",
        "dev@example.com",
        &groups,
    );
    browser.shows(".account", "dev@example.com").shows("main", "second");
    assert!(browser.url().ends_with("/#/history?namespace=shop"));
    browser.check_accessibility();

    let (pod, head) = (teams.pod().replace("pod/", ""), teams.owner.events().len());
    let objects = [
        ("", "ConfigMap", "waiting"),
        ("apps", "Deployment", "web"),
        ("", "Pod", &pod),
        ("", "Secret", "login"),
    ];
    let objects =
        objects.map(|(group, kind, name)| format!("{OBJECT}&group={group}&kind={kind}&name={name}"));
    let mut views = Vec::from_iter(
        ["now", "history", "resources", "search?q=settings", "search?q=zebr"].map(String::from),
    );
    views.extend(
        objects.iter().flat_map(|object| ["object", "why"].map(|screen| format!("{screen}?{object}"))),
    );
    views.extend(["pause", "rollback"].map(|action| format!("plan?action={action}&set=shop")));
    views.extend(["plan?action=pause&all=true".into(), format!("now?at={}", head / 2)]);
    let proposals = teams.owner.json("proposals")["proposals"].take();
    views.extend(
        proposals.as_array().unwrap().iter().map(|proposal| format!("proposal?id={}", proposal["id"])),
    );
    views.extend((1..head).step_by(25).map(|seq| format!("why?event={seq}")));
    let screens = std::fs::read_to_string(crate::support::in_repository("src/web/page/live.js")).unwrap();
    for (screen, _) in screens
        .lines()
        .filter(|line| line.ends_with("Screen,"))
        .filter_map(|line| line.trim().split_once(':'))
    {
        assert!(views.iter().any(|view| view.starts_with(screen)), "{screen} is not looked at");
    }
    let mut seen = String::new();
    for view in views {
        browser.open(&format!("{}/#/{view}", teams.server.url()));
        browser.shows(".account", "dev@example.com").settle();
        let page = browser.evaluate("document.documentElement.outerHTML").to_string();
        assert!(!page.contains(MARKER), "{view}: {page}");
        seen += &page;
    }
    assert!(
        ["nginx:1", "an object that you may not see", "may not admin"].iter().all(|text| seen.contains(text))
    );
    assert_eq!(browser.errors(), Vec::<String>::new());

    browser.open_view(&format!("/plan?action=pause&{}", objects[1]));
    browser.fill("#message", "looking").press("Enter").shows(".review", "Done");
    teams.owner.comes_to_say("why deploy/web -n shop", "by dev@example.com (signed in): \"looking\"");
}

#[test]
#[ignore = "needs chromium"]
fn a_session_outlasts_its_token_is_of_no_use_to_other_sites_and_ends_on_signing_out() {
    let owner = Project::on(Cluster::shared(), "web-sign-in");
    let server = TeamServer::of(&owner);
    let provider = IdentityProvider::start(&server, 3);
    let _daemon = owner.daemon_with(&format!("{} {}", server.flags(), provider.flags()));
    owner.apply(&[config_map("a", "red")], "").exits(0);
    provider.sign_in("", "boss@example.com", "system:masters").shows("main", "one of Kubernetes' own names");
    let forged = server.connect().ask("GET /auth/callback?state=a&code=b", &[], "");
    assert!(forged.status == 401 && !forged.headers.contains("set-cookie"));

    let browser = provider.sign_in("", "dev@example.com", "shop");
    browser.shows(".account", "dev@example.com");
    let cookies = browser.call("Network.getCookies", json!({}))["cookies"].take();
    let own = Vec::from_iter(
        cookies.as_array().unwrap().iter().filter(|it| it["name"].as_str().unwrap().contains("wherefore")),
    );
    let [cookie] = own[..] else { panic!("{cookies}") };
    assert_eq!(
        [&cookie["secure"], &cookie["httpOnly"], &cookie["sameSite"]],
        [&json!(true), &json!(true), &json!("Lax")]
    );
    assert_eq!(cookie["value"].as_str().unwrap().len(), 43);

    let header = format!("cookie: __Host-wherefore={}", cookie["value"].as_str().unwrap());
    let ask = |line: &str, more: &str| server.connect().ask(line, &[&header, more], "").status;
    eventually("the token has been refreshed twice", || {
        assert_eq!(ask("GET /v1/head", "sec-fetch-site: same-origin"), 200);
        provider.refreshes() >= 2
    });
    assert_eq!(ask("GET /v1/head", "sec-fetch-site: cross-site"), 403);
    for line in ["POST /v1/pause", "POST /auth/sign-out"] {
        assert_eq!([ask(line, "origin: https://127.0.0.1:1"), ask(line, "accept: */*")], [403, 403]);
    }
    browser.click("button", "Sign out").shows("main", "You are signed out");
    assert_eq!(ask("GET /v1/head", "accept: */*"), 401);
}

#[test]
#[ignore = "needs chromium"]
fn an_approver_with_the_example_role_reads_approves_and_rejects() {
    let cluster = Cluster::start();
    for example in ["set-account", "reader", "approver"] {
        let file = crate::support::in_repository(format!("deploy/cluster/examples/{example}.yaml"));
        cluster.kubectl(&["apply", "-f", file.to_str().unwrap()]);
    }
    let owner = Project::as_user(&cluster, &cluster.admin(), "shop");
    let server = TeamServer::of(&owner);
    let provider = IdentityProvider::start(&server, 3600);
    let _daemon = owner.daemon_with(&format!("{} {}", server.flags(), provider.flags()));
    owner.ok("configure --set shop --service-account shop/deploy --approval always");
    owner.apply(&[config_map("a", "<b>red</b>")], "--set shop -m First").exits(1);

    let browser = provider.sign_in("/now", "releaser@example.com", "shop-approvers");
    browser.shows("main", "Waiting for someone").click("a", "Review…");
    browser.shows("main", "colour: <b>red</b>").shows(".review", "not proven").check_accessibility();
    cluster.kubectl(&["create", "configmap", "a", "-n", "shop", "--from-literal=colour=theirs"]);
    browser.click("button", "Approve").shows(".failed", "was stale").shows("main", "This is the new one");
    browser.wait_until("document.querySelector('button.primary').ariaDisabled === 'false'");
    browser.click("button", "Approve").shows(".review", "Done");
    owner.run("why cm/a").says("theirs → <b>red</b>").says("approved by releaser@example.com");

    owner.run("delete cm/a").exits(1);
    browser
        .click("a", "Back to Now")
        .shows("main", "for set shop: delete")
        .click("a", "Review…")
        .shows(".review", "1 to delete");
    browser
        .fill("#message", "Still needed")
        .press("Enter")
        .shows(".review", "rejected by releaser@example.com");
    assert!(cluster.get("cm/a", "shop").is_some());
    assert_eq!(browser.errors(), Vec::<String>::new());
}

#[test]
#[ignore = "needs chromium"]
fn a_standby_shows_its_role_and_passes_on_the_change_of_whoever_signed_in() {
    let (cluster, database) = (Cluster::shared_with_fence(), Postgres::start());
    let (first, journal) = (Project::on(cluster, "web-standby"), database.database());
    let second = first.twin();
    let (of_leader, of_standby) = (TeamServer::of(&first), TeamServer::of(&second));
    let provider = IdentityProvider::start(&of_standby, 3600);
    let leader = first.daemon_on(&journal, &of_leader.flags());
    let _standby = second.daemon_on(&journal, &format!("{} {}", of_standby.flags(), provider.flags()));
    cluster.kubectl(&[
        "create",
        "clusterrolebinding",
        "web-standby",
        "--clusterrole=cluster-admin",
        "--group=standby",
    ]);
    first.apply(&[config_map("a", "red")], "--set shop").exits(0);
    first.ok("configure --set shop --service-account web-standby/deploy");

    let browser = provider.sign_in("/plan?action=pause&set=shop", "dev@example.com", "standby");
    browser.shows(".connection", "Standby").shows(".account", "dev@example.com");
    browser.fill("#message", "looking").press("Enter").shows(".review", "Done");
    first.comes_to_say("why cm/a", "by dev@example.com (signed in): \"looking\"");
    leader.stop();
    browser.shows(".connection", "Leader");
    database.stop_server();
    browser.open_view("/now");
    browser.shows(".connection", "Standby, with a problem").shows("main", "The database cannot be used");
    browser.check_accessibility();
}
