//! The journal in a real PostgreSQL, with daemons that take over from each other on a real API server.

mod both_backends;
mod connecting;
mod database_faults;
mod fence;
mod forwarding;
mod lost_commits;
mod maintenance;
mod takeovers;
mod under_fire;

use std::ops::Deref;

use crate::support::postgres::{Database, Postgres};
use crate::support::{Cluster, Daemon, Project, Sandbox, eventually};

/// For a leader that is to be killed. A busy machine must not lose it by chance.
const SHORT_LEASE: &str = "--lease 4s";

/// Two machines with one database and one namespace. It stands for the first.
struct Pair {
    first: Sandbox,
    second: Project,
    database: Database,
}

impl Deref for Pair {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.first
    }
}

impl Pair {
    fn new(namespace: &'static str) -> Self {
        Self::with(Postgres::shared(), namespace)
    }

    fn with(server: &Postgres, namespace: &'static str) -> Self {
        let first = Sandbox::on(Cluster::shared_with_fence(), namespace);
        Self { second: first.twin(), first, database: server.database() }
    }

    /// The first leads.
    fn start(&self, flags: &str) -> (Daemon, Daemon) {
        (self.first.daemon_on(&self.database, flags), self.second.daemon_on(&self.database, flags))
    }
}

#[track_caller]
fn catches_up(mirror: &Project, with: &Project) {
    let seq = |project: &Project| project.json("status")["seq"].take();
    eventually("the mirror has caught up", || seq(mirror) == seq(with));
    eventually("they have one head", || mirror.head() == with.head());
}

#[track_caller]
fn comes_to_be(project: &Project, state: &str) {
    eventually(&format!("it is {state}"), || {
        // There is no socket while the role changes.
        let stream = std::os::unix::net::UnixStream::connect(project.path("state/wherefore.sock"));
        let ask =
            |stream| std::panic::catch_unwind(move || crate::socket::exchange(stream, "GET /readyz", "").1);
        stream
            .is_ok_and(|stream| ask(stream).is_ok_and(|body| body.contains(&format!(r#""state":"{state}""#))))
    });
}
