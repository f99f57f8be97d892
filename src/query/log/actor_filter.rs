//! Which events go back to one person or tool.

use std::collections::{HashMap, HashSet, VecDeque};

use wherefore_model::sources::{Edit, FieldCause};
use wherefore_model::{Attribution, Event, EventKind, Result, Seq, Strength};

use crate::causes::{Cause, Tracer};
use crate::commits::{RecordedSync, trace_of};
use crate::transition::Effect;

pub struct ActorFilter<'a> {
    tracer: &'a Tracer<'a>,
    name: &'a str,
    known: HashMap<Seq, Option<Strength>>,
}

/// Says so if nothing could have named the people behind other tools' changes.
pub fn lack_of_names(tracer: &Tracer) -> Option<String> {
    (tracer.audit_logs().is_empty() && !tracer.view.state.is_ingested()).then(|| {
        "no audit log is read, so people are named only for wherefore's own commands, and other changes only by \
         their field managers; start the daemon with --audit-log"
            .into()
    })
}

impl<'a> ActorFilter<'a> {
    pub fn new(tracer: &'a Tracer<'a>, name: &'a str) -> Self {
        Self { tracer, name, known: HashMap::new() }
    }

    /// That of the strongest chain from the event back to them. `None` if there is none.
    pub fn strength_for(&mut self, seq: Seq) -> Result<Option<Strength>> {
        Ok(self.as_tool(seq)?.max(self.as_user(seq)?))
    }

    /// A tool has only its own changes, since anybody may have run it.
    fn as_tool(&self, seq: Seq) -> Result<Option<Strength>> {
        let Some(change) =
            self.tracer.transition_at(seq)?.filter(|it| !matches!(it.event.kind, EventKind::Finished(_)))
        else {
            return Ok(None);
        };
        let is_manager = match change.effect {
            Effect::Found | Effect::Created => change.writers.has(self.name),
            _ => change.changes.iter().any(|field| field.manager.as_deref() == Some(self.name)),
        };
        let is_tool = change.person().is_some_and(|it| it.tool.as_deref() == Some(self.name));
        Ok(if is_manager {
            Some(Strength::Proven)
        } else {
            change.attribution.as_ref().filter(|_| is_tool).map(|it| it.strength)
        })
    }

    fn as_user(&mut self, seq: Seq) -> Result<Option<Strength>> {
        let (mut open, mut seen, mut best) =
            (VecDeque::from([(seq, Strength::Proven)]), HashSet::new(), None);
        while let Some((next, strength)) = open.pop_front().filter(|(_, strength)| Some(*strength) > best) {
            if let Some(known) = self.known.get(&next) {
                best = best.max(known.map(|known| known.min(strength)));
                continue;
            }
            if !seen.insert(next) || self.tracer.view.history.lacks(next) {
                continue;
            }
            let event = self.tracer.view.history.event(next)?;
            best = best.max(self.own_strength(&event)?.map(|own| own.min(strength)));
            let causes = self.tracer.trace(&event)?.causes;
            if causes
                .iter()
                .any(|it| it.origin.as_ref().is_some_and(|origin| origin.user.as_deref() == Some(self.name)))
            {
                best = best.max(Some(Strength::Likely));
            }
            // Proven chains are followed to their ends first.
            for (cause, link) in causes.iter().flat_map(Cause::changes) {
                match link.min(strength) {
                    Strength::Proven => open.push_front((cause, Strength::Proven)),
                    weaker => open.push_back((cause, weaker)),
                }
            }
        }
        if best.is_none() {
            self.known.extend(seen.into_iter().map(|seq| (seq, None)));
        }
        self.known.insert(seq, best);
        Ok(best)
    }

    /// Of the lines behind a source's declaration, withdrawal or whole sync.
    pub fn as_author(&self, seq: Seq) -> Result<Option<Strength>> {
        let is_theirs =
            |edit: &Edit| [&edit.commit.email, &edit.commit.author].iter().any(|own| *own == self.name);
        let causes = trace_of(self.tracer.view.history, seq)?.unwrap_or_default().causes;
        let theirs = causes.iter().filter(|traced| traced.cause.edits().iter().any(is_theirs));
        let is_certain = |traced: &FieldCause| !traced.cause.certain_edits().is_empty();
        Ok(theirs.map(|traced| if is_certain(traced) { Strength::Proven } else { Strength::Unknown }).max())
    }

    fn own_strength(&self, event: &Event) -> Result<Option<Strength>> {
        if let Some(actor) = event.actor() {
            let Some(sync) = RecordedSync::of(self.tracer.view.history, event)? else {
                return Ok(actor.answers_to(self.name).then_some(Strength::Proven));
            };
            return Ok((!sync.revision.polled && actor.answers_to(self.name)).then_some(Strength::Proven));
        }
        if matches!(event.kind, EventKind::Declared(_) | EventKind::Withdrawn { .. }) {
            return self.as_author(event.seq);
        }
        let Some(change) =
            self.tracer.transition(event)?.filter(|_| !matches!(event.kind, EventKind::Finished(_)))
        else {
            return Ok(None);
        };
        let is_listed =
            |found: &&Attribution| found.requests.iter().any(|it| it.person.answers_to(self.name));
        Ok(change.attribution.as_ref().filter(is_listed).map(|attribution| attribution.strength))
    }
}
