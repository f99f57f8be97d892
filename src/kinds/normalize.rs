//! Checks a document as a user gave it, and puts it in the form that is recorded and sent.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::Value;
use wherefore_model::manifest::check_name;
use wherefore_model::object::{self, text};
use wherefore_model::{FieldError, FieldPath, FieldResult, Manifest, OUR_API_VERSION, OUR_GROUP, Result};

use crate::catalog;
use crate::kubernetes::hooks::Hook;

pub fn declares_stack(manifest: &Manifest) -> bool {
    manifest.group() == OUR_GROUP && manifest.kind() == "Stack"
}

pub fn normalize(manifest: &mut Manifest) -> Result<()> {
    drop_meaningless_nulls(manifest);
    object::strip_to_declarable(&mut manifest.object);
    name_hook(&mut manifest.object);
    check_identity(manifest)
        .and_then(|()| fold_special_kinds(manifest))
        .map_err(|error| manifest.locate(error))
}

/// Argo CD's hooks often have only a `generateName`, so that each run is a new object. Here a new run replaces the last.
fn name_hook(object: &mut Value) {
    if object["metadata"]["name"].is_null()
        && Hook::of(object).is_some()
        && let Some(Value::String(prefix)) = object::remove(object, "/metadata", "generateName")
    {
        object["metadata"]["name"] = prefix.trim_end_matches('-').into();
    }
}

fn refusal(field: &str, problem: &str) -> FieldError {
    FieldError::about(FieldPath::literal(field), problem)
}

fn kind_refusal(message: impl Into<String>) -> FieldError {
    FieldError::new(FieldPath::literal("kind"), message)
}

fn check_identity(manifest: &Manifest) -> FieldResult<()> {
    let api_version = required(manifest, "apiVersion")?;
    let kind = required(manifest, "kind")?;
    let is_word = |word: &str, extra: &[char]| {
        word.len() <= 253
            && word.starts_with(|c: char| c.is_ascii_alphanumeric())
            && word.chars().all(|c| c.is_ascii_alphanumeric() || extra.contains(&c))
    };
    if !api_version.splitn(2, '/').all(|part| is_word(part, &['.', '-'])) || !is_word(kind, &['-']) {
        let field = if is_word(kind, &['-']) { "apiVersion" } else { "kind" };
        return Err(FieldError::new(FieldPath::literal(field), "apiVersion or kind is malformed")
            .hint("they look like apps/v1 and Deployment"));
    }
    if matches!(manifest.group(), "kustomize.config.k8s.io") {
        return Err(kind_refusal(format!("a {kind} is not a resource"))
            .hint("`apply`, `plan` and `render` build it if its folder is named by itself: -f DIR"));
    }
    let is_ours = api_version == OUR_API_VERSION
        && catalog::built_in().iter().any(|known| known.group == manifest.group() && known.kind == kind);
    if matches!(manifest.group(), OUR_GROUP | "eksctl.io") && !is_ours {
        return Err(kind_refusal(format!("{kind} of {api_version} is not supported")));
    }
    let check_name_in = |field| {
        check_name(field, required(manifest, field)?)
            .map_err(|error| error.in_field(FieldPath::literal(field)))
    };
    check_name_in("metadata.name")?;
    match &manifest.object["metadata"]["namespace"] {
        Value::Null => {}
        Value::String(namespace) if namespace.is_empty() => {}
        _ => check_name_in("metadata.namespace")?,
    }
    for map in ["labels", "annotations"] {
        if !matches!(manifest.object["metadata"][map], Value::Null | Value::Object(_)) {
            return Err(refusal(&format!("metadata.{map}"), "must be a map").hint("write key: value lines"));
        }
    }
    Ok(())
}

fn required<'a>(manifest: &'a Manifest, field: &str) -> FieldResult<&'a str> {
    match field.split('.').fold(&manifest.object, |value, key| &value[key]) {
        Value::String(value) if !value.is_empty() => Ok(value),
        Value::Null | Value::String(_) => {
            Err(refusal(field, "is missing").hint(if manifest.object["metadata"]["generateName"].is_null() {
                "every document needs apiVersion, kind and metadata.name"
            } else {
                "generateName is not supported: a resource needs a name to be found again"
            }))
        }
        _ => Err(refusal(field, "must be a string").hint("put it in quotes")),
    }
}

