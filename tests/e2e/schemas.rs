//! JSON output is what `schema/` promises.

use serde_json::Value;

use crate::socket::http;
use crate::support::Sandbox;
use crate::support::manifests::*;

#[track_caller]
pub fn conforms<'a>(name: &str, answers: impl IntoIterator<Item = &'a Value>) {
    let path = format!("{}/schema/{name}.json", env!("CARGO_MANIFEST_DIR"));
    let validator =
        jsonschema::validator_for(&std::fs::read_to_string(path).unwrap().parse().unwrap()).unwrap();
    assert!(!validator.is_valid(&serde_json::json!({})), "the {name} schema accepts anything");
    for answer in answers {
        validator.validate(answer).unwrap_or_else(|error| panic!("not a valid {name}: {error}\n{answer:#}"));
    }
}

#[test]
fn every_answer_conforms_to_its_schema() {
    let sandbox = Sandbox::new("schemas");
    let _daemon = sandbox.daemon();
    let refused = config_map("settings", "red").replace("colour", "not a key");
    let documents = [refused, deployment("web"), secret("login", "hunter2"), config_map("a", "red")];
    let applied = sandbox.apply(&documents, "--set s -m first -o json").exits(1).json();
    sandbox.recolour("cm/a", "blue");
    sandbox.turns("cm/a", "red");
    sandbox.edit("app.yaml", "colour: red", "colour: green");
    conforms("report", [&applied, &sandbox.run("plan -f app.yaml --set s -o json").exits(1).json()]);
    conforms("status", &["status", "status cm/a"].map(|query| sandbox.json(query)));
    conforms("why", &["why cm/a", "why deploy/web"].map(|query| sandbox.json(query)));
    let changes = ["pause cm/a -m hold", "resume cm/a", "delete cm/a", "forget secret/login"];
    conforms("report", &changes.map(|command| sandbox.json(command)));
    conforms("blame", &["blame cm/a", "blame secret/login"].map(|query| sandbox.json(query)));
    conforms("diff", &["diff --from 0", "diff --from 9 --desired"].map(|query| sandbox.json(query)));
    conforms("why-event", [&sandbox.json("why --event 2")]);
    conforms("graph", [&sandbox.json("graph")]);
    conforms("verify", [&sandbox.json("verify")]);
    conforms("replay", [&sandbox.json("replay")]);
    conforms("export", &sandbox.ok("export").lines().map(|line| line.parse().unwrap()).collect::<Vec<_>>());
    conforms("event", &sandbox.events());
    conforms("error", [&sandbox.run("why cm/typo -o json").exits(2).json()]);
    conforms("error", [&http(&sandbox, "GET /v1/log?sinse=3", "").1]);
    conforms("readiness", [&http(&sandbox, "GET /readyz", "").1]);
    for (route, query) in
        [("log", ""), ("sets", ""), ("progress", "ticket=00000000-0000-0000-0000-000000000000")]
    {
        conforms(route, [&http(&sandbox, &format!("GET /v1/{route}?{query}"), "").1]);
    }
}
