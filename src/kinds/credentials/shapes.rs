//! Credentials that can be told by their shape alone. Each function is given the byte where the scan stopped.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::bytes::{Span, byte_at, byte_before, contains, is_base64, is_base64_url, is_in_name, run_end};
use super::literals::looks_generated;

/// The fewest characters that follow an issuer's prefix.
const SHORTEST_ISSUED: usize = 16;
const DASHES: &[u8] = b"-----";

/// A token of GitHub, GitLab, Slack or Stripe. `at` is the last byte of its prefix.
pub fn issued_token(text: &[u8], at: usize) -> Option<Span> {
    let prefix_length = match text[..=at] {
        [.., b'g', b'h', b'p' | b'o' | b'u' | b's' | b'r', b'_'] => 4,
        [.., b'x', b'o', b'x', b'a' | b'b' | b'e' | b'p' | b'r' | b's', b'-'] => 5,
        [.., b'x', b'a', b'p', b'p', b'-'] | [.., b'g', b'l', b'r' | b'd', b't', b'-'] => 5,
        [.., b'g', b'l', b'p', b'a' | b't', b't', b'-'] => 6,
        [.., b'w', b'h', b's', b'e', b'c', b'_'] => 6,
        [.., b's' | b'r', b'k', b'_', b'l', b'i', b'v', b'e', b'_'] => 8,
        [.., b's' | b'r', b'k', b'_', b't', b'e', b's', b't', b'_'] => 8,
        [.., b't', b'_'] if text[..at].ends_with(b"github_pat") => 11,
        _ => return None,
    };
    let start = word_start(text, at + 1 - prefix_length)?;
    let rest = &text[at + 1..run_end(text, at + 1, is_base64_url)];
    // Lower-case words with dashes are a name that happens to begin alike.
    let is_random = rest.iter().any(u8::is_ascii_uppercase) || looks_generated(rest);
    (rest.len() >= SHORTEST_ISSUED && is_random).then_some(start..at + 1 + rest.len())
}

/// A bootstrap token of kubeadm: an id of 6 characters, the dot at `at`, and a secret of 16.
pub fn bootstrap_token(text: &[u8], at: usize) -> Option<Span> {
    let (start, end) = (word_start(text, at.checked_sub(6)?)?, at + 17);
    let (id, secret) = (&text[start..at], text.get(at + 1..end)?);
    // A host's or a file's name may have two such parts among others.
    let stands_alone = byte_before(text, start) != b'.'
        && !is_base64_url(byte_at(text, end + usize::from(byte_at(text, end) == b'.')));
    let fits = |byte: &u8| byte.is_ascii_lowercase() || byte.is_ascii_digit();
    (stands_alone && id.iter().chain(secret).all(fits) && looks_generated(secret)).then_some(start..end)
}

/// What follows `Bearer`, with or without the header's name before it.
pub fn bearer_token(text: &[u8], at: usize) -> Option<Span> {
    let rest = text[at..].strip_prefix(b"Bearer ")?;
    let token = &rest[..run_end(rest, 0, |byte| is_base64(byte) || is_in_name(byte) || byte == b'~')];
    let start = text.len() - rest.len();
    looks_generated(token).then_some(start..start + token.len())
}

/// A JWT, or a Docker configuration in base64. Both begin with `eyJ`, which is `{"`, and `at` is the `J`.
pub fn encoded_json(text: &[u8], at: usize) -> Option<Span> {
    let start = word_start(text, text[..at].strip_suffix(b"ey")?.len())?;
    if text[start..].starts_with(b"eyJhdXRocyI6") {
        return Some(start..run_end(text, start, is_base64));
    }
    let mut end = run_end(text, start, is_base64_url);
    if !text[end..].starts_with(b".eyJ") {
        return None;
    }
    end = run_end(text, end + 1, is_base64_url);
    (byte_at(text, end) == b'.').then(|| start..run_end(text, end + 1, is_base64_url))
}

