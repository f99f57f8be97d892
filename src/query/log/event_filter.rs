//! The filters of `log` by type, action and set.

use std::sync::LazyLock;

use wherefore_core::storage::History;
use wherefore_model::{ActionKind, Error, Event, EventKind, Result, Selection};

use super::{ACTIONS, LogFilter, Membership};

/// Each `type` that an event can have.
pub static EVENT_TYPES: LazyLock<Vec<String>> = LazyLock::new(|| {
    let schema = schemars::schema_for!(EventKind);
    let variants = schema.as_value()["oneOf"].as_array().into_iter().flatten();
    variants.filter_map(|variant| variant["properties"]["type"]["const"].as_str()).map(Into::into).collect()
});

pub struct EventFilter<'a> {
    history: &'a dyn History,
    filter: &'a LogFilter,
    set: Option<&'a str>,
    membership: Membership<'a>,
}

impl<'a> EventFilter<'a> {
    pub fn new(history: &'a dyn History, selection: &'a Selection, filter: &'a LogFilter) -> Result<Self> {
        if let Some(unknown) = filter.action.filter(|action| !ACTIONS.contains(action)) {
            return Err(Error::input(format!("there is no action `{unknown}`"))
                .hint(format!("the actions are: {}", ACTIONS.map(|action| action.to_string()).join(", "))));
        }
        if let Some(unknown) = filter.event_type.as_ref().filter(|given| !EVENT_TYPES.contains(given)) {
            return Err(Error::input(format!("there is no type of event `{unknown}`"))
                .hint(format!("the types are: {}", EVENT_TYPES.join(", "))));
        }
        Ok(Self { history, filter, set: selection.set.as_deref(), membership: Membership::new(history) })
    }

    pub fn passes(&mut self, event: &Event) -> Result<bool> {
        let (LogFilter { action, event_type, .. }, set) = (self.filter, self.set);
        Ok(event_type.as_ref().is_none_or(|wanted| serde_json::json!(event.kind)["type"] == *wanted)
            && action.map_or(Ok(true), |action| self.is_action(event, action))?
            && set.map_or(Ok(true), |set| self.is_in_set(event, set))?)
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
            return self.membership.was_member(id, event.seq, set);
        }
        for effect in self.history.effects(event.seq)? {
            if self
                .history
                .event(effect)?
                .resource
                .map_or(Ok(false), |id| self.membership.was_member(&id, effect, set))?
            {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

fn action_kind(kind: &EventKind) -> Option<ActionKind> {
    match kind {
        EventKind::Skipped(_) => Some(ActionKind::Skip),
        EventKind::Decided(action) => Some(action.verb.action_kind()),
        _ => None,
    }
}
