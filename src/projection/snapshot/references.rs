//! What a resource holds of events: their numbers, which a compaction keeps, and their content, which a
//! redaction erases. A member that is added to `Resource` with either belongs here too.

use crate::model::health::Health;
use crate::model::{Document, Seq};
use crate::projection::{Failure, Resource};

impl Resource {
    /// Every event that an answer about it can start from, or a later event name as its cause.
    pub fn events(&self) -> Vec<Seq> {
        let of_failure = |failure: &Failure| [Some(failure.seq), failure.lifted_by];
        let mut events = vec![
            self.withdrawal.map(|withdrawal| withdrawal.seq),
            self.forgotten,
            self.paused,
            self.resumed,
            self.live.as_ref().map(|live| live.seq),
            self.unreadable.as_ref().map(|(seq, _)| *seq),
            self.baseline.as_ref().map(|baseline| baseline.decided),
            self.recheck.as_ref().map(|(seq, _)| *seq),
            self.pending.as_ref().map(|pending| pending.seq),
            self.skip.as_ref().map(|(seq, _)| *seq),
            self.unanswered_create.as_ref().map(|create| create.seq),
            self.unanswered_create.as_ref().map(|create| create.decided),
            self.deletion_accepted,
            self.rehearsed.map(|(seq, _)| seq),
            self.renamed.as_ref().map(|(seq, _)| *seq),
            self.unused.as_ref().map(|(seq, _)| *seq),
            self.problem.as_ref().map(|(seq, _)| *seq),
            self.last_change,
            self.last_write,
        ];
        events.extend(self.failure.as_deref().into_iter().flat_map(of_failure));
        events.extend(self.drift.iter().chain(self.outputs.values().map(|(seq, _)| seq)).copied().map(Some));
        if let Some(desired) = &self.desired {
            events.extend(desired.unapplied.iter().chain([&desired.seq]).copied().map(Some));
        }
        if let Some(operation) = &self.operation {
            events.extend([Some(operation.decided), operation.unanswered]);
        }
        if let Some(condition) = &self.condition {
            events.extend([Some(condition.seq), condition.written]);
            events.extend(condition.failure.iter().flat_map(of_failure));
        }
        events.into_iter().flatten().collect()
    }

    /// Its documents, and the values that the fold has copied out of them.
    pub fn content_mut(&mut self) -> (Vec<&mut Document>, Vec<&mut String>) {
        let mut documents = Vec::from_iter(self.taken.iter_mut().map(|(_, found)| found));
        let mut values = Vec::from_iter(self.outputs.values_mut().map(|(_, value)| value));
        if let Some(desired) = self.desired.as_deref_mut() {
            documents.push(&mut desired.document);
            documents.extend(desired.needs.as_mut().map(|needs| &mut needs.query));
        }
        if let Some(object) = self.live.as_mut().and_then(|live| live.object.as_mut()) {
            documents.push(&mut object.document);
            if let Health::Progressing(detail) | Health::Failed(detail) = &mut object.health {
                values.push(detail);
            }
        }
        if let Some(baseline) = self.baseline.as_deref_mut() {
            documents.extend([&mut baseline.declared, &mut baseline.answer]);
        }
        documents.extend(self.pending.as_mut().and_then(|pending| pending.declared.as_mut()));
        documents.extend(self.unanswered_create.as_mut().and_then(|create| create.declared.as_mut()));
        documents.extend(self.recheck.as_mut().map(|(_, answer)| answer));
        documents.extend(self.operation.as_mut().and_then(|operation| operation.request.as_mut()));
        documents.extend(self.condition.as_mut().and_then(|condition| condition.wanted.as_mut()));
        (documents, values)
    }
}
