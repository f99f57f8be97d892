//! An event with its causes, as a tree of steps.

use std::collections::BTreeSet;

use serde_json::Value;
use wherefore_kinds::causes::users::is_control_plane;
use wherefore_kinds::kubernetes::bookkeeping::is_bookkeeping;
use wherefore_model::diff::{FieldChange, diff};
use wherefore_model::text::first_few;
use wherefore_model::token::credential_tokens;
use wherefore_model::{
    Action, Command, Declaration, Document, Event, EventKind, Evidence, FieldPath, HIDDEN, Outcome, Person,
    ResourceId, Result, Seq, Skip, Strength, Verb,
};

use super::field::FieldFilter;
use super::{Explanation, edits, observation};
use crate::authorship::Authorship;
use crate::causes::{Cause, Origin, Trace, Tracer};
use crate::commits::RecordedSync;
use crate::describe::{condition_words, summary, verb_noun, wait_words};
use crate::log::changes_in;
use crate::recorded_write::RecordedWrite;
use crate::{View, changes};

/// Deeper than any real chain, and shallow enough for a JSON parser.
pub const DEEPEST: usize = 40;

pub struct Chain<'a> {
    view: View<'a>,
    tracer: &'a Tracer<'a>,
    /// Of this resource, only this field is shown.
    field: Option<&'a FieldFilter<'a>>,
    explained: BTreeSet<Seq>,
    depth: usize,
}

impl<'a> Chain<'a> {
    pub fn new(tracer: &'a Tracer<'a>, field: Option<&'a FieldFilter<'a>>) -> Self {
        Self { view: tracer.view, tracer, field, explained: BTreeSet::new(), depth: 0 }
    }

    pub fn without_causes(tracer: &'a Tracer<'a>) -> Self {
        Self { depth: DEEPEST, ..Self::new(tracer, None) }
    }

    /// Also gives the causes of the events that a chain mentions only in passing.
    pub fn explain_any(&mut self, seq: Seq) -> Result<Explanation> {
        let (event, mut step) = (self.view.history.event(seq)?, self.explain(seq)?);
        if let Some(id) = &event.resource
            && (step.prior || matches!(event.kind, EventKind::ReferencesScanned { .. }))
        {
            (step.summary, step.prior) = (format!("{id}: {}", summary(&event)), false);
            step.follow(self.causes(event.causes)?);
        }
        Ok(step)
    }

