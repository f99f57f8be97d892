//! Whether a resource was in a set at an event.

use std::collections::HashMap;
use std::rc::Rc;

use wherefore_core::storage::History;
use wherefore_model::{ALL_SETS, EventKind, ResourceId, Result, Seq, Skip};

/// `None` if it was in no set.
type Set = Option<Rc<str>>;

pub struct Membership<'a> {
    history: &'a dyn History,
    /// Each resource's events, with its set at those that have been asked about.
    known: HashMap<ResourceId, Vec<(Seq, Option<Set>)>>,
}

impl<'a> Membership<'a> {
    pub fn new(history: &'a dyn History) -> Self {
        Self { history, known: HashMap::new() }
    }

    /// At any of its events after `from`, up to `to`.
    pub fn was_member_between(&mut self, id: &ResourceId, from: Seq, to: Seq, set: &str) -> Result<bool> {
        for seq in self.history.events_of(id)?.into_iter().filter(|seq| from < *seq && *seq <= to) {
            if self.was_member(id, seq, set)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub fn was_member(&mut self, id: &ResourceId, seq: Seq, set: &str) -> Result<bool> {
        Ok(self.set_at(id, seq)?.is_some_and(|own| [set, ALL_SETS].contains(&&*own)))
    }

    /// Membership runs from a declaration to the event that ends its management.
    pub fn set_at(&mut self, id: &ResourceId, seq: Seq) -> Result<Set> {
        if id.is_set() {
            return Ok(Some(id.name.as_str().into()));
        }
        if !self.known.contains_key(id) {
            let history = self.history.events_of(id)?.into_iter().map(|seq| (seq, None)).collect();
            self.known.insert(id.clone(), history);
        }
        let history = self.known.entry(id.clone()).or_default();
        let known = history.partition_point(|(other, _)| *other <= seq);
        let mut set = None;
        for (earlier, answer) in history[..known].iter().rev() {
            set = match (self.history.event(*earlier)?.kind, answer) {
                (EventKind::Declared(declaration), _) => Some(declaration.set.into()),
                (EventKind::Forgotten | EventKind::Skipped(Skip::Gone | Skip::NotOurs), _)
                    if *earlier < seq =>
                {
                    None
                }
                (_, Some(answer)) => answer.clone(),
                (_, None) => continue,
            };
            break;
        }
        if let Some((_, answer)) = history[..known].last_mut() {
            *answer = Some(set.clone());
        }
        Ok(set)
    }
}
