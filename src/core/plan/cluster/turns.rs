//! When a Cluster's turn begins, stops the others, and ends. Each step is an event of its own, so the time that a
//! stall takes reaches no decision.

use std::collections::BTreeSet;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use wherefore_kinds as kinds;
use wherefore_kinds::cluster_api::marks::is_paused;
use wherefore_kinds::cluster_api::upgrades::is_rolling_out;
use wherefore_kinds::kubernetes::reports::has_no_status;
use wherefore_model::{EventKind, Health, NewEvent, ResourceId, Skip, Trouble, Turn, TurnStep, Waves};

use crate::plan::{Planner, is_carried_out};
use crate::state::Resource;

/// A rollout in which no object has changed for this long has stalled.
const STALL: SignedDuration = SignedDuration::from_mins(30);

/// A Cluster hears of its parts' rollouts a moment after they begin. So a topology is healthy once it stays so this long.
const SETTLING: SignedDuration = SignedDuration::from_secs(3);

impl Planner {
    /// The next step in any set's waves. It speaks only of clusters whose members are current and at rest.
    pub fn next_turn_step(
        &self,
        now: Timestamp,
        may_decide: impl Fn(&ResourceId) -> bool,
        is_current: impl Fn(&ResourceId) -> bool,
    ) -> Option<NewEvent> {
        let is_ours_to_run = |waves: &Waves| {
            waves.clusters().any(|cluster| self.declared_members(cluster).any(|(id, _)| may_decide(id)))
        };
        let is_known = |cluster: &ResourceId| self.is_cluster_current(cluster, &is_current);
        self.state.waves.iter().filter(|(_, waves)| is_ours_to_run(waves)).find_map(|(set, waves)| {
            let event = |cluster, step| NewEvent::about(cluster, EventKind::Turn { set: set.clone(), step });
            let known = Vec::from_iter(waves.rolling.iter().filter(|turn| is_known(&turn.cluster)));
            if let Some((turn, step)) = known.iter().find_map(|turn| Some((turn, self.step_of(turn, now)?))) {
                return Some(event(&turn.cluster, step).because([turn.seq]));
            }
            if waves.stopped_by().is_some() {
                // One whose change has been taken back must not wait for ever with its next.
                let is_idle = |cluster: &&ResourceId| self.is_served(cluster) && is_known(cluster);
                return Some(event(waves.waiting.iter().find(is_idle)?, TurnStep::Finished));
            }
            let has_room = known.len() == waves.rolling.len() && known.len() < waves.max_rolling;
            Some(event(waves.waiting.first().filter(|_| has_room)?, TurnStep::Started))
        })
    }

    /// Whether all that its turn depends on has been read. Until then, a trouble that is recorded may be over.
    pub fn is_cluster_current(&self, cluster: &ResourceId, is_current: impl Fn(&ResourceId) -> bool) -> bool {
        // Each input is asked about, so that all of them come to be watched at once.
        let inputs = self.declared_members(cluster).flat_map(|(id, _)| self.inputs(id));
        inputs.filter(|input| !is_current(input)).count() == 0
    }

    /// How long until a turn may end with no further event.
    pub fn next_turn_due(&self, now: Timestamp) -> Option<Duration> {
        let mut turns = self.state.waves.values().flat_map(|waves| &waves.rolling);
        turns.any(|turn| self.is_settling(turn, now)).then_some(SETTLING.unsigned_abs())
    }

    fn is_settling(&self, turn: &Turn, now: Timestamp) -> bool {
        let seen = self.state.resources.get(&turn.cluster).and_then(|cluster| cluster.observed.live.as_ref());
        turn.rolled.contains(&turn.cluster)
            && !self.is_assumed(&turn.cluster)
            && seen.is_some_and(|seen| now.duration_since(seen.time).abs() < SETTLING)
    }

    /// Whether nothing is left to send. A part can be in sync with the name that its template had a moment ago.
    fn is_served(&self, cluster: &ResourceId) -> bool {
        let has_its_intent = |(id, member): (&ResourceId, &Resource)| {
            let served = member.current_baseline().filter(|_| member.skip() == Some(&Skip::InSync));
            served.is_none_or(|baseline| baseline.intent == self.intent_of(id))
        };
        self.declared_members(cluster).all(|(_, member)| is_carried_out(member))
            && self.declared_members(cluster).all(has_its_intent)
    }

