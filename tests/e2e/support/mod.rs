pub mod aws;
pub mod cluster;
mod project;

use std::time::{Duration, Instant};

pub use aws::Aws;
pub use cluster::Cluster;
pub use project::{Daemon, Project, Run};

/// Only bounds a test that has failed. Nothing is asserted about speed.
const PATIENCE: Duration = Duration::from_secs(90);

/// Polls until `holds`, and fails the test if it never does.
#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < PATIENCE, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(50));
    }
}
