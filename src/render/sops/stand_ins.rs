//! An encrypted file with a made-up value in the place of each real one. It has the same type and length, which the
//! ciphertext gives away.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::Value;
use wherefore_manifest::yaml;
use wherefore_model::{FieldPath, Result};

use super::{CIPHERTEXT, Encrypted, Format, documents};
use crate::Plaintext;
use crate::tree::Content;

/// Without these a wholly encrypted manifest is no object. They are in the clear in every name and listing.
const IDENTITY: [&str; 4] = ["apiVersion", "kind", "metadata.name", "metadata.namespace"];

pub fn replace(file: &Encrypted, which: Plaintext, decrypt: impl Fn() -> Result<Content>) -> Result<String> {
    let plain = |value: Value| value.as_str().map_or_else(|| value.to_string(), Into::into);
    if matches!(file.format, Format::Dotenv | Format::Ini) {
        let own = file.text.lines().take_while(|line| *line != "[sops]");
        let own = own.filter(|line| !line.starts_with("sops_") && !line.starts_with(['#', ';']));
        let line = |line: &str| match line.find(CIPHERTEXT).map(|at| line.split_at(at)) {
            Some((key, value)) => format!("{key}{}\n", stand_in(value, which).map(plain).unwrap_or_default()),
            None => format!("{line}\n"),
        };
        return Ok(own.map(line).collect());
    }
    let mut all = documents(&file.text)?;
    for (at, document) in all.iter_mut().enumerate() {
        document.as_object_mut().map(|members| members.remove("sops"));
        let mut identity = Vec::from_iter(IDENTITY.map(FieldPath::literal));
        let is_manifest = identity[..3].iter().all(|path| path.get(document).is_some());
        identity
            .extend(document.get("data").or(document.get("stringData")).map(|_| FieldPath::literal("type")));
        identity.retain(|path| {
            is_manifest
                && path.get(document).and_then(Value::as_str).is_some_and(|it| it.starts_with(CIPHERTEXT))
        });
        replace_below(document, which);
        if !identity.is_empty() {
            let real =
                documents(&String::from_utf8_lossy(&decrypt()?))?.into_iter().nth(at).unwrap_or_default();
            identity.iter().for_each(|path| {
                path.edit(document, &mut |value| *value = path.get(&real).cloned().unwrap_or_default())
            });
        }
    }
    Ok(match file.format {
        Format::Binary => all.iter().map(|document| plain(document["data"].clone())).collect(),
        Format::Json => all.iter().map(Value::to_string).collect(),
        _ => Vec::from_iter(all.iter().map(yaml::to_string)).join("---\n"),
    })
}

fn replace_below(value: &mut Value, which: Plaintext) {
    match value {
        Value::Object(members) => members.values_mut().for_each(|member| replace_below(member, which)),
        Value::Array(items) => {
            items.retain(|item| {
                !item.as_str().is_some_and(|it| it.starts_with(CIPHERTEXT) && it.ends_with("type:comment]"))
            });
            items.iter_mut().for_each(|item| replace_below(item, which));
        }
        Value::String(text) => stand_in(text, which).into_iter().for_each(|made_up| *value = made_up),
        _ => {}
    }
}

fn stand_in(text: &str, which: Plaintext) -> Option<Value> {
    let (data, rest) = text.strip_prefix(CIPHERTEXT)?.split_once(',')?;
    let length = BASE64_STANDARD.decode(data).ok()?.len();
    // They are words, and base64 of words too.
    let (letters, number) = if which == Plaintext::StandIn { ("Y2Nj", 61_237) } else { ("ZGRk", 61_238) };
    Some(match rest.rsplit_once("type:")?.1.trim_end().trim_end_matches(']') {
        "bool" => (length == "true".len()).into(),
        "int" | "float" => number.into(),
        _ => String::from_iter(letters.chars().cycle().take(length)).into(),
    })
}
