//! One pass over a text, which stops only at the bytes where a credential can be told.

use super::assignments::{self, Assignments};
use super::bytes::{Span, byte_at, run_end};
use super::secret_manifests::SecretManifests;
use super::{powershell, shapes, urls};

const IS_STOP: [bool; 256] = {
    let stops = b":=>@$_-.\nBJL";
    let mut table = [false; 256];
    let mut at = 0;
    while at < stops.len() {
        table[stops[at] as usize] = true;
        at += 1;
    }
    table
};

/// Where the credentials are. The spans may overlap, and are in no order.
pub fn scan(text: &[u8]) -> Vec<Span> {
    let mut found = Vec::new();
    let mut assignments = Assignments::default();
    let mut manifests = SecretManifests::default();
    let mut from = 0;
    if text.starts_with(b"requirepass ") {
        found.extend(assignments::directive(text, 0));
    }
    loop {
        let at = next_stop(text, from);
        let Some(stop) = text.get(at) else { return found };
        let credential = match (stop, byte_at(text, at + 1)) {
            (b':', b'/') => urls::credential(text, at),
            (b':', _) => {
                manifests.add_values(text, at, &mut found);
                assignments.at_separator(text, at)
            }
            (b'=', _) => assignments.at_separator(text, at),
            (b'>', _) => assignments::element(text, at),
            (b'\n', _) => assignments::directive(text, at + 1),
            (b'-', b'-') => shapes::private_key(text, at).or_else(|| assignments.at_flag(text, at)),
            (b'-', b'A'..=b'Z') => powershell::argument(text, at).or_else(|| shapes::issued_token(text, at)),
            (b'-' | b'_', _) => shapes::issued_token(text, at),
            (b'.', _) => shapes::bootstrap_token(text, at),
            (b'@', _) => urls::data_source_password(text, at),
            (b'$', _) => shapes::crypt_hash(text, at),
            (b'B', b'e') => shapes::bearer_token(text, at),
            (b'J', _) => shapes::encoded_json(text, at),
            (b'L', b'S') => shapes::encoded_private_key(text, at),
            _ => None,
        };
        from = credential.as_ref().map_or(0, |span| span.end).max(at + 1);
        found.extend(credential);
    }
}

/// Eight bytes at a time, without a branch for each.
fn next_stop(text: &[u8], mut at: usize) -> usize {
    let is_stop = |byte: u8| IS_STOP[usize::from(byte)];
    while let Some(chunk) = text[at..].first_chunk::<8>() {
        let stops = u64::from_le_bytes(chunk.map(|byte| u8::from(is_stop(byte))));
        if stops != 0 {
            return at + stops.trailing_zeros() as usize / 8;
        }
        at += 8;
    }
    run_end(text, at, |byte| !is_stop(byte))
}
