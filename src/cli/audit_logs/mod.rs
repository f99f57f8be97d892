//! The daemon's reading of audit logs, which names the people behind the changes that it has observed.

mod cloudtrail;
mod cloudwatch;
mod cluster;
mod file;
mod marks;
mod source;

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::path::Path;

use futures::future::join_all;
use wherefore_engine::Handle;

use self::marks::Marks;
pub use self::source::AuditLog;

pub struct AuditLogs {
    /// By the context of their cluster.
    by_context: BTreeMap<Option<String>, Vec<AuditLog>>,
    asks_cloudtrail: bool,
}

impl AuditLogs {
    /// A log that names no context is of `context`, and without that of the current one.
    pub fn new(
        logs: &[AuditLog],
        context: Option<&str>,
        asks_cloudtrail: bool,
    ) -> wherefore_model::Result<Self> {
        let mut by_context = BTreeMap::<_, Vec<_>>::new();
        for log in logs {
            // The current context may change while the daemon runs.
            let own = by_context.entry(log.check(context)?).or_default();
            if !own.contains(log) {
                own.push(log.clone());
            }
        }
        Ok(Self { by_context, asks_cloudtrail })
    }

    pub async fn keep_reading(&self, engine: &Handle, folder: &Path) -> Infallible {
        let sources = self.by_context.values().flatten().map(|log| log.source.to_string());
        let marks = Marks::load(folder, &Vec::from_iter(sources), self.asks_cloudtrail);
        let clusters = self
            .by_context
            .iter()
            .map(|(context, logs)| cluster::follow(engine, &marks, context.as_deref(), logs));
        let stacks = self.asks_cloudtrail.then(|| cloudtrail::keep_asking(engine, &marks));
        tokio::join!(join_all(clusters), join_all(stacks), marks.keep_saving()).2
    }
}
