//! Every route of the OpenAPI description, as a member of another team.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::two_teams::{MARKER, TwoTeams};
use crate::socket::http;
use crate::support::tls::Answer;
use crate::support::{eventually, in_repository};

/// Each with the names of its parameters.
fn routes(method: &str) -> Vec<(String, Vec<String>)> {
    let document: Value =
        std::fs::read_to_string(in_repository("schema/openapi.json")).unwrap().parse().unwrap();
    let names = |operation: &Value| {
        let parameters = operation["parameters"].as_array().into_iter().flatten();
        parameters.map(|parameter| parameter["name"].as_str().unwrap().to_owned()).collect()
    };
    let paths = document["paths"].as_object().unwrap().iter();
    paths.filter_map(|(path, methods)| Some((path.clone(), names(methods.get(method)?)))).collect()
}

/// None has the marker, since a refusal may quote its request. Each route gets those that it takes.
fn questions(teams: &TwoTeams, head: usize) -> Vec<String> {
    let resources = [
        "cm/settings",
        "deploy/web",
        "cm/waiting",
        "secret/login",
        "cm/setings",
        "set/shop",
        "set/both",
        &teams.pod(),
    ];
    let mut all = Vec::from_iter(resources.map(|resource| format!("resource={resource}")));
    all.extend(resources.map(|resource| format!("resource={resource}&namespace=shop")));
    // A slip away from a name of theirs.
    all.extend(
        ["resource=cm/zebrb-gone", "resource=stack/zebrb-stack", "set=zebrb", "namespace=zebrb"]
            .map(Into::into),
    );
    all.extend(
        [
            "",
            "kind=cm",
            "kind=stack",
            "kind=job",
            "set=shop",
            "set=both",
            "target=kube:test",
            "target=kube:other",
            "problems=true",
        ]
        .map(Into::into),
    );
    all.extend(
        ["text=settings", "text=zebr", "text=web", "actor=root", "type=change", "limit=5", "fights=true"]
            .map(Into::into),
    );
    all.extend(
        ["locations_only=true", "desired=true&resource=cm/settings", "field=spec&resource=deploy/web"]
            .map(Into::into),
    );
    all.extend((1..=head).map(|seq| format!("event={seq}")));
    all.extend((1..=head).map(|seq| format!("id={seq}")));
    all.push(format!("roots={}", Vec::from_iter((1..=head).map(|seq| seq.to_string())).join(",")));
    all.extend((1..=head).step_by(20).map(|seq| format!("at={seq}")));
    all
}

fn addresses(teams: &TwoTeams, head: usize) -> Vec<String> {
    let (questions, mut addresses) = (questions(teams, head), Vec::new());
    for (path, parameters) in routes("get") {
        let takes =
            |pair: &str| pair.split_once('=').is_none_or(|(name, _)| parameters.iter().any(|it| it == name));
        let needed = match &*path {
            "/v1/diff" => "&from=1",
            "/v1/progress" => "&ticket=00000000-0000-0000-0000-000000000000",
            _ => "",
        };
        let taken = questions.iter().filter(|question| question.split('&').all(takes));
        addresses.extend(taken.map(|question| format!("{path}?{question}{needed}")));
    }
    addresses
}

#[track_caller]
fn assert_no_marker(request: &str, answer: &Answer) {
    let text = format!("{}{}", answer.headers, answer.body);
    let around = |at: usize| {
        &text[text.floor_char_boundary(at.saturating_sub(300))..text.ceil_char_boundary(at + 100)]
    };
    assert!(answer.status < 500, "{request}: {answer:?}");
    assert_eq!(text.find(MARKER).map(around), None, "{request}");
}

#[test]
fn no_query_and_no_stream_has_anything_of_the_other_team() {
    let teams = TwoTeams::shared();
    let (head, authorization) = (teams.owner.events().len(), teams.member.authorization());
    let (mut connection, mut answered) = (teams.server.connect(), BTreeSet::new());
    for address in addresses(teams, head).iter().filter(|address| !address.starts_with("/v1/log/stream")) {
        let answer = connection.ask(&format!("GET {address}"), &[&authorization], "");
        assert_no_marker(address, &answer);
        answered.extend((answer.status == 200).then(|| address.split('?').next().unwrap().to_owned()));
    }
    let unanswered = Vec::from_iter(
        routes("get").into_iter().map(|(path, _)| path).filter(|path| !answered.contains(path)),
    );
    assert_eq!(unanswered, ["/metrics", "/v1/log/stream", "/v1/verify"]);

    let last = teams.member.events().last().unwrap()["seq"].to_string();
    assert_eq!(connection.ask("GET /v1/log/stream", &[&authorization], "").status, 200);
    let mut streamed = String::new();
    while !streamed.contains(&format!("id: {last}\n")) {
        streamed += &connection.chunk().unwrap();
    }
    assert!(streamed.contains("settings-1"));
    assert_no_marker("the stream", &Answer { status: 200, headers: String::new(), body: streamed });
}

