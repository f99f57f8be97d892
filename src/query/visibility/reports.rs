//! The answer to a change comes from the engine, which sees everything.

use std::collections::{HashMap, HashSet};

use serde_json::Value;
use wherefore_model::{Error, ErrorReason, HIDDEN, OUR_GROUP, ResourceId};

use super::Visibility;
use super::mentions::{Mentions, id_in};
use crate::View;

/// What may be said of an action on a hidden object, so that no deletion or failure goes untold.
const OUTLINE: [&str; 6] = ["resource", "id", "action", "reason", "result", "message"];
const NO_DETAILS: &str = "you may not get it, so the details are left out";

/// What the caller has named in the request, and may be told the name of.
#[derive(Clone, Default)]
pub struct OwnInput {
    pub set: String,
    /// That of the set.
    pub target: String,
    /// Each as its kind and its name.
    pub objects: HashSet<(String, String)>,
}

impl OwnInput {
    pub(super) fn has(&self, kind: &str, name: &str) -> bool {
        (kind == ResourceId::set("").kind && name == self.set)
            || self.objects.contains(&(kind.into(), name.into()))
    }

    /// For the JSON of a report. Returns whether anything was left out.
    pub fn mask_report(&self, view: View, report: &mut Value) -> bool {
        let Some(visibility) = view.visibility else { return false };
        let mut hidden = HashMap::new();
        if let Some(Value::Array(actions)) = report.get_mut("actions") {
            actions.retain(|action| {
                let Some(id) = id_in(&action["id"]).filter(|id| !self.shows(visibility, id)) else {
                    return true;
                };
                let is_named = self.has(&id.kind, &id.name);
                hidden.insert(id.to_string(), is_named);
                is_named || action["action"] != "skip" || action["result"] != "done"
            });
        }
        outline(report, &hidden);
        self.mentions(visibility).mask_json(report) | !hidden.is_empty()
    }

    pub fn mask_error(&self, view: View, mut error: Error) -> Error {
        let Some(visibility) = view.visibility else { return error };
        let mentions = self.mentions(visibility);
        let texts = error.hints.iter_mut().chain([&mut error.message]);
        let has_hidden = texts.fold(false, |any, text| mentions.mask_words(text) | any);
        // Hints spell names in other ways, and list what there is.
        if has_hidden || matches!(error.reason, Some(ErrorReason::NotFound | ErrorReason::Ambiguous)) {
            error.hints.clear();
        }
        for line in error.would_prune.iter_mut().chain(&mut error.differences) {
            if mentions.mask_words(line) {
                *line = HIDDEN.into();
            }
        }
        error
    }

    fn mentions<'a>(&'a self, visibility: &'a Visibility<'a>) -> Mentions<'a> {
        Mentions::new(visibility, &self.target).beside(self)
    }

    /// A plan has stacks that the history does not.
    fn shows(&self, visibility: &Visibility, id: &ResourceId) -> bool {
        let is_new = || id.group == OUR_GROUP && !id.is_set() && visibility.set_of(id).is_none();
        (id.is_set() && id.name == self.set)
            || visibility.shows(id)
            || (is_new() && visibility.shows_set(&self.set))
    }
}

/// `hidden` has resources in words, each with whether the caller has named it.
fn outline(value: &mut Value, hidden: &HashMap<String, bool>) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| outline(item, hidden)),
        Value::Object(members) => {
            let Some(is_named) = members.get("resource").and_then(|it| hidden.get(it.as_str()?)) else {
                return members.values_mut().for_each(|member| outline(member, hidden));
            };
            // The set's account was told why the caller's own manifest is refused, and the caller has its use.
            let is_explained = *is_named && members.get("result").is_some_and(|result| result != "done");
            members.retain(|key, _| OUTLINE.contains(&key.as_str()));
            if !is_explained {
                members.entry("message").and_modify(|message| *message = NO_DETAILS.into());
            }
            if !is_named {
                members.insert("resource".into(), HIDDEN.into());
                members.entry("id").and_modify(|id| *id = serde_json::json!(ResourceId::hidden()));
            }
        }
        _ => {}
    }
}
