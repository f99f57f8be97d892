//! The one root that each change is counted under: the end of the chain of its nearest causes.

use std::collections::{HashMap, HashSet};

use jiff::Timestamp;
use wherefore_model::{Digest, Event, EventKind, Outcome, Result, Seq, Strength};

use crate::causes::{Cause, Origin, Tracer};

/// Bounds what is remembered. A root that is forgotten is found again.
const MOST_KNOWN: usize = 200_000;

#[derive(Clone)]
pub struct Root {
    pub event: Seq,
    /// What that event is one of the changes of.
    pub origin: Option<Origin>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum RootKey {
    Event(Seq),
    Origin(String, Timestamp, String),
}

impl std::fmt::Display for RootKey {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Event(seq) => write!(f, "{seq}"),
            Self::Origin(name, time, summary) => {
                write!(f, "o{:.12}", Digest::of(format!("{name} {time} {summary}").as_bytes()).to_string())
            }
        }
    }
}

impl Root {
    pub fn key(&self) -> RootKey {
        let of_origin =
            |origin: &Origin| RootKey::Origin(origin.name.clone(), origin.time, origin.summary.clone());
        self.origin.as_ref().map_or(RootKey::Event(self.event), of_origin)
    }
}

pub struct Roots<'a> {
    tracer: &'a Tracer<'a>,
    known: HashMap<Seq, (Root, Strength)>,
}

impl<'a> Roots<'a> {
    pub fn new(tracer: &'a Tracer<'a>) -> Self {
        Self { tracer, known: HashMap::new() }
    }

    /// With the strength of the weakest link to it.
    pub fn of(&mut self, event: &Event) -> Result<(Root, Strength)> {
        if self.known.len() > MOST_KNOWN {
            self.known.clear();
        }
        let (mut path, mut seen, mut event) = (Vec::new(), HashSet::new(), event.clone());
        let (root, mut strength) = loop {
            if let Some(known) = self.known.get(&event.seq) {
                break known.clone();
            }
            let nearest = self.nearest(&event)?.filter(|_| seen.insert(event.seq));
            let Some((cause, link)) = nearest.as_ref().and_then(|cause| cause.changes().first().copied())
            else {
                let strength = nearest.as_ref().map_or(Strength::Proven, |cause| cause.strength);
                break (Root { event: event.seq, origin: nearest.and_then(|cause| cause.origin) }, strength);
            };
            path.push((event.seq, link));
            event = self.tracer.view.history.event(cause)?;
        };
        for (seq, link) in path.into_iter().rev() {
            strength = strength.min(link);
            self.known.insert(seq, (root.clone(), strength));
        }
        Ok((root, strength))
    }

    /// Of a decision's causes, a request counts before a change elsewhere, and that before a wait.
    fn nearest(&self, event: &Event) -> Result<Option<Cause>> {
        let history = self.tracer.view.history;
        let mut causes = self.tracer.trace(event)?.causes;
        causes.retain(|cause| cause.changes().iter().all(|(seq, _)| !history.lacks(*seq)));
        if event.causes.len() < 2 {
            return Ok(causes.into_iter().next());
        }
        let mut ranked = Vec::new();
        for cause in causes {
            // One that is hidden must still outrank the others, or one of those would take its place.
            let found = self.tracer.whole().view.history.event(cause.event)?;
            let rank = match found.kind {
                EventKind::Change { .. }
                | EventKind::Declared(_)
                | EventKind::Withdrawn { .. }
                | EventKind::RulesChanged { .. } => 5,
                _ if found.kind.is_observation() && found.resource == event.resource => 4,
                EventKind::Decided(_) | EventKind::Finished(Outcome::Applied | Outcome::Deleted) => 3,
                EventKind::Resumed
                | EventKind::PauseExpired
                | EventKind::Observed { .. }
                | EventKind::Evaluated { .. } => 2,
                _ => u8::from(!found.causes.is_empty()),
            };
            ranked.push((rank, cause));
        }
        Ok(ranked.into_iter().max_by_key(|(rank, cause)| (*rank, cause.event)).map(|(_, cause)| cause))
    }
}
