//! What a source needs of the engine, besides applying and planning.

use serde_json::Value;
use wherefore_core::secrets;
use wherefore_model::request::Report;
use wherefore_model::{Actor, Error, Location, ResourceId, Result, Seq};

use crate::Handle;
pub use crate::commands::SourceChange;
use crate::commands::{CommandRequest, default_set};
use crate::message::AfterCommit;

pub async fn record(
    engine: &Handle,
    name: &str,
    change: SourceChange,
    message: Option<String>,
    actor: Actor,
) -> Result<Report> {
    engine.run_command(CommandRequest::Source(name.into(), change, message), actor, false).await
}

/// A member of a set, with its secret values in the clear.
pub struct Member {
    pub id: ResourceId,
    /// Its declaration.
    pub seq: Seq,
    pub file: String,
    /// An error if a value is no longer sealed here.
    pub object: Result<Value>,
}

/// Without a set, those of the location's default one.
pub async fn members(
    engine: &Handle,
    set: Option<String>,
    location: Option<Location>,
) -> Result<Vec<Member>> {
    let declared = engine.read(move |view| {
        let default = || Some(default_set(view.state.target_at(location.as_ref()?)?));
        let members = view
            .state
            .members_of(&set.clone().or_else(default).unwrap_or_default())
            .collect::<Vec<_>>()
            .into_iter();
        Ok(Vec::from_iter(members.map(|(id, _, desired)| (id.clone(), desired.clone()))))
    });
    let (declared, vault) = (declared.await?, engine.after_commit(AfterCommit::Vault).await?);
    let members = declared.into_iter().map(|(id, desired)| {
        let mut object = desired.document.value();
        let object = secrets::unseal(&*vault, &mut object, &desired.document)
            .map(|()| object)
            .ok_or_else(|| Error::failed(format!("a secret value of {id} is no longer in the state folder")));
        let file = desired.declaration.source.map(|source| source.file).unwrap_or_default();
        Member { id, seq: desired.seq, file, object }
    });
    Ok(members.collect())
}
