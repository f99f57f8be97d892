//! `plan --source`: what a pull request, or the next sync, would change, and which line causes what.

use std::collections::HashMap;
use std::path::PathBuf;

use wherefore_engine::Handle;
use wherefore_model::diff::FieldChange;
use wherefore_model::request::{ActionReport, Report};
use wherefore_model::sources::{Cause, Consent, PlanSourceRequest, RefPlan, RefPlanGroup, ReviewedChange};
use wherefore_model::{ActionKind, Actor, FieldPath, Reason, Result};
use wherefore_render::{Plaintext, Session};

use crate::change::Change;
use crate::git::Remote;
use crate::trace::{Field, Tracer};
use crate::{Sources, blocking};

pub async fn plan(
    sources: &Sources,
    engine: &Handle,
    request: PlanSourceRequest,
    actor: Actor,
) -> Result<Report> {
    let source = sources.read(engine, &request.name).await?;
    let remote = Remote(source.settings.clone());
    let other = match request.reference.clone() {
        Some(name) => {
            let remote = remote.clone();
            Some(sources.fetch(&source, Some(blocking(move || remote.named(&name)).await?)).await?.commit)
        }
        None => None,
    };
    let followed = sources.fetch(&source, None).await?;
    let (own, base) = (followed.clone(), followed.commit.id.clone());
    let (commit, from, plaintext, subject) = match other.zip(request.reference) {
        // Anybody may have written it, so it gets no real value to send anywhere.
        Some((other, name)) => {
            let subject =
                format!("{name} at {:.7}, merged into {} at {base:.7}", other.id, source.settings.reference);
            let merge =
                blocking(move || own.repository.commit(&own.repository.merge(&own.commit.id, &other.id)?));
            (merge.await.map_err(|error| error.at(name))?, Some(base), Plaintext::StandIn, subject)
        }
        None => {
            blocking(move || own.verify(&remote)).await?;
            let subject = format!("{} at {}", source.settings.reference, followed.commit);
            (
                followed.commit.clone(),
                source.applied().map(|(commit, _)| commit.to_owned()),
                Plaintext::Real,
                subject,
            )
        }
    };
    let mut change =
        Change::of(engine, &source, (&followed, &commit), plaintext, &Consent::default(), &actor).await?;
    let mut plan = change.plan(engine, &source, &actor).await?;
    let Change { remarks, settings, encrypted, .. } = change;
    let mut causes =
        RefPlan { source: source.name.clone(), subject, holds: remarks.holds, ..RefPlan::default() };
    (plan.notes, plan.digest) = (remarks.notes, None);
    blocking(move || {
        let (changes, repository, session) =
            (changes_of(&plan.actions), followed.repository, Session::new(settings));
        let field = |(action, change): &(&ActionReport, Option<&FieldChange>)| Field {
            object: action.id.clone(),
            path: change.map_or_else(FieldPath::default, |change| change.path.clone()),
        };
        let unplanned = remarks.not_planned.iter().map(|(_, field)| field.clone());
        let fields = Vec::from_iter(changes.iter().map(field).chain(unplanned));
        let mut found = vec![None; fields.len()];
        if let Some(from) = &from {
            let mut tracer = Tracer::new(&repository, &session, plaintext, &fields);
            // The error of a render with real values may quote one.
            let untraced = |_| {
                vec![Some(Cause::Unknown { reason: "it could not be rendered again".into() }); fields.len()]
            };
            found = tracer.trace(from, &commit.id).unwrap_or_else(untraced);
            let is_complete;
            (causes.idle_edits, is_complete) = tracer.idle_values(from, &commit.id).unwrap_or_default();
            if !is_complete {
                plan.notes.push(
                    "not every edit of the values could be checked for whether it changes anything".into(),
                );
            }
            if plaintext != Plaintext::Real {
                let changed = repository.changed_files(from, &commit.id)?;
                let edited = encrypted.iter().filter(|file| changed.contains(&PathBuf::from(file)));
                causes.not_planned.extend(edited.map(|file| format!("{file}, which is edited")));
                causes.has_unknown_changes = !causes.not_planned.is_empty();
            }
        }
        for ((name, _), cause) in remarks.not_planned.into_iter().zip(found.split_off(changes.len())) {
            let is_edited = cause.is_some_and(|cause| cause != Cause::Generated);
            causes.has_unknown_changes |= is_edited;
            causes.not_planned.push(if is_edited { format!("{name}, which is edited") } else { name });
        }
        // Stand-ins give a generated Secret another name, so its deletion is not found in the renders.
        let is_up_to_date = source.mark.as_ref().is_some_and(|mark| Some(&mark.commit) == from.as_ref());
        for ((action, _), cause) in changes.iter().zip(&mut found) {
            if is_up_to_date && plaintext != Plaintext::Real && action.action == ActionKind::Delete {
                cause.get_or_insert(Cause::Unknown { reason: "no render with stand-ins has it".into() });
            }
        }
        // A first sync creates everything, as the list of resources says.
        let is_news = |((action, _), _): &((&ActionReport, _), _)| {
            from.is_some() || action.action != ActionKind::Create
        };
        group(changes.into_iter().zip(found).filter(is_news), &mut causes);
        Ok(Report { causes: Some(Box::new(causes)), ..plan })
    })
    .await
}

/// `None` stands for a whole object.
fn changes_of(actions: &[ActionReport]) -> Vec<(&ActionReport, Option<&FieldChange>)> {
    let mut all = Vec::new();
    for action in actions.iter().filter(|action| action.reason != Reason::Superseded) {
        match action.action {
            ActionKind::Create | ActionKind::Delete => all.push((action, None)),
            ActionKind::Skip => {
                let held_back = action.held_back.iter().flat_map(|held| &held.changes);
                all.extend(held_back.map(|change| (action, Some(change))));
            }
            _ => all.extend(action.changes.iter().map(|change| (action, Some(change)))),
        }
    }
    all
}

fn group<'a>(
    changes: impl Iterator<Item = ((&'a ActionReport, Option<&'a FieldChange>), Option<Cause>)>,
    plan: &mut RefPlan,
) {
    let mut places = HashMap::new();
    for ((action, change), cause) in changes {
        let is_drift = action.reason == Reason::Drift
            || (action.has_drifted && change.is_some_and(|it| action.overwritten.contains(it)));
        let list = match cause {
            None if is_drift => &mut plan.drift,
            None => &mut plan.other,
            Some(cause) => {
                let at = *places.entry(serde_json::json!(cause)).or_insert(plan.groups.len());
                if at == plan.groups.len() {
                    plan.groups.push(RefPlanGroup { cause, changes: Vec::new() });
                }
                &mut plan.groups[at].changes
            }
        };
        if list.last().is_none_or(|last| last.resource != action.resource) {
            list.push(ReviewedChange {
                resource: action.resource.clone(),
                action: action.action,
                changes: Vec::new(),
            });
        }
        list.last_mut().into_iter().for_each(|last| last.changes.extend(change.cloned()));
    }
    plan.groups.sort_by_key(|group| {
        let edits = group.cause.edits();
        (edits.is_empty(), Vec::from_iter(edits.iter().map(|edit| (edit.file.clone(), edit.lines))))
    });
}
