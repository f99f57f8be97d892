//! Who is behind an event, as every answer gives it, or why that is unknown.

use jiff::{SignedDuration, Timestamp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use wherefore_kinds::causes::users;
use wherefore_model::{Attribution, AuditLogStatus, Event, Evidence, Location, Person, Strength};

use crate::transition::Transition;

/// An entry that has been read is matched within this time.
const MATCHING: SignedDuration = SignedDuration::from_secs(10);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Authorship {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub person: Option<NamedPerson>,
    /// Those who may have done it, if no one person can be named.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub candidates: Vec<Person>,
    /// It may also have been somebody whom the log does not show.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub other_candidates: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct NamedPerson {
    #[serde(flatten)]
    pub who: Person,
    pub strength: Strength,
    pub evidence: Evidence,
    /// Of the request.
    #[schemars(with = "String")]
    pub time: Timestamp,
    /// The id of its entry in the audit log.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub entry: Option<String>,
    /// For a command of ours: what its `--actor` said.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub claimed: Option<String>,
}

impl Authorship {
    pub fn named(who: Person, strength: Strength, evidence: Evidence, time: Timestamp) -> Self {
        let person = NamedPerson { who, strength, evidence, time, entry: None, claimed: None };
        Self { person: Some(person), ..Self::default() }
    }

    pub fn of_command(event: &Event) -> Self {
        let Some(actor) = event.actor() else { return Self::default() };
        let mut authorship = Self::named(actor.person(), Strength::Proven, Evidence::Command, event.time);
        authorship.person.iter_mut().for_each(|person| person.claimed.clone_from(&actor.caller.claimed));
        authorship
    }

    pub fn of(attribution: Option<&Attribution>) -> Self {
        let Some(attribution) = attribution else { return Self::default() };
        if let Some(request) = attribution.request() {
            let mut who = request.person.clone();
            who.tool.take_if(|tool| {
                attribution.requests.iter().any(|other| other.person.tool.as_ref() != Some(tool))
            });
            let mut authorship = Self::named(who, attribution.strength, attribution.evidence, request.time);
            authorship.person.iter_mut().for_each(|person| person.entry = Some(request.id.clone()));
            return authorship;
        }
        let mut candidates = Vec::new();
        for request in &attribution.requests {
            if !candidates.contains(&request.person) {
                candidates.push(request.person.clone());
            }
        }
        Self { person: None, candidates, other_candidates: attribution.is_partial }
    }

    pub fn is_empty(&self) -> bool {
        self.person.is_none() && self.candidates.is_empty()
    }

    /// Such as `oncall (kubectl-set)` or `oncall or releaser`.
    pub fn names(&self) -> Option<String> {
        if let Some(NamedPerson { who, strength, evidence, claimed, .. }) = &self.person {
            let reason = match (strength, evidence) {
                (Strength::Proven, _) => None,
                (_, Evidence::Gap) => Some("its only writer in the gap"),
                (_, Evidence::EntryWithoutOptions) => Some("unless it was a dry run"),
                (_, Evidence::Uid) => Some("the only one to delete it then"),
                _ => Some("the only write to it then"),
            };
            let claimed = claimed.as_ref().map(|claimed| format!("claims to be {claimed}"));
            // The cluster vouches for the account, and the rest of its name is the same for every controller.
            let controller = who
                .controller
                .as_ref()
                .filter(|name| users::is_system(who) && who.user.ends_with(*name) && who.acted_as.is_none());
            if let Some(controller) = controller {
                return Some(reason.map_or(controller.clone(), |reason| format!("{controller} ({reason})")));
            }
            let aside =
                Vec::from_iter([who.tool.as_deref(), claimed.as_deref(), reason].into_iter().flatten());
            return Some(if aside.is_empty() {
                who.to_string()
            } else {
                format!("{who} ({})", aside.join(", "))
            });
        }
        let mut names = Vec::new();
        for name in self.candidates.iter().map(ToString::to_string) {
            if !names.contains(&name) {
                names.push(name);
            }
        }
        names.extend(
            (self.other_candidates && !names.is_empty()).then(|| "somebody whom the log lacks".into()),
        );
        (!names.is_empty()).then(|| names.join(" or "))
    }

    pub fn adverb(&self) -> &'static str {
        self.person.as_ref().map_or("", |person| person.strength.adverb())
    }

    /// Such as `probably by oncall (…)`.
    pub fn words(&self) -> Option<String> {
        Some(format!("{}by {}", self.adverb(), self.names()?))
    }
}

/// Why nobody is named. `None` where no log could name anybody.
pub fn reason_for_unknown(
    logs: &[AuditLogStatus],
    location: &Location,
    change: &Transition,
) -> Option<String> {
    let is_stack = location.aws_region().is_some();
    let is_its = |log: &&AuditLogStatus| log.target.as_ref() == Some(&change.id.target);
    let logs = Vec::from_iter(logs.iter().filter(is_its));
    let (time, name) = (change.event.time, if is_stack { "CloudTrail" } else { "the audit log" });
    let start = logs.iter().filter_map(|log| log.from).min();
    let is_awaited = |log: &&AuditLogStatus| {
        (if is_stack { log.from.is_some_and(|from| from <= time) } else { log.until < Some(time) })
            || Timestamp::now().duration_since(time) < MATCHING
    };
    let reason = match location {
        Location::Directory { .. } => return None,
        Location::AuditLog => "the logs do not show the write".into(),
        _ if logs.is_empty() && is_stack => "no daemon has asked CloudTrail".into(),
        _ if logs.is_empty() => "no audit log is read for this cluster".into(),
        _ if let Some(problem) = logs.iter().find_map(|log| log.problem.as_ref()) => {
            format!("{name} cannot be read: {problem}")
        }
        _ if let Some(start) = start.filter(|start| !is_stack && time < *start) => {
            format!(
                "it is outside the span of the audit log, which starts at {}",
                wherefore_model::text::time(start)
            )
        }
        _ if logs.iter().any(is_awaited) => format!("{name} has not delivered it yet"),
        _ => format!("{name} has no entry for it"),
    };
    Some(format!("the person is unknown: {reason}"))
}
