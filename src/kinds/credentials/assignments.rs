//! Values that stand under a credential's name inside text: YAML, JSON, TOML, ini, XML, shell and queries.

use super::bytes::{
    Span, byte_at, byte_before, ends_with_ignoring_case, is_blank, is_in_name, is_quote, run_end, run_start,
};
use super::literals::{credential_in, names_a_setting, scheme_length};
use super::names::{Meaning, meaning_of, meaning_of_flag};
use super::values;

/// A word that is no credential may hold one, as in `token=$A?token=b`. The limit keeps the time linear.
const MOST_NESTED_WORDS: usize = 4;

/// Remembers how far it has read in vain, so that it does not read the same text again and again.
#[derive(Default)]
pub struct Assignments {
    word_end: usize,
    nested_words: usize,
    block_end: usize,
}

impl Assignments {
    /// The credential after the `:` or `=` at `at`.
    pub fn at_separator(&mut self, text: &[u8], at: usize) -> Option<Span> {
        let key_end = run_start(text, at, is_blank);
        let name_end = run_start(text, key_end, |byte| is_quote(byte) || matches!(byte, b'\\' | b']'));
        let meaning = meaning_of_key(text, name_end)?;
        let is_key_quoted = name_end < key_end;
        let is_colon = text[at] == b':';
        let separator_end = match (is_colon, byte_at(text, at + 1)) {
            (false, b'=' | b'~') => return None,
            (false, b'>') | (true, b'=') if key_end < at => at + 2,
            _ => at + 1,
        };
        let start = run_end(text, separator_end, is_blank);
        let is_spaced = start > separator_end;
        let name_start = run_start(text, name_end, is_in_name);
        let before_name = byte_before(text, name_start);
        // `PASSWORD= command` sets nothing, `/etc/passwd: denied` names a file, and `$TOKEN = x` compares.
        if (!is_colon && is_spaced && key_end == at)
            || (before_name == b'$' && !values::opens_quote(text, start))
            || text[..name_end].ends_with(b"/passwd")
        {
            return None;
        }
        if values::opens_quote(text, start) {
            // In `"password=" + x`, the quote closes a string.
            let closes = !is_key_quoted && before_name == text[start];
            return if closes { None } else { in_quotes(text, start, meaning) };
        }
        // `a:b` is no assignment, and `a['password'] = b` assigns a variable.
        if (is_colon && !is_spaced && !is_key_quoted) || text[name_end..key_end].ends_with(b"]") {
            return None;
        }
        let key_start = if is_key_quoted { run_start(text, name_start, is_quote) } else { name_start };
        let indent = indent_of(text, key_start);
        if let Some(indent) = indent
            && start >= self.block_end
            && let Some(block) = values::block(text, start, indent)
        {
            self.block_end = block.end;
            return credential_in(text, block, meaning);
        }
        let span = match indent {
            Some(_) if is_spaced => values::rest_of_line(text, start),
            _ => self.word(text, start)?,
        };
        let value = &text[span.clone()];
        // "Cannot get token: timeout" is a sentence, unless what comes before shows a structure.
        let is_structured = indent.is_some() || follows_structure(text, key_start);
        let is_setting = || {
            indent.is_some_and(|_| {
                !text[run_start(text, key_start, |byte| byte != b'\n')..key_start].contains(&b'#')
            })
        };
        let is_prose = is_colon
            && meaning != Meaning::Authorization
            && if is_structured {
                is_sentence(value) && (!is_setting() || is_field_error(value))
            } else {
                is_plain_word(value)
            };
        if is_prose || is_code(value, is_spaced) || (is_colon && is_yaml_syntax(value)) {
            return None;
        }
        credential_in(text, span, meaning)
    }

    /// The credential after the flag whose `--` is at `at`, in a command or in a list of arguments.
    pub fn at_flag(&mut self, text: &[u8], at: usize) -> Option<Span> {
        if is_in_name(byte_before(text, at)) {
            return None;
        }
        let flag_end = run_end(text, at, is_in_name);
        let meaning = meaning_of_flag(&text[at..flag_end])?;
        let closed = run_end(text, flag_end, |byte| is_quote(byte) || byte == b'\\');
        let next = run_end(text, closed, |byte| byte.is_ascii_whitespace());
        let start = match byte_at(text, next) {
            b',' if closed > flag_end => run_end(text, next + 1, |byte| byte.is_ascii_whitespace()),
            b'-' if byte_at(text, next + 1) == b' ' && indent_of(text, next).is_some() => next + 2,
            _ if closed == flag_end && next > closed && next == run_end(text, closed, is_blank) => next,
            _ => return None,
        };
        // A command may go on in the next line.
        let start = match text[start..].starts_with(b"\\\n") {
            true => run_end(text, start + 2, is_blank),
            false => start,
        };
        let span = match values::opens_quote(text, start) {
            true => in_quotes(text, start, meaning)?,
            false => credential_in(text, self.word(text, start)?, meaning)?,
        };
        let value = &text[span.clone()];
        let is_prose = ["is", "or", "and", "to", "flag", "option", "must", "requires", "cannot"]
            .iter()
            .any(|word| word.as_bytes() == value);
        (!b"->|".contains(&value[0]) && !is_prose).then_some(span)
    }

