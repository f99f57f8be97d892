//! Field changes in one spelling for v1beta1 and v1beta2, so that moving from one to the other is no edit.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use wherefore_model::diff::{FieldChange, diff};
use wherefore_model::object::{group_of, text};
use wherefore_model::{FieldPath, Segment};

use crate::cluster_api::topology::WORKER_LISTS;

/// The other spellings of a field, and the one that the rules use.
const SPELLINGS: [(&str, &str); 8] = [
    (".machineTemplate.spec.", ".machineTemplate."),
    (".rollout.after", ".rolloutAfter"),
    (".rollout.before", ".rolloutBefore"),
    (".classRef.namespace", ".classNamespace"),
    (".classRef.name", ".class"),
    (".templateRef.", ".ref."),
    (".template.bootstrap.", ".bootstrap."),
    (".template.infrastructure.", ".infrastructure."),
];

const REFERENCES: [&str; 4] = [".infrastructureRef", ".infrastructureTemplate", ".configRef", ".ref"];

#[derive(Default)]
pub struct Edit {
    /// The keys of its path, such as `spec.topology.workers.machinePools.class`.
    pub field: String,
    /// The outermost list item that it is in.
    pub item: Option<Segment>,
    /// Null if there is no value.
    pub from: Value,
    pub to: Value,
    pub is_reordering: bool,
}

impl Edit {
    pub fn all(changes: &[FieldChange]) -> Vec<Self> {
        let mut by_path = BTreeMap::<String, Self>::new();
        for change in changes.iter().flat_map(itemized) {
            let keys = change.path.0.iter().filter_map(|segment| match segment {
                Segment::Key(key) => Some(key.as_str()),
                _ => None,
            });
            let field = respelled(&Vec::from_iter(keys).join("."));
            let edit = by_path.entry(respelled(&change.path.to_string())).or_default();
            for (side, value) in [(&mut edit.from, change.from), (&mut edit.to, change.to)] {
                match value.filter(|value| value != "") {
                    Some(Value::String(version)) if field.ends_with(".apiGroup") && version.contains('/') => {
                        *side = group_of(&version).into()
                    }
                    Some(value) => *side = value,
                    None => {}
                }
            }
            edit.item = change.path.0.into_iter().find(|segment| !matches!(segment, Segment::Key(_)));
            (edit.field, edit.is_reordering) = (field, change.reordered);
        }
        by_path.into_values().filter(|edit| edit.from != edit.to && !edit.names_the_same_object()).collect()
    }

    pub fn is_under(&self, field: &str) -> bool {
        self.below(field).is_some()
    }

    pub fn is_under_any(&self, parent: &str, fields: &[&str]) -> bool {
        let rest = self.below(parent);
        rest.is_some_and(|rest| fields.iter().any(|field| below(rest, field).is_some()))
    }

    /// The rest of its field.
    pub fn below(&self, parent: &str) -> Option<&str> {
        below(&self.field, parent)
    }

    /// Whether a time for a rollout is set or moved. Taking one away starts nothing.
    pub fn schedules_rollout(&self) -> bool {
        self.field.ends_with(".rolloutAfter") && !self.to.is_null()
    }

    /// Of a reference, only the group, the kind and the name count.
    fn names_the_same_object(&self) -> bool {
        match reference_member(&self.field) {
            None | Some("name" | "kind") => false,
            Some("apiGroup") => self.from.is_null() || self.to.is_null(),
            Some(_) => true,
        }
    }
}

fn below<'a>(field: &'a str, parent: &str) -> Option<&'a str> {
    let rest = field.strip_prefix(parent)?;
    if rest.is_empty() { Some(rest) } else { rest.strip_prefix('.') }
}

fn reference_member(field: &str) -> Option<&str> {
    let (parent, member) = field.rsplit_once('.')?;
    REFERENCES.iter().any(|reference| parent.ends_with(reference)).then_some(member)
}

fn respelled(field: &str) -> String {
    let field = SPELLINGS.iter().fold(field.to_owned(), |field, (other, ours)| field.replace(other, ours));
    match reference_member(&field) {
        Some("apiVersion") => format!("{}apiGroup", field.trim_end_matches("apiVersion")),
        _ => field,
    }
}

/// Takes apart the change of a whole list, where its items can be matched.
fn itemized(change: &FieldChange) -> Vec<FieldChange> {
    let sides = [&change.from, &change.to].map(|side| side.as_ref().unwrap_or(&Value::Null));
    let [from, to] = match change.path.0.last() {
        _ if change.reordered => return vec![change.clone()],
        Some(Segment::Key(key)) if WORKER_LISTS.contains(&key.as_str()) => sides.map(named_workers),
        Some(Segment::Key(key)) if key.ends_with("xtraArgs") => sides.map(arguments),
        _ => return vec![change.clone()],
    };
    let within = |inner: FieldChange| FieldChange {
        path: FieldPath([change.path.0.clone(), inner.path.0].concat()),
        ..inner
    };
    diff(&from, &to).into_iter().map(within).collect()
}

/// A class's workers have a `class` where a topology's have a `name`.
fn named_workers(list: &Value) -> Value {
    let named = |mut item: Value| {
        if item.is_object() && item["name"].is_null() {
            item["name"] = item["class"].clone();
        }
        item
    };
    list.as_array().into_iter().flatten().cloned().map(named).collect()
}

/// The values of each argument. v1beta1 has a map, and v1beta2 a list in which a name can repeat.
fn arguments(arguments: &Value) -> Value {
    let mut values = BTreeMap::<&str, Vec<&Value>>::new();
    let of_map = arguments.as_object().into_iter().flatten().map(|(name, value)| (name.as_str(), value));
    let of_list =
        arguments.as_array().into_iter().flatten().map(|item| (text(item, "/name"), &item["value"]));
    of_map.chain(of_list).for_each(|(name, value)| values.entry(name).or_default().push(value));
    json!(values)
}
