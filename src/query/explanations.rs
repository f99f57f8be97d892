//! `history`, and `why` of every event, in one answer. What several of them share is in it once.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, HashMap};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use wherefore_model::diff::FieldChange;
use wherefore_model::{CompactionPoint, Digest, Moment, ResourceId, Result, Selection, Seq, Strength};

use crate::causes::Tracer;
use crate::history::{self, HistoryOptions, RootCause, is_told_by_its_write};
use crate::log::{LogFilter, Membership, is_selected, range};
use crate::resolver::Listing;
use crate::why::{self, Explanation};
use crate::{Resolver, View};

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Explanations {
    /// Oldest first. A fight over drift is one row.
    pub rows: Vec<RowWithEffects>,
    /// Each event that was asked for, with the position of the first step of its chain.
    pub events: BTreeMap<Seq, usize>,
    pub steps: Vec<Step>,
    pub resources: Vec<ResourceId>,
    pub changes: Vec<FieldChange>,
    /// Events or causes up to here would be in the answer, had they not been compacted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub compacted: Option<CompactionPoint>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct RowWithEffects {
    pub row: RootCause,
    /// As `/v1/effects` lists them.
    pub effects: Vec<(Seq, Strength)>,
    /// Those whose members it touched.
    pub sets: Vec<String>,
}

/// The numbers are positions in the answer's lists.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Step {
    /// Without what the other members stand for.
    #[serde(flatten)]
    pub explanation: Explanation,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub about: Option<usize>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub changed: Vec<usize>,
    /// Its causes, and then what it had to wait for, which has no strength.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub links: Vec<(usize, Option<Strength>)>,
}

/// A list that has each item once.
struct Table<T> {
    items: Vec<T>,
    positions: HashMap<Digest, usize>,
}

impl<T: Serialize> Table<T> {
    fn new() -> Self {
        Self { items: Vec::new(), positions: HashMap::new() }
    }

    fn add(&mut self, item: T) -> usize {
        let digest = Digest::of(&serde_json::to_vec(&item).unwrap_or_default());
        *self.positions.entry(digest).or_insert_with(|| {
            self.items.push(item);
            self.items.len() - 1
        })
    }
}

struct Tables {
    steps: Table<Step>,
    resources: Table<ResourceId>,
    changes: Table<FieldChange>,
}

impl Tables {
    fn add(&mut self, mut explanation: Explanation) -> usize {
        let earlier = Vec::from_iter(explanation.because.drain(..).chain(explanation.after.drain(..)));
        let link = |mut step: Explanation| {
            let strength = step.strength.take();
            (self.add(step), strength)
        };
        let links = earlier.into_iter().map(link).collect();
        let changed = explanation.changes.drain(..).map(|change| self.changes.add(change)).collect();
        let about = explanation.resource.take().map(|id| self.resources.add(id));
        self.steps.add(Step { explanation, about, changed, links })
    }
}

pub fn explanations(view: View, selection: &Selection, since: Option<Moment>) -> Result<Explanations> {
    let (tracer, resolver) = (Tracer::new(view), Resolver::new(view.state, selection));
    let listing = Listing::new(&resolver, Some(view.history))?;
    let (after, last, compacted) = range(view, since, None, 0)?;
    let mut tables = Tables { steps: Table::new(), resources: Table::new(), changes: Table::new() };
    let mut events = BTreeMap::new();
    for seq in after + 1..=last {
        let event = view.history.event(seq)?;
        if is_selected(view, &listing, &event)? {
            events.insert(seq, tables.add(why::chain(&tracer, seq)?));
        }
    }
    let (filter, options) =
        (LogFilter { since, ..Default::default() }, HistoryOptions { fights: true, ..Default::default() });
    let (history, members) = history::with_members(&tracer, selection, &filter, &options)?;
    let (mut rows, mut membership) = (Vec::new(), Membership::new(view.history));
    for (row, members) in history.rows.into_iter().zip(members) {
        // A root may be older than what was asked for, or in another namespace.
        if let Entry::Vacant(root) = events.entry(row.event) {
            root.insert(tables.add(why::chain(&tracer, row.event)?));
        }
        let mut row = RowWithEffects { row, effects: Vec::new(), sets: Vec::new() };
        for (seq, strength) in members {
            let event = view.history.event(seq)?;
            let set = event.resource.as_ref().map(|id| membership.set_at(id, seq)).transpose()?.flatten();
            row.sets.extend(set.map(|set| set.to_string()).filter(|set| !row.sets.contains(set)));
            row.effects
                .extend((!is_told_by_its_write(view.history, &event, last)?).then_some((seq, strength)));
        }
        rows.push(row);
    }
    let Tables { steps, resources, changes } = tables;
    Ok(Explanations {
        rows,
        events,
        steps: steps.items,
        resources: resources.items,
        changes: changes.items,
        compacted,
    })
}
