//! Gives each document of an input its identity and policy, and refuses an input that contradicts itself.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use wherefore_kinds as kinds;
use wherefore_kinds::kubernetes::definitions::CRD;
use wherefore_kinds::kubernetes::references::{Reference, references, repoint_each};
use wherefore_kinds::stack::is_word_for_stack;
use wherefore_model::policy::{NameRef, Policy};
use wherefore_model::{
    Error, KindInfo, Manifest, RawManifest, ResourceId, Result, manifest, object, parallel,
};

use super::Placed;
use super::links::Stacks;
use super::newcomers::newcomers;
use crate::state::State;
use crate::storage::Vault;

const PARSED_AT_ONCE: usize = 256;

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
    pub fn place(&self, manifests: Vec<RawManifest>) -> Result<Vec<Placed>> {
        let (mut kinds, none) = (self.known_kinds(&manifests), BTreeSet::new());
        let placed = self.identify_all(manifests, &mut kinds, &none)?;
        self.link(placed, &kinds, &none)
    }

    /// As `place`, but a manifest that has the name of a renamed resource's copy may turn out to be a new resource.
    pub fn place_beside_copies(&self, manifests: Vec<RawManifest>, vault: &dyn Vault) -> Result<Vec<Placed>> {
        if self.state.aliases.is_empty() {
            return self.place(manifests);
        }
        let mut kinds = self.known_kinds(&manifests);
        let mut placed = self.identify_all(manifests.clone(), &mut kinds, &BTreeSet::new())?;
        let newcomers = newcomers(self.state, vault, &placed);
        if !newcomers.is_empty() {
            placed = self.identify_all(manifests, &mut kinds, &newcomers)?;
        }
        self.link(placed, &kinds, &newcomers)
    }

    fn identify_all(
        &self,
        manifests: Vec<RawManifest>,
        kinds: &mut Vec<KindInfo>,
        newcomers: &BTreeSet<ResourceId>,
    ) -> Result<Vec<Placed>> {
        let mut placed = Vec::with_capacity(manifests.len());
        let mut manifests = manifests.into_iter();
        while manifests.len() > 0 {
            let mut identified = Vec::new();
            for manifest in
                parallel::map(manifests.by_ref().take(PARSED_AT_ONCE).collect(), RawManifest::parse)
            {
                let mut manifest = manifest?;
                let names_namespace = !object::text(&manifest.object, "/metadata/namespace").is_empty();
                let named = self.name_of(&mut manifest, kinds).map_err(|error| error.at(&manifest.source))?;
                identified.push((named, manifest, names_namespace));
            }
            for one in parallel::map(identified, |(named, mut manifest, names_namespace)| {
                let id = self.meant_by(&named, newcomers).clone();
                let newer_name = (id != named).then(|| named.name.clone());
                let newer_referents = self.restore_first_names(&id, &mut manifest, newcomers);
                Placed::checked(id, manifest, names_namespace).map(|one| Placed {
                    newer_name,
                    newer_referents,
                    ..one
                })
            }) {
                placed.push(one?);
            }
        }
        Ok(placed)
    }

    fn link(
        &self,
        mut placed: Vec<Placed>,
        kinds: &[KindInfo],
        newcomers: &BTreeSet<ResourceId>,
    ) -> Result<Vec<Placed>> {
        let mut positions = HashMap::new();
        for (at, one) in placed.iter().enumerate() {
            if let Some(first) = positions.insert(one.id.clone(), at) {
                return Err(self.declared_twice(&placed[first], one));
            }
        }
        let stacks = Stacks::of(self.state, &placed);
        for one in &mut placed {
            let is_known = |id: &ResourceId| positions.contains_key(id) || self.state.managed(id).is_some();
            let resolved = one.policy.depends_on.iter().map(|name| match name.kind.as_str() {
                kind if self.deploys && is_word_for_stack(kind) => stacks.named(&name.name),
                _ => self.resolve(&one.id, name, kinds, newcomers, is_known),
            });
            one.depends_on = resolved
                .collect::<Result<_>>()
                .map_err(|error| one.manifest.locate(error.in_field(Policy::path_of("depends-on"))))?;
            if self.deploys {
                one.uses = stacks
                    .used_by(&one.id, &one.manifest.object)
                    .map_err(|error| one.manifest.locate(error))?;
            }
        }
        Ok(placed)
    }

    fn declared_twice(&self, first: &Placed, again: &Placed) -> Error {
        Error::input(format!("{} is declared twice; the first is at {}", first.id, first.manifest.source))
            .hint(match self.state.resources.get(&first.id).and_then(|known| known.rename.current.as_ref()) {
                Some((_, name)) => {
                    format!("it was renamed to {name}, and answers to each name that it has had")
                }
                None => "remove one, or give it another name".into(),
            })
            .at(&again.manifest.source)
    }

    /// The most trusted first.
    fn known_kinds(&self, manifests: &[RawManifest]) -> Vec<KindInfo> {
        let crds = manifests.iter().filter_map(|manifest| manifest.of_kind(CRD.0, CRD.1));
        let mut known = self.served.clone();
        known.extend(crds.map(|crd| kinds::kind_defined_by(&crd)));
        known.extend_from_slice(kinds::built_in());
        for first in self.state.first_of_each_kind().filter(|id| id.target == self.target) {
            let mut managed = (self.state.of_kind(&first.target, &first.group, &first.kind))
                .filter_map(|(id, resource)| Some((id, resource.desired.declared.as_ref()?)))
                .peekable();
            known.extend(managed.peek().map(|(id, _)| kinds::kind_of(id)));
            for (_, crd) in managed.take_while(|(id, _)| kinds::is_crd(id)) {
                known.insert(self.served.len(), kinds::kind_defined_by(&crd.document.value()));
            }
        }
        known
    }

    fn name_of(&self, manifest: &mut Manifest, kinds: &mut Vec<KindInfo>) -> Result<ResourceId> {
        let known =
            kinds.iter().find(|known| known.kind == manifest.kind() && known.group == manifest.group());
        let scope = known.map(|known| known.namespaced);
        // Two spellings would be two resources, and in a directory one file.
        let is_lookalike = |known: &&KindInfo| {
            known.group == manifest.group() && known.kind.eq_ignore_ascii_case(manifest.kind())
        };
        if scope.is_none()
            && let Some(meant) = kinds.iter().find(is_lookalike)
        {
            return Err(Error::input(format!("the kind {} is known as {}", manifest.kind(), meant.kind))
                .hint("spell it the same everywhere"));
        }
        let region =
            if kinds::declares_stack(manifest) { manifest.object["spec"]["region"].as_str() } else { None };
        let target = region.and_then(|region| self.regions.get(region)).map_or(self.target, String::as_str);
        let named = manifest.place(target, scope.unwrap_or(true), self.default_namespace);
        if scope.is_none() {
            kinds.push(kinds::kind_of(&named));
        }
        Ok(named)
    }

    fn meant_by<'a>(&'a self, name: &'a ResourceId, newcomers: &BTreeSet<ResourceId>) -> &'a ResourceId {
        if newcomers.contains(name) { name } else { self.state.meant_by(name) }
    }

    /// A manifest may use any name that a renamed resource has had, for itself and in references. Returns the
    /// references as they were.
    fn restore_first_names(
        &self,
        id: &ResourceId,
        manifest: &mut Manifest,
        newcomers: &BTreeSet<ResourceId>,
    ) -> Vec<ResourceId> {
        let (mut declared, mut newer) = (None, Vec::new());
        if self.state.aliases.is_empty() {
            return newer;
        }
        manifest.object["metadata"]["name"] = id.name.as_str().into();
        repoint_each(id, &mut manifest.object, |reference| {
            let identity =
                Some(self.meant_by(&reference.to, newcomers)).filter(|meant| **meant != reference.to)?;
            newer.push(reference.to.clone());
            // One that was declared before its form was known stays as it is, or an upgrade would be an edit.
            let stays = declared.get_or_insert_with(|| self.declared_references(id)).contains(reference);
            (!stays).then(|| identity.name.clone())
        });
        newer
    }

    fn declared_references(&self, id: &ResourceId) -> Vec<Reference> {
        let declared = self.state.managed(id).and_then(|resource| resource.desired.declared.as_ref());
        declared.map(|desired| references(id, &desired.document.value())).unwrap_or_default()
    }

    fn resolve(
        &self,
        from: &ResourceId,
        name: &NameRef,
        kinds: &[KindInfo],
        newcomers: &BTreeSet<ResourceId>,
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
                candidates.push(self.meant_by(&named, newcomers).clone());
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
