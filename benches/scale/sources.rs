//! Following a chart in git, against a real API server: a sync, its trace, and a poll that finds nothing.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;

use jiff::Timestamp;
use serde_json::Value;
use wherefore_test_support::command::path_with_tools;
use wherefore_test_support::{Cluster, Project, Repository, eventually};

use crate::support::measure::{self, median};
use crate::support::table::{self, time, verdict};
use crate::support::workload::{self, NAMESPACE};

const APPS: usize = 10;
const ROUNDS: usize = 15;
const MOST_EDITS: usize = 5;
const POLLS: usize = 5;
const MOST_RENDERS: f64 = 10.0;

/// A cluster and a history that follow the chart.
struct Side {
    project: Project,
    _cluster: Cluster,
}

impl Side {
    fn new() -> Self {
        let cluster = Cluster::start();
        Self { project: Project::on(&cluster, NAMESPACE).with_tools(), _cluster: cluster }
    }

    fn events(&self, kind: &str) -> Vec<Value> {
        let log = self.project.ok(&format!("log --type {kind} -o json"));
        log.lines().map(|line| line.parse().unwrap()).collect()
    }

    /// From the start of `work` until its last write is recorded as done.
    fn time_to_applied(&self, work: impl FnOnce()) -> f64 {
        let started = Timestamp::now();
        work();
        let last = self.events("finished").pop().unwrap();
        let taken = last["time"].as_str().unwrap().parse::<Timestamp>().unwrap().duration_since(started);
        assert!(taken.is_positive(), "nothing was applied");
        taken.as_secs_f64()
    }

    fn sync(&self) -> f64 {
        self.time_to_applied(|| drop(self.project.ok("source sync app")))
    }

    fn apply_by_hand(&self, chart: &Repository, clone: &Repository) -> f64 {
        self.time_to_applied(|| {
            let path = chart.path().display();
            clone.git(&format!("fetch --quiet {path} main:fetched"));
            let render =
                || self.project.tool("helm", "kubeconfig", &format!("template app {path} -n {NAMESPACE}"));
            render();
            self.project.write("rendered.yaml", &render());
            self.project.ok("plan -f rendered.yaml --set app");
            self.project.ok("apply -f rendered.yaml --set app");
        })
    }
}

struct Chart {
    repository: Repository,
    versions: [usize; APPS],
}

impl Chart {
    fn new(repository: Repository) -> Self {
        repository.write("Chart.yaml", "apiVersion: v2\nname: app\nversion: 1.0.0\n");
        for app in 0..APPS {
            let documents = workload::documents(app, 0).concat();
            let template =
                documents.replace(&workload::image(app, 0), &format!("{{{{ .Values.image{app} }}}}"));
            repository.write(&format!("templates/{app}.yaml"), &template);
        }
        let mut chart = Self { repository, versions: [0; APPS] };
        chart.commit(0);
        chart
    }

    /// Gives this many applications a new image.
    fn commit(&mut self, edits: usize) {
        self.versions[..edits].iter_mut().for_each(|version| *version += 1);
        let line = |app| format!("image{app}: {}\n", workload::image(app, self.versions[app]));
        self.repository.write("values.yaml", &String::from_iter((0..APPS).map(line))).commit("Release");
    }
}

pub fn report() {
    let (mut followed, by_hand, home) = (Side::new(), Side::new(), measure::folder_on_disk());
    let mut chart = Chart::new(Repository::init(home.path().join("chart")));
    let clone = Repository::init(home.path().join("clone"));
    followed.project.ok(&format!("source add app --git {} --interval 1h", chart.repository.path().display()));
    followed.sync();
    by_hand.apply_by_hand(&chart.repository, &clone);
    let daemons = [&followed, &by_hand].map(|side| side.project.daemon());

    let rounds = Vec::from_iter((0..ROUNDS).map(|round| {
        chart.commit(1 + round % MOST_EDITS);
        [by_hand.apply_by_hand(&chart.repository, &clone), followed.sync()]
    }));
    let export = followed.project.ok("export");
    let counts = export.split(r#""renders":"#).skip(1).map(|rest| rest.split([',', '}']).next().unwrap());
    let renders = median(counts.map(|count| count.parse().unwrap()));
    let [manual, synced] = [0, 1].map(|side| median(rounds.iter().map(|round| round[side])));
    let during =
        median((0..ROUNDS).map(|round| sync_during_a_trace(&followed, &mut chart, 1 + round % MOST_EDITS)));
    drop(daemons);

    table::heading(&["Until applied", "Compared with", "Measured", "Ratio", "Target", ""]);
    table::ratio_row(
        "`source sync`, over a fetch, two renders, `plan` and `apply`",
        [manual, synced],
        time,
        1.2,
    );
    table::ratio_row(
        "The same while the sync before is being traced, over that",
        [synced, during],
        time,
        1.1,
    );
    table::heading(&["", "Measured", "Target", ""]);
    let target = format!("at most {MOST_RENDERS}");
    table::row(&[
        "Renders of a trace, at the median",
        &renders.to_string(),
        &target,
        verdict(renders <= MOST_RENDERS),
    ]);
    report_idle_polls(&mut followed);
}

fn sync_during_a_trace(side: &Side, chart: &mut Chart, edits: usize) -> f64 {
    let (applied, traced) = (side.events("finished").len(), side.events("fields-traced").len());
    chart.commit(APPS);
    let mut earlier = side.project.command("source sync app").stdout(Stdio::null()).spawn().unwrap();
    eventually("it is applied", || side.events("finished").len() == applied + APPS);
    chart.commit(edits);
    assert_eq!(side.events("fields-traced").len(), traced, "the trace is over already");
    let taken = side.sync();
    assert!(earlier.wait().unwrap().success());
    taken
}

fn report_idle_polls(side: &mut Side) {
    let project = &mut side.project;
    let (calls, spy) = (project.path("calls"), project.path("spy/git"));
    let script =
        format!("#!/bin/sh\necho \"$*\" >>'{}'\nPATH=${{PATH#*:}} exec git \"$@\"\n", calls.display());
    project.write("spy/git", &script);
    fs::set_permissions(&spy, fs::Permissions::from_mode(0o755)).unwrap();
    project
        .environment
        .push(("PATH".into(), format!("{}:{}", project.path("spy").display(), path_with_tools())));
    project.ok("source add app --interval 1s");
    project.ok("source sync app");
    let _daemon = project.daemon();
    let await_polls = |count: usize| {
        let mut seen = BTreeSet::new();
        eventually("it has polled", || {
            seen.insert(project.json("source list")["sources"][0]["checked"].to_string());
            seen.len() > count
        });
    };
    await_polls(2);
    let events = project.events().len();
    project.write("calls", "");
    await_polls(POLLS);
    let (calls, events) = (project.read("calls"), project.events().len() - events);
    let (listings, all) = (calls.matches("ls-remote").count(), calls.lines().count());
    table::row(&[
        &format!("{POLLS} polls that find nothing"),
        &format!("{listings} `ls-remote`, {} other git commands, {events} events", all - listings),
        "one `ls-remote` each, no event",
        verdict((listings, all, events) == (POLLS, POLLS, 0)),
    ]);
}
