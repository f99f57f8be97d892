//! Whether an object fits the schema of its kind, as a server says or as a CRD does that no server has yet.

use serde_json::Value;
use wherefore_model::object::{items, text};
use wherefore_model::{FieldPath, ProviderError, Retry, Segment};

/// Whether the server would refuse the object in any namespace, whatever else exists.
pub fn is_schema_error(error: &ProviderError) -> bool {
    let is_by_admission =
        ["admission webhook", "AdmissionPolicy"].iter().any(|sign| error.message.contains(sign));
    matches!(error.code, Some(400 | 413 | 422 | 500)) && error.retry != Retry::Transient && !is_by_admission
}

/// The first field whose name or type an apply would be refused for.
pub fn misfit(crd: &Value, object: &Value) -> Option<String> {
    let version = text(object, "/apiVersion").rsplit('/').next()?;
    let served = items(crd, "/spec/versions").iter().find(|it| it["name"] == version && it["served"] == true);
    let Some(served) = served else { return Some(format!("its CRD does not serve {version}")) };
    check(&served["schema"]["openAPIV3Schema"], object, &FieldPath::default())
}

fn check(schema: &Value, value: &Value, path: &FieldPath) -> Option<String> {
    let fits = match (text(schema, "/type"), value) {
        ("", _) | (_, Value::Null) => true,
        ("integer", Value::Number(number)) => number.as_f64().is_some_and(|number| number.fract() == 0.0),
        ("number", Value::Number(_))
        | ("string", Value::String(_))
        | ("boolean", Value::Bool(_))
        | ("array", Value::Array(_))
        | ("object", Value::Object(_)) => true,
        _ => false,
    };
    match value {
        _ if !fits => Some(format!("{path} must be of type {}, by its CRD", text(schema, "/type"))),
        Value::Array(all) => (all.iter().enumerate())
            .find_map(|(at, item)| check(&schema["items"], item, &path.join(Segment::Index(at)))),
        Value::Object(members) if schema.is_object() => {
            let is_resource = path.0.is_empty() || schema["x-kubernetes-embedded-resource"] == true;
            // An apply takes any member where the schema names none.
            let is_open = schema["x-kubernetes-preserve-unknown-fields"] == true
                || schema["properties"].as_object().is_none_or(|properties| properties.is_empty());
            members.iter().find_map(|(key, member)| {
                match schema["properties"].get(key).or(schema.get("additionalProperties")) {
                    _ if is_resource && ["apiVersion", "kind", "metadata"].contains(&key.as_str()) => None,
                    Some(schema) => check(schema, member, &path.member(key)),
                    None => (!is_open).then(|| format!("its CRD has no field {}", path.member(key))),
                }
            })
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_field_that_the_schema_lacks_or_types_otherwise_is_named() {
        let spec = json!({"type": "object", "properties": {
            "size": {"type": "integer"},
            "port": {"x-kubernetes-int-or-string": true},
            "tags": {"type": "object", "additionalProperties": {"type": "string"}},
            "rest": {"type": "object", "x-kubernetes-preserve-unknown-fields": true},
            "parts": {"type": "array", "items": {"type": "object", "properties": {"name": {"type": "string"}}}},
        }});
        let schema = json!({"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}});
        let crd = json!({"spec": {"versions": [{"name": "v1", "served": true, "schema": schema}]}});
        let misfit = |version: &str, spec| {
            misfit(
                &crd,
                &json!({"apiVersion": format!("a.io/{version}"), "metadata": {"name": "a"}, "spec": spec}),
            )
        };
        assert_eq!(
            misfit("v1", json!({"size": 1, "port": "http", "tags": {"a": "b"}, "rest": {"x": {"y": 1}}})),
            None
        );
        assert_eq!(
            misfit("v1", json!({"parts": [{"nmae": "a"}]})).unwrap(),
            "its CRD has no field spec.parts[0].nmae"
        );
        assert_eq!(
            misfit("v1", json!({"tags": {"a": 1}})).unwrap(),
            "spec.tags.a must be of type string, by its CRD"
        );
        assert_eq!(misfit("v2", json!({})).unwrap(), "its CRD does not serve v2");
    }
}
