//! Which resources a selection stands for when it names none: by target, namespace, kind, set and labels.

use std::cell::RefCell;
use std::collections::HashMap;

use wherefore_core::compose::LabelFilter;
use wherefore_core::state::{Resource, State};
use wherefore_core::storage::{History, IdPart};
use wherefore_kinds::stack::is_word_for_nodegroup;
use wherefore_model::text::first_few;
use wherefore_model::{Error, ResourceId, Result};

use super::Resolver;
use crate::View;
use crate::versions::{is_declared_version, is_live_version};

pub struct Listing<'r> {
    resolver: &'r Resolver<'r, 'r>,
    labels: LabelFilter,
    /// By group and kind. Finding out may take reading a CRD.
    is_of_kind: RefCell<HashMap<(String, String), bool>>,
    had_labels: RefCell<HashMap<ResourceId, bool>>,
}

/// A set that has lost all its members is known still.
pub fn check_set(state: &State, set: &str) -> Result<()> {
    if state.set_changes.contains_key(set) || state.sets.contains_key(set) || state.set_names().contains(set)
    {
        return Ok(());
    }
    let (error, known) =
        (Error::not_found(format!("there is no set {set}")), Vec::from_iter(state.set_names()));
    Err(if known.is_empty() { error } else { error.hint(format!("the sets are: {}", first_few(&known))) })
}

fn check_kind(state: &State, history: Option<&dyn History>, word: &str) -> Result<()> {
    let gone = history.map(|history| history.known_ids(&[], IdPart::Kind)).transpose()?;
    if is_word_for_nodegroup(word)
        || wherefore_kinds::built_in().iter().any(|kind| kind.answers_to(word))
        || state.first_of_each_kind().chain(gone.iter().flatten()).any(|id| state.answers_to(id, word))
    {
        return Ok(());
    }
    let named = state.resources.keys().find(|id| id.name == word);
    Err(Error::not_found(format!("nothing of the kind `{word}` is known")).hint(match named {
        Some(id) => format!("did you mean {}?", id.as_argument()),
        None => "write KIND/NAME or KIND NAME, such as deployment/web".into(),
    }))
}

impl<'r> Listing<'r> {
    /// Refuses a target, kind or set that is not known, since an empty answer would pass for a true one.
    pub fn new(resolver: &'r Resolver<'r, 'r>, history: Option<&dyn History>) -> Result<Self> {
        let (state, selection) = (resolver.state, resolver.selection);
        resolver.check_target()?;
        selection.set.iter().try_for_each(|set| check_set(state, set))?;
        selection.kind.iter().try_for_each(|kind| check_kind(state, history, &kind.to_lowercase()))?;
        let (is_of_kind, had_labels) = Default::default();
        Ok(Self {
            resolver,
            labels: LabelFilter::new(selection.selector.as_deref())?,
            is_of_kind,
            had_labels,
        })
    }

    pub fn takes_all(&self) -> bool {
        let selection = self.resolver.selection;
        [&selection.namespace, &selection.target, &selection.kind, &selection.selector]
            .iter()
            .all(|it| it.is_none())
    }

    /// By target, namespace and kind.
    pub fn covers(&self, id: &ResourceId) -> bool {
        self.resolver.covers(id) && self.is_of_kind(id)
    }

    pub fn is_of_kind(&self, id: &ResourceId) -> bool {
        let Some(word) = self.resolver.selection.kind.as_ref().map(|word| word.to_lowercase()) else {
            return true;
        };
        let (state, mut known) = (self.resolver.state, self.is_of_kind.borrow_mut());
        *known.entry((id.group.clone(), id.kind.clone())).or_insert_with(|| state.answers_to(id, &word))
            || !state.nodegroup_names(id, &word).is_empty()
    }

    /// As it is now. The labels are the live object's, or else the manifest's.
    pub fn has(&self, id: &ResourceId, resource: &Resource) -> bool {
        let declared = resource.desired.declared.as_deref();
        let is_member = |set: &String| declared.is_some_and(|desired| desired.declaration.set == *set);
        self.covers(id)
            && self.resolver.selection.set.as_ref().is_none_or(is_member)
            && (self.labels.takes_all() || self.has_labels(id, resource) == Some(true))
    }

    fn has_labels(&self, id: &ResourceId, resource: &Resource) -> Option<bool> {
        // A deployed stack has no labels, though its manifest may.
        let live =
            resource.object().filter(|_| !self.resolver.state.is_aws(&id.target)).map(|live| &live.document);
        Some(self.labels.takes(live.or(resource.desired.declared.as_ref().map(|desired| &desired.document))?))
    }

    /// For a question about the past: what is gone counts by the labels that it had last. It leaves the set aside.
    pub fn had(&self, view: View, id: &ResourceId) -> Result<bool> {
        if !self.covers(id) || self.labels.takes_all() {
            return Ok(self.covers(id));
        }
        if let Some(known) = self.had_labels.borrow().get(id) {
            return Ok(*known);
        }
        let mut had = view.state.resources.get(id).and_then(|resource| self.has_labels(id, resource));
        let mut events = if had.is_none() { view.history.events_of(id)? } else { Vec::new() };
        while let (None, Some(seq)) = (had, events.pop()) {
            let event = view.history.event(seq)?;
            let counts = seq <= view.state.seq && (is_live_version(&event) || is_declared_version(&event));
            had = event.document.filter(|_| counts).map(|document| self.labels.takes(&document));
        }
        self.had_labels.borrow_mut().insert(id.clone(), had == Some(true));
        Ok(had == Some(true))
    }
}
