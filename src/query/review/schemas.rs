//! What an edit of a CRD's schema takes from its objects. The server drops whatever the schema does not have.

use wherefore_model::Segment;
use wherefore_model::diff::FieldChange;

const KEEPS_UNKNOWN: &str = "x-kubernetes-preserve-unknown-fields";

/// What follows `spec.versions[…].schema`.
pub fn schema_field(change: &FieldChange) -> Option<&[Segment]> {
    match &change.path.0[..] {
        [Segment::Key(spec), Segment::Key(versions), _, Segment::Key(schema), rest @ ..] => {
            (spec == "spec" && versions == "versions" && schema == "schema").then_some(rest)
        }
        _ => None,
    }
}

/// The shallowest first, and none that goes with the one around it.
pub fn lost_fields(changes: &[FieldChange]) -> Vec<String> {
    let mut fields = Vec::from_iter(changes.iter().filter_map(lost_field));
    fields.sort();
    fields.dedup_by(|inner, outer| inner.starts_with(outer));
    fields.sort_by_key(Vec::len);
    fields.iter().map(|steps| steps.join(".").replace(".[*]", "[*]")).collect()
}

/// A field has gone if its schema has lost its type. `*` stands for the members that the schema does not name.
fn lost_field(change: &FieldChange) -> Option<Vec<&str>> {
    let (mut rest, mut field) = (schema_field(change)?.get(1..)?, Vec::new());
    loop {
        let (step, below) = match rest {
            [Segment::Key(key), Segment::Key(name), below @ ..] if key == "properties" => (&**name, below),
            [Segment::Key(key), below @ ..] if key == "items" => ("[*]", below),
            [Segment::Key(key), below @ ..] if key == "additionalProperties" => ("*", below),
            [Segment::Key(key)] if key == "type" => return change.to.is_none().then_some(field),
            [Segment::Key(key)] if key == KEEPS_UNKNOWN && change.from == Some(true.into()) => {
                return Some([field, vec!["*"]].concat());
            }
            _ => return None,
        };
        field.push(step);
        rest = below;
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};
    use wherefore_model::diff::diff;

    use super::*;

    #[test]
    fn a_field_is_lost_with_its_type_or_with_the_leave_to_be_unknown() {
        let definition = |fields: Value| {
            let schema = json!({"properties": {"spec": {"type": "object", "properties": fields}}});
            json!({"spec": {"versions": [{"name": "v1", "schema": {"openAPIV3Schema": schema}}]}})
        };
        let before = definition(json!({
            "free": {"type": "object", KEEPS_UNKNOWN: true},
            "kept": {"type": "string", "description": "old"},
            "ports": {"type": "array", "items": {"type": "object", "properties": {"name": {"type": "string"}}}},
            "size": {"type": "object", KEEPS_UNKNOWN: true, "properties": {"max": {"type": "integer"}}},
        }));
        let after = definition(json!({
            "free": {"type": "object"},
            "kept": {"type": "string"},
            "ports": {"type": "array", "items": {"type": "object"}},
        }));
        assert_eq!(lost_fields(&diff(&before, &after)), ["spec.size", "spec.free.*", "spec.ports[*].name"]);
        assert_eq!(lost_fields(&diff(&after, &before)), [""; 0]);
    }
}
