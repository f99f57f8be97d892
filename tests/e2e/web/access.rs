//! The link, the cookie, and the checks of `Host` and `Origin`.

use super::{SignedIn, apply, open_link, read, send};
use crate::support::Project;

const PAUSE: &str = r#"{"resources": [{"set": "app"}], "message": "by a page"}"#;

#[test]
fn the_link_works_once_and_only_its_cookie_opens_anything() {
    let project = Project::without_cluster();
    apply(&project, "red");
    let view = project.web_view("");
    let host = format!("Host: {}\r\n", view.address);
    let token = view.link.split_once("token=").unwrap().1;
    let token_as_cookie =
        format!("{host}Cookie: wherefore-{}={token}\r\n", view.address.split_once(':').unwrap().1);
    for (request, headers) in [
        ("GET /", &host),
        ("GET /?token=guess", &host),
        ("GET /page/live.js", &host),
        ("GET /v1/status", &token_as_cookie),
        (&format!("GET /v1/status?token={token}"), &host),
        // A program that previews links must not use it up.
        (&format!("HEAD /?token={token}"), &host),
    ] {
        assert_eq!(read(send(&view, request, headers, "")).code, 401, "{request}");
    }
    let first = open_link(&view);
    assert_eq!(first.code, 303);
    assert!(first.headers.contains("; HttpOnly; SameSite=Lax") && !first.headers.contains(token));
    let second = open_link(&view);
    assert!(
        second.code == 401
            && second.body.contains("run `wherefore ui` again")
            && !second.headers.contains("cookie")
    );
    view.process.stop();
}

#[test]
fn another_host_or_origin_is_refused_with_the_cookie_too() {
    let project = Project::without_cluster();
    apply(&project, "red");
    let client = SignedIn::to(project.web_view("--listen localhost:0"));
    let (own, events) = (&client.view.address, project.events().len());
    let port = own.split_once(':').unwrap().1;
    let ask = |request, headers: String| {
        let body = if request == "POST /v1/pause" { PAUSE } else { "" };
        read(send(&client.view, request, &format!("Cookie: other=1; {}\r\n{headers}", client.cookie), body))
            .code
    };
    for host in [format!("rebound.example:{port}"), format!("localhost.example:{port}"), "127.0.0.1:1".into()]
    {
        assert_eq!(ask("GET /v1/status", format!("Host: {host}\r\n")), 403, "{host}");
    }
    for origin in
        ["Origin: http://other.example\r\n", "Origin: null\r\n", "Origin: http://127.0.0.1:1\r\n", ""]
    {
        assert_eq!(ask("POST /v1/pause", format!("Host: {own}\r\n{origin}")), 403, "{origin}");
    }
    assert_eq!(ask("GET /v1/status", format!("Host: {own}\r\nSec-Fetch-Site: same-site\r\n")), 403);
    assert_eq!(project.events().len(), events);

    assert_eq!(ask("GET /", format!("Host: {own}\r\nSec-Fetch-Site: cross-site\r\n")), 200);
    assert_eq!(ask("GET /v1/status", format!("Host: localhost:{port}\r\n")), 200);
    assert_eq!(ask("POST /v1/pause", format!("Host: {own}\r\nOrigin: http://{own}\r\n")), 200);
}

#[test]
fn the_page_may_load_only_from_its_own_server() {
    let project = Project::without_cluster();
    let page = read(SignedIn::to(project.web_view("")).send("GET /", ""));
    assert!(
        page.headers.contains("default-src 'none'; script-src 'self';") && !page.headers.contains("unsafe")
    );
    assert!(page.headers.contains("frame-ancestors 'none'") && !page.body.contains("//"));
    assert!(!project.path("state").exists(), "looking has made a state folder");
}

#[test]
fn what_cannot_be_served_is_refused_by_name() {
    let project = Project::without_cluster();
    project.run("ui --listen 0.0.0.0:0").exits(2).says("only on loopback");
    project.run("ui --listen 8080").exits(2).says("127.0.0.1:8080");
    project.run("ui -n shop").exits(2).says("does not take --namespace");
    project.run("ui --ingest absent.log").exits(2).says("absent.log");
    project.run("ui --import absent.jsonl --state other").exits(2).says("take no --state");
    let first = project.web_view("");
    project.run(&format!("ui --listen {}", first.address)).exits(1).says("another port");
}
