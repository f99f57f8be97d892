//! The steps that lead from a source's declaration to the lines behind it.

use wherefore_core::storage::History;
use wherefore_kinds::causes::workloads::is_in_template;
use wherefore_model::sources::{Cause, FieldCause};
use wherefore_model::text::first_few;
use wherefore_model::{Event, Result, Strength};

use super::Explanation;
use crate::commits::{
    RecordedSync, UNCHANGED, author_words, authorship_of, bears_on, cause_words, commits_of, trace_of,
};

/// `step` tells of `event`, and has only the changes that were asked about.
pub fn add(history: &dyn History, sync: &RecordedSync, event: &Event, step: &mut Explanation) -> Result<()> {
    let Some(trace) = trace_of(history, event.seq)? else {
        let is_first = sync.revision.since.is_none();
        if is_first && event.previous.is_none() {
            step.notes.push(format!("that was its first sync; a field that is {UNCHANGED} has no line"));
        } else if !is_first && trace_of(history, sync.seq)?.is_none() {
            step.notes.push("it is not traced to a line yet".into());
        }
        return Ok(());
    };
    let mut causes = trace.causes;
    for cause in &mut causes {
        let is_whole = cause.fields.iter().any(|field| field.0.is_empty());
        if !is_whole {
            let shown = step.changes.iter().filter(|change| bears_on(cause, &change.path));
            cause.fields = Vec::from_iter(shown.map(|change| change.path.clone()));
        }
    }
    causes.retain(|cause| !cause.fields.is_empty());
    // What restarts pods is what people look for.
    causes.sort_by_key(|cause| !cause.fields.iter().any(|field| is_in_template(&field.to_string())));
    let names_fields = causes.len() > 1;
    step.because.extend(causes.into_iter().map(|cause| step_of(event, cause, names_fields)));
    Ok(())
}

fn step_of(event: &Event, FieldCause { fields, cause }: FieldCause, names_fields: bool) -> Explanation {
    let mut step = Explanation {
        strength: Some(Strength::Proven),
        authorship: authorship_of(cause.certain_edits(), Strength::Proven),
        unexplained: matches!(cause, Cause::Unknown { .. }),
        ..Explanation::new(event, cause_words(&cause))
    };
    if let [only] = cause.certain_edits() {
        (step.file, step.line) = (Some(only.file.clone()), only.lines.map(|[first, _]| first));
    }
    if let [only] = commits_of(cause.edits())[..] {
        (step.commit, step.message) = (Some(only.id.clone()), Some(only.subject.clone()));
    }
    let through = cause.edits().iter().find_map(|edit| edit.through.as_ref());
    let through =
        through.map(|commit| format!("; it took effect with commit {commit:.7}")).unwrap_or_default();
    step.notes.extend(author_words(&cause).map(|authors| authors + &through));
    if names_fields {
        step.notes
            .push(format!("for {}", first_few(&Vec::from_iter(fields.iter().map(ToString::to_string)))));
    }
    Explanation { traced: Some(FieldCause { fields, cause }), ..step }
}
