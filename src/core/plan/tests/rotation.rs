//! One change makes one replacement, wherever the program is interrupted.

use serde_json::{Value, json};
use wherefore_model::{Hold, Skip};

use super::objects::{group, id, machine, object, owner};
use super::world::World;

/// Crashes after each number of steps in turn, and for one order also after each number of steps of the recovery.
#[track_caller]
fn despite_any_crash(prepare: impl Fn(&mut World), change: &[Value], expected: &[&str]) {
    let finish = |mut world: World| {
        let mut changes = world.settle();
        changes.sort();
        assert_eq!(changes, expected);
        for object in change {
            assert_eq!(world.skip(object), Some(Skip::InSync), "{}", id(object));
            assert!(world.resource(object).is_ours());
        }
    };
    for seed in 0..6 {
        let mut world = World::new(seed);
        prepare(&mut world);
        change.iter().for_each(|object| world.declare(object, &[]));
        at_each_crash(
            world,
            |crashed| if seed == 0 { at_each_crash(crashed, finish) } else { finish(crashed) },
        );
    }
}

fn at_each_crash(mut world: World, then: impl Fn(World)) {
    loop {
        let mut crashed = world.clone();
        crashed.crash();
        then(crashed);
        if !world.step() {
            return;
        }
    }
}

/// The spec of the machine template that the live owner refers to.
fn spec_in_use(world: &World) -> Value {
    let template = id(&machine("m-1", ""));
    let name = world.target.names_in_use(&template).pop_first().unwrap();
    world.target.objects[&template.named(&name)]["spec"].clone()
}

fn applied(world: &mut World) {
    world.apply(&group("a", "a", "a"));
}

#[test]
fn a_new_group_is_created_once() {
    let created = [
        "create KubeadmConfigTemplate boot-1",
        "create MachineDeployment md",
        "create MachineTemplate m-1",
        "create Secret join",
    ];
    despite_any_crash(|_| {}, &group("a", "a", "a"), &created);
}

#[test]
fn one_changed_template_rotates_once() {
    let rotation = ["create MachineTemplate m-2", "update MachineDeployment md"];
    despite_any_crash(applied, &group("b", "a", "a"), &rotation);
}

#[test]
fn two_changed_templates_update_their_owner_once() {
    let rotation =
        ["create KubeadmConfigTemplate boot-2", "create MachineTemplate m-2", "update MachineDeployment md"];
    despite_any_crash(applied, &group("b", "b", "a"), &rotation);
}

#[test]
fn a_renamed_secret_rotates_the_template_that_reads_it() {
    let rotation = [
        "create KubeadmConfigTemplate boot-2",
        "create MachineTemplate m-2",
        "create Secret join-1",
        "update MachineDeployment md",
    ];
    despite_any_crash(applied, &group("b", "a", "b"), &rotation);
}

#[test]
fn a_taken_name_is_passed_over() {
    let prepare = |world: &mut World| {
        applied(world);
        world.target.plant(machine("m-2", "theirs"));
    };
    let rotation = ["create MachineTemplate m-3", "update MachineDeployment md"];
    despite_any_crash(prepare, &group("b", "a", "a"), &rotation);
}

#[test]
fn a_rotated_fleet_is_adopted_and_counts_on_from_its_live_name() {
    let prepare = |world: &mut World| {
        world.target.plant(machine("m-7", "a"));
        world.target.plant(owner("md", "m-7"));
    };
    despite_any_crash(prepare, &[owner("md", "m-1"), machine("m-1", "a")], &[]);
    let rotation = ["create MachineTemplate m-8", "update MachineDeployment md"];
    despite_any_crash(prepare, &[owner("md", "m-1"), machine("m-1", "b")], &rotation);
}

#[test]
fn the_oldest_spare_copy_is_deleted_once() {
    let prepare = |world: &mut World| {
        for image in 1..=7 {
            world.apply(&[owner("md", "m-1"), machine("m-1", &format!("v{image}"))]);
        }
    };
    let rotation =
        ["create MachineTemplate m-8", "delete MachineTemplate m-2", "update MachineDeployment md"];
    despite_any_crash(prepare, &[machine("m-1", "v8")], &rotation);
}

#[test]
fn a_recreation_deletes_once() {
    let job = |image: &str| {
        let mut job = object("batch/v1", "Job", "j", json!({"spec": {"image": image}}));
        job["metadata"]["annotations"] = json!({"wherefore.dev/on-change": "recreate"});
        [job]
    };
    let prepare = |world: &mut World| drop(world.apply(&job("a")));
    despite_any_crash(prepare, &job("b"), &["create Job j", "delete Job j"]);
}

