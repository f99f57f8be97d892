//! Sources: what is recorded of each, and how it stands.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use wherefore_core::state::State;
use wherefore_model::proposals::proposed_event;
use wherefore_model::sources::{Revision, SourceMark, SourceRecord, SourceSettings, SyncProblem};
use wherefore_model::text::first_few;
use wherefore_model::{AwsCredentials, Command, Error, EventKind, Result, Seq};

use crate::View;
use crate::authorship::Authorship;

pub fn record_of(state: &State, name: &str) -> Result<SourceRecord> {
    state.sources.get(name).copied().ok_or_else(|| {
        Error::not_found(format!("there is no source {name}")).hint(match state.sources.is_empty() {
            true => format!("add it: wherefore source add {name} --git URL"),
            false => format!("the sources are: {}", first_few(&Vec::from_iter(state.sources.keys()))),
        })
    })
}

#[derive(Clone)]
pub struct RecordedSource {
    pub name: String,
    pub history: String,
    pub record: SourceRecord,
    /// The last command that changed its set.
    pub changed: Option<Seq>,
    pub settings: SourceSettings,
    /// Of the last sync that was recorded.
    pub revision: Option<Revision>,
    pub problem: Option<SyncProblem>,
    pub proposal: Option<SourceProposal>,
    /// If it is of this record.
    pub mark: Option<SourceMark>,
    /// That of its set.
    pub aws_role: Option<AwsCredentials>,
}

/// A source's last proposal since its last sync.
#[derive(Clone)]
pub struct SourceProposal {
    pub id: Seq,
    pub commit: String,
    /// If not, it was rejected.
    pub is_waiting: bool,
}

impl RecordedSource {
    pub fn read(view: View, name: &str) -> Result<Self> {
        fn document<T: DeserializeOwned>(view: View, seq: Option<Seq>) -> Result<Option<T>> {
            Ok(seq.map(|seq| view.history.event(seq)).transpose()?.and_then(|event| event.read_document()))
        }
        let (record, history) = (record_of(view.state, name)?, view.state.history.clone());
        let changed = view.state.set_changes.get(name).copied();
        let is_current = |mark: &SourceMark| {
            view.state.seq == view.history.head().seq
                && (&mark.history, mark.configured, mark.synced, mark.changed)
                    == (&history, record.configured, record.synced, changed)
        };
        let proposed: Option<Revision> = document(view, record.proposal.map(proposed_event))?;
        let proposal = record.proposal.map(|id| SourceProposal {
            id,
            commit: proposed.map(|revision| revision.commit.id).unwrap_or_default(),
            is_waiting: view.state.proposals.contains_key(&id),
        });
        Ok(Self {
            name: name.into(),
            // Those that a redaction has spoilt are refused by the next sync.
            settings: document(view, Some(record.configured))?.unwrap_or_default(),
            revision: document(view, record.synced)?,
            problem: document(view, record.failed)?,
            proposal,
            mark: view.history.source_marks().remove(name).filter(is_current),
            aws_role: view.state.aws_role_of(name),
            history,
            record,
            changed,
        })
    }

    pub fn waiting_proposal(&self) -> Option<&SourceProposal> {
        self.proposal.as_ref().filter(|proposal| proposal.is_waiting)
    }

    /// The last commit that is known to be applied, with its tag.
    pub fn applied(&self) -> Option<(&str, Option<&str>)> {
        let of_mark = self.mark.as_ref().map(|mark| (&*mark.commit, mark.tag.as_deref()));
        of_mark.or(self.revision.as_ref().map(|revision| (&*revision.commit.id, revision.tag.as_deref())))
    }
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Sources {
    pub sources: Vec<SourceStatus>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct SourceStatus {
    pub name: String,
    pub state: SourceState,
    /// What it follows, in words.
    pub follows: String,
    /// The commit that its set declares. Absent before its first sync.
    pub commit: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tag: Option<String>,
    /// When that was committed.
    #[schemars(with = "Option<String>")]
    pub committed: Option<Timestamp>,
    /// When the repository was last found to have nothing newer.
    #[schemars(with = "Option<String>")]
    pub checked: Option<Timestamp>,
    /// Why a newer commit is not applied, or cannot be fetched.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<SyncProblem>,
    /// With which a newer commit waits for approval.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub proposal: Option<Seq>,
    /// Who paused it, and why.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub paused: Option<String>,
    /// The last sync that was recorded. Later commits have changed nothing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub revision: Option<Revision>,
    pub settings: SourceSettings,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum SourceState {
    Synced,
    /// It has not been synced with its present settings.
    Pending,
    /// A newer commit waits for approval.
    Proposed,
    Held,
    Failed,
    Paused,
}

/// Spelled as in JSON.
impl std::fmt::Display for SourceState {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

impl SourceStatus {
    pub fn of(view: View, name: &str) -> Result<Self> {
        let source = RecordedSource::read(view, name)?;
        let (commit, tag) =
            source.applied().map(|(commit, tag)| (commit.into(), tag.map(Into::into))).unzip();
        let proposal = source.waiting_proposal().map(|proposal| proposal.id);
        let RecordedSource { name, record, settings, revision, problem, mark, .. } = source;
        let state = match &problem {
            _ if record.paused.is_some() => SourceState::Paused,
            Some(problem) if problem.held => SourceState::Held,
            _ if record.failed.is_some() => SourceState::Failed,
            _ if proposal.is_some() => SourceState::Proposed,
            _ if record.synced < Some(record.configured) => SourceState::Pending,
            _ => SourceState::Synced,
        };
        let synced_at = record.synced.map(|seq| view.history.event(seq)).transpose()?.map(|event| event.time);
        Ok(Self {
            name,
            state,
            follows: format!("{} of {}", settings.reference, settings.git),
            commit,
            tag: tag.flatten(),
            committed: mark
                .as_ref()
                .map(|mark| mark.committed)
                .or(revision.as_ref().map(|it| it.commit.time)),
            checked: mark.map(|mark| mark.checked).or(synced_at),
            error: problem,
            proposal,
            paused: record.paused.map(|seq| pause_words(view, seq)).transpose()?,
            revision,
            settings,
        })
    }

    pub fn has_problem(&self) -> bool {
        matches!(self.state, SourceState::Held | SourceState::Failed)
    }
}

fn pause_words(view: View, pause: Seq) -> Result<String> {
    let Some(command) =
        view.history.event(pause)?.causes.first().map(|seq| view.history.event(*seq)).transpose()?
    else {
        return Ok(String::new());
    };
    let EventKind::Change { command: name, message, .. } = &command.kind else { return Ok(String::new()) };
    Ok(format!(
        "by {}{} at {}{}",
        if *name == Command::Rollback { "a rollback of " } else { "" },
        Authorship::of_command(&command).names().unwrap_or_default(),
        wherefore_model::text::time(command.time),
        message.as_ref().map(|message| format!(": \"{message}\"")).unwrap_or_default(),
    ))
}

/// All, or that of one set.
pub fn sources(view: View, set: Option<&str>) -> Result<Sources> {
    let names = view.state.sources.keys().filter(|name| set.is_none_or(|set| set == *name));
    Ok(Sources { sources: names.map(|name| SourceStatus::of(view, name)).collect::<Result<_>>()? })
}
