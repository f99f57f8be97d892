//! Whether a status is from before our last write, since the contracts ask no provider for a generation.
//!
//! Parts of the answer to the write are remembered as digests, for as long as the status still has them.

use serde_json::{Value, json};
use wherefore_model::object::text;
use wherefore_model::{Digest, Document, Health, ResourceId};

use super::failure::Failure;
use super::{Role, conditions, versions};
use crate::kubernetes::reports::has_no_status;

/// What to remember of the answer to a write that changed the spec.
pub fn outdated(id: &ResourceId, before: &Value, after: &Value) -> Vec<Digest> {
    let is_undated = !may_have_no_status(id) && !has_no_status(after) && !has_generation(after);
    let status = is_undated.then(|| status_digest(after));
    let awaited = (is_undated && must_change_status(before, after)).then(|| awaited_digest(after));
    [failure_digest(after), status, awaited].into_iter().flatten().collect()
}

/// All that could be remembered of this object.
pub fn digests(object: &Value) -> Vec<Digest> {
    failure_digest(object).into_iter().chain([status_digest(object), awaited_digest(object)]).collect()
}

/// An upgrade that no reported version will show to be done.
fn must_change_status(before: &Value, after: &Value) -> bool {
    text(after, "/status/version").is_empty()
        && versions::differ(text(before, "/spec/version"), text(after, "/spec/version"))
}

fn failure_digest(object: &Value) -> Option<Digest> {
    Failure::of(object).map(|failure| Document::new(&json!({"failure": failure.message})).digest())
}

fn status_digest(object: &Value) -> Digest {
    Document::new(&json!({"status": object["status"]})).digest()
}

fn awaited_digest(object: &Value) -> Digest {
    Document::new(&json!({"awaited": object["status"]})).digest()
}

fn has_generation(object: &Value) -> bool {
    object["status"]["observedGeneration"].is_number() || conditions::generations(object).next().is_some()
}

/// Whether the status is as it was before the write. Many edits change nothing in it, so this wait has an end.
pub fn is_unchanged(object: &Value, earlier: &[Digest]) -> bool {
    !earlier.is_empty() && earlier.contains(&status_digest(object))
}

/// The same, after a write that can't be carried out without a change of the status.
pub fn is_change_awaited(object: &Value, earlier: &[Digest]) -> bool {
    !earlier.is_empty() && earlier.contains(&awaited_digest(object))
}

pub fn discount(health: Health, object: &Value, earlier: &[Digest]) -> Health {
    let is_old_failure = || {
        let generation = Failure::of(object).and_then(|failure| failure.generation);
        failure_digest(object).is_some_and(|digest| earlier.contains(&digest))
            && generation.is_none_or(|seen| Some(seen) < object["metadata"]["generation"].as_i64())
    };
    match health {
        Health::Failed(failure) if is_old_failure() => {
            Health::Progressing(format!("{failure}, from before the last change"))
        }
        Health::Healthy if is_change_awaited(object, earlier) => {
            Health::Progressing("its status is from before the last change".into())
        }
        health => health,
    }
}

/// Whether there is no first word to wait for, whatever its CRD promises.
pub fn may_have_no_status(id: &ResourceId) -> bool {
    matches!(Role::of(&id.group, &id.kind), Role::Template | Role::Setting)
}

/// Whether only the kind's CRD tells if it reports a generation.
pub fn has_optional_generation(group: &str, kind: &str) -> bool {
    Role::of(group, kind) == Role::ControlPlane
}
