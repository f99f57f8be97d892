//! Finds a value in documents however it is spelled there: plain, escaped, or anywhere inside base64.

use std::ops::Range;

use base64::Engine as _;
use base64::alphabet::STANDARD;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use serde_json::Value;
use wherefore_model::{Document, REDACTED};

/// A Secret holds a kubeconfig, which holds a certificate or a token, each in base64.
const DEEPEST_ENCODING: usize = 3;
/// For a piece that was cut from a longer text.
const LENIENT: GeneralPurpose = GeneralPurpose::new(
    &STANDARD,
    GeneralPurposeConfig::new()
        .with_decode_allow_trailing_bits(true)
        .with_decode_padding_mode(DecodePaddingMode::RequireNone),
);

pub struct ValueSearch {
    /// As it is, and as in JSON.
    spellings: [String; 2],
}

/// Digits of base64 in a row, and where they are in their text.
#[derive(Default)]
struct Base64Run {
    place: Range<usize>,
    digits: Vec<u8>,
}

impl ValueSearch {
    pub fn new(value: &str) -> Self {
        let quoted = Value::from(value).to_string();
        Self { spellings: [value.into(), quoted[1..quoted.len() - 1].into()] }
    }

    pub fn is_in(&self, text: &[u8]) -> bool {
        self.is_within(text, DEEPEST_ENCODING)
    }

    /// `None` if the document does not have the value.
    pub fn erase_from(&self, document: &Document) -> Option<Document> {
        Some(Document::new(&self.erase_in_value(document.value()))).filter(|erased| erased != document)
    }

    /// Base64 that holds the value goes whole, since any of its digits may carry a part.
    pub fn erase_in_text(&self, text: String) -> String {
        let mut text = self.spellings.iter().fold(text, |text, spelling| text.replace(spelling, REDACTED));
        // Base64 may be wrapped. If it is not, the words on the lines around it are no part of it.
        for is_wrapped in [false, true] {
            let holders = self
                .runs(text.as_bytes(), is_wrapped)
                .filter(|run| self.is_encoded_in(run, DEEPEST_ENCODING));
            let (mut erased, mut next) = (String::new(), 0);
            for Base64Run { place, .. } in holders {
                erased.extend([&text[next..place.start], REDACTED]);
                next = place.end + text[place.end..].bytes().take(2).take_while(|byte| *byte == b'=').count();
            }
            if next > 0 {
                text = erased + &text[next..];
            }
        }
        text
    }

    fn erase_in_value(&self, value: Value) -> Value {
        match value {
            Value::Object(members) => members
                .into_iter()
                .map(|(key, member)| (self.erase_in_text(key), self.erase_in_value(member)))
                .collect(),
            Value::Array(items) => items.into_iter().map(|item| self.erase_in_value(item)).collect(),
            Value::String(text) => self.erase_in_text(text).into(),
            Value::Number(number) if self.spellings.contains(&number.to_string()) => REDACTED.into(),
            other => other,
        }
    }

    fn is_within(&self, text: &[u8], encodings: usize) -> bool {
        let readable = String::from_utf8_lossy(text);
        self.spellings.iter().any(|spelling| readable.contains(spelling))
            || (encodings > 0 && self.runs(text, true).any(|run| self.is_encoded_in(&run, encodings)))
    }

    /// Letters before the base64 may have joined the run, so each of the four starts is tried.
    fn is_encoded_in(&self, run: &Base64Run, encodings: usize) -> bool {
        (0..4).any(|start| {
            let digits = &run.digits[start..];
            let whole_bytes = &digits[..digits.len() - usize::from(digits.len() % 4 == 1)];
            LENIENT.decode(whole_bytes).is_ok_and(|decoded| self.is_within(&decoded, encodings - 1))
        })
    }

    /// Those that are long enough to hold the value, in either alphabet.
    fn runs(&self, text: &[u8], is_wrapped: bool) -> impl Iterator<Item = Base64Run> + use<> {
        let shortest = (self.spellings[0].len() * 4 / 3).max(4);
        let (mut runs, mut run, mut at) = (Vec::new(), Base64Run::default(), 0);
        while at <= text.len() {
            let (digit, length) = match &text[at..] {
                [b'\\', b'/', ..] => (Some(b'/'), 2),
                [b'-', ..] => (Some(b'+'), 1),
                [b'_', ..] => (Some(b'/'), 1),
                [digit, ..] if digit.is_ascii_alphanumeric() || b"+/".contains(digit) => (Some(*digit), 1),
                rest if is_wrapped && let length @ 1.. = line_break(rest) => {
                    at += length;
                    continue;
                }
                _ => (None, 1),
            };
            match digit {
                Some(digit) => {
                    run.place = if run.digits.is_empty() { at } else { run.place.start }..at + length;
                    run.digits.push(digit);
                }
                None if run.digits.len() >= shortest => runs.push(std::mem::take(&mut run)),
                None => run.digits.clear(),
            }
            at += length;
        }
        runs.into_iter()
    }
}

/// The length of the line break at the start, plain or escaped, with the next line's indentation.
fn line_break(text: &[u8]) -> usize {
    let length = match text {
        [b'\n' | b'\r', ..] => 1,
        [b'\\', b'n' | b'r', ..] => 2,
        _ => return 0,
    };
    length + text[length..].iter().take_while(|byte| b" \t".contains(byte)).count()
}

#[cfg(test)]
mod tests {
    use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD};

    use super::*;

    const VALUE: &str = "s3cr3t?>~pass";

    fn erased(text: &str) -> String {
        let search = ValueSearch::new(VALUE);
        let erased = search.erase_in_text(text.into());
        assert_eq!(search.is_in(text.as_bytes()), erased != text, "{text}");
        assert!(!search.is_in(erased.as_bytes()), "{erased}");
        erased
    }

    #[test]
    fn a_value_is_found_at_each_alignment_inside_a_longer_text() {
        for user in ["", "u:", "me:", "you:"] {
            for engine in [BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD] {
                let encoded = engine.encode(format!("{user}{VALUE};"));
                assert_eq!(erased(&format!(r#"{{"auth": "{encoded}"}}"#)), r#"{"auth": "<redacted>"}"#);
                assert_eq!(erased(&format!("first\n{encoded}\nlast")), "first\n<redacted>\nlast");
                assert_eq!(erased(&format!("é token{encoded} é")), "é <redacted> é");
            }
        }
    }

    #[test]
    fn a_value_is_found_in_base64_that_is_wrapped_or_nested() {
        let encoded = BASE64_STANDARD.encode(format!("user:{VALUE}"));
        for line_end in ["\n", "\r\n", "\n    ", "\\n"] {
            assert_eq!(
                erased(&format!("key: {}{line_end}{} #", &encoded[..12], &encoded[12..])),
                "key: <redacted> #"
            );
        }
        let nested = BASE64_STANDARD.encode(format!(r#"{{"auth": "{encoded}"}}"#));
        assert_eq!(erased(&format!("config: {nested}")), "config: <redacted>");
    }

    #[test]
    fn other_base64_stays() {
        let text = format!("auth: {}", BASE64_STANDARD.encode("user:another-password"));
        assert_eq!(erased(&text), text);
    }
}
