//! A browser has no token to pass on, and its session is known only to the standby. That vouches for the user.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine as _};
use hmac::{Hmac, KeyInit, Mac};
use jiff::{SignedDuration, Timestamp};
use sha2::Sha256;
use wherefore_kube::reviews::UserInfo;

pub const HEADER: &str = "wherefore-session";
/// It allows for clocks that differ.
const LIFETIME: SignedDuration = SignedDuration::from_mins(5);

fn mac(key: &[u8; 32], claims: &[u8]) -> Hmac<Sha256> {
    Hmac::<Sha256>::new_from_slice(key).expect("HMAC takes a key of any length").chain_update(claims)
}

pub fn vouch(key: &[u8; 32], user: &UserInfo, now: Timestamp) -> String {
    let claims = serde_json::json!((user, now + LIFETIME)).to_string().into_bytes();
    BASE64_URL_SAFE_NO_PAD.encode([&mac(key, &claims).finalize().into_bytes()[..], &claims].concat())
}

pub fn user_in(key: &[u8; 32], header: &[u8], now: Timestamp) -> Option<UserInfo> {
    let bytes = BASE64_URL_SAFE_NO_PAD.decode(header).ok()?;
    let (tag, claims) = bytes.split_at_checked(32)?;
    mac(key, claims).verify_slice(tag).ok()?;
    let (user, expires): (UserInfo, Timestamp) = serde_json::from_slice(claims).ok()?;
    (now < expires).then_some(user)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_holds_only_under_its_key_unaltered_and_for_a_while() {
        let (user, now) = (UserInfo { username: "a".into(), ..UserInfo::default() }, Timestamp::UNIX_EPOCH);
        let header = vouch(&[1; 32], &user, now).into_bytes();
        assert_eq!(user_in(&[1; 32], &header, now), Some(user));
        assert_eq!(user_in(&[2; 32], &header, now), None);
        assert_eq!(user_in(&[1; 32], &header, now + LIFETIME), None);
        for at in 0..header.len() {
            let mut altered = header.clone();
            altered[at] = if altered[at] == b'A' { b'B' } else { b'A' };
            assert_eq!(user_in(&[1; 32], &altered, now), None);
        }
    }
}
