//! Keeps secret values out of the journal: they are replaced by keyed digests, and desired ones are sealed.

mod mask;
mod scrub;
mod vault;

pub use mask::{
    conceal, imitates_token, is_token, mask_copies, mask_live, seal_desired, secrets_of, sensitive_paths,
    unseal,
};
pub use scrub::{elide_echoes, scrub};
pub use vault::Vault;
