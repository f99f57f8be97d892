//! Which field managers wrote a version. A field that admission or a new default changed keeps its old manager, who
//! did nothing.

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;
use wherefore_core::join_keys::manager_identity;
use wherefore_model::Event;
use wherefore_model::ownership::{self, MANAGER};

/// A manager's time has whole seconds, so a second write this soon may leave it as it was.
const SAME_SECOND: SignedDuration = SignedDuration::from_secs(2);

#[derive(Debug, Default)]
pub struct Writers {
    /// Those who may have.
    pub managers: Vec<String>,
    /// Some entry shows a write, so whoever made the version is among them.
    pub is_certain: bool,
    /// The second of the last write, on the server's clock.
    pub time: Option<Timestamp>,
}

fn timed_entries<'a>(event: &Event, object: &'a Value) -> Vec<(&'a Value, Option<Timestamp>)> {
    let times = event.join_keys.iter().flat_map(|keys| keys.manager_times.iter().copied());
    ownership::entries(object).iter().zip(times.chain(std::iter::repeat(None))).collect()
}

pub fn has_gained(before: &Value, after: &Value) -> bool {
    let mut members = after.as_object().into_iter().flatten();
    members.any(|(key, below)| before.get(key).is_none_or(|earlier| has_gained(earlier, below)))
}

pub fn arrival(event: &Event) -> Timestamp {
    event.join_keys.as_ref().map_or(event.time, |keys| keys.arrived)
}

impl Writers {
    /// `before` is the same object's version before, if it had one.
    pub fn of(before: Option<(&Event, &Value)>, (event, after): (&Event, &Value)) -> Self {
        let earlier = before.map(|(event, object)| timed_entries(event, object)).unwrap_or_default();
        let entries = timed_entries(event, after);
        let has_written = |(entry, time): &(&Value, Option<Timestamp>)| {
            let own = earlier.iter().find(|(other, _)| manager_identity(other) == manager_identity(entry));
            own.is_none_or(|(was, then)| {
                (then.is_some() && then != time) || has_gained(&was["fieldsV1"], &entry["fieldsV1"])
            })
        };
        let (gap, is_certain) = (event.kind.gap(), entries.iter().any(has_written));
        let follows_closely = gap.is_none()
            && before
                .is_some_and(|(earlier, _)| arrival(event).duration_since(arrival(earlier)) < SAME_SECOND);
        let newest = entries.iter().filter_map(|(_, time)| *time).max();
        let may_have_written = |(entry, time): &(&Value, Option<Timestamp>)| match time {
            // Older events have no times, and nor has a write to `scale`.
            None => gap.is_some() || !is_certain,
            Some(time) => {
                let earliest = gap.map_or(arrival(event), |gap| gap.since);
                !is_certain
                    && entry["manager"] != MANAGER
                    && Some(*time) == newest
                    && (follows_closely || earliest.duration_since(*time) < SAME_SECOND)
            }
        };
        let writers = entries.iter().filter(|entry| has_written(entry) || may_have_written(entry));
        let mut managers =
            Vec::from_iter(writers.filter_map(|(entry, _)| Some(entry["manager"].as_str()?.to_owned())));
        managers.dedup();
        let time = entries.iter().filter(|entry| has_written(entry)).filter_map(|(_, time)| *time).max();
        Self { managers, is_certain, time }
    }

    pub fn has(&self, manager: &str) -> bool {
        self.managers.iter().any(|own| own == manager)
    }
}
