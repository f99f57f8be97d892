//! The kind behind a resource's plural, which is all that an entry without bodies has.

use std::collections::BTreeMap;

use wherefore_kinds::causes::WORKLOADS;
use wherefore_kinds::{built_in, kind_of};
use wherefore_model::{KindInfo, ResourceId};

use crate::Entry;

pub struct Kinds {
    /// Those of the history first, so that a later run gives an object the same id.
    known: Vec<KindInfo>,
    answered: BTreeMap<(String, String), String>,
    found: BTreeMap<(String, String), String>,
}

impl Kinds {
    pub fn beside(recorded: &[ResourceId]) -> Self {
        let followed = WORKLOADS.map(|(group, kind)| ResourceId::collection("", group, kind));
        let known = recorded.iter().chain(&followed).map(kind_of).chain(built_in().iter().cloned()).collect();
        Self { known, answered: BTreeMap::new(), found: BTreeMap::new() }
    }

    pub fn learn(&mut self, entry: &Entry) {
        if let Some(kind) = &entry.kind {
            self.answered
                .entry((entry.group.clone(), entry.resource.clone()))
                .or_insert_with(|| kind.clone());
        }
    }

    pub fn of(&mut self, entry: &Entry) -> &str {
        let key = (entry.group.clone(), entry.resource.clone());
        self.found.entry(key).or_insert_with_key(|key| {
            let known =
                self.known.iter().find(|kind| kind.group == entry.group && kind.answers_to(&entry.resource));
            known
                .map(|known| &known.kind)
                .or(self.answered.get(key))
                .cloned()
                .unwrap_or_else(|| singular(&entry.resource))
        })
    }
}

/// Its inner capitals are lost, which no command minds.
fn singular(plural: &str) -> String {
    let endings = [("ies", "y"), ("sses", "ss"), ("ches", "ch"), ("xes", "x"), ("s", "")];
    let word = endings.iter().find_map(|(many, one)| Some(plural.strip_suffix(many)?.to_owned() + one));
    let mut letters = word.as_deref().unwrap_or(plural).chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}
