mod cloudtrail;
mod file;
mod formats;
mod releases;
mod samples;

use serde_json::{Value, json};

use crate::formats::stream::read_all;
use crate::{Entry, Record};

/// A patch of the ConfigMap `shop/NAME` in this second, at Metadata level.
fn patch(name: &str, second: u32) -> Value {
    let time = format!("2026-03-02T03:00:{second:02}.000000Z");
    json!({
        "auditID": format!("{name}-{second}"), "level": "Metadata", "stage": "ResponseComplete", "verb": "patch",
        "requestURI": format!("/api/v1/namespaces/shop/configmaps/{name}?fieldManager=kubectl-edit"),
        "user": {"username": "oncall"}, "userAgent": "kubectl/v1.34.0",
        "objectRef": {"resource": "configmaps", "namespace": "shop", "name": name},
        "responseStatus": {"code": 200},
        "requestReceivedTimestamp": time, "stageTimestamp": time,
    })
}

/// The writes in a file, and how many of its lines are unreadable.
fn writes_in(file: &[u8]) -> (Vec<Entry>, usize) {
    let (mut writes, mut unreadable) = (Vec::new(), 0);
    let mut visit = |record| match record {
        Record::Write(entry) => writes.push(*entry),
        Record::Unreadable => unreadable += 1,
        Record::Other(_) => {}
    };
    read_all(file, &mut visit).unwrap();
    (writes, unreadable)
}

fn gzipped(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    std::io::Write::write_all(&mut encoder, bytes).unwrap();
    encoder.finish().unwrap()
}
