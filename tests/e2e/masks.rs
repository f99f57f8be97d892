//! Hides the parts of the program's output that differ between runs.

use std::sync::LazyLock;

use regex_lite::{Captures, Regex};

const MASKS: [(&str, &str); 7] = [
    (r"(\d{4}-\d\d-\d\d[T ])?\d\d:\d\d:\d\d(\.\d+)?Z?", "<time>"),
    (r"(moments|\d+ (minute|hour|day)s?) ago", "<age>"),
    (r"(\S+ via )?(\S+ \(uid \d+\)|uid \d+)", "<user>"),
    (r"\badmin-\d+", "<user>"),
    // Only a slow run prints these.
    (r"(?m)^\d+/\d+ settled.*\n", ""),
    (r"127\.0\.0\.1:\d+", "<address>"),
    // This padding depends on the length of what is masked before it.
    (r"(?m) {2,}(event \d+)$", "  $1"),
];

/// Masks times, users, digests and ports, and puts `name_event`'s word in place of each event's number.
pub fn masked(output: &str, name_event: impl Fn(u64) -> String) -> String {
    static PATTERNS: LazyLock<[(Regex, &str); MASKS.len()]> =
        LazyLock::new(|| MASKS.map(|(pattern, mask)| (Regex::new(pattern).unwrap(), mask)));
    static EVENT: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\bevent (\d+)").unwrap());
    static SECRET: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"<(secret|credential):[0-9a-f]+>").unwrap());

    let mut text = output.to_owned();
    for (pattern, mask) in PATTERNS.iter() {
        text = pattern.replace_all(&text, *mask).into_owned();
    }
    // Numbering the digests keeps different values apart.
    let mut secrets = 0;
    while let Some(token) = SECRET.captures(&text) {
        secrets += 1;
        text = text.replace(&token[0], &format!("<{} #{secrets}>", &token[1]));
    }
    let named = |found: &Captures| format!("event <{}>", name_event(found[1].parse().unwrap()));
    EVENT.replace_all(&text, named).into_owned()
}
