//! `history`: one row for each root cause, with all that followed from it counted in.

mod effects;
mod fights;
mod groups;
mod proposals;
mod roots;
mod scan;
mod syncs;
mod tally;
mod text;
mod words;

use std::num::{NonZeroU64, NonZeroUsize};

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use wherefore_model::proposals::Approval;
use wherefore_model::sources::Cause;
use wherefore_model::{CompactionPoint, ResourceId, Result, Selection, Seq, Strength};

pub(crate) use self::effects::is_told_by_its_write;
pub use self::effects::{EffectsOptions, RootEffects, effects};
pub use self::fights::{Fight, Opponent};
use self::groups::groups;
pub use self::text::MatchedChange;
use self::text::TextFilter;
use crate::View;
use crate::authorship::Authorship;
use crate::causes::Tracer;
use crate::log::{LogFilter, lack_of_names, range};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct HistoryOptions {
    /// Only this many rows, the newest.
    pub limit: Option<NonZeroUsize>,
    /// Reads only this many events, the newest.
    pub depth: Option<NonZeroU64>,
    /// Words that a row, or a change that it counts, must have.
    pub text: Option<String>,
    /// In which those words can be times.
    pub zone: Option<String>,
    /// A fight over drift is one row.
    pub fights: bool,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct RootCauses {
    /// Oldest first.
    pub rows: Vec<RootCause>,
    /// Events up to here were asked for too, and are not counted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub compacted: Option<CompactionPoint>,
    /// With `actor`: why that person's changes may be missing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    /// The last event that was read.
    #[serde(default)]
    pub last: Seq,
    /// Set if `depth` has left events unread: the time of the first that was read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub read_since: Option<Timestamp>,
    /// `limit` has left out older rows.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub more: bool,
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct RootCause {
    /// For `why --event` and `rollback --to`.
    pub event: Seq,
    #[schemars(with = "String")]
    pub time: Timestamp,
    /// A person with their tool, a schedule or an autoscaler, in words.
    pub who: String,
    #[serde(flatten)]
    pub authorship: Authorship,
    /// What that event is about, unless it is a command.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resource: Option<ResourceId>,
    pub what: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approval: Option<Approval>,
    /// For a source's sync: what in the repository is behind it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub causes: Vec<Cause>,
    /// The pods and machines that came and went because of it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub impact: Option<String>,
    /// Of the weakest link to any change that is counted in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub strength: Option<Strength>,
    /// It stays the same while the row grows.
    #[serde(default)]
    pub key: String,
    /// The first and the last event that are counted in, for `/v1/effects`.
    #[serde(default)]
    pub span: [Seq; 2],
    /// It began before the events that were read, so its counts may be too low.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub partial: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fight: Option<Fight>,
    /// With `text`: a changed field that has any of the words.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub matched: Option<MatchedChange>,
}

/// The events that a row counts, each with the strength of its weakest link to the root.
pub(crate) type Members = Vec<(Seq, Strength)>;

/// The row of a command, without what followed from it.
pub(crate) fn row_of_command(tracer: &Tracer, event: &wherefore_model::Event) -> Result<RootCause> {
    words::of_our_own(tracer, event, &tally::Tally::default(), RootCause::default())
}

/// `filter` has no action, and no page.
pub fn history(
    view: View,
    selection: &Selection,
    filter: &LogFilter,
    options: &HistoryOptions,
) -> Result<RootCauses> {
    with_members(&Tracer::new(view), selection, filter, options).map(|(history, _)| history)
}

pub(crate) fn with_members(
    tracer: &Tracer,
    selection: &Selection,
    filter: &LogFilter,
    options: &HistoryOptions,
) -> Result<(RootCauses, Vec<Members>)> {
    let history = tracer.view.history;
    let (asked_after, last, compacted) = range(tracer.view, filter.since, filter.until, 0)?;
    let after = options.depth.map_or(0, |depth| last.saturating_sub(depth.get())).max(asked_after);
    let first_time = (after < last).then(|| history.event(after + 1)).transpose()?.map(|event| event.time);
    let read_since = first_time.filter(|_| after > asked_after);
    let text = TextFilter::new(options)?;
    let mut rows = Vec::new();
    for group in groups(tracer, selection, filter, &text, after + 1..=last)? {
        let began_earlier =
            group.root.origin.as_ref().is_some_and(|it| after > 0 && Some(it.time) < first_time);
        let row = RootCause {
            key: group.root.key().to_string(),
            span: group.span(),
            partial: group.root.event <= after || began_earlier,
            ..words::row(tracer, &group.root, &group.tally)?
        };
        rows.push((row, group));
    }
    rows.sort_by_key(|(row, _)| row.event);
    rows.retain_mut(|(row, group)| text.passes(row, &mut group.search));
    if options.fights {
        rows = fights::fold(tracer, rows, read_since)?;
    }
    let surplus = options.limit.map_or(0, |limit| rows.len().saturating_sub(limit.get()));
    let (rows, members) = rows.into_iter().skip(surplus).map(|(row, group)| (row, group.members)).unzip();
    let note = filter.actor.as_ref().and_then(|_| lack_of_names(tracer));
    let compacted = compacted.filter(|_| read_since.is_none());
    Ok((RootCauses { rows, compacted, note, last, read_since, more: surplus > 0 }, members))
}
