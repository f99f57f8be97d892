//! Makes one row of the edits that keep coming to the same fields, and keep being put back.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use wherefore_model::text::first_few;
use wherefore_model::{EventKind, ResourceId, Result, Seq};

use super::RootCause;
use super::groups::Group;
use super::words::new_value;
use crate::authorship::Authorship;
use crate::causes::Tracer;
use crate::transition::Effect;

/// Edits that are further apart are not of one fight. Repairs are slowed to less than this.
const LONGEST_PAUSE: SignedDuration = SignedDuration::from_hours(1);
const FEWEST_EDITS: usize = 3;
const FEWEST_REPAIRS: usize = 2;
const MOST_ROOTS: usize = 100;
const MOST_VALUES: usize = 4;

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Fight {
    pub edits: usize,
    pub repairs: usize,
    /// The time of the first edit. The row has that of the last.
    #[schemars(with = "String")]
    pub since: Timestamp,
    pub against: Vec<Opponent>,
    /// The events of the last edits, up to 100, oldest first.
    pub roots: Vec<Seq>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Opponent {
    pub who: String,
    pub edits: usize,
}

type Row = (RootCause, Group);
/// An object, with the fields that were edited. With none, it was deleted.
type Subject = (ResourceId, BTreeSet<String>);

/// `rows` are oldest first. What came before `read_since` is not known.
pub fn fold(tracer: &Tracer, rows: Vec<Row>, read_since: Option<Timestamp>) -> Result<Vec<Row>> {
    let (mut folded, mut runs) = (Vec::new(), BTreeMap::<Subject, Vec<Vec<Row>>>::new());
    for row in rows {
        let Some(subject) = subject_of(tracer, &row.1)? else {
            folded.push(row);
            continue;
        };
        let runs = runs.entry(subject).or_default();
        let goes_on = |(last, _): &Row| row.0.time.duration_since(last.time) <= LONGEST_PAUSE;
        match runs.last_mut().filter(|run| run.last().is_some_and(goes_on)) {
            Some(run) => run.push(row),
            None => runs.push(vec![row]),
        }
    }
    for (subject, run) in
        runs.into_iter().flat_map(|(it, runs)| runs.into_iter().map(move |run| (it.clone(), run)))
    {
        let repairs = run.iter().filter(|(_, group)| group.tally.has_written(&subject.0)).count();
        if run.len() < FEWEST_EDITS || repairs < FEWEST_REPAIRS {
            folded.extend(run);
            continue;
        }
        let may_be_cut = read_since.is_some_and(|since| run[0].0.time.duration_since(since) <= LONGEST_PAUSE);
        let values = values_in(tracer, &run)?;
        folded.extend(as_one(&subject, run, &values, repairs, may_be_cut));
    }
    folded.sort_by_key(|(row, _)| row.event);
    Ok(folded)
}

/// `None` unless the root is somebody else's edit or deletion of one object.
fn subject_of(tracer: &Tracer, group: &Group) -> Result<Option<Subject>> {
    let change = tracer.transition_at(group.root.event)?;
    let change =
        change.filter(|it| group.tally.own_changes <= 1 && !matches!(it.event.kind, EventKind::Finished(_)));
    Ok(change.and_then(|change| match change.effect {
        Effect::Edited => {
            Some((change.id.clone(), change.changes.iter().map(|it| it.path.to_string()).collect()))
        }
        Effect::Removed => Some((change.id.clone(), BTreeSet::new())),
        _ => None,
    }))
}

/// What a single field was set to, unless that takes many words.
fn values_in(tracer: &Tracer, run: &[Row]) -> Result<String> {
    let mut values = Vec::new();
    for (row, _) in run {
        let change = tracer.transition_at(row.event)?;
        let Some([field]) = change.as_ref().map(|change| &change.changes[..]) else {
            return Ok(String::new());
        };
        let value = new_value(field.to.as_ref()).trim().to_owned();
        if value.is_empty() || (values.len() == MOST_VALUES && !values.contains(&value)) {
            return Ok(String::new());
        }
        values.extend((!values.contains(&value)).then_some(value));
    }
    Ok(format!(" ({})", values.join(", ")))
}

fn as_one(
    (id, fields): &Subject,
    run: Vec<Row>,
    values: &str,
    repairs: usize,
    may_be_cut: bool,
) -> Option<Row> {
    let mut against = Vec::<Opponent>::new();
    for (row, _) in &run {
        match against.iter_mut().find(|opponent| opponent.who == row.who) {
            Some(opponent) => opponent.edits += 1,
            None => against.push(Opponent { who: row.who.clone(), edits: 1 }),
        }
    }
    let (edits, (first, _)) = (run.len(), run.first()?);
    let (key, since, partial) = (first.key.clone(), first.time, first.partial || may_be_cut);
    let roots = Vec::from_iter(run[edits.saturating_sub(MOST_ROOTS)..].iter().map(|(row, _)| row.event));
    let (last, mut group) = run.into_iter().reduce(|(_, mut group), (row, later)| {
        group.tally.add_impact_of(later.tally);
        group.members.extend(later.members);
        (row, group)
    })?;
    group.members.sort_unstable();
    let done = match fields.is_empty() {
        true => format!("deleted {id} {edits} times"),
        false => format!("changed {} of {id} {edits} times", first_few(&Vec::from_iter(fields))),
    };
    let row = RootCause {
        who: Vec::from_iter(against.iter().map(|opponent| opponent.who.as_str())).join(", "),
        authorship: if against.len() == 1 { last.authorship } else { Authorship::default() },
        what: format!("{done}{values}; put back {repairs} times"),
        impact: group.tally.impact(),
        strength: group.tally.strength,
        key,
        span: [*roots.first()?, group.span()[1]],
        partial,
        fight: Some(Fight { edits, repairs, since, against, roots }),
        ..last
    };
    Some((row, group))
}
