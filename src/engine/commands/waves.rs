//! `--max-rolling`: which Clusters of a change take turns, and in which order.

use std::collections::{BTreeSet, HashSet};
use std::num::NonZeroUsize;

use wherefore_core::plan::{Membership, Planner, is_carried_out, is_class};
use wherefore_model::{EventKind, NewEvent, ResourceId, Waves};

use super::accepted::Accepted;

impl Accepted {
    /// To be called when all that the change declares is in. Waves that are under way go on, with or without the flag.
    pub(super) fn plan_waves(&mut self, planner: &Planner, limit: Option<(&str, NonZeroUsize)>) {
        let state = planner.state();
        let planned = match limit {
            Some((set, most)) => {
                let earlier = state.waves.get(set).cloned().unwrap_or_default();
                vec![(set.to_owned(), self.waves_for(planner, earlier, most.get()))]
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

    fn waves_for(&self, planner: &Planner, earlier: Waves, max_rolling: usize) -> Waves {
        let declared =
            self.new_events.iter().filter(|new_event| matches!(new_event.kind, EventKind::Declared(_)));
        let declared =
            Vec::from_iter(declared.filter_map(|new| new.resource.as_ref().zip(new.document.as_ref())));
        let membership = &planner.membership_with(declared.iter().copied());
        let is_open = |id: &&ResourceId| !planner.state().managed(id).is_some_and(is_carried_out);
        let changed: HashSet<_> =
            declared.iter().map(|(id, _)| *id).chain(self.awaited.iter().filter(is_open)).collect();
        let given = self.clusters_in_order(membership);
        let reached: HashSet<_> = changed.iter().flat_map(|id| membership.clusters_using(id)).collect();
        let (is_given, was_waiting) =
            (HashSet::<_>::from_iter(given.iter().copied()), HashSet::<_>::from_iter(&earlier.waiting));
        let has_all_waiting = earlier.waiting.iter().all(|cluster| is_given.contains(cluster));
        // Whoever applies all the others again, without a Cluster that is in trouble, means to go on without it.
        let mut rolling = earlier.rolling.clone();
        rolling.retain(|turn| turn.trouble.is_none() || is_given.contains(&turn.cluster) || !has_all_waiting);
        // Only an input that has them all says anything of their order.
        let kept = if has_all_waiting { &[][..] } else { &earlier.waiting };
        let own = given
            .iter()
            .copied()
            .filter(|cluster| reached.contains(cluster) || was_waiting.contains(cluster));
        // A shared template reaches Clusters of other inputs too.
        let in_order = kept.iter().chain(own).chain(BTreeSet::from_iter(reached.iter().copied()));
        let mut placed: HashSet<_> = earlier.rolling.iter().map(|turn| &turn.cluster).collect();
        if !reached.is_empty() {
            let others = given.iter().filter(|cluster| !was_waiting.contains(*cluster));
            for (cluster, turn) in
                others.filter_map(|cluster| Some((*cluster, planner.turn_under_way(cluster)?)))
            {
                rolling.extend(placed.insert(cluster).then_some(turn));
            }
        }
        let waiting = in_order.filter(|cluster| placed.insert(cluster)).cloned().collect();
        let is_changed =
            |class: &&ResourceId| membership.members_of(class).iter().any(|member| changed.contains(member));
        let classes = self.awaited.iter().filter(|id| is_class(id)).filter(is_changed).cloned().collect();
        Waves { max_rolling, waiting, rolling, classes }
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
