//! `redact`: erases the documents that hold a value. Each leaves a stand-in without it, so that history still reads.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use super::History;
use crate::error::{Context, Error, Result};
use crate::journal;
use crate::model::{Actor, Command, Document, Draft, Erased, Fact, Seq};
use crate::projection::{State, Store, codec};

pub const MARK: &str = "<redacted>";
/// A shorter value would take much else with it.
const SHORTEST_VALUE: usize = 4;

#[derive(Default, Serialize, JsonSchema)]
pub struct Redaction {
    /// The event that records it. Absent if no document held the value.
    pub event: Option<Seq>,
    pub erased: Vec<Seq>,
    /// Events that have the value in a name or message. The chain covers those, so they stay.
    pub remaining: Vec<Seq>,
}

/// The caller holds the state folder's lock.
pub fn redact(folder: &Path, value: &str, actor: Actor, message: Option<String>) -> Result<Redaction> {
    if value.len() < SHORTEST_VALUE {
        return Err(Error::input(format!("the value must have at least {SHORTEST_VALUE} characters"))
            .hint("give it on standard input"));
    }
    let escaped = Value::from(value).to_string();
    let spellings = [value.into(), BASE64_STANDARD.encode(value), escaped[1..escaped.len() - 1].into()];
    if message.as_ref().is_some_and(|message| spellings.iter().any(|spelling| message.contains(spelling))) {
        return Err(Error::input("the message holds the value, and messages cannot be redacted"));
    }
    let (mut store, mut state) = Store::open(folder)?;
    refuse_current(&state, &spellings)?;

    let (mut redaction, mut stand_ins, mut earlier) = (Redaction::default(), BTreeMap::new(), false);
    History::Journal(folder).read(|event, record| {
        stand_ins.extend(
            event
                .document
                .as_ref()
                .and_then(|document| without(document, &spellings))
                .map(|found| (event.seq, found)),
        );
        let body = String::from_utf8_lossy(&record.body);
        redaction
            .remaining
            .extend(spellings.iter().any(|spelling| body.contains(spelling)).then_some(event.seq));
        earlier |= event.is_redacted;
        Ok(())
    })?;
    if !stand_ins.is_empty() {
        // Logged first: after a crash the chain still verifies, and running this again finishes the job.
        let change = state
            .record(Draft::new(Fact::Change { command: Command::Redact, actor, message }), Timestamp::now());
        let events = stand_ins
            .iter()
            .map(|(seq, document)| Erased { seq: *seq, stand_in: document.digest() })
            .collect();
        let redacted =
            state.record(Draft::new(Fact::Redacted { events }).because([change.seq]), Timestamp::now());
        (redaction.event, redaction.erased) = (Some(redacted.seq), stand_ins.keys().copied().collect());
        store.commit(&[change, redacted])?;
    }
    drop(store);
    if earlier || !stand_ins.is_empty() {
        // Checkpoints hold documents too.
        fs::remove_dir_all(folder.join("index")).cannot("remove the index")?;
        let attachments =
            stand_ins.iter().map(|(seq, document)| (*seq, codec::attachment(document, true))).collect();
        journal::replace_attachments(&folder.join("journal"), &attachments)?;
    }
    Ok(redaction)
}

/// A stand-in must never become the desired state, and what is live would only be recorded again.
fn refuse_current(state: &State, spellings: &[String]) -> Result<()> {
    for (id, resource, desired) in state.all_managed() {
        let mut current = [&desired.document].into_iter().chain(resource.object().map(|live| &live.document));
        if current.any(|document| without(document, spellings).is_some()) {
            return Err(Error::input(format!("{id} still has the value"))
                .hint("first apply it without the value, or with its field in wherefore.dev/sensitive-fields; or forget it"));
        }
    }
    Ok(())
}

/// `None` if the document does not have the value.
fn without(document: &Document, spellings: &[String]) -> Option<Document> {
    Some(Document::new(&erase(document.value(), spellings))).filter(|erased| erased != document)
}

fn erase(value: Value, spellings: &[String]) -> Value {
    let clean = |text: String| spellings.iter().fold(text, |text, spelling| text.replace(spelling, MARK));
    match value {
        Value::Object(members) => {
            members.into_iter().map(|(key, member)| (clean(key), erase(member, spellings))).collect()
        }
        Value::Array(items) => items.into_iter().map(|item| erase(item, spellings)).collect(),
        Value::String(text) if is_encoded_in(&text, spellings) => MARK.into(),
        Value::String(text) => clean(text).into(),
        Value::Number(number) if spellings.contains(&number.to_string()) => MARK.into(),
        other => other,
    }
}

/// Such as a node's user data, or `binaryData`.
fn is_encoded_in(text: &str, spellings: &[String]) -> bool {
    let decoded = BASE64_STANDARD.decode(text).unwrap_or_default();
    spellings.iter().any(|spelling| String::from_utf8_lossy(&decoded).contains(spelling))
}
