//! Which compacted events are kept: all that `why` and `blame` read for a current resource, now or later.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use wherefore_core::state::State;
use wherefore_model::proposals::{proposed_event, sealed_event};
use wherefore_model::{DocumentRole, Event, EventKind, ResourceId, Result, Seq, Skip, Verb};
use wherefore_query::versions::{is_declared_version, is_live_version};
use wherefore_query::why::DEEPEST;

use super::field_origins::FieldOrigins;
use crate::snapshot::SnapshotHeader;

/// How many causes deep an event is followed. `why` reads a little beyond what it tells.
const CAUSE_DEPTH: usize = DEEPEST + 4;
/// For an event that is only compared with.
const NO_CAUSES: usize = 0;

#[derive(Default)]
struct Versions {
    live: FieldOrigins,
    declared: FieldOrigins,
    /// The origins of the declared fields as of the last decision, which blame for its result goes back through.
    decided: Vec<(Seq, Option<Seq>)>,
    /// The last event that ended its management, and so its membership of a set.
    released: Option<Seq>,
    /// The action that is under way. Its result will name it, though the resource is forgotten meanwhile.
    unanswered: Option<Seq>,
    /// Each version that is not the first, with the one before.
    predecessors: Vec<(Seq, Seq)>,
}

#[derive(Default)]
pub struct Retention {
    versions: HashMap<ResourceId, Versions>,
    earlier_gaps: BTreeSet<Seq>,
    /// Named by an event that stays.
    named: BTreeSet<Seq>,
    /// The unmanaged resources at the cut that the events which stay are about, or depend on.
    active: HashSet<ResourceId>,
    /// The events that another says more about, each with the last such: an attribution, a trace or a revision.
    companions: BTreeMap<Seq, Seq>,
}

impl Retention {
    pub fn after(earlier: &SnapshotHeader) -> Self {
        Self { earlier_gaps: earlier.after_gaps.iter().copied().collect(), ..Self::default() }
    }

    /// Takes note of the next event that is compacted.
    pub fn compacted(&mut self, event: &Event) {
        match event.kind {
            EventKind::Attributed { about } | EventKind::FieldsTraced { about } => {
                _ = self.companions.insert(about, event.seq)
            }
            EventKind::Synced { .. } => {
                self.companions.extend(event.causes.first().map(|command| (*command, event.seq)))
            }
            // Without these, a later `ingest` could not tell what the history has had.
            EventKind::Ingested { .. } => self.keep([event.seq]),
            _ => {}
        }
        let (Some(id), None) = (&event.resource, event.kind.annotates()) else { return };
        let versions = self.versions.entry(id.clone()).or_default();
        let follows_gap = self.earlier_gaps.contains(&event.seq);
        match &event.kind {
            EventKind::Decided(action) if !matches!(action.verb, Verb::Follow | Verb::Claim) => {
                versions.unanswered = Some(event.seq)
            }
            EventKind::Finished(_) if event.causes.first() == versions.unanswered.as_ref() => {
                versions.unanswered = None
            }
            _ => {}
        }
        let before = match &event.kind {
            EventKind::Decided(_) => return versions.decided = versions.declared.all().collect(),
            EventKind::Skipped(Skip::Gone | Skip::NotOurs) => return versions.released = Some(event.seq),
            EventKind::Remasked { role: DocumentRole::Live, .. } => {
                return versions.live.follow_remasking(event);
            }
            EventKind::Remasked { role: DocumentRole::Declared, .. } => {
                return versions.declared.follow_remasking(event);
            }
            EventKind::Finished(_) if is_live_version(event) => {
                versions.live.follow(event, follows_gap, std::mem::take(&mut versions.decided))
            }
            _ if is_live_version(event) => versions.live.follow(event, follows_gap, Vec::new()),
            _ if is_declared_version(event) => versions.declared.follow(event, follows_gap, Vec::new()),
            _ => None,
        };
        versions.predecessors.extend(before.map(|before| (event.seq, before)));
    }

    pub fn keep(&mut self, events: impl IntoIterator<Item = Seq>) {
        self.named.extend(events);
    }

    /// For resources that have left the state. Only an action that is under way outlasts that.
    pub fn drop_gone(&mut self, gone: impl IntoIterator<Item = ResourceId>) {
        for id in gone {
            if let Some(unanswered @ Some(_)) = self.versions.remove(&id).map(|versions| versions.unanswered)
            {
                self.versions.insert(id, Versions { unanswered, ..Versions::default() });
            }
        }
    }

