//! Gives each document of an input its identity and policy, and refuses an input that contradicts itself.

use std::collections::{BTreeMap, HashMap};

use base64::prelude::{BASE64_STANDARD, Engine as _};

use super::eksctl;
use super::links::Stacks;
use super::source::Source;
use crate::error::{Error, Result};
use crate::model::kinds::{self, KindInfo};
use crate::model::policy::{NameRef, Policy};
use crate::model::references::repoint;
use crate::model::scope::Scope;
use crate::model::stack::is_word_for_stack;
use crate::model::{Manifest, Packed, ResourceId, manifest, object};
use crate::projection::State;
use crate::secrets;

pub struct Placed {
    pub id: ResourceId,
    pub manifest: Packed,
    pub policy: Policy,
    pub depends_on: Vec<ResourceId>,
    pub uses: Vec<ResourceId>,
    /// Its document names no namespace, and it needs one.
    pub has_default_namespace: bool,
    pub may_have_secrets: bool,
}

pub struct Placement<'a> {
    pub state: &'a State,
    pub target: &'a str,
    /// The target of each region's stacks. Without any, stacks are only files in `target`.
    pub regions: BTreeMap<String, String>,
    /// Whether anything is deployed, so that stacks have outputs.
    pub deploys: bool,
    pub default_namespace: &'a str,
    /// What the target serves. It is trusted over what is built in.
    pub served: Vec<KindInfo>,
}

