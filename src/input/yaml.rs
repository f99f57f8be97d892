//! YAML and JSON as kubectl reads and writes them, and templates as CloudFormation reads them.

mod emit;
mod node;
mod place;
mod scalar;
mod tags;
#[cfg(test)]
mod tests;
mod tree;

use serde::de::IgnoredAny;
use serde_json::Value;

pub(crate) use emit::to_string;
use place::Place;

use crate::model::field_lines::FieldLines;

/// The deepest nesting of mappings and sequences, aliases included. It stays below serde_json's 128, so
/// whatever is read here can be stored as JSON and read back.
pub(crate) const MAX_NESTING: usize = 100;
/// How much the anchors and aliases of one file may copy, counting 64 bytes for each value besides its text.
pub(crate) const MAX_ALIAS_BYTES: usize = 64 << 20;

const BYTE_ORDER_MARK: char = '\u{feff}';

/// Why a text can't be read. It never quotes a value.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error("line {line}: {message}")]
pub(crate) struct SyntaxError {
    pub(crate) line: u32,
    pub(crate) message: String,
    pub(crate) hint: &'static str,
}

impl SyntaxError {
    pub(crate) fn new(line: u32, message: impl Into<String>, hint: &'static str) -> Self {
        Self { line, message: message.into(), hint }
    }
}

/// Where a value starts (a mapping: its first key), and where its elements do (a mapping: those of `items`).
#[derive(Clone, Debug, Default)]
pub(crate) struct Lines {
    pub(crate) first: u32,
    pub(crate) items: Vec<Lines>,
    /// What a merge key brings in has none.
    pub(crate) fields: FieldLines,
    /// For a whole document: where unquoted text loses its spelling, and what it is read as.
    pub(crate) lossy: Vec<(u32, &'static str)>,
}

/// Reads each document that is not empty or null, with the line of its first key.
pub(crate) fn parse(text: &str) -> Result<Vec<(u32, Value)>, SyntaxError> {
    Ok(parse_documents(text)?.into_iter().map(|(lines, value)| (lines.first, value)).collect())
}

/// Like [`parse`], but also says where the items of a list are.
pub(crate) fn parse_documents(text: &str) -> Result<Vec<(Lines, Value)>, SyntaxError> {
    parse_as(Place::Manifest, text)
}

pub(super) fn parse_template(text: &str) -> Result<Value, SyntaxError> {
    only_template(parse_as(Place::Template, text)?)
}

fn only_template(documents: Vec<(Lines, Value)>) -> Result<Value, SyntaxError> {
    let mut documents = documents.into_iter();
    let (line, problem) = match (documents.next(), documents.next()) {
        (Some((_, template)), None) if template.is_object() => return Ok(template),
        (_, Some((lines, _))) => (lines.first, "the template has a second document"),
        (Some((lines, _)), None) => (lines.first, "the template is not a mapping"),
        (None, None) => (1, "the template is empty"),
    };
    Err(SyntaxError::new(line, problem, "a template is one mapping, with Resources among its keys"))
}

fn parse_as(place: Place, text: &str) -> Result<Vec<(Lines, Value)>, SyntaxError> {
    refuse_control_characters(text)?;
    let mut documents = Vec::new();
    let mut alias_budget = MAX_ALIAS_BYTES;
    let mut lines_before = 0;
    let mut rest = text;
    while !rest.is_empty() {
        rest = rest.trim_start_matches(BYTE_ORDER_MARK);
        let json_length = json_object_length(rest);
        let (part, after) = rest.split_at(json_length.unwrap_or_else(|| section_length(rest)));
        let yaml = if json_length.is_some() { &json_as_yaml(part) } else { part };
        documents.extend(tree::read(yaml, lines_before, place, &mut alias_budget)?);
        lines_before += count_lines(part);
        rest = after;
    }
    Ok(documents)
}

/// JSON objects may follow each other with no `---`, which YAML forbids, so each is read by itself.
fn json_object_length(text: &str) -> Option<usize> {
    if !text.trim_ascii_start().starts_with('{') {
        return None;
    }
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    values.next()?.ok().map(|_| values.byte_offset())
}

/// JSON is YAML already, except that its strings may hold a few more characters unescaped.
fn json_as_yaml(json: &str) -> String {
    let mut yaml = String::with_capacity(json.len());
    for character in json.chars() {
        match character {
            '\u{7f}'..='\u{9f}' | '\u{fffe}' | '\u{ffff}' => {
                yaml += &format!("\\u{:04x}", u32::from(character))
            }
            _ => yaml.push(character),
        }
    }
    yaml
}

/// Files joined with `---` keep their byte order marks, which YAML allows only before that separator.
fn section_length(text: &str) -> usize {
    let mut length = 0;
    let mut follows_separator = false;
    for line in text.split_inclusive('\n') {
        if follows_separator && line.starts_with(BYTE_ORDER_MARK) {
            break;
        }
        follows_separator = line.starts_with("---");
        length += line.len();
    }
    length
}

/// A file that a crash filled with zeros must not pass for a shorter one.
fn refuse_control_characters(text: &str) -> Result<(), SyntaxError> {
    match text.bytes().position(|byte| byte < b' ' && !matches!(byte, b'\t' | b'\n' | b'\r')) {
        None => Ok(()),
        Some(offset) => Err(SyntaxError::new(
            count_lines(&text[..offset]) + 1,
            "the text holds a raw control character",
            "save the file as UTF-8, not UTF-16; in a value, use an escape such as \"\\u001b\"",
        )),
    }
}

fn count_lines(text: &str) -> u32 {
    text.bytes().filter(|&byte| byte == b'\n').count() as u32
}
