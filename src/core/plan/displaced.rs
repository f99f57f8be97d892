//! A new resource whose declared name a copy of another resource has. It is stored under a free name.

use std::cell::LazyCell;
use std::collections::BTreeSet;

use wherefore_kinds as kinds;
use wherefore_kinds::kubernetes::references::referents;
use wherefore_model::{Error, EventKind, Hold, NewEvent, ResourceId, Result, Seq, Skip, Until, Wait};

use super::names::comes_after;
use super::{DecisionContext, Planner, mentions_of};
use crate::state::Resource;

impl Planner {
    /// Gives each declaration of a command its `stored_as`.
    pub fn store_under_free_names(&self, new_events: &mut [NewEvent]) -> Result<()> {
        let mut chosen = Vec::new();
        {
            let mut in_input = LazyCell::new(|| names_in(new_events));
            let declarations = new_events.iter().filter(|event| matches!(event.kind, EventKind::Declared(_)));
            for id in declarations.map(|event| event.resource.as_ref()) {
                let displaced = id.filter(|id| self.must_give_way(id));
                let name = displaced.map(|id| self.name_beside(id, LazyCell::force_mut(&mut in_input)));
                chosen.push(name.transpose()?);
            }
        }
        let declarations = new_events.iter_mut().filter_map(|event| match &mut event.kind {
            EventKind::Declared(declaration) => Some(declaration),
            _ => None,
        });
        declarations.zip(chosen).for_each(|(declaration, name)| declaration.stored_as = name);
        Ok(())
    }

    fn must_give_way(&self, id: &ResourceId) -> bool {
        let holds_it = |other: &ResourceId| {
            let Some(holder) = self.state.managed(other) else {
                // The copies of a forgotten resource stay.
                return true;
            };
            holder.current_name(other) == id.name
                || holder.rename.superseded.iter().any(|copy| copy.name == id.name)
        };
        (self.state.aliases.get(id).is_some_and(holds_it) || self.pending_names.contains(id))
            && !self.state.is_aws(&id.target)
            && self.state.resources.get(id).is_none_or(Resource::is_new)
    }

    /// A free name that is not `taken`, to which it is then added.
    fn name_beside(&self, id: &ResourceId, taken: &mut BTreeSet<ResourceId>) -> Result<String> {
        let mut object = id.clone();
        loop {
            object = id.named(&self.free_name_after(&object).map_err(|problem| {
                Error::input(format!("a copy of another resource has the name of {id}, and {problem}"))
                    .hint("declare it under another name")
            })?);
            if taken.insert(object.clone()) {
                return Ok(object.name.clone());
            }
        }
    }
}

/// All that the events are about, or refer to.
fn names_in(new_events: &[NewEvent]) -> BTreeSet<ResourceId> {
    let declared = new_events.iter().filter_map(|event| event.resource.as_ref().zip(event.document.as_ref()));
    declared
        .flat_map(|(id, document)| referents(id, &document.value()).into_iter().chain([id.clone()]))
        .collect()
}

impl DecisionContext<'_> {
    /// Before its first write. Nobody asked for the name that it was given, so what has that name is not adopted.
    pub(super) fn give_way(&self) -> Option<NewEvent> {
        let resource = self.resource;
        let (named, _) = resource.rename.current.as_ref().filter(|_| resource.rename.is_displaced)?;
        if resource.ownership.uid.is_some() || resource.ownership.last_write > Some(*named) {
            return None;
        }
        let causes = [self.desired.seq, resource.observed.live.as_ref()?.seq];
        if let Some(hold) = self.mistaken_for_the_copy() {
            return Some(self.skip(Skip::Held(hold), causes));
        }
        if self.may_take_over(&resource.object()?.document, &self.intent().ok()?) {
            return None;
        }
        Some(match self.planner.free_name_after(&self.id.named(self.name())) {
            Ok(name) => self.follow_to(&name, causes),
            Err(problem) => self.skip(Skip::Held(Hold::NoFreeName { problem }), causes),
        })
    }

    /// The live `referrer` uses `current`, which another manifest may declare. If an earlier history displaced that
    /// resource, it is adopted under yet another name, and leaves this one free.
    pub(super) fn follow_to_declared_name(
        &self,
        current: &ResourceId,
        referrer: &ResourceId,
        causes: [Seq; 2],
    ) -> Option<NewEvent> {
        // Renames count upwards. So no two resources wait for each other.
        let other = self.state.managed(current).filter(|_| comes_after(&current.name, &self.id.name))?;
        if other.wanted().is_some() && other.ownership.uid.is_none() {
            return Some(self.wait(vec![Wait { resource: current.clone(), until: Until::Applied }], causes));
        }
        let is_free = other.current_name(current) != current.name
            && other.rename.superseded.iter().all(|copy| copy.name != current.name)
            && !self.state.aliases.contains_key(current)
            && !self.planner.pending_names.contains(current);
        if is_free {
            return Some(self.follow_to(&current.name, causes));
        }
        let hold = Hold::blocked(
            format!(
                "{referrer} uses {}, which another manifest declares, so its machines would be replaced",
                current.name
            ),
            format!(
                "to keep them, adopt it in a new state folder before you declare {}; to go ahead, apply with --replace {}",
                current.name,
                self.id.as_flag_value()
            ),
        );
        (kinds::is_immutable_by_convention(self.id) && !self.may_replace())
            .then(|| self.skip(Skip::Held(hold), causes))
    }

    /// A field that is not repointed would lead to the other resource's data.
    fn mistaken_for_the_copy(&self) -> Option<Hold> {
        if self.desired.policy.on_change.is_some() || !kinds::holds_plain_data(self.id) {
            return None;
        }
        let (user, path) = mentions_of(self.state, self.id).next()?;
        Some(Hold::blocked(
            format!(
                "a copy of another resource has its name, and {user} would read that copy, through {path}"
            ),
            "declare it under another name; to store it under a free one all the same, set wherefore.dev/on-change",
        ))
    }
}
