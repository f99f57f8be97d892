//! Masks copies of sealed values in objects that we don't manage. A controller copies a template into its pods.

use serde_json::Value;
use wherefore_kinds::credentials::TELLTALE_LENGTH;
use wherefore_kinds::kubernetes::identifiers::{has_free_keys, is_reference};
use wherefore_model::ownership;

use super::mask::each_string;
use super::outline::{digested, is_data, spelled};
use crate::storage::Vault;

/// Masks only the texts in `spec` that were sealed by themselves. For what is read in order to compose something,
/// where a value that was masked by chance would be written to a target.
pub fn mask_sealed_texts(vault: &dyn Vault, object: &mut Value) {
    each_string(object.get_mut("spec").unwrap_or(&mut Value::Null), &mut |value| {
        let token =
            value.as_str().filter(|text| text.len() >= TELLTALE_LENGTH / 2).map(|_| vault.token(value));
        if let Some(token) = token.filter(|token| vault.has(token)) {
            *value = token.into();
        }
    });
}

/// Masks what is sealed for any resource, and the values inside it if it is a list or a map.
pub fn mask_copies(vault: &dyn Vault, object: &mut Value) {
    let mut masker = CopyMasker { vault, shortest: 1, has_masked: false };
    for (key, member) in object.as_object_mut().into_iter().flatten() {
        // A status has no copies of templates, and its counts and short words are read.
        masker.shortest = if key == "status" { TELLTALE_LENGTH } else { 1 };
        match key.as_str() {
            "metadata" => {
                let maps = member.as_object_mut().into_iter().flatten().filter(|(key, _)| has_free_keys(key));
                maps.for_each(|(key, map)| masker.mask_below(key, map));
            }
            _ => masker.mask_below(key, member),
        }
    }
    if masker.has_masked {
        ownership::drop_unmatched(object);
    }
    // Last, since a list or map with one value masked is not recognized any more.
    mask_sealed_texts(vault, object);
}

struct CopyMasker<'a> {
    vault: &'a dyn Vault,
    /// Shorter values stay.
    shortest: usize,
    has_masked: bool,
}