impl Placement<'_> {
    /// The manifests have been prepared.
    pub fn place(&self, manifests: Vec<Packed>) -> Result<Vec<Placed>> {
        let mut kinds = self.known_kinds(&manifests);
        let mut placed = Vec::with_capacity(manifests.len());
        let mut positions = HashMap::new();
        for manifest in manifests {
            let mut manifest = manifest.unpack()?;
            let names_namespace = !object::text(&manifest.object, "/metadata/namespace").is_empty();
            let id = self.identify(&mut manifest, &mut kinds).map_err(|error| error.at(&manifest.source))?;
            let has_default_namespace = !names_namespace && !id.namespace.is_empty();
            let policy = check(&id, &manifest).map_err(|error| error.at(&manifest.source))?;
            if let Some(first) = positions.insert(id.clone(), placed.len()) {
                let first: &Placed = &placed[first];
                return Err(Error::input(format!(
                    "{id} is declared twice; the first is at {}",
                    first.manifest.source
                ))
                .hint(match self.state.resources.get(&id).and_then(|known| known.renamed.as_ref()) {
                    Some((_, name)) => {
                        format!("it was renamed to {name}, and answers to each name that it has had")
                    }
                    None => "remove one, or give it another name".into(),
                })
                .at(&manifest.source));
            }
            placed.push(Placed {
                may_have_secrets: !secrets::sensitive_paths(&id, &manifest.object, &[]).is_empty(),
                id,
                manifest: manifest.pack()?,
                policy,
                depends_on: Vec::new(),
                uses: Vec::new(),
                has_default_namespace,
            });
        }
        let stacks = Stacks::of(self.state, &placed);
        for one in &mut placed {
            let is_known = |id: &ResourceId| positions.contains_key(id) || self.state.managed(id).is_some();
            let resolved = one.policy.depends_on.iter().map(|name| match name.kind.as_str() {
                kind if self.deploys && is_word_for_stack(kind) => stacks.named(&name.name),
                _ => self.resolve(&one.id, name, &kinds, is_known),
            });
            one.depends_on =
                resolved.collect::<Result<_>>().map_err(|error| error.at(&one.manifest.source))?;
            if self.deploys {
                one.uses = stacks
                    .used_by(&one.id, &one.manifest.object)
                    .map_err(|error| error.at(&one.manifest.source))?;
            }
        }
        Ok(placed)
    }

    /// The most trusted first.
    fn known_kinds(&self, manifests: &[Packed]) -> Vec<KindInfo> {
        let crds = manifests
            .iter()
            .filter_map(|manifest| manifest.of_kind("apiextensions.k8s.io", "CustomResourceDefinition"));
        let mut known = self.served.clone();
        known.extend(crds.map(|crd| KindInfo::defined_by(&crd)));
        known.extend_from_slice(kinds::built_in());
        for first in self.state.first_of_each_kind().filter(|id| id.target == self.target) {
            let mut managed = (self.state.of_kind(&first.target, &first.group, &first.kind))
                .filter_map(|(id, resource)| Some((id, resource.desired.as_ref()?)))
                .peekable();
            known.extend(managed.peek().map(|(id, _)| KindInfo::of(id)));
            for (_, crd) in managed.take_while(|(id, _)| kinds::is_crd(id)) {
                known.insert(self.served.len(), KindInfo::defined_by(&crd.document.value()));
            }
        }
        known
    }

    fn identify(&self, manifest: &mut Manifest, kinds: &mut Vec<KindInfo>) -> Result<ResourceId> {
        let known =
            kinds.iter().find(|known| known.kind == manifest.kind() && known.group == manifest.group());
        let scope = known.map(|known| known.namespaced);
        // Two spellings would be two resources, and in a directory one file.
        let is_lookalike = |known: &&KindInfo| {
            known.group == manifest.group() && known.kind.eq_ignore_ascii_case(manifest.kind())
        };
        if let Some(meant) = kinds.iter().filter(|_| scope.is_none()).find(is_lookalike) {
            return Err(Error::input(format!("the kind {} is known as {}", manifest.kind(), meant.kind))
                .hint("spell it the same everywhere"));
        }
        let region = manifest.object["spec"]["region"].as_str().filter(|_| manifest.is_stack());
        let target = region.and_then(|region| self.regions.get(region)).map_or(self.target, String::as_str);
        let named = manifest.place(target, scope.unwrap_or(true), self.default_namespace);
        if scope.is_none() {
            kinds.push(KindInfo::of(&named));
        }
        // A manifest may use any name that a renamed resource has had, for itself and in references.
        let id = self.state.identify(&named).clone();
        if id != named {
            self.refuse_other_nodegroup(&id, manifest)?;
        }
        if !self.state.aliases.is_empty() {
            manifest.object["metadata"]["name"] = id.name.as_str().into();
            repoint(&id, &mut manifest.object, |to| {
                self.state.aliases.get(to).map(|identity| identity.name.clone())
            });
        }
        Ok(id)
    }

    /// A config may start to use a group's new name. With other edits too, it more likely means another group,
    /// and taking it for this one would replace this one's nodes.
    fn refuse_other_nodegroup(&self, id: &ResourceId, manifest: &Manifest) -> Result<()> {
        let recorded =
            self.state.managed(id).and_then(|known| known.wanted()).map(|desired| desired.document.value());
        let Some((recorded, given)) =
            recorded.as_ref().and_then(eksctl::source_of).zip(eksctl::source_of(&manifest.object))
        else {
            return Ok(());
        };
        let (name, mut renamed) = (&given["nodeGroup"]["name"], recorded.clone());
        if std::mem::replace(&mut renamed["nodeGroup"]["name"], name.clone()) == *name || renamed == *given {
            return Ok(());
        }
        Err(Error::input(format!("nodegroup {} got the name {name} by a rename, and this group differs from it", recorded["nodeGroup"]["name"]))
            .hint("for another group, choose another name; for the same one, change the name in an apply of its own"))
    }

    fn resolve(
        &self,
        from: &ResourceId,
        name: &NameRef,
        kinds: &[KindInfo],
        is_known: impl Fn(&ResourceId) -> bool,
    ) -> Result<ResourceId> {
        let own_namespace = if from.namespace.is_empty() { self.default_namespace } else { &from.namespace };
        let namespace = name.namespace.as_deref().unwrap_or(own_namespace);
        [namespace, &name.name]
            .iter()
            .try_for_each(|part| manifest::check_name("a name in depends-on", part))?;
        let mut candidates: Vec<ResourceId> = Vec::new();
        for kind in kinds.iter().filter(|kind| kind.answers_to(&name.kind)) {
            if !candidates.iter().any(|other| other.is(&kind.group, &kind.kind)) {
                let namespace = if kind.namespaced { namespace } else { "" };
                let named = ResourceId::new(self.target, &kind.group, &kind.kind, namespace, &name.name);
                candidates.push(self.state.identify(&named).clone());
            }
        }
        // What is declared comes before what is not, and as in kubectl the core group before others.
        if candidates.iter().any(&is_known) {
            candidates.retain(&is_known);
        }
        if candidates.iter().any(|id| id.group.is_empty()) {
            candidates.retain(|id| id.group.is_empty());
        }
        match &candidates[..] {
            [only] => Ok(only.clone()),
            [] => Err(Error::input(format!("depends-on names the unknown kind `{}`", name.kind))
                .hint("check the spelling, or apply its CustomResourceDefinition too")),
            several => {
                let spellings: Vec<_> =
                    several.iter().map(|id| format!("{}.{}", id.kind.to_lowercase(), id.group)).collect();
                Err(Error::input(format!("in depends-on, `{}` is ambiguous", name.kind))
                    .hint(format!("write one of: {}", spellings.join(", "))))
            }
        }
    }
}

