//! The report: the page's modules, its styles and its answers in one file, which loads nothing.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::{Map, Value, json};
use wherefore_model::text::printable_json;

use crate::files::{ICON, REPORT_MODULES, SHARED_MODULES, STYLES, document};

pub fn report_page(answers: &str) -> String {
    // No text in the answers can hold their own hash, and the same history gives the same page.
    let nonce = blake3::hash(answers.as_bytes());
    let module = |(path, text): &(&str, &str)| {
        // A `data:` URL has no path that `/page/` could be taken from, so the names are made bare.
        let text = BASE64_STANDARD.encode(text.replace("from \"/page/", "from \"page/"));
        ((*path).to_owned(), Value::from(format!("data:text/javascript;base64,{text}")))
    };
    let imports = json!({"imports": Map::from_iter(SHARED_MODULES.iter().chain(REPORT_MODULES).map(module))});
    let styles = String::from_iter(STYLES.iter().map(|(_, text)| *text));
    let policy = format!(
        "default-src 'none'; script-src 'nonce-{nonce}'; style-src 'nonce-{nonce}'; img-src data:; base-uri 'none'; \
         form-action 'none'; require-trusted-types-for 'script'"
    );
    let head = [
        format!(r#"<meta http-equiv="Content-Security-Policy" content="{policy}">"#),
        format!(r#"<link rel="icon" href="data:image/svg+xml;base64,{}">"#, BASE64_STANDARD.encode(ICON.1)),
        format!(r#"<style nonce="{nonce}">{styles}</style>"#),
        format!(r#"<script type="importmap" nonce="{nonce}">{imports}</script>"#),
        format!(r#"<script type="module" nonce="{nonce}">import "page/report.js";</script>"#),
    ];
    // Only a `<` can end a script element, and JSON has one only inside a string.
    let answers = printable_json(answers).replace('<', "\\u003c");
    let body = format!(r#"<script id="data" type="application/json">{answers}</script>"#);
    document("wherefore report", &head.join("\n"), &body)
}
