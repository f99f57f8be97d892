//! Removes secret values from a server's error text.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::Value;
use wherefore_kinds::credentials::replace_encoded;

pub(super) const REPLACEMENT: &str = "<secret>";

/// The ways in which these values may be quoted: as they are, escaped, line by line, and in or out of base64.
pub fn spellings(secrets: &[Value]) -> Vec<String> {
    let mut found = Vec::new();
    for secret in secrets {
        collect(secret, &mut found);
    }
    found.retain(|spelling| !spelling.is_empty());
    found.sort_by(|a, b| b.len().cmp(&a.len()).then(a.cmp(b)));
    found.dedup();
    found
}

fn collect(secret: &Value, found: &mut Vec<String>) {
    match secret {
        Value::Object(members) => members.values().for_each(|member| collect(member, found)),
        Value::Array(items) => items.iter().for_each(|item| collect(item, found)),
        Value::String(text) => {
            found.extend(whole_spellings(text));
            for text in plain_texts(text) {
                found.extend(text.lines().map(|line| line.trim().to_owned()));
            }
        }
        Value::Number(number) => found.push(number.to_string()),
        Value::Bool(_) | Value::Null => {}
    }
}

/// The text, after what it says if it is base64.
pub(super) fn plain_texts(text: &str) -> impl Iterator<Item = String> {
    let decoded = BASE64_STANDARD.decode(text).ok().and_then(|bytes| String::from_utf8(bytes).ok());
    decoded.into_iter().chain([text.to_owned()])
}

/// In base64, and escaped as in JSON.
pub(super) fn whole_spellings(text: &str) -> Vec<String> {
    let mut found = vec![BASE64_STANDARD.encode(text)];
    for text in plain_texts(text) {
        let json = Value::from(text).to_string();
        let escaped = &json[1..json.len() - 1];
        let escaped_by_go = escaped.replace('<', "\\u003c").replace('>', "\\u003e").replace('&', "\\u0026");
        found.extend([escaped.into(), escaped_by_go]);
    }
    found.dedup();
    found
}

/// `message` is about a resource that has secrets. It may also quote live values that we have never seen.
pub fn scrub(message: &str, secrets: &[Value]) -> String {
    // Further lines are a diff against the live object.
    let known = spellings(secrets);
    let mut message = without_encoded(&elide_values(message.lines().next().unwrap_or_default()), &known);
    for spelling in known {
        message = replace_word(&message, &spelling);
    }
    message
}

/// Removes the resource's own credentials, and whatever else looks like one.
pub fn scrub_credentials(message: &str, credentials: &[Value]) -> String {
    let known = spellings(credentials);
    let message = without_encoded(message, &known);
    super::without_credentials(
        known.iter().fold(message, |message, spelling| replace_word(&message, spelling)),
    )
}

/// User data is quoted in base64, where a secret's spelling depends on what comes before it.
fn without_encoded(message: &str, spellings: &[String]) -> String {
    let telltales = Vec::from_iter(spellings.iter().filter(|spelling| spelling.len() >= 4).cloned());
    replace_encoded(message, &telltales, &mut |_| REPLACEMENT.into()).unwrap_or_else(|| message.into())
}

/// A refusal may echo a whole pod template, with inline passwords that nobody has marked as sensitive.
pub fn elide_echoes(message: &str) -> String {
    const LONGEST_ECHO: usize = 200;
    let (mut kept, mut rest) = (String::new(), message);
    while let Some((before, quoted)) = rest.split_once(" value: ") {
        kept.extend([before, " value: "]);
        let mut values = serde_json::Deserializer::from_str(quoted).into_iter::<Value>();
        let is_structure = matches!(values.next(), Some(Ok(Value::Object(_) | Value::Array(_))));
        rest = quoted;
        if is_structure && values.byte_offset() > LONGEST_ECHO {
            kept.push('…');
            rest = &quoted[values.byte_offset()..];
        }
    }
    kept + rest
}

/// Drops what follows `Invalid value:` and its like, up to the explanation after the last colon.
fn elide_values(message: &str) -> String {
    let Some((before, quoted)) = message.split_once(" value: ") else { return message.into() };
    match quoted.rsplit_once(": ").filter(|(_, explanation)| !explanation.contains(['"', '}', ']'])) {
        Some((_, explanation)) => format!("{before} value: {REPLACEMENT}: {explanation}"),
        None => format!("{before} value: {REPLACEMENT}"),
    }
}

/// A very short secret is replaced only where it stands alone, or no sentence would survive.
fn replace_word(message: &str, secret: &str) -> String {
    if secret.len() >= 4 {
        return message.replace(secret, REPLACEMENT);
    }
    let (mut scrubbed, mut copied) = (String::new(), 0);
    for (at, _) in message.match_indices(secret) {
        let end = at + secret.len();
        if !message[..at].ends_with(char::is_alphanumeric)
            && !message[end..].starts_with(char::is_alphanumeric)
        {
            scrubbed += &message[copied..at];
            scrubbed += REPLACEMENT;
            copied = end;
        }
    }
    scrubbed + &message[copied..]
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn known_values_go_in_every_spelling() {
        let secrets = [json!(BASE64_STANDARD.encode("a<b\"c-pass")), json!(42)];
        let message = format!(r#"denied: a<b"c-pass, a\u003cb\"c-pass, {}, 42 of 422"#, secrets[0]);
        assert_eq!(scrub(&message, &secrets), r#"denied: <secret>, <secret>, "<secret>", <secret> of 422"#);
    }

    #[test]
    fn base64_goes_whole_if_it_holds_a_credential_even_when_cut_short() {
        let quoted = |text: &str| format!("bad user data {}... at 3", &BASE64_STANDARD.encode(text)[..30]);
        let known = [json!("hunter2")];
        for text in ["mysql -phunter2 --host db-1", "export PASSWORD=other; date"] {
            assert_eq!(scrub_credentials(&quoted(text), &known), "bad user data <secret>... at 3");
        }
        let harmless = quoted("yum install -y nginx httpd");
        assert_eq!(scrub_credentials(&harmless, &known), harmless);
    }

    #[test]
    fn unknown_values_go_with_the_quotation_and_the_diff() {
        let message = "spec.template: Invalid value: {\"env\": \"old\"}: field is immutable\n- old\n+ new";
        assert_eq!(scrub(message, &[]), "spec.template: Invalid value: <secret>: field is immutable");
    }
}