fn check(id: &ResourceId, manifest: &Manifest) -> Result<Policy> {
    manifest::check_name("the namespace", if id.namespace.is_empty() { "none" } else { &id.namespace })?;
    let policy = Policy::of(&manifest.object)?;
    policy.check_for(id)?;
    Source::of(id).map_or(Ok(()), |source| source.check(&manifest.object))?;
    if manifest.is_stack() {
        policy.check_for_stack(eksctl::source_of(&manifest.object).is_some())?;
    }
    refuse_outputs_in_secrets(id, manifest)?;
    // With a slip in a path, the secret would be in the journal for good.
    let misses = |path: &&crate::model::FieldPath| {
        !path.starts_with_key("status") && path.find(&manifest.object).is_empty()
    };
    if let Some(path) = policy.sensitive.iter().find(misses) {
        return Err(Error::input(format!(
            "sensitive-fields lists {path}, which this document does not have"
        ))
        .hint("correct the path, or remove it"));
    }
    // A slip here would leave the field that was meant out of line, in silence.
    let managed = if let Scope::Only(paths) = &policy.scope { &paths[..] } else { &[] };
    if let Some(path) = managed.iter().find(|path| path.find(&manifest.object).is_empty()) {
        return Err(Error::input(format!("manage-fields lists {path}, which this document does not have"))
            .hint("correct the path, or remove it"));
    }
    if secrets::imitates_token(&manifest.object) {
        return Err(Error::input("a value is a <secret:…> placeholder, as wherefore prints them")
            .hint("put the real value in its place"));
    }
    Ok(policy)
}

/// A secret is sealed as it is given, so nothing can be filled into it later.
fn refuse_outputs_in_secrets(id: &ResourceId, manifest: &Manifest) -> Result<()> {
    for (path, value) in secrets::sensitive_paths(id, &manifest.object, &[])
        .iter()
        .flat_map(|path| path.find(&manifest.object))
    {
        let decoded = value.as_str().and_then(|text| BASE64_STANDARD.decode(text).ok()).unwrap_or_default();
        if [value.to_string(), String::from_utf8_lossy(&decoded).into()]
            .iter()
            .any(|text| text.contains("${stack:"))
        {
            return Err(Error::input(format!(
                "{path} is secret, and ${{stack:…}} is not supported in a secret value"
            ))
            .hint("put the output in a ConfigMap"));
        }
    }
    Ok(())
}

impl Placed {
    /// The name that `--include` and `--exclude` match.
    pub fn filter_name(&self) -> String {
        eksctl::filter_name(&self.id, &self.manifest.object)
    }

    /// To be called where the document would be written out as it is.
    pub fn refuse_secrets(&self) -> Result<()> {
        let Some(object) = self.may_have_secrets.then(|| self.manifest.object.value()) else { return Ok(()) };
        if secrets::sensitive_paths(&self.id, &object, &[]).iter().all(|path| path.find(&object).is_empty()) {
            return Ok(());
        }
        Err(Error::input(format!("{} has secret values, which would be written in the clear", self.id))
            .hint(format!("pass --reveal-secrets to allow that, or --exclude {}", self.filter_name()))
            .at(&self.manifest.source))
    }
}
