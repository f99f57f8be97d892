//! A document that has its identity, and what is checked of it by itself.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::json;
use wherefore_kinds as kinds;
use wherefore_kinds::composer::ComposerKind;
use wherefore_kinds::eksctl;
use wherefore_kinds::kubernetes::hooks::{Hook, sync_wave};
use wherefore_kinds::kubernetes::references::recorded_referents;
use wherefore_kinds::stack::is_stack;
use wherefore_model::policy::{Policy, marked_non_sensitive};
use wherefore_model::request::UnmanagedNodegroup;
use wherefore_model::scope::Scope;
use wherefore_model::{
    Document, Error, FieldError, FieldResult, Manifest, OUR_API_VERSION, RawManifest, ResourceId, Result,
    manifest,
};

use crate::secrets;
use crate::state::{Desired, State};
use crate::storage::Vault;

pub struct Placed {
    pub id: ResourceId,
    pub manifest: RawManifest,
    /// The name that the manifest came with, if it is one that a rename gave the resource.
    pub newer_name: Option<String>,
    /// The names of that sort which it came with in references.
    pub(super) newer_referents: Vec<ResourceId>,
    pub policy: Policy,
    pub depends_on: Vec<ResourceId>,
    pub uses: Vec<ResourceId>,
    /// The referents that its declaration records.
    pub refers_to: Vec<ResourceId>,
    /// Its document names no namespace, and it needs one.
    pub has_default_namespace: bool,
    pub may_have_secrets: bool,
    pub hook: Option<Box<Hook>>,
    pub sync_wave: i64,
}

impl Placed {
    /// Its edges are still to be resolved.
    pub(super) fn checked(id: ResourceId, mut manifest: Manifest, names_namespace: bool) -> Result<Self> {
        let policy = check(&id, &manifest).map_err(|error| manifest.locate(error))?;
        let (raw, object) = (manifest.take_raw()?, &mut manifest.object);
        Ok(Self {
            policy,
            has_default_namespace: !names_namespace && !id.namespace.is_empty(),
            refers_to: recorded_referents(&id, object),
            hook: Hook::of(object).map(Box::new),
            sync_wave: sync_wave(object),
            // Last, since it spoils the object.
            may_have_secrets: !kinds::sensitive_paths(&id, object, &[]).is_empty()
                || kinds::credentials::replace(&id, object, &[], &mut |_| String::new()),
            id,
            manifest: raw,
            newer_name: None,
            newer_referents: Vec::new(),
            depends_on: Vec::new(),
            uses: Vec::new(),
        })
    }

    /// The name that `--include` and `--exclude` match.
    pub fn filter_name(&self) -> String {
        eksctl::filter_name(&self.id, &self.manifest.object)
    }

    /// Whether it is composed from what a cluster or an AWS account has.
    pub fn is_composed_from_target(&self) -> bool {
        ComposerKind::of(&self.id).is_some()
            || (is_stack(&self.id) && eksctl::group_config_of(&self.manifest.object.value()).is_some())
    }

    /// A manifest may start to use a newer name. If it also differs otherwise, it more likely means another object, and
    /// taking it for an edit would replace this one, and roll what uses it.
    pub fn refuse_other_object(&self, state: &State, vault: &dyn Vault) -> Result<()> {
        let Some(name) = &self.newer_name else { return Ok(()) };
        let Some(resource) = state.resources.get(&self.id) else { return Ok(()) };
        let live = resource.current_name(&self.id);
        let declared = match &resource.desired.declared {
            Some(declared) if declared.has_name(name) => return Ok(()),
            Some(declared) => declared,
            // It was forgotten, so there is nothing to compare with. To name the live object is to adopt it.
            None if name == live => return Ok(()),
            None => {
                return Err(Error::input(format!(
                    "{name} is an old name of {}, whose live object is {live}",
                    self.id
                ))
                .hint(format!(
                    "for another object, choose another name; to manage that one again, call it {live}"
                ))
                .at(&self.manifest.source));
            }
        };
        if self.differs_from(declared, vault) == Some(false) {
            return Ok(());
        }
        Err(Error::input(format!("{} got the name {name} by a rename, and this manifest differs from it", self.id))
            .hint("for another object, choose another name or apply both together; for the same one, change the name in an apply of its own")
            .at(&self.manifest.source))
    }

    /// In more than its name. `None` if a sealed value is missing.
    pub(super) fn differs_from(&self, declared: &Desired, vault: &dyn Vault) -> Option<bool> {
        let mut earlier = declared.document.value();
        secrets::unseal(vault, &mut earlier, &declared.document)?;
        Some(!kinds::differs_only_in_name(earlier, self.manifest.object.value()))
    }

