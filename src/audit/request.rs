//! What a request asked for, as against what came of it. It is from before defaults and admission.

use serde_json::Value;
use wherefore_kinds::kubernetes::autoscaling::replicas_path;
use wherefore_kinds::kubernetes::equivalence::is_rewritten;
use wherefore_model::diff::FieldChange;
use wherefore_model::object::{self, text};
use wherefore_model::{AuditedRequest, FieldPath, Mutation, NameIndex, Segment};

use crate::entry::{Entry, Verb};

/// Of each list in an attribution.
const MOST_FIELDS: usize = 100;

pub enum Request {
    /// An update or an apply, which removes what it leaves out.
    Whole(Value),
    Merge(Value),
    /// The pointers of a JSON Patch.
    Operations(Vec<String>),
    Scale,
}

impl Request {
    pub fn of(entry: &Entry) -> Option<Self> {
        if entry.subresource == "scale" {
            return Some(Self::Scale);
        }
        let body =
            entry.request.as_ref().filter(|_| !entry.is_deletion() && entry.subresource != "binding")?;
        Some(match serde_json::from_str(body.get()).ok()? {
            Value::Array(operations) => {
                let edits = operations.iter().filter(|operation| operation["op"] != "test");
                Self::Operations(
                    edits
                        .flat_map(|edit| [&edit["path"], &edit["from"]])
                        .filter_map(|at| Some(at.as_str()?.into()))
                        .collect(),
                )
            }
            body if entry.verb != Verb::Patch || body["kind"].is_string() => Self::Whole(body),
            body => Self::Merge(body),
        })
    }

    /// Errs towards yes.
    pub fn may_explain(&self, change: &FieldChange) -> bool {
        match self {
            Self::Scale => change.path == replicas_path(),
            Self::Operations(pointers) => pointers.iter().any(|pointer| {
                let keys = change
                    .path
                    .0
                    .iter()
                    .filter_map(|segment| if let Segment::Key(key) = segment { Some(key) } else { None });
                keys.zip(pointer_keys(pointer).filter(|key| !is_position(key)))
                    .all(|(own, theirs)| *own == theirs)
            }),
            Self::Whole(body) | Self::Merge(body)
                if change.path.starts_with_key("data") && body["stringData"].is_object() =>
            {
                true
            }
            Self::Whole(body) => reaches(body, change, true),
            Self::Merge(body) => reaches(body, change, false),
        }
    }

    /// Whether it names each field that it may change, and so says nothing of the others.
    pub fn is_patch(&self) -> bool {
        !matches!(self, Self::Whole(_))
    }

    /// The fields that a patch set, as `object` names them.
    fn fields(&self, object: &Value) -> Vec<FieldPath> {
        let mut fields = Vec::new();
        match self {
            Self::Whole(_) => {}
            Self::Scale => fields.push(replicas_path()),
            Self::Operations(pointers) => {
                fields.extend(pointers.iter().map(|pointer| path_in(object, pointer)))
            }
            Self::Merge(body) => leaves(&FieldPath::default(), &object::declarable(body), &mut fields),
        }
        fields
    }
}

fn reaches(mut sent: &Value, change: &FieldChange, is_whole: bool) -> bool {
    for segment in &change.path.0 {
        let child = match (segment, sent) {
            (Segment::Key(key), Value::Object(members)) => members.get(key),
            (Segment::Where(..), Value::Array(_)) => segment.child(sent),
            _ => return true,
        };
        // A list in a patch may replace the old one, and a directive may do so with a map.
        let has_directive =
            sent.as_object().is_some_and(|members| members.keys().any(|key| key.starts_with('$')));
        let Some(child) = child else {
            return (change.to.is_none() || change.reordered)
                && (is_whole || sent.is_array() || has_directive);
        };
        sent = child;
    }
    let is_plain = |value: &Value| {
        !matches!(value, Value::Null | Value::Object(_) | Value::Array(_)) && !value.to_string().contains('<')
    };
    !change.to.as_ref().is_some_and(|stored| is_plain(sent) && is_plain(stored) && is_rewritten(sent, stored))
}