    pub fn explain(&mut self, seq: Seq) -> Result<Explanation> {
        let event = self.view.history.event(seq)?;
        self.explained.insert(seq);
        let Some(id) = event.resource.clone() else {
            let mut step = Explanation::new(&event, summary(&event));
            credit_command(&event, &mut step);
            return Ok(step);
        };
        let observed =
            self.tracer.transition(&event)?.filter(|_| !matches!(event.kind, EventKind::Finished(_)));
        if self.is_cut_off(&event)? {
            let notes = vec!["what led to it was compacted".into()];
            let authorship = Authorship::of(observed.as_ref().and_then(|change| change.attribution.as_ref()));
            let by = authorship.words().map(|words| format!(", {words}")).unwrap_or_default();
            return Ok(Explanation {
                notes,
                authorship,
                unexplained: true,
                ..Explanation::new(&event, format!("{id}: {}{by}", summary(&event)))
            });
        }
        let changes = match &observed {
            Some(change) => change.changes.clone(),
            None => changes_in(self.view.history, &event)?,
        };
        let mut step = Explanation { changes, ..Explanation::new(&event, String::new()) };
        let all_changes = step.changes.len();
        let field = self.field.filter(|field| *field.id == id);
        let history = self.view.history;
        let narrow = |step: &mut Explanation| {
            field.map_or(Ok(()), |field| field.narrow(history, &event, &mut step.changes))
        };
        narrow(&mut step)?;
        if event.is_redacted {
            step.notes.push("part of its document is redacted".into());
        } else if event.digest.is_some()
            && history.previous(&event)?.is_some_and(|previous| previous.is_redacted)
        {
            step.notes.push("part of the document before it is redacted".into());
        }
        step.summary = match &event.kind {
            EventKind::Finished(Outcome::Applied | Outcome::Deleted) => return self.write(&event, &id, step),
            EventKind::Decided(action) => return self.decision(&event, &id, action, step),
            _ if let Some(change) = observed => {
                let Trace { causes, notes } = self.tracer.trace(&event)?;
                observation::describe(self.tracer, &change, !causes.is_empty(), &mut step)?;
                narrow(&mut step)?;
                step.notes.extend(notes);
                let is_by_person =
                    step.authorship.person.as_ref().is_some_and(|it| !is_control_plane(&it.who));
                step.unexplained = causes.is_empty() && !is_by_person;
                step.follow(self.linked(causes)?);
                return Ok(step);
            }
            kind if kind.annotates().is_some() => format!("{id}: {}", summary(&event)),
            kind if kind.is_about_source() || kind.is_about_proposal() => {
                self.credit(&event, None, &mut step)?;
                format!("{id}: {}", summary(&event))
            }
            EventKind::Declared(declaration) => {
                // The first edited line may be that of a field which is not shown.
                let edited_line =
                    if step.changes.len() == all_changes { declaration.edited_line } else { None };
                let declaration = &Declaration { edited_line, ..declaration.clone() };
                step.follow(self.causes(event.causes.iter().copied())?);
                self.credit(&event, Some(declaration), &mut step)?;
                match self.view.history.previous(&event)? {
                    _ if declaration.composed.is_some() => format!("{id} was {}", summary(&event)),
                    None => format!("{id} was declared"),
                    Some(previous) if previous.digest == event.digest => {
                        format!("{id} was applied again, unchanged")
                    }
                    Some(_) => format!("the manifest of {id} changed"),
                }
            }
            EventKind::Evaluated { .. } => {
                step.follow(self.causes(event.causes.iter().copied())?);
                step.notes.push(condition_words(event.document.as_ref()));
                format!("the updates on offer to {id} were worked out")
            }
            EventKind::Configured => {
                self.credit(&event, None, &mut step)?;
                format!("the rules of set {} changed", id.name)
            }
            EventKind::RulesChanged { .. } | EventKind::PauseExpired => {
                self.credit(&event, None, &mut step)?;
                step.follow(self.causes(event.causes.iter().copied())?);
                format!("{id}: {}", summary(&event))
            }
            EventKind::Returned(_) => format!("{id} {}", summary(&event)),
            EventKind::Withdrawn { .. }
            | EventKind::Forgotten
            | EventKind::Paused { .. }
            | EventKind::Resumed => {
                self.credit(&event, None, &mut step)?;
                if let EventKind::Paused { until: Some(until), .. } = event.kind {
                    step.notes.push(format!("until {}", wherefore_model::text::time(until)));
                }
                format!("{id} was {}", summary(&event).split(':').next().unwrap_or_default())
            }
            other => {
                step.prior = !matches!(
                    other,
                    EventKind::ReferencesScanned { .. }
                        | EventKind::Scanned(_)
                        | EventKind::AdmissionProbed { .. }
                );
                summary_as_cause(&event)
            }
        };
        Ok(step)
    }

    /// Whether it was kept, but not all that its step is made from.
    fn is_cut_off(&self, event: &Event) -> Result<bool> {
        let history = self.view.history;
        if event.causes.iter().chain(&event.previous).any(|seq| history.lacks(*seq)) {
            return Ok(true);
        }
        match (&event.kind, event.causes.first()) {
            (EventKind::Finished(_), Some(decision)) if history.compaction_point().is_some() => {
                Ok(history.event(*decision)?.causes.iter().any(|seq| history.lacks(*seq)))
            }
            _ => Ok(false),
        }
    }

    /// For recorded causes. A command's own event appears as a note on what it changed.
    pub fn causes(&mut self, causes: impl IntoIterator<Item = Seq>) -> Result<Vec<Explanation>> {
        self.linked(causes.into_iter().map(|seq| Cause::new(seq, Strength::Proven)).collect())
    }

    fn linked(&mut self, causes: Vec<Cause>) -> Result<Vec<Explanation>> {
        let mut steps = Vec::new();
        self.depth += 1;
        for Cause { event, strength, origin } in causes {
            let seq = self.before_remasking(event)?;
            if self.depth > DEEPEST || self.view.history.lacks(seq) {
                continue;
            }
            let event = self.view.history.event(seq)?;
            let step = match origin {
                Some(origin) => self.origin(&event, origin)?,
                None if event.kind == EventKind::Hidden => match self.hidden(&event)? {
                    Some(step)
                        if !steps.iter().any(|it: &Explanation| {
                            (&it.summary, it.prior) == (&step.summary, step.prior)
                        }) =>
                    {
                        step
                    }
                    _ => continue,
                },
                None if self.explained.contains(&seq) || event.resource.is_none() => continue,
                None => self.explain(seq)?,
            };
            steps.push(Explanation { strength: (!step.prior).then_some(strength), ..step });
        }
        self.depth -= 1;
        Ok(steps)
    }

