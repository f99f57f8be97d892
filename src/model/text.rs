//! Text for people. Users' text is kept from acting on a terminal.

use jiff::Timestamp;

/// The one way in which a time is shown. It can be typed back as it is.
pub fn time(time: Timestamp) -> String {
    time.strftime("%FT%TZ").to_string()
}

/// Such as `1 object` or `2 objects`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Escapes control characters, line breaks included, and those that reorder text.
pub fn printable(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for c in text.chars() {
        if acts_on_terminals(c) { safe.extend(c.escape_default()) } else { safe.push(c) }
    }
    safe
}

/// JSON escapes only some of these by itself.
pub fn printable_json(json: &str) -> String {
    let mut safe = String::with_capacity(json.len());
    for c in json.chars() {
        if c != '\n' && acts_on_terminals(c) {
            safe += &format!("\\u{:04x}", u32::from(c))
        } else {
            safe.push(c)
        }
    }
    safe
}

pub fn acts_on_terminals(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// The first few, and how many more there are.
pub fn first_few(items: &[impl AsRef<str>]) -> String {
    const SHOWN: usize = 10;
    let shown = Vec::from_iter(items.iter().take(SHOWN).map(AsRef::as_ref)).join(", ");
    match items.len().saturating_sub(SHOWN) {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_stay_readable_and_json_stays_equal() {
        let hostile = "é\u{1b}[2J\u{9b}\n\u{202e}";
        assert_eq!(printable(hostile), r"é\u{1b}[2J\u{9b}\n\u{202e}");
        let json = printable_json(&serde_json::json!(hostile).to_string());
        assert!(!json.contains(acts_on_terminals));
        assert_eq!(serde_json::from_str::<String>(&json).unwrap(), hostile);
    }
}
