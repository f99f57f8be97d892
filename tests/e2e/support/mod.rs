pub mod aws;
pub mod cluster;
pub mod manifests;
mod project;
mod proxy;
mod sandbox;
pub mod stacks;

use std::time::{Duration, Instant};

pub use aws::Aws;
pub use cluster::Cluster;
pub use project::{Daemon, Project, Run};
pub use proxy::Proxy;
pub use sandbox::Sandbox;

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

/// Gives a daemon the chance to do what it must not. A slow machine makes the check weaker, never false.
pub fn linger() {
    std::thread::sleep(Duration::from_secs(2));
}
