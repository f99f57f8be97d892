//! Field paths such as `spec.containers[name=app].image`, `ports[*].port` and `labels["a.io/b"]`.

use std::fmt::{self, Display};
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

use crate::NameIndex;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Segment {
    Key(String),
    Index(usize),
    /// The list items whose member has this value.
    Where(String, String),
    /// Every item of a list or member of a map.
    Any,
}

impl Segment {
    pub fn selects_member(&self, key: &str) -> bool {
        matches!(self, Self::Any) || matches!(self, Self::Key(own) if own == key)
    }

    pub fn selects_item(&self, index: usize, item: &Value) -> bool {
        match self {
            Self::Key(_) => false,
            Self::Index(own) => *own == index,
            Self::Where(key, wanted) => match &item[key] {
                Value::String(text) => text == wanted,
                Value::Null => false,
                other => wanted.parse::<Value>().is_ok_and(|wanted| wanted == *other),
            },
            Self::Any => true,
        }
    }

    /// The first child that this segment selects.
    pub fn child<'a>(&self, value: &'a Value) -> Option<&'a Value> {
        match (self, value) {
            (Self::Key(key), _) => value.get(key),
            (_, Value::Array(items)) => self.position(items).map(|at| &items[at]),
            _ => None,
        }
    }

    /// Of the first item that this segment selects.
    pub(crate) fn position(&self, items: &[Value]) -> Option<usize> {
        match self {
            Self::Index(at) => (*at < items.len()).then_some(*at),
            _ => (0..items.len()).find(|at| self.selects_item(*at, &items[*at])),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct FieldPath(pub Vec<Segment>);

impl FieldPath {
    /// For the paths that are written in this program.
    pub fn literal(text: &str) -> Self {
        text.parse().expect("a built-in field path is well formed")
    }

    pub fn join(&self, segment: Segment) -> Self {
        Self(self.0.iter().cloned().chain([segment]).collect())
    }

    pub fn member(&self, key: &str) -> Self {
        self.join(Segment::Key(key.into()))
    }

    pub fn get<'a>(&self, root: &'a Value) -> Option<&'a Value> {
        self.0.iter().try_fold(root, |value, segment| segment.child(value))
    }

    /// Every value that the path selects, each with a path that selects it alone.
    pub fn find<'a>(&self, root: &'a Value) -> Vec<(FieldPath, &'a Value)> {
        let mut found = vec![(Self::default(), root)];
        for segment in &self.0 {
            let mut next = Vec::new();
            for (path, value) in found {
                match value {
                    Value::Object(members) => next.extend(
                        (members.iter().filter(|(key, _)| segment.selects_member(key)))
                            .map(|(key, member)| (path.join(Segment::Key(key.clone())), member)),
                    ),
                    Value::Array(items) => {
                        let names = NameIndex::new(items);
                        let selected =
                            items.iter().enumerate().filter(|(at, item)| segment.selects_item(*at, item));
                        next.extend(selected.map(|(at, item)| (path.join(names.segment(at)), item)));
                    }
                    _ => {}
                }
            }
            found = next;
        }
        found
    }

    /// Calls `edit` on every value that the path selects.
    pub fn edit(&self, root: &mut Value, edit: &mut impl FnMut(&mut Value)) {
        edit_below(&self.0, root, edit);
    }

    /// Removes the member of a map that the path ends in.
    pub fn remove(&self, root: &mut Value) {
        if let Some((Segment::Key(key), parents)) = self.0.split_last() {
            edit_below(parents, root, &mut |parent| {
                drop(parent.as_object_mut().map(|members| members.remove(key)))
            });
        }
    }

    /// The path itself, and each that leads to a value around it.
    pub fn prefixes(&self) -> impl Iterator<Item = &[Segment]> {
        (0..=self.0.len()).map(|length| &self.0[..length])
    }

    /// Whether it is the other, or above or below that.
    pub fn overlaps(&self, other: &Self) -> bool {
        self.0.starts_with(&other.0) || other.0.starts_with(&self.0)
    }

    pub fn starts_with_key(&self, key: &str) -> bool {
        matches!(self.0.first(), Some(Segment::Key(first)) if first == key)
    }

    /// Reads paths that are separated by commas or white space.
    pub fn parse_list(mut text: &str) -> Result<Vec<Self>, String> {
        let mut paths = Vec::new();
        loop {
            text = text.trim_start_matches(ends_path);
            if text.is_empty() {
                return Ok(paths);
            }
            paths.push(parse_path(&mut text)?);
        }
    }
}

fn edit_below(segments: &[Segment], value: &mut Value, edit: &mut impl FnMut(&mut Value)) {
    let Some((segment, rest)) = segments.split_first() else { return edit(value) };
    match value {
        Value::Object(members) => (members.iter_mut().filter(|(key, _)| segment.selects_member(key)))
            .for_each(|(_, member)| edit_below(rest, member, edit)),
        Value::Array(items) if let Segment::Index(at) = segment => {
            items.get_mut(*at).into_iter().for_each(|item| edit_below(rest, item, edit))
        }
        Value::Array(items) => (items.iter_mut().enumerate())
            .filter(|(at, item)| segment.selects_item(*at, item))
            .for_each(|(_, item)| edit_below(rest, item, edit)),
        _ => {}
    }
}

fn ends_path(c: char) -> bool {
    c == ',' || c.is_whitespace()
}

fn is_bare(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '-')
}

