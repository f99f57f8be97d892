//! Compares the objects of two renders.

use std::collections::{BTreeSet, HashMap, VecDeque};

use serde_json::Value;
use wherefore_model::object::text;
use wherefore_model::{FieldPath, Manifest, NameIndex, Segment};

pub fn name(object: &Value) -> &str {
    text(object, "/metadata/name")
}

pub fn namespace(object: &Value) -> &str {
    text(object, "/metadata/namespace")
}

/// For each manifest, the place of its like in the other render. Those whose names differ go by their order.
pub fn pair(one: &[Manifest], other: &[Manifest]) -> Vec<Option<usize>> {
    fn key(manifest: &Manifest, by_name: bool) -> [&str; 4] {
        let own = if by_name { name(&manifest.object) } else { &manifest.source.file };
        [manifest.group(), manifest.kind(), namespace(&manifest.object), own]
    }
    let (mut partners, mut free) = (vec![None; one.len()], BTreeSet::from_iter(0..other.len()));
    for by_name in [true, false] {
        let mut waiting = HashMap::<_, VecDeque<_>>::new();
        free.iter().for_each(|at| waiting.entry(key(&other[*at], by_name)).or_default().push_back(*at));
        for (manifest, partner) in one.iter().zip(&mut partners).filter(|(_, partner)| partner.is_none()) {
            *partner = waiting.get_mut(&key(manifest, by_name)).and_then(VecDeque::pop_front);
            partner.inspect(|at| _ = free.remove(at));
        }
    }
    partners
}

/// The innermost values of `one` that differ. A map counts whole if its keys differ, and a list if its length does.
/// No path has a key or a name that only `one` has.
pub fn differences(one: &Value, other: &Value) -> Vec<FieldPath> {
    let mut found = Vec::new();
    compare(FieldPath::default(), one, other, &mut found);
    found
}

fn compare(path: FieldPath, one: &Value, other: &Value, found: &mut Vec<FieldPath>) {
    match (one, other) {
        _ if one == other => {}
        (Value::Object(members), Value::Object(others))
            if members.keys().all(|key| others.contains_key(key)) =>
        {
            members.iter().for_each(|(key, member)| compare(path.member(key), member, &others[key], found));
        }
        (Value::Array(items), Value::Array(others)) if items.len() == others.len() => {
            let names = NameIndex::new(items);
            for (at, (item, other)) in items.iter().zip(others).enumerate() {
                let segment =
                    if item["name"] == other["name"] { names.segment(at) } else { Segment::Index(at) };
                compare(path.join(segment), item, other, found);
            }
        }
        _ => found.push(path),
    }
}

/// Adds to the object's `wherefore.dev/sensitive-fields`.
pub fn mark_sensitive(object: &mut Value, paths: impl IntoIterator<Item = FieldPath>) {
    const KEY: &str = "wherefore.dev/sensitive-fields";
    let known = wherefore_model::policy::marked_sensitive(object);
    let new =
        Vec::from_iter(paths.into_iter().filter(|path| !known.contains(path)).map(|path| path.to_string()));
    let is_map = |value: &Value| value.is_object() || value.is_null();
    if !new.is_empty() && object["metadata"].is_object() && is_map(&object["metadata"]["annotations"]) {
        let written = object["metadata"]["annotations"][KEY].as_str().map(String::from);
        object["metadata"]["annotations"][KEY] =
            Vec::from_iter(written.into_iter().chain(new)).join(", ").into();
    }
}
