//! A document as a user gave it: checked, and put in the form that is recorded and sent.

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;

use super::field_lines::FieldLines;
use super::object::{self, group_of, text};
use super::{FieldPath, ResourceId, Segment, Source, kinds};
use crate::error::{Error, Result};

pub struct Manifest {
    pub object: Value,
    pub source: Source,
    pub field_lines: FieldLines,
}

impl Manifest {
    pub fn first_line_changed(&self, earlier: &Value) -> Option<u32> {
        // Each costs a search of the document's fields.
        const MOST_LOCATED: usize = 32;
        let changes = super::diff::diff(earlier, &self.object);
        changes
            .iter()
            .take(MOST_LOCATED)
            .map(|change| self.line_of(&change.path))
            .min()
            .filter(|line| *line != self.source.line)
    }

    /// The line of the field, or of the nearest one around it that the file has.
    pub fn line_of(&self, path: &FieldPath) -> u32 {
        let (mut value, mut line, mut fields) = (&self.object, self.source.line, self.field_lines.clone());
        for segment in &path.0 {
            let Some(child) = segment.child(value) else { break };
            let position = || value.as_array()?.iter().position(|item| std::ptr::eq(item, child));
            let found = match segment {
                Segment::Key(key) => fields.get(key),
                _ => fields.get(&position().unwrap_or_default().to_string()),
            };
            let Some(found) = found else { break };
            (value, (line, fields)) = (child, found);
        }
        line
    }

    pub fn group(&self) -> &str {
        group_of(text(&self.object, "/apiVersion"))
    }

    pub fn kind(&self) -> &str {
        text(&self.object, "/kind")
    }

    pub fn is_stack(&self) -> bool {
        self.group() == kinds::OUR_GROUP && self.kind() == "Stack"
    }

    pub fn normalize(&mut self) -> Result<()> {
        // In a template, null can be a value.
        let template =
            self.is_stack().then(|| object::remove(&mut self.object, "/spec", "template")).flatten();
        drop_nulls(&mut self.object);
        if let Some(template) = template {
            self.object["spec"]["template"] = template;
        }
        object::strip_to_declarable(&mut self.object);
        self.check_identity().and_then(|()| self.fold_special_kinds()).map_err(|error| error.at(&self.source))
    }

    /// Settles the namespace, and returns the identity.
    pub fn place(&mut self, target: &str, namespaced: bool, default_namespace: &str) -> ResourceId {
        if !namespaced {
            object::remove(&mut self.object, "/metadata", "namespace");
        } else if text(&self.object, "/metadata/namespace").is_empty() {
            self.object["metadata"]["namespace"] = default_namespace.into();
        }
        let [namespace, name] = ["/metadata/namespace", "/metadata/name"].map(|at| text(&self.object, at));
        ResourceId::new(target, self.group(), self.kind(), namespace, name)
    }

    fn check_identity(&self) -> Result<()> {
        let api_version = self.required("apiVersion")?;
        let kind = self.required("kind")?;
        let is_word = |word: &str, extra: &[char]| {
            word.starts_with(|c: char| c.is_ascii_alphanumeric())
                && word.chars().all(|c| c.is_ascii_alphanumeric() || extra.contains(&c))
        };
        if !api_version.splitn(2, '/').all(|part| is_word(part, &['.', '-'])) || !is_word(kind, &['-']) {
            return Err(
                Error::input("apiVersion or kind is malformed").hint("they look like apps/v1 and Deployment")
            );
        }
        if matches!(self.group(), "kustomize.config.k8s.io") {
            return Err(Error::input(format!("a {kind} is not a resource"))
                .hint("pipe it through kustomize: kubectl kustomize DIR | wherefore apply -f -"));
        }
        let is_ours = api_version == "wherefore.dev/v1"
            && kinds::built_in().iter().any(|known| known.group == self.group() && known.kind == kind);
        if matches!(self.group(), kinds::OUR_GROUP | "eksctl.io") && !is_ours {
            return Err(Error::input(format!("{kind} of {api_version} is not supported")));
        }
        check_name("metadata.name", self.required("metadata.name")?)?;
        match &self.object["metadata"]["namespace"] {
            Value::Null => {}
            Value::String(namespace) if namespace.is_empty() => {}
            _ => check_name("metadata.namespace", self.required("metadata.namespace")?)?,
        }
        for map in ["labels", "annotations"] {
            if !matches!(self.object["metadata"][map], Value::Null | Value::Object(_)) {
                return Err(
                    Error::input(format!("metadata.{map} must be a map")).hint("write key: value lines")
                );
            }
        }
        Ok(())
    }

