//! A point in history: an event number, a time, or an age.

use std::str::FromStr;

use jiff::{Span, SpanRelativeTo, Timestamp};
use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::model::{Fact, Seq};
use crate::projection::Store;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum Moment {
    Event(Seq),
    Time(Timestamp),
}

impl Moment {
    /// A change is whole or absent, so a moment inside one moves to its last event.
    pub fn end_of_change(self, store: &Store) -> Result<Self> {
        let seq = self.seq(store)?;
        let next = (seq < store.head().seq).then(|| store.event(seq + 1)).transpose()?;
        match next.and_then(|next| next.causes.last().copied()) {
            Some(cause) if !store.lacks(cause) && matches!(store.event(cause)?.fact, Fact::Change { .. }) => {
                Ok(Self::Event(store.effects(cause)?.into_iter().fold(seq, Seq::max)))
            }
            _ => Ok(Self::Event(seq)),
        }
    }

    /// The last event at or before it.
    pub fn seq(self, store: &Store) -> Result<Seq> {
        let seq = match self {
            Self::Event(seq) if seq > store.head().seq => return Err(store.head().refuse(seq)),
            Self::Event(seq) => seq,
            Self::Time(time) => store.seq_at(time)?,
        };
        match store.horizon().filter(|horizon| seq < horizon.through) {
            Some(horizon) => Err(horizon.refuse("the state of then is not kept")),
            None => Ok(seq),
        }
    }

    /// The last event before it, or a compacted one.
    pub fn last_before(self, store: &Store) -> Result<Seq> {
        match self {
            Self::Event(seq) if seq.saturating_sub(1) <= store.head().seq => Ok(seq.saturating_sub(1)),
            Self::Event(_) => self.seq(store),
            Self::Time(time) => store.seq_at(just_before(time)),
        }
    }
}

/// Such as `2h` or `30d`.
pub fn age(text: &str) -> Option<jiff::SignedDuration> {
    text.parse::<Span>().ok()?.to_duration(SpanRelativeTo::days_are_24_hours()).ok()
}

pub(super) fn just_before(time: Timestamp) -> Timestamp {
    time.checked_sub(jiff::SignedDuration::from_nanos(1)).unwrap_or(time)
}

impl FromStr for Moment {
    type Err = String;

    fn from_str(text: &str) -> std::result::Result<Self, String> {
        let age = || Timestamp::now().checked_sub(age(text)?.abs()).ok();
        (text.parse().map(Self::Event).ok())
            .or_else(|| text.parse().ok().or_else(age).map(Self::Time))
            .ok_or_else(|| {
                "expected an event number, a time such as 2026-03-01T03:00:00Z, or an age such as 2h".into()
            })
    }
}

impl TryFrom<String> for Moment {
    type Error = String;

    fn try_from(text: String) -> std::result::Result<Self, String> {
        text.parse()
    }
}

impl From<Moment> for String {
    fn from(moment: Moment) -> Self {
        match moment {
            Moment::Event(seq) => seq.to_string(),
            Moment::Time(time) => time.to_string(),
        }
    }
}
