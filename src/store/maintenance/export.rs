//! The export format: JSON Lines with the journal's own hash chain. See `schema/journal.md`.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use wherefore_core::state::State;
use wherefore_model::{Digest, Document, Error, Event, Head, NewEvent, Result};
use wherefore_query::summary;

use super::integrity::{IntegrityCheck, RecordPosition};
use super::{HistoryRecord, HistorySource, instead_of_salvage};
use crate::codec;
use crate::journal::Record;
use crate::snapshot::Part;

const FORMAT: u32 = 1;
/// An event has one document, and no target takes one of more than 16 MiB.
const LONGEST_LINE: u64 = 64 << 20;

/// An event's own members, with those that are outside its hash. A compacted history has the parts of its
/// snapshot in the lines before.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Line<Event = Map<String, Value>> {
    #[serde(flatten)]
    event: Event,
    hash: Digest,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    document: Option<Value>,
    /// The document stands in for one that was erased.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    redacted: bool,
    /// On the last line only: the format's version. An export without it was cut short.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    end_of_export: Option<u32>,
}

impl Line {
    fn of(record: &Record, event: Option<&Event>) -> Self {
        Self {
            event: serde_json::from_slice(&record.body).unwrap_or_default(),
            hash: Digest(record.hash),
            document: event.and_then(|event| event.document.as_ref()).map(Document::value),
            redacted: event.is_some_and(|event| event.is_redacted),
            end_of_export: None,
        }
    }
}

/// Stops early, and quietly, once `emit` says that nobody is reading.
/// With `salvage`, damage ends the export at the last sound event.
pub fn write(history: HistorySource, salvage: bool, mut emit: impl FnMut(&Line) -> bool) -> Result<()> {
    let _lock = history.journal_lock()?;
    let (mut last, mut is_read) = (None, true);
    let mut push = |record: &Record, event: Option<&Event>| {
        is_read = is_read && last.replace(Line::of(record, event)).is_none_or(|line| emit(&line));
        if is_read { Ok(()) } else { Err(Error::failed("nobody is reading")) }
    };
    let (mut check, mut reached) = (IntegrityCheck::default(), None);
    let (mut header, mut parts) = (None, 0);
    let read = history.read_with(&mut check, |item, record| match item {
        HistoryRecord::Part(part) => {
            parts += 1;
            if let Part::Snapshot(first) = part {
                tracing::warn!("{}, so the export starts with a snapshot", first.compaction_point());
                header = Some(first);
            }
            if let Some(header) = header.as_ref().filter(|header| header.parts() == parts) {
                reached = Some((header.after.seq, header.compaction_point().time, header.after.hash));
            }
            push(record, None)
        }
        HistoryRecord::Event(event) => {
            reached = Some((event.seq, event.time, Digest(record.hash)));
            push(record, Some(&event))
        }
    });
    let mut mended = Vec::new();
    match (read, reached) {
        _ if !is_read => return Ok(()),
        (Err(error), _) if crate::files::is_denied(&error) => return Err(error),
        (Err(damage), Some((seq, time, mut hash))) if salvage => {
            tracing::warn!("{damage}; the export ends with event {seq}");
            let mut state = State { seq, ..State::default() };
            for voucher in check.missing_attestations() {
                let event = state.record(NewEvent::new(voucher), time);
                tracing::warn!(
                    "event {} is a new one, in place of one that is lost: {}",
                    event.seq,
                    summary(&event)
                );
                let record = Record::chain(hash, codec::encode(&event).0, None);
                hash = Digest(record.hash);
                mended.push(Line::of(&record, Some(&event)));
            }
        }
        (Err(damage), None) if salvage => {
            return Err(instead_of_salvage(damage, "nothing sound comes before that; restore a backup"));
        }
        (read, _) => read.map(drop)?,
    }
    for line in mended {
        if last.replace(line).is_some_and(|line| !emit(&line)) {
            return Ok(());
        }
    }
    if let Some(line) = last {
        emit(&Line { end_of_export: Some(FORMAT), ..line });
    }
    Ok(())
}

