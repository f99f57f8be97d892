//! The filters of `log` that look beyond an event itself: by set and action.

use std::collections::HashMap;

use wherefore_core::storage::History;
use wherefore_model::{ActionKind, Error, Event, EventKind, ResourceId, Result, Seq, Skip};

use super::{ACTIONS, LogFilter};

pub struct EventFilter<'a> {
    history: &'a dyn History,
    filter: &'a LogFilter,
    /// Each resource's events, with whether it was in the set at those that have been asked about.
    membership: HashMap<ResourceId, Vec<(Seq, Option<bool>)>>,
}

impl<'a> EventFilter<'a> {
    pub fn new(history: &'a dyn History, filter: &'a LogFilter) -> Result<Self> {
        if let Some(unknown) = filter.action.filter(|action| !ACTIONS.contains(action)) {
            return Err(Error::input(format!("there is no action `{unknown}`"))
                .hint(format!("the actions are: {}", ACTIONS.map(|action| action.to_string()).join(", "))));
        }
        Ok(Self { history, filter, membership: HashMap::new() })
    }

    pub fn passes(&mut self, event: &Event) -> Result<bool> {
        let LogFilter { set, action, .. } = self.filter;
        Ok(action.map_or(Ok(true), |action| self.is_action(event, action))?
            && set.as_ref().map_or(Ok(true), |set| self.is_in_set(event, set))?)
    }

    /// A result counts as the action that was decided.
    fn is_action(&self, event: &Event, wanted: ActionKind) -> Result<bool> {
        let action = match (&event.kind, event.causes.first()) {
            (EventKind::Finished(_), Some(decision)) => action_kind(&self.history.event(*decision)?.kind),
            (kind, _) => action_kind(kind),
        };
        Ok(action == Some(wanted))
    }

    /// A command counts if it touched a member.
    fn is_in_set(&mut self, event: &Event, set: &str) -> Result<bool> {
        if let Some(id) = &event.resource {
            return self.was_member(id, event.seq, set);
        }
        for effect in self.history.effects(event.seq)? {
            if self
                .history
                .event(effect)?
                .resource
                .map_or(Ok(false), |id| self.was_member(&id, effect, set))?
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Membership runs from a declaration to the event that ends its management.
    fn was_member(&mut self, id: &ResourceId, seq: Seq, set: &str) -> Result<bool> {
        if !self.membership.contains_key(id) {
            let history = self.history.events_of(id)?.into_iter().map(|seq| (seq, None)).collect();
            self.membership.insert(id.clone(), history);
        }
        let history = self.membership.entry(id.clone()).or_default();
        let known = history.partition_point(|(other, _)| *other <= seq);
        let mut is_member = false;
        for (earlier, answer) in history[..known].iter().rev() {
            is_member = match (self.history.event(*earlier)?.kind, answer) {
                (EventKind::Declared(declaration), _) => declaration.set == set,
                (EventKind::Forgotten | EventKind::Skipped(Skip::Gone | Skip::NotOurs), _)
                    if *earlier < seq =>
                {
                    false
                }
                (_, Some(answer)) => *answer,
                (_, None) => continue,
            };
            break;
        }
        if let Some((_, answer)) = history[..known].last_mut() {
            *answer = Some(is_member);
        }
        Ok(is_member)
    }
}

fn action_kind(kind: &EventKind) -> Option<ActionKind> {
    match kind {
        EventKind::Skipped(_) => Some(ActionKind::Skip),
        EventKind::Decided(action) => Some(action.verb.action_kind()),
        _ => None,
    }
}
