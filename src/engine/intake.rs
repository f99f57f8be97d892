//! What is checked of an input before the engine is asked: all that needs neither the state nor a target.

use std::collections::BTreeSet;

use crate::compose::eksctl;
use crate::error::Result;
use crate::model::policy::Policy;
use crate::model::{Packed, kinds, object};
use crate::parallel;

pub struct Intake {
    pub manifests: Vec<Packed>,
    /// What the target must be asked about. `None` for all that it serves.
    pub api_versions: Option<BTreeSet<String>>,
}

impl Intake {
    /// Our client has prepared them already, but another may not have.
    pub fn of(given: Vec<Packed>) -> Result<Self> {
        let checked = parallel::map(given, check);
        let mut intake =
            Self { manifests: Vec::with_capacity(checked.len()), api_versions: Some(BTreeSet::new()) };
        for declared in checked {
            for (manifest, api_version) in declared? {
                intake.manifests.push(manifest);
                match intake.api_versions.as_mut().zip(api_version) {
                    Some((all, api_version)) => drop(all.insert(api_version)),
                    None => intake.api_versions = None,
                }
            }
        }
        Ok(intake)
    }
}

/// Each comes with its API version, unless asking about that is not enough.
fn check(given: Packed) -> Result<Vec<(Packed, Option<String>)>> {
    let mut checked = Vec::with_capacity(1);
    for manifest in eksctl::prepare(given.unpack()?)? {
        let policy = Policy::of(&manifest.object).map_err(|error| error.at(&manifest.source))?;
        // Only the whole of discovery can say what another word means.
        let is_built_in = |kind: &str| kinds::built_in().iter().any(|known| known.answers_to(kind));
        let is_enough = policy.depends_on.iter().all(|name| is_built_in(&name.kind));
        let api_version = is_enough.then(|| object::text(&manifest.object, "/apiVersion").into());
        checked.push((manifest.pack()?, api_version));
    }
    Ok(checked)
}
