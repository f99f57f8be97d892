//! Builds JSON values from the parser's events: tags, anchors, merge keys and the limits on them.

use std::collections::{HashMap, HashSet};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Map, Value};
use serde_saphyr::granit_parser::{self, ErrorKind, Event, Parser, ScalarStyle, ScanError, StrInput, Tag};

use super::scalar::Scalar;
use super::{Lines, MAX_ALIAS_BYTES, MAX_NESTING, SyntaxError};

const BYTES_PER_VALUE: usize = 64;
const QUOTE_IT: &str = "put it in quotes if it is meant as text";

type Result<T> = std::result::Result<T, SyntaxError>;

/// Reads the documents of `text`, which starts after `lines_before` lines of its file.
pub(super) fn read(text: &str, lines_before: u32, alias_budget: &mut usize) -> Result<Vec<(Lines, Value)>> {
    let options = granit_parser::options! {
        emit_comments: false,
        // YAML's own limit on the length of a key is 1024, but JSON has none.
        simple_key_max_lookahead: 16 << 10,
    };
    let parser = Parser::new_from_str_with_options(text, options);
    let mut reader = Reader { parser, lines_before, alias_budget, anchors: HashMap::new() };
    let mut documents = Vec::new();
    loop {
        match reader.next()? {
            (Event::StreamEnd, _) => return Ok(documents),
            (Event::StreamStart | Event::DocumentStart(..) | Event::DocumentEnd, _) => reader.anchors.clear(),
            (event, line) => match reader.node(event, line, 0)?.into_value()? {
                (_, Value::Null) => {}
                document => documents.push(document),
            },
        }
    }
}

struct Reader<'a> {
    parser: Parser<'a, StrInput<'a>>,
    lines_before: u32,
    alias_budget: &'a mut usize,
    anchors: HashMap<usize, Node>,
}

#[derive(Clone)]
struct Node {
    content: Content,
    lines: Lines,
    size: Size,
}

/// A scalar stays as it is until its place is known, since keys and values are converted differently.
#[derive(Clone)]
enum Content {
    Scalar(Scalar),
    MergeKey,
    Collection(Value),
}

/// What it costs to copy a node to an alias.
#[derive(Clone, Copy)]
struct Size {
    bytes: usize,
    levels: usize,
}

impl Size {
    const EMPTY_COLLECTION: Self = Self { bytes: BYTES_PER_VALUE, levels: 1 };

    fn add_child(&mut self, child: Self) {
        self.bytes += child.bytes;
        self.levels = self.levels.max(child.levels + 1);
    }
}

impl<'a> Reader<'a> {
    fn next(&mut self) -> Result<(Event<'a>, u32)> {
        match self.parser.next() {
            Some(Ok((event, span))) => Ok((event, self.lines_before + span.start.line() as u32)),
            Some(Err(error)) => Err(invalid_yaml(&error, self.lines_before + error.marker().line() as u32)),
            None => Ok((Event::StreamEnd, self.lines_before)),
        }
    }

    /// `depth` counts the collections around the node.
    fn node(&mut self, event: Event<'a>, line: u32, depth: usize) -> Result<Node> {
        let (node, anchor) = match event {
            Event::Alias(anchor) => return self.alias(anchor, line, depth),
            Event::Scalar(text, style, anchor, tag) => {
                let size = Size { bytes: BYTES_PER_VALUE + text.len(), levels: 0 };
                let content = scalar(text.into_owned(), style, tag.as_deref(), line)?;
                (Node { content, lines: Lines { first: line, items: Vec::new() }, size }, anchor)
            }
            Event::SequenceStart(..) | Event::MappingStart(..) if depth >= MAX_NESTING => {
                return Err(too_deep(line));
            }
            Event::SequenceStart(_, anchor, tag) => {
                expect_tag(tag.as_deref(), "seq", line)?;
                (self.sequence(line, depth + 1)?, anchor)
            }
            Event::MappingStart(_, anchor, tag) => {
                expect_tag(tag.as_deref(), "map", line)?;
                (self.mapping(line, depth + 1)?, anchor)
            }
            _ => return Err(SyntaxError::new(line, "expected a value", "check that the file is complete")),
        };
        if anchor != 0 {
            spend(self.alias_budget, node.size, line)?;
            self.anchors.insert(anchor, node.clone());
        }
        Ok(node)
    }

