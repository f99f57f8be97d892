//! A vault for tests, with no key.

use std::collections::{BTreeSet, HashMap};

use serde_json::Value;
use serde_json::value::RawValue;
use wherefore_model::token::TOKEN_PREFIX;
use wherefore_model::{Document, Result};

use super::{Outline, SealedParts};
use crate::storage::Vault;

#[derive(Clone, Default)]
pub struct PlainVault {
    sealed: HashMap<String, Value>,
    parts: SealedParts,
}

impl Vault for PlainVault {
    fn unlock(&mut self) -> Result<()> {
        Ok(())
    }

    fn token(&self, value: &Value) -> String {
        format!("{TOKEN_PREFIX}{:.32}>", Document::new(value).digest().to_string())
    }

    fn seal(&mut self, value: &Value) -> Result<String> {
        self.sealed.insert(self.token(value), value.clone());
        Outline::of(value).into_iter().for_each(|outline| self.parts.add(outline));
        Ok(self.token(value))
    }

    fn has(&self, token: &str) -> bool {
        self.sealed.contains_key(token)
    }

    fn reveal(&self, token: &str) -> Option<Value> {
        self.sealed.get(token).cloned()
    }

    fn sealed_parts(&self) -> &SealedParts {
        &self.parts
    }

    fn save(&mut self) -> Result<()> {
        Ok(())
    }

    fn remove(&mut self, tokens: &BTreeSet<String>) -> Result<usize> {
        Ok(tokens.iter().filter_map(|token| self.sealed.remove(token)).count())
    }

    fn encrypt(&self, label: &str, value: &RawValue) -> Result<String> {
        Ok(format!("{label}{value}"))
    }

    fn decrypt(&self, label: &str, encrypted: &str) -> Option<Box<RawValue>> {
        serde_json::from_str(encrypted.strip_prefix(label)?).ok()
    }

    fn for_dry_run(&self) -> Box<dyn Vault> {
        Box::new(self.clone())
    }
}