    fn required(&self, field: &str) -> Result<&str> {
        match field.split('.').fold(&self.object, |value, key| &value[key]) {
            Value::String(value) if !value.is_empty() => Ok(value),
            Value::Null | Value::String(_) => Err(Error::input(format!("{field} is missing")).hint(
                if self.object["metadata"]["generateName"].is_null() {
                    "every document needs apiVersion, kind and metadata.name"
                } else {
                    "generateName is not supported: a resource needs a name to be found again"
                },
            )),
            _ => Err(Error::input(format!("{field} must be a string")).hint("put it in quotes")),
        }
    }

    fn fold_special_kinds(&mut self) -> Result<()> {
        match (self.group(), self.kind()) {
            ("", "Secret") => {
                refuse_stray_fields(&self.object)?;
                fold_string_data(&mut self.object)?;
            }
            ("", kind) if kind.trim_end_matches('s').eq_ignore_ascii_case("Secret") => {
                return Err(Error::input(format!("there is no kind {kind}")).hint("write Secret"));
            }
            // A controller fills these rules. Every apply of them would revoke permissions for a moment.
            ("rbac.authorization.k8s.io", "ClusterRole") if self.object["aggregationRule"].is_object() => {
                object::remove(&mut self.object, "", "rules");
            }
            _ => {}
        }
        Ok(())
    }
}

/// Refuses what no kind allows in a name. The server checks each kind's stricter rules.
pub fn check_name(field: &str, name: &str) -> Result<()> {
    if name.len() > 253
        || matches!(name, "" | "." | "..")
        || name.contains(|c: char| matches!(c, '/' | '%') || c.is_control())
    {
        return Err(Error::input(format!("{field} is not a valid name"))
            .hint("a name has at most 253 characters, and no `/`, `%` or control character"));
    }
    Ok(())
}

/// Server-side apply refuses some null members that a plain create takes as absent.
fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(members) => {
            members.retain(|_, member| !member.is_null());
            members.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}

/// The server would refuse these too, but only after a misplaced value had gone into the journal for good.
fn refuse_stray_fields(secret: &Value) -> Result<()> {
    const FIELDS: [&str; 7] = ["apiVersion", "kind", "metadata", "type", "immutable", "data", "stringData"];
    const METADATA: [&str; 7] =
        ["name", "generateName", "namespace", "labels", "annotations", "finalizers", "ownerReferences"];
    let stray = |path: &str, fits: fn(&str, &Value) -> bool| {
        let members = path.split_terminator('.').fold(secret, |value, key| &value[key]).as_object()?;
        members.iter().find(|(key, value)| !fits(key, value)).map(|(key, _)| format!("{path}{key}"))
    };
    let found = stray("", |key, _| FIELDS.contains(&key))
        .or_else(|| stray("metadata.", |key, _| METADATA.contains(&key)))
        .or_else(|| stray("metadata.labels.", |_, value| !value.is_object()))
        .or_else(|| stray("metadata.annotations.", |_, value| !value.is_object()));
    found.map_or(Ok(()), |field| {
        Err(Error::input(format!("a Secret has no field {field}"))
            .hint("check spelling and indentation: its values go under data or stringData"))
    })
}

/// The server never stores `stringData`, so owning it would own nothing.
fn fold_string_data(secret: &mut Value) -> Result<()> {
    for map in ["data", "stringData"] {
        if !matches!(secret[map], Value::Null | Value::Object(_)) {
            return Err(Error::input(format!("{map} must be a map")).hint("write key: value lines"));
        }
        if let Some((key, _)) =
            secret[map].as_object().into_iter().flatten().find(|(_, value)| !value.is_string())
        {
            return Err(Error::input(format!("{map}.{key} must be a string")).hint("put it in quotes"));
        }
    }
    for (key, value) in secret.get_mut("data").and_then(Value::as_object_mut).into_iter().flatten() {
        let unwrapped = text(value, "").replace(['\r', '\n'], "");
        if BASE64_STANDARD.decode(&unwrapped).is_err() {
            return Err(
                Error::input(format!("data.{key} is not base64")).hint("put plain text under stringData")
            );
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

    use super::*;

    fn normalized(object: Value) -> Result<Value> {
        let mut manifest = Manifest {
            object,
            source: Source { file: "f.yaml".into(), line: 3, commit: None },
            field_lines: FieldLines::default(),
        };
        manifest.normalize().map(|()| manifest.object)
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
