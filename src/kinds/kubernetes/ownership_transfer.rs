//! Moving field ownership before an apply. An apply removes exactly what we alone own and no longer send.

use serde_json::{Map, Value, json};
use wherefore_model::object::{self, HISTORY, LAST_APPLIED};
use wherefore_model::ownership::{self, is_leaf, is_ours};
use wherefore_model::scope::Scope;
use wherefore_model::{Action, FieldPath, NameIndex, Segment, Verb};

use super::identifiers::has_free_keys;
use super::other_tools::is_tool;

/// The manager that `kubectl apply` uses, unless it is told to apply server-side.
pub const CLIENT_SIDE_APPLY: &str = "kubectl-client-side-apply";

const CONTROL_PLANE: [&str; 5] =
    ["kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubelet", "cloud-controller-manager"];

pub struct OwnershipTransfer<'a> {
    /// What is out of scope is given up, so that a narrower apply leaves it.
    pub scope: &'a Scope,
    /// What client-side apply owns is taken over, so that it can be dropped.
    pub adopting: bool,
    /// What others have added is taken over, so that the apply removes it.
    pub strict: bool,
    /// These are given up as if they were out of scope.
    pub left_to_others: &'a [FieldPath],
}

impl<'a> OwnershipTransfer<'a> {
    pub fn of(action: &'a Action, scope: &'a Scope) -> Self {
        Self {
            scope,
            adopting: action.verb == Verb::Adopt,
            strict: action.strict,
            left_to_others: &action.left_to_others,
        }
    }

    fn restrict(&self, fields: &mut Value, live: &Value) {
        self.scope.restrict(fields, live);
        Scope::Except(self.left_to_others.into()).restrict(fields, live);
    }

    /// New `managedFields` for `live`, if an apply of `request` needs them.
    pub fn entries(&self, live: &Value, request: &Value) -> Option<Vec<Value>> {
        let is_inherited = |entry: &Value| self.adopting && entry["manager"] == CLIENT_SIDE_APPLY;
        let (mine, mut others): (Vec<_>, Vec<_>) =
            ownership::entries(live).iter().cloned().partition(|entry| is_ours(entry) || is_inherited(entry));
        let added = self.additions(live);
        // An edit can take the last of our fields, and our entry with it.
        let anew = || json!({"apiVersion": live["apiVersion"], "fieldsType": "FieldsV1", "fieldsV1": {}});
        let mut ours = mine.first().cloned().or_else(|| added.as_ref().map(|_| anew()))?;
        mine.iter().for_each(|entry| ownership::merge(&mut ours["fieldsV1"], &entry["fieldsV1"]));
        self.restrict(&mut ours["fieldsV1"], live);
        // Every request has the annotation, whatever the scope.
        let history = json!({"f:metadata": {"f:annotations": {format!("f:{HISTORY}"): {}}}});
        if mine.iter().any(|entry| {
            entry["fieldsV1"]["f:metadata"]["f:annotations"].get(format!("f:{HISTORY}")).is_some()
        }) {
            ownership::merge(&mut ours["fieldsV1"], &history);
        }
        if let Some(added) = added {
            ownership::merge(&mut ours["fieldsV1"], &added);
            others.retain_mut(|entry| subtract(&mut entry["fieldsV1"], &added));
        }
        let inherited = self.inherited(live, request);
        if let Some(inherited) = &inherited {
            others.retain_mut(|entry| !is_tool(entry) || subtract(&mut entry["fieldsV1"], inherited));
        }
        ours["manager"] = ownership::MANAGER.into();
        ours["operation"] = "Apply".into();
        (mine != [ours.clone()] || inherited.is_some()).then(|| [others, vec![ours]].concat())
    }

