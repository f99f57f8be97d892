//! How far each log has been read, for `status` and for the next start.

use std::convert::Infallible;
use std::path::Path;
use std::time::Duration;

use tokio::sync::watch;
use wherefore_core::storage::{AuditLogMark, AuditLogMarks};
use wherefore_model::AuditLogStatus;
use wherefore_store::AuditLogsFile;

const SAVE_SPACING: Duration = Duration::from_secs(1);

pub struct Marks {
    file: AuditLogsFile,
    current: watch::Sender<Vec<AuditLogMark>>,
}

impl Marks {
    /// Only those of the logs that are still read.
    pub fn load(folder: &Path, sources: &[String], has_cloudtrail: bool) -> Self {
        let file = AuditLogsFile::in_folder(folder);
        let mut marks = file.load();
        marks.retain(|AuditLogMark { status, .. }| {
            sources.contains(&status.source)
                || (has_cloudtrail && status.source == AuditLogStatus::CLOUDTRAIL)
        });
        Self { file, current: watch::Sender::new(marks) }
    }

    pub fn of(&self, source: &str) -> AuditLogMark {
        let known = self.current.borrow().iter().find(|mark| mark.status.source == source).cloned();
        known.unwrap_or_else(|| AuditLogMark {
            status: AuditLogStatus { source: source.into(), ..AuditLogStatus::default() },
            ..AuditLogMark::default()
        })
    }

    /// Also logs a problem when it begins and when it ends.
    pub fn set(&self, mark: AuditLogMark) {
        let AuditLogStatus { source, target, problem, .. } = mark.status.clone();
        // CloudTrail has one mark for each account and region.
        let is_its = |other: &AuditLogStatus| {
            other.source == source && (source != AuditLogStatus::CLOUDTRAIL || other.target == target)
        };
        self.current.send_if_modified(|marks| {
            let known = marks.iter_mut().find(|other| is_its(&other.status));
            match (known.as_ref().and_then(|known| known.status.problem.as_ref()), &problem) {
                (None, Some(problem)) => tracing::warn!("nobody can be named from {source}: {problem}"),
                (Some(_), None) => tracing::info!("{source} can be read again"),
                _ => {}
            }
            match known {
                Some(known) if *known == mark => return false,
                Some(known) => *known = mark,
                None => marks.push(mark),
            }
            true
        });
    }

    pub async fn keep_saving(&self) -> Infallible {
        let (mut changes, mut saved) = (self.current.subscribe(), self.file.load());
        loop {
            let marks = changes.borrow_and_update().clone();
            if marks != saved {
                let (file, copy) = (self.file.clone(), marks.clone());
                // If it fails, more is read again after a restart, which is harmless.
                if let Ok(Ok(())) = tokio::task::spawn_blocking(move || file.save(&copy)).await {
                    saved = marks;
                }
                tokio::time::sleep(SAVE_SPACING).await;
            } else {
                let _ = changes.changed().await;
            }
        }
    }
}