    fn alias(&mut self, anchor: usize, line: u32, depth: usize) -> Result<Node> {
        let node = self.anchors.get(&anchor).ok_or_else(|| {
            SyntaxError::new(
                line,
                "an alias is inside its own anchor",
                "move the alias out of the anchored value",
            )
        })?;
        if depth + node.size.levels > MAX_NESTING {
            return Err(too_deep(line));
        }
        spend(self.alias_budget, node.size, line)?;
        let mut copy = node.clone();
        copy.lines.first = line;
        Ok(copy)
    }

    fn sequence(&mut self, first: u32, depth: usize) -> Result<Node> {
        let (mut values, mut items, mut size) = (Vec::new(), Vec::new(), Size::EMPTY_COLLECTION);
        while let Some(element) = self.child(depth)? {
            size.add_child(element.size);
            let (lines, value) = element.into_value()?;
            items.push(lines);
            values.push(value);
        }
        Ok(Node { content: Content::Collection(values.into()), lines: Lines { first, items }, size })
    }

    fn mapping(&mut self, start: u32, depth: usize) -> Result<Node> {
        let (mut entries, mut items, mut size) = (Map::new(), Vec::new(), Size::EMPTY_COLLECTION);
        let mut first_key_line = None;
        // These may be written again without being duplicates.
        let mut only_merged = HashSet::new();
        while let Some(key) = self.child(depth)? {
            let line = key.lines.first;
            first_key_line.get_or_insert(line);
            size.add_child(key.size);
            let key = key.into_key()?;
            let (event, value_line) = self.next()?;
            let value = self.node(event, value_line, depth)?;
            size.add_child(value.size);
            let (lines, value) = value.into_value()?;

            let Some(key) = key else {
                // Unlike the YAML specification, kubectl lets a merge override the keys written before it.
                for (key, value) in merged_entries(value, line)? {
                    if entries.insert(key.clone(), value).is_none() {
                        only_merged.insert(key);
                    }
                }
                continue;
            };
            if entries.contains_key(&key) && !only_merged.remove(&key) {
                let message = format!("the key {key:?} appears twice");
                return Err(SyntaxError::new(line, message, "remove one, or put `---` between two objects"));
            }
            if key == "items" {
                items = lines.items;
            }
            entries.insert(key, value);
        }
        let lines = Lines { first: first_key_line.unwrap_or(start), items };
        Ok(Node { content: Content::Collection(entries.into()), lines, size })
    }

    /// The next node in a collection, or `None` at its end.
    fn child(&mut self, depth: usize) -> Result<Option<Node>> {
        match self.next()? {
            (Event::SequenceEnd | Event::MappingEnd, _) => Ok(None),
            (event, line) => self.node(event, line, depth).map(Some),
        }
    }
}

impl Node {
    fn into_value(self) -> Result<(Lines, Value)> {
        let value = match self.content {
            Content::Collection(value) => value,
            Content::MergeKey => "<<".into(),
            Content::Scalar(scalar) => scalar.into_value().ok_or_else(|| {
                SyntaxError::new(self.lines.first, "a number must be finite to be sent as JSON", QUOTE_IT)
            })?,
        };
        Ok((self.lines, value))
    }

    /// `None` for the merge key.
    fn into_key(self) -> Result<Option<String>> {
        let line = self.lines.first;
        match self.content {
            Content::MergeKey => Ok(None),
            Content::Scalar(scalar) => {
                scalar.into_key().map(Some).ok_or_else(|| SyntaxError::new(line, "a key is null", QUOTE_IT))
            }
            Content::Collection(_) => Err(SyntaxError::new(
                line,
                "a mapping or sequence is used as a key",
                "if this is a template with `{{ }}`, render it first; put the braces in quotes to keep them",
            )),
        }
    }
}

fn scalar(text: String, style: ScalarStyle, tag: Option<&Tag>, line: u32) -> Result<Content> {
    let scalar = match tag {
        Some(tag) if text == "<<" && yaml_type(tag).as_deref() == Some("merge") => {
            return Ok(Content::MergeKey);
        }
        Some(tag) => tagged_scalar(text, tag, line)?,
        None if style != ScalarStyle::Plain => Scalar::Text(text),
        None if text == "<<" => return Ok(Content::MergeKey),
        None => Scalar::resolve(&text).unwrap_or(Scalar::Text(text)),
    };
    Ok(Content::Scalar(scalar))
}

