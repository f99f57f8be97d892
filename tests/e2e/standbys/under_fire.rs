//! Leaders are killed, frozen and cut off under a stream of applies, and then the database fails over.
//! `scripts/check-takeovers` runs this for longer.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use super::catches_up;
use crate::support::command::tool;
use crate::support::manifests::*;
use crate::support::postgres::Postgres;
use crate::support::tcp_proxy::{Carrying, TcpProxy};
use crate::support::{Cluster, Daemon, Project, eventually};

const NAMESPACE: &str = "under-fire";

/// Ends the stream, also when a check fails.
struct EndOnDrop<'a>(&'a AtomicBool);

impl Drop for EndOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

#[test]
fn no_acknowledged_event_is_lost_or_doubled_no_stale_write_lands_and_all_mirrors_agree() {
    let rounds: usize = std::env::var("WHEREFORE_TAKEOVERS").map_or(3, |number| number.parse().unwrap());
    let (primary, cluster) = (Postgres::start(), Cluster::shared_with_fence());
    let (database, first) = (primary.database(), Project::on(cluster, NAMESPACE));
    let replica = primary.replica(true);
    let machines =
        [first.twin(), first.twin(), first].map(|project| (project, TcpProxy::before(primary.port)));
    let start = |at: usize| {
        let (project, proxy) = &machines[at];
        let both = format!("127.0.0.1:{},127.0.0.1:{}/", proxy.port, replica.port);
        let flags = project.journal_flags(&database).replace(&format!("127.0.0.1:{}/", primary.port), &both);
        Some(project.daemon_with(&format!("{flags} --lease 2s")))
    };
    let mut daemons = [0, 1, 2].map(start);
    let seen = machines[0].0.path("seen");
    let mut watch = tool("kubectl", &machines[0].0.path(""));
    watch.args(["get", "configmaps", "--watch", "-o", "jsonpath={.data.colour}{'\\n'}"]);
    let _watch = Daemon::spawn(watch.stdout(std::fs::File::create(&seen).unwrap()));

    let (acknowledged, is_over, last_taken_by) =
        (Mutex::new(Vec::new()), AtomicBool::new(false), AtomicUsize::new(0));
    let stream = || {
        let mut at = 0;
        for colour in
            (0..).map(|number| format!("c{number}")).take_while(|_| !is_over.load(Ordering::Relaxed))
        {
            let documents = [config_map("a", &colour), secret("login", &format!("password-of-{colour}"))];
            if machines[at].0.apply(&documents, &format!("--set s --timeout 3s -m {colour}")).code == Some(0)
            {
                last_taken_by.store(at, Ordering::Relaxed);
                acknowledged.lock().unwrap().push(colour);
            } else {
                at = (at + 1) % machines.len();
            }
        }
    };
    let goes_on = |without: Option<usize>| {
        let count = acknowledged.lock().unwrap().len();
        eventually("changes are taken again", || {
            acknowledged.lock().unwrap().len() > count + 1
                && Some(last_taken_by.load(Ordering::Relaxed)) != without
        });
    };
    std::thread::scope(|scope| {
        let (_end, mut random) = (EndOnDrop(&is_over), fastrand::Rng::with_seed(7));
        scope.spawn(stream);
        for round in 0..rounds {
            goes_on(None);
            std::thread::sleep(std::time::Duration::from_millis(random.u64(..300)));
            let leader = last_taken_by.load(Ordering::Relaxed);
            match round % 3 {
                0 => daemons[leader] = None,
                1 => daemons[leader].iter().for_each(Daemon::freeze),
                _ => machines[leader]
                    .1
                    .carry(random.choice([Carrying::Nothing, Carrying::OnlyRequests]).unwrap()),
            }
            goes_on(Some(leader));
            machines[leader].1.carry(Carrying::Both);
            match &daemons[leader] {
                Some(daemon) => daemon.thaw(),
                None => daemons[leader] = start(leader),
            }
        }
        goes_on(None);
        primary.stop_server();
        replica.promote();
        goes_on(None);
    });

    let leader = &machines[last_taken_by.into_inner()].0;
    leader.reaches("cm/a", "in-sync");
    machines.iter().for_each(|(mirror, _)| catches_up(mirror, leader));
    let events = leader.events();
    let recorded = Vec::from_iter(
        events.iter().filter(|it| it["type"] == "change").filter_map(|it| it["message"].as_str()),
    );
    let places = std::collections::HashMap::<_, _>::from_iter(recorded.iter().copied().zip(0..));
    assert_eq!(places.len(), recorded.len(), "a change is recorded twice");
    let acknowledged = acknowledged.into_inner().unwrap();
    assert!(acknowledged.iter().all(|colour| places.contains_key(colour.as_str())), "a change is lost");
    let landed = || std::fs::read_to_string(&seen).unwrap();
    eventually("the cluster has the last", || landed().lines().last() == recorded.last().copied());
    assert!(landed().lines().map(|colour| places[colour]).is_sorted(), "a stale write has landed");
    let term = replica.database_named(&database.name).sql("SELECT term FROM journal");
    println!(
        "{rounds} takeovers hold: {} changes acknowledged, {} recorded, {} events, term {term}",
        acknowledged.len(),
        recorded.len(),
        events.len()
    );
}