fn leaves(path: &FieldPath, value: &Value, found: &mut Vec<FieldPath>) {
    match value {
        Value::Object(members) => {
            let is_item = matches!(path.0.last(), Some(Segment::Where(..)));
            let own =
                members.iter().filter(|(key, _)| !(key.starts_with('$') || (is_item && *key == "name")));
            own.for_each(|(key, member)| leaves(&path.member(key), member, found));
        }
        Value::Array(items) if !items.is_empty() && items.iter().all(|item| item["name"].is_string()) => {
            for item in items {
                leaves(&path.join(Segment::Where("name".into(), text(item, "/name").into())), item, found);
            }
        }
        _ => found.push(path.clone()),
    }
}

fn pointer_keys(pointer: &str) -> impl Iterator<Item = String> {
    pointer.split('/').skip(1).map(|key| key.replace("~1", "/").replace("~0", "~"))
}

fn is_position(key: &str) -> bool {
    key == "-" || key.parse::<usize>().is_ok()
}

/// As far as the object has it. What it lacks may be masked, and so is not quoted from the pointer.
fn path_in(object: &Value, pointer: &str) -> FieldPath {
    let (mut path, mut value) = (FieldPath::default(), object);
    for key in pointer_keys(pointer) {
        let segment = match value {
            Value::Array(items) => {
                let at = if key == "-" { items.len().checked_sub(1) } else { key.parse().ok() };
                let Some(at) = at.filter(|at| *at < items.len()) else { break };
                NameIndex::new(items).segment(at)
            }
            Value::Object(_) => Segment::Key(key),
            _ => break,
        };
        value = segment.child(value).unwrap_or(&Value::Null);
        path.0.push(segment);
    }
    path
}

fn spelled<'a>(paths: impl Iterator<Item = &'a FieldPath>) -> Vec<String> {
    paths.take(MOST_FIELDS).map(ToString::to_string).collect()
}

/// Who sent it, and no more.
pub fn summary(entry: &Entry) -> AuditedRequest {
    let (id, mut person) = (entry.id.clone(), entry.person.clone());
    person.tool = person.tool.map(wherefore_query::without_credentials);
    AuditedRequest { id, time: entry.received, verb: entry.verb_words(), person, ..AuditedRequest::default() }
}

/// With the part that admission had in these `changes`. Without them, the object's earlier form is unknown.
pub fn in_detail(entry: &Entry, object: &Value, changes: Option<&[FieldChange]>) -> AuditedRequest {
    let mut audited = summary(entry);
    let mut by_webhooks = Vec::<FieldPath>::new();
    // A later patch wins.
    for (webhook, pointers) in entry.webhooks.iter().rev() {
        let own = Vec::from_iter(
            pointers
                .iter()
                .map(|pointer| path_in(object, pointer))
                .filter(|path| !by_webhooks.contains(path)),
        );
        if pointers.is_empty() || !own.is_empty() {
            audited.webhooks.insert(0, Mutation { webhook: webhook.clone(), fields: spelled(own.iter()) });
        }
        by_webhooks.extend(own);
    }
    let Some(request) = Request::of(entry) else { return audited };
    let Some(changes) = changes else {
        let fields = request.fields(object);
        let is_stored = |path: &&FieldPath| path.get(object).is_some() && !by_webhooks.contains(path);
        return AuditedRequest { requested: spelled(fields.iter().filter(is_stored)), ..audited };
    };
    let is_by_webhook = |path: &FieldPath| by_webhooks.iter().any(|own| path.overlaps(own));
    let unrequested =
        changes.iter().filter(|change| !request.may_explain(change) && !is_by_webhook(&change.path));
    AuditedRequest { unrequested: spelled(unrequested.map(|change| &change.path)), ..audited }
}
