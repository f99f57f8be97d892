//! An event with its causes, as a tree of steps.

use std::collections::BTreeSet;

use serde_json::json;

use super::{Step, changes_about};
use crate::error::Result;
use crate::model::diff::diff;
use crate::model::{
    Action, Command, Declaration, Event, Fact, FieldPath, Gap, Outcome, ResourceId, Seq, Skip, Verb, object,
};
use crate::query::describe::{condition_words, summary, verb_noun, wait_words};
use crate::query::{View, changes};

/// Deeper than any real chain, and shallow enough for a JSON parser.
const DEEPEST: usize = 40;

pub struct Chain<'a> {
    view: View<'a>,
    /// Of this resource, only this field is shown.
    field: Option<(ResourceId, FieldPath)>,
    told: BTreeSet<Seq>,
    depth: usize,
}

impl<'a> Chain<'a> {
    pub fn new(view: View<'a>, field: Option<(ResourceId, FieldPath)>) -> Self {
        Self { view, field, told: BTreeSet::new(), depth: 0 }
    }

    pub fn explain(&mut self, seq: Seq) -> Result<Step> {
        let event = self.view.store.event(seq)?;
        self.told.insert(seq);
        let Some(id) = event.resource.clone() else { return Ok(Step::new(&event, summary(&event))) };
        let mut step = Step {
            changes: changes_about(self.view, &event, self.field.as_ref())?,
            ..Step::new(&event, String::new())
        };
        step.summary = match &event.fact {
            Fact::Finished(Outcome::Applied | Outcome::Deleted) => return self.write(&event, &id, step),
            Fact::Decided(action) => return self.decision(&event, &id, action, step),
            Fact::Observed { gap, .. } => return self.observation(&event, &id, *gap, step),
            Fact::Declared(declaration) => {
                step.notes.extend(self.attribution(&event, Some(declaration))?);
                step.because = self.causes(event.causes.iter().copied())?;
                match event.previous.map(|seq| self.view.store.event(seq)).transpose()? {
                    _ if declaration.composed.is_some() => format!("{id} was {}", summary(&event)),
                    None => format!("{id} was declared"),
                    Some(previous) if previous.digest == event.digest => {
                        format!("{id} was applied again, unchanged")
                    }
                    Some(_) => format!("the manifest of {id} changed"),
                }
            }
            Fact::Evaluated { .. } => {
                step.because = self.causes(event.causes.iter().copied())?;
                step.notes.push(condition_words(event.document.as_ref()));
                format!("the updates on offer to {id} were worked out")
            }
            Fact::Withdrawn { .. } | Fact::Forgotten | Fact::Paused { .. } | Fact::Resumed => {
                step.notes.extend(self.attribution(&event, None)?);
                format!("{id} was {}", summary(&event).split(':').next().unwrap_or_default())
            }
            other => {
                step.prior = !matches!(other, Fact::Surveyed { .. });
                match other {
                    Fact::Skipped(Skip::Waiting { on }) => format!("waiting for {}", wait_words(on)),
                    Fact::Finished(Outcome::Failed(fault)) => {
                        format!("an attempt that failed: {}", fault.message)
                    }
                    Fact::Finished(Outcome::Interrupted) => "an attempt that was interrupted".into(),
                    Fact::Finished(Outcome::Accepted) => "a dry run that passed".into(),
                    Fact::RetryDue => "a backoff".into(),
                    _ => summary(&event),
                }
            }
        };
        Ok(step)
    }

    /// Reasons first. A command's own event is told as a note on what it changed.
    pub fn causes(&mut self, causes: impl IntoIterator<Item = Seq>) -> Result<Vec<Step>> {
        let mut steps = Vec::new();
        self.depth += 1;
        for seq in causes {
            if self.depth <= DEEPEST
                && !self.told.contains(&seq)
                && self.view.store.event(seq)?.resource.is_some()
            {
                steps.push(self.explain(seq)?);
            }
        }
        self.depth -= 1;
        steps.sort_by_key(|step| step.prior);
        Ok(steps)
    }

