//! Finds what serde would pass over in a body: an unknown member, a repeated one, or an array in the place of an object.
//! It also bounds texts and lists, before serde makes copies of them.
//!
//! It goes by the type's schema. `deny_unknown_fields` would not do, since the journal is read with the same types.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt::{self, Display};

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::de::{DeserializeSeed, Error, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_json::value::RawValue;

use super::body::LONGEST_MESSAGE;

/// As long as a path can be.
const LONGEST_TEXT: usize = 4 << 10;
const MOST_ITEMS: usize = 500_000;
/// The members of a manifest, and of a saved plan, whose only limit is their size.
const OF_DOCUMENT: [&str; 4] = ["object", "field_lines", "plan", "request"];

pub enum Shape {
    /// Serde checks its type, if it has one.
    Any,
    Document,
    Array(Box<Shape>),
    /// A struct has one variant.
    Object(Vec<Members>),
    /// The member that says which variant an object is, with this variant's value.
    Tag(Value),
}

type Members = BTreeMap<String, Shape>;

impl Shape {
    pub fn of<T: JsonSchema>() -> Self {
        let settings = SchemaSettings::default().with(|settings| settings.inline_subschemas = true);
        Self::from_schema(settings.into_generator().into_root_schema_for::<T>().as_value())
    }

    fn from_schema(schema: &Value) -> Self {
        let alternatives = alternatives(schema);
        let members = |alternative: &&Value| {
            let properties = alternative["properties"].as_object()?;
            let shape = |name: &str, schema| {
                if OF_DOCUMENT.contains(&name) { Self::Document } else { Self::from_schema(schema) }
            };
            Some(properties.iter().map(|(name, schema)| (name.clone(), shape(name, schema))).collect())
        };
        let variants: Vec<_> = alternatives.iter().filter_map(members).collect();
        if !variants.is_empty() {
            Self::Object(variants)
        } else if let Some(items) = alternatives.iter().find_map(|alternative| alternative.get("items")) {
            Self::Array(Box::new(Self::from_schema(items)))
        } else {
            schema.get("const").cloned().map_or(Self::Any, Self::Tag)
        }
    }

    /// For what is inside a value of this shape, and that the schema does not describe.
    fn of_others(&self) -> &Self {
        if matches!(self, Self::Document) { self } else { &Self::Any }
    }

    pub fn check(&self, body: &[u8]) -> serde_json::Result<()> {
        let mut json = serde_json::Deserializer::from_slice(body);
        Expected { shape: self, path: &Path::Body }.deserialize(&mut json)?;
        json.end()
    }
}

fn alternatives(schema: &Value) -> Vec<&Value> {
    match schema["anyOf"].as_array().or(schema["oneOf"].as_array()) {
        Some(several) => several.iter().flat_map(alternatives).collect(),
        None => vec![schema],
    }
}

enum Path<'a> {
    Body,
    Member(&'a Path<'a>, &'a str),
    Item(&'a Path<'a>, usize),
}

impl Display for Path<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Body => f.write_str("the body"),
            Self::Member(Self::Body, name) => f.write_str(name),
            Self::Member(parent, name) => write!(f, "{parent}.{name}"),
            Self::Item(parent, index) => write!(f, "{parent}[{index}]"),
        }
    }
}

/// Serde borrows a `Cow` only as a field.
#[derive(Deserialize, PartialEq, Eq, PartialOrd, Ord)]
struct Name<'a>(#[serde(borrow)] Cow<'a, str>);

struct Expected<'a> {
    shape: &'a Shape,
    path: &'a Path<'a>,
}

impl Expected<'_> {
    fn check_count<E: Error>(&self, count: usize) -> Result<(), E> {
        if count > MOST_ITEMS && !matches!(self.shape, Shape::Document) {
            return Err(E::custom(format!("{} has more than {MOST_ITEMS} items", self.path)));
        }
        Ok(())
    }

    fn refuse_unknown<E: Error>(&self, names: &[Name], members: &Members) -> Result<(), E> {
        let Some(Name(unknown)) = names.iter().find(|Name(name)| !members.contains_key(&**name)) else {
            return Ok(());
        };
        let known = Vec::from_iter(members.keys().map(String::as_str)).join(", ");
        Err(E::custom(format!("there is no member {} (expected {known})", Path::Member(self.path, unknown))))
    }
}

impl<'de> DeserializeSeed<'de> for Expected<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, json: D) -> Result<(), D::Error> {
        json.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Expected<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        let variants = if let Shape::Object(variants) = self.shape { &variants[..] } else { &[] };
        let (mut names, mut chosen) = (Vec::new(), if let [only] = variants { Some(only) } else { None });
        while let Some(Name(name)) = map.next_key()? {
            let shape =
                variants.iter().find_map(|members| members.get(&*name)).unwrap_or(self.shape.of_others());
            if let Shape::Tag(_) = shape {
                let given = serde_json::from_str::<String>(map.next_value::<&RawValue>()?.get());
                let given = given.unwrap_or_default();
                chosen = variants
                    .iter()
                    .find(|members| matches!(members.get(&*name), Some(Shape::Tag(tag)) if *tag == given));
            } else {
                map.next_value_seed(Expected { shape, path: &Path::Member(self.path, &name) })?;
            }
            names.push(Name(name));
            self.check_count(names.len())?;
        }
        names.sort_unstable();
        if let Some([Name(name), _]) = names.array_windows().find(|[one, next]| one == next) {
            return Err(A::Error::custom(format!("{} appears twice", Path::Member(self.path, name))));
        }
        // Without a known tag, serde refuses the object.
        chosen.map_or(Ok(()), |members| self.refuse_unknown(&names, members))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        let shape = match self.shape {
            Shape::Object(_) => {
                return Err(A::Error::custom(format!("{} must be an object, not an array", self.path)));
            }
            Shape::Array(item) => item,
            other => other.of_others(),
        };
        let mut index = 0;
        while items.next_element_seed(Expected { shape, path: &Path::Item(self.path, index) })?.is_some() {
            index += 1;
            self.check_count(index)?;
        }
        Ok(())
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        Ok(())
    }

    fn visit_bool<E>(self, _: bool) -> Result<(), E> {
        Ok(())
    }

    fn visit_i64<E>(self, _: i64) -> Result<(), E> {
        Ok(())
    }

    fn visit_u64<E>(self, _: u64) -> Result<(), E> {
        Ok(())
    }

    fn visit_f64<E>(self, _: f64) -> Result<(), E> {
        Ok(())
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<(), E> {
        let longest = match (self.shape, self.path) {
            (Shape::Document, _) => return Ok(()),
            (_, Path::Member(Path::Body, "message")) => LONGEST_MESSAGE,
            _ => LONGEST_TEXT,
        };
        if text.len() > longest {
            return Err(E::custom(format!("{} is longer than {} KiB", self.path, longest >> 10)));
        }
        Ok(())
    }
}
