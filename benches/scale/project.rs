//! The workload in a folder of its own, with a directory as its target.

use std::fs;
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;
use wherefore::internals::{Event, Store};

use crate::support::measure::{self, median};
use crate::support::program::wherefore;
use crate::support::synthetic::Synthetic;
use crate::support::workload::{self, NAMESPACE};

const SAMPLES: usize = 21;
/// The version of an image that no synthetic edit reaches.
const LAST_VERSION: usize = 1_000_000;

pub struct Project {
    home: TempDir,
    pub apps: usize,
}

impl Project {
    /// Only writes the input. All of it is in one Namespace, on which everything then depends.
    pub fn new(apps: usize) -> Self {
        let project = Self { home: measure::folder_on_disk(), apps };
        workload::write(&project.home().join("input"), apps, 0);
        fs::write(project.home().join("input/namespace.yaml"), workload::namespace()).unwrap();
        project
    }

    pub fn home(&self) -> &Path {
        self.home.path()
    }

    pub fn apply_all(&self) -> Command {
        wherefore(self.home(), "apply -f input --target dir:out --timeout 1h")
    }

    /// The time of a whole command, whose output must have `expected` in it.
    pub fn time(&self, arguments: &str, expected: &str) -> f64 {
        let mut output = String::new();
        let time = measure::timed(|| output = measure::output(&mut wherefore(self.home(), arguments)));
        assert!(output.contains(expected), "`{arguments}` did not say {expected:?}:\n{output}");
        time
    }

    /// The median over applications that are spread evenly. `measure` also gets the sample's place, from 0 to 1.
    pub fn sample(&self, measure: impl Fn(usize, f64) -> f64) -> f64 {
        let samples = SAMPLES.min(self.apps);
        median((0..samples).map(|at| measure(at * self.apps / samples, (at as f64 + 0.5) / samples as f64)))
    }

    /// `plan` or `apply` of one Deployment with a new image.
    pub fn change_one(&self, command: &str) -> f64 {
        self.sample(|app, _| {
            fs::write(self.home().join("one.yaml"), workload::deployment(app, LAST_VERSION)).unwrap();
            self.time(&format!("{command} -f one.yaml --target dir:out"), "update")
        })
    }

    /// `command` takes a resource, and `more` follows that.
    pub fn ask(&self, command: &str, app: usize, more: &str, expected: &str) -> f64 {
        self.time(&format!("{command} deployment/{} -n {NAMESPACE} {more}", workload::name(app)), expected)
    }

    /// Applies the input with the real binary, and lets `grow` add to that history. The result must verify.
    pub fn with_history<T>(&self, grow: impl FnOnce(&mut Growing) -> T) -> T {
        measure::output(&mut self.apply_all());
        let (store, state) = Store::open(&self.home().join("state")).unwrap();
        let mut growing = Growing { store, synthetic: Synthetic::resume(state, self.apps) };
        let result = grow(&mut growing);
        growing.store.close(growing.synthetic.planner.state());
        measure::output(&mut wherefore(self.home(), "verify"));
        result
    }
}

pub struct Growing {
    pub store: Store,
    pub synthetic: Synthetic,
}

impl Growing {
    /// Records one apply that edits this many Deployments, and returns its events.
    pub fn edit(&mut self, count: usize) -> Vec<Event> {
        let commits = self.synthetic.edit(count);
        commits.iter().for_each(|commit| self.store.commit(commit).unwrap());
        let events = commits.concat();
        self.store.catch_up(&events, self.synthetic.planner.state());
        events
    }
}
