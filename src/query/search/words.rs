//! The words of a search, each of which must be found, in any case.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use wherefore_model::{Error, FieldPath, ResourceId, Result};

const MOST_WORDS: usize = 16;
/// In characters, on each side of a match.
const CONTEXT: usize = 80;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct MatchedField {
    #[schemars(with = "String")]
    pub path: FieldPath,
    /// Of a long one, what is around the match, with `…` for the rest.
    pub value: String,
}

/// Those that are still to be found.
#[derive(Clone, Default)]
pub struct Words(Vec<String>);

impl Words {
    pub fn of(text: &str) -> Result<Self> {
        let words = Vec::from_iter(text.split_whitespace().map(str::to_lowercase));
        if words.len() > MOST_WORDS {
            return Err(
                Error::input(format!("a search has at most {MOST_WORDS} words")).hint("leave some out")
            );
        }
        Ok(Self(words))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(String::as_str)
    }

    pub fn strike_if(&mut self, is_found: impl Fn(&str) -> bool) {
        self.0.retain(|word| !is_found(word));
    }

    pub fn strike_in(&mut self, text: &str) {
        let text = text.to_lowercase();
        self.strike_if(|word| text.contains(word));
    }

    /// However people write it: `deployment/web`, `shop/web` or `deployment/shop/web`.
    pub fn strike_in_name(&mut self, id: &ResourceId) {
        self.strike_in(&[&id.kind, "/", &id.name, " ", &id.kind, "/", &id.namespace, "/", &id.name].concat());
    }

    /// Returns the field if it has any of them.
    pub fn strike_in_field(&mut self, path: &FieldPath, value: &Value) -> Option<MatchedField> {
        let value = value.as_str().map_or_else(|| value.to_string(), Into::into);
        let text = format!("{path}: {value}").to_lowercase();
        let found = self.0.iter().find(|word| text.contains(*word))?.clone();
        self.strike_if(|word| text.contains(word));
        Some(MatchedField { path: path.clone(), value: excerpt(&value, &found) })
    }
}

fn excerpt(value: &str, word: &str) -> String {
    let line = value.lines().find(|line| line.to_lowercase().contains(word));
    let line = line.or(value.lines().next()).unwrap_or_default();
    let lower = line.to_lowercase();
    let at = lower[..lower.find(word).unwrap_or(0)].chars().count();
    let (start, length) = (at.saturating_sub(CONTEXT), at.min(CONTEXT) + word.chars().count() + CONTEXT);
    let part = String::from_iter(line.chars().skip(start).take(length));
    let mark = |is_whole| if is_whole { "" } else { "…" };
    format!("{}{part}{}", mark(value.starts_with(&part)), mark(value.trim_end().ends_with(part.trim_end())))
}
