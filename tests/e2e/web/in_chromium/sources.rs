//! A source's commit and error, and the line behind a field.

use super::{MARKUP, cluster};
use crate::support::browser::Browser;
use crate::support::manifests::config_map;
use crate::support::{Repository, Sandbox};

#[test]
#[ignore = "needs chromium"]
fn a_source_shows_its_commit_and_error_and_a_field_leads_to_its_author() {
    let sandbox = Sandbox::on(cluster(), "followed");
    let repo = Repository::init(sandbox.path("repo"));
    repo.write("paint.yaml", &config_map("paint", "red")).commit("Begin");
    sandbox.ok("source add app --git ./repo");
    sandbox.ok("source sync app");
    let commit = repo.edit("paint.yaml", "red", "blue").commit_by("painter", MARKUP);
    let _daemon = sandbox.daemon();
    sandbox.ok("source sync app");

    let (view, browser) = (sandbox.web_view(""), Browser::start());
    browser.open(&view.link);
    browser.shows("[data-key=app]", &commit).shows("[data-key=app]", "checked");
    repo.remove("paint.yaml").commit("Empty it");
    sandbox.run("source sync app").exits(1);
    browser.shows("[data-key=app]", "is not applied").check_accessibility();

    browser.open_view("/why?kind=ConfigMap&namespace=followed&name=paint&field=data.colour");
    browser
        .shows(".card", "paint.yaml:7")
        .shows(".card", "painter")
        .shows(".card", &commit)
        .shows(".card", MARKUP);
    assert_eq!(browser.errors(), [""; 0]);
}