pub(super) fn read(
    path: &Path,
    mut inspect: impl FnMut(RecordPosition, &Record) -> Result<()>,
) -> Result<Head> {
    let unreadable = |cause: std::io::Error| Error::input(format!("cannot read {}: {cause}", path.display()));
    let mut file = BufReader::new(File::open(path).map_err(unreadable)?);
    let (mut head, mut has_ended, mut text) = (Head::default(), false, String::new());
    // While a snapshot is read, which has a chain of its own: where that of the events goes on.
    let mut events_after = None;
    for number in 1.. {
        text.clear();
        if file.by_ref().take(LONGEST_LINE).read_line(&mut text).map_err(unreadable)? == 0 {
            break;
        }
        let place = format!("{}:{number}", path.display());
        let text = text.trim_start_matches('\u{feff}').trim();
        if text.is_empty() {
            continue;
        }
        let line = serde_json::from_str::<Line>(text);
        match &line {
            Ok(line) if line.event.contains_key("seq") => head = events_after.take().unwrap_or(head),
            Ok(line) if head.seq == 0 => {
                events_after =
                    line.event.get("snapshot").and_then(|header| Head::deserialize(&header["after"]).ok())
            }
            _ => {}
        }
        let (is_part, seq) = (events_after.is_some(), head.seq.saturating_add(1));
        let altered = |problem: String| {
            let unit = if is_part { "its snapshot's part" } else { "event" };
            Error::failed(format!("the export is damaged at {unit} {seq}: {problem}")).at(&place)
        };
        let line = line.map_err(|cause| altered(format!("the line is not an event: {cause}")))?;
        let found = line.event.get("seq").cloned().unwrap_or_default();
        let attachment =
            line.document.map(|document| codec::attachment(&Document::new(&document), line.redacted));
        let record = Record::chain(head.hash, Value::Object(line.event).to_string().into_bytes(), attachment);
        match line.end_of_export {
            Some(format) if format != FORMAT => {
                return Err(Error::failed(format!("the export has format {format}; use a newer wherefore")));
            }
            _ if found != seq && !is_part => {
                return Err(altered(format!("event {found} stands in its place")));
            }
            _ if has_ended => return Err(altered("it comes after the end of the export".into())),
            _ if line.hash.0 != record.hash => return Err(altered("it does not match its hash".into())),
            end => has_ended = end.is_some(),
        }
        inspect(if is_part { RecordPosition::Part(seq) } else { RecordPosition::Event(seq) }, &record)
            .map_err(|error| error.at(&place))?;
        head = Head { seq, hash: line.hash };
    }
    if !has_ended {
        return Err(Error::failed(format!(
            "the export is damaged at event {}: it is cut short there",
            head.seq + 1
        ))
        .at(path.display()));
    }
    Ok(head)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const RECORDED: &[u8] = include_bytes!("../../../replay/failed-stack.jsonl");

    fn events(bytes: &[u8]) -> Result<Vec<Event>> {
        let (file, mut events) = (tempfile::NamedTempFile::new().unwrap(), Vec::new());
        std::fs::write(&file, bytes).unwrap();
        let read = HistorySource::Export(file.path()).read(|event, _| {
            events.push(event);
            Ok(())
        });
        read.map(|_| events)
    }

    proptest! {
        #![proptest_config(wherefore_test_support::seeded())]

        #[test]
        fn a_mutated_export_is_refused_or_says_the_same(
            at in any::<prop::sample::Index>(),
            removed in prop_oneof![0..2usize, 0..2000usize],
            added in prop_oneof![
                prop::collection::vec(any::<u8>(), 0..4),
                r#"[\[\]{}",:0-9e\n -]{0,3}"#.prop_map(String::into_bytes),
                Just(vec![b'['; 10_000]),
            ],
        ) {
            let at = at.index(RECORDED.len());
            let mutated = [&RECORDED[..at], &added, &RECORDED[RECORDED.len().min(at + removed)..]].concat();
            if let Ok(found) = events(&mutated) {
                prop_assert_eq!(found, events(RECORDED).unwrap());
            }
        }
    }
}