fn fold_special_kinds(manifest: &mut Manifest) -> FieldResult<()> {
    match (manifest.group(), manifest.kind()) {
        ("", "Secret") => {
            refuse_unknown_fields(&manifest.object)?;
            fold_string_data(&mut manifest.object)?;
        }
        ("", kind) if kind.trim_end_matches('s').eq_ignore_ascii_case("Secret") => {
            return Err(kind_refusal(format!("there is no kind {kind}")).hint("write Secret"));
        }
        (group, kind) if is_misspelt_secret(group, kind, &manifest.object) => {
            return Err(kind_refusal(format!(
                "a {kind} of {} has no such data",
                text(&manifest.object, "/apiVersion")
            ))
            .hint("a Secret has apiVersion: v1 and kind: Secret; a ConfigMap has data, and no stringData"));
        }
        // A controller fills these rules. Every apply of them would revoke permissions for a moment.
        ("rbac.authorization.k8s.io", "ClusterRole") if manifest.object["aggregationRule"].is_object() => {
            object::remove(&mut manifest.object, "", "rules");
        }
        _ => {}
    }
    Ok(())
}

/// The server would refuse it too, but only after its values had gone into the journal in the clear.
fn is_misspelt_secret(group: &str, kind: &str, object: &Value) -> bool {
    let has = |key: &str| object[key].is_object();
    if kind.trim_end_matches('s').eq_ignore_ascii_case("Secret") {
        let is_data =
            |key: &String| key.eq_ignore_ascii_case("data") || key.eq_ignore_ascii_case("stringData");
        // Only a custom resource can have that name, and its values are in its spec.
        return !catalog::is_custom_group(group)
            || object.as_object().is_some_and(|all| all.keys().any(is_data));
    }
    let may_have_data = !group.is_empty() || kind.eq_ignore_ascii_case("ConfigMap");
    (has("stringData") && !group.contains('.')) || (has("data") && !may_have_data)
}

fn drop_meaningless_nulls(manifest: &mut Manifest) {
    if catalog::is_custom_group(manifest.group()) {
        // Only its schema says what the others mean, so the provider decides.
        manifest.object.get_mut("metadata").into_iter().for_each(object::drop_nulls);
        return;
    }
    // In a template, null can be a value.
    let template =
        declares_stack(manifest).then(|| object::remove(&mut manifest.object, "/spec", "template")).flatten();
    object::drop_nulls(&mut manifest.object);
    if let Some(template) = template {
        manifest.object["spec"]["template"] = template;
    }
}

/// The server would refuse these too, but only after a misplaced value had gone into the journal for good.
fn refuse_unknown_fields(secret: &Value) -> FieldResult<()> {
    const FIELDS: [&str; 7] = ["apiVersion", "kind", "metadata", "type", "immutable", "data", "stringData"];
    const METADATA: [&str; 7] =
        ["name", "generateName", "namespace", "labels", "annotations", "finalizers", "ownerReferences"];
    let unknown = |path: &str, fits: fn(&str, &Value) -> bool| {
        let path = FieldPath::literal(path);
        let members = path.get(secret)?.as_object()?;
        members.iter().find(|(key, value)| !fits(key, value)).map(|(key, _)| path.member(key))
    };
    let found = unknown("", |key, _| FIELDS.contains(&key))
        .or_else(|| unknown("metadata", |key, _| METADATA.contains(&key)))
        .or_else(|| unknown("metadata.labels", |_, value| !value.is_object()))
        .or_else(|| unknown("metadata.annotations", |_, value| !value.is_object()));
    found.map_or(Ok(()), |field| {
        Err(FieldError::new(field.clone(), format!("a Secret has no field {field}"))
            .hint("check spelling and indentation: its values go under data or stringData"))
    })
}