    /// The fields that `request` drops, and that would stay because the tool that had the object still shares them.
    /// Until they are dropped they stay shared, so an adoption removes nothing.
    pub fn inherited(&self, live: &Value, request: &Value) -> Option<Value> {
        let (ours, mut inherited) = (ownership::our_fields(live)?, None);
        for entry in ownership::entries(live).iter().filter(|entry| is_tool(entry)) {
            let has_defaults = entry["operation"] == "Update";
            if let Some(dropped) = dropped(&entry["fieldsV1"], ours, Some(request), 0, has_defaults) {
                ownership::merge(inherited.get_or_insert(json!({})), &dropped);
            }
        }
        let mut inherited = inherited?;
        self.restrict(&mut inherited, live);
        (!is_leaf(&inherited)).then_some(inherited)
    }

    /// The fields in scope, outside metadata and status, that only others own. Kubernetes' own controllers keep
    /// state there, such as which claim a volume is bound to.
    pub fn additions(&self, live: &Value) -> Option<Value> {
        let mut added = self.strict.then(|| json!({}))?;
        let entries = ownership::entries(live).iter();
        for entry in entries.filter(|entry| !CONTROL_PLANE.contains(&object::text(entry, "/manager"))) {
            ownership::merge(&mut added, &entry["fieldsV1"]);
        }
        let ours = ownership::our_fields(live).unwrap_or(&Value::Null);
        added.as_object_mut()?.retain(|key, _| !matches!(key.as_str(), "f:metadata" | "f:status"));
        self.restrict(&mut added, live);
        subtract(&mut added, ours).then_some(added)
    }

    /// A dry run cannot chain the transfer and the apply, so its answer is corrected for the first.
    pub fn correct(&self, mut answer: Value, live: &Value, request: &Value) -> Value {
        let last_applied =
            live["metadata"]["annotations"][LAST_APPLIED].as_str().and_then(|text| text.parse().ok());
        if self.adopting
            && let Some(last_applied) = last_applied
        {
            drop_leftovers(&mut answer, &last_applied, request);
        }
        if let Some(inherited) = self.inherited(live, request) {
            drop_with_owners(&mut answer, &inherited);
        }
        if let Some(added) = self.additions(&answer) {
            drop_with_owners(&mut answer, &added);
        }
        self.with_what_is_left(&answer, live)
    }

    /// `written`, with the fields that are given up as `live` has them.
    pub fn with_what_is_left(&self, written: &Value, live: &Value) -> Value {
        Scope::Except(self.left_to_others.into()).overlay(&self.scope.overlay(written, live), live)
    }
}

/// The answer to a patch of ours, with the ownership that an apply would have given us.
pub fn as_if_applied(mut answer: Value) -> Value {
    let (mine, mut entries): (Vec<_>, Vec<_>) = (ownership::entries(&answer).iter().cloned())
        .partition(|entry| entry["manager"] == ownership::MANAGER && entry["subresource"].is_null());
    let mut fields = json!({});
    mine.iter().for_each(|entry| ownership::merge(&mut fields, &entry["fieldsV1"]));
    entries.push(json!({"manager": ownership::MANAGER, "operation": "Apply", "fieldsV1": fields}));
    answer["metadata"]["managedFields"] = entries.into();
    answer
}

/// The part of `theirs` that is `ours` too, and that is not `wanted` any more.
fn dropped(
    theirs: &Value,
    ours: &Value,
    wanted: Option<&Value>,
    depth: usize,
    has_defaults: bool,
) -> Option<Value> {
    let items = wanted.map_or(&[][..], |wanted| object::items(wanted, ""));
    let (positions, mut found) = (ownership::positions_of_keys(theirs, items), Map::new());
    for (key, below) in theirs.as_object()? {
        let Some(ours) = ours.get(key) else { continue };
        let child = match key.strip_prefix("f:") {
            Some(name) => wanted.and_then(|wanted| wanted.get(name)),
            None if key == "." => wanted,
            None => positions.get(key).map(|at| &items[*at]),
        };
        // What the server filled into a dropped probe or volume source would keep it there, without its other fields.
        let has_only_fields =
            || below.as_object().is_some_and(|below| below.keys().all(|key| !key.starts_with("k:")));
        let is_structure =
            has_defaults && depth > 1 && !has_free_keys(key.trim_start_matches("f:")) && has_only_fields();
        let part = match child {
            None if is_leaf(below) || key.starts_with("k:") || is_structure => Some(below.clone()),
            child => dropped(below, ours, child, depth + 1, has_defaults),
        };
        found.extend(part.map(|part| (key.clone(), part)));
    }
    (!found.is_empty()).then_some(found.into())
}

