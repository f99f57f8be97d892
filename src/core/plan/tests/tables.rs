//! The tables of names that eks-anywhere chooses.
//!
//! Where it reports a `format` error, since a name has no numeric suffix, we append `-1`.

use serde_json::Value;
use wherefore_model::Skip;
use wherefore_model::object::text;
use wherefore_test_support::table;

use super::objects::{id, machine, owner};
use super::world::World;
use crate::plan::names::next_name;

fn expected_name(row: &Value, name: &str) -> Option<String> {
    let result = row.get("corrected").unwrap_or(row);
    match result["error"].as_str() {
        Some("format") => Some(format!("{name}-1")),
        Some(_) => None,
        None => Some(text(result, "/expected").into()),
    }
}

#[test]
fn the_next_name_raises_or_adds_a_suffix() {
    for (name, next) in [("web-9", "web-10"), ("web-009", "web-10"), ("web", "web-1"), ("web-v2", "web-v2-1")]
    {
        assert_eq!(next_name(name).unwrap(), next);
    }
}

#[test]
#[ignore = "needs ../shared"]
fn agrees_with_the_name_increment_table() {
    let (skipped, rows): (Vec<_>, Vec<_>) =
        table("name-increment.json").into_iter().partition(|row| row["expected"] == "default");
    // `cluster-1a` with a fallback: rotation never substitutes a default name.
    assert_eq!(skipped.iter().map(|row| text(row, "/name")).collect::<Vec<_>>(), ["cluster-1a"]);
    for row in rows {
        let name = text(&row, "/name");
        assert_eq!(next_name(name).ok(), expected_name(&row, name), "{row}");
    }
}

#[test]
#[ignore = "needs ../shared"]
fn agrees_with_the_name_rotation_table() {
    for row in table("name-rotation.json") {
        let (mut world, current) = (World::new(0), text(&row, "/current"));
        let declared = row["desired"].as_str().unwrap_or("declared-1");
        let template = machine(declared, "same");
        if !current.is_empty() {
            world.target.plant(owner("md", current));
        }
        if let live @ ("same" | "changed") = text(&row, "/live") {
            world.target.plant(machine(current, live));
        }
        world.declare(&owner("md", declared), &[]);
        world.declare(&template, &[]);
        if row["live"] == "read-error" {
            world.target.unreadable.insert(current.into());
            assert_eq!(world.settle(), [""; 0]);
            assert_eq!(world.skip(&template), Some(Skip::Unreadable));
            continue;
        }
        world.settle();
        assert_eq!(world.skip(&template), Some(Skip::InSync), "{row}");
        let used = Vec::from_iter(world.target.names_in_use(&id(&template)));
        assert_eq!(used, [expected_name(&row, current).unwrap()], "{row}");
    }
}
