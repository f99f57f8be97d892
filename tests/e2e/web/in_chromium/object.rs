//! An object's four tabs.

use super::Desk;

#[test]
#[ignore = "needs chromium"]
fn an_object_has_blame_versions_diffs_and_neighbours() {
    let desk = Desk::new("object");
    let browser = &desk.browser;
    ["red", "green", r#""one\ntwo\nthree""#, r#""one\n2\nthree""#]
        .iter()
        .for_each(|colour| desk.paint(colour));
    desk.ok("pause cm/paint -m looking");
    desk.oncall_recolours("paint", "blue");
    browser.open_view("/object?kind=ConfigMap&namespace=object&name=paint");
    browser
        .shows("[data-key='data.colour'] .margin", &desk.oncall.user)
        .shows("label", "Version 5 of 5")
        .check_accessibility();
    browser.evaluate("document.getElementById('version').focus()");
    browser.press("Home").press("ArrowRight").shows(".yaml", "colour: green").open(&browser.url());
    browser.shows("label", "Version 2 of 5").shows("[data-key='data.colour'] .margin", "from app.yaml:7");

    browser.click(".tabs a", "Compare").shows(".changes .good", "blue").check_accessibility();
    for field in ["from", "to"] {
        browser.evaluate(&format!("document.getElementById('{field}').focus()"));
        browser.press("ArrowDown").settle();
    }
    browser
        .shows(".changes .bad", "- two")
        .shows(".changes .good", "+ 2")
        .comes_to_have(2, ".changes :is(.good, .bad)");
    browser
        .click(".tabs a", "Declared")
        .shows("[data-key=Drift]", "blue")
        .shows("section:last-child .good", "colour: blue");
    browser.check_accessibility();

    desk.release("nginx:1", "first");
    browser.open_view("/object?kind=Secret&namespace=object&name=login");
    for (tab, shown) in [("YAML", ".yaml"), ("Declared", "[data-key=Drift]"), ("Uses", ".columns")] {
        let page = browser
            .click(".tabs a", tab)
            .shows(shown, "")
            .evaluate("document.documentElement.outerHTML")
            .to_string();
        assert!(!page.contains("hunter2") && !page.contains("aHVudGVyMg"), "{page}");
    }
    browser.shows("section:last-child", "Pod object/web-").check_accessibility();
    browser.click("section:last-child a", "Deployment object/web").click(".tabs a", "Uses");
    browser
        .shows("section:first-child", "ConfigMap object/settings")
        .shows("section:last-child", "ReplicaSet object/web-");
}
