//! Finds again what is gone and has left the state, by folding its own events.

use wherefore_core::state::{Resource, State};
use wherefore_core::storage::IdPart;
use wherefore_kinds::stack::{is_stack, is_word_for_nodegroup};
use wherefore_model::policy::NameRef;
use wherefore_model::{Error, EventKind, ResourceId, Result, Selection};

use crate::resolver::{MOST_TYPOS, distance};
use crate::{Resolver, View};

/// Unmanaged resources, as the history has them.
pub type Recalled = Vec<(ResourceId, Resource)>;

impl View<'_> {
    /// Answers `question` as if what the selection names had never left the state.
    pub fn recalling<T>(self, selection: &Selection, question: impl FnOnce(View) -> Result<T>) -> Result<T> {
        let Some(wanted) = selection.resource.as_deref().and_then(|typed| NameRef::parse(typed).ok()) else {
            return question(self);
        };
        let mut state = self.state.clone();
        let recall = |state: &mut State, recalled: Recalled| {
            recalled.iter().for_each(|(id, resource)| state.recall(id, resource))
        };
        recall(&mut state, self.recall_named(&wanted, selection.namespace.as_deref())?);
        if Resolver::new(&state, selection).finds_any(&wanted) {
            return question(View { state: &state, ..self });
        }
        recall(&mut state, self.recall_nearest(&wanted)?);
        let unknown = Resolver::new(&state, selection).not_found(&wanted);
        question(View { state: &state, ..self }).map_err(|error| match self.history.compaction_point() {
            Some(point) if error.message == unknown.message => {
                let compacted = point.refuse(format_args!("{}, which may be long gone", error.message));
                Error { reason: error.reason, hints: [error.hints, compacted.hints].concat(), ..compacted }
            }
            _ => error,
        })
    }

    /// In every target. `namespace` counts unless the name has its own.
    pub fn recall_named(self, wanted: &NameRef, namespace: Option<&str>) -> Result<Recalled> {
        let mut recalled = Recalled::new();
        for kind in self.history.known_ids(&[], IdPart::Kind)? {
            if is_stack(&kind) && is_word_for_nodegroup(&wanted.kind) {
                for id in
                    self.history.known_ids(&[&kind.target, &kind.group, &kind.kind, ""], IdPart::Name)?
                {
                    if self.state.nodegroup_names(&id, &wanted.kind).contains(&&*wanted.name) {
                        recalled.extend(self.recall(&id)?.map(|resource| (id, resource)));
                    }
                }
            }
            if !self.state.answers_to(&kind, &wanted.kind) {
                continue;
            }
            let firsts = match wanted.namespace.as_deref().or(namespace) {
                Some(namespace) => vec![kind.within(namespace), kind.within("")],
                None => {
                    self.history.known_ids(&[&kind.target, &kind.group, &kind.kind], IdPart::Namespace)?
                }
            };
            for id in firsts.iter().map(|first| first.named(&wanted.name)) {
                if !self.state.resources.contains_key(&id) || self.may_have_lost_management(&id)? {
                    recalled.extend(self.recall(&id)?.map(|resource| (id, resource)));
                }
            }
        }
        Ok(recalled)
    }

    /// The one that it is in, or was last in.
    pub fn last_set_of(self, id: &ResourceId) -> Option<String> {
        let declared_in = |seq| match self.history.event(seq).ok()?.kind {
            EventKind::Declared(declaration) => Some(declaration.set),
            _ => None,
        };
        let last_declared = || self.history.events_of(id).ok()?.into_iter().rev().find_map(declared_in);
        self.state.set_of(id).map(Into::into).or_else(last_declared)
    }

    /// Whether it began as a manifest, and the state may have forgotten that before its name came back.
    fn may_have_lost_management(self, id: &ResourceId) -> Result<bool> {
        let resource = &self.state.resources[id];
        if resource.desired.declared.is_some() || resource.ownership.last_write.is_some() {
            return Ok(false);
        }
        let first = self.history.events_of(id)?.first().map(|seq| self.history.event(*seq)).transpose()?;
        Ok(first.is_some_and(|first| matches!(first.kind, EventKind::Declared(_))))
    }

    /// The one that is best suggested for a mistyped name.
    fn recall_nearest(self, wanted: &NameRef) -> Result<Recalled> {
        let mut near = Vec::new();
        self.history.visit_ids(&[], IdPart::Name, &mut |id| {
            if id.name.len().abs_diff(wanted.name.len()) <= MOST_TYPOS
                && !self.state.resources.contains_key(&id)
            {
                let distance = distance(&id, wanted);
                near.extend((distance.0 <= MOST_TYPOS).then_some((distance, id)));
            }
            Ok(())
        })?;
        near.sort();
        for (_, id) in near {
            if let Some(resource) = self.recall(&id)? {
                return Ok(vec![(id, resource)]);
            }
        }
        Ok(Recalled::new())
    }

    /// `None` if it is managed, has no events, or has left with a compaction.
    pub fn recall(self, id: &ResourceId) -> Result<Option<Resource>> {
        let events = self.history.events_of(id)?;
        let compacted = self.history.compaction_point().map_or(0, |point| point.through);
        let mut alone = State::default();
        alone.targets.clone_from(&self.state.targets);
        if events.first().is_some_and(|first| *first <= compacted)
            && let Some(resource) = self.history.compacted_resource(id)?
        {
            alone.restore(id.clone(), resource);
        }
        for seq in events.into_iter().filter(|seq| *seq > compacted && *seq <= self.state.seq) {
            alone.apply_without_sweep(&self.history.event(seq)?);
        }
        let mut resource =
            alone.resources.get(id).filter(|resource| resource.desired.declared.is_none()).cloned();
        // Only a composer's event says that its conditions were dropped.
        resource.iter_mut().for_each(|resource| resource.desired.condition = None);
        Ok(resource)
    }
}
