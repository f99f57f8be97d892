//! Which name a new copy gets: that of a kept copy which is equal, or else the next free one.

use std::collections::{HashMap, HashSet};

use wherefore_kinds as kinds;
use wherefore_kinds::kubernetes::equivalence::{self, Written};
use wherefore_kinds::kubernetes::references::references;
use wherefore_model::{Document, Hold, ResourceId, Skip, Verb, object, ownership};

use super::converge::{PlannedWrite, Proposal};
use super::intent::Intent;
use super::{DecisionContext, Planner};
use crate::state::{State, Superseded};

const MAX_NAME_LENGTH: usize = 253;

/// The name without its numeric suffix, and the suffix.
pub(super) fn split_suffix(name: &str) -> Option<(&str, &str)> {
    name.rsplit_once('-')
        .filter(|(_, digits)| !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit()))
}

/// Whether renames can lead from `earlier` to `name`.
pub(super) fn comes_after(name: &str, earlier: &str) -> bool {
    let (stem, digits) = split_suffix(earlier).unwrap_or((earlier, "0"));
    split_suffix(name)
        .is_some_and(|later| later.0 == stem && (later.1.len(), later.1) > (digits.len(), digits))
}

pub(super) fn next_name(name: &str) -> Result<String, String> {
    let (stem, digits) = split_suffix(name).unwrap_or((name, "0"));
    let number = digits.parse::<i64>().ok().and_then(|number| number.checked_add(1));
    let next =
        format!("{stem}-{}", number.ok_or_else(|| format!("the number in {name} is too large to raise"))?);
    if next.len() > MAX_NAME_LENGTH {
        return Err(format!("the name after {name} would be longer than {MAX_NAME_LENGTH} characters"));
    }
    Ok(next)
}

/// The names that renames under way are taking. `md-0` and `md-1` would otherwise both go for `md-2`.
#[derive(Clone, Default)]
pub(super) struct PendingNames {
    by_resource: HashMap<ResourceId, ResourceId>,
    names: HashSet<ResourceId>,
}

impl PendingNames {
    pub fn of(state: &State) -> Self {
        let mut pending = Self::default();
        state.all_managed().for_each(|(id, ..)| pending.follow(state, id));
        pending
    }

    pub fn follow(&mut self, state: &State, id: &ResourceId) {
        if let Some(name) = self.by_resource.remove(id) {
            self.names.remove(&name);
        }
        let pending = state.managed(id).and_then(|resource| resource.attempt.pending.as_ref());
        if let Some(rename) = pending.filter(|pending| pending.action.verb == Verb::Rename) {
            let name = id.named(&rename.action.name);
            self.names.insert(name.clone());
            self.by_resource.insert(id.clone(), name);
        }
    }

    pub fn contains(&self, name: &ResourceId) -> bool {
        self.names.contains(name)
    }
}

impl Planner {
    pub(super) fn is_name_reserved(&self, name: &ResourceId) -> bool {
        let known = self.state.resources.get(name);
        known.is_some_and(|known| known.desired.declared.is_some() || known.rename.is_displaced)
            || self.state.aliases.contains_key(name)
            || self.pending_names.contains(name)
            || self.graph.dependents(name).next().is_some()
    }

    /// The first name after that of `object` which nothing that we know of has, has had or refers to.
    pub(super) fn free_name_after(&self, object: &ResourceId) -> Result<String, String> {
        let mut name = next_name(&object.name)?;
        while self.is_name_reserved(&object.named(&name)) {
            name = next_name(&name)?;
        }
        Ok(name)
    }
}

impl DecisionContext<'_> {
    pub(super) fn rename(&self, intent: &Intent) -> Proposal {
        // Cluster API and ReplicaSets compare by name, so only the old name keeps what was made from that copy.
        let mut kept =
            self.resource.rename.superseded.iter().rev().filter(|copy| self.was_equal(copy, intent));
        if let Some(write) = kept.find_map(|copy| self.rename_to(&copy.name, intent)) {
            return Proposal::Write(write);
        }
        let mut name = self.name().to_owned();
        loop {
            name = match self.planner.free_name_after(&self.id.named(&name)) {
                Ok(next) => next,
                Err(problem) => {
                    let hold = Skip::Held(Hold::NoFreeName { problem });
                    return Proposal::Event(self.skip(hold, self.causes(intent)));
                }
            };
            if let Some(write) = self.rename_to(&name, intent) {
                return Proposal::Write(write);
            }
        }
    }

    /// `None` if the name is known to be taken by an object that won't do. Only a first attempt shows who has it.
    fn rename_to(&self, name: &str, intent: &Intent) -> Option<PlannedWrite> {
        let write = PlannedWrite::new(Verb::Rename, name);
        let Some((_, occupant)) = self.resource.rename.taken.iter().find(|(taken, _)| taken == name) else {
            return Some(write);
        };
        self.may_take_over(occupant, intent).then(|| PlannedWrite {
            uid: Some(object::uid(&occupant.value()).into()),
            onto: Some(occupant.clone()),
            ..write
        })
    }

    /// Whether the copy had the wanted content when we last wrote it.
    fn was_equal(&self, copy: &Superseded, intent: &Intent) -> bool {
        // A Job that has run would not run again.
        let Some(last) =
            copy.baseline.as_ref().filter(|last| !kinds::runs_to_completion(self.id, &last.declared))
        else {
            return false;
        };
        let (wanted, stored) = (intent.document.value(), last.answer.value());
        let written = Written {
            before: self.fixed_part(&last.declared.value()),
            now: self.fixed_part(&self.desired.document.value()),
            intact: !self.desired.mentions_outputs
                && references(self.id, &wanted) == references(self.id, &stored),
        };
        equivalence::may_become(&wanted, &stored)
            && !equivalence::differs(
                self.id,
                &self.fixed_part(&wanted),
                &self.fixed_part(&stored),
                Some(written),
            )
    }

    /// A kept copy that nobody has edited, or an equal object such as an interrupted rename leaves behind.
    pub(super) fn may_take_over(&self, occupant: &Document, intent: &Intent) -> bool {
        let (found, wanted) = (occupant.value(), intent.document.value());
        let is_as_we_left_it = |copy: &Superseded| {
            copy.name == object::text(&found, "/metadata/name")
                && self.was_equal(copy, intent)
                && (copy.baseline.iter())
                    .any(|last| equivalence::stands_in_for(self.id, &last.answer.value(), &found))
        };
        // What is never deleted while it is used can be taken over from anyone.
        let may_take = ownership::our_fields(&found).is_some()
            || self.state.is_directory(&self.id.target)
            || kinds::is_kept_while_used(self.id);
        may_take
            && (self.may_adopt() || self.other_history(occupant).is_none())
            && !object::is_terminating(&found)
            && kinds::managing_tool(&found, &wanted).is_none()
            && (self.resource.rename.superseded.iter().any(is_as_we_left_it)
                || equivalence::stands_in_for(self.id, &wanted, &found))
    }
}
