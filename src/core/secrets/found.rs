//! Seals what others have put into a marked field, so that its copies and quotes are recognized as ours are.

use serde_json::Value;
use wherefore_kinds::credentials::TELLTALE_LENGTH;
use wherefore_kinds::kubernetes::identifiers::{has_free_keys, is_defaulted, is_identifier, is_reference};
use wherefore_model::token::is_token;
use wherefore_model::{FieldPath, Segment};

use super::outline::children;
use crate::storage::Vault;

pub fn seal_found(vault: &mut dyn Vault, object: &Value, marked: &[FieldPath]) {
    for (path, value) in marked.iter().flat_map(|path| path.find(object)) {
        seal_texts(vault, last_key(&path), value);
    }
}

/// Empty for an item.
pub(super) fn last_key(path: &FieldPath) -> &str {
    match path.0.last() {
        Some(Segment::Key(key)) => key,
        _ => "",
    }
}

/// One by one, since a live list or map differs from ours by its defaults alone.
pub(super) fn seal_texts(vault: &mut dyn Vault, parent: &str, value: &Value) {
    if let Some(text) = value.as_str().filter(|text| text.len() >= TELLTALE_LENGTH && !is_token(value))
        && !vault.has(&vault.token(value))
        && !vault.sealed_parts().has_text(text)
    {
        // One that can't be sealed is masked in its own place all the same.
        let _ = vault.seal(value);
    }
    for (key, child) in children(value) {
        if has_free_keys(parent) || !(is_identifier(key) || is_reference(key) || is_defaulted(key)) {
            seal_texts(vault, key, child);
        }
    }
}
