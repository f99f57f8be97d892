//! What it takes to recognize a sealed value in a copy or a quote. It holds digests, and not the value.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use wherefore_kinds::credentials::{TELLTALE_LENGTH, replace_in_text};
use wherefore_kinds::kubernetes::identifiers::{has_free_keys, is_identifier};

use super::credentials::is_guessed;
use super::scrub::{REPLACEMENT, plain_texts, whole_spellings};
use super::spelling_set::{Spelling, digest};

/// A text with more lines is a long file.
const MOST_LINES: usize = 256;

#[derive(Default, Serialize, Deserialize)]
pub struct Outline {
    /// Each list and map, with digests for its texts and numbers, under the digest of one of those.
    pub(super) containers: Vec<(u64, Value)>,
    /// The texts in those that are too long to turn up by chance.
    pub(super) texts: BTreeSet<u64>,
    /// Of those texts, or of a text that was sealed by itself.
    pub(super) wholes: BTreeSet<Spelling>,
    /// Their lines, and the credentials in them. Of a file in a Secret, only the password may be quoted.
    pub(super) excerpts: BTreeSet<Spelling>,
    /// Stored, these would take as much room as the file.
    #[serde(skip)]
    pub(super) long_file_lines: Vec<Spelling>,
}

impl Outline {
    /// `None` for a credential that nobody marked, which is never searched for.
    pub fn of(sealed: &Value) -> Option<Self> {
        let mut outline = Self::default();
        match sealed.as_str() {
            Some(text) if is_guessed(text) => return None,
            Some(text) => outline.add_text(text),
            None => outline.add_below("", sealed),
        }
        Some(outline)
    }

    fn add_text(&mut self, sealed: &str) {
        self.wholes.extend(whole_spellings(sealed).iter().filter_map(|text| Spelling::of(text)));
        for text in plain_texts(sealed) {
            self.wholes.extend([&text, text.trim()].into_iter().filter_map(Spelling::of));
            let lines = Vec::from_iter(text.lines().filter_map(|line| Spelling::of(line.trim())));
            if lines.len() > MOST_LINES {
                self.long_file_lines.extend(lines);
            } else {
                self.excerpts.extend(lines.into_iter().filter(|line| !self.wholes.contains(line)));
            }
            replace_in_text(&text, &mut |credential| {
                self.excerpts.extend(credential.as_str().and_then(Spelling::of));
                REPLACEMENT.into()
            });
        }
    }

    fn add_below(&mut self, parent: &str, container: &Value) {
        let data = children(container).filter(|(key, _)| is_data(parent, key));
        let texts = data.clone().filter_map(|(_, child)| child.as_str());
        for text in texts.filter(|text| text.len() >= TELLTALE_LENGTH) {
            if self.texts.insert(digest(text.as_bytes())) {
                self.add_text(text);
            }
        }
        // In a copy under `data`, even a member called `name` is data.
        let any_member = || children(container).find_map(|(_, child)| spelled(child));
        if let Some(longest) =
            data.filter_map(|(_, child)| spelled(child)).max_by_key(String::len).or_else(any_member)
        {
            self.containers.push((digest(longest.as_bytes()), digested(container)));
        }
        // A reference only says where a value is kept.
        for (key, child) in children(container).filter(|(key, _)| !key.ends_with("Ref")) {
            self.add_below(key, child);
        }
    }
}

/// What is empty or zero stays, since the server leaves it out.
pub(super) fn digested(value: &Value) -> Value {
    match (value, spelled(value)) {
        (Value::Object(members), _) => members.iter().map(|(key, member)| (key, digested(member))).collect(),
        (Value::Array(items), _) => items.iter().map(digested).collect(),
        (_, Some(text)) if *value != 0 => digest(text.as_bytes()).into(),
        _ => value.clone(),
    }
}

/// Whether a member of the map under `parent` can hold a secret.
pub(super) fn is_data(parent: &str, key: &str) -> bool {
    has_free_keys(parent) || !is_identifier(key)
}

/// An item has an empty key.
pub(super) fn children(container: &Value) -> impl Iterator<Item = (&str, &Value)> + Clone {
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
