//! What followed from an event. Recorded links are in the index; the others are found by reading on from it.

use std::collections::{BTreeSet, HashMap, HashSet, VecDeque};

use jiff::SignedDuration;
use wherefore_kinds::is_remark;
use wherefore_model::{Result, Seq, Strength};

use super::Tracer;
use crate::versions::is_live_version;

/// With no further effect in this time or this many events, nothing more is taken to follow.
const QUIET: SignedDuration = SignedDuration::from_hours(1);
const QUIET_EVENTS: Seq = 20_000;
/// An effect can be recorded before its cause.
const LEAD: SignedDuration = SignedDuration::from_secs(5);
const LEAD_EVENTS: Seq = 2_000;

#[derive(Default)]
pub struct Effects {
    /// Each effect with its cause and the strength of that link, after that cause.
    pub links: Vec<(Seq, Seq, Strength)>,
    pub is_cut_short: bool,
}

struct Search<'a> {
    tracer: &'a Tracer<'a>,
    most: usize,
    found: Effects,
    reached: HashSet<Seq>,
    /// The changes of objects among those, from each of which it reads on.
    changes: BTreeSet<Seq>,
    /// An effect is in its cause's namespace, unless that has none.
    namespaces: HashSet<String>,
    /// The links that were read, by their causes.
    read: HashMap<Seq, Vec<(Seq, Strength)>>,
}

pub fn effects_of<'a>(tracer: &'a Tracer<'a>, seq: Seq, most: usize) -> Result<Effects> {
    let (found, changes, namespaces, read) = Default::default();
    let mut search = Search { tracer, most, found, reached: HashSet::from([seq]), changes, namespaces, read };
    search.spread(seq)?;
    let history = tracer.view.history;
    let (mut next, last) =
        (history.compaction_point().map_or(0, |point| point.through) + 1, tracer.view.state.seq);
    while let Some(cause) = search.changes.pop_first().filter(|_| !search.found.is_cut_short) {
        let time = history.event(cause)?.time;
        let mut start = cause.max(next);
        while start > next
            && cause.saturating_sub(start) < LEAD_EVENTS
            && time.duration_since(history.event(start - 1)?.time) < LEAD
        {
            start -= 1;
        }
        next = start;
        while next <= last.min(cause + QUIET_EVENTS) && !search.found.is_cut_short {
            let event = history.event(next)?;
            if event.time.duration_since(time) > QUIET {
                break;
            }
            next += 1;
            let is_near = event.resource.as_ref().is_some_and(|id| {
                let has = |namespace: &str| search.namespaces.contains(namespace);
                !is_remark(id) && (id.namespace.is_empty() || has(&id.namespace) || has(""))
            });
            if is_near && event.kind.is_observation() && event.causes.is_empty() {
                for (cause, strength) in tracer.trace(&event)?.causes.iter().flat_map(|cause| cause.changes())
                {
                    search.read.entry(cause).or_default().push((event.seq, strength));
                    if search.reached.contains(&cause) {
                        search.spread(cause)?;
                    }
                }
            }
        }
    }
    Ok(search.found)
}

impl Search<'_> {
    /// Lists what is known so far to follow from an event, nearest first.
    fn spread(&mut self, seq: Seq) -> Result<()> {
        let (history, mut causes) = (self.tracer.view.history, VecDeque::from([seq]));
        while let Some(cause) = causes.pop_front() {
            let event = history.event(cause)?;
            let mut effects = self.read.remove(&cause).unwrap_or_default();
            if let Some(id) = event.resource.as_ref().filter(|_| is_live_version(&event)) {
                self.changes.insert(cause);
                self.namespaces.insert(id.namespace.clone());
            }
            for effect in history.effects(cause)?.into_iter().filter(|effect| !self.reached.contains(effect))
            {
                let recorded = self.tracer.trace(&history.event(effect)?)?.causes;
                effects.extend(recorded.iter().find(|it| it.event == cause).map(|it| (effect, it.strength)));
            }
            for (effect, strength) in effects {
                if effect > self.tracer.view.state.seq || !self.reached.insert(effect) {
                    continue;
                }
                if self.found.links.len() == self.most {
                    self.found.is_cut_short = true;
                    return Ok(());
                }
                self.found.links.push((effect, cause, strength));
                causes.push_back(effect);
            }
        }
        Ok(())
    }
}
