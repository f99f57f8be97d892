//! Gives each member of a change what its set's rules say of it.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroUsize;

use wherefore_core::set_rules::{self, SetRules};
use wherefore_core::state::{Resource, State};
use wherefore_model::request::ActionReport;
use wherefore_model::{ActionKind, Document, EventKind, NewEvent, OUR_GROUP, Reason, ResourceId, Result};
use wherefore_query::changes;

use super::Accepted;

pub type Rules = BTreeMap<String, String>;

pub fn max_rolling_of(set: &str, rules: &Rules) -> Result<Option<NonZeroUsize>> {
    Ok(SetRules::new(set, rules)?.max_rolling)
}

impl Accepted {
    pub(super) fn change_rules(&mut self, state: &State, set: &str, rules: &Rules) {
        let id = ResourceId::set(set);
        let [before, after] = [&state.rules_of(set), rules].map(|rules| set_rules::document(set, rules));
        let report = ActionReport::new(&id, ActionKind::Configure, Reason::Changed, "");
        self.reports.push(ActionReport { changes: changes::between(Some(&before), Some(&after)), ..report });
        self.new_events.push(NewEvent::about(&id, EventKind::Configured).with(Some(after)));
    }

    /// To be called when all that the change declares is in. `changed` has the sets that it gives other rules, which
    /// reach all their members. Returns the rules that it has used, by set.
    pub(super) fn follow_rules(
        &mut self,
        state: &State,
        changed: &BTreeMap<String, Rules>,
    ) -> Result<BTreeMap<String, SetRules>> {
        let mut used = BTreeMap::new();
        if changed.is_empty() && state.of_kind("", OUR_GROUP, &ResourceId::set("").kind).next().is_none() {
            return Ok(used);
        }
        for (set, rules) in changed {
            used.insert(set.clone(), SetRules::new(set, rules)?);
        }
        let mut rules_for = |set: &String, id: &ResourceId, manifest: &Document| {
            let rules = match used.entry(set.clone()) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => new.insert(SetRules::new(set, &state.rules_of(set))?),
            };
            rules.for_member(state, id, manifest)
        };
        let members = changed.keys().flat_map(|set| state.members_of(set)).map(|(id, ..)| id);
        let mut others = BTreeSet::from_iter(members.chain(&self.awaited));
        for NewEvent { resource, kind, document, .. } in &mut self.new_events {
            if let (Some(id), EventKind::Declared(declaration), Some(manifest)) = (resource, kind, document) {
                declaration.rules = rules_for(&declaration.set, id, manifest)?;
                others.remove(id);
            }
        }
        for id in others {
            // What a composer declares has the policy that it needs.
            let member = state.managed(id).filter(|member| member.composed().is_none());
            let Some(desired) = member.and_then(Resource::wanted) else { continue };
            let rules = rules_for(&desired.declaration.set, id, &desired.document)?;
            if rules != desired.declaration.rules {
                self.new_events.push(NewEvent::about(id, EventKind::RulesChanged { rules }));
                self.retried.push(id.clone());
            }
        }
        Ok(used)
    }
}