    /// The chain ends here. `None` for what is no step to anybody.
    fn hidden(&self, event: &Event) -> Result<Option<Explanation>> {
        let whole = self.tracer.whole();
        let step = super::step(whole, event.seq)?;
        let is_sync =
            || Ok(RecordedSync::of(whole.view.history, &whole.view.history.event(event.seq)?)?.is_some());
        let summary = match step.resource {
            Some(_) => HIDDEN,
            None if is_sync()? => "a source that you may not see",
            None => return Ok(None),
        };
        Ok(Some(Explanation { prior: step.prior, ..Explanation::new(event, summary.into()) }))
    }

    fn origin(
        &mut self,
        evidence: &Event,
        Origin { name, time, summary, user, because, .. }: Origin,
    ) -> Result<Explanation> {
        let mut step = Explanation { time, origin: Some(name), ..Explanation::new(evidence, summary) };
        if let Some(user) = user {
            step.summary += &format!(", at the request of {user}");
            step.authorship = Authorship::named(
                Person { user, ..Person::default() },
                Strength::Likely,
                Evidence::Time,
                time,
            );
        }
        step.follow(self.linked(because)?);
        Ok(step)
    }

    /// Masking anew causes nothing. The cause is the event whose document it masked.
    fn before_remasking(&self, mut seq: Seq) -> Result<Seq> {
        while !self.view.history.lacks(seq)
            && let Event { kind: EventKind::Remasked { .. }, previous: Some(previous), .. } =
                self.view.history.event(seq)?
        {
            seq = previous;
        }
        Ok(seq)
    }

    /// A result and its decision are one step.
    fn write(&mut self, result: &Event, id: &ResourceId, mut step: Explanation) -> Result<Explanation> {
        let decision = result.causes.first().map(|seq| self.view.history.event(*seq)).transpose()?;
        let Some((decision, EventKind::Decided(action))) =
            decision.as_ref().map(|event| (event, &event.kind))
        else {
            return Ok(Explanation { summary: format!("{id} was written"), ..step });
        };
        let name_field = FieldPath::literal("metadata.name");
        let old_name = step
            .changes
            .iter()
            .find(|change| change.path == name_field)
            .and_then(|change| change.from.as_ref()?.as_str());
        step.summary = match action.verb {
            Verb::Rename => {
                format!("{} was renamed to {}", id.named(old_name.unwrap_or(&id.name)), action.name)
            }
            Verb::Retire => format!("its superseded copy {} was deleted", action.name),
            Verb::Recreate => format!("{id} was deleted, to be created anew"),
            Verb::Delete => format!("{id} was deleted"),
            Verb::Create => format!("{} was created", id.named(&action.name)),
            Verb::Adopt => format!("{} was adopted", id.named(&action.name)),
            _ => format!("{} was updated", id.named(&action.name)),
        };
        let before = result
            .previous
            .map(|seq| self.view.history.event(seq))
            .transpose()?
            .and_then(|before| before.document);
        step.impact =
            changes::impact(id, Some(action), &step.changes, before.as_ref(), result.document.as_ref())
                .words();
        let mut causes = decision.causes.clone();
        let field = self.field.filter(|field| field.id == id);
        if field.is_none() {
            step.stack_resources =
                changes::stack_resources(id, action, before.as_ref(), result.document.as_ref());
            let answer =
                result.document.as_ref().filter(|_| action.change_set.is_some()).map(Document::value);
            step.notes.extend(answer.iter().flat_map(wherefore_kinds::stack::describe_left_behind));
        }
        if let Some(field) = field
            && let Some(write) = RecordedWrite::answered_by(self.view.history, &field.history, result)?
        {
            causes = field.causes(self.view.history, &write)?;
            if field.is_unrequested(&write, result) {
                step.notes.push(format!("{} was in the server's answer, and not in our request", field.path));
            }
        }
        step.follow(self.causes(causes.iter().copied())?);
        let causes: Vec<_> = causes.iter().map(|seq| self.view.history.event(*seq)).collect::<Result<_>>()?;
        let declared = causes.iter().rfind(|cause| matches!(cause.kind, EventKind::Declared(_)));
        match action.verb {
            Verb::Rename | Verb::Recreate => {
                if field.is_none() {
                    step.changes.clear();
                }
                step.notes.push("it can't change in place".into());
            }
            Verb::Update | Verb::Create | Verb::Scale | Verb::Protect | Verb::Unprotect
                if declared.is_none()
                    && causes.iter().any(|cause| {
                        matches!(cause.kind, EventKind::Observed { .. }) && cause.resource == result.resource
                    }) =>
            {
                step.notes.insert(0, "this was a repair of drift".into());
            }
            _ => {}
        }
        let request = decision.document.as_ref().or(declared.and_then(|event| event.document.as_ref()));
        // CloudFormation rewrites nothing, but masks secret parameters.
        let request = if wherefore_kinds::stack::is_stack(id) { None } else { request };
        let mut rewritten = request
            .zip(result.document.as_ref())
            .map_or_else(Vec::new, |(request, answer)| diff(&request.value(), &answer.value()));
        field.map_or(Ok(()), |field| field.narrow(self.view.history, result, &mut rewritten))?;
        step.notes.extend(rewritten.into_iter().filter_map(rewrite));
        if let Some(request) = request.filter(|_| field.is_none() && action.verb == Verb::Update) {
            step.notes.extend(unrequested(&step.changes, &request.value()));
        }
        Ok(step)
    }

