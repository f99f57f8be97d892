//! Two daemons on PostgreSQL: how far the standby lags, and how soon it takes over.

use std::fs;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::{Duration, Instant};

use wherefore_test_support::tls::{Answer, HttpConnection};

use crate::server::Server;
use crate::support::measure::{self, median};
use crate::support::program::Program;
use crate::support::repair::{self, PAUSE, deployments};
use crate::support::table::{row, time, verdict};
use crate::support::workload::{self, NAMESPACE};

const LEASE: Duration = Duration::from_secs(15);
const RENEWAL_INTERVAL: Duration = Duration::from_secs(3);
const TAKEOVERS: u32 = 5;
/// Pauses and resumptions in turn, so the number is even.
const CHANGES: usize = 100;

pub fn report(program: &Program, apps: usize) {
    let (server, other) = (Server::start(), measure::folder_on_disk());
    let ((_postgres, flags), mut homes) = (server.with_journal(), [server.home(), other.path()]);
    fs::copy(homes[0].join("kubeconfig"), homes[1].join("kubeconfig")).unwrap();
    let mut leader = program.daemon_with(homes[0], &flags);
    let mut standby = program.daemon_with(homes[1], &flags);
    workload::write(&homes[0].join("input"), apps, 0);
    measure::output(&mut program.command(homes[0], "apply -f input --set apps"));
    std::thread::sleep(Duration::from_secs(2));

    let (lag, commit) = lag(program, homes);
    let measured = format!("{}: {:.2} times a commit ({})", time(lag), lag / commit, time(commit));
    row(&["A standby's lag", &measured, "under 5", verdict(lag / commit < 5.0)]);

    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let managed = [runtime.block_on(deployments(&server.kubeconfig, NAMESPACE))];
    let (mut takeovers, mut listings) = (Vec::new(), Vec::new());
    for round in 0..TAKEOVERS {
        // A leader that is started again has its lease at once, and lists.
        drop(leader);
        leader = program.daemon_with(homes[0], &flags);
        let began = Instant::now();
        while get(homes[0], "/readyz").status != 200 {
            std::thread::sleep(Duration::from_millis(5));
        }
        listings.push(began.elapsed().as_secs_f64());
        // The kills are spread evenly between two renewals.
        std::thread::sleep(
            (RENEWAL_INTERVAL + RENEWAL_INTERVAL * round / TAKEOVERS).saturating_sub(began.elapsed()),
        );
        drop(leader);
        let app = round as usize % apps;
        takeovers.push(measure::timed(|| drop(runtime.block_on(repair::times(&managed, app..app + 1)))));
        homes.reverse();
        (leader, standby) = (standby, program.daemon_with(homes[1], &flags));
    }
    let (longest, listing) = (takeovers.iter().copied().fold(0.0, f64::max), median(listings));
    let measured = format!("{} at the median, and {} at most", time(median(takeovers)), time(longest));
    let target = format!("the lease ({} s) plus one listing ({})", LEASE.as_secs(), time(listing));
    row(&[
        "From `kill -9` of the leader to a repair",
        &measured,
        &target,
        verdict(longest <= LEASE.as_secs_f64() + listing),
    ]);
}

fn get(home: &Path, path: &str) -> Answer {
    HttpConnection::over(UnixStream::connect(home.join("state/wherefore.sock")).unwrap()).ask(
        &format!("GET {path}"),
        &[],
        "",
    )
}

/// The median time between the leader's and the standby's telling of an event, and the mean time of those commits.
fn lag(program: &Program, homes: [&Path; 2]) -> (f64, f64) {
    let commits = || {
        let metrics = get(homes[0], "/metrics").body;
        ["sum", "count"].map(|figure| {
            let value = metrics
                .lines()
                .find_map(|line| line.strip_prefix(&format!("wherefore_commit_seconds_{figure} ")));
            value.unwrap().parse::<f64>().unwrap()
        })
    };
    let before = commits();
    let sample = |number: usize| {
        let head = get(homes[0], "/v1/head").json()["seq"].take();
        let tells = |home| (get(home, &format!("/v1/head?after={head}")), Instant::now()).1;
        std::thread::scope(|scope| {
            let waiting = homes.map(|home| scope.spawn(move || tells(home)));
            std::thread::sleep(PAUSE);
            let change = format!(
                "{} deploy/{} -n {NAMESPACE} -m Lag",
                ["pause", "resume"][number % 2],
                workload::name(0)
            );
            measure::output(&mut program.command(homes[0], &change));
            let [leader, standby] = waiting.map(|told| told.join().unwrap());
            standby.saturating_duration_since(leader).as_secs_f64()
        })
    };
    let (lag, after) = (median((0..CHANGES).map(sample)), commits());
    (lag, (after[0] - before[0]) / (after[1] - before[1]))
}
