//! History: its rows, filters and chart, and how news arrives.

use super::{Desk, MARKUP};
use crate::support::Run;
use crate::support::browser::element;
use crate::support::manifests::*;

#[test]
#[ignore = "needs chromium"]
fn a_fight_is_one_row_and_each_filter_is_in_the_url() {
    let desk = Desk::new("rows");
    let browser = &desk.browser;
    browser.click("nav a", "History").shows(".empty", "wherefore apply");
    desk.release("nginx:1", "first");
    desk.paint("red");
    for colour in ["cyan", "magenta", "yellow"] {
        desk.oncall_recolours("paint", colour);
        desk.turns("cm/paint", "red");
    }
    browser
        .shows(".row", "changed data.colour of ConfigMap rows/paint 3 times (to cyan, to magenta, to yellow); put back 3 times")
        .comes_to_have(3, ".row");
    browser
        .click(".row button", "Fight")
        .shows(".opened", &format!("Against {} (kubectl-patch), 3 edits", desk.oncall.user));
    browser.comes_to_have(6, ".effect").shows(".effect", "red → magenta").check_accessibility();
    let [left, top, ..] = browser.place_of(".row", "Fight");
    browser.mouse("Moved", [left + 50.0, top + 5.0]);
    desk.oncall_recolours("paint", "cyan");
    browser.shows(".row", "put back 4 times").comes_to_have(3, ".row");
    browser.click(".row button", "first").shows(".effect", "Pod rows/web-").open(&browser.url());
    browser.shows(".opened", "Deployment rows/web was created");

    for (filter, value, count) in
        [("set", "paint", 2), ("kind", "Pod", 1), ("person", &desk.oncall.user, 1), ("namespace", "none", 0)]
    {
        let field = format!("#filter-{filter}");
        browser.fill(&field, value).press("Enter").comes_to_have(count, ".row").open(&browser.url());
        browser.settle();
        browser.comes_to_have(count, ".row");
        browser.wait_until(&format!("{}?.value === '{value}'", element(&field, "")));
        browser.open_view("/history");
    }
    browser
        .fill("#filter-text", "magenta")
        .shows(".matched", "data.colour: magenta")
        .comes_to_have(1, ".row");
    browser.back().comes_to_have(3, ".row");
    browser
        .fill("#filter-set", "nope")
        .press("Enter")
        .shows(".empty", "There is no set nope")
        .click("a", "Clear the filters");

    let [left, top, width, _] = browser.place_of(".bars", "");
    for (action, share) in [("Pressed", 0.01), ("Moved", 0.5), ("Released", 0.5)] {
        browser.mouse(action, [left + share * width, top + 5.0]);
    }
    browser.wait_until("location.hash.includes('since=') && document.getElementById('filter-until').value");
    browser.click("a", "Show all time").comes_to_have(3, ".row").settle();
    browser.evaluate("document.querySelector('.bars').focus()");
    // The first second has only the daemon's start in it, or the first apply.
    browser.press("Home").press("Enter").wait_until("location.hash.includes('until=')");
    browser.wait_until("!document.querySelector('.loading') && !document.body.innerText.includes('Fight')");
}

#[test]
#[ignore = "needs chromium"]
fn news_moves_nothing_that_is_being_read_and_markup_stays_text() {
    let desk = Desk::new("news");
    let browser = &desk.browser;
    let many = Vec::from_iter((0..60).map(|number| {
        format!(r#"{{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {{"name": "c{number}"}}}}"#)
    }));
    desk.kubectl_stdin("create -f -", &many.join("\n"));
    browser.open_view("/history");
    browser.shows(".row", "news/c59").click("button", "Show older changes").comes_to_have(60, ".row");
    browser.click(".row button", "news/c20").shows(".effect", "c20");
    let top =
        || browser.evaluate("Math.round(document.querySelector('[data-open]').getBoundingClientRect().top)");
    let before = top();
    desk.write("app.yaml", &config_map("a", &serde_json::json!(MARKUP).to_string()));
    Run::from(desk.command("apply -f app.yaml -m").arg(format!("{MARKUP}\u{202e}")).output().unwrap())
        .exits(0);
    browser
        .shows(".row", &format!("{MARKUP}\\u{{202e}}"))
        .shows(".news", "1 new above")
        .shows(":focus", "news/c20");
    assert!((top().as_i64().unwrap() - before.as_i64().unwrap()).abs() <= 1);

    browser.click(".opened a.button", "Why").shows("h1", "Why event").back().shows(".effect", "c20");
    assert!((top().as_i64().unwrap() - before.as_i64().unwrap()).abs() <= 60, "Back has lost the place");
    browser.open(&browser.url());
    browser.shows(".effect", "c20");
    assert!((0..900).contains(&top().as_i64().unwrap()), "a copied URL does not show its open row");
    browser
        .fill("#search", "onerror")
        .shows(".matched", MARKUP)
        .click(".result a", "news/a")
        .shows(".yaml", "<img src=x");
    browser.click("a.button", "Why").shows(".person", MARKUP).comes_to_have(0, "img");
}