/// The server never stores `stringData`, so owning it would own nothing.
fn fold_string_data(secret: &mut Value) -> FieldResult<()> {
    for map in ["data", "stringData"] {
        if !matches!(secret[map], Value::Null | Value::Object(_)) {
            return Err(refusal(map, "must be a map").hint("write key: value lines"));
        }
        if let Some((key, _)) =
            secret[map].as_object().into_iter().flatten().find(|(_, value)| !value.is_string())
        {
            let path = FieldPath::literal(map).member(key);
            return Err(
                FieldError::new(path, format!("{map}.{key} must be a string")).hint("put it in quotes")
            );
        }
    }
    for (key, value) in secret.get_mut("data").and_then(Value::as_object_mut).into_iter().flatten() {
        let unwrapped = text(value, "").replace(['\r', '\n'], "");
        if BASE64_STANDARD.decode(&unwrapped).is_err() {
            return Err(FieldError::new(
                FieldPath::literal("data").member(key),
                format!("data.{key} is not base64"),
            )
            .hint("put plain text under stringData"));
        }
        *value = unwrapped.into();
    }
    if let Some(Value::Object(plain)) = object::remove(secret, "", "stringData") {
        for (key, value) in plain {
            secret["data"][key] = BASE64_STANDARD.encode(text(&value, "")).into();
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use wherefore_model::Source;
    use wherefore_model::field_lines::FieldLines;

    use super::*;

    fn normalized(object: Value) -> Result<Value> {
        let mut manifest = Manifest {
            object,
            source: Source { file: "f.yaml".into(), line: 3, commit: None },
            field_lines: FieldLines::default(),
        };
        normalize(&mut manifest).map(|()| manifest.object)
    }

    #[test]
    fn an_exported_object_loses_what_the_server_added() {
        let exported = json!({"apiVersion": "v1", "kind": "Secret", "status": {}, "type": null,
            "metadata": {"name": "s", "uid": "u", "resourceVersion": "7", "annotations": {object::LAST_APPLIED: "{}"}},
            "data": {"a": "b2\nxk", "b": "b2xk"}, "stringData": {"b": "new"}});
        assert_eq!(
            normalized(exported).unwrap(),
            json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}, "data": {"a": "b2xk", "b": "bmV3"}})
        );
    }

    #[test]
    fn a_secret_with_a_slip_in_its_header_is_refused() {
        for (api_version, kind, key, is_refused) in [
            ("core/v1", "Secret", "data", true),
            ("example.com/v1", "Secret", "stringData", true),
            ("core/v1", "Secret", "spec", true),
            ("apps/v1", "Secrets", "data", true),
            ("example.com/v1", "Secret", "stringdata", true),
            ("v1", "Secert", "data", true),
            ("v1", "ConfigMap", "stringData", true),
            ("apps/v1", "ControllerRevision", "data", false),
            ("example.com/v1", "Secret", "spec", false),
        ] {
            let object =
                json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": "s"}, key: {"a": "b"}});
            assert_eq!(normalized(object).is_err(), is_refused, "{api_version} {kind} {key}");
        }
    }

    #[test]
    fn a_custom_resource_keeps_its_nulls_outside_metadata() {
        let widget = |metadata| json!({"apiVersion": "example.com/v1", "kind": "Widget", "metadata": metadata, "spec": {"size": null}});
        let given = widget(json!({"name": "w", "labels": {"a": null}, "annotations": null}));
        assert_eq!(normalized(given).unwrap(), widget(json!({"name": "w", "labels": {}})));
    }

    #[test]
    fn faults_name_the_place_and_the_field() {
        let problem = |metadata: Value| {
            normalized(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}))
                .unwrap_err()
                .message
        };
        assert_eq!(problem(json!("text")), "f.yaml:3: metadata.name is missing");
        assert_eq!(problem(json!({"name": 7})), "f.yaml:3: metadata.name must be a string");
        assert_eq!(problem(json!({"name": "../x"})), "f.yaml:3: metadata.name is not a valid name");
        assert_eq!(
            problem(json!({"name": "x", "namespace": ".."})),
            "f.yaml:3: metadata.namespace is not a valid name"
        );
    }
}