#[test]
fn a_changed_template_that_had_been_deleted_is_only_created() {
    let prepare = |world: &mut World| {
        applied(world);
        world.target.objects.remove(&id(&machine("m-1", "a")));
        world.crash();
    };
    despite_any_crash(prepare, &group("b", "a", "a"), &["create MachineTemplate m-1"]);
}

#[test]
fn a_removal_after_an_interrupted_create_takes_effect() {
    let mut wider = machine("m-1", "a");
    wider["spec"]["template"]["spec"]["spot"] = true.into();
    let mut world = World::new(0);
    world.declare(&wider, &[]);
    world.declare(&owner("md", "m-1"), &[]);
    at_each_crash(world, |mut world| {
        world.apply(&[machine("m-1", "a")]);
        assert_eq!(spec_in_use(&world), machine("m-1", "a")["spec"]);
    });
}

#[test]
fn a_second_change_during_a_rotation_ends_with_the_owner_on_the_latest_spec() {
    for latest in ["a", "c"] {
        let mut world = World::new(0);
        applied(&mut world);
        world.declare(&machine("m-1", "b"), &[]);
        at_each_crash(world, |mut world| {
            world.apply(&[machine("m-1", latest)]);
            assert_eq!(spec_in_use(&world), machine("m-1", latest)["spec"]);
        });
    }
}

#[test]
fn going_back_creates_nothing_and_the_next_change_counts_on() {
    let there = |world: &mut World| {
        applied(world);
        world.apply(&group("b", "b", "b"));
    };
    despite_any_crash(there, &group("a", "a", "a"), &["update MachineDeployment md"]);
    let and_back = |world: &mut World| {
        there(world);
        applied(world);
    };
    despite_any_crash(
        and_back,
        &group("c", "a", "a"),
        &["create MachineTemplate m-3", "update MachineDeployment md"],
    );
}

#[test]
fn a_copy_that_names_another_secret_is_not_gone_back_to() {
    let mut world = World::new(0);
    applied(&mut world);
    world.apply(&group("a", "b", "b"));
    assert_eq!(
        world.apply(&group("a", "a", "b")),
        ["create KubeadmConfigTemplate boot-3", "update MachineDeployment md"]
    );
}

#[test]
fn siblings_that_rotate_together_get_a_copy_each() {
    let both = |image| [owner("a", "m-1"), machine("m-1", image), owner("b", "m-2"), machine("m-2", image)];
    for seed in 0..20 {
        let mut world = World::new(seed);
        world.apply(&both("a"));
        world.apply(&both("b"));
        assert_eq!(Vec::from_iter(world.target.names_in_use(&id(&machine("m-1", "")))), ["m-3", "m-4"]);
    }
}

#[test]
fn a_refused_template_holds_its_own_group_whole_and_no_other() {
    let mut world = World::new(0);
    applied(&mut world);
    world.apply(&[owner("other", "n-1"), machine("n-1", "a")]);
    world.target.refused.insert("boot-2".into());
    let mut changes = world.apply(&[group("b", "b", "a"), vec![machine("n-1", "b")]].concat());
    changes.sort();
    assert_eq!(
        changes,
        ["create MachineTemplate m-2", "create MachineTemplate n-2", "update MachineDeployment other"]
    );

    world.target.refused.clear();
    assert_eq!(
        world.apply(&group("b", "b", "a")),
        ["create KubeadmConfigTemplate boot-2", "update MachineDeployment md"]
    );
}

#[test]
fn a_template_is_not_edited_while_its_owner_moves_to_another() {
    for seed in 0..10 {
        let mut world = World::new(seed);
        world.apply(&[owner("md", "m-1"), machine("m-1", "a")]);
        world.target.refused.insert("n-1".into());
        let changes = world.apply(&[owner("md", "n-1"), machine("n-1", "a"), machine("m-1", "b")]);
        assert_eq!(changes, ["create MachineTemplate m-2"]);
    }
}

#[test]
fn a_name_that_cannot_be_raised_is_held() {
    for name in [format!("m-{}", i64::MAX), format!("{}-9", "m".repeat(251))] {
        let mut world = World::new(0);
        world.apply(&[owner("md", &name), machine(&name, "a")]);
        assert_eq!(world.apply(&[machine(&name, "b")]), [""; 0]);
        assert!(matches!(world.skip(&machine(&name, "b")), Some(Skip::Held(Hold::NoFreeName { .. }))));
    }
}