    /// The word at `start`, or two if the first is an HTTP scheme.
    fn word(&mut self, text: &[u8], start: usize) -> Option<Span> {
        self.nested_words = if start < self.word_end { self.nested_words + 1 } else { 0 };
        if self.nested_words > MOST_NESTED_WORDS {
            return None;
        }
        let end = values::word(text, start + scheme_length(&text[start..]).unwrap_or(0)).end;
        if self.nested_words == 0 {
            self.word_end = end;
        }
        Some(start..end)
    }
}

/// The credential in the XML element whose opening tag ends at `at`.
pub fn element(text: &[u8], at: usize) -> Option<Span> {
    let meaning = meaning_of_key(text, at)?;
    let name = run_start(text, at, is_in_name)..at;
    if byte_before(text, name.start) != b'<' {
        return None;
    }
    let end = run_end(text, at + 1, |byte| byte != b'<');
    let is_closed = text[end..].strip_prefix(b"</")?.starts_with(&text[name]);
    is_closed.then(|| credential_in(text, at + 1..end, meaning))?
}

/// The password on a line of two words that starts at `line`, as Redis, Fluent Bit and netrc have them.
pub fn directive(text: &[u8], line: usize) -> Option<Span> {
    let name_start = run_end(text, line, is_blank);
    let name_end = run_end(text, name_start, is_in_name);
    let start = run_end(text, name_end, is_blank);
    if start == name_end || meaning_of(&text[name_start..name_end]) != Some(Meaning::Password) {
        return None;
    }
    if values::opens_quote(text, start) {
        return in_quotes(text, start, Meaning::Password);
    }
    let span = values::rest_of_line(text, start);
    let value = &text[span.clone()];
    let is_command = text[name_start] == b'-' || &text[name_start..name_end] == b"passwd";
    if is_command || value.iter().any(|byte| is_blank(*byte)) || b"=:-".contains(value.first()?) {
        return None;
    }
    credential_in(text, span, Meaning::Password)
}

pub fn in_quotes(text: &[u8], at: usize, meaning: Meaning) -> Option<Span> {
    let span = values::quoted(text, at)?;
    // Then the first quote closed a string, and this is the code between two.
    if b" ,;)".contains(&text[span.start]) {
        return None;
    }
    credential_in(text, span, meaning)
}

/// The meaning of the key that ends at `end`. That of `value` is given by the `name` just before it.
fn meaning_of_key(text: &[u8], end: usize) -> Option<Meaning> {
    if !ends_with_ignoring_case(&text[..end], "value") {
        return meaning_of(&text[..end]);
    }
    let is_between = |byte: u8| byte.is_ascii_whitespace() || is_quote(byte) || b"\\,<>:=".contains(&byte);
    let mut name_end = run_start(text, run_start(text, end, is_in_name), is_between);
    for noise in ["</name", "\\n"] {
        if text[..name_end].ends_with(noise.as_bytes()) {
            name_end = run_start(text, name_end - noise.len(), is_between);
        }
    }
    let meaning = meaning_of(&text[..name_end])?;
    let label = &text[..run_start(text, run_start(text, name_end, is_in_name), is_between)];
    (ends_with_ignoring_case(label, "name") || ends_with_ignoring_case(label, "key")).then_some(meaning)
}

/// The column of `at`, if only indentation, a list's dashes and comment signs come before it on its line.
fn indent_of(text: &[u8], at: usize) -> Option<usize> {
    let start = run_start(text, at, |byte| is_blank(byte) || matches!(byte, b'-' | b'#'));
    (byte_before(text, start) == b'\n').then_some(at - start)
}

/// Whether a key at `at` is in a flow mapping, begins a quoted string, or follows an escaped line break.
fn follows_structure(text: &[u8], at: usize) -> bool {
    let before = &text[..run_start(text, at, |byte| is_blank(byte) || byte == b'-')];
    matches!(before, [.., b'{' | b',' | b'"' | b'\'' | b'\\'] | [.., b'\\', b'n'])
}

fn is_plain_word(value: &[u8]) -> bool {
    value.iter().all(|byte| byte.is_ascii_alphabetic() || *byte == b'.') || value.len() < 6
}

/// How the API server starts to say what is wrong with a field.
fn is_field_error(value: &[u8]) -> bool {
    let kinds =
        ["Required", "Invalid", "Unsupported", "Duplicate", "Forbidden", "Not found", "Too ", "Internal"];
    kinds.iter().any(|kind| value.starts_with(kind.as_bytes()))
}

fn is_sentence(value: &[u8]) -> bool {
    let first = &value[..run_end(value, 0, |byte| byte.is_ascii_alphabetic())];
    first.first().is_some_and(u8::is_ascii_uppercase)
        && matches!(value[first.len()..], [b' ', ..] | [b':', b' ', ..])
        && scheme_length(value).is_none()
}

/// A call, a subscript or a member, which computes the credential.
fn is_code(value: &[u8], is_spaced: bool) -> bool {
    let (name, rest) = value.split_at(run_end(value, 0, |byte| is_in_name(byte) && byte != b'-'));
    match rest {
        [b'(' | b'['] | [b'(' | b'[', b'"' | b'\'', ..] | [b'(', .., b')'] | [b'[', .., b']'] => true,
        [b'(' | b'[', ..] => is_spaced && name.contains(&b'.'),
        [] => is_spaced && names_a_setting(name),
        _ => false,
    }
}

/// A tag, an anchor, an alias, or the start of a collection or a block.
fn is_yaml_syntax(value: &[u8]) -> bool {
    value.first().is_some_and(|first| b"!&*{[|>".contains(first))
}
