//! Which sealed values a recorded text names.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use wherefore_kinds::credentials::USER_DATA;
use wherefore_model::token::{CREDENTIAL_PREFIX, TOKEN_PREFIX, token_ranges};

/// Shows `visit` each token in a JSON text, as the vault spells it.
pub fn each_token(json: &str, visit: &mut impl FnMut(&str)) {
    let encoded =
        json.split(USER_DATA).skip(1).filter_map(|rest| rest.strip_prefix("\":\"")?.split('"').next());
    let user_data = Vec::from_iter(encoded.filter_map(|text| BASE64_STANDARD.decode(text).ok()));
    for text in user_data.iter().filter_map(|bytes| str::from_utf8(bytes).ok()).chain([json]) {
        for prefix in [TOKEN_PREFIX, CREDENTIAL_PREFIX] {
            token_ranges(text, prefix).for_each(|at| visit(&text[at].replacen(prefix, TOKEN_PREFIX, 1)));
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn tokens_are_found_alone_inside_texts_and_in_user_data() {
        let token = |prefix: &str, digit: &str| format!("{prefix}{}>", digit.repeat(32));
        let document = json!({
            "a": token(TOKEN_PREFIX, "1"),
            "b": format!("postgres://shop:{}@db <secret:hidden>", token(CREDENTIAL_PREFIX, "2")),
            USER_DATA: BASE64_STANDARD.encode(format!("login {}", token(CREDENTIAL_PREFIX, "0"))),
        });
        let mut found = Vec::new();
        each_token(&document.to_string(), &mut |token| found.push(token.to_owned()));
        assert_eq!(found, ["0", "1", "2"].map(|digit| token(TOKEN_PREFIX, digit)));
    }
}
