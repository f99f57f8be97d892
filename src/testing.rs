//! Shared by the unit tests.

use proptest::test_runner::{Config, RngSeed};

pub fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(20), failure_persistence: None, ..Config::default() }
}

/// The cases of a table of expected values in `../shared`.
pub fn table(name: &str) -> Vec<serde_json::Value> {
    let path = format!("{}/../shared/cluster-api/tables/{name}", env!("CARGO_MANIFEST_DIR"));
    let table: serde_json::Value = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    table["cases"].as_array().unwrap().clone()
}
