//! Pausing, resuming and rolling back, each after its plan.

use super::Desk;
use crate::support::linger;

#[test]
#[ignore = "needs chromium"]
fn each_change_shows_its_plan_first_and_a_stale_one_is_refused() {
    let desk = Desk::new("planned");
    let browser = &desk.browser;
    let image = || desk.live("deployment/web")["spec"]["template"]["spec"]["containers"][0]["image"].take();
    desk.release("nginx:1", "first");
    desk.release("nginx:2", "second");
    browser
        .click(".set a", "Roll back…")
        .shows(".review", "1 to update")
        .shows("[data-key=Restarts]", "Deployment planned/web");
    browser.shows(".changes", "nginx:2 → nginx:1").check_accessibility();
    desk.release("nginx:3", "meanwhile");
    browser
        .click("button", "Roll back set shop")
        .shows("[role=alert]", "it was refused")
        .shows(".changes", "nginx:3 → nginx:2");
    assert_eq!(image(), "nginx:3");
    browser.fill("#message", "it broke").press("Enter").shows(".review", "Done").check_accessibility();
    assert_eq!(image(), "nginx:2");
    desk.run("history").says("it broke");

    browser
        .click("a", "Back to Now")
        .click(".set a", "Pause…")
        .shows(".item", "with 3 resources")
        .click("button", "Pause set shop");
    linger();
    desk.run("sets").never_says("paused");
    browser.fill("#message", "looking").press("Enter").shows(".review", "Done");
    desk.oncall_recolours("settings", "blue");
    browser
        .click("a", "Back to Now")
        .shows(".item", "looking")
        .click(".item a", "Resume…")
        .shows(".changes", "blue → red");
    browser.click("a", "Show everything").shows("a", "Fold what").shows(".changes", "blue → red");
    assert_eq!(desk.colour("cm/settings"), "blue");
    browser.click("button", "Resume set shop").shows(".review", "Done");
    assert_eq!(desk.colour("cm/settings"), "red");
}
