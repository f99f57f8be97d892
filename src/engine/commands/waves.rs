//! `--max-rolling`: which Clusters of a change take turns, and in which order.

use std::collections::{BTreeSet, HashSet};
use std::num::NonZeroUsize;

use wherefore_core::plan::{Membership, Planner, is_carried_out, is_class};
use wherefore_model::{EventKind, NewEvent, ResourceId, Waves};

use super::accepted::Accepted;

/// `--max-rolling`, as one apply has it.
#[derive(Clone, Copy)]
pub struct Limit<'a> {
    pub set: &'a str,
    pub max_rolling: NonZeroUsize,
    /// Whether what the state says of the Clusters is current.
    pub is_watching: bool,
}

impl Accepted {
    /// To be called when all that the change declares is in. Waves that are under way go on, with or without the flag.
    pub(super) fn plan_waves(&mut self, planner: &Planner, limit: Option<Limit>) {
        let state = planner.state();
        let planned = match limit {
            Some(limit) => {
                let earlier = state.waves.get(limit.set).cloned().unwrap_or_default();
                vec![(limit.set.to_owned(), self.waves_for(planner, earlier, limit))]
            }
            None => {
                let mut all = Vec::from_iter(state.waves.clone());
                all.iter_mut()
                    .for_each(|(_, waves)| waves.classes.retain(|class| !self.awaited.contains(class)));
                all
            }
        };
        for (set, waves) in planned {
            if state.waves.get(&set).map_or(!waves.is_over(), |known| *known != waves) {
                self.new_events.push(NewEvent::new(EventKind::WavesPlanned { set, waves }));
            }
        }
    }

    /// To be called last. The same input again waits for the groups that its templates have set rolling.
    pub(super) fn await_followers(&mut self, planner: &Planner) {
        let mut followers: BTreeSet<_> =
            self.awaited.iter().flat_map(|id| planner.unfinished_followers(id)).collect();
        if !followers.is_empty() {
            for id in &self.awaited {
                followers.remove(id);
            }
            self.awaited.extend(followers.into_iter().cloned());
        }
    }

    fn waves_for(&self, planner: &Planner, mut waves: Waves, limit: Limit) -> Waves {
        let declared =
            self.new_events.iter().filter(|new_event| matches!(new_event.kind, EventKind::Declared(_)));
        let declared =
            Vec::from_iter(declared.filter_map(|new| new.resource.as_ref().zip(new.document.as_ref())));
        let membership = &planner.membership_with(declared.iter().copied());
        let is_open = |id: &&ResourceId| !planner.state().managed(id).is_some_and(is_carried_out);
        let changed: HashSet<_> =
            declared.iter().map(|(id, _)| *id).chain(self.awaited.iter().filter(is_open)).collect();
        let reached: BTreeSet<_> = changed.iter().flat_map(|id| membership.clusters_using(id)).collect();
        let given = self.clusters_in_order(membership);

        let edited: HashSet<_> =
            self.edits(planner.state()).flat_map(|(id, _)| membership.clusters_using(id)).collect();
        // What no daemon has kept current must not put a Cluster's new change first.
        let turn_under_way = |cluster: &ResourceId| {
            planner.turn_under_way(cluster).filter(|_| limit.is_watching || !edited.contains(cluster))
        };

        let earlier = std::mem::take(&mut waves.waiting);
        let (is_given, was_waiting) =
            (HashSet::<_>::from_iter(given.iter().copied()), HashSet::<_>::from_iter(&earlier));
        // Only an input that has all the waiting Clusters says anything of their order, or of whom they wait for.
        let has_all_waiting = was_waiting.is_subset(&is_given);
        let in_trouble = waves.rolling.iter().filter(|turn| turn.trouble.is_some());
        let mut placed: HashSet<_> = in_trouble.map(|turn| turn.cluster.clone()).collect();
        if has_all_waiting {
            waves.rolling.retain(|turn| match turn.trouble {
                // Whoever leaves out a Cluster that is in trouble means to go on without it.
                Some(_) => is_given.contains(&turn.cluster),
                None if edited.contains(&turn.cluster) => turn_under_way(&turn.cluster).is_some(),
                None => true,
            });
        }
        placed.extend(waves.rolling.iter().map(|turn| turn.cluster.clone()));
        let others = given.iter().filter(|cluster| !reached.is_empty() && !was_waiting.contains(*cluster));
        let under_way = others.filter_map(|cluster| turn_under_way(cluster));
        waves.rolling.extend(under_way.filter(|turn| placed.insert(turn.cluster.clone())));

        let kept = if has_all_waiting { &[][..] } else { &earlier };
        let own = given
            .iter()
            .copied()
            .filter(|cluster| reached.contains(cluster) || was_waiting.contains(cluster));
        // A shared template reaches Clusters of other inputs too.
        let in_order = kept.iter().chain(own).chain(reached.iter().copied());
        let waiting = in_order.filter(|cluster| placed.insert((*cluster).clone())).cloned().collect();
        let is_changed =
            |class: &&ResourceId| membership.members_of(class).iter().any(|member| changed.contains(member));
        let classes = self.awaited.iter().filter(|id| is_class(id)).filter(is_changed).cloned().collect();
        Waves { max_rolling: limit.max_rolling.get(), waiting, rolling: waves.rolling, classes }
    }

    /// Each has the place of its Cluster in the input, or else that of its first part.
    fn clusters_in_order<'a>(&'a self, membership: &'a Membership) -> Vec<&'a ResourceId> {
        let (given, mut seen) = (HashSet::<_>::from_iter(&self.awaited), HashSet::new());
        let placed = self.awaited.iter().filter_map(|id| {
            membership.cluster_of(id).filter(|cluster| *cluster == id || !given.contains(cluster))
        });
        placed.filter(|cluster| seen.insert(*cluster)).collect()
    }
}
