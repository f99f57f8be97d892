//! Why: from a Pod to a person and a line, to a schedule, or to nobody.

use super::Desk;
use crate::support::browser::Browser;
use crate::support::{Project, in_repository};

#[test]
#[ignore = "needs chromium"]
fn a_pod_leads_to_the_line_and_the_person() {
    let desk = Desk::new("chain");
    let browser = &desk.browser;
    desk.release("nginx:1", "first");
    desk.release("nginx:2", "upgrade");
    browser.fill("#search", "pod/web nginx:2").shows(".matched", "image: nginx:2").check_accessibility();
    browser
        .click(".result a.button", "Why")
        .shows(".file", "app.yaml:28")
        .shows(".person", &desk.user)
        .shows(".person", "upgrade");
    browser
        .shows(".node[data-strength=proven]", "nginx:1 → nginx:2")
        .shows(".card", "was created by replicaset-controller");
    browser
        .click("button", "Evidence")
        .shows(".evidence", "Audit entry")
        .shows(".hash", "")
        .open(&browser.url());
    browser.shows(".evidence", "uid and resource version").check_accessibility();

    // A newer change comes above the one that is shown, and does not take its place.
    browser.open_view("/why?kind=Deployment&group=apps&namespace=chain&name=web&field=spec.template");
    browser.shows(".person", "upgrade");
    desk.release("nginx:3", "again");
    browser.shows("section:first-child", "again").shows("section:nth-child(2)", "upgrade");
}

#[test]
#[ignore = "needs chromium"]
fn proven_likely_and_unknown_differ_on_the_readmes_history() {
    let project = Project::without_cluster();
    let arguments = "--ingest examples/incident/audit.log.gz";
    assert!(
        std::fs::read_to_string(in_repository("README.md"))
            .unwrap()
            .contains(&format!("wherefore ui {arguments}"))
    );
    let mut command = project.command(&format!("ui {arguments}"));
    command.current_dir(in_repository(""));
    let (view, browser) = (crate::support::WebView::start(command), Browser::start());
    browser.open(&view.link);
    browser
        .shows(".connection", "From audit logs")
        .click(".row button", "drained Node node-a")
        .shows(".effect", "was evicted");
    let line_of = |strength| {
        let link = format!(".node[data-strength={strength}] > .link");
        browser
            .shows(&link, "")
            .evaluate(&format!("getComputedStyle(document.querySelector('{link}')).borderLeftStyle"))
    };
    browser.open_view("111");
    browser.shows(".person", "oncall").check_accessibility();
    assert_eq!(["likely", "proven"].map(line_of), ["dashed", "solid"]);

    let export = in_repository("replay/drift-fight.jsonl");
    let view = project.web_view(&format!("--import {}", export.display()));
    browser.open(&format!("{}#42", view.link));
    browser.shows(".nobody", "No further cause is known").comes_to_have(0, ".person").check_accessibility();
    assert_eq!(line_of("unknown"), "dotted");
}
