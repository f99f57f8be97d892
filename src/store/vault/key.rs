//! The key, and what is done with it.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use chacha20poly1305::XChaCha20Poly1305;
use chacha20poly1305::aead::{Aead, KeyInit, Payload};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use wherefore_model::token::TOKEN_PREFIX;
use wherefore_model::{Context, Result};

const NONCE_BYTES: usize = 24;
const TAG_BYTES: usize = 16;

#[derive(Clone)]
pub struct Key {
    bytes: [u8; 32],
    for_digests: [u8; 32],
    cipher: XChaCha20Poly1305,
}

impl Key {
    pub fn new(bytes: [u8; 32]) -> Self {
        Self {
            bytes,
            for_digests: blake3::derive_key("wherefore 1 secret digests", &bytes),
            cipher: XChaCha20Poly1305::new(&blake3::derive_key("wherefore 1 sealed values", &bytes).into()),
        }
    }

    pub fn random() -> Result<Self> {
        random().map(Self::new)
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn fingerprint(&self) -> String {
        BASE64_STANDARD.encode(blake3::derive_key("wherefore 1 key fingerprint", &self.bytes))
    }

    pub fn token(&self, value: &Value) -> String {
        let digest = blake3::keyed_hash(&self.for_digests, value.to_string().as_bytes());
        format!("{TOKEN_PREFIX}{}>", &digest.to_hex()[..32])
    }

    /// Nonce and ciphertext, in base64.
    pub fn seal(&self, token: &str, value: &impl Serialize) -> Result<String> {
        let (nonce, plain) = (random::<NONCE_BYTES>()?, serde_json::to_vec(value).cannot("seal a secret")?);
        let payload = Payload { msg: &plain, aad: token.as_bytes() };
        let ciphertext = self.cipher.encrypt(&nonce.into(), payload).cannot("seal a secret")?;
        Ok(BASE64_STANDARD.encode([&nonce[..], &ciphertext].concat()))
    }

    pub fn open<T: DeserializeOwned>(&self, token: &str, sealed: &str) -> Option<T> {
        let sealed = BASE64_STANDARD.decode(sealed).ok()?;
        let (nonce, ciphertext) = sealed.split_first_chunk::<NONCE_BYTES>()?;
        let payload = Payload { msg: ciphertext, aad: token.as_bytes() };
        serde_json::from_slice(&self.cipher.decrypt(&(*nonce).into(), payload).ok()?).ok()
    }

    /// Whether a value that does not open was sealed with another key, and is not just torn or damaged. Without its
    /// authentication, a damaged one still deciphers to what is mostly JSON. `None` if too little is left to tell.
    pub fn is_foreign(&self, sealed: &str) -> Option<bool> {
        let sealed = BASE64_STANDARD.decode(sealed).ok()?;
        let (nonce, ciphertext) = sealed.split_first_chunk::<NONCE_BYTES>()?;
        let length = ciphertext.len().checked_sub(TAG_BYTES).filter(|length| *length > 0)?;
        // A stream cipher is its own inverse.
        let plain = self.cipher.encrypt(&(*nonce).into(), ciphertext).ok()?;
        let printable = plain[..length].iter().filter(|byte| matches!(byte, b' '..=b'~')).count();
        Some(!b"\"[{".contains(&plain[0]) || printable * 10 < length * 9)
    }
}

fn random<const N: usize>() -> Result<[u8; N]> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).cannot("get random bytes").map(|()| bytes)
}
