//! What a proposal asks for. It has the values of secrets, and so is in the journal only under the history's key.

use serde::{Deserialize, Serialize};
use wherefore_model::proposals::sealed_event;
use wherefore_model::sources::Sync;
use wherefore_model::{Command, Context, Document, Error, Grant, Result, Seq};

use crate::Handle;
use crate::change::Change;
use crate::message::AfterCommit;

/// An event holds 64 MiB, and sealing adds a third.
const LARGEST: usize = 40 << 20;

/// The members beside `change` are those that no request may have, and that its own JSON therefore leaves out.
#[derive(Serialize, Deserialize)]
pub struct Sealed {
    change: Change,
    is_move: bool,
    pub sync: Option<Box<Sync>>,
    pub grant: Option<Grant>,
}

pub fn check_size(bytes: usize) -> Result<()> {
    if bytes > LARGEST {
        return Err(Error::input(format!(
            "a proposal, and its plan, may each have at most {} MiB",
            LARGEST >> 20
        ))
        .hint("split the input into several sets"));
    }
    Ok(())
}

fn label(set: &str) -> String {
    format!("proposal for set {set}")
}

impl Sealed {
    pub fn new(change: Change, grant: Option<Grant>) -> Self {
        let sync = if let Change::Apply(request) = &change { request.options.sync.clone() } else { None };
        Self { is_move: change.command() == Command::Move, change, sync, grant }
    }

    pub async fn seal(&self, engine: &Handle, set: &str) -> Result<Document> {
        let plain = serde_json::value::to_raw_value(self).cannot("seal the proposal")?;
        check_size(plain.get().len())?;
        let sealed = engine.after_commit(AfterCommit::Vault).await?.encrypt(&label(set), &plain)?;
        Ok(Document::new(&serde_json::json!({"sealed": sealed})))
    }

    pub async fn open(engine: &Handle, id: Seq, set: &str) -> Result<Self> {
        let document = engine.read(move |view| Ok(view.history.event(sealed_event(id))?.document)).await?;
        let (document, vault) =
            (document.map(|it| it.value()), engine.after_commit(AfterCommit::Vault).await?);
        let plain = document.and_then(|document| vault.decrypt(&label(set), document["sealed"].as_str()?));
        plain.and_then(|plain| serde_json::from_str(plain.get()).ok()).ok_or_else(|| {
            Error::failed(format!("proposal {id} cannot be opened with this state folder's key"))
                .hint("reject it, and propose it again")
        })
    }

    pub fn into_change(mut self) -> Change {
        if let Change::Apply(request) = &mut self.change {
            (request.options.is_move, request.options.sync) = (self.is_move, self.sync);
        }
        self.change
    }
}
