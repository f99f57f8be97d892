//! The daemon's reading of audit logs, which names the people behind the changes that it has observed.

mod cloudtrail;
mod cloudwatch;
mod cluster;
mod file;
mod marks;
mod source;
mod webhook;

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures::future::join_all;
use wherefore_engine::Handle;
use wherefore_model::Error;
use wherefore_team::AuditHook;

use self::marks::Marks;
pub use self::source::AuditLog;
use self::source::Source;
use self::webhook::Inbox;

/// By the file of each one's token.
type Inboxes = BTreeMap<PathBuf, Arc<Inbox>>;

pub struct AuditLogs {
    /// By the context of their cluster.
    by_context: BTreeMap<Option<String>, Vec<AuditLog>>,
    inboxes: Inboxes,
    asks_cloudtrail: bool,
}

impl AuditLogs {
    /// A log that names no context is of `context`, and without that of the current one.
    pub fn new(
        logs: &[AuditLog],
        context: Option<&str>,
        asks_cloudtrail: bool,
    ) -> wherefore_model::Result<Self> {
        let (mut by_context, mut inboxes) = (BTreeMap::<_, Vec<_>>::new(), Inboxes::new());
        for log in logs {
            // The current context may change while the daemon runs.
            let own = by_context.entry(log.check(context)?).or_default();
            if own.contains(log) {
                continue;
            }
            own.push(log.clone());
            if let Source::Webhook(file) = &log.source
                && inboxes.insert(file.clone(), Inbox::new()).is_some()
            {
                return Err(Error::input(format!("the audit log {} is given twice", log.source))
                    .hint("the token says which cluster calls; give each its own"));
            }
        }
        Ok(Self { by_context, inboxes, asks_cloudtrail })
    }

    pub fn hooks(&self) -> Vec<AuditHook> {
        self.inboxes.iter().map(|(token_file, inbox)| inbox.hook(token_file)).collect()
    }

    pub async fn keep_reading(&self, engine: &Handle, folder: &Path) -> Infallible {
        let sources = self.by_context.values().flatten().map(|log| log.source.to_string());
        let marks = Marks::load(folder, &Vec::from_iter(sources), self.asks_cloudtrail);
        let clusters = self
            .by_context
            .iter()
            .map(|(context, logs)| cluster::follow(engine, &marks, context.as_deref(), logs, &self.inboxes));
        let stacks = self.asks_cloudtrail.then(|| cloudtrail::keep_asking(engine, &marks));
        tokio::join!(join_all(clusters), join_all(stacks), marks.keep_saving()).2
    }
}
