//! Removes sealed values from inside other texts. A controller may quote a Secret that it has read.

use serde_json::Value;
use wherefore_kinds::credentials::TELLTALE_LENGTH;
use wherefore_kinds::kubernetes::identifiers::{has_free_keys, is_descriptive};
use wherefore_kinds::updates::CONDITION_TYPE;
use wherefore_model::policy::is_read_by_us;
use wherefore_model::token::is_token;
use wherefore_model::{Document, ownership};

use super::scrub::REPLACEMENT;
use crate::storage::Vault;

/// Takes whole values, their lines and the credentials in them out of a message.
pub fn remove_quotes(vault: &dyn Vault, message: &mut String) {
    if let Some(masked) = replaced(message, |rest| vault.sealed_parts().quote_at(rest)) {
        *message = masked;
    }
}

/// Outside a message, a line of a file is more likely another file's own, and `postgresql` is no copy of `postgres`.
fn without_whole_values(vault: &dyn Vault, text: &str) -> Option<String> {
    replaced(text, |rest| {
        let ends_word = |length: &usize| !rest.get(*length).is_some_and(u8::is_ascii_alphabetic);
        vault.sealed_parts().whole_at(rest).filter(ends_word)
    })
}

/// `None` if `length_at` finds nothing.
fn replaced(text: &str, length_at: impl Fn(&[u8]) -> Option<usize>) -> Option<String> {
    let (mut kept, mut copied) = (String::new(), 0);
    for (at, _) in text.char_indices().take_while(|(at, _)| at + TELLTALE_LENGTH <= text.len()) {
        let Some(length) = length_at(&text.as_bytes()[at..]) else { continue };
        // Quotes that overlap go as one.
        if at >= copied {
            kept.extend([&text[copied..at], REPLACEMENT]);
        }
        copied = copied.max(at + length);
    }
    (copied > 0).then(|| kept + &text[copied..])
}

/// Only the messages in its status. For what a composer reads, since a Secret may hold a version or a name.
pub fn mask_messages(vault: &dyn Vault, object: &mut Value) {
    if let Some(status) = object.get_mut("status") {
        QuoteMasker { vault, originals: &[], has_masked: false }.mask("", status, false);
    }
}

pub fn mask_status(vault: &dyn Vault, object: &mut Value) {
    if let Some(status) = object.get_mut("status") {
        QuoteMasker { vault, originals: &[], has_masked: false }.mask("", status, true);
    }
}

/// All of an object that we never write. What the `originals` that it was made from have in the clear stays, so that
/// it can be compared with them.
pub fn mask_quotes(vault: &dyn Vault, object: &mut Value, originals: &[&Document]) {
    let mut masker = QuoteMasker { vault, originals, has_masked: false };
    masker.mask("", object, true);
    if masker.has_masked {
        ownership::drop_unmatched(object);
    }
}

/// The annotations that others have added to a managed object, such as a recorded command line. They outlast a
/// rotation.
pub fn mask_foreign_annotations(vault: &dyn Vault, object: &mut Value, manifests: &[&Document]) {
    let annotations = object.pointer_mut("/metadata/annotations").and_then(Value::as_object_mut);
    for (key, value) in annotations.into_iter().flatten().filter(|(key, _)| !is_read_by_us(key)) {
        if !has_text(manifests, key)
            && !is_token(value)
            && value.as_str().is_some_and(|text| without_whole_values(vault, text).is_some())
        {
            *value = vault.token(value).into();
        }
    }
}

fn has_text(documents: &[&Document], text: &str) -> bool {
    let quoted = Value::from(text).to_string();
    documents.iter().any(|document| document.text().contains(&quoted))
}

struct QuoteMasker<'a> {
    vault: &'a dyn Vault,
    originals: &'a [&'a Document],
    has_masked: bool,
}