    /// To be called where the document would be written out as it is.
    pub fn refuse_secrets(&self) -> Result<()> {
        let Some(object) = self.may_have_secrets.then(|| self.manifest.object.value()) else { return Ok(()) };
        if kinds::sensitive_paths(&self.id, &object, &[]).iter().all(|path| path.find(&object).is_empty()) {
            return Ok(());
        }
        Err(Error::input(format!("{} has secret values, which would be written in the clear", self.id))
            .hint(format!("pass --reveal-secrets to allow that, or --exclude {}", self.filter_name()))
            .at(&self.manifest.source))
    }
}

fn check(id: &ResourceId, manifest: &Manifest) -> FieldResult<Policy> {
    manifest::check_name("the namespace", if id.namespace.is_empty() { "none" } else { &id.namespace })?;
    let policy = Policy::of(&manifest.object)?;
    kinds::policy::check(&policy, id)?;
    ComposerKind::of(id).map_or(Ok(()), |composer| composer.check(&manifest.object))?;
    if kinds::declares_stack(manifest) {
        kinds::policy::check_for_stack(&policy, eksctl::group_config_of(&manifest.object).is_some())?;
    }
    refuse_outputs_in_secrets(id, manifest)?;
    // With a slip in a path, the secret would be in the journal for good.
    let misses = |path: &&wherefore_model::FieldPath| {
        !path.starts_with_key("status") && path.find(&manifest.object).is_empty()
    };
    if let Some(path) = policy.sensitive.iter().find(misses) {
        return Err(FieldError::new(
            Policy::path_of("sensitive-fields"),
            format!("sensitive-fields lists {path}, which this document does not have"),
        )
        .hint("correct the path, or remove it"));
    }
    // A slip here would leave the field that was meant out of line, in silence.
    let managed = if let Scope::Only(paths) = &policy.scope { &paths[..] } else { &[] };
    if let Some(path) = managed.iter().find(|path| path.find(&manifest.object).is_empty()) {
        return Err(FieldError::new(
            Policy::path_of("manage-fields"),
            format!("manage-fields lists {path}, which this document does not have"),
        )
        .hint("correct the path, or remove it"));
    }
    if let Some(path) = marked_non_sensitive(&manifest.object).iter().find(misses) {
        return Err(FieldError::new(
            Policy::path_of("non-sensitive-fields"),
            format!("non-sensitive-fields lists {path}, which this document does not have"),
        )
        .hint("correct the path, or remove it"));
    }
    if secrets::imitates_token(&manifest.object) {
        return Err(Error::input(
            "a value has a <secret:…> or <credential:…> placeholder, as wherefore prints them",
        )
        .hint("put the real value in its place")
        .into());
    }
    Ok(policy)
}

/// A secret is sealed as it is given, so nothing can be filled into it later.
fn refuse_outputs_in_secrets(id: &ResourceId, manifest: &Manifest) -> FieldResult<()> {
    for (path, value) in
        kinds::sensitive_paths(id, &manifest.object, &[]).iter().flat_map(|path| path.find(&manifest.object))
    {
        let decoded = value.as_str().and_then(|text| BASE64_STANDARD.decode(text).ok()).unwrap_or_default();
        if [value.to_string(), String::from_utf8_lossy(&decoded).into()]
            .iter()
            .any(|text| text.contains("${stack:"))
        {
            return Err(FieldError::about(
                path,
                "is secret, and ${stack:…} is not supported in a secret value",
            )
            .hint("put the output in a ConfigMap"));
        }
    }
    Ok(())
}

/// The id and the document under which a nodegroup that nothing declares is adopted, in order to be deleted.
pub fn unmanaged_nodegroup(nodegroup: &UnmanagedNodegroup, target: &str) -> (ResourceId, Document) {
    let id = eksctl::unmanaged_id(nodegroup, target);
    let mut object = json!({"apiVersion": OUR_API_VERSION, "kind": id.kind, "metadata": {"name": id.name}});
    if nodegroup.never_drain {
        object["metadata"]["annotations"] = json!({"wherefore.dev/drain": "never"});
    }
    (id, Document::new(&object))
}

/// A `-n` that no document follows was meant for another input, or would leave the originals to be changed.
pub fn refuse_unused_namespace(placed: &[Placed], namespace: &str) -> Result<()> {
    let mut namespaced = placed.iter().filter(|one| !one.id.namespace.is_empty());
    match namespaced.clone().next() {
        Some(first) if namespaced.all(|one| one.id.namespace != namespace) => {
            let error = Error::input(format!(
                "nothing in the input is in namespace {namespace}: {} names its own",
                first.id
            ))
            .hint("leave out -n, or take metadata.namespace out of the manifests");
            Err(first
                .manifest
                .locate(error.in_field(wherefore_model::FieldPath::literal("metadata.namespace"))))
        }
        _ => Ok(()),
    }
}