    /// A result and its decision are one step.
    fn write(&mut self, result: &Event, id: &ResourceId, mut step: Step) -> Result<Step> {
        let decision = result.causes.first().map(|seq| self.view.store.event(*seq)).transpose()?;
        let Some((decision, Fact::Decided(action))) = decision.as_ref().map(|event| (event, &event.fact))
        else {
            return Ok(Step { summary: format!("{id} was written"), ..step });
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
            .map(|seq| self.view.store.event(seq))
            .transpose()?
            .and_then(|before| before.document);
        step.notes.extend(changes::impact(
            id,
            action.verb,
            &step.changes,
            before.as_ref(),
            result.document.as_ref(),
        ));
        step.because = self.causes(decision.causes.iter().copied())?;
        let causes: Vec<_> =
            decision.causes.iter().map(|seq| self.view.store.event(*seq)).collect::<Result<_>>()?;
        let declared = causes.iter().rfind(|cause| matches!(cause.fact, Fact::Declared(_)));
        match action.verb {
            Verb::Rename | Verb::Recreate => {
                step.changes.clear();
                step.notes.push("it can't change in place".into());
            }
            Verb::Update | Verb::Create
                if declared.is_none()
                    && causes.iter().any(|cause| {
                        matches!(cause.fact, Fact::Observed { .. }) && cause.resource == result.resource
                    }) =>
            {
                step.notes.insert(0, "this was a repair of drift".into());
            }
            _ => {}
        }
        step.notes.extend(rewrites(
            decision.document.as_ref().or(declared.and_then(|event| event.document.as_ref())),
            result,
        ));
        Ok(step)
    }

    fn decision(&mut self, event: &Event, id: &ResourceId, action: &Action, step: Step) -> Result<Step> {
        if action.verb == Verb::Follow {
            let summary = format!(
                "{id} goes by the name {}, which its live referrer used before adoption",
                action.name
            );
            return Ok(Step { summary, ..step });
        }
        let because = self.causes(event.causes.iter().copied())?;
        Ok(Step { summary: format!("{} of {id} was decided on", verb_noun(action.verb)), because, ..step })
    }

    fn observation(
        &mut self,
        event: &Event,
        id: &ResourceId,
        gap: Option<Gap>,
        mut step: Step,
    ) -> Result<Step> {
        let previous = event.previous.map(|seq| self.view.store.event(seq)).transpose()?;
        let [before, after] =
            [previous.as_ref(), Some(event)].map(|event| Some(event?.document.as_ref()?.value()));
        let managers: BTreeSet<_> = step.changes.iter().filter_map(|change| change.manager.clone()).collect();
        let asked_for = !event.causes.is_empty();
        let by_whom = if asked_for { "" } else { "; by whom is unknown" };
        step.summary = match (&before, &after) {
            (_, None) if previous.is_none() => format!("{id} was found not to exist"),
            (_, Some(_)) if previous.is_none() && self.was_listed_before(event, id) => {
                format!("{id} appeared")
            }
            (_, Some(_)) if previous.is_none() => format!("{id} was found; its earlier history is unknown"),
            (_, None) => format!("{id} was deleted{by_whom}"),
            (None, Some(_)) => format!("{id} appeared"),
            (Some(before), Some(after)) if object::uid(before) != object::uid(after) => {
                format!("{id} was deleted and created anew{by_whom}")
            }
            (Some(before), Some(after))
                if object::is_terminating(after) && !object::is_terminating(before) =>
            {
                format!("{id} was marked for deletion{by_whom}")
            }
            (Some(before), Some(after)) if step.changes.is_empty() => {
                step.changes =
                    diff(&json!({"status": before["status"]}), &json!({"status": after["status"]}));
                format!("the status of {id} changed")
            }
            _ if managers.is_empty() => format!("{id} was changed outside wherefore{by_whom}"),
            _ => format!("{id} was changed by field manager {}", Vec::from_iter(managers).join(", ")),
        };
        if let Some(Gap { since }) = gap {
            let format = if since.as_second() == event.time.as_second() { "%F %T%.3f" } else { "%F %T" };
            let [since, until] = [since, event.time].map(|time| time.strftime(format));
            let is_polled = event.resource.as_ref().is_some_and(crate::model::stack::is_stack);
            let why = if is_polled { "when it was polled" } else { "while nothing was watching" };
            step.notes.push(format!("between {since} and {until} UTC, {why}"));
        }
        step.because = self.causes(event.causes.iter().copied())?;
        Ok(step)
    }

    /// Whether an earlier listing of the whole kind did not have the object.
    fn was_listed_before(&self, event: &Event, id: &ResourceId) -> bool {
        let collection =
            self.view.state.resources.get(&ResourceId::collection(&id.target, &id.group, &id.kind));
        let is_member = self.view.state.managed(id).is_none();
        is_member
            && collection
                .and_then(|collection| collection.live.as_ref())
                .is_some_and(|listed| listed.seq < event.seq)
    }

    /// Who asked, from which file and commit, and what they said.
    fn attribution(&self, event: &Event, declaration: Option<&Declaration>) -> Result<Option<String>> {
        let change = event.causes.first().map(|seq| self.view.store.event(*seq)).transpose()?;
        let Some(Fact::Change { command, actor, message }) = change.map(|change| change.fact) else {
            return Ok(None);
        };
        let mut note = match (command, &event.fact) {
            (Command::Apply, Fact::Withdrawn { .. }) => format!("pruned by {actor}"),
            (Command::Apply, _) => format!("applied by {actor}"),
            _ => format!("by {actor}"),
        };
        if let Some((source, edited)) =
            declaration.and_then(|found| Some((found.source.as_ref()?, found.edited_line)))
        {
            note += &match edited {
                Some(line) => format!(" from {}:{line} (in the document at {source})", source.file),
                None => format!(" from {source}"),
            };
            if let Some(commit) = &source.commit {
                note += &format!(", commit {:.7}{}", commit.id, if commit.dirty { " (dirty)" } else { "" });
            }
        }
        Ok(Some(note + &message.map(|message| format!(": \"{message}\"")).unwrap_or_default()))
    }
}

/// Values that the server stored otherwise than they were sent, as an admission policy may.
fn rewrites(request: Option<&crate::model::Document>, result: &Event) -> Vec<String> {
    let Some((request, answer)) = request.zip(result.document.as_ref()) else { return Vec::new() };
    // CloudFormation rewrites nothing, but masks secret parameters.
    let is_stack = result.resource.as_ref().is_some_and(crate::model::stack::is_stack);
    let rewritten = diff(&request.value(), &answer.value()).into_iter().filter_map(|change| {
        let (sent, stored) = (change.from?, change.to?);
        (sent.is_string() && stored.is_string() && !is_stack)
            .then(|| format!("the server stored {} as {stored}, not {sent}", change.path))
    });
    rewritten.collect()
}
