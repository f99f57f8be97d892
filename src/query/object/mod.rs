//! One object in full: how it stands, its two documents, and its neighbours.

mod neighbours;
mod version_list;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use wherefore_model::{Result, Selection, object};

pub use self::neighbours::{Neighbour, Neighbours, neighbours};
pub use self::version_list::{ListedVersion, VersionList, versions};
use crate::status::{self, ResourceStatus};
use crate::{Resolver, View};

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct ObjectDetails {
    pub status: ResourceStatus,
    pub declared: Option<Value>,
    /// Without its status and the server's bookkeeping, so that it compares with `declared`.
    pub live: Option<Value>,
}

pub fn object(view: View, selection: &Selection) -> Result<ObjectDetails> {
    let (id, resource) = Resolver::new(view.state, selection).resolve()?;
    let added_by_others = status::added_by_others(resource);
    let mut status = ResourceStatus { added_by_others, ..status::of(view.state, id, resource) };
    status::add_pauses(view, std::slice::from_mut(&mut status))?;
    Ok(ObjectDetails {
        status,
        declared: resource.wanted().map(|desired| desired.document.value()),
        live: resource.object().map(|live| object::declarable(&live.document.value())),
    })
}
