//! Recognizes sealed values and their parts. A copy seldom equals the whole, since the server adds defaults and
//! webhooks add items.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::outline::{Outline, children, digested, spelled};
use super::spelling_set::{SpellingSet, digest};

/// At least this many distinct lines of long files are known, and at most twice as many.
const RECENT_LINES: usize = 30_000;

/// The outlines of many values, ready to be searched. Its size does not follow that of the values.
#[derive(Clone, Default)]
pub struct SealedParts {
    containers: HashMap<u64, Vec<Value>>,
    texts: HashSet<u64>,
    wholes: SpellingSet,
    excerpts: SpellingSet,
    recent_lines: SpellingSet,
    earlier_lines: SpellingSet,
}

impl SealedParts {
    /// The newest comes last.
    pub fn add(&mut self, outline: Outline) {
        for (key, container) in outline.containers {
            let known = self.containers.entry(key).or_default();
            if !known.contains(&container) {
                known.push(container);
            }
        }
        self.texts.extend(outline.texts);
        outline.wholes.into_iter().for_each(|spelling| self.wholes.add(spelling));
        outline.excerpts.into_iter().for_each(|spelling| self.excerpts.add(spelling));
        if !outline.long_file_lines.is_empty() && self.recent_lines.len() >= RECENT_LINES {
            self.earlier_lines = std::mem::take(&mut self.recent_lines);
        }
        outline.long_file_lines.into_iter().for_each(|spelling| self.recent_lines.add(spelling));
    }

    /// Whether it is one of the longer texts in a sealed list or map.
    pub(super) fn has_text(&self, text: &str) -> bool {
        !self.texts.is_empty() && self.texts.contains(&digest(text.as_bytes()))
    }

    /// The length of the longest whole value with which `text` starts.
    pub(super) fn whole_at(&self, text: &[u8]) -> Option<usize> {
        self.wholes.length_at(text)
    }

    /// The same, of whole values and their excerpts.
    pub(super) fn quote_at(&self, text: &[u8]) -> Option<usize> {
        let sets = [&self.wholes, &self.excerpts, &self.recent_lines, &self.earlier_lines];
        sets.iter().filter_map(|set| set.length_at(text)).max()
    }

    /// The sealed lists or maps of which this one has everything, as `digested` gives them.
    pub(super) fn copied_into(&self, container: &Value) -> Vec<&Value> {
        if self.containers.is_empty() {
            return Vec::new();
        }
        let candidates = children(container)
            .filter_map(|(_, child)| self.containers.get(&digest(spelled(child)?.as_bytes())));
        candidates.flatten().filter(|sealed| includes(container, sealed)).collect()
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
        _ => digested(copy) == *sealed,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn of_old_long_files_only_the_credentials_are_known() {
        let mut parts = SealedParts::default();
        for version in 0..3 {
            let lines = (0..RECENT_LINES).map(|line| format!("{version} {line:06}\n"));
            let file = format!("password: pass-of-{version}\n{}", String::from_iter(lines));
            parts.add(Outline::of(&file.into()).unwrap());
        }
        let is_known = |text: &str| parts.quote_at(text.as_bytes()).is_some();
        assert_eq!(["0 000007", "1 000007", "2 000007"].map(is_known), [false, true, true]);
        assert!(is_known("pass-of-0"));
    }
}
