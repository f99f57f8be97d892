//! What is recorded of sources. Fetching and rendering are done beside the engine.

use std::collections::BTreeMap;

use wherefore_core::state::State;
use wherefore_model::request::{ActionReport, ApplyOptions};
use wherefore_model::sources::{SourceRecord, SourceSettings};
use wherefore_model::{
    ActionKind, Class, Command, Document, Error, EventKind, NewEvent, Reason, ResourceId, Result,
};
use wherefore_query::sources::record_of;

use super::Accepted;
use super::guards::check_set;

pub enum SourceChange {
    Add(Box<SourceSettings>),
    Remove,
    Pause,
    Resume,
    /// With how it stood when the sync began, and the problem.
    Fail(SourceRecord, Document),
}

impl SourceChange {
    pub fn command(&self) -> Command {
        match self {
            Self::Add(_) => Command::AddSource,
            Self::Remove => Command::RemoveSource,
            Self::Pause => Command::PauseSource,
            Self::Resume => Command::ResumeSource,
            Self::Fail(..) => Command::Sync,
        }
    }
}

pub fn change(state: &State, name: &str, change: SourceChange) -> Result<Accepted> {
    let (id, mut accepted) = (ResourceId::set(name), Accepted::default());
    let is_paused = || record_of(state, name).map(|record| record.paused.is_some());
    let (kind, document, action, message) = match change {
        SourceChange::Add(settings) => {
            let target = settings.location.as_ref().map(|location| accepted.target(state, location));
            check_set(state, name, target.as_ref().zip(settings.location.as_ref()), &[])?;
            let follows = format!("it follows {} of {}", settings.reference, settings.git);
            let document = Document::new(&serde_json::json!(settings));
            (EventKind::SourceConfigured, Some(document), ActionKind::Configure, follows)
        }
        SourceChange::Remove => {
            record_of(state, name)?;
            let message = "it follows no source now, and its members stay as they are declared";
            (EventKind::SourceRemoved, None, ActionKind::Configure, message.into())
        }
        SourceChange::Pause if is_paused()? => {
            accepted.skip(&id, Reason::Requested, "its source is already paused");
            return Ok(accepted);
        }
        SourceChange::Resume if !is_paused()? => {
            accepted.skip(&id, Reason::NotPaused, "its source is not paused");
            return Ok(accepted);
        }
        SourceChange::Pause => (EventKind::SourcePaused, None, ActionKind::Pause, TAKES_NO_COMMIT.into()),
        SourceChange::Resume => {
            (EventKind::SourceResumed, None, ActionKind::Resume, "it takes new commits again".into())
        }
        SourceChange::Fail(based_on, problem) => {
            refuse_changed(state, name, based_on)?;
            (EventKind::SyncFailed, Some(problem), ActionKind::Skip, String::new())
        }
    };
    accepted.new_events.push(NewEvent::about(&id, kind).with(document));
    accepted.reports.push(ActionReport::new(&id, action, Reason::Requested, message));
    Ok(accepted)
}

const TAKES_NO_COMMIT: &str = "it takes no new commit, and repairs go on";

/// Somebody may have paused, edited or rolled it back while it was being rendered.
pub(super) fn refuse_changed(state: &State, name: &str, based_on: SourceRecord) -> Result<()> {
    if record_of(state, name)? == based_on {
        return Ok(());
    }
    Err(Error::new(Class::Busy, format!("source {name} was changed during its sync")).hint("run this again"))
}

/// The next commit would undo it, in silence.
pub fn refuse_manual_apply(state: &State, options: &ApplyOptions) -> Result<()> {
    let Some(set) = &options.set else { return Ok(()) };
    match &options.sync {
        Some(sync) => refuse_changed(state, set, sync.based_on),
        None if state.sources.contains_key(set) && !options.is_move => {
            Err(Error::input(format!("set {set} follows a source, and takes no manifests by hand"))
                .hint(format!(
                    "commit the change, and see it with: wherefore plan --source {set} --ref BRANCH"
                ))
                .hint(format!("to stop following, which deletes nothing: wherefore source remove {set}")))
        }
        None => Ok(()),
    }
}

impl Accepted {
    /// To be called last. The revision comes right after its command, where questions look for it.
    pub(super) fn note_sync(&mut self, options: &ApplyOptions) {
        if let Some((set, sync)) = options.set.as_ref().zip(options.sync.as_ref())
            && (sync.is_news || !self.new_events.is_empty())
        {
            let synced =
                NewEvent::about(&ResourceId::set(set), EventKind::Synced { commit: sync.commit.clone() });
            self.new_events.insert(0, synced.with(Some(sync.revision.clone())));
        }
    }

    /// The next poll would undo a rollback. `revisions` has each source's event of then.
    pub(super) fn pause_sources<'a>(
        &mut self,
        state: &State,
        sets: impl IntoIterator<Item = &'a String>,
        revisions: &BTreeMap<String, NewEvent>,
    ) {
        for (set, source) in sets.into_iter().filter_map(|set| state.sources.get_key_value(set)) {
            let id = ResourceId::set(set);
            self.new_events.extend(revisions.get(set).cloned());
            if source.paused.is_none() {
                self.new_events.push(NewEvent::about(&id, EventKind::SourcePaused));
                let message = format!("its source is paused: {TAKES_NO_COMMIT}");
                self.reports.push(ActionReport {
                    hint: Some(format!("when the repository is mended: wherefore source resume {set}")),
                    ..ActionReport::new(&id, ActionKind::Pause, Reason::Requested, message)
                });
            }
        }
    }
}
