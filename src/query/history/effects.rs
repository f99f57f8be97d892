//! The changes that a row of `history` counts, a page at a time.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use wherefore_core::storage::History;
use wherefore_model::{Error, Event, EventKind, Outcome, Result, Selection, Seq};

use super::scan::Scan;
use crate::View;
use crate::causes::Tracer;
use crate::log::{LogFilter, range};
use crate::why::{Explanation, step};

const MOST_LISTED: usize = 100;

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct RootEffects {
    /// Oldest first, and without their causes. Each `strength` is that of the weakest link to the root.
    pub effects: Vec<Explanation>,
    /// There are more. Pass it as `after`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub next: Option<Seq>,
}

#[derive(Deserialize)]
pub struct EffectsOptions {
    /// The events of rows, with commas between them.
    pub roots: String,
    /// Only the changes to the objects that those events are about.
    #[serde(default)]
    pub own: bool,
}

pub fn effects(
    view: View,
    selection: &Selection,
    filter: &LogFilter,
    options: &EffectsOptions,
) -> Result<RootEffects> {
    let tracer = Tracer::new(view);
    let mut scan = Scan::new(&tracer, selection)?;
    let (mut keys, mut objects) = (BTreeSet::new(), BTreeSet::new());
    for root in options.roots.split(',') {
        let seq =
            root.parse().map_err(|_| Error::input(format!("`{root}` is not the number of an event")))?;
        let event = view.history.event(seq)?;
        keys.insert(scan.roots.of(&event)?.0.key());
        objects.insert(event.resource);
    }
    let (after, last, _) = range(view, filter.since, filter.until, filter.after.unwrap_or(0))?;
    let mut effects = Vec::new();
    for seq in after.saturating_add(1)..=last {
        let event = view.history.event(seq)?;
        if options.own && !objects.contains(&event.resource) {
            continue;
        }
        let Some((root, strength)) = scan.root_of(&event)? else { continue };
        if !keys.contains(&root.key()) || is_told_by_its_write(view.history, &event, last)? {
            continue;
        }
        if effects.len() == MOST_LISTED {
            return Ok(RootEffects { effects, next: Some(seq - 1) });
        }
        effects.push(Explanation { strength: Some(strength), ..step(&tracer, seq)? });
    }
    Ok(RootEffects { effects, next: None })
}

/// Whether it is a manifest that was written by event `last`. To list both would say everything twice.
pub fn is_told_by_its_write(history: &dyn History, event: &Event, last: Seq) -> Result<bool> {
    if !matches!(event.kind, EventKind::Declared(_) | EventKind::Withdrawn { .. }) {
        return Ok(false);
    }
    for decision in history.effects(event.seq)? {
        for result in history.effects(decision)?.into_iter().filter(|seq| *seq <= last) {
            let result = history.event(result)?;
            if result.resource == event.resource
                && matches!(result.kind, EventKind::Finished(Outcome::Applied | Outcome::Deleted))
            {
                return Ok(true);
            }
        }
    }
    Ok(false)
}
