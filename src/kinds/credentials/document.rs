//! Which fields of a document are searched, and under which name each stands.

use serde_json::{Map, Value};
use wherefore_model::policy::is_read_by_us;
use wherefore_model::{FieldPath, OUR_GROUP, ResourceId, Segment};

use super::literals::credential_in;
use super::names::{Meaning, meaning_of, meaning_of_flag};
use super::stacks::Known;
use super::tokens;
use crate::kubernetes::identifiers::{has_free_keys, is_identifier, is_reference};
use crate::stack::is_stack;
use crate::{is_crd, is_secret};

/// As [`super::replace`], for a live object.
pub fn replace_knowing(
    id: &ResourceId,
    object: &mut Value,
    spared: &[FieldPath],
    known: &Known,
    token_for: &mut dyn FnMut(&Value) -> String,
) -> bool {
    let spared = Spared(spared.iter().map(|path| &path.0[..]).collect());
    let is_in_stack = is_stack(id);
    let mut walk =
        Walk { token_for, has_replaced: false, is_in_stack, is_in_template: false, known, found: Vec::new() };
    if is_in_stack {
        walk.stack(object, &spared);
        return walk.has_replaced;
    }
    // These are read to compose something else.
    if id.group == OUR_GROUP || id.group == "eksctl.io" {
        return false;
    }
    for (key, member) in object.as_object_mut().into_iter().flatten() {
        let spared = spared.member(key);
        match key.as_str() {
            "metadata" => walk.only(&["annotations"], member, &spared),
            "data" | "stringData" if is_secret(id) => {}
            _ if is_crd(id) || is_passed_over(key, member) => {}
            _ => walk.value(member, Place::under(key), &spared),
        }
    }
    walk.has_replaced
}

/// What is left of each spared path that leads through the current value.
#[derive(Default)]
pub struct Spared<'a>(Vec<&'a [Segment]>);

impl Spared<'_> {
    pub fn is_whole(&self) -> bool {
        self.0.iter().any(|rest| rest.is_empty())
    }

    pub fn member(&self, key: &str) -> Self {
        self.below(|segment| segment.selects_member(key))
    }

    pub fn item(&self, at: usize, item: &Value) -> Self {
        self.below(|segment| segment.selects_item(at, item))
    }

    fn below(&self, selects: impl Fn(&Segment) -> bool) -> Self {
        if self.0.is_empty() {
            return Self(Vec::new());
        }
        let steps = self.0.iter().filter_map(|rest| match rest.split_first() {
            Some((first, rest)) => selects(first).then_some(rest),
            None => Some(*rest),
        });
        Self(steps.collect())
    }
}

/// What the keys above a value say of it.
#[derive(Clone, Copy, Default)]
pub struct Place {
    meaning: Option<Meaning>,
    has_free_keys: bool,
}

impl Place {
    pub fn meaning(meaning: Option<Meaning>) -> Self {
        Self { meaning, has_free_keys: false }
    }

    fn under(key: &str) -> Self {
        Self { meaning: meaning_of(key.as_bytes()), has_free_keys: has_free_keys(key) }
    }
}

pub struct Walk<'a> {
    pub token_for: &'a mut dyn FnMut(&Value) -> String,
    pub has_replaced: bool,
    is_in_stack: bool,
    pub is_in_template: bool,
    pub known: &'a Known,
    /// In a stack: the credentials so far.
    pub found: Vec<String>,
}

