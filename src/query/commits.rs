//! From a change that a source made to the lines, commits and authors behind it, as they were recorded.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use wherefore_core::storage::History;
use wherefore_model::sources::{Cause, CommitInfo, Edit, EditKind, FieldCause, FieldTrace, Revision};
use wherefore_model::{Command, Event, EventKind, Evidence, FieldPath, Person, Result, Seq, Strength};

use crate::authorship::Authorship;

/// A command that applied a source's commit.
pub struct RecordedSync {
    pub source: String,
    /// The event with the revision.
    pub seq: Seq,
    pub revision: Revision,
}

impl RecordedSync {
    pub fn of(history: &dyn History, command: &Event) -> Result<Option<Self>> {
        let seq = command.seq + 1;
        let is_sync = matches!(command.kind, EventKind::Change { command: Command::Sync, .. });
        if !is_sync || seq > history.head().seq || history.lacks(seq) {
            return Ok(None);
        }
        let event = history.event(seq)?;
        let revision =
            matches!(event.kind, EventKind::Synced { .. }).then(|| event.read_document()).flatten();
        Ok(revision.zip(event.resource).map(|(revision, set)| Self {
            source: set.name.clone(),
            seq,
            revision,
        }))
    }

    /// Such as `source web at commit 3f2a9c1`.
    pub fn words(&self) -> String {
        let tag = self.revision.tag.as_ref().map(|tag| format!("tag {tag}, ")).unwrap_or_default();
        format!("source {} at {tag}commit {:.7}", self.source, self.revision.commit.id)
    }
}

/// `None` if the event is not traced, or not yet.
pub fn trace_of(history: &dyn History, seq: Seq) -> Result<Option<FieldTrace>> {
    for annotation in history.annotations(seq)?.into_iter().rev() {
        let event = history.event(annotation)?;
        if matches!(event.kind, EventKind::FieldsTraced { .. }) {
            return Ok(event.read_document());
        }
    }
    Ok(None)
}

/// Whether the cause is of a field at, above or below this one.
pub fn bears_on(cause: &FieldCause, path: &FieldPath) -> bool {
    cause.fields.iter().any(|field| field.overlaps(path))
}

/// For a field that a source declared.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct SyncedField {
    pub source: String,
    /// The commit that was applied.
    pub commit: String,
    /// Absent if it is unchanged since it was first applied, or is not traced yet.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause: Option<Cause>,
    /// All of that, in a line.
    pub summary: String,
}

impl SyncedField {
    pub fn of(sync: &RecordedSync, trace: Option<&FieldTrace>, path: &FieldPath) -> Self {
        let found = trace.and_then(|trace| trace.causes.iter().find(|cause| bears_on(cause, path)));
        let summary = match found {
            Some(FieldCause { cause, fields }) => {
                let is_creation = fields.iter().any(|field| field.0.is_empty());
                let authors = author_words(cause).map(|authors| format!("; {authors}")).unwrap_or_default();
                match is_creation {
                    true => format!("created because {}{authors}", cause_words(cause)),
                    false => cause_heading(cause) + &authors,
                }
            }
            None if sync.revision.since.is_none() => format!("{UNCHANGED}, from {}", sync.words()),
            None => format!("from {}, and not traced to a line", sync.words()),
        };
        let (source, commit) = (sync.source.clone(), sync.revision.commit.id.clone());
        Self { source, commit, cause: found.map(|found| found.cause.clone()), summary }
    }
}

pub const UNCHANGED: &str = "unchanged since first applied";

/// Each once, in order.
pub fn commits_of<'a>(edits: impl IntoIterator<Item = &'a Edit>) -> Vec<&'a CommitInfo> {
    let mut commits = Vec::<&CommitInfo>::new();
    for edit in edits {
        if commits.iter().all(|known| known.id != edit.commit.id) {
            commits.push(&edit.commit);
        }
    }
    commits
}

/// Each once, in order, by one of their commits.
pub fn authors_of<'a>(edits: impl IntoIterator<Item = &'a Edit>) -> Vec<&'a CommitInfo> {
    let mut authors = Vec::<&CommitInfo>::new();
    for commit in commits_of(edits) {
        if authors.iter().all(|known| known.short_author() != commit.short_author()) {
            authors.push(commit);
        }
    }
    authors
}

/// Names a person only if all the edits are one author's.
pub fn authorship_of<'a>(edits: impl IntoIterator<Item = &'a Edit>, strength: Strength) -> Authorship {
    let [commit] = authors_of(edits)[..] else { return Authorship::default() };
    let who = Person { user: commit.short_author().into(), tool: Some("git".into()), ..Person::default() };
    Authorship::named(who, strength, Evidence::Commit, commit.time)
}

/// Such as `author Dev <dev@example.com>`.
pub fn author_words(cause: &Cause) -> Option<String> {
    let authors = Vec::from_iter(authors_of(cause.edits()).into_iter().map(CommitInfo::full_author));
    match &authors[..] {
        [] => None,
        [only] => Some(format!("author {only}")),
        several => Some(format!("authors {}", several.join(", "))),
    }
}

/// Words that can follow "because".
pub fn cause_words(cause: &Cause) -> String {
    match cause {
        Cause::Edit { edits } => edit_words(edits, " and "),
        Cause::Together { edits } => format!("of these together: {}", edit_words(edits, " and ")),
        Cause::OneOf { edits, more, doubt } => {
            let more = if *more > 0 { format!(", or {more} more") } else { String::new() };
            let remark = doubt.as_deref().unwrap_or("each would do");
            format!("of one of these ({remark}): {}{more}", edit_words(edits, ", or "))
        }
        Cause::Between { from, to, reason } => {
            format!("something changed between commits {from:.7} and {to:.7} ({reason})")
        }
        Cause::Generated => "it is generated by the chart".into(),
        Cause::Circumstances { changed } => format!("{}, and not by an edit", changed.join(", or ")),
        Cause::Unknown { reason } => format!("of something that could not be traced: {reason}"),
    }
}

/// The cause without the "of" or "it is" that joins it to a "because".
pub fn cause_heading(cause: &Cause) -> String {
    let words = cause_words(cause);
    match cause {
        Cause::Edit { .. } | Cause::Between { .. } | Cause::Circumstances { .. } => words,
        Cause::Generated => "generated by the chart".into(),
        _ => words["of ".len()..].into(),
    }
}

fn edit_words(edits: &[Edit], joint: &str) -> String {
    let words = |edit: &Edit| match edit.kind {
        EditKind::Changed => format!("{edit} changed"),
        EditKind::Added => format!("{edit} was added"),
        EditKind::Removed => format!("{edit} was removed"),
    };
    let of_commit = |commit: &CommitInfo| {
        let own = edits.iter().filter(|edit| edit.commit.id == commit.id);
        format!("{} in {commit}", Vec::from_iter(own.map(words)).join(joint))
    };
    Vec::from_iter(commits_of(edits).into_iter().map(of_commit)).join(joint)
}