fn tagged_scalar(text: String, tag: &Tag, line: u32) -> Result<Scalar> {
    let name = yaml_type(tag).unwrap_or_default();
    let scalar = match (name.as_str(), Scalar::resolve(&text)) {
        ("str" | "timestamp", _) => Some(Scalar::Text(text)),
        ("binary", _) => {
            let bytes = BASE64_STANDARD.decode(text.replace(['\r', '\n'], "")).ok();
            bytes.and_then(|bytes| String::from_utf8(bytes).ok()).map(Scalar::Text)
        }
        ("null", scalar @ Some(Scalar::Null))
        | ("bool", scalar @ Some(Scalar::Bool(_)))
        | ("int", scalar @ Some(Scalar::Integer(_)))
        | ("float", scalar @ Some(Scalar::Float(_))) => scalar,
        ("float", Some(Scalar::Integer(number))) => number.as_f64().map(Scalar::Float),
        ("null" | "bool" | "int" | "float", _) => None,
        _ => return Err(unsupported_tag(tag, !text.is_empty(), line)),
    };
    scalar.ok_or_else(|| {
        SyntaxError::new(
            line,
            format!("the value does not fit its tag !!{name}"),
            "remove the tag or fix the value",
        )
    })
}

/// The `int` of `!!int`.
fn yaml_type(tag: &Tag) -> Option<String> {
    tag.suffix_in_namespace("tag:yaml.org,2002:").map(String::from)
}

fn expect_tag(tag: Option<&Tag>, expected: &str, line: u32) -> Result<()> {
    match tag {
        Some(tag) if yaml_type(tag).as_deref() != Some(expected) => Err(unsupported_tag(tag, true, line)),
        _ => Ok(()),
    }
}

/// What a merge key brings in, ordered so that later entries win.
fn merged_entries(value: Value, line: u32) -> Result<Vec<(String, Value)>> {
    let sources = match value {
        Value::Array(sources) => sources,
        source => vec![source],
    };
    let mut entries = Vec::new();
    for source in sources.into_iter().rev() {
        let Value::Object(source) = source else {
            return Err(SyntaxError::new(
                line,
                "the merge key `<<` needs a mapping or a sequence of mappings",
                "write `<<: *name`, or put the key in quotes",
            ));
        };
        entries.extend(source);
    }
    Ok(entries)
}

fn spend(budget: &mut usize, size: Size, line: u32) -> Result<()> {
    *budget = budget.checked_sub(size.bytes).ok_or_else(|| {
        let message = format!("anchors and aliases expand to more than {} MiB", MAX_ALIAS_BYTES >> 20);
        SyntaxError::new(line, message, "use fewer aliases, or split the file")
    })?;
    Ok(())
}

fn too_deep(line: u32) -> SyntaxError {
    let message = format!("values are nested more than {MAX_NESTING} levels deep");
    SyntaxError::new(line, message, "flatten the structure, or store its inner part as a string")
}

/// An unquoted password that starts with `!` parses as a tag, so only a word with a value after it is named.
fn unsupported_tag(tag: &Tag, has_value: bool, line: u32) -> SyntaxError {
    let is_word = tag.suffix().bytes().all(|byte| byte.is_ascii_alphabetic()) || tag.suffix() == "Base64";
    let message = if has_value && is_word {
        format!("the tag {} is not supported", tag.original())
    } else {
        "a value starts with `!`, which makes it an unsupported tag".to_owned()
    };
    SyntaxError::new(
        line,
        message,
        "write the value without a tag, or put it in quotes if it is meant as text",
    )
}

fn invalid_yaml(error: &ScanError, line: u32) -> SyntaxError {
    match error.kind() {
        ErrorKind::RecursionLimitExceeded => too_deep(line),
        // The parser's own message quotes the character.
        ErrorKind::UnexpectedCharacter { .. } => {
            SyntaxError::new(line, "invalid YAML: a character that is not allowed here", QUOTE_IT)
        }
        ErrorKind::UnknownAnchor => SyntaxError::new(
            line,
            "an alias has no anchor before it in its document",
            "define the anchor first, or put the value in quotes if its `*` is meant as text",
        ),
        kind => SyntaxError::new(
            line,
            format!("invalid YAML: {kind}"),
            "check quotes, brackets and indentation (no tabs or no-break spaces) here and on the line before",
        ),
    }
}
