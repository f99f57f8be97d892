//! The account that a set's writes impersonate.

use std::fmt::{self, Display};

use crate::{Error, Result};

/// As `NAMESPACE/NAME`.
#[derive(Clone, Debug, PartialEq)]
pub struct ServiceAccount(String);

impl ServiceAccount {
    pub fn parse(text: &str) -> Result<Self> {
        let is_label = |label: &str| {
            !label.is_empty()
                && label.trim_matches('-') == label
                && label.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '-'))
        };
        match text.split_once('/') {
            Some((namespace, name)) if is_label(namespace) && name.split('.').all(is_label) => {
                Ok(Self(text.into()))
            }
            _ => Err(Error::input(format!("`{text}` is not a service account"))
                .hint("write NAMESPACE/NAME, as in shop/deploy")),
        }
    }

    /// Unchecked: one that a redaction has spoilt must fail its writes, and not leave them to our own credentials.
    pub fn as_recorded(text: String) -> Self {
        Self(text)
    }

    pub fn namespace_and_name(&self) -> (&str, &str) {
        self.0.split_once('/').unwrap_or_default()
    }

    pub fn user(&self) -> String {
        format!("system:serviceaccount:{}", self.0.replace('/', ":"))
    }
}

impl Display for ServiceAccount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
