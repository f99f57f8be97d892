//! `format-1.json` has every member that a snapshot can store. Its events are numbered from 101 on, and all that
//! comes from a document says `content`.

use std::collections::BTreeSet;

use serde_json::Value;
use wherefore_model::Digest;

use super::*;

fn golden() -> Vec<(Value, Part)> {
    let parts: Vec<Value> = serde_json::from_str(include_str!("format-1.json")).unwrap();
    let decode =
        |part: &Value| Part::decode(&Record::chain(Digest::default(), part.to_string().into(), None));
    parts
        .into_iter()
        .map(|part| (part.clone(), decode(&part).expect("old snapshots stay readable")))
        .collect()
}

fn full_resource() -> Resource {
    let Part::State(entry) = golden().remove(1).1 else { panic!("the second part is a resource") };
    entry.resource
}

#[test]
fn the_stored_shape_has_not_changed() {
    for (stored, part) in golden() {
        assert_eq!(
            String::from_utf8(part.encode()).unwrap(),
            stored.to_string(),
            "snapshots store this shape: only add optional members, here and to references.rs"
        );
    }
}

#[test]
fn every_event_that_a_resource_names_is_found() {
    let text = serde_json::to_string(&full_resource()).unwrap();
    let numbers = text.split([',', ':', '[', ']', '}']).filter_map(|word| word.parse().ok());
    let named: BTreeSet<Seq> = numbers.filter(|number| (101..200).contains(number)).collect();
    assert_eq!(named.len(), 39);
    assert_eq!(BTreeSet::from_iter(full_resource().events()), named);
}

#[test]
fn all_content_of_a_resource_is_found() {
    let mut resource = full_resource();
    let (documents, values) = resource.content_mut();
    documents.into_iter().for_each(|document| *document = Document::new(&Value::Null));
    values.into_iter().for_each(String::clear);
    assert!(!serde_json::to_string(&resource).unwrap().contains("content"));
}
