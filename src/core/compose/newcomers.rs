//! Tells a new resource that has the name of a copy, such as `md-1` after `md-0` has rotated, from the renamed
//! resource under its newer name.

use std::collections::{BTreeSet, HashMap};

use wherefore_kinds::stack::is_stack;
use wherefore_model::ResourceId;

use super::Placed;
use crate::state::{Desired, State};
use crate::storage::Vault;

fn declared<'a>(state: &'a State, id: &ResourceId) -> Option<&'a Desired> {
    state.managed(id)?.desired.declared.as_deref()
}

/// The names of the new ones. In `placed`, each was taken for the renamed resource.
pub fn newcomers(state: &State, vault: &dyn Vault, placed: &[Placed]) -> BTreeSet<ResourceId> {
    // The name that it came with, unless that is one which the resource is known by.
    let unknown_name = |one: &Placed| {
        let name = one.newer_name.as_ref().filter(|_| !is_stack(&one.id))?;
        declared(state, &one.id).is_none_or(|known| !known.has_name(name)).then(|| one.id.named(name))
    };
    let candidates = Vec::from_iter(placed.iter().filter_map(|one| Some((unknown_name(one)?, one))));
    if candidates.is_empty() {
        return BTreeSet::new();
    }
    let present =
        BTreeSet::from_iter(placed.iter().filter(|one| unknown_name(one).is_none()).map(|one| &one.id));
    let mut referrers: HashMap<_, Vec<_>> = HashMap::new();
    for one in placed {
        one.newer_referents.iter().for_each(|name| referrers.entry(name).or_default().push(one));
    }

    // A newcomer may refer to another, as a bootstrap template does to its Secret.
    let mut found = BTreeSet::new();
    loop {
        let is_new = |(name, one): &&(ResourceId, &Placed)| {
            let used_it_before = |user: &&Placed| {
                unknown_name(user).is_none_or(|name| !found.contains(&name))
                    && declared(state, &user.id).is_some_and(|user| user.refers_to.contains(&one.id))
            };
            match (declared(state, &one.id), referrers.get(name)) {
                _ if present.contains(&one.id) => true,
                (None, _) => false,
                (Some(_), Some(users)) => !users.iter().any(used_it_before),
                (Some(renamed), None) => one.differs_from(renamed, vault) == Some(true),
            }
        };
        let more = BTreeSet::from_iter(candidates.iter().filter(is_new).map(|(name, _)| name.clone()));
        if more == found {
            return found;
        }
        found = more;
    }
}
