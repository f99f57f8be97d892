//! `pause` and `resume`, of a resource, of a set, or of every set.

use std::time::Duration;

use jiff::Timestamp;
use wherefore_core::secrets::without_credentials;
use wherefore_core::state::{PauseScope, Resource, State};
use wherefore_model::request::{ActionReport, CommandResult, ResourcesRequest};
use wherefore_model::text::{counted, time};
use wherefore_model::{ALL_SETS, ActionKind, Error, EventKind, NewEvent, Reason, ResourceId, Result};
use wherefore_query::pause::words;

use super::Accepted;

const LONGEST_PAUSE: Duration = Duration::from_secs(365 * 24 * 3600);

/// When the pause that is asked for ends by itself.
pub fn end_of(request: &ResourcesRequest, now: Timestamp) -> Result<Option<Timestamp>> {
    let end = |duration: Duration| {
        now.checked_add(duration).ok().filter(|_| !duration.is_zero() && duration <= LONGEST_PAUSE)
    };
    let refusal = || {
        Error::input("a pause ends after more than no time, and within a year")
            .hint("without --for, it lasts until `resume`")
    };
    request.duration_ms.map(|ms| end(Duration::from_millis(ms)).ok_or_else(refusal)).transpose()
}

impl Accepted {
    pub(super) fn pause(
        &mut self,
        state: &State,
        id: &ResourceId,
        message: Option<&str>,
        until: Option<Timestamp>,
    ) {
        let earlier = state.resources.get(id).map(|known| &known.desired).filter(|it| it.paused.is_some());
        // Somebody is counting on that one.
        if let Some((end, until)) = earlier.map(|earlier| earlier.paused_until).zip(until)
            && end.is_none_or(|end| end > until)
        {
            let end = end.map_or("it is resumed".into(), time);
            return self.skip(
                id,
                Reason::Requested,
                format!("it is already paused until {end}, and stays so"),
            );
        }
        let message = without_credentials(message.unwrap_or_default().into());
        self.new_events.push(NewEvent::about(id, EventKind::Paused { message, until }));
        let size =
            id.is_set().then(|| format!("with {}", counted(state.members_of(&id.name).count(), "resource")));
        let details =
            Vec::from_iter(size.into_iter().chain(until.map(|until| format!("until {}", time(until)))));
        let message =
            if details.is_empty() { "paused".into() } else { format!("paused: {}", details.join(", ")) };
        let mut report = ActionReport::new(id, ActionKind::Pause, Reason::Requested, message);
        report.notes.extend(earlier.map(|_| "this takes the place of its earlier pause".into()));
        self.reports.push(report);
    }

    /// It ends the resource's own pause, and is not done while another holds it.
    pub(super) fn resume(&mut self, state: &State, id: &ResourceId, resource: &Resource) {
        if state.pause_of(resource).is_none() {
            return self.skip(id, Reason::NotPaused, "it is not paused");
        }
        self.new_events.extend(resource.desired.paused.map(|_| NewEvent::about(id, EventKind::Resumed)));
        self.retried.push(id.clone());
        self.reports.push(
            match state.pauses_of(resource).find(|pause| pause.scope != PauseScope::Resource) {
                Some(other) => still_paused(other.scope, id, resource, CommandResult::Held),
                None => ActionReport::new(id, ActionKind::Resume, Reason::Requested, "resumed"),
            },
        );
    }

    /// It leaves its members' own pauses, which are somebody else's word.
    pub(super) fn resume_set(&mut self, state: &State, set: &str) {
        let (id, scope) =
            (ResourceId::set(set), if set == ALL_SETS { PauseScope::All } else { PauseScope::Set });
        let is_paused = state.paused_sets.contains_key(set);
        self.new_events.extend(is_paused.then(|| NewEvent::about(&id, EventKind::Resumed)));
        if scope == PauseScope::Set && state.paused_sets.contains_key(ALL_SETS) {
            return self.reports.push(still_paused(
                PauseScope::All,
                &id,
                &Resource::default(),
                CommandResult::Held,
            ));
        }
        match is_paused {
            true => {
                self.reports.push(ActionReport::new(&id, ActionKind::Resume, Reason::Requested, "resumed"))
            }
            false => self.skip(&id, Reason::NotPaused, "it is not paused"),
        }
        for other in state.paused_sets.keys().filter(|other| scope == PauseScope::All && *other != ALL_SETS) {
            let report = ActionReport::new(
                &ResourceId::set(other),
                ActionKind::Skip,
                Reason::Paused,
                "it is still paused",
            );
            self.reports
                .push(ActionReport { hint: Some(format!("wherefore resume --set {other}")), ..report });
        }
        for (id, member, _) in state.members_of(set) {
            match state.pauses_of(member).find(|pause| pause.scope != scope).map(|other| other.scope) {
                Some(PauseScope::Set) => {}
                Some(other) => self.reports.push(still_paused(other, id, member, CommandResult::Done)),
                None => self.retried.extend(is_paused.then(|| id.clone())),
            }
        }
    }
}

fn still_paused(
    scope: PauseScope,
    id: &ResourceId,
    resource: &Resource,
    result: CommandResult,
) -> ActionReport {
    let (message, hint) = words(scope, id, resource);
    let report = ActionReport::new(id, ActionKind::Skip, Reason::Paused, format!("it is still {message}"));
    ActionReport { result, hint: Some(hint), ..report }
}
