//! Reads a log file as it grows.

use std::path::Path;
use std::time::Duration;

use tokio::sync::mpsc::Sender;
use wherefore_audit::AuditFile;

use super::cluster::{Batch, Checkpoint};

const POLL_INTERVAL: Duration = Duration::from_millis(200);

pub async fn read(path: &Path, start: Checkpoint, batches: Sender<Batch>) {
    let (mut file, mut reported) = (AuditFile::new(path.into(), start.file, start.time), None);
    loop {
        let read = tokio::task::spawn_blocking(move || {
            let mut records = Vec::new();
            let outcome = file.read(&mut |record| records.push(record));
            (file, records, outcome)
        });
        let Ok((returned, records, outcome)) = read.await else { return };
        file = returned;
        let (problem, follows_loss) = (outcome.as_ref().err().map(ToString::to_string), file.take_loss());
        if !records.is_empty() || follows_loss || problem != reported {
            reported.clone_from(&problem);
            let _ = batches.send(Batch { records, file: file.position(), follows_loss, problem }).await;
        }
        if !outcome.unwrap_or(false) {
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }
}
