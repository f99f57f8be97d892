//! What a valid command comes to.

use std::collections::BTreeSet;
use wherefore_core::state::State;
use wherefore_model::request::ActionReport;
use wherefore_model::{ActionKind, EventKind, KindInfo, Location, NewEvent, Reason, ResourceId, Seq};

#[derive(Default)]
pub struct Accepted {
    /// Each is caused by the command's own event, which goes before them.
    pub new_events: Vec<NewEvent>,
    /// What the command waits for.
    pub awaited: Vec<ResourceId>,
    /// What is settled already.
    pub reports: Vec<ActionReport>,
    /// The collections to record whole from now on.
    pub observed: Vec<ResourceId>,
    /// Where it acts.
    pub targets: BTreeSet<String>,
    /// The context that it names, if its cluster is recorded under another name.
    pub through: Option<String>,
    /// Their recorded documents are masked by an earlier rule, and are brought up to date first.
    pub remasked: Vec<ResourceId>,
    /// They are refused, held or paused, and it may change that.
    pub retried: Vec<ResourceId>,
    /// It is only recorded.
    pub needs_activation: bool,
    /// The proposal that it is.
    pub proposed: Option<Seq>,
}

impl Accepted {
    /// The target's name. A context can come to mean another cluster, which is then another target.
    pub fn target(&mut self, state: &State, location: &Location) -> String {
        let name = state.target_at(location).cloned().unwrap_or_else(|| {
            let mut names =
                [location.to_string()].into_iter().chain((2..).map(|count| format!("{location}#{count}")));
            names.find(|name| !state.targets.contains_key(name)).unwrap_or_default()
        });
        let known = state.targets.get(&name);
        let location = match (location, known) {
            // One set's credentials never become another's.
            (Location::Aws { account, region, .. }, _) => Location::aws(account, region),
            (_, Some(known)) => updated(known, location),
            (_, None) => location.clone(),
        };
        let is_new = known != Some(&location);
        let new_event = NewEvent::new(EventKind::Target { name: name.clone(), location });
        if is_new && !self.new_events.contains(&new_event) {
            self.new_events.push(new_event);
        }
        self.targets.insert(name.clone());
        name
    }

    /// From now on these are reached through this context, whatever others in the same cluster are reached through.
    pub(super) fn reach_through(&mut self, state: &State, location: &Location, ids: &[ResourceId]) {
        let Some((target, known)) =
            state.target_at(location).and_then(|name| state.targets.get_key_value(name))
        else {
            return;
        };
        let context = Some(location).filter(|location| location.to_string() != known.to_string());
        self.through = Some(location.to_string()).filter(|through| target.split('#').next() != Some(through));
        let is_other = |id: &&ResourceId| {
            id.target == *target
                && state.resources.get(id).and_then(|known| known.desired.context.as_deref()) != context
        };
        let chosen = ids
            .iter()
            .filter(is_other)
            .map(|id| NewEvent::about(id, EventKind::ContextChosen { location: context.cloned() }));
        // Before they are declared, which starts their watches.
        self.new_events.splice(..0, chosen);
    }

    /// A question contacts no server, so what one calls the kinds of these is recorded.
    pub(super) fn note_short_names(&mut self, state: &State, served: &[KindInfo], ids: &[ResourceId]) {
        let mut seen = BTreeSet::new();
        for id in ids.iter().filter(|id| seen.insert((&id.group, &id.kind))) {
            let Some(kind) = served.iter().find(|kind| id.is(&kind.group, &kind.kind)) else { continue };
            let known = state.kind_of(id);
            if !kind.aliases.iter().all(|name| known.answers_to(name)) {
                let KindInfo { group, kind, aliases: names, .. } = kind.clone();
                self.new_events.push(NewEvent::new(EventKind::ShortNames { group, kind, names }));
            }
        }
    }

    pub(super) fn skip(&mut self, id: &ResourceId, reason: Reason, message: impl Into<String>) {
        self.reports.push(ActionReport::new(id, ActionKind::Skip, reason, message));
    }
}

/// A target keeps the context by which it was first reached. It takes a new address only if that context is still
/// sure to be recognised.
fn updated(known: &Location, given: &Location) -> Location {
    match (known, given) {
        (
            Location::Kubernetes { context, identity: old },
            Location::Kubernetes { context: other, identity },
        ) if context != other => {
            let identity = if old.uid.is_some() && identity.uid.is_some() { identity } else { old };
            Location::Kubernetes { context: context.clone(), identity: identity.clone() }
        }
        _ => given.clone(),
    }
}
