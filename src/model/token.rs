//! A token is the text that stands for a secret value in a recorded document.

use std::ops::Range;

use serde_json::Value;

/// Begins the token of a value that is secret by its place. It stands for the whole value.
pub const TOKEN_PREFIX: &str = "<secret:";
/// Begins the token of a credential that nobody marked. It may stand inside a text.
pub const CREDENTIAL_PREFIX: &str = "<credential:";
const DIGITS: usize = 32;

pub fn is_token(value: &Value) -> bool {
    value.as_str().is_some_and(|text| text.starts_with(TOKEN_PREFIX))
}

/// Where the text has tokens of credentials.
pub fn credential_tokens(text: &str) -> impl Iterator<Item = Range<usize>> {
    token_ranges(text, CREDENTIAL_PREFIX)
}

/// Where the text has tokens that begin with `prefix`.
pub fn token_ranges(text: &str, prefix: &'static str) -> impl Iterator<Item = Range<usize>> {
    text.match_indices(prefix).filter_map(move |(start, _)| {
        let end = start + prefix.len() + DIGITS + 1;
        let digits = text.get(start + prefix.len()..end)?.strip_suffix('>')?;
        digits.bytes().all(|byte| byte.is_ascii_hexdigit()).then_some(start..end)
    })
}