impl CopyMasker<'_> {
    fn mask_below(&mut self, parent: &str, container: &mut Value) {
        if !container.is_object() && !container.is_array() {
            return;
        }
        let originals = self.vault.sealed_parts().copied_into(container);
        match container {
            Value::Object(members) => {
                for (key, member) in members {
                    let is_copied = originals.iter().any(|original| original[key] == digested(member));
                    let may_be_data = has_free_keys(parent) || !is_reference(key);
                    if is_data(parent, key) && (is_copied || may_be_data) {
                        self.mask(member, is_copied);
                    }
                    self.mask_below(key, member);
                }
            }
            Value::Array(items) => {
                for item in items {
                    let has_item = |original: &&Value| {
                        original.as_array().is_some_and(|all| all.contains(&digested(item)))
                    };
                    let is_copied = originals.iter().any(has_item);
                    self.mask(item, is_copied);
                    self.mask_below("", item);
                }
            }
            _ => {}
        }
    }

    /// `is_copied` if it stands among the same values as it does in a sealed list or map.
    fn mask(&mut self, value: &mut Value, is_copied: bool) {
        let Some(text) = spelled(value).filter(|text| text.len() >= self.shortest) else { return };
        // Every object is full of small numbers.
        if !is_copied && value.is_number() && text.len() < TELLTALE_LENGTH / 2 {
            return;
        }
        let token = self.vault.token(value);
        if is_copied || self.vault.has(&token) || self.vault.sealed_parts().has_text(&text) {
            *value = token.into();
            self.has_masked = true;
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use wherefore_model::diff::diff;

    use super::*;
    use crate::secrets::plain_vault::PlainVault;

    /// The paths that are masked in `object` once `marked` is sealed.
    fn masked(marked: Value, object: Value) -> Vec<String> {
        let mut vault = PlainVault::default();
        vault.seal(&marked).unwrap();
        let mut recorded = object.clone();
        mask_copies(&vault, &mut recorded);
        diff(&object, &recorded).iter().map(|change| change.path.to_string()).collect()
    }

    fn pod(container: Value) -> Value {
        json!({"metadata": {"name": "web"}, "spec": {"containers": [container]}})
    }

    #[test]
    fn a_lists_values_are_masked_among_injected_items_and_its_names_and_references_stay() {
        let from =
            json!({"name": "KEY", "valueFrom": {"secretKeyRef": {"name": "database", "key": "password"}}});
        let (long, short) =
            (json!({"name": "PASSWORD", "value": "correct-horse"}), json!({"name": "PIN", "value": "7"}));
        let copy = json!({"name": "app", "env": [{"name": "INJECTED", "value": "7"}, long, short, from]});
        assert_eq!(
            masked(json!([long, short, from]), pod(copy)),
            [
                "spec.containers[name=app].env[name=PASSWORD].value",
                "spec.containers[name=app].env[name=PIN].value"
            ]
        );
    }

    #[test]
    fn an_item_is_recognized_with_defaults_added_and_empty_members_dropped() {
        let marked =
            json!({"name": "app", "workingDir": "/x", "tty": false, "env": [], "args": ["-p", "42"]});
        let copy = json!({"name": "app", "workingDir": "/x", "args": ["-v", "-p", "42"], "imagePullPolicy": "Always"});
        let mut vault = PlainVault::default();
        vault.seal(&marked).unwrap();
        let mut recorded = pod(copy);
        mask_copies(&vault, &mut recorded);
        let [folder, flag, pin] = ["/x", "-p", "42"].map(|text| vault.token(&text.into()));
        let expected = json!({"name": "app", "workingDir": folder, "args": ["-v", flag, pin], "imagePullPolicy": "Always"});
        assert_eq!(recorded, pod(expected));
    }

    #[test]
    fn copies_are_found_in_annotations_and_data_whatever_their_keys() {
        let marked = json!({"name": "abc", "pin": 12});
        let copy = json!({"name": "abc", "pin": 12, "added": "abc"});
        let in_metadata =
            masked(json!({"pin": "12"}), json!({"metadata": {"annotations": {"pin": "12", "other": "12"}}}));
        assert_eq!(in_metadata, ["metadata.annotations.pin"]);
        assert_eq!(masked(marked, json!({"data": copy})), ["data.name", "data.pin"]);
        let revision = json!({"data": {"spec": {"template": {"metadata": {"annotations": {"pin": "12"}}}}}});
        assert_eq!(masked(json!("12"), revision), ["data.spec.template.metadata.annotations.pin"]);
        assert_eq!(masked(json!(123456), json!({"spec": {"pin": 123456}})), ["spec.pin"]);
    }

    #[test]
    fn a_long_value_is_masked_wherever_an_operator_puts_it() {
        let marked = json!({"user": "bob", "password": "correct-horse"});
        let copy = json!({"spec": {"args": ["correct-horse", "bob"]}, "status": {"tried": "correct-horse"}});
        let mut vault = PlainVault::default();
        vault.seal(&marked).unwrap();
        let (mut recorded, token) = (copy, vault.token(&"correct-horse".into()));
        mask_copies(&vault, &mut recorded);
        assert_eq!(recorded, json!({"spec": {"args": [token, "bob"]}, "status": {"tried": token}}));
    }

    #[test]
    fn what_only_resembles_a_part_stays() {
        let values = ["production", "Deployment", "Available", "True", "web", "3"];
        let marked: Value = values.iter().map(|value| json!({"name": "SETTING", "value": value})).collect();
        let object = json!({
            "kind": "Deployment",
            "metadata": {"name": "production", "namespace": "production", "labels": {"app": "web"}, "ownerReferences": [{"kind": "Deployment"}]},
            "spec": {"replicas": 3, "serviceAccountName": "production", "env": [{"name": "OTHER", "value": "web"}]},
            "status": {"conditions": [{"type": "Available", "status": "True"}]},
        });
        assert_eq!(masked(marked, object), [""; 0]);
    }
}
