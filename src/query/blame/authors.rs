//! Who gave fields the values that they took in one event. Only what the journal shows is claimed.

use serde_json::{Value, json};
use wherefore_core::storage::History;
use wherefore_kinds::kubernetes::equivalence::is_rewritten;
use wherefore_kinds::stack::is_stack;
use wherefore_model::ownership::{self, MANAGER, Managers};
use wherefore_model::sources::Cause;
use wherefore_model::{AuditedRequest, Event, EventKind, FieldPath, PathResolver, Result, Source, Strength};

use super::Author;
use super::trace::{self, TrackedField};
use crate::authorship::Authorship;
use crate::commits::{RecordedSync, SyncedField, authorship_of, trace_of};
use crate::log::changes_in;
use crate::recorded_write::RecordedWrite;
use crate::transition::{Effect, Transition};
use crate::versions::{ResourceHistory, Version, is_first_observation};

/// No field manager ever holds these.
const IDENTITY: [&str; 4] = ["apiVersion", "kind", "metadata.name", "metadata.namespace"];

pub fn of(
    history: &dyn History,
    own: &ResourceHistory,
    version: &Version,
    observed: Option<&Transition>,
    fields: Vec<TrackedField>,
) -> Result<Vec<(usize, Author)>> {
    if version.follows_gap {
        return Ok(each(fields, |_| Author::Compacted));
    }
    if version.event.kind == EventKind::Configured {
        let command = version.event.causes.first().map(|seq| history.event(*seq)).transpose()?;
        let by = |actor| Author::Applier {
            actor: Box::new(actor),
            source: None,
            declared: version.event.seq,
            repair: false,
            synced: None,
        };
        let author = command.and_then(|command| command.actor()).map_or(Author::Unknown, by);
        return Ok(each(fields, |_| author.clone()));
    }
    let object = version.as_recorded().unwrap_or(&Value::Null);
    let Some(change) = observed else {
        return match RecordedWrite::answered_by(history, own, &version.event)? {
            Some(write) => of_write(history, own, &write, object, fields),
            None => Ok(each(fields, |_| Author::Unknown)),
        };
    };
    let managers = Managers::of(object);
    let manager = |path: &FieldPath| managers.sole(path).map(String::from);
    if is_first_observation(&version.event) {
        return Ok(each(fields, |path| Author::Found { manager: manager(path) }));
    }
    // Seen as it was created, an object has only what its creator sent and what the server added.
    let creator = match ownership::entries(object) {
        [only] if !change.is_unwatched() && change.effect == Effect::Created => only["manager"].as_str(),
        _ => None,
    };
    Ok(each(fields, |path| match (manager(path), creator) {
        _ if let Some(author) = change.request().and_then(|request| of_admission(request, path)) => author,
        (Some(manager), _) if change.writers.has(&manager) => Author::Manager { manager },
        (Some(_), _) => Author::Server,
        (None, Some(creator)) if is_identity(path) => Author::Manager { manager: creator.into() },
        (None, Some(_)) => Author::Server,
        (None, None) => Author::Unknown,
    }))
}

fn is_within(path: &FieldPath, fields: &[String]) -> bool {
    fields
        .iter()
        .filter_map(|field| field.parse::<FieldPath>().ok())
        .any(|field| path.0.starts_with(&field.0))
}

fn of_admission(request: &AuditedRequest, path: &FieldPath) -> Option<Author> {
    match request.webhooks.iter().rfind(|mutation| is_within(path, &mutation.fields)) {
        Some(mutation) => Some(Author::Webhook { webhook: mutation.webhook.clone() }),
        None => is_within(path, &request.unrequested).then_some(Author::Server),
    }
}

/// The people behind a field that has this author.
pub fn people(
    history: &dyn History,
    by: &Author,
    observed: Option<&Transition>,
    path: &FieldPath,
) -> Result<Authorship> {
    let attribution = observed.and_then(|change| change.attribution.as_ref());
    Ok(match by {
        Author::Applier { synced: Some(synced), .. } => {
            authorship_of(synced.cause.iter().flat_map(Cause::certain_edits), Strength::Proven)
        }
        Author::Applier { declared, .. } => {
            let command =
                history.event(*declared)?.causes.first().map(|seq| history.event(*seq)).transpose()?;
            command.as_ref().map(Authorship::of_command).unwrap_or_default()
        }
        // Of the first write that a log shows, only what it asked for is known to be its own.
        Author::Found { .. } => Authorship::of(
            attribution.filter(|it| it.request().is_some_and(|request| is_within(path, &request.requested))),
        ),
        Author::Manager { .. } | Author::Unknown | Author::Webhook { .. } => Authorship::of(attribution),
        _ => Authorship::default(),
    })
}

