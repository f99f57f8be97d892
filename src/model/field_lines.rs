//! Where a document's fields are in its file. It is one text, since every field has an entry and few are looked up.

use std::fmt::Write;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Pointers repeat their parents' keys, so long ones are left out, and the nearest parent answers for them.
const LONGEST_ENTRY: usize = 168;

/// For each field, a line of text with its JSON pointer, a space and the number of its line in the file.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct FieldLines(String);

pub fn push_step(pointer: &mut String, key: &str) {
    pointer.push('/');
    for character in key.chars() {
        match character {
            '~' => pointer.push_str("~0"),
            '/' => pointer.push_str("~1"),
            '\n' => pointer.push_str("~n"),
            _ => pointer.push(character),
        }
    }
}

impl FieldLines {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Adds a member or an element, with the fields below it.
    pub fn add(&mut self, key: &str, line: u32, below: &Self) {
        let start = self.0.len();
        push_step(&mut self.0, key);
        let step = start..self.0.len();
        let _ = writeln!(self.0, " {line}");
        for entry in below.0.split_inclusive('\n').filter(|entry| step.len() + entry.len() <= LONGEST_ENTRY) {
            self.0.extend_from_within(step.clone());
            self.0.push_str(entry);
        }
    }

    pub fn get(&self, pointer: &str) -> Option<u32> {
        self.0.split('\n').find_map(|entry| entry.strip_prefix(pointer)?.strip_prefix(' ')?.parse().ok())
    }

    /// The fields at and below one pointer, as if they were at another.
    pub fn moved(&self, from: &str, to: &str) -> Self {
        let below = self.0.split_inclusive('\n').filter_map(|entry| entry.strip_prefix(from));
        Self(below.filter(|rest| rest.starts_with(['/', ' '])).flat_map(|rest| [to, rest]).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_key_is_taken_for_another() {
        let (mut inner, mut outer) = (FieldLines::default(), FieldLines::default());
        let keys = ["a 1", "a/b", "x\n/a 9", "a"];
        (3..).zip(keys).for_each(|(line, key)| inner.add(key, line, &FieldLines::default()));
        outer.add("data", 2, &inner);
        for (line, key) in (3..).zip(keys) {
            let mut pointer = "/moved".into();
            push_step(&mut pointer, key);
            assert_eq!(outer.moved("/data", "/moved").get(&pointer), Some(line), "{key}");
        }
        assert_eq!((outer.get("/data"), outer.get("/dat")), (Some(2), None));
    }
}