    fn decision(
        &mut self,
        event: &Event,
        id: &ResourceId,
        action: &Action,
        step: Explanation,
    ) -> Result<Explanation> {
        if action.verb == Verb::Follow {
            let reason =
                match self.view.state.resources.get(id).is_some_and(|known| known.rename.is_displaced) {
                    true => "since other objects have the names before it",
                    false => "which its live referrer used before adoption",
                };
            let summary = format!("{id} goes by the name {}, {reason}", action.name);
            return Ok(Explanation { summary, ..step });
        }
        let mut step =
            Explanation { summary: format!("{} of {id} was decided on", verb_noun(action.verb)), ..step };
        step.follow(self.causes(event.causes.iter().copied())?);
        Ok(step)
    }

    /// Adds who asked, from which file and commit, and what they said.
    fn credit(&self, event: &Event, declaration: Option<&Declaration>, step: &mut Explanation) -> Result<()> {
        let Some(change) = event.causes.first().map(|seq| self.view.history.event(*seq)).transpose()? else {
            return Ok(());
        };
        let (EventKind::Change { command, .. }, Some(actor)) = (&change.kind, change.actor()) else {
            return Ok(());
        };
        if let Some(sync) = RecordedSync::of(self.view.history, &change)? {
            return self.credit_sync(event, (&change, &sync), declaration, step);
        }
        credit_command(&change, step);
        let mut note = match (command, &event.kind) {
            (Command::Apply, EventKind::Withdrawn { .. }) => format!("pruned by {actor}"),
            (Command::Apply, _) => format!("applied by {actor}"),
            (Command::Rollback, _) => format!("rolled back by {actor}"),
            (Command::Move, _) => format!("moved by {actor}"),
            _ => format!("by {actor}"),
        };
        if let Some((source, edited)) =
            declaration.and_then(|found| Some((found.source.as_ref()?, found.edited_line)))
        {
            (step.file, step.line) =
                (Some(source.file.clone()), edited.or(Some(source.line)).filter(|line| *line > 0));
            note += &match edited {
                Some(line) => format!(" from {}:{line} (in the document at {source})", source.file),
                None => format!(" from {source}"),
            };
            if let Some(commit) = &source.commit {
                step.commit = Some(commit.id.clone());
                note += &format!(", commit {:.7}{}", commit.id, if commit.dirty { " (dirty)" } else { "" });
            }
            // A rollback restores a declaration that may be anybody's.
            if actor.is_remote() && *command == Command::Apply {
                note += " (claimed)";
            }
        }
        let message = step.message.as_ref().map(|message| format!(": \"{message}\"")).unwrap_or_default();
        step.notes.push(note + &message);
        credit_approver(&change, step);
        Ok(())
    }

