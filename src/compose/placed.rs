//! A document that has its identity, and what is checked of it by itself.

use base64::prelude::{BASE64_STANDARD, Engine as _};

use super::eksctl;
use super::source::Source;
use crate::error::{Error, Result};
use crate::model::policy::Policy;
use crate::model::scope::Scope;
use crate::model::{Manifest, Packed, ResourceId, manifest};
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

impl Placed {
    /// Its edges are still to be resolved.
    pub(super) fn checked(id: ResourceId, manifest: Manifest, names_namespace: bool) -> Result<Self> {
        Ok(Self {
            policy: check(&id, &manifest).map_err(|error| error.at(&manifest.source))?,
            has_default_namespace: !names_namespace && !id.namespace.is_empty(),
            may_have_secrets: !secrets::sensitive_paths(&id, &manifest.object, &[]).is_empty(),
            id,
            manifest: manifest.pack()?,
            depends_on: Vec::new(),
            uses: Vec::new(),
        })
    }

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
