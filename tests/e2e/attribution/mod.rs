//! Who made a change and why, one capability at a time. `truth` measures them all together.

mod cloud_logs;
mod history;
mod ingest;
mod own_commands;
mod with_a_log;
mod without_a_log;

use crate::support::{Daemon, Project, eventually};

/// Returns when it has listed all that it observes.
fn observing(project: &Project, flags: &str) -> Daemon {
    let daemon = project.daemon_with(&format!("--observe {flags}"));
    eventually("all is listed", || crate::socket::http(project, "GET /readyz", "").0 == 200);
    daemon
}

/// Whether any file of the state folder, or its export, has this text.
fn is_stored(project: &Project, text: &str) -> bool {
    let has_it = |file| String::from_utf8_lossy(&std::fs::read(file).unwrap()).contains(text);
    project.files("state").into_iter().any(has_it) || project.ok("export").contains(text)
}