    /// The commit that was applied need not be the one that changed this, so only a trace names a line or an author.
    fn credit_sync(
        &self,
        event: &Event,
        (command, sync): (&Event, &RecordedSync),
        declaration: Option<&Declaration>,
        step: &mut Explanation,
    ) -> Result<()> {
        let revision = &sync.revision;
        let verb =
            if matches!(event.kind, EventKind::Withdrawn { .. }) { "pruned by" } else { "synced from" };
        let mut note = format!("{verb} {}", sync.words());
        step.commit = Some(revision.commit.id.clone());
        note.extend(revision.signer.iter().map(|signer| format!(", signed by {signer}")));
        if let Some(source) =
            declaration.and_then(|it| it.source.as_ref()).filter(|_| revision.since.is_none())
        {
            note += &format!(", from {source}");
        }
        if !revision.polled {
            credit_command(command, step);
            note.extend(command.actor().map(|actor| format!("; run by {actor}")));
            note.extend(step.message.iter().map(|message| format!(": \"{message}\"")));
        }
        step.notes.push(note);
        credit_approver(command, step);
        edits::add(self.view.history, sync, event, step)
    }
}

fn credit_command(event: &Event, step: &mut Explanation) {
    if let EventKind::Change { message, .. } = &event.kind {
        (step.authorship, step.message) = (Authorship::of_command(event), message.clone());
        step.approval = event.actor().and_then(|actor| actor.approval);
    }
}

fn credit_approver(command: &Event, step: &mut Explanation) {
    step.approval = command.actor().and_then(|actor| actor.approval);
    step.notes.extend(step.approval.as_ref().map(ToString::to_string));
}

/// Tells of the new values in a write's answer that its request had nothing for.
fn unrequested(changes: &[FieldChange], request: &Value) -> Option<String> {
    let added = changes.iter().filter(|change| {
        change.to.is_some() && change.path.get(request).is_none() && !is_bookkeeping(&change.path, true)
    });
    let added = Vec::from_iter(added.map(|change| change.path.to_string()));
    (!added.is_empty())
        .then(|| format!("the server set {}, which our request did not have", first_few(&added)))
}

/// Words that can follow "after", or for a scan or a probe "because".
fn summary_as_cause(event: &Event) -> String {
    match &event.kind {
        EventKind::Skipped(Skip::Waiting { on }) => format!("waiting for {}", wait_words(on)),
        EventKind::Skipped(Skip::MaybeInUse | Skip::Busy | Skip::Retrying | Skip::BeingDeleted) => {
            summary(event)
        }
        EventKind::Skipped(_) => format!("a decision not to act ({})", summary(event)),
        EventKind::Finished(Outcome::Failed(error)) => format!("an attempt that failed: {}", error.message),
        EventKind::Finished(Outcome::Interrupted) => "an attempt that was interrupted".into(),
        EventKind::Finished(Outcome::Cancelled) => "an attempt that was cancelled before it was sent".into(),
        EventKind::Finished(Outcome::Accepted) => "a dry run that passed".into(),
        EventKind::Finished(Outcome::Taken) => "finding the new name taken".into(),
        EventKind::Finished(Outcome::AlreadyGone) => "finding it gone already".into(),
        EventKind::Unreadable { reason } => format!("a read that failed: {reason}"),
        EventKind::Readable => "it could be read again".into(),
        EventKind::Flagged { problem: Some(problem) } => format!("finding that it cannot be used: {problem}"),
        EventKind::Flagged { problem: None } => "it could be used again".into(),
        EventKind::RetryDue => "a backoff".into(),
        EventKind::RetryAfterDeletion { of } => format!("the deletion of {of}"),
        EventKind::Scanned(_) => format!("a scan {}", summary(event)),
        _ => summary(event),
    }
}

/// Tells of a value that the server stored otherwise than it was sent, as an admission policy may.
fn rewrite(change: FieldChange) -> Option<String> {
    let (sent, stored) = (change.from?, change.to?);
    // A value that is masked on one side only may be the same.
    let tokens = |value: &Value| value.as_str().map(|text| credential_tokens(text).count());
    (sent.is_string() && tokens(&sent) == tokens(&stored))
        .then(|| format!("the server stored {} as {stored}, not {sent}", change.path))
}
