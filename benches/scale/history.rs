//! A long history of a fixed number of resources.

use std::time::Instant;

use crate::project::Project;
use crate::support::measure::{self, median, peak_resident};
use crate::support::program::Daemon;
use crate::support::table::{memory, time};
use crate::support::workload;
use crate::{growth_row, size_heading};

pub const APPS: usize = 500;
const STARTS: usize = 5;

struct Costs {
    start_up: f64,
    at: f64,
    memory: f64,
    plan: f64,
    apply: f64,
    why: f64,
    why_field: f64,
    status: f64,
}

pub fn report(events: u64) {
    let costs = [events, 10 * events].map(measure);
    let both = |figure: fn(&Costs) -> f64| costs.each_ref().map(figure);
    size_heading(events, 10 * events, "events");
    growth_row("Start-up", both(|it| it.start_up), time, 2.0);
    growth_row("`status --at`", both(|it| it.at), time, 2.0);
    growth_row("The daemon's peak memory", both(|it| it.memory), memory, 2.0);
    growth_row("`plan` of one change", both(|it| it.plan), time, 2.0);
    growth_row("`apply` of one change", both(|it| it.apply), time, 2.0);
    growth_row("`why`", both(|it| it.why), time, 2.0);
    growth_row("`why` of a field", both(|it| it.why_field), time, 2.0);
    growth_row("`status` of one resource", both(|it| it.status), time, 2.0);
}

fn measure(events: u64) -> Costs {
    eprintln!("making a history of {events} events");
    let project = Project::new(APPS);
    let (first, last) = project.with_history(|history| {
        let first = history.store.head().seq;
        while history.store.head().seq < events {
            history.edit(APPS);
        }
        (first, history.store.head().seq)
    });
    // The synthetic edits never reached the files. After this, the files and the history agree again.
    measure::output(&mut project.apply_all());

    let start_up = median((0..STARTS).map(|_| {
        let started = Instant::now();
        let _daemon = Daemon::start(project.home());
        started.elapsed().as_secs_f64()
    }));
    let daemon = Daemon::start(project.home());
    let at = project.sample(|app, place| {
        let seq = first + (place * (last - first) as f64) as u64;
        project.ask("status", app, &format!("--at {seq}"), &workload::name(app))
    });
    let image = "spec.template.spec.containers[name=app].image";
    Costs {
        start_up,
        at,
        plan: project.change_one("plan"),
        apply: project.change_one("apply"),
        why: project.sample(|app, _| project.ask("why", app, "", "was updated")),
        why_field: project.sample(|app, _| project.ask("why", app, image, "was updated")),
        status: project.sample(|app, _| project.ask("status", app, "", "in sync")),
        memory: peak_resident(daemon.id()).unwrap(),
    }
}
