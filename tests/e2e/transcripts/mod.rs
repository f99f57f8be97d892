//! Pins the whole output of the main commands, so that a false extra line fails a test.
//!
//! After changing the output on purpose, run these with `INSTA_UPDATE=always`, and read the diff of `snapshots/`.
//! Independent writes finish in any order, so the writes of each command here are one, or form a chain.

mod changes;
mod drift;
mod errors;
mod failures;
mod holds;
mod transcript;
mod working_day;

use crate::support::Sandbox;

/// A Deployment that refers to a ConfigMap.
const APP: &str = include_str!("../fixtures/web.yaml");

/// With `APP` applied from `app.yaml`, as the set `web`.
fn deployed(namespace: &'static str) -> Sandbox {
    let sandbox = Sandbox::new(namespace);
    sandbox.write("app.yaml", APP);
    sandbox.ok("apply -f app.yaml --set web -m First");
    sandbox
}
