//! The pages that a browser gets before it is signed in.

use axum::response::Html;
use wherefore_model::Error;

use crate::files::document;

/// Where a server serves [`SIGN_IN_SCRIPT`], to anybody.
pub const SIGN_IN_SCRIPT_PATH: &str = "/page/sign-in.js";
pub const SIGN_IN_SCRIPT: &str = include_str!("page/sign-in.js");

/// `sign_in` is the address at which one can.
pub fn refusal_page(error: &Error, sign_in: Option<&str>) -> Html<String> {
    let hints = error.hints.iter().map(|hint| format!("<p>What to do: {}.</p>", escaped(hint)));
    page("", &format!("<p>Refused: {}.</p>{}", escaped(&error.message), String::from_iter(hints)), sign_in)
}

/// It goes on by itself. A redirect would lose the view, which only the browser knows.
pub fn sign_in_page(sign_in: &str) -> Html<String> {
    page(&format!(r#"<script type="module" src="{SIGN_IN_SCRIPT_PATH}"></script>"#), "", Some(sign_in))
}

pub fn signed_out_page(sign_in: &str) -> Html<String> {
    page(
        "",
        "<p>You are signed out of wherefore. Your identity provider may still know you.</p>",
        Some(sign_in),
    )
}

fn page(head: &str, text: &str, sign_in: Option<&str>) -> Html<String> {
    let link =
        sign_in.map(|address| format!(r#"<p><a id="sign-in" href="{}">Sign in</a></p>"#, escaped(address)));
    Html(document(
        "wherefore",
        head,
        &format!("<main><h1>wherefore</h1>{text}{}</main>", link.unwrap_or_default()),
    ))
}

fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('"', "&quot;")
}