    /// Takes note of an event that stays. `state` is that of the cut.
    pub fn remaining(&mut self, event: &Event, state: &State) {
        self.named.extend(event.causes.iter().chain(&event.previous).filter(|seq| **seq <= state.seq));
        let needed = match &event.kind {
            EventKind::Declared(declaration) => &declaration.depends_on[..],
            _ => &[],
        };
        let is_unmanaged = |id| state.resources.get(id).is_some_and(|known| known.desired.declared.is_none());
        self.active.extend(event.resource.iter().chain(needed).filter(|id| is_unmanaged(id)).cloned());
    }

    pub fn is_active(&self, id: &ResourceId) -> bool {
        self.active.contains(id)
    }

    /// The events to keep, and those of them that follow a gap.
    pub fn choose(
        self,
        state: &State,
        is_lost: impl Fn(Seq) -> bool,
        event: impl Fn(Seq) -> Result<Event>,
    ) -> Result<(Vec<Seq>, Vec<Seq>)> {
        let (mut wanted, mut kept) = (self.roots(state), Vec::new());
        let mut of_gone = Vec::new();
        // A cause precedes its effect, so one sweep back finds them all.
        while let Some((seq, depth)) = wanted.0.pop_last() {
            if is_lost(seq) {
                continue;
            }
            kept.push(seq);
            let event = event(seq)?;
            if event.resource.as_ref().is_some_and(|id| !state.resources.contains_key(id))
                && (is_live_version(&event) || is_declared_version(&event))
            {
                of_gone.extend(event.previous.map(|before| (seq, before)));
            }
            if depth > NO_CAUSES {
                wanted.add(event.previous, NO_CAUSES);
                // A result and its decision are one step.
                let step = usize::from(!matches!(event.kind, EventKind::Finished(_)));
                wanted.add(event.causes, depth - step);
            }
        }
        let with_companions =
            |seq: &Seq| std::iter::successors(Some(*seq), |seq| self.companions.get(seq).copied());
        let mut kept = Vec::from_iter(kept.iter().flat_map(with_companions));
        kept.sort_unstable();
        kept.dedup();
        let is_kept = |seq: &Seq| kept.binary_search(seq).is_ok();
        let mut gaps = self.earlier_gaps;
        gaps.extend(
            self.versions
                .values()
                .flat_map(|versions| &versions.predecessors)
                .chain(&of_gone)
                .filter(|(seq, before)| is_kept(seq) && !is_kept(before))
                .map(|(seq, _)| seq),
        );
        let gaps = gaps.into_iter().filter(is_kept).collect();
        Ok((kept, gaps))
    }

    fn roots(&self, state: &State) -> Wanted {
        let mut wanted = Wanted::default();
        wanted.add(self.named.iter().copied().chain([state.seq]), CAUSE_DEPTH);
        wanted.add(state.set_changes.values().copied(), NO_CAUSES);
        for (id, open) in &state.proposals {
            wanted.add([proposed_event(*id), sealed_event(*id), open.planned], CAUSE_DEPTH);
        }
        for source in state.sources.values() {
            wanted.add(source.proposal.map(proposed_event), CAUSE_DEPTH);
            wanted.add(
                [Some(source.configured), source.synced, source.failed, source.paused].into_iter().flatten(),
                CAUSE_DEPTH,
            );
        }
        wanted.add(
            self.versions.values().flat_map(|found| [found.released, found.unanswered]).flatten(),
            NO_CAUSES,
        );
        for (id, resource) in state.resources.iter() {
            let tracks = self.versions.get(id).into_iter().flat_map(|found| [&found.live, &found.declared]);
            let is_current = resource.desired.declared.is_some()
                || id.is_set()
                || resource.object().is_some()
                || resource.observed.problem.is_some()
                || resource.desired.condition.is_some();
            if !is_current && !self.active.contains(id) {
                // Only what a later event can name, if it comes back.
                wanted.add(
                    resource.events().into_iter().chain(tracks.filter_map(FieldOrigins::last)),
                    NO_CAUSES,
                );
                continue;
            }
            wanted.add(resource.events(), CAUSE_DEPTH);
            let decided = self.versions.get(id).into_iter().flat_map(|found| found.decided.iter().copied());
            for (seq, before) in tracks.flat_map(FieldOrigins::all).chain(decided) {
                wanted.add([seq], CAUSE_DEPTH);
                wanted.add(before, NO_CAUSES);
            }
        }
        wanted
    }
}

/// Events, each with how far its causes are wanted too.
#[derive(Default)]
struct Wanted(BTreeMap<Seq, usize>);

impl Wanted {
    fn add(&mut self, events: impl IntoIterator<Item = Seq>, depth: usize) {
        for seq in events {
            let known = self.0.entry(seq).or_default();
            *known = depth.max(*known);
        }
    }
}