#[test]
fn somebody_who_may_get_everything_has_the_sockets_own_answers() {
    let teams = TwoTeams::shared();
    let admin = teams.server.member(&teams.cluster, "shop", "admin");
    admin.account.allow(&teams.cluster, "", "get", "*");
    let same = [
        "why?",
        "blame?",
        "show?",
        "graph?",
        "versions?",
        "neighbours?",
        "search?",
        "names?",
        "sets?",
        "diff?",
    ];
    let is_compared =
        |address: &&String| same.iter().any(|route| address.starts_with(&format!("/v1/{route}")));
    for address in addresses(teams, 1).iter().filter(is_compared).chain([&"/v1/history".to_owned()]) {
        let mut answers = None;
        let agree = crate::support::holds_in_time(|| {
            let remote = admin.get(address);
            let (remote, local) = answers
                .insert(((remote.status, remote.json()), http(&teams.owner, &format!("GET {address}"), "")));
            remote == local
        });
        assert!(agree, "{address}: {answers:?}");
    }
    eventually("the marker is there to be found", || admin.get("/v1/log").body.contains(MARKER));
}

#[test]
fn no_change_and_no_refusal_of_one_has_anything_of_the_other_team() {
    let teams = TwoTeams::start(false);
    let manifest = |name: &str, more: Value| {
        let mut object = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}});
        object["metadata"]["annotations"] = more;
        json!({"object": object, "source": {"file": "app.yaml", "line": 1}})
    };
    let apply = |set: &str, manifest: Value, prune: bool, max_prune: Option<u8>| {
        let options = json!({"set": set, "prune": prune, "max_prune": max_prune});
        json!({"manifests": [manifest], "default_namespace": "shop", "options": options})
    };
    let applies = |prunes: bool| {
        let mut all = vec![
            apply("shop", manifest("new", json!({})), false, None),
            apply("shop", manifest("new", json!({})), true, Some(0)),
            apply("shop", manifest("waiting", json!({})), false, None),
            apply("shop", manifest("new", json!({"wherefore.dev/depends-on": "cm/setings"})), false, None),
            apply("zebrb", manifest("new", json!({})), false, None),
        ];
        all.extend(prunes.then(|| apply("shop", manifest("new", json!({})), true, Some(9))));
        all
    };
    let selections = ["cm/settings", "cm/setings", "secret/login", "cm/waiting", "cm/zebrb-gone"]
        .map(|it| json!({"resource": it}));
    let selections =
        [&selections[..], &[json!({"set": "shop"}), json!({"set": "both"}), json!({"selector": "a=b"})]]
            .concat();
    let of_resources = |more: Value| {
        let with = |selection: &Value| {
            let mut body = more.clone();
            body["resources"] = json!([selection]);
            body
        };
        Vec::from_iter(selections.iter().map(with).chain([json!({"all": true, "message": "m"})]))
    };
    let of_source = || vec![json!({"name": "shop"}), json!({"name": "zebrb-source"})];
    teams.owner.apply(&[crate::support::manifests::secret("zebra-token", "new")], "--set shop").exits(0);
    teams.owner.ok("plan -f app.yaml --set shop --out plan.json");
    let saved: Value = teams.owner.read("plan.json").parse().unwrap();
    let proposals = teams.owner.json("proposals")["proposals"].take();
    let of_proposals =
        |body: fn(&Value) -> Value| Vec::from_iter(proposals.as_array().unwrap().iter().map(body));
    let bodies = [
        ("plan", applies(true)),
        ("save-plan", applies(true)),
        ("apply-plan", vec![json!({"saved": saved})]),
        ("apply", applies(false)),
        (
            "configure",
            vec![
                json!({"set": "shop", "rules": {"on-drift": "strict"}}),
                json!({"set": "zebrb", "unset": ["a"]}),
            ],
        ),
        (
            "rollback",
            vec![
                json!({"set": "shop", "previous": true}),
                json!({"set": "shop", "to": "1", "prune": true}),
                json!({"to": "9", "all": true}),
            ],
        ),
        ("pause", of_resources(json!({"message": "m"}))),
        ("resume", of_resources(json!({}))),
        ("delete", of_resources(json!({"dry_run": true}))),
        ("forget", of_resources(json!({}))),
        ("move", vec![json!({"set": "shop", "location": {"kind": "audit-log"}})]),
        ("sync-source", of_source()),
        ("plan-source", of_source()),
        ("pause-source", of_source()),
        ("resume-source", of_source()),
        ("remove-source", of_source()),
        (
            "add-source",
            vec![json!({"name": "shop", "settings": {"git": "https://127.0.0.1:9/a", "namespace": "shop"}})],
        ),
        ("approve", of_proposals(|it| json!({"id": it["id"], "digest": it["digest"]}))),
        ("reject", of_proposals(|it| json!({"id": it["id"]}))),
        ("test-notice", vec![json!({})]),
        ("activate", vec![json!({"dry_run": true})]),
        ("compact", vec![json!({"before": "1"})]),
        ("redact", vec![json!({"value": "settings"})]),
    ];
    let walked = BTreeSet::from_iter(bodies.iter().map(|(route, _)| format!("/v1/{route}")));
    assert_eq!(walked, routes("post").into_iter().map(|(path, _)| path).collect());
    let mut hidden = BTreeSet::new();
    for (route, body) in
        bodies.iter().flat_map(|(route, bodies)| bodies.iter().map(move |body| (*route, body)))
    {
        let mut body = body.clone();
        if ["apply", "apply-plan", "configure", "rollback", "resume"].contains(&route) {
            body["patience"] = json!({"timeout_ms": 2000});
        }
        let answer = teams.member.post(&format!("/v1/{route}"), &body);
        assert_no_marker(&format!("{route} {body}"), &answer);
        hidden.extend(answer.body.contains("that you may not see").then_some(route));
    }
    assert!(["plan", "apply", "delete", "forget"].iter().all(|route| hidden.contains(route)), "{hidden:?}");
}
