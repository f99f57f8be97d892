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
    // Neither a moment that cannot be read nor a plan that has only just come can be confirmed.
    browser.fill("#to", "25:99").click("button", "Roll back set shop").open(&browser.url());
    let toggle_and_confirm = "document.querySelector('[type=checkbox]').click();
        new MutationObserver((_, it) => document.querySelector('.confirm') && (it.disconnect(), document.querySelector('.confirm button').click()))
            .observe(document, { childList: true, subtree: true }); 0";
    browser.shows(".review", "Back to what was declared at").evaluate(toggle_and_confirm);
    browser.settle();
    assert_eq!(image(), "nginx:3");
    browser.fill("#message", "it broke").press("Enter").shows(".review", "Done").check_accessibility();
    assert_eq!(image(), "nginx:2");
    desk.run("history").says("it broke");
    assert!(browser.url().contains("&to="), "a reload would offer the way forward again");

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
    desk.run("history")
        .says("resume: Set shop; this let a held write to ConfigMap planned/settings go ahead");
}
