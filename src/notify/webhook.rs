//! Signatures, as Standard Webhooks has them.

use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;
use wherefore_api::read_secret;
use wherefore_model::{Error, Result};

const SHORTEST_KEY: usize = 24;

pub fn read_key(file: &Path) -> Result<Vec<u8>> {
    let secret = read_secret("secret-file", file)?;
    let key = BASE64_STANDARD.decode(secret.strip_prefix("whsec_").unwrap_or(&secret)).ok();
    key.filter(|key| key.len() >= SHORTEST_KEY).ok_or_else(|| {
        Error::input(format!("expected whsec_ and at least {SHORTEST_KEY} bytes in base64"))
            .at(file.display())
            .hint(r#"make one with: echo "whsec_$(openssl rand -base64 32)""#)
    })
}

pub fn signature(key: &[u8], id: &str, timestamp: i64, body: &str) -> String {
    let mac = Hmac::<Sha256>::new_from_slice(key).expect("HMAC takes a key of any length");
    let tag = mac.chain_update(format!("{id}.{timestamp}.")).chain_update(body).finalize().into_bytes();
    format!("v1,{}", BASE64_STANDARD.encode(tag))
}
