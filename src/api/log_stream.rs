//! The log as server-sent events. Each has its event's number as its id, so a client that reconnects misses none.

use std::convert::Infallible;

use axum::Extension;
use axum::http::{HeaderMap, Uri};
use axum::response::IntoResponse;
use axum::response::sse::{Event, KeepAlive, Sse};
use futures::{StreamExt, stream};
use serde_json::json;
use wherefore_model::{Error, Result, Selection, Seq};
use wherefore_query::log::{LogFilter, LogPage, log};

use crate::error::Handled;
use crate::request::parameters;
use crate::{Reader, Refusal};

const RESUMES_AFTER: &str = "last-event-id";

pub trait LogSource: Clone + Send + Sync + 'static {
    fn page(&self, selection: &Selection, filter: &LogFilter)
    -> impl Future<Output = Result<LogPage>> + Send;

    /// It may end early.
    fn grown_past(&self, seq: Seq) -> impl Future<Output = ()> + Send;
}

impl LogSource for Reader {
    async fn page(&self, selection: &Selection, filter: &LogFilter) -> Result<LogPage> {
        let (selection, filter) = (selection.clone(), filter.clone());
        self.read(move |view| view.recalling(&selection, |view| log(view, &selection, &filter))).await
    }

    async fn grown_past(&self, seq: Seq) {
        Reader::grown_past(self, seq).await;
    }
}

pub async fn follow<Source: LogSource>(
    Extension(source): Extension<Source>,
    uri: Uri,
    headers: HeaderMap,
) -> Handled<impl IntoResponse> {
    let (selection, mut filter): (Selection, LogFilter) =
        (parameters::selection(&uri)?, parameters::read(&uri)?);
    if let Some(id) = headers.get(RESUMES_AFTER) {
        let seq = id.to_str().ok().and_then(|id| id.parse().ok());
        filter.after = Some(seq.ok_or_else(|| Error::input("Last-Event-ID is not the number of an event"))?);
    }
    // Read before the answer begins, so that a refusal has its status.
    let first = source.page(&selection, &filter).await?;
    let rest = stream::unfold(Some((first.next, first.more)), move |position| {
        let (source, selection, filter) = (source.clone(), selection.clone(), filter.clone());
        async move {
            let (after, more) = position?;
            if !more {
                source.grown_past(after).await;
            }
            Some(match source.page(&selection, &LogFilter { after: Some(after), ..filter }).await {
                Ok(page) => (events_of(&page), Some((page.next, page.more))),
                Err(error) => (vec![named("error", &Refusal { error })], None),
            })
        }
    });
    let events = stream::iter([events_of(&first)]).chain(rest).flat_map(stream::iter);
    Ok(Sse::new(events.map(Ok::<_, Infallible>)).keep_alive(KeepAlive::default()))
}

fn events_of(page: &LogPage) -> Vec<Event> {
    let gap = page.compacted.iter().map(|compacted| named("compacted", compacted));
    let entries = page
        .events
        .iter()
        .map(|entry| Event::default().id(entry.event.seq.to_string()).data(json!(entry).to_string()));
    gap.chain(entries).collect()
}

fn named(name: &str, data: &impl serde::Serialize) -> Event {
    Event::default().event(name).data(json!(data).to_string())
}
