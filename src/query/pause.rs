//! Who has paused a resource, why, and since when.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
pub use wherefore_core::state::PauseScope;
use wherefore_core::state::{Pause, Resource};
use wherefore_model::object::{PAUSED, pause_annotation};
use wherefore_model::ownership::Managers;
use wherefore_model::policy::annotation_path;
use wherefore_model::{EventKind, ResourceId, Result, Seq};

use crate::authorship::Authorship;
use crate::causes::Tracer;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct PauseStatus {
    /// What was paused, or that the annotation did it.
    pub scope: PauseScope,
    pub event: Seq,
    #[schemars(with = "String")]
    pub since: Timestamp,
    /// When it ends by itself.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub until: Option<Timestamp>,
    /// In words. Of an annotation, at least its field manager.
    pub who: String,
    #[serde(flatten)]
    pub authorship: Authorship,
    pub message: String,
}

impl PauseStatus {
    pub(crate) fn of(tracer: &Tracer, resource: &Resource, Pause { scope, seq }: Pause) -> Result<Self> {
        let history = tracer.view.history;
        let event = history.event(seq)?;
        let (authorship, message, until, manager) = match &event.kind {
            EventKind::Paused { message, until } => {
                let command = event.causes.first().map(|seq| history.event(*seq)).transpose()?;
                (
                    command.as_ref().map(Authorship::of_command).unwrap_or_default(),
                    message.clone(),
                    *until,
                    None,
                )
            }
            EventKind::Hidden => (Authorship::default(), String::new(), None, Some("somebody".into())),
            _ => {
                let path = annotation_path(PAUSED);
                let change = tracer.transition(&event)?.filter(|_| event.kind.is_observation());
                // Whoever wrote an object that had the annotation already has not paused it.
                let change = change.filter(|change| change.changes.iter().any(|field| field.path == path));
                let authorship = change.map(|change| tracer.authorship(&change)).transpose()?;
                let [first, live] = [event.document.as_ref(), resource.object().map(|live| &live.document)]
                    .map(|object| object.map(|object| object.value()).unwrap_or_default());
                let message = pause_annotation(&live).or(pause_annotation(&first)).unwrap_or_default().into();
                (
                    authorship.unwrap_or_default(),
                    message,
                    None,
                    Managers::of(&first).sole(&path).map(String::from),
                )
            }
        };
        // The tool of a command goes without saying.
        let mut told = authorship.clone();
        if scope != PauseScope::Annotation {
            told.person.iter_mut().for_each(|person| person.who.tool = None);
        }
        let named = told.names().map(|names| format!("{}{names}", authorship.adverb()));
        let who = named.or(manager).unwrap_or_else(|| "somebody unknown".into());
        Ok(Self { scope, event: seq, since: event.time, until, who, authorship, message })
    }
}

/// Where a resource stands under such a pause, and the command that ends it.
pub fn words(scope: PauseScope, id: &ResourceId, resource: &Resource) -> (String, String) {
    let set = resource
        .desired
        .declared
        .as_ref()
        .map(|desired| desired.declaration.set.as_str())
        .unwrap_or_default();
    match scope {
        PauseScope::Resource => ("paused".into(), format!("wherefore resume {}", id.as_argument())),
        PauseScope::Annotation => (
            format!("paused by its annotation {PAUSED}"),
            format!("kubectl annotate {} {PAUSED}-", id.named(resource.current_name(id)).as_argument()),
        ),
        PauseScope::Set => (format!("paused with set {set}"), format!("wherefore resume --set {set}")),
        PauseScope::All => ("paused with every set".into(), "wherefore resume --all".into()),
    }
}
