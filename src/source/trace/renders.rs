//! Renders for a trace, within its budget. Of each, only fingerprints of the traced fields are kept.

use std::collections::{BTreeSet, HashMap};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::Value;
use wherefore_kinds::eksctl;
use wherefore_model::sources::Renderer;
use wherefore_model::{FieldPath, Manifest, ResourceId, Result};
use wherefore_render::objects::{differences, pair};
use wherefore_render::tree::Tree;
use wherefore_render::{Plaintext, Session};

use super::Field;
use crate::chart::texts::merged;
use crate::chart::{id_of, stands_for};
use crate::under_way::SyncsUnderWay;

const MOST_RENDERS: usize = 100;
const LONGEST_TRACE: Duration = Duration::from_secs(30);
/// For other syncs, in all. One of them may hang in its fetch.
const LONGEST_WAIT: Duration = Duration::from_secs(10);

/// The budget is used up.
#[derive(Debug, PartialEq)]
pub struct Spent;

impl Spent {
    pub const REASON: &str = "tracing ran out of renders or time";
}

#[derive(Clone)]
pub struct Values {
    /// Of each field. It also tells whether the object is there.
    pub values: Vec<u64>,
    /// For each field, the file of its object.
    pub files: Vec<Option<PathBuf>>,
    /// Of all objects.
    pub whole: u64,
    pub inputs: BTreeSet<PathBuf>,
}

/// It differs between two renders of the last tree, and has both values.
type GeneratedField = (FieldPath, [Option<Value>; 2]);

pub struct Renders<'a> {
    pub session: &'a Session,
    plaintext: Plaintext,
    fields: &'a [Field],
    generated: HashMap<ResourceId, Vec<GeneratedField>>,
    deadline: Instant,
    pub gives_way_to: SyncsUnderWay,
    waited: Duration,
    pub count: usize,
    /// Of the last tree.
    pub last: Option<Values>,
}

fn fingerprint(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

fn prepared(manifests: Vec<Manifest>) -> Result<Vec<Manifest>> {
    let all = manifests.into_iter().map(|manifest| eksctl::prepare(manifest, &|_| false));
    Ok(all.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
}

/// A render does not know which kinds have a namespace, nor the target.
fn without_place(id: &ResourceId) -> ResourceId {
    ResourceId::new("", &id.group, &id.kind, "", &id.name)
}

impl<'a> Renders<'a> {
    pub fn new(session: &'a Session, plaintext: Plaintext, fields: &'a [Field]) -> Self {
        let deadline = Instant::now() + LONGEST_TRACE;
        let (gives_way_to, waited) = Default::default();
        Self {
            session,
            plaintext,
            fields,
            generated: HashMap::new(),
            deadline,
            gives_way_to,
            waited,
            count: 0,
            last: None,
        }
    }

    pub fn renderer(&self) -> Renderer {
        self.session.settings.renderer
    }

    fn id_of(&self, manifest: &Manifest) -> ResourceId {
        id_of(&manifest.object, &self.session.settings.namespace)
    }

    fn give_way(&mut self) {
        self.waited += self.gives_way_to.wait(LONGEST_WAIT.saturating_sub(self.waited));
    }

    /// To be called first. It finds what a chart generates.
    pub fn of_last(&mut self, tree: &Arc<dyn Tree>) -> Result<Values> {
        self.give_way();
        let rendered = self.session.render(tree, self.plaintext, true, None)?;
        self.count += if rendered.again.is_empty() { 1 } else { 2 };
        let (manifests, again) = (prepared(rendered.manifests)?, prepared(rendered.again)?);
        for (manifest, other) in manifests.iter().zip(pair(&manifests, &again)) {
            let Some(other) = other.map(|at| &again[at].object) else { continue };
            let paths = Vec::from_iter(differences(&manifest.object, other).into_iter().map(|path| {
                let values = [&manifest.object, other].map(|object| path.get(object).cloned());
                (path, values)
            }));
            self.generated.extend((!paths.is_empty()).then(|| (self.id_of(manifest), paths)));
        }
        Ok(self.last.insert(self.values(manifests, rendered.inputs).0).clone())
    }

    pub fn is_generated(&self, field: usize) -> bool {
        let Field { object, path } = &self.fields[field];
        let own = self.generated.iter().filter(|(id, _)| stands_for(id, object));
        own.flat_map(|(_, paths)| paths).any(|(generated, _)| path.0.starts_with(&generated.0))
    }

    /// Reading plain files starts no program, so only its time counts.
    pub fn is_spent(&self) -> bool {
        Instant::now() >= self.deadline + self.waited
            || (self.count >= MOST_RENDERS && self.renderer() != Renderer::Plain)
    }

    /// `None` if it does not render.
    pub fn of(
        &mut self,
        tree: &Arc<dyn Tree>,
        only: Option<&BTreeSet<PathBuf>>,
    ) -> std::result::Result<Option<Values>, Spent> {
        if self.is_spent() {
            return Err(Spent);
        }
        self.give_way();
        self.count += 1;
        let Ok(rendered) = self.session.render(tree, self.plaintext, false, only) else { return Ok(None) };
        let values =
            prepared(rendered.manifests).ok().map(|manifests| self.values(manifests, rendered.inputs));
        Ok(values.filter(|(_, has_twins)| !has_twins).map(|(values, _)| values))
    }

    /// With whether it declares a traced object twice, which no apply would take.
    fn values(&self, manifests: Vec<Manifest>, inputs: BTreeSet<PathBuf>) -> (Values, bool) {
        let (mut by_name, mut whole) = (HashMap::<_, Vec<_>>::new(), 0u64);
        for mut manifest in manifests {
            let id = self.id_of(&manifest);
            // Of such a value, all that counts is whether the text around its generated part is as in the last tree.
            for (path, last) in self.generated.get(&id).into_iter().flatten() {
                path.edit(&mut manifest.object, &mut |value| {
                    let kept = merged(&id, path, last.each_ref().map(Option::as_ref), value);
                    *value = (kept.as_ref() == Some(value)).into();
                });
            }
            whole = whole.wrapping_add(fingerprint(&manifest.object));
            by_name.entry(without_place(&id)).or_default().push((id, manifest));
        }
        let (mut values, mut files, mut has_twins) = (Vec::new(), Vec::new(), false);
        for Field { object, path } in self.fields {
            let mut found = by_name
                .get(&without_place(object))
                .into_iter()
                .flatten()
                .filter(|(id, _)| stands_for(id, object));
            let manifest = found.next().map(|(_, manifest)| manifest);
            has_twins |= found.next().is_some();
            values.push(fingerprint(manifest.map(|it| path.get(&it.object).filter(|_| !path.0.is_empty()))));
            files.push(manifest.map(|it| PathBuf::from(&it.source.file)));
        }
        (Values { values, files, whole, inputs }, has_twins)
    }
}
