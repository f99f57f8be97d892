//! All that the handler of a query gets of the engine. For a caller who signed in, every read passes their filter.

use std::any::Any;
use std::sync::Arc;

use futures::future::BoxFuture;
use uuid::Uuid;
use wherefore_engine::Handle;
use wherefore_model::leadership::Leadership;
use wherefore_model::request::Progress;
use wherefore_model::{Class, Error, ResourceId, Result, Seq};
use wherefore_query::View;

pub type AnyAnswer = Box<dyn Any + Send>;
pub type Question = Arc<dyn Fn(View) -> Result<AnyAnswer> + Send + Sync>;

pub trait ReadFilter: Send + Sync {
    fn user(&self) -> &str;

    /// From a view of what that user may see.
    fn answer<'a>(&'a self, engine: &'a Handle, question: Question) -> BoxFuture<'a, Result<AnyAnswer>>;
}

#[derive(Clone)]
pub struct Reader {
    engine: Handle,
    filter: Option<Arc<dyn ReadFilter>>,
}

impl Reader {
    /// Only this crate makes one, for the owner of the state folder.
    pub(crate) fn unfiltered(engine: &Handle) -> Self {
        Self { engine: engine.clone(), filter: None }
    }

    pub fn filtered(engine: &Handle, filter: Arc<dyn ReadFilter>) -> Self {
        Self { engine: engine.clone(), filter: Some(filter) }
    }

    pub async fn read<T: Send + 'static>(
        &self,
        query: impl Fn(View) -> Result<T> + Send + Sync + 'static,
    ) -> Result<T> {
        let Some(filter) = &self.filter else { return self.or_again(self.engine.read(query).await) };
        let question = Arc::new(move |view: View| query(view).map(|answer| Box::new(answer) as AnyAnswer));
        let answer = self.or_again(filter.answer(&self.engine, question).await)?;
        Ok(*answer.downcast().expect("a filter hands back the question's own answer"))
    }

    pub(crate) async fn observed_kinds(&self) -> Result<Option<Vec<ResourceId>>> {
        match self.or_again(self.engine.observed_kinds().await)? {
            Some(all) if self.filter.is_some() => {
                self.read(move |view| Ok(Some(all.iter().filter(|id| view.shows(id)).cloned().collect())))
                    .await
            }
            all => Ok(all),
        }
    }

    /// A leader that steps down answers again in a moment, as a standby.
    fn or_again<T>(&self, answer: Result<T>) -> Result<T> {
        let has_stepped_down = self.engine.leadership().is_some() && self.engine.has_ended();
        answer.map_err(|error| if has_stepped_down { Error { class: Class::Busy, ..error } } else { error })
    }

    pub(crate) fn leadership(&self) -> Option<Leadership> {
        let leadership = self.engine.leadership()?.borrow().clone();
        Some(if self.filter.is_some() { leadership.in_general() } else { leadership })
    }

    pub(crate) async fn leadership_changed(&self) {
        let Some(mut leadership) = self.engine.leadership() else { return std::future::pending().await };
        leadership.mark_unchanged();
        let _ = leadership.changed().await;
    }

    pub(crate) fn user(&self) -> Option<String> {
        self.filter.as_ref().map(|filter| filter.user().into())
    }

    /// Only whoever made the change knows its ticket.
    pub(crate) async fn progress(&self, ticket: Uuid) -> Result<Progress> {
        self.engine.progress(ticket).await
    }

    pub(crate) fn committed(&self) -> Seq {
        self.engine.committed()
    }

    pub(crate) async fn grown_past(&self, seq: Seq) {
        self.engine.grown_past(seq).await;
    }

    pub(crate) fn is_daemon(&self) -> bool {
        self.engine.is_daemon()
    }

    pub(crate) async fn needs_activation(&self) -> Result<bool> {
        self.or_again(self.engine.needs_activation().await)
    }
}