impl QuoteMasker<'_> {
    /// Where it `is_data`, more than messages is searched.
    fn mask(&mut self, key: &str, value: &mut Value, is_data: bool) {
        match value {
            _ if is_token(value) => {}
            // We wrote it, and would write it again if it looked changed.
            Value::Object(members) if members.get("type").is_some_and(|name| name == CONDITION_TYPE) => {}
            Value::Object(members) => {
                for (name, member) in members.iter_mut().filter(|(name, _)| !is_read_by_us(name)) {
                    let is_free = has_free_keys(key) && member.is_string();
                    self.mask(name, member, is_data && (is_free || !is_descriptive(name, member)));
                }
            }
            Value::Array(items) => items.iter_mut().for_each(|item| self.mask(key, item, is_data)),
            Value::String(text) if is_message(key, text) => remove_quotes(self.vault, text),
            Value::String(text) if is_data => {
                if let Some(masked) = without_whole_values(self.vault, text)
                    && !has_text(self.originals, text)
                {
                    (*text, self.has_masked) = (masked, true);
                }
            }
            _ => {}
        }
    }
}

fn is_message(key: &str, text: &str) -> bool {
    let key = key.to_ascii_lowercase();
    let ends_with = |ending: &&str| key.trim_end_matches('s').ends_with(ending);
    ["message", "note", "error", "failure", "warning", "detail"].iter().any(ends_with)
        || (ends_with(&"reason") && text.contains(' '))
}

#[cfg(test)]
mod tests {
    use base64::prelude::{BASE64_STANDARD, Engine as _};
    use serde_json::json;
    use wherefore_model::ResourceId;

    use super::*;
    use crate::secrets::plain_vault::PlainVault;
    use crate::secrets::seal_desired;

    fn vault_with(values: &[&str]) -> PlainVault {
        let mut vault = PlainVault::default();
        for value in values {
            vault.seal(&BASE64_STANDARD.encode(value).into()).unwrap();
        }
        let mut guessed = json!({"data": {"password": "postgres"}});
        seal_desired(&mut vault, &ResourceId::new("t", "", "ConfigMap", "n", "n"), &mut guessed).unwrap();
        vault
    }

    fn masked(values: &[&str], status: Value) -> Value {
        let mut object = json!({"status": status});
        mask_status(&vault_with(values), &mut object);
        object["status"].take()
    }

    #[test]
    fn a_value_goes_however_it_is_quoted() {
        let values = ["correct-horse\n", "horse-battery", "auth:\n  password: in-a-file\n", "pä\"ssword"];
        for quote in
            ["correct-horse", "correct-horse-battery", "aG9yc2UtYmF0dGVyeQ==", "in-a-file", "pä\\\"ssword"]
        {
            let status = |quote: &str| {
                let text = format!("né {quote}, or {quote}");
                json!({"failureMessage": quote, "failureReason": text, "v1beta2": {"conditions": [{"message": text}]}})
            };
            assert_eq!(masked(&values, status(quote)), status(REPLACEMENT));
        }
    }

    #[test]
    fn a_whole_value_goes_from_any_text_that_is_data() {
        let vault = vault_with(&["correct-horse", "postgres", "enabled: true\nport: 5432\n"]);
        let object = |value: &str| {
            json!({
                "metadata": {"name": "postgres", "labels": {"app": "postgres"}, "annotations": {"name": value}},
                "spec": {"image": "postgres:16", "args": [format!("-p{value}"), "/var/lib/postgresql", "--user=postgres"]},
                "data": {"settings": "enabled: true\nport: 80\n"},
                "status": {"url": format!("db://{value}@host")},
                "note": format!("tried {value}"),
            })
        };
        let mut recorded = object("correct-horse");
        mask_quotes(&vault, &mut recorded, &[&Document::new(&json!({"args": ["--user=postgres"]}))]);
        assert_eq!(recorded, object(REPLACEMENT));
    }

    #[test]
    fn what_is_read_or_short_or_only_guessed_stays() {
        let condition = json!({"type": "Available", "reason": "Available", "message": "admin of postgres"});
        let ours = json!({"type": CONDITION_TYPE, "message": "[v1.31.10]"});
        let status = json!({"version": "v1.31.10", "conditions": [condition, ours]});
        assert_eq!(masked(&["v1.31.10", "Available", "admin"], status.clone()), status);
    }
}
