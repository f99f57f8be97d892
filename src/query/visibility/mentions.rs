//! Takes the names of hidden objects out of what is recorded or said of a visible one.
//!
//! It works on JSON, and so also finds the ids in a member that is added later.

use std::cell::OnceCell;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};
use wherefore_kinds::composer::CLUSTER;
use wherefore_model::{HIDDEN, ResourceId};

use super::{OwnInput, Visibility};

/// Words name a kind without its group.
pub const ANY_GROUP: &str = "*";
const HIDDEN_SET: &str = "a set that you may not see";
const ASK_OTHERS: &str = "ask somebody who may see it";
/// They hold a user's own text.
const VERBATIM: [&str; 5] = ["source", "manifest", "cause", "rules", "policy"];
/// They spell an object as a command takes it.
const ADVICE: [&str; 3] = ["hint", "hints", "remedy"];

pub struct Mentions<'a> {
    visibility: &'a Visibility<'a>,
    /// Where an object is that words name, and that the state does not have.
    target: &'a str,
    /// In the answer to a change.
    own: Option<&'a OwnInput>,
    kinds: OnceCell<Vec<&'a ResourceId>>,
}

impl<'a> Mentions<'a> {
    pub fn new(visibility: &'a Visibility<'a>, target: &'a str) -> Self {
        Self { visibility, target, own: None, kinds: OnceCell::new() }
    }

    pub fn beside(self, own: &'a OwnInput) -> Self {
        Self { own: Some(own), ..self }
    }

    /// Returns whether it has changed. `None` if it could not be masked, and must not be shown.
    pub fn mask<T: Serialize + DeserializeOwned>(&self, value: &mut T) -> Option<bool> {
        let mut json = serde_json::to_value(&*value).ok()?;
        let has_changed = self.mask_json(&mut json);
        if has_changed {
            *value = serde_json::from_value(json).ok()?;
        }
        Some(has_changed)
    }

    pub fn mask_json(&self, value: &mut Value) -> bool {
        match value {
            Value::String(text) => self.mask_words(text),
            Value::Array(items) => items.iter_mut().fold(false, |any, item| self.mask_json(item) | any),
            Value::Object(_) if let Some(id) = id_in(value) => {
                let is_hidden = !self.is_own(&id.kind, &id.name) && !self.visibility.shows(&id);
                if is_hidden {
                    *value = json!(ResourceId::hidden());
                }
                is_hidden
            }
            // With a path, it is a change of a field, and its values are the visible object's.
            Value::Object(members) if !members.contains_key("path") => self.mask_members(members),
            _ => false,
        }
    }

    fn mask_members(&self, members: &mut Map<String, Value>) -> bool {
        let mut has_changed = self.drop_class_users(members);
        for (_, member) in members.iter_mut().filter(|(key, _)| !VERBATIM.contains(&key.as_str())) {
            has_changed |= self.mask_json(member);
        }
        for (_, advice) in members.iter_mut().filter(|(key, _)| has_changed && ADVICE.contains(&key.as_str()))
        {
            *advice = if advice.is_array() { json!([ASK_OTHERS]) } else { json!(ASK_OTHERS) };
        }
        has_changed
    }

    /// The Clusters that use a class are recorded with their sizes, and without their kind.
    fn drop_class_users(&self, members: &mut Map<String, Value>) -> bool {
        let is_scan = members.get("scan").is_some_and(|scan| scan == "clusters");
        let has_users = is_scan || members.contains_key("complete");
        let Some(Value::Array(found)) = members.get_mut("found").filter(|_| has_users) else { return false };
        let count = found.len();
        found.retain(|user| {
            !self.is_hidden(
                CLUSTER.1,
                user.as_str().and_then(|user| user.split(' ').next()).unwrap_or_default(),
            )
        });
        if found.len() == count {
            return false;
        }
        match is_scan {
            true => members.insert("problem".into(), format!("the class is used by {HIDDEN}").into()),
            false => members.insert("complete".into(), false.into()),
        };
        true
    }

    /// An object is written `Kind namespace/name` or `Kind name`, and several as `Kinds: a/b, c/d`.
    pub fn mask_words(&self, text: &mut String) -> bool {
        let (mut masked, mut has_changed) = (Vec::<String>::new(), false);
        let (mut before, mut listed) = ("", None);
        for word in text.split(' ') {
            let name = word.trim_end_matches([',', ';', ':', '.', ')']);
            let kind = std::mem::replace(&mut before, word).trim_start_matches('(');
            listed = kind.strip_suffix("s:").or(listed.filter(|_| kind.ends_with(',')));
            let stand_in = match listed {
                Some(kind) if self.is_hidden(kind, name) => HIDDEN.into(),
                _ if kind == "set" && self.is_hidden_set(name) => {
                    masked.pop().unwrap_or_default().replace(kind, HIDDEN_SET)
                }
                _ if self.is_hidden(kind, name) => masked.pop().unwrap_or_default().replace(kind, HIDDEN),
                _ => name.to_owned(),
            };
            has_changed |= stand_in != name;
            masked.push(stand_in + &word[name.len()..]);
        }
        if has_changed {
            *text = masked.join(" ");
        }
        has_changed
    }

    fn is_own(&self, kind: &str, name: &str) -> bool {
        self.own.is_some_and(|own| own.has(kind, name))
    }

    fn is_hidden_set(&self, name: &str) -> bool {
        let (state, id) = (self.visibility.whole.state, ResourceId::set(name));
        let exists = state.set_changes.contains_key(name) || state.sets.contains_key(name);
        self.own.is_some() && exists && !self.is_own(&id.kind, name) && !self.visibility.shows(&id)
    }

    fn is_hidden(&self, kind: &str, qualified: &str) -> bool {
        let is_kind = kind.starts_with(char::is_uppercase) && kind.chars().all(char::is_alphanumeric);
        let (namespace, name) = qualified.split_once('/').unwrap_or(("", qualified));
        if !is_kind || name.is_empty() || self.is_own(kind, name) {
            return false;
        }
        let state = self.visibility.whole.state;
        let kinds = self.kinds.get_or_init(|| state.first_of_each_kind().collect());
        let candidates =
            kinds.iter().filter(|like| like.kind == kind).map(|like| like.within(namespace).named(name));
        let known = Vec::from_iter(candidates.filter(|id| state.resources.contains_key(state.identify(id))));
        if !known.is_empty() {
            return !known.iter().any(|id| self.visibility.shows(id));
        }
        // Without a namespace, it could be any two words.
        !namespace.is_empty()
            && !state.is_aws(self.target)
            && !self.visibility.shows(&ResourceId::new(self.target, ANY_GROUP, kind, namespace, name))
    }
}

pub fn id_in(value: &Value) -> Option<ResourceId> {
    let part = |key| value.get(key)?.as_str();
    let id =
        ResourceId::new(part("target")?, part("group")?, part("kind")?, part("namespace")?, part("name")?);
    Some(id).filter(|id| !id.is_hidden())
}