/// A hash in the format of crypt(3), such as `$6$salt$digest`.
pub fn crypt_hash(text: &[u8], at: usize) -> Option<Span> {
    const METHODS: [&str; 13] =
        ["1", "2a", "2b", "2x", "2y", "5", "6", "7", "y", "gy", "apr1", "argon2i", "argon2id"];
    /// More than any method needs. It keeps the time linear.
    const LONGEST: usize = 256;
    let method = &text[at + 1..run_end(text, at + 1, |byte| byte.is_ascii_alphanumeric())];
    if byte_at(text, at + 1 + method.len()) != b'$' || !METHODS.iter().any(|known| known.as_bytes() == method)
    {
        return None;
    }
    let is_in_digest = |byte| is_base64(byte) || byte == b'.';
    let text = &text[..text.len().min(at + LONGEST)];
    let mut end = at + 1 + method.len();
    // The method is followed by a version, parameters and a salt, or by some of them.
    for field in 0..4 {
        let start = end + 1;
        end = run_end(text, start, |byte| is_in_digest(byte) || byte == b',');
        if byte_at(text, end) != b'$' || (field > 0 && end - start > 50) {
            let end = run_end(text, start, is_in_digest);
            return (field > 0 && end - start >= 22).then_some(at..end);
        }
    }
    None
}

/// The body of a PEM block that holds a private key. Its line breaks may be escaped.
pub fn private_key(text: &[u8], at: usize) -> Option<Span> {
    let label = text[at..].strip_prefix(b"-----BEGIN ")?;
    let (label, rest) =
        label.split_at(run_end(label, 0, |byte| byte.is_ascii_alphanumeric() || byte == b' '));
    if !contains(label, b"PRIVATE KEY") {
        return None;
    }
    let start = after_line_breaks(text, text.len() - rest.strip_prefix(DASHES)?.len());
    let is_in_body = |byte: u8| is_base64(byte) || byte.is_ascii_whitespace() || b"\\:,.-".contains(&byte);
    let limit = (start..text.len()).find(|at| !is_in_body(text[*at]) || text[*at..].starts_with(DASHES));
    let limit = limit.unwrap_or(text.len());
    let is_closed = text[limit..].starts_with(b"-----END");
    let (mut next, mut end) = (start, start);
    while next < limit {
        let word_end = run_end(&text[..limit], next + 1, |byte| byte != b'\\' && !byte.is_ascii_whitespace());
        // A block that was cut short ends where the lines stop looking like its own.
        if !is_closed && word_end - next < 16 {
            break;
        }
        end = word_end;
        next = after_line_breaks(text, end);
    }
    (end - start >= 8).then_some(start..end)
}

/// A PEM private key that was encoded in base64 once more, as in a kubeconfig.
pub fn encoded_private_key(text: &[u8], at: usize) -> Option<Span> {
    let head = text[at..].first_chunk::<48>().filter(|head| head.starts_with(b"LS0tLS1CRUdJTi"))?;
    let mut first_line = [0; 36];
    BASE64_STANDARD.decode_slice(head, &mut first_line).ok()?;
    contains(&first_line, b"PRIVATE KEY").then(|| at..run_end(text, at, is_base64))
}

fn after_line_breaks(text: &[u8], mut at: usize) -> usize {
    loop {
        at = run_end(text, at, |byte| byte.is_ascii_whitespace());
        let letter = run_end(text, at, |byte| byte == b'\\');
        if letter == at || !matches!(byte_at(text, letter), b'n' | b'r') {
            return at;
        }
        at = letter + 1;
    }
}

/// `at`, if a word can start there. The `n` of an escaped line break is no part of a word.
fn word_start(text: &[u8], at: usize) -> Option<usize> {
    (!is_base64_url(byte_before(text, at)) || text[..at].ends_with(b"\\n") || text[..at].ends_with(b":-"))
        .then_some(at)
}