fn each(fields: Vec<TrackedField>, author: impl Fn(&FieldPath) -> Author) -> Vec<(usize, Author)> {
    fields.into_iter().map(|(field, path)| (field, author(&path))).collect()
}

fn is_identity(path: &FieldPath) -> bool {
    IDENTITY.contains(&path.to_string().as_str())
}

fn of_write(
    history: &dyn History,
    own: &ResourceHistory,
    write: &RecordedWrite,
    answer: &Value,
    fields: Vec<TrackedField>,
) -> Result<Vec<(usize, Author)>> {
    let RecordedWrite { request, declared, .. } = write;
    let (mut authors, mut as_declared) = (Vec::new(), Vec::new());
    let (resolver, merged) = (PathResolver::default(), with_managers_merged(answer));
    let (managers, anyone) = (Managers::of(answer), Managers::of(&merged));
    for (field, path) in fields {
        match resolver.get(&path, request) {
            None => authors.push((field, of_unrequested(&managers, &anyone, &path))),
            Some(sent)
                if resolver
                    .get(&path, answer)
                    .is_some_and(|stored| is_changed_by_server(write, sent, stored)) =>
            {
                authors.push((field, Author::Server))
            }
            sent if sent == resolver.get(&path, declared) => as_declared.push((field, path)),
            Some(sent) => {
                let inputs = write.inputs_of(&[sent]).filter_map(|input| input.resource.as_ref());
                authors.push((field, Author::Wherefore { from: inputs.map(ToString::to_string).collect() }));
            }
        }
    }
    let mut declarations = own.declared(write.decision.seq);
    if let Some(last) = declarations.next().transpose()? {
        trace::last_changes(as_declared, last, declarations, |declaration, _, fields| {
            let event = &declaration.event;
            let author = match declaration.follows_gap {
                true => Author::Compacted,
                false => of_declaration(history, write, event)?,
            };
            let command = event.causes.first().filter(|_| matches!(author, Author::Applier { .. }));
            let sync =
                command.map(|seq| RecordedSync::of(history, &history.event(*seq)?)).transpose()?.flatten();
            let trace = if sync.is_some() { trace_of(history, event.seq)? } else { None };
            authors.extend(each(fields, |path| {
                let mut author = author.clone();
                if let (Author::Applier { source, synced, .. }, Some(sync)) = (&mut author, &sync) {
                    (*source, *synced) = (None, Some(Box::new(SyncedField::of(sync, trace.as_ref(), path))));
                }
                author
            }));
            Ok(())
        })?;
    }
    Ok(authors)
}

/// A value that is masked may be the same, and CloudFormation rewrites nothing.
fn is_changed_by_server(write: &RecordedWrite, sent: &Value, stored: &Value) -> bool {
    let is_plain = |value: &Value| {
        !value.is_null() && !value.is_object() && !value.is_array() && !value.to_string().contains('<')
    };
    !write.decision.resource.as_ref().is_some_and(is_stack)
        && is_plain(sent)
        && is_plain(stored)
        && is_rewritten(sent, stored)
}

/// The object as if one manager held all that its several do. Null if it has fewer than two.
fn with_managers_merged(object: &Value) -> Value {
    if ownership::entries(object).len() < 2 {
        return Value::Null;
    }
    let mut merged = object.clone();
    merged["metadata"]["managedFields"] = json!([{"manager": "", "fieldsV1": ownership::all_fields(object)}]);
    merged
}

/// The answer to a write also shows what others did just before it.
fn of_unrequested(managers: &Managers, anyone: &Managers, path: &FieldPath) -> Author {
    match managers.sole(path) {
        Some(MANAGER) => Author::Server,
        Some(manager) => Author::Manager { manager: manager.into() },
        None if anyone.sole(path).is_some() => Author::Unknown,
        None => Author::Server,
    }
}

fn of_declaration(history: &dyn History, write: &RecordedWrite, event: &Event) -> Result<Author> {
    let EventKind::Declared(declaration) = &event.kind else { return Ok(Author::Unknown) };
    if let Some(composed) = &declaration.composed {
        return Ok(Author::Wherefore { from: vec![composed.from.to_string()] });
    }
    let command = event.causes.first().map(|seq| history.event(*seq)).transpose()?;
    let Some(actor) = command.and_then(|command| command.actor()) else {
        return Ok(Author::Unknown);
    };
    let is_only_edit = changes_in(history, event)?.len() == 1;
    let line = if is_only_edit { declaration.edited_line } else { None };
    let source =
        declaration.source.clone().map(|source| Source { line: line.unwrap_or(source.line), ..source });
    let repair = !write.decision.causes.contains(&event.seq)
        && (write.causes.iter()).any(|cause| {
            cause.resource == event.resource && matches!(cause.kind, EventKind::Observed { .. })
        });
    Ok(Author::Applier { actor: Box::new(actor), source, declared: event.seq, repair, synced: None })
}
