//! Where a document's fields are in its file. It is one text, since every field has an entry and few are looked up.

use std::fmt::Write;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// For each member or element: its key or position, `=`, its line, and the fields below it in parentheses, as in
/// `kind=1()spec=2(size=3())`. In a key, `~`, `=`, `(` and `)` are written `~0` to `~3`.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct FieldLines(String);

fn push_key(text: &mut String, key: &str) {
    for character in key.chars() {
        match character {
            '~' => text.push_str("~0"),
            '=' => text.push_str("~1"),
            '(' => text.push_str("~2"),
            ')' => text.push_str("~3"),
            _ => text.push(character),
        }
    }
}

impl FieldLines {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn shrink_to_fit(&mut self) {
        self.0.shrink_to_fit();
    }

    /// Adds a member or an element, with the fields below it.
    pub fn add(&mut self, key: &str, line: u32, below: &Self) {
        push_key(&mut self.0, key);
        let _ = write!(self.0, "={line}(");
        self.0.push_str(&below.0);
        self.0.push(')');
    }

    /// The line of a member or an element, and the fields below it.
    pub fn get(&self, key: &str) -> Option<(u32, Self)> {
        let (mut wanted, mut rest) = (String::new(), self.0.as_str());
        push_key(&mut wanted, key);
        loop {
            let (heading, inside) = rest.split_once('(')?;
            let mut depth = 1;
            let end = inside.bytes().position(|byte| {
                depth += isize::from(byte == b'(') - isize::from(byte == b')');
                depth == 0
            })?;
            match heading.split_once('=')? {
                (key, line) if key == wanted => {
                    return Some((line.parse().ok()?, Self(inside[..end].into())));
                }
                _ => rest = &inside[end + 1..],
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_key_is_taken_for_another() {
        let (mut inner, mut outer) = (FieldLines::default(), FieldLines::default());
        let keys = ["a=1", "a(", ")a=9(", "a~1", "a=", "", "a"];
        (3..).zip(keys).for_each(|(line, key)| inner.add(key, line, &FieldLines::default()));
        outer.add("data", 2, &inner);
        outer.add("a", 20, &FieldLines::default());
        let line = |lines: &FieldLines, key| lines.get(key).map(|(line, _)| line);
        for (expected, key) in (3..).zip(keys) {
            assert_eq!(line(&outer.get("data").unwrap().1, key), Some(expected), "{key}");
        }
        assert_eq!(["data", "dat", "a"].map(|key| line(&outer, key)), [Some(2), None, Some(20)]);
    }

    #[test]
    fn a_malformed_text_has_no_lines() {
        for text in ["a", "a=1(", "a=x()", "a()", ")))a=1(", "a=1(()"] {
            assert!(FieldLines(text.into()).get("a").is_none(), "{text}");
        }
    }
}
