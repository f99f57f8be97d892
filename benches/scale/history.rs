//! A long history of a fixed number of resources.

use std::time::Instant;

use crate::project::{Project, in_turns, report_single_commands};
use crate::support::measure::{self, peak_resident};
use crate::support::program::Daemon;
use crate::support::table::{memory, time};
use crate::support::workload;
use crate::{growth_row, size_heading};

pub const APPS: usize = 500;

pub fn report(events: u64) {
    let projects = [events, 10 * events].map(with_history_of);
    let projects = projects.each_ref();
    size_heading(events, 10 * events, "events");
    let start_up = |project: &Project, _| {
        let started = Instant::now();
        let _daemon = Daemon::start(project.home());
        started.elapsed().as_secs_f64()
    };
    growth_row("Start-up", in_turns(projects, start_up), time, 2.0);
    let daemons = projects.map(|project| Daemon::start(project.home()));
    let at = |project: &Project, app| {
        let length = if std::ptr::eq(project, projects[0]) { events } else { 10 * events };
        // Not in the first fifth, where the Deployment may not exist yet.
        let seq = length / 5 + length * 4 / 5 * app as u64 / APPS as u64;
        project.ask("status", app, &format!("--at {seq}"), &workload::name(app))
    };
    growth_row("`status --at`", in_turns(projects, at), time, 2.0);
    report_single_commands(projects);
    let peaks = daemons.each_ref().map(|daemon| peak_resident(daemon.id()).unwrap());
    growth_row("The daemon's peak memory in all that", peaks, memory, 2.0);
}

fn with_history_of(events: u64) -> Project {
    eprintln!("making a history of {events} events");
    let project = Project::new(APPS);
    project.with_history(|history| {
        while history.store.head().seq < events {
            history.edit(APPS);
        }
    });
    // The synthetic edits never reached the files. After this, the files and the history agree again.
    measure::output(&mut project.apply_all());
    project
}
