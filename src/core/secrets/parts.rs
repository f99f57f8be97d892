//! Recognizes the parts of sealed lists and maps. A copy seldom equals the whole, since the server adds defaults and
//! webhooks add items.

use std::collections::{HashMap, HashSet};

use serde_json::Value;
use wherefore_kinds::credentials::TELLTALE_LENGTH;
use wherefore_kinds::kubernetes::identifiers::{has_free_keys, is_identifier};

use super::credentials::is_guessed;
use super::quotes::Quotable;

/// What the sealed lists and maps are made of. It is worked out from the vault, and never stored.
#[derive(Clone, Default)]
pub struct SealedParts {
    /// Each list and map in them, by one of its texts or numbers.
    containers: HashMap<String, Vec<Value>>,
    /// The texts that are too long to turn up by chance.
    texts: HashSet<String>,
    /// Those, and the texts that were sealed by themselves.
    pub(super) quotable: Quotable,
}

impl SealedParts {
    pub fn add(&mut self, sealed: &Value) {
        if sealed.as_str().is_some_and(|text| !is_guessed(text)) {
            self.quotable.add(sealed);
        }
        self.add_below("", sealed);
    }

    fn add_below(&mut self, parent: &str, container: &Value) {
        let data = children(container).filter(|(key, _)| is_data(parent, key));
        let texts = data.clone().filter_map(|(_, child)| child.as_str());
        for text in texts.filter(|text| text.len() >= TELLTALE_LENGTH) {
            if self.texts.insert(text.into()) {
                self.quotable.add(&text.into());
            }
        }
        // In a copy under `data`, even a member called `name` is data.
        let any_member = || children(container).find_map(|(_, child)| spelled(child));
        if let Some(longest) =
            data.filter_map(|(_, child)| spelled(child)).max_by_key(String::len).or_else(any_member)
        {
            let known = self.containers.entry(longest).or_default();
            if !known.contains(container) {
                known.push(container.clone());
            }
        }
        // A reference only says where a value is kept.
        for (key, child) in children(container).filter(|(key, _)| !key.ends_with("Ref")) {
            self.add_below(key, child);
        }
    }

    pub(super) fn has_text(&self, text: &str) -> bool {
        self.texts.contains(text)
    }

    /// The sealed lists or maps of which this one has everything.
    pub(super) fn copied_into(&self, container: &Value) -> Vec<&Value> {
        if self.containers.is_empty() {
            return Vec::new();
        }
        let candidates = children(container).filter_map(|(_, child)| self.containers.get(&spelled(child)?));
        candidates.flatten().filter(|sealed| includes(container, sealed)).collect()
    }
}

impl FromIterator<Value> for SealedParts {
    fn from_iter<I: IntoIterator<Item = Value>>(sealed: I) -> Self {
        let mut parts = Self::default();
        sealed.into_iter().for_each(|value| parts.add(&value));
        parts
    }
}

/// Whether a member of the map under `parent` can hold a secret.
pub(super) fn is_data(parent: &str, key: &str) -> bool {
    has_free_keys(parent) || !is_identifier(key)
}

/// An item has an empty key.
fn children(container: &Value) -> impl Iterator<Item = (&str, &Value)> + Clone {
    let members = container.as_object().into_iter().flatten().map(|(key, member)| (key.as_str(), member));
    members.chain(container.as_array().into_iter().flatten().map(|item| ("", item)))
}

/// A text or a number. Nothing else can be a secret by itself.
pub(super) fn spelled(value: &Value) -> Option<String> {
    match value {
        Value::String(text) if !text.is_empty() => Some(text.clone()),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    }
}

fn includes(copy: &Value, sealed: &Value) -> bool {
    match (copy, sealed) {
        (Value::Object(_) | Value::Null, Value::Object(members)) => {
            members.iter().all(|(key, member)| includes(&copy[key], member))
        }
        (Value::Array(copies), Value::Array(items)) => (items.iter().enumerate())
            .all(|(at, item)| copies.get(at).into_iter().chain(copies).any(|copy| includes(copy, item))),
        // The server leaves out what is empty.
        (Value::Null, Value::Array(items)) => items.is_empty(),
        (Value::Null, _) => sealed.is_null() || *sealed == "" || *sealed == false || *sealed == 0,
        _ => copy == sealed,
    }
}
