use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use wherefore_model::{EventKind, NewEvent, Trouble, Waves};

use super::objects::{id, object};
use super::world::World;

const NAMES: [&str; 3] = ["a", "b", "c"];

fn group(cluster: &str, version: &str) -> Value {
    let spec = json!({"clusterName": cluster, "replicas": 1, "template": {"spec": {"version": version}}});
    object("cluster.x-k8s.io/v1beta1", "MachineDeployment", cluster, json!({"spec": spec}))
}

fn cluster(name: &str) -> Value {
    object("cluster.x-k8s.io/v1beta1", "Cluster", name, json!({"spec": {}}))
}

fn after(minutes: i64) -> Timestamp {
    Timestamp::UNIX_EPOCH + SignedDuration::from_mins(minutes)
}

fn report_ready(world: &mut World, cluster: &str) {
    let status = json!({"observedGeneration": 0, "replicas": 1, "updatedReplicas": 1, "readyReplicas": 1});
    world.target.objects.get_mut(&id(&group(cluster, ""))).unwrap()["status"] = status;
}

/// Two of three clusters have begun to roll.
fn rolling(seed: u64) -> World {
    let mut world = World::new(seed);
    world.apply(&NAMES.map(|name| [cluster(name), group(name, "v1.31.4")]).concat());
    let waves =
        Waves { max_rolling: 2, waiting: NAMES.map(|name| id(&cluster(name))).into(), ..Waves::default() };
    world.record(NewEvent::new(EventKind::WavesPlanned { set: "s".into(), waves }));
    assert_eq!(world.apply(&NAMES.map(|name| group(name, "v1.32.1"))), [""; 0]);
    assert_eq!(world.take_turns(after(0)), ["update MachineDeployment a", "update MachineDeployment b"]);
    world
}

#[test]
fn a_slow_cluster_is_overtaken_also_after_a_crash() {
    for seed in 0..8 {
        let mut world = rolling(seed);
        world.crash();
        report_ready(&mut world, "b");
        assert_eq!(world.take_turns(after(29)), ["update MachineDeployment c"]);
    }
}

#[test]
fn a_stalled_cluster_stops_the_rest_until_it_moves() {
    let mut world = rolling(0);
    report_ready(&mut world, "b");
    assert_eq!(world.take_turns(after(30)), [""; 0]);
    let stalled = Trouble::Stalled(id(&group("a", "")));
    assert_eq!(world.state().waves["s"].stopped_by(), Some((&id(&cluster("a")), &stalled)));

    report_ready(&mut world, "a");
    assert_eq!(world.take_turns(after(31)), ["update MachineDeployment c"]);
    report_ready(&mut world, "c");
    world.take_turns(after(32));
    assert!(world.state().waves.is_empty());
}
