//! The `wherefore.dev/` annotations.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::FieldPath;
use super::scope::Scope;
use crate::{Error, FieldResult, Result};

const PREFIX: &str = "wherefore.dev/";
const NAMES: [&str; 11] = [
    "depends-on",
    "on-change",
    "on-drift",
    "ignore-fields",
    "manage-fields",
    "sensitive-fields",
    "non-sensitive-fields",
    "allow-replace",
    "prune",
    "keep-copies",
    "drain",
];

/// Whether wherefore reads the annotation's value. Any other is free text, also under our prefix.
pub fn is_read_by_us(annotation: &str) -> bool {
    annotation == crate::object::HISTORY
        || annotation.strip_prefix(PREFIX).is_some_and(|name| NAMES.contains(&name))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum OnChange {
    Update,
    Rename,
    Recreate,
    /// Recreate a StatefulSet, and leave its pods and claims in place.
    OrphanAndRecreate,
    Never,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum OnDrift {
    #[default]
    Repair,
    Report,
    /// Repair, and also remove what others have added.
    Strict,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Policy {
    /// `None` leaves it to the kind.
    pub on_change: Option<OnChange>,
    pub on_drift: OnDrift,
    pub scope: Scope,
    pub sensitive: Vec<FieldPath>,
    pub never_prune: bool,
    pub never_drain: bool,
    /// How many superseded copies stay though nothing uses them. `None` leaves it to the planner.
    pub keep_copies: Option<usize>,
    pub allow_replace: Vec<String>,
    pub depends_on: Vec<NameRef>,
}

/// `kind/name` or `kind/namespace/name`, as a person wrote it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NameRef {
    pub kind: String,
    pub namespace: Option<String>,
    pub name: String,
}

impl NameRef {
    pub fn parse(text: &str) -> Result<Self> {
        let parts: Vec<_> = text.split('/').collect();
        let (kind, namespace, name) = match parts[..] {
            _ if parts.contains(&"") => None,
            [kind, name] => Some((kind, None, name)),
            [kind, namespace, name] => Some((kind, Some(namespace), name)),
            _ => None,
        }
        .ok_or_else(|| {
            Error::input(format!("`{text}` does not name a resource"))
                .hint("write kind/name or kind/namespace/name, such as deployment/web")
        })?;
        Ok(Self { kind: kind.to_lowercase(), namespace: namespace.map(Into::into), name: name.into() })
    }
}

impl Policy {
    pub fn of(object: &Value) -> FieldResult<Self> {
        let mut policy = Self::default();
        for (key, value) in object["metadata"]["annotations"].as_object().into_iter().flatten() {
            if key == crate::object::HISTORY {
                continue;
            }
            let in_field = |error: Error| error.in_field(annotation_path(key));
            if let Some(name) = our_name(key).map_err(in_field)? {
                let value = value.as_str().ok_or_else(|| Error::input("its value must be a string"));
                value
                    .and_then(|value| policy.set(name, value.trim()))
                    .map_err(|error| in_field(error.at(key)))?;
            }
        }
        policy.never_prune = keep_mark(object).is_some();
        Ok(policy)
    }

    /// Where a document has the annotation of ours with this name.
    pub fn path_of(name: &str) -> FieldPath {
        annotation_path(&format!("{PREFIX}{name}"))
    }

    /// `name` is an annotation of ours, without the prefix.
    pub fn set(&mut self, name: &str, value: &str) -> Result<()> {
        match name {
            "depends-on" => {
                let names = value.split(',').map(str::trim).filter(|name| !name.is_empty());
                self.depends_on = names.map(NameRef::parse).collect::<Result<_>>()?;
            }
            "on-change" => {
                use OnChange::{Never, OrphanAndRecreate, Recreate, Rename, Update};
                let choices = [
                    ("update", Update),
                    ("rename", Rename),
                    ("recreate", Recreate),
                    ("orphan-and-recreate", OrphanAndRecreate),
                    ("never", Never),
                ];
                self.on_change = Some(choose(value, &choices)?);
            }
            "on-drift" => {
                self.on_drift = choose(
                    value,
                    &[("repair", OnDrift::Repair), ("report", OnDrift::Report), ("strict", OnDrift::Strict)],
                )?
            }
            "allow-replace" => {
                self.allow_replace =
                    value.split([',', ' ', '\n']).filter(|id| !id.is_empty()).map(Into::into).collect()
            }
            "prune" => self.never_prune = choose(value, &[("never", true)])?,
            "drain" => self.never_drain = choose(value, &[("never", true)])?,
            "keep-copies" => {
                let count = value.parse().map_err(|_| {
                    Error::input(format!("`{value}` is not a number of copies")).hint("write \"0\" or more")
                })?;
                self.keep_copies = Some(count);
            }
            "sensitive-fields" => self.sensitive = sensitive_paths(value)?,
            // Masking reads it from the document, which need not be one of ours.
            "non-sensitive-fields" => drop(paths(value)?),
            _ if self.scope != Scope::All => {
                return Err(
                    Error::input("ignore-fields and manage-fields exclude each other").hint("keep one")
                );
            }
            "ignore-fields" => self.scope = Scope::Except(paths(value)?),
            _ => self.scope = Scope::Only(paths(value)?),
        }
        Ok(())
    }
}

/// The label or annotation, ours or another tool's, by which the object is never to be pruned.
pub fn keep_mark(object: &Value) -> Option<String> {
    const MARKS: [(&str, &str); 4] = [
        ("wherefore.dev/prune", "never"),
        ("helm.sh/resource-policy", "keep"),
        ("kustomize.toolkit.fluxcd.io/prune", "disabled"),
        ("argocd.argoproj.io/sync-options", "Prune=false"),
    ];
    let has = |(key, word): &&(&str, &str)| {
        let values =
            ["annotations", "labels"].into_iter().filter_map(|map| object["metadata"][map][key].as_str());
        values.flat_map(|value| value.split(',')).any(|given| given.trim().eq_ignore_ascii_case(word))
    };
    MARKS.iter().find(has).map(|(key, word)| format!("{key}: {word}"))
}

/// The paths that an object's own annotation marks as sensitive, whatever else is wrong with it.
pub fn marked_sensitive(object: &Value) -> Vec<FieldPath> {
    let annotation = object["metadata"]["annotations"]["wherefore.dev/sensitive-fields"].as_str();
    annotation.and_then(|value| sensitive_paths(value).ok()).unwrap_or_default()
}

/// The paths where, by the object's own annotation, nothing is a credential.
pub fn marked_non_sensitive(object: &Value) -> Vec<FieldPath> {
    let annotation = object["metadata"]["annotations"]["wherefore.dev/non-sensitive-fields"].as_str();
    annotation.and_then(|value| paths(value).ok()).unwrap_or_default()
}

pub fn annotation_path(key: &str) -> FieldPath {
    FieldPath::literal("metadata.annotations").member(key)
}

fn our_name(key: &str) -> Result<Option<&'static str>> {
    let Some((domain, name)) = key.split_once('/') else { return Ok(None) };
    let domain = domain.to_lowercase();
    if !domain.starts_with("wherefore") && strsim::damerau_levenshtein(&domain, "wherefore.dev") > 2 {
        return Ok(None);
    }
    if let Some(known) = NAMES.iter().find(|known| key.strip_prefix(PREFIX) == Some(known)) {
        return Ok(Some(known));
    }
    if key == crate::object::PAUSED {
        return Err(Error::input(format!("{key} is for the live object, and not for a manifest"))
            .hint("remove it, and use `wherefore pause` or `kubectl annotate`"));
    }
    let error = Error::input(format!("unknown annotation {key}"));
    Err(match NAMES.iter().find(|known| strsim::damerau_levenshtein(&name.to_lowercase(), known) <= 3) {
        Some(near) => error.hint(format!("did you mean {PREFIX}{near}?")),
        None => error.hint(format!("the annotations under {PREFIX} are {}", NAMES.join(", "))),
    })
}

fn choose<T: Copy>(value: &str, choices: &[(&str, T)]) -> Result<T> {
    choices.iter().find(|(name, _)| *name == value).map(|(_, choice)| *choice).ok_or_else(|| {
        let names: Vec<_> = choices.iter().map(|(name, _)| *name).collect();
        Error::input(format!("`{value}` is not supported")).hint(format!("use {}", names.join(" or ")))
    })
}

fn paths(value: &str) -> Result<Vec<FieldPath>> {
    let problem = match FieldPath::parse_list(value) {
        Ok(paths) if !paths.is_empty() => return Ok(paths),
        Ok(_) => "it lists no field".into(),
        Err(problem) => problem,
    };
    Err(Error::input(problem).hint(
        r#"write paths such as spec.containers[name=app].image or metadata.labels["example.com/tier"]"#,
    ))
}

fn sensitive_paths(value: &str) -> Result<Vec<FieldPath>> {
    let paths = paths(value)?;
    let identity = serde_json::json!({"apiVersion": "", "kind": "", "metadata": {
        "name": "", "namespace": "", "uid": "", "annotations": {"wherefore.dev/sensitive-fields": ""}}});
    match paths.iter().find(|path| !path.find(&identity).is_empty()) {
        Some(path) => {
            Err(Error::input(format!("{path} covers fields that identify the resource or its policy"))
                .hint("name the secret fields themselves"))
        }
        None => Ok(paths),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn problem(key: &str, value: &str) -> String {
        let error = Policy::of(&json!({"metadata": {"annotations": {key: value}}})).unwrap_err();
        format!("{error}; {}", error.hints.join("; "))
    }

    #[test]
    fn misspellings_get_a_suggestion() {
        for key in [
            "wherefore.dev/depend-on",
            "wherefore.io/depends-on",
            "wherfore.dev/depends-on",
            "wherefore.dev/dependsOn",
        ] {
            assert_eq!(
                problem(key, "cm/a"),
                format!("unknown annotation {key}; did you mean wherefore.dev/depends-on?")
            );
        }
    }

    #[test]
    fn bad_values_name_the_annotation_and_the_choices() {
        assert_eq!(
            problem("wherefore.dev/on-drift", "fix"),
            "wherefore.dev/on-drift: `fix` is not supported; use repair or report or strict"
        );
        assert!(problem("wherefore.dev/sensitive-fields", "metadata").contains("identify the resource"));
        assert!(problem("wherefore.dev/depends-on", "web").contains("does not name a resource"));
    }

    #[test]
    fn annotations_of_others_pass() {
        let object = json!({"metadata": {"annotations": {"example.com/depends-on": 1, "prune": "x"}}});
        assert_eq!(Policy::of(&object).unwrap(), Policy::default());
    }
}
