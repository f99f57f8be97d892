//! `report`: the history as one HTML page that needs nothing else.

mod data;
mod description;
mod html;

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};
use wherefore_model::{CompactionPoint, Context, Moment, Result, Seq};
use wherefore_query::log::{LogEntry, LogFilter, LogPage};

use self::data::{ReportData, ReportScope};
use super::Invocation;

/// How far before a wanted cause a page starts, since its own causes tend to be near. Less than a page.
const LOOK_BEHIND: Seq = 800;
/// Keeps a short report on a long history quick. The page names the causes that this leaves out.
const MOST_EVENTS_SEARCHED: Seq = 40_000;

type Entries = BTreeMap<Seq, LogEntry>;

impl Invocation {
    pub(super) async fn report(&self, since: Option<Moment>) -> Result<()> {
        let selection = self.selection(None).await?;
        let mut compacted = None;
        let chosen = self.chosen_entries(json!(selection), since, &mut compacted).await?;
        let causes = self.causes_of(&chosen, &mut compacted).await?;
        self.client.close().await?;
        let target = match (selection.target, selection.context) {
            (Some(target), Some(context)) if target == "kube" => Some(format!("kube:{context}")),
            (target, _) => target,
        };
        let scope = ReportScope { since, namespace: selection.namespace, target, compacted };
        let history = ReportData::new(scope, &chosen, &causes);
        let html = html::page(&serde_json::to_string(&history).cannot("write the report")?);
        self.out.print(&history, |page| html.lines().for_each(|line| page.plain(line)));
        Ok(())
    }

    async fn chosen_entries(
        &self,
        selection: Value,
        since: Option<Moment>,
        compacted: &mut Option<CompactionPoint>,
    ) -> Result<Entries> {
        let (mut entries, mut filter) = (Entries::new(), LogFilter { since, ..LogFilter::default() });
        loop {
            let page: LogPage = self.client.get("log", &[selection.clone(), json!(filter)]).await?;
            *compacted = page.compacted.or(*compacted);
            entries.extend(page.events.into_iter().map(|entry| (entry.event.seq, entry)));
            if !page.more {
                return Ok(entries);
            }
            filter.after = Some(page.next);
        }
    }

    /// What led to the chosen events and is not among them. A cause precedes its effect or is seen just after, so one sweep back does.
    async fn causes_of(&self, chosen: &Entries, compacted: &mut Option<CompactionPoint>) -> Result<Entries> {
        let lacking = |entry: &LogEntry| {
            Vec::from_iter(
                data::links(entry)
                    .into_iter()
                    .map(|(cause, _)| cause)
                    .filter(|cause| !chosen.contains_key(cause)),
            )
        };
        let mut wanted: BTreeSet<_> = chosen.values().flat_map(lacking).collect();
        let (mut causes, mut searched, mut look_behind) = (Entries::new(), 0, LOOK_BEHIND);
        while searched < MOST_EVENTS_SEARCHED
            && let Some(&latest) = wanted.last()
        {
            let (after, until) = (latest.saturating_sub(look_behind), Some(Moment::Event(latest)));
            let filter = LogFilter { after: Some(after), until, ..LogFilter::default() };
            let page: LogPage = self.client.get("log", &[json!(filter)]).await?;
            // Large events have filled the page before the wanted one.
            if page.more {
                look_behind = (look_behind.min(latest) / 4).max(1);
                continue;
            }
            (searched, look_behind) = (searched + look_behind, (2 * look_behind).min(LOOK_BEHIND));
            for entry in page.events.into_iter().rev() {
                if wanted.remove(&entry.event.seq) {
                    wanted.extend(lacking(&entry).into_iter().filter(|cause| !causes.contains_key(cause)));
                    causes.insert(entry.event.seq, entry);
                }
            }
            if let Some(compaction_point) = page
                .compacted
                .filter(|compaction_point| wanted.range(..=compaction_point.through).next().is_some())
            {
                (wanted, *compacted) =
                    (wanted.split_off(&(compaction_point.through + 1)), Some(compaction_point));
            }
        }
        Ok(causes)
    }
}
