//! The state, without what the caller may not see.

use std::collections::BTreeSet;

use wherefore_core::state::{Resource, State};
use wherefore_model::{ResourceId, Skip};

use super::Visibility;
use super::mentions::Mentions;

impl Visibility<'_> {
    pub(super) fn restrict(&self, whole: &State) -> State {
        let mut state = whole.clone();
        state.retain_resources(|id| self.shows(id));
        state.keep_short_names(whole);
        let masked = state.resources.iter().filter_map(|(id, it)| Some((id.clone(), self.masked(id, it)?)));
        for (id, resource) in Vec::from_iter(masked) {
            state.restore(id, resource);
        }
        state.sets.retain(|set, _| self.shows_set(set));
        state.set_changes.retain(|set, _| self.shows_set(set));
        state.aws_credentials.retain(|set, _| self.shows_set(set));
        state.sources.retain(|set, _| self.shows_set(set));
        state.proposals.retain(|_, open| self.shows_proposals_of(&open.set));
        let mentions = Mentions::new(self, "");
        state.prunes.retain(|set, prune| self.shows_set(set) && mentions.mask(prune).is_some());
        state.waves.retain(|set, waves| self.shows_set(set) && mentions.mask(waves).is_some());

        let mut targets = BTreeSet::from_iter(state.first_of_each_kind().map(|id| id.target.clone()));
        targets.extend(state.sets.values().cloned());
        let is_only_cluster = |name: &str| whole.targets.keys().filter(|it| whole.is_cluster(it)).eq([name]);
        state.targets.retain(|name, _| targets.contains(name) || is_only_cluster(name));
        state
    }

    /// `None` if it mentions nothing that is hidden.
    pub(super) fn masked(&self, id: &ResourceId, resource: &Resource) -> Option<Resource> {
        if !may_mention_others(resource) {
            return None;
        }
        let (mentions, mut masked) = (Mentions::new(self, &id.target), resource.clone());
        let Resource { desired, observed, attempt, rename, .. } = &mut masked;
        let outcomes = [
            desired.declared.as_mut().map_or(Some(false), |desired| mentions.mask(&mut desired.declaration)),
            desired.condition.as_mut().map_or(Some(false), |condition| mentions.mask(&mut condition.by)),
            mentions.mask(&mut desired.part_of),
            mentions.mask(&mut observed.scans),
            mentions.mask(&mut observed.problem),
            mentions.mask(&mut attempt.skip),
            mentions.mask(&mut attempt.failure),
            attempt.pending.as_mut().map_or(Some(false), |pending| mentions.mask(&mut pending.action)),
            mentions.mask(&mut rename.users),
        ];
        if outcomes.contains(&None) {
            return Some(Resource::default());
        }
        outcomes.contains(&Some(true)).then_some(masked)
    }
}

/// Others than its own manifest names. Most resources do not, and are then not copied.
fn may_mention_others(Resource { desired, observed, attempt, rename, .. }: &Resource) -> bool {
    let declaration = desired.declared.as_ref().map(|desired| &desired.declaration);
    declaration.is_some_and(|it| {
        it.composed.is_some()
            || !(it.after.is_empty() && it.uses.is_empty() && it.replaced_clusters.is_empty())
    }) || desired.condition.is_some()
        || !(desired.part_of.is_empty() && observed.scans.is_empty() && rename.users.is_empty())
        || observed.problem.is_some()
        || attempt.skip.as_ref().is_some_and(|(_, skip)| *skip != Skip::InSync)
        || attempt.failure.is_some()
        || attempt.pending.is_some()
}
