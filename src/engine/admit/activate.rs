//! `activate`: a copy begins to act, unless the secrets that it lacks would make it do harm.

use super::Admitted;
use crate::error::{Error, Result};
use crate::model::ResourceId;
use crate::projection::{Desired, State};
use crate::secrets::{self, Vault};

pub fn activate(state: &State, vault: &Vault) -> Result<Admitted> {
    let is_missing = |desired: &Desired| {
        secrets::unseal(vault, &mut desired.document.value(), &desired.document).is_none()
    };
    let endangered = state.all_managed().filter(|(id, _, desired)| {
        desired.declaration.composed.is_none() && !is_only_held(id, desired) && is_missing(desired)
    });
    let names: Vec<_> = endangered.map(|(id, ..)| id.as_argument()).collect();
    if names.is_empty() {
        let awaited = state.all_managed().map(|(id, ..)| id.clone()).collect();
        return Ok(Admitted { awaited, ..Admitted::default() });
    }
    Err(Error::failed(format!("this state lacks the secret values of {}", names.join(", ")))
        .hint("with no daemon running here, copy secrets/ from the original state folder over this one's")
        .hint("if that is lost: `wherefore forget` each, activate, and apply them again, which adopts them as they are"))
}

/// Under another key the same value has another token. That only updates a plain Secret. Anything else may be
/// replaced for it, or be quoted where only the vault could tell.
fn is_only_held(id: &ResourceId, desired: &Desired) -> bool {
    id.is("", "Secret") && !desired.immutable && desired.policy.on_change.is_none()
}
