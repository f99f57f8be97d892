//! What a command may mean that is gone, and has left the state. It is looked up away from the engine's thread.

use wherefore_model::policy::NameRef;
use wherefore_model::request::AllowCascade;
use wherefore_model::{ResourceId, Result};
use wherefore_query::{Recalled, View};

use super::CommandRequest;

#[derive(Default)]
pub struct Mentioned {
    /// As they were typed, each with the namespace that was given.
    names: Vec<(String, Option<String>)>,
    ids: Vec<ResourceId>,
}

impl Mentioned {
    pub fn by(request: &CommandRequest) -> Self {
        match request {
            CommandRequest::Apply(request, _) => Self::by_flag(&request.options.allow_cascade),
            CommandRequest::Resources(_, request) => {
                let mut mentioned = Self::by_flag(&request.allow_cascade);
                let selections = request.resources.iter();
                mentioned.names.extend(
                    selections.filter_map(|one| Some((one.resource.clone()?, one.namespace.clone()))),
                );
                mentioned
            }
            CommandRequest::Rollback(request, then) => Self {
                ids: then.state.all_managed().map(|(id, ..)| id.clone()).collect(),
                ..Self::by_flag(&request.allow_cascade)
            },
            CommandRequest::Planned(request, _) => Self::by(request),
            _ => Self::default(),
        }
    }

    pub fn by_flag(flag: &AllowCascade) -> Self {
        let AllowCascade::Named(names) = flag else { return Self::default() };
        Self { names: names.iter().map(|name| (name.clone(), None)).collect(), ids: Vec::new() }
    }

    pub fn is_empty(&self) -> bool {
        self.names.is_empty() && self.ids.is_empty()
    }

    pub fn recall(&self, view: View) -> Result<Recalled> {
        let mut recalled = Recalled::new();
        for (name, namespace) in &self.names {
            // A name that can't be read is refused with the command.
            if let Ok(wanted) = NameRef::parse(name) {
                recalled.extend(view.recall_named(&wanted, namespace.as_deref())?);
            }
        }
        for id in self.ids.iter().filter(|id| view.state.managed(id).is_none()) {
            recalled.extend(view.recall(id)?.map(|resource| (id.clone(), resource)));
        }
        Ok(recalled)
    }
}

impl CommandRequest {
    pub fn recalling(self, recalled: Recalled) -> Self {
        if recalled.is_empty() { self } else { Self::Recalling(Box::new(self), recalled) }
    }
}
