//! A command's wait for another process to be done with the state folder.

use std::time::{Duration, Instant};

use wherefore_model::Result;

use crate::holder::{Holder, NOTICEABLE_SILENCE};
use crate::remote::Remote;

const RETRY_INTERVAL: Duration = Duration::from_millis(25);
const CHECK_INTERVAL: Duration = Duration::from_secs(1);

pub struct Turn<'a> {
    remote: Remote<'a>,
    checked: Instant,
    stopped_for: Duration,
}

impl<'a> Turn<'a> {
    pub fn new(remote: Remote<'a>) -> Self {
        Self { remote, checked: Instant::now(), stopped_for: Duration::ZERO }
    }

    /// Between two attempts. It says whom we wait for, and fails if that process has been stopped for too long.
    pub async fn pause(&mut self) -> Result<()> {
        tokio::time::sleep(RETRY_INTERVAL).await;
        if self.checked.elapsed() < CHECK_INTERVAL {
            return Ok(());
        }
        self.checked = Instant::now();
        let Remote { folder, deadline, warnings } = self.remote;
        let Some(holder) = Holder::stopped_in(folder) else {
            warnings.show(format!("waiting for another wherefore that is using {}", folder.display()));
            self.stopped_for = Duration::ZERO;
            return Ok(());
        };
        self.stopped_for += CHECK_INTERVAL;
        if holder.has_run_out_of_time(self.stopped_for, deadline) {
            return Err(holder.timed_out());
        }
        if self.stopped_for >= NOTICEABLE_SILENCE {
            warnings.show(holder.waiting());
        }
        Ok(())
    }
}
