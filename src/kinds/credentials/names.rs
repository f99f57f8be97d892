//! What a key, a variable or a flag says of the value under it.

use super::bytes::{byte_before, is_in_name, run_start, starts_with_ignoring_case};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Meaning {
    /// Chosen by a person, so it may be any words.
    Password,
    /// A token or a key, which is one word.
    Key,
    /// As often the name of a Secret, or of a key in one, as a credential.
    KeyOrReference,
    /// The HTTP header: a scheme, then the credential.
    Authorization,
    /// Docker's `auth`: a user and a password in base64.
    EncodedLogin,
    /// A value of a Secret, whatever its key.
    SecretData,
}

use Meaning::{Authorization, EncodedLogin, Key, KeyOrReference, Password};

/// The first that fits counts. Case and separators are ignored, and a leading space asks for a whole word.
const ENDINGS: &[(&str, Option<Meaning>)] = &[
    (" nopasswd", None),
    ("password", Some(Password)),
    ("passwd", Some(Password)),
    ("passphrase", Some(Password)),
    ("passwordhash", Some(Password)),
    ("pwd", Some(Password)),
    (" pw", Some(Password)),
    ("bindpw", Some(Password)),
    ("rootpw", Some(Password)),
    // nginx's directives name an upstream.
    ("proxypass", None),
    ("cgipass", None),
    ("uwsgipass", None),
    ("grpcpass", None),
    (" pass", Some(Password)),
    ("dbpass", Some(Password)),
    ("keypass", Some(Password)),
    ("requirepass", Some(Password)),
    ("storepass", Some(Password)),
    ("masterauth", Some(Password)),
    ("redisauth", Some(Password)),
    // These mark a request, a page or an etcd cluster, and open nothing.
    ("continuationtoken", None),
    ("continuetoken", None),
    ("idempotencytoken", None),
    ("initialclustertoken", None),
    ("lifecycleactiontoken", None),
    ("nexttoken", None),
    ("pagetoken", None),
    ("requesttoken", None),
    ("token", Some(Key)),
    ("accountkey", Some(Key)),
    ("apikey", Some(Key)),
    ("appkey", Some(Key)),
    ("applicationkey", Some(Key)),
    ("authkey", Some(Key)),
    ("clientkeydata", Some(Key)),
    ("encryptionkey", Some(Key)),
    ("fernetkey", Some(Key)),
    ("licensekey", Some(Key)),
    ("masterkey", Some(Key)),
    ("privatekey", Some(Key)),
    ("secretaccesskey", Some(Key)),
    ("secretkey", Some(Key)),
    ("secretkeybase", Some(Key)),
    ("sharedaccesskey", Some(Key)),
    ("sharedkey", Some(Key)),
    ("signingkey", Some(Key)),
    (" psk", Some(Key)),
    ("apisecret", Some(Key)),
    ("appsecret", Some(Key)),
    ("clientsecret", Some(Key)),
    ("consumersecret", Some(Key)),
    ("cookiesecret", Some(Key)),
    ("jwtsecret", Some(Key)),
    ("sessionsecret", Some(Key)),
    ("sharedsecret", Some(Key)),
    ("smtpauthsecret", Some(Key)),
    ("secret", Some(KeyOrReference)),
    ("accesskey", Some(KeyOrReference)),
    ("certificatekey", Some(KeyOrReference)),
    ("credentials", Some(KeyOrReference)),
    ("routingkey", Some(KeyOrReference)),
    ("servicekey", Some(KeyOrReference)),
    ("authorization", Some(Authorization)),
    (" auth", Some(EncodedLogin)),
];

/// For the last letter of a name and the two before it: a bit for each of `ENDINGS` that has that letter there.
static ROWS_BY_LETTER: [[u64; 32]; 3] = {
    let mut rows = [[0; 32]; 3];
    let mut step = 0;
    while step < ENDINGS.len() * 3 * 32 {
        let (row, place, letter) = (step / (3 * 32), step / 32 % 3, step % 32);
        let ending = ENDINGS[row].0.as_bytes();
        let wanted = ending[ending.len() - 1 - place];
        if wanted == b' ' || wanted as usize % 32 == letter {
            rows[place][letter] |= 1 << row;
        }
        step += 1;
    }
    rows
};

/// The meaning of the name with which `text` ends.
pub fn meaning_of(text: &[u8]) -> Option<Meaning> {
    // `PASSWORD_2` is a password too.
    let text = &text[..run_start(text, text.len(), |byte| byte.is_ascii_digit() || byte == b'_')];
    let rows_at = |place: usize| {
        ROWS_BY_LETTER[place][usize::from(byte_before(text, text.len().wrapping_sub(place)) % 32)]
    };
    // Nearly every name stops here.
    let rows = rows_at(0) & rows_at(1) & rows_at(2);
    if rows == 0 { None } else { meaning_among(rows, text) }
}

#[cold]
fn meaning_among(rows: u64, text: &[u8]) -> Option<Meaning> {
    let (before_name, name) = text.split_at(run_start(text, text.len(), is_in_name));
    let fits = |row: &usize| rows & (1 << row) != 0 && has_ending(name, ENDINGS[*row].0);
    let meaning = ENDINGS[(0..ENDINGS.len()).find(fits)?].1?;
    let last_part = &name[run_start(name, name.len(), |byte| byte != b'.')..];
    let last_part = last_part.strip_prefix(b"--").unwrap_or(last_part);
    if ["existing", "automount"].iter().any(|prefix| starts_with_ignoring_case(last_part, prefix)) {
        return None;
    }
    // Charts annotate a pod with a digest of its Secret, so that it restarts when that changes.
    if before_name.ends_with(b"checksum/") {
        return None;
    }
    // In this spelling, charts and operators mean a key of a Secret.
    let names_a_key = name.ends_with(b"secretKey") || name.ends_with(b"SecretKey");
    Some(if names_a_key { KeyOrReference } else { meaning })
}

/// The meaning of an argument such as `--password`, whose value is the next argument.
pub fn meaning_of_flag(argument: &[u8]) -> Option<Meaning> {
    let name = argument.strip_prefix(b"-")?;
    let name = name.strip_prefix(b"-").unwrap_or(name);
    let takes_no_value = ["no-", "ask-", "use-", "with-", "skip-", "show-", "prompt-", "generate-"]
        .iter()
        .any(|prefix| name.starts_with(prefix.as_bytes()));
    if takes_no_value || !name.iter().all(|byte| is_in_name(*byte)) {
        return None;
    }
    meaning_of(name)
}

fn has_ending(name: &[u8], ending: &str) -> bool {
    let mut at = name.len();
    for wanted in ending.bytes().rev() {
        if wanted == b' ' {
            let before = byte_before(name, at);
            return !before.is_ascii_alphabetic()
                || (before.is_ascii_lowercase() && name[at].is_ascii_uppercase());
        }
        at = run_start(name, at, |byte| !byte.is_ascii_alphanumeric());
        if byte_before(name, at).to_ascii_lowercase() != wanted {
            return false;
        }
        at -= 1;
    }
    true
}