    /// A deletion is no part of a rollout, unless it is that of the Cluster or of what has begun to roll.
    fn declared_members<'a>(
        &'a self,
        cluster: &'a ResourceId,
    ) -> impl Iterator<Item = (&'a ResourceId, &'a Resource)> {
        let turn = self.state.waves.values().find_map(|waves| waves.turn_of(cluster));
        let members = self
            .membership
            .members_of(cluster)
            .into_iter()
            .filter_map(|id| Some((id, self.state.managed(id)?)));
        members.filter(move |(id, member)| {
            member.wanted().is_some() || *id == cluster || turn.is_some_and(|turn| turn.rolled.contains(id))
        })
    }

    /// The turn of a Cluster that was last seen to be replacing machines, though no waves began that.
    pub fn turn_under_way(&self, cluster: &ResourceId) -> Option<Turn> {
        let rolling = self.declared_members(cluster).filter_map(|(id, member)| {
            let seen = member.observed.live.as_ref()?;
            is_rolling_out(id, &seen.object.as_ref()?.document.value()).then_some((id, seen))
        });
        let (rolled, seen): (BTreeSet<_>, Vec<_>) = rolling.map(|(id, seen)| (id.clone(), seen)).unzip();
        Some(Turn {
            cluster: cluster.clone(),
            seq: seen.first()?.seq,
            time: self.state.time,
            rolled,
            trouble: None,
        })
    }

    fn step_of(&self, turn: &Turn, now: Timestamp) -> Option<TurnStep> {
        let members = Vec::from_iter(self.declared_members(&turn.cluster));
        let open = Vec::from_iter(members.iter().filter(|(id, member)| !self.is_done(turn, id, member)));
        let Some((first, _)) = open.first() else {
            return (self.is_served(&turn.cluster) && !self.is_settling(turn, now))
                .then_some(TurnStep::Finished);
        };
        let has_failed = |member: &Resource| {
            matches!(member.skip(), Some(Skip::Held(_) | Skip::Paused))
                || (!turn.rolled.is_empty() && matches!(member.health(), Health::Failed(_)))
        };
        let changed = members.iter().filter_map(|(_, member)| Some(member.observed.live.as_ref()?.time));
        // A time that is far ahead is from a wrong clock.
        let latest = changed.chain([turn.time]).filter(|time| time.duration_since(now) < STALL).max();
        let has_stalled = latest.is_some_and(|latest| now.duration_since(latest) >= STALL);
        let cluster = self.state.resources.get(&turn.cluster).and_then(Resource::object);
        let trouble = match open.iter().find(|(_, member)| has_failed(member)) {
            Some((id, _)) => Some(Trouble::Failed((*id).clone())),
            None if cluster.is_some_and(|live| is_paused(&turn.cluster, &live.document)) => {
                Some(Trouble::Failed(turn.cluster.clone()))
            }
            None if has_stalled => {
                let unwell = open.iter().find(|(_, member)| is_carried_out(member));
                Some(Trouble::Stalled((*unwell.map_or(first, |(id, _)| id)).clone()))
            }
            None => None,
        };
        (trouble != turn.trouble).then(|| trouble.map_or(TurnStep::Continued, TurnStep::Stopped))
    }

    /// Once machines have been replaced, every part that has a status must be healthy. A plan takes that for granted.
    fn is_done(&self, turn: &Turn, id: &ResourceId, member: &Resource) -> bool {
        let must_be_healthy = || {
            let has_status = || member.object().is_some_and(|live| !has_no_status(&live.document.value()));
            !turn.rolled.iter().all(|part| self.is_assumed(part))
                && kinds::is_cluster_api(&id.group)
                && self.membership.cluster_of(id) == Some(&turn.cluster)
                && (turn.rolled.contains(id) || has_status())
        };
        is_carried_out(member) && (self.health_of(id, member) == Health::Healthy || !must_be_healthy())
    }
}
