//! The routes as an OpenAPI document.

use schemars::SchemaGenerator;
use schemars::generate::SchemaSettings;
use serde_json::{Map, Value, json};
use wherefore_query::log::{ACTIONS, EVENT_TYPES, EVENTS_PER_PAGE};

use crate::operations::{Answer, OPERATIONS, Operation};
use crate::{Readiness, Refusal};

const REFUSALS: [(&str, &str); 8] = [
    ("400", "The request is malformed, or cannot be taken as it is. Nothing was recorded"),
    ("401", "Over HTTPS: there is no valid bearer token"),
    ("403", "The caller, or the set's service account, may not do this"),
    ("404", "The history has no such resource, set, kind, target, event or hash"),
    ("409", "The name is ambiguous, or the saved plan is stale"),
    ("429", "Over HTTPS: the caller has too many requests under way. Try again"),
    ("500", "The request was sound, and could not be carried out"),
    ("503", "wherefore is busy or stopping, or cannot ask the cluster about the caller. Try again"),
];

pub fn document() -> Value {
    let settings = SchemaSettings::draft2020_12()
        .with(|settings| settings.definitions_path = "/components/schemas".into());
    let mut generator = settings.into_generator();
    let paths = Map::from_iter(
        OPERATIONS.iter().map(|operation| (operation.path.into(), describe(operation, &mut generator))),
    );
    let refusal = json_of(generator.subschema_for::<Refusal>());
    let responses = REFUSALS
        .map(|(code, description)| (code.into(), json!({"description": description, "content": refusal})));
    json!({
        "openapi": "3.1.0",
        "info": {"title": "wherefore", "version": env!("CARGO_PKG_VERSION"), "description": "Served on wherefore.sock in the state folder. With --https they are served there too, but for activate, compact and /metrics."},
        "paths": paths,
        "components": {"schemas": generator.take_definitions(true), "responses": Map::from_iter(responses)},
    })
}

fn json_of(schema: impl serde::Serialize) -> Value {
    json!({"application/json": {"schema": schema}})
}

fn describe(operation: &Operation, generator: &mut SchemaGenerator) -> Value {
    let content = match operation.answer {
        Answer::Json(schema) => json_of(schema(generator)),
        Answer::Text(media_type) => json!({media_type: {"schema": {"type": "string"}}}),
    };
    let refusals =
        REFUSALS.map(|(code, _)| (code.into(), json!({"$ref": format!("#/components/responses/{code}")})));
    let mut responses = Map::from_iter(refusals);
    responses.insert("200".into(), json!({"description": operation.summary, "content": content}));
    if operation.path == "/readyz" {
        let content = json_of(generator.subschema_for::<Readiness>());
        responses.insert("503".into(), json!({"description": "It is not ready", "content": content}));
    }
    let parameters = operation.parameters().map(|(name, required)| {
        let (schema, description) = parameter(operation.path, name);
        json!({"name": name, "in": "query", "required": required, "schema": schema, "description": description})
    });
    let mut described = json!({
        "operationId": operation.path.trim_start_matches("/v1").trim_start_matches('/').replace(['/', '.'], "-"),
        "summary": operation.summary,
        "parameters": Value::from_iter(parameters),
        "responses": responses,
    });
    match operation.body {
        Some(schema) => {
            described["requestBody"] = json!({"required": true, "content": json_of(schema(generator))});
            json!({"post": described})
        }
        None => json!({"get": described}),
    }
}

fn parameter(path: &str, name: &str) -> (Value, &'static str) {
    let (text, flag) = (json!({"type": "string", "minLength": 1}), json!({"type": "boolean"}));
    let (seq, hash) =
        (json!({"type": "integer", "minimum": 0}), json!({"type": "string", "pattern": "^[0-9a-fA-F]{64}$"}));
    match name {
        "resource" => (text, "kind/name or kind/namespace/name"),
        "namespace" => (text, "Only this namespace"),
        "kind" => (text, "Only this kind, spelled as for kubectl"),
        "set" => (text, "Only this set"),
        "selector" => (text, "Only the resources with these labels, as for kubectl's -l"),
        "with_parts" => (flag, "With a Cluster, also what belongs to it"),
        "target" => (text, "Only this target, named as in status"),
        "context" => (text, "The caller's kubeconfig context"),
        "context_namespace" => (json!({"type": "string"}), "That context's namespace"),
        "cluster_endpoint" => (hash, "The endpoint in the identity of the caller's cluster"),
        "cluster_uid" => (text, "The uid in that identity"),
        "at" | "to" => (text, "Answer as of this event number, time or age"),
        "from" | "since" => (text, "Start at this event number, time or age"),
        "until" => (text, "End at this event number, time or age"),
        "desired" => (flag, "What was declared, and not what was live"),
        "field" => (text, "The path of a field"),
        "event" => (seq, "An event's number"),
        "id" => (seq, "A proposal's id"),
        "actor" => (text, "Only what this user or tool did, and what that caused"),
        "action" => (
            json!({"type": "string", "enum": ACTIONS}),
            "Only the decisions on this action, and their results",
        ),
        "type" => (json!({"type": "string", "enum": *EVENT_TYPES}), "Only events of this type"),
        "after" if path == "/v1/head" => {
            (seq, "While this is the last event, wait up to 30 seconds for another")
        }
        "daemon" => (flag, "Do not wait if the answer's daemon would be otherwise"),
        "after" => (seq, "Only later events than this, oldest first"),
        "before" => (seq, "Only earlier events than this, newest first unless after is given"),
        "limit" if path == "/v1/log" => (
            json!({"type": "integer", "minimum": 1, "maximum": EVENTS_PER_PAGE}),
            "The most events, newest first unless after is given",
        ),
        "limit" if path == "/v1/history" => {
            (json!({"type": "integer", "minimum": 1}), "Only this many rows, the newest")
        }
        "depth" => (json!({"type": "integer", "minimum": 1}), "Read only this many events, the newest"),
        "text" => (text, "Words, all of which must be found"),
        "zone" => (text, "The time zone in which those can be times, such as Europe/Paris"),
        "fights" => (flag, "A fight over drift is one row"),
        "own" => (flag, "Only the changes to the objects that those events are about"),
        "roots" => (text, "The events of rows of the history, with commas between them"),
        "limit" => (json!({"type": "integer", "minimum": 1}), "The most resources on a page"),
        "continue" => (text, "From the page before"),
        "wait" => (flag, "Wait up to 30 seconds for an event if there is none yet"),
        "problems" => (flag, "Only what has a problem"),
        "locations_only" => (flag, "Leave out the summaries"),
        "head" => (hash, "Also check that the history leads through this hash"),
        "ticket" => (json!({"type": "string", "format": "uuid"}), "The one in the change's patience"),
        _ => unreachable!("the parameter {name} is not described"),
    }
}