impl Walk<'_> {
    pub fn only(&mut self, keys: &[&str], value: &mut Value, spared: &Spared) {
        for key in keys {
            if let Some(member) = value.get_mut(key) {
                self.value(member, Place::under(key), &spared.member(key));
            }
        }
    }

    pub fn text(&mut self, text: &mut String, meaning: Option<Meaning>) {
        let replaced = match self.is_in_stack {
            true => self.text_of_stack(text, meaning),
            false => tokens::replace(text, meaning, self.token_for),
        };
        if let Some(replaced) = replaced {
            *text = replaced;
            self.has_replaced = true;
        }
    }

    pub fn value(&mut self, value: &mut Value, place: Place, spared: &Spared) {
        if spared.is_whole() {
            return;
        }
        match value {
            Value::String(text) => self.text(text, place.meaning),
            Value::Number(number) if place.meaning.is_some() && number.is_u64() => {
                let digits = number.to_string().into_bytes();
                if place
                    .meaning
                    .and_then(|meaning| credential_in(&digits, 0..digits.len(), meaning))
                    .is_some()
                {
                    *value = (self.token_for)(value).into();
                    self.has_replaced = true;
                }
            }
            Value::Array(items) => self.items(items, spared),
            Value::Object(members) => self.members(members, place, spared),
            _ => {}
        }
    }

    fn items(&mut self, items: &mut [Value], spared: &Spared) {
        let (mut after_flag, mut after_name) = (None, None);
        for (at, item) in items.iter_mut().enumerate() {
            let is_argument = !item.is_object() && !item.as_str().is_some_and(|text| text.starts_with('-'));
            let meaning = if is_argument {
                after_flag
            } else {
                after_name.filter(|_| only_member(item, "value").is_some())
            };
            let spared = spared.item(at, item);
            self.value(item, Place::meaning(meaning), &spared);
            after_flag = item.as_str().and_then(|text| meaning_of_flag(text.as_bytes()));
            // A stray dash parts a variable's name from its value.
            after_name = only_member(item, "name").and_then(|name| meaning_of(name.as_str()?.as_bytes()));
        }
    }

    fn members(&mut self, members: &mut Map<String, Value>, place: Place, spared: &Spared) {
        let Siblings { paired, is_secret } = Siblings::of(members);
        for (key, member) in members {
            let is_free =
                (place.has_free_keys || place.meaning == Some(Meaning::SecretData)) && member.is_string();
            if if is_free { is_read_by_us(key) } else { is_passed_over(key, member) } {
                continue;
            }
            let spared = spared.member(key);
            if self.is_in_template && self.template_member(key, member, place.meaning, &spared) {
                continue;
            }
            let mut below = Place::under(key);
            below.meaning = match key.as_str() {
                _ if place.meaning == Some(Meaning::SecretData) => place.meaning,
                "data" | "stringData" if is_secret && member.is_object() => Some(Meaning::SecretData),
                "value" | "Value" | "ParameterValue" | "OutputValue" | "Default" => paired.or(place.meaning),
                _ if paired.is_some() && strsim::damerau_levenshtein(key, "value") == 1 => paired,
                _ => below.meaning,
            };
            self.value(member, below, &spared);
        }
    }
}

/// What some members of a map say of the others.
#[derive(Default)]
struct Siblings {
    /// The meaning of the name in a pair such as `{name, value}`.
    paired: Option<Meaning>,
    is_secret: bool,
}

impl Siblings {
    fn of(members: &Map<String, Value>) -> Self {
        let mut siblings = Self::default();
        for (key, member) in members {
            let Value::String(text) = member else { continue };
            match key.as_str() {
                "kind" => siblings.is_secret = text == "Secret",
                "name" | "Name" | "key" | "Key" | "ParameterKey" | "OutputKey" | "OptionName" => {
                    siblings.paired = siblings.paired.or_else(|| meaning_of(text.as_bytes()));
                }
                _ => {}
            }
        }
        siblings
    }
}

fn only_member<'a>(item: &'a Value, key: &str) -> Option<&'a Value> {
    item.as_object().filter(|members| members.len() == 1)?.get(key)
}

/// Whether the member identifies, selects or describes something, which decisions may rest on.
fn is_passed_over(key: &str, member: &Value) -> bool {
    match key {
        "selector" | "Fn::GetAtt" | "Fn::ImportValue" => true,
        _ if key.ends_with("Selector") || key.ends_with("Ref") => true,
        "name" if member.as_str().is_some_and(|name| name.contains('=')) => false,
        _ if member.is_string() => is_identifier(key) || is_reference(key) || key == "serviceAccount",
        "labels" | "Labels" | "matchLabels" | "matchExpressions" | "affinity" => true,
        "taints" | "Taints" | "tolerations" | "ownerReferences" | "managedFields" | "openAPIV3Schema" => true,
        _ => false,
    }
}
