use serde_json::{Value, json};

use super::{gzipped, patch, writes_in};
use crate::formats::LONGEST_LINE;

fn names(file: impl AsRef<[u8]>) -> (Vec<String>, usize) {
    let (writes, unreadable) = writes_in(file.as_ref());
    (writes.into_iter().map(|entry| format!("{} {}", entry.person.user, entry.name)).collect(), unreadable)
}

fn from_gke(name: &str) -> Value {
    json!({
        "insertId": name, "timestamp": "2026-03-02T03:00:00Z", "resource": {"type": "k8s_cluster"},
        "protoPayload": {
            "methodName": "io.k8s.core.v1.configmaps.patch", "resourceName": format!("core/v1/namespaces/shop/configmaps/{name}"),
            "authenticationInfo": {"principalEmail": "oncall"},
        },
    })
}

fn from_aks_table(name: &str) -> Value {
    let entry = patch(name, 0);
    json!({
        "AuditId": name, "Stage": entry["stage"], "Verb": "patch", "ResponseStatus": entry["responseStatus"],
        "User": entry["user"].to_string(), "ObjectRef": entry["objectRef"].to_string(),
        "RequestReceivedTime": entry["stageTimestamp"], "StageReceivedTime": entry["stageTimestamp"],
    })
}

#[test]
fn every_export_gives_the_same_writes_however_it_was_saved() {
    let [a, b] = [patch("a", 1), patch("b", 2)];
    let lines = format!("{a}\n{b}\n");
    let as_messages = [&a, &b].map(|entry| json!({"message": entry.to_string()}));
    let utf16 = format!("\u{feff}{lines}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let texts = [
        lines.clone(),
        format!("\u{feff}{a}\r\n\r\n{b}"),
        json!({"kind": "EventList", "items": [a, b]}).to_string(),
        format!("{:#}\n{:#}", json!({"items": [a]}), json!({"items": [b]})),
        format!("{:#}", json!({"events": as_messages, "nextToken": "2"})),
        format!("2026-03-02T03:00:01.000Z {a}\n2026-03-02T03:00:02.000Z {b}\n"),
        json!({"records": ([&a, &b].map(|entry| json!({"properties": {"log": entry.to_string()}})))})
            .to_string(),
        format!("{:#}", json!([from_gke("a"), from_gke("b")])),
        format!("{}\n{}", from_aks_table("a"), from_aks_table("b")),
    ];
    let in_parts = [&a, &b].map(|entry| gzipped(format!("{entry}\n").as_bytes())).concat();
    for (at, file) in texts.map(String::into_bytes).into_iter().chain([utf16, in_parts]).enumerate() {
        assert_eq!(names(file), (vec!["oncall a".into(), "oncall b".into()], 0), "file {at}");
    }
}

#[test]
fn what_stored_nothing_is_no_write() {
    let deletion = |options| json!({"verb": "delete", "level": "Request", "requestObject": options});
    for difference in [
        json!({"verb": "get"}),
        json!({"stage": "RequestReceived"}),
        json!({"responseStatus": {"code": 409}}),
        json!({"requestURI": "/api/v1/namespaces/shop/configmaps/a?fieldManager=x&dryRun=All"}),
        deletion(json!({"dryRun": ["All"]})),
        json!({"verb": "create", "objectRef": {"resource": "pods", "name": "a", "subresource": "exec"}}),
        json!({"verb": "create", "objectRef": {"resource": "serviceaccounts", "name": "a", "subresource": "token"}}),
        json!({
            "verb": "create", "objectRef": {"resource": "pods", "name": "a", "subresource": "eviction"},
            "requestObject": {"deleteOptions": {"dryRun": ["All"]}},
        }),
    ] {
        let mut entry = patch("a", 1);
        entry.as_object_mut().unwrap().extend(difference.as_object().unwrap().clone());
        assert_eq!(names(entry.to_string()), (Vec::new(), 0), "{difference}");
    }
}

#[test]
fn an_unreadable_line_costs_only_itself() {
    let whole = patch("a", 1).to_string();
    let lines = [
        &whole.as_bytes()[..40],
        b"\xff\xfe not text",
        &vec![b'x'; LONGEST_LINE + 9],
        b"{}",
        whole.as_bytes(),
    ];
    assert_eq!(names(lines.join(&b'\n')), (vec!["oncall a".into()], 4));
}
