//! `blame`: for each field of an object, the event in which it took its value, and who gave it.

mod authors;
mod trace;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use wherefore_model::{
    Actor, Error, FieldPath, NameIndex, PathResolver, REDACTED, ResourceId, Result, Segment, Selection, Seq,
    Source, object,
};

use super::View;
use super::versions::ResourceHistory;
use crate::Resolver;
use crate::authorship::Authorship;
use crate::commits::SyncedField;
use crate::transition::Transition;

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Blame {
    pub resource: String,
    pub id: ResourceId,
    /// Without its status and the server's bookkeeping.
    pub object: Value,
    /// The event that showed it gone. `object` is then its last form.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deleted: Option<Seq>,
    /// The Helm release or GitOps application that has marked it as its own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub managed_by: Option<String>,
    /// It is read from documents that stand in for redacted ones.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub redacted: bool,
    /// Every scalar, empty map and empty list, in the order of `object`.
    pub fields: Vec<BlamedField>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct BlamedField {
    #[schemars(with = "String")]
    pub path: FieldPath,
    pub event: Seq,
    #[schemars(with = "String")]
    pub time: Timestamp,
    /// It changed between this time and `time`, while nothing was watching.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub unwatched_since: Option<Timestamp>,
    #[serde(flatten)]
    pub by: Author,
    /// Who made the request in which it took its value, unless `by` is `server`.
    #[serde(flatten)]
    pub authorship: Authorship,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "by", rename_all = "kebab-case")]
pub enum Author {
    /// We wrote it as someone declared it.
    Applier {
        actor: Box<Actor>,
        /// The field's own line if it was the only edit; otherwise the first line of its document.
        source: Option<Source>,
        /// The event that gave it its declared value.
        declared: Seq,
        /// The write put back a value that had drifted.
        repair: bool,
        /// Set if a source declared it. It then takes the place of `source`.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        synced: Option<Box<SyncedField>>,
    },
    /// We worked it out: a new name, a stack's output, or what a composer made.
    Wherefore {
        from: Vec<String>,
    },
    /// Nobody asked for it: a default, or an admission policy's addition.
    Server,
    /// An admission webhook set it during somebody's request.
    Webhook {
        webhook: String,
    },
    Manager {
        manager: String,
    },
    /// It was there when the object was first seen.
    Found {
        /// The field manager that held it then.
        manager: Option<String>,
    },
    /// Its value has been erased, and may have changed again since the event.
    Redacted,
    /// It had its value by the event, and what led to that was compacted.
    Compacted,
    Unknown,
}

pub fn blame(view: View, selection: &Selection) -> Result<Blame> {
    let (id, resource) = Resolver::new(view.state, selection).resolve()?;
    let history = ResourceHistory::of(view, id)?;
    let mut versions = history.live(view.state.seq);
    let mut deleted = None;
    let (whole, last) = loop {
        let Some(version) = versions.next().transpose()? else {
            let lack = if view.state.is_ingested() {
                "has no content in the logs"
            } else {
                "has not been seen to exist"
            };
            return Err(Error::failed(format!("{id} {lack}"))
                .because(wherefore_model::ErrorReason::NotFound)
                .hint(format!("see: wherefore why {}", id.as_argument())));
        };
        match version.object.clone() {
            Some(whole) => break (whole, version),
            None if version.follows_gap
                && let Some(compaction_point) = view.history.compaction_point() =>
            {
                return Err(
                    compaction_point.refuse(format_args!("{id} is gone, and its last form is not kept"))
                );
            }
            None => deleted = Some(version.event.seq),
        }
    };
    let declared = resource.desired.declared.as_ref().map(|desired| desired.document.value());
    let managed_by = wherefore_kinds::managing_tool(&whole, &declared.unwrap_or_default());
    let object = object::declarable(&whole);
    let mut found = Vec::new();
    leaves(FieldPath::default(), &object, &mut found);
    let paths = Vec::from_iter(found.into_iter().map(|(path, _)| path));

    let is_redacted = last.event.is_redacted;
    let (mut fields, mut redacted) = (Vec::new(), is_redacted);
    let resolver = PathResolver::default();
    let places = paths.iter().cloned().enumerate().collect();
    trace::last_changes(places, last, versions, |version, earlier, changed| {
        let event = &version.event;
        redacted |= event.is_redacted || earlier.is_some_and(|earlier| earlier.event.is_redacted);
        let unwatched_since = event.kind.gap().map(|gap| gap.since);
        let change = if event.kind.is_observation() { Transition::of(view.history, event)? } else { None };
        for (at, by) in authors::of(view.history, &history, version, change.as_ref(), changed)? {
            let path = paths[at].clone();
            let is_erased = is_redacted
                && resolver
                    .get(&path, &object)
                    .and_then(Value::as_str)
                    .is_some_and(|text| text.contains(REDACTED));
            let by = if is_erased { Author::Redacted } else { by };
            let authorship = authors::people(view.history, &by, change.as_ref(), &path)?;
            fields.push((
                at,
                BlamedField { path, event: event.seq, time: event.time, unwatched_since, by, authorship },
            ));
        }
        Ok(())
    })?;
    fields.sort_by_key(|(at, _)| *at);
    let fields = fields.into_iter().map(|(_, field)| field).collect();
    Ok(Blame { resource: id.to_string(), id: id.clone(), object, deleted, managed_by, redacted, fields })
}

pub(crate) fn leaves<'a>(path: FieldPath, value: &'a Value, found: &mut Vec<(FieldPath, &'a Value)>) {
    match value {
        Value::Object(members) if !members.is_empty() => {
            for (key, member) in members {
                leaves(path.join(Segment::Key(key.clone())), member, found);
            }
        }
        Value::Array(items) if !items.is_empty() => {
            let names = NameIndex::new(items);
            for (at, item) in items.iter().enumerate() {
                leaves(path.join(names.segment(at)), item, found);
            }
        }
        _ => found.push((path, value)),
    }
}