fn parse_path(text: &mut &str) -> Result<FieldPath, String> {
    let mut segments = Vec::new();
    while !text.is_empty() && !text.starts_with(ends_path) {
        if eat(text, '[') {
            segments.push(parse_bracket(text)?);
        } else if eat(text, '.') || segments.is_empty() {
            let key = take_while(text, is_bare);
            segments.push(match key {
                "" if eat(text, '*') => Segment::Any,
                "" => return Err(expected("a field name", text)),
                key => Segment::Key(key.into()),
            });
        } else {
            return Err(expected("`.` or `[`", text));
        }
    }
    Ok(FieldPath(segments))
}

fn parse_bracket(text: &mut &str) -> Result<Segment, String> {
    let segment = if eat(text, '*') {
        Segment::Any
    } else if text.starts_with('"') {
        Segment::Key(parse_quoted(text)?)
    } else {
        let word = take_while(text, is_bare);
        if !word.is_empty() && eat(text, '=') {
            let value = if text.starts_with('"') {
                parse_quoted(text)?
            } else {
                take_while(text, |c| c != ']').into()
            };
            Segment::Where(word.into(), value)
        } else {
            Segment::Index(word.parse().map_err(|_| "expected [0], [*], [key=value] or [\"key\"]")?)
        }
    };
    if eat(text, ']') { Ok(segment) } else { Err(expected("`]`", text)) }
}

fn parse_quoted(text: &mut &str) -> Result<String, String> {
    let mut strings = serde_json::Deserializer::from_str(text).into_iter::<String>();
    let quoted = strings.next().and_then(Result::ok).ok_or("a quoted key is not closed")?;
    *text = &text[strings.byte_offset()..];
    Ok(quoted)
}

fn eat(text: &mut &str, c: char) -> bool {
    text.strip_prefix(c).map(|rest| *text = rest).is_some()
}

fn take_while<'a>(text: &mut &'a str, keep: impl Fn(char) -> bool) -> &'a str {
    let (taken, rest) = text.split_at(text.find(|c| !keep(c)).unwrap_or(text.len()));
    *text = rest;
    taken
}

fn expected(what: &str, rest: &str) -> String {
    match rest.chars().next() {
        Some(found) => format!("expected {what}, found `{found}`"),
        None => format!("expected {what} at the end"),
    }
}

impl FromStr for FieldPath {
    type Err = String;

    fn from_str(mut text: &str) -> Result<Self, String> {
        let path = parse_path(&mut text)?;
        if text.is_empty() { Ok(path) } else { Err(expected("the end of the path", text)) }
    }
}

impl Display for FieldPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let quoted = |text: &str| Value::from(text);
        let bare = |text: &str| !text.is_empty() && text.chars().all(is_bare);
        for (at, segment) in self.0.iter().enumerate() {
            match segment {
                Segment::Key(key) if !bare(key) => write!(f, "[{}]", quoted(key))?,
                Segment::Key(key) if at == 0 => f.write_str(key)?,
                Segment::Key(key) => write!(f, ".{key}")?,
                Segment::Index(index) => write!(f, "[{index}]")?,
                Segment::Where(key, value) if bare(value) => write!(f, "[{key}={value}]")?,
                Segment::Where(key, value) => write!(f, "[{key}={}]", quoted(value))?,
                Segment::Any => f.write_str("[*]")?,
            }
        }
        Ok(())
    }
}

impl Serialize for FieldPath {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for FieldPath {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    #[test]
    fn selects_by_key_position_value_and_wildcard() {
        let object = json!({"a.b/c": 1, "ports": [{"name": "web", "port": 80}, {"port": 81}]});
        let found = |path| -> Vec<_> {
            FieldPath::literal(path).find(&object).iter().map(|(at, value)| format!("{at} {value}")).collect()
        };
        assert_eq!(found(r#"["a.b/c"]"#), [r#"["a.b/c"] 1"#]);
        assert_eq!(found("ports[*].port"), ["ports[name=web].port 80", "ports[1].port 81"]);
        assert_eq!(found("ports[port=81].port"), ["ports[1].port 81"]);
        assert_eq!(found("ports[0].name"), [r#"ports[name=web].name "web""#]);
        assert!(found("ports[2]").is_empty());
    }

    #[test]
    fn a_comma_inside_brackets_does_not_split_a_list() {
        let paths = FieldPath::parse_list("spec.replicas, data[\"a,b\"]\nargs[0]").unwrap();
        assert_eq!(
            paths.iter().map(ToString::to_string).collect::<Vec<_>>().join("|"),
            r#"spec.replicas|data["a,b"]|args[0]"#
        );
    }

    #[test]
    fn malformed_paths_are_refused() {
        for text in ["a..b", "a[", "a[x]", "a[\"x]", "a.", "labels.app.io/name", "a[0]b"] {
            assert!(text.parse::<FieldPath>().is_err(), "{text}");
        }
    }

    proptest! {
        #![proptest_config(wherefore_test_support::seeded())]

        #[test]
        fn any_key_survives_printing(key in ".*", value in ".*") {
            let path = FieldPath(vec![Segment::Key(key), Segment::Where("name".into(), value)]);
            prop_assert_eq!(path.to_string().parse(), Ok(path));
        }

        #[test]
        fn whatever_parses_prints_to_the_same_path(text in r#"[a-c0-2.*=,"\\\[\] é]{0,12}"#) {
            for path in FieldPath::parse_list(&text).unwrap_or_default() {
                prop_assert_eq!(path.to_string().parse(), Ok(path));
            }
        }
    }
}
