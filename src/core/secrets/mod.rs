//! Keeps secret values out of the journal: they are replaced by keyed digests, and desired ones are sealed.

mod copies;
mod credentials;
mod earlier_document;
mod found;
mod marked;
mod mask;
mod named;
mod outline;
mod parts;
#[cfg(test)]
mod plain_vault;
mod quotes;
mod resource;
mod scrub;
mod spelling_set;
mod stack;

pub(crate) use copies::{mask_copies, mask_sealed_texts};
pub(crate) use credentials::{mask_credentials, mask_pasted_tokens, masked_anew};
pub use credentials::{may_have_credentials, remask, unmask_credentials, without_credentials};
pub use earlier_document::EarlierDocument;
pub(crate) use found::seal_found;
pub(crate) use marked::{marked_paths, mask_moved_texts, mask_template_copy};
pub use mask::{conceal, seal_desired, unseal};
pub(crate) use mask::{imitates_token, mask_live};
pub use named::each_token;
pub use outline::Outline;
pub use parts::SealedParts;
pub use quotes::remove_quotes;
pub(crate) use quotes::{mask_foreign_annotations, mask_messages, mask_quotes, mask_status};
pub use resource::{credentials_of, is_or_was_sensitive, is_safe_under_another_key, secrets_of};
pub use scrub::{elide_echoes, scrub, scrub_credentials};
pub(crate) use stack::{formerly_marked, known_of, no_echo_values};