/// Takes the fields out of the object, and out of its managers' entries.
fn drop_with_owners(object: &mut Value, fields: &Value) {
    drop_fields(object, fields);
    for entry in object["metadata"]["managedFields"].as_array_mut().into_iter().flatten() {
        subtract(&mut entry["fieldsV1"], fields);
    }
}

/// Returns whether anything is left.
fn subtract(fields: &mut Value, taken: &Value) -> bool {
    let Some(children) = fields.as_object_mut() else { return false };
    children.retain(|key, below| match taken.get(key) {
        None => true,
        Some(taken) => !is_leaf(below) && subtract(below, taken),
    });
    children.keys().any(|key| key != ".")
}

fn drop_fields(value: &mut Value, fields: &Value) {
    let keeps = |child: &mut Value, below: Option<&Value>| match below {
        Some(below) if is_leaf(below) || below.get(".").is_some() => false,
        below => {
            below.into_iter().for_each(|below| drop_fields(child, below));
            true
        }
    };
    match value {
        Value::Object(members) => members.retain(|key, member| keeps(member, ownership::member(fields, key))),
        Value::Array(items) => {
            let mut nodes = ownership::nodes_of_items(fields, items).into_iter();
            items.retain_mut(|item| keeps(item, nodes.next().flatten().map(|(_, below)| below)))
        }
        _ => {}
    }
}

/// Removes from `object` what client-side apply had declared and `request` does not.
fn drop_leftovers(object: &mut Value, before: &Value, request: &Value) {
    match object {
        Value::Object(members) => members.retain(|key, member| {
            if member.is_object() || request.get(key).is_some() {
                drop_leftovers(member, &before[key], &request[key]);
                return true;
            }
            before[key].is_null()
        }),
        Value::Array(items) => {
            let [before, request] = [before, request].map(|list| NameIndex::new(object::items(list, "")));
            items.retain_mut(|item| {
                let Some(name) = item["name"].as_str().map(|name| Segment::Where("name".into(), name.into()))
                else {
                    return true;
                };
                match (before.get(&name), request.get(&name)) {
                    (Some(before), Some(request)) => drop_leftovers(item, before, request),
                    (before, _) => return before.is_none(),
                }
                true
            })
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use wherefore_model::FieldPath;

    use super::*;

    #[test]
    fn fields_out_of_scope_are_released_once() {
        let scope = Scope::Only(vec![FieldPath::literal("spec.replicas")]);
        let mut live = json!({"spec": {"replicas": 9, "containers": [{"name": "app", "image": "theirs"}]}});
        live["metadata"]["managedFields"] = json!([{"manager": "wherefore", "operation": "Apply", "fieldsV1": {
        "f:spec": {"f:replicas": {}, "f:containers": {
            r#"k:{"name":"app"}"#: {".": {}, "f:name": {}, "f:image": {}}}}}}]);
        let transfer =
            OwnershipTransfer { scope: &scope, adopting: false, strict: false, left_to_others: &[] };
        let entries = transfer.entries(&live, &live).unwrap();
        assert_eq!(entries[0]["fieldsV1"], json!({"f:spec": {"f:replicas": {}}}));
        live["metadata"]["managedFields"] = entries.into();
        assert_eq!(transfer.entries(&live, &live), None);
    }
}
