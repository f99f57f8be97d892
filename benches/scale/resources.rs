//! Many resources, and little history.

use std::process::Stdio;
use std::time::Instant;

use wherefore_test_support::Daemon;

use crate::comparison::Comparison;
use crate::project::{Project, report_single_commands};
use crate::support::measure::{self, peak_resident};
use crate::support::program::Program;
use crate::support::table::{memory, row, time, verdict};
use crate::support::workload::OBJECTS_PER_APP;

struct Applied {
    _daemon: Daemon,
    project: Project,
    first_apply: f64,
    cpu: f64,
    client_peak: f64,
    daemon_peak: f64,
}

pub fn report(comparison: &Comparison, resources: usize) {
    let apps = resources.div_ceil(OBJECTS_PER_APP);
    let applied = comparison.columns().map(|(program, factor)| measure(program, factor * apps));
    let both = |figure: fn(&Applied) -> f64| applied.each_ref().map(figure);
    comparison.heading(apps * OBJECTS_PER_APP, "resources");
    comparison.row("First apply", both(|it| it.first_apply), time, 12.0);
    let [small, large] = both(|it| it.cpu);
    row(&["Its CPU time", &time(small), &time(large), &format!("{:.2}", large / small), "", ""]);
    let [small, large] = both(|it| it.client_peak + it.daemon_peak);
    let [less, more] =
        applied.each_ref().map(|it| format!("{:.0} + {}", it.client_peak, memory(it.daemon_peak)));
    let growth = format!("{:.2}", large / small);
    row(&["Its peak memory, client + daemon", &less, &more, &growth, "under 1 GiB", verdict(large < 1024.0)]);
    report_single_commands(comparison, applied.each_ref().map(|it| &it.project));
}

fn measure(program: Program, apps: usize) -> Applied {
    eprintln!("applying {} resources", apps * OBJECTS_PER_APP);
    let project = Project::new(program, apps);
    let daemon = project.daemon();
    let cpu = || measure::cpu_of_commands() + measure::cpu(daemon.id());
    let (started, cpu_before) = (Instant::now(), cpu());
    let mut client = project.apply_all().stdout(Stdio::null()).spawn().unwrap();
    let client_peak = measure::peak_until_exit(&mut client);
    let (first_apply, cpu) = (started.elapsed().as_secs_f64(), cpu() - cpu_before);
    assert!(client.wait().unwrap().success(), "the first apply failed");
    let written = walkdir::WalkDir::new(project.home().join("out")).min_depth(3).into_iter().count();
    assert_eq!(written, apps * OBJECTS_PER_APP + 1, "the number of files");
    Applied {
        first_apply,
        cpu,
        client_peak,
        daemon_peak: peak_resident(daemon.id()).unwrap(),
        _daemon: daemon,
        project,
    }
}
