//! Removes sealed values from the messages in a status. A controller may quote a Secret that it has read.

use std::collections::{BTreeSet, HashMap, HashSet};

use serde_json::Value;
use wherefore_kinds::credentials::{TELLTALE_LENGTH, replace_in_text};
use wherefore_kinds::updates::CONDITION_TYPE;

use super::scrub::{REPLACEMENT, spellings};
use crate::storage::Vault;

/// Finds sealed texts inside another text, in a time that does not grow with their number.
#[derive(Clone, Default)]
pub(super) struct Quotable {
    spellings: HashSet<Vec<u8>>,
    /// The lengths of the spellings, by how they start.
    lengths: HashMap<[u8; TELLTALE_LENGTH], BTreeSet<usize>>,
}

impl Quotable {
    pub fn add(&mut self, secret: &Value) {
        let mut all = spellings(std::slice::from_ref(secret));
        // Of a file in a Secret, only the password may be quoted.
        let mut credentials = Vec::new();
        for spelling in &all {
            replace_in_text(spelling, &mut |credential| {
                credentials.extend(credential.as_str().map(String::from));
                REPLACEMENT.into()
            });
        }
        all.append(&mut credentials);
        for spelling in all.into_iter().map(String::into_bytes) {
            if let Some(start) = spelling.first_chunk() {
                self.lengths.entry(*start).or_default().insert(spelling.len());
                self.spellings.insert(spelling);
            }
        }
    }

    /// The length of the longest spelling with which `text` starts.
    fn length_at(&self, text: &[u8]) -> Option<usize> {
        let lengths = self.lengths.get(text.first_chunk::<TELLTALE_LENGTH>()?)?;
        lengths.range(..=text.len()).rev().copied().find(|length| self.spellings.contains(&text[..*length]))
    }

    fn remove_from(&self, text: &mut String) {
        let (mut kept, mut copied) = (String::new(), 0);
        for (at, _) in text.char_indices() {
            let Some(length) = self.length_at(&text.as_bytes()[at..]) else { continue };
            // Quotes that overlap go as one.
            if at >= copied {
                kept.extend([&text[copied..at], REPLACEMENT]);
            }
            copied = copied.max(at + length);
        }
        text.replace_range(..copied, &kept);
    }
}

/// Only messages are searched. Decisions rest on the rest of a status, and a Secret may hold a version or a name.
pub fn mask_quotes(vault: &dyn Vault, object: &mut Value) {
    if let Some(status) = object.get_mut("status") {
        mask_below(vault, "", status);
    }
}

fn mask_below(vault: &dyn Vault, key: &str, value: &mut Value) {
    match value {
        // We wrote it, and would write it again if it looked changed.
        Value::Object(members) if members.get("type").is_some_and(|name| name == CONDITION_TYPE) => {}
        Value::Object(members) => members.iter_mut().for_each(|(key, member)| mask_below(vault, key, member)),
        Value::Array(items) => items.iter_mut().for_each(|item| mask_below(vault, key, item)),
        Value::String(text) if text.len() >= TELLTALE_LENGTH && is_message(key, text) => {
            vault.sealed_parts().quotable.remove_from(text);
        }
        _ => {}
    }
}

fn is_message(key: &str, text: &str) -> bool {
    let key = key.to_ascii_lowercase();
    let ends_with = |ending: &&str| key.trim_end_matches('s').ends_with(ending);
    ["message", "error", "failure", "warning", "detail"].iter().any(ends_with)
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

    fn masked(values: &[&str], status: Value) -> Value {
        let mut vault = PlainVault::default();
        for value in values {
            vault.seal(&BASE64_STANDARD.encode(value).into()).unwrap();
        }
        let mut guessed = json!({"data": {"password": "postgres"}});
        seal_desired(&mut vault, &ResourceId::new("t", "", "ConfigMap", "n", "n"), &mut guessed).unwrap();
        let mut object = json!({"status": status});
        mask_quotes(&vault, &mut object);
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
    fn what_is_read_or_short_or_only_guessed_stays() {
        let condition = json!({"type": "Available", "reason": "Available", "message": "admin of postgres"});
        let ours = json!({"type": CONDITION_TYPE, "message": "[v1.31.10]"});
        let status = json!({"version": "v1.31.10", "conditions": [condition, ours]});
        assert_eq!(masked(&["v1.31.10", "Available", "admin"], status.clone()), status);
    }
}
