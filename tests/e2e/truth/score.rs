//! Asks `why` about each real change, and compares the answer with the judge's.

use std::collections::{BTreeMap, HashMap};
use std::fmt::{self, Display};

use jiff::Timestamp;
use serde_json::Value;

use super::judge::{Change, Judge};
use crate::support::Project;

const MISSES_SHOWN: usize = 8;

#[derive(Default)]
pub struct Tally {
    all: usize,
    missed: Vec<String>,
}

impl Tally {
    fn count(&mut self, is_hit: bool, change: &Change, event: Option<u64>) {
        self.all += 1;
        self.missed.extend((!is_hit).then(|| format!("event {event:?}: {change:?}")));
    }

    pub fn share(&self) -> f64 {
        1.0 - self.missed.len() as f64 / self.all as f64
    }
}

#[derive(Default)]
pub struct Score {
    pub wrong: Vec<String>,
    pub named: Tally,
    pub traced: Tally,
}

/// The steps that an explanation gives as causes, at any depth.
fn causes(step: &Value) -> Vec<&Value> {
    let direct = step["because"].as_array().into_iter().flatten();
    direct.flat_map(|cause| [cause].into_iter().chain(causes(cause))).collect()
}

fn time_of(event: &Value) -> Timestamp {
    event["time"].as_str().unwrap().parse().unwrap()
}

/// The event in which each change was recorded.
fn events_of<'j>(project: &Project, judge: &'j Judge) -> Vec<(&'j Change, Option<u64>)> {
    let mut by_object = HashMap::<_, Vec<Value>>::new();
    for event in project.events().into_iter().filter(|event| !event["join_keys"].is_null()) {
        let key = ["kind", "namespace", "name"]
            .map(|part| event["resource"][part].as_str().unwrap_or_default().to_owned());
        by_object.entry(key).or_default().push(event);
    }
    let find = |change: &Change| {
        let events = by_object.get(&[change.kind, &change.namespace, &change.name].map(String::from))?;
        let is_its = |event: &&Value| match &change.version {
            Some(version) => event["join_keys"]["resource_version"] == **version,
            None => {
                let is_deletion = ["deleted", "evicted", "marked for deletion"]
                    .iter()
                    .any(|word| event["outside"] == *word);
                is_deletion && time_of(event) >= change.time
            }
        };
        events.iter().find(is_its)?["seq"].as_u64()
    };
    Vec::from_iter(judge.changes.iter().map(|change| (change, find(change))))
}

impl Score {
    pub fn of(project: &Project, judge: &Judge) -> Self {
        let (mut score, events) = (Self::default(), events_of(project, judge));
        let changes =
            BTreeMap::from_iter(events.iter().filter_map(|(change, event)| Some(((*event)?, *change))));
        for (change, event) in events {
            let why = event
                .map(|event| project.json(&format!("why --event {event} --at {event}"))["explanation"].take())
                .unwrap_or_default();
            let (steps, root) = (causes(&why), judge.root_user(change));
            // A write of ours is by whoever applied its manifest.
            let person = &steps
                .iter()
                .find(|step| change.tool == "wherefore" && step["file"].is_string())
                .unwrap_or(&&why)["person"];
            let mut faults = Vec::from_iter(wrong_name(change, person, &why));
            let mut has_root = false;
            for step in steps {
                let summary = step["summary"].as_str().unwrap();
                let is_true = match changes.get(&step["event"].as_u64().unwrap()) {
                    _ if summary.starts_with("the schedule of") => {
                        has_root = true;
                        change.workload() == "tick"
                    }
                    _ if summary.contains("Helm") => {
                        change.workload() == "cart" && time_of(step) >= judge.began(change)
                    }
                    _ if summary.contains(" chose ") || summary.starts_with("it found") => {
                        change.workload() == "scaled"
                    }
                    Some(cause) => {
                        has_root |= cause.is_by_person();
                        judge.leads_to(cause, change) && !change.is_by_person()
                            || (cause.kind == "Node" && cause.user == change.user)
                    }
                    None => {
                        time_of(step) >= judge.began(change)
                            && step["person"].get("user").is_none_or(|user| user.as_str() == root)
                    }
                };
                faults.extend((!is_true).then(|| format!("because {summary}")));
            }
            score
                .wrong
                .extend(faults.iter().map(|fault| format!("event {event:?}: {fault}, for {change:?}")));
            score.named.count(person["user"] == change.user, change, event);
            if change.is_by_controller {
                score.traced.count(has_root, change, event);
            }
        }
        score
    }
}

fn wrong_name(change: &Change, person: &Value, why: &Value) -> Option<String> {
    let is_wrong = |member: &str, truth: &str| person.get(member).is_some_and(|given| given != truth);
    let lacks_user =
        why["candidates"].as_array().is_some_and(|all| all.iter().all(|one| one["user"] != change.user));
    let managers =
        why["changes"].as_array().into_iter().flatten().filter_map(|field| field["manager"].as_str());
    let has_wrong_manager = managers.into_iter().any(|manager| manager != change.tool);
    (is_wrong("user", &change.user) || is_wrong("tool", &change.tool) || lacks_user || has_wrong_manager)
        .then(|| why["summary"].to_string())
}

impl Display for Score {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} wrong", self.wrong.len())?;
        for (name, tally) in [("named", &self.named), ("traced", &self.traced)] {
            write!(
                f,
                ", {name} {} of {} ({:.1}%)",
                tally.all - tally.missed.len(),
                tally.all,
                100.0 * tally.share()
            )?;
        }
        let missed = [("not named", &self.named), ("not traced", &self.traced)]
            .into_iter()
            .filter(|(_, tally)| tally.share() > 0.5);
        let missed = missed
            .flat_map(|(name, tally)| tally.missed.iter().take(MISSES_SHOWN).map(move |line| (name, line)));
        self.wrong
            .iter()
            .map(|line| ("wrong", line))
            .chain(missed)
            .try_for_each(|(name, line)| write!(f, "\n  {name}: {line}"))
    }
}
