//! Where a history ends, for a client that asks again only when that moves.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use wherefore_core::storage::EventList;
use wherefore_model::leadership::Leadership;
use wherefore_model::{Result, Seq};

use crate::View;

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct HistoryHead {
    /// The last event.
    pub seq: Seq,
    #[schemars(with = "Option<String>")]
    pub time: Option<Timestamp>,
    /// Tells this history from every other. Empty until it has an event.
    pub history: String,
    /// How many events have been redacted. When it grows, answers about the past change too.
    pub redacted: usize,
    /// It is read from audit logs, and takes no change.
    pub ingested: bool,
    /// It is a copy, which acts on nothing until `activate`.
    pub needs_activation: bool,
    /// A daemon has answered, so changes are being recorded.
    pub daemon: bool,
    /// Over HTTPS: who has signed in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub user: Option<String>,
    /// From a daemon whose journal is in PostgreSQL.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub leadership: Option<Leadership>,
}

/// Only a server knows the last four members.
pub fn head(View { state, history, .. }: View) -> Result<HistoryHead> {
    Ok(HistoryHead {
        redacted: history.events_in(EventList::Redacted)?.len(),
        seq: state.seq,
        time: (state.seq > 0).then_some(state.time),
        history: state.history.clone(),
        ingested: state.is_ingested(),
        needs_activation: false,
        daemon: false,
        user: None,
        leadership: None,
    })
}
