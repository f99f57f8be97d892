//! Now, and what holds for every screen: the connection, the moment and the keyboard.

use std::fs::File;

use super::super::apply;
use super::Desk;
use crate::support::browser::Browser;
use crate::support::cluster_api::{ApiVersion, ClusterManifests};
use crate::support::manifests::*;
use crate::support::{ClusterApi, Project, Run, Sandbox};

#[test]
#[ignore = "needs chromium"]
fn problems_come_first_and_a_lost_connection_is_shown_and_mends() {
    let mut desk = Desk::new("now");
    assert!(!desk.browser.url().contains("token"));
    desk.browser.shows(".connection", "Live").shows(".empty", "Nothing is managed").check_accessibility();
    desk.kubectl_stdin("create -f -", &deployment("theirs").replace("app: web", "app: theirs"));
    desk.browser.shows("section", "Observed, and not healthy 1").shows(".item", "Deployment now/theirs");
    desk.kubectl("delete deployment theirs");
    desk.paint("red");
    desk.browser.shows(".all-well", "").shows(".set", "1 healthy");
    desk.release("nginx:1", "first");
    desk.ok("pause --set paint -m looking");
    desk.browser
        .shows("section:nth-of-type(1)", "Problems 1")
        .shows("section:nth-of-type(1)", "Deployment now/web");
    desk.browser
        .shows("section:nth-of-type(2)", "looking")
        .shows(".set:first-child", "shop")
        .check_accessibility();
    desk.browser
        .click(".set a", "shop")
        .comes_to_have(3, ".item")
        .click("label", "Only problems")
        .comes_to_have(1, ".item");
    desk.browser.check_accessibility();
    desk.browser.back().comes_to_have(3, ".item").back().shows("h1", "Now");

    desk.daemon.take().unwrap().stop();
    desk.browser
        .shows("[role=alert]", "connection to the daemon was lost")
        .shows(".connection", "No daemon")
        .check_accessibility();
    desk.ok("resume --set paint");
    desk.browser.wait_until("!document.body.innerText.includes('looking')");
    let _daemon = desk.daemon();
    desk.browser.shows(".connection", "Live").comes_to_have(0, ".alert p");

    let offline = |is_offline: bool| {
        let conditions = serde_json::json!({"offline": is_offline, "latency": 0, "downloadThroughput": -1, "uploadThroughput": -1});
        desk.browser.call("Network.enable", serde_json::json!({}));
        desk.browser.call("Network.emulateNetworkConditions", conditions);
    };
    offline(true);
    desk.paint("blue");
    desk.browser.shows("[role=alert]", "The connection is lost").shows(".set", "shop");
    desk.paint("green");
    offline(false);
    desk.browser.shows(".set", "“green”").comes_to_have(0, ".alert p");
    desk.view.process.stop();
    desk.browser.shows("[role=alert]", "wherefore does not answer");
}

#[test]
#[ignore = "needs chromium"]
fn one_moment_holds_for_every_screen_in_the_zone_that_is_shown() {
    let desk = Desk::new("moment");
    desk.paint("red");
    // A moment is a whole second.
    std::thread::sleep(std::time::Duration::from_secs(1));
    let then =
        jiff::Timestamp::now() - jiff::SignedDuration::from_secs(1) + jiff::SignedDuration::from_mins(330);
    desk.paint("blue");
    let browser = &desk.browser;
    browser.move_to_zone("Asia/Calcutta");
    browser.open_view("/now");
    browser.shows(".set", "“blue”").fill("#moment", "nonsense").press("Enter");
    browser.wait_until("document.getElementById('moment').validationMessage.includes('03:12')");
    browser.fill("#moment", &then.strftime("%F %T").to_string()).press("Enter").shows(".set", "“red”");
    browser.shows(".past", &then.strftime("%T (Asia/Calcutta)").to_string()).check_accessibility();
    browser.click("nav a", "History").shows(".row", "red").comes_to_have(1, ".row");

    // From here by the keyboard alone.
    browser.press("/").fill("#search", "cm/paint").press("Enter").shows(".result", "paint");
    browser.press("ArrowDown").shows("a:focus-visible", "paint").press("Enter").shows(".yaml", "colour: red");
    browser.press("Tab").shows("main a:focus-visible", "set paint");
    browser.click(".past a", "Back to now").shows(".yaml", "colour: blue");
    browser.open_view("/now?at=999999");
    browser.shows(".failed", "There is no event 999999").check_accessibility();
    browser.click(".failed a", "Go to now").shows(".set", "“blue”");
}

#[test]
#[ignore = "needs chromium"]
fn nothing_stays_on_the_screen_that_a_redaction_or_a_restore_has_taken_away() {
    let project = Project::without_cluster();
    project.apply(&[config_map("a", "mislaid-word")], "--target dir:out --set app").exits(0);
    apply(&project, "red");
    project.ok("backup copy");
    apply(&project, "late");
    let (view, browser) = (project.web_view(""), Browser::start());
    browser.open(&format!("{}#/history", view.link));
    browser.click(".row button", "\"red\"").shows(".effect .bad", "mislaid-word");
    project.write("value", "mislaid-word");
    Run::from(
        project
            .command("redact -m erase")
            .stdin(File::open(project.path("value")).unwrap())
            .output()
            .unwrap(),
    )
    .exits(0);
    browser
        .shows(".row", "erase")
        .wait_until("document.querySelector('.effect') && !document.body.innerText.includes('mislaid')");

    std::fs::rename(project.path("state"), project.path("aside")).unwrap();
    browser.shows(".empty", "No change has been recorded");
    project.ok("restore copy");
    browser.shows(".connection", "A copy").comes_to_have(2, ".row");
}

#[test]
#[ignore = "needs chromium"]
fn a_failed_cluster_comes_before_a_healthy_one() {
    let (api, namespace) = (ApiVersion::V1Beta2, "clusters-now");
    let sandbox = Sandbox::on(api.shared_server(), namespace);
    let controllers = ClusterApi::start(api.shared_server(), api, namespace);
    controllers.fail("west");
    let _daemon = sandbox.daemon();
    let clusters = ["east", "west"].map(|name| ClusterManifests::new(api, name).yaml());
    sandbox.apply(&[clusters.concat(), config_map("a", "red")], "--set fleet").exits(0);
    let (view, browser) = (sandbox.web_view(""), Browser::start());
    browser.open(&view.link);
    browser.shows("[data-key=Clusters] .item:first-child", "westFailed");
    browser.shows("[data-key=Clusters] .item:last-child", "eastComplete").check_accessibility();
}
