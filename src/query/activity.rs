//! How many events there are in each stretch of time. It reads only the events at the borders.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use wherefore_core::storage::IdPart;
use wherefore_model::{Context, Moment, Result, Seq};

use crate::View;
use crate::log::range;
use crate::moment::just_before;
use crate::timeline::Timeline;

const MOST_STEPS: i64 = 60;
const DAY: i64 = 86_400;
/// In seconds. Anything longer is whole days.
const ROUND_STEPS: [i64; 14] = [1, 2, 5, 15, 30, 60, 120, 300, 900, 1_800, 3_600, 7_200, 21_600, 43_200];

#[derive(Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Activity {
    /// Of the first step.
    #[schemars(with = "String")]
    pub start: Timestamp,
    pub step_seconds: i64,
    /// The events in each step, whatever they are about.
    pub events: Vec<u64>,
}

pub fn activity(view: View, since: Option<Moment>, until: Option<Moment>) -> Result<Activity> {
    let (after, last, _) = range(view, since, until, 0)?;
    let timeline = Timeline::of(view.history, Timestamp::now())?;
    let Some((earliest, latest)) = timeline.span()? else { return Ok(Activity::default()) };
    let time_of = |moment, seq| match moment {
        Some(Moment::Time(time)) => Ok(Some(time)),
        _ => (after < last).then(|| Ok(view.history.event(seq)?.time.clamp(earliest, latest))).transpose(),
    };
    let Some((from, to)) = time_of(since, after + 1)?.zip(time_of(until, last)?) else {
        return Ok(Activity::default());
    };
    let (from, to) = (from.as_second(), to.as_second().max(from.as_second()));
    let least = (to - from) / MOST_STEPS + 1;
    let step = ROUND_STEPS.into_iter().find(|step| *step >= least).unwrap_or((least / DAY + 1) * DAY);
    let border = |number: i64| {
        let second = (number * step).clamp(Timestamp::MIN.as_second(), Timestamp::MAX.as_second());
        Timestamp::from_second(second).cannot("divide the time")
    };
    let visible = view.visibility.map(|_| events_about_resources(view)).transpose()?;
    let count_to = |last| visible.as_ref().map_or(last, |all| all.partition_point(|seq| *seq <= last) as Seq);
    let (mut events, mut counted) = (Vec::new(), after);
    for number in from.div_euclid(step)..=to.div_euclid(step) {
        let reached = timeline.last_until(just_before(border(number + 1)?))?.latest.min(last).max(counted);
        events.push(count_to(reached) - count_to(std::mem::replace(&mut counted, reached)));
    }
    Ok(Activity { start: border(from.div_euclid(step))?, step_seconds: step, events })
}

/// In order.
fn events_about_resources(view: View) -> Result<Vec<Seq>> {
    let mut all = Vec::new();
    view.history.visit_ids(&[], IdPart::Name, &mut |id| {
        if !id.is_collection() {
            all.extend(view.history.events_of(&id)?);
        }
        Ok(())
    })?;
    all.sort_unstable();
    Ok(all)
}
