//! The daemon between commands: how soon it repairs an outside edit, and what it costs at rest.

use std::fs::File;
use std::time::{Duration, Instant};

use futures::future::join_all;
use k8s_openapi::api::apps::v1::Deployment;
use kube::api::{Api, Patch, PatchParams};

use crate::server::Server;
use crate::support::measure::{self, median};
use crate::support::program::Program;
use crate::support::repair::{self, PAUSE, deployments};
use crate::support::workload::{self, NAMESPACE};

const SAMPLES: usize = 51;
/// For the watch events that follow an apply.
const SETTLING: Duration = Duration::from_secs(2);
const UNMANAGED: &str = "unmanaged";

pub struct DaemonFigures {
    pub repair: f64,
    pub round_trip: f64,
    pub fsync: f64,
    pub resident: f64,
    pub share_of_a_core: f64,
}

/// Each program has a server of its own, and they take turns: whichever was measured first would seem a quarter slower.
pub fn measure(programs: &[&Program], apps: usize, rest: Duration) -> Vec<DaemonFigures> {
    let servers = Vec::from_iter(programs.iter().map(|_| Server::start()));
    let daemons =
        Vec::from_iter(programs.iter().zip(&servers).map(|(program, server)| program.daemon(server.home())));
    let apply = |apps| {
        for (program, server) in programs.iter().zip(&servers) {
            workload::write(&server.home().join("input"), apps, 0);
            measure::output(&mut program.command(server.home(), "apply -f input"));
            server.assert_has(apps, 0);
        }
        std::thread::sleep(SETTLING);
    };
    apply(apps);
    servers[0].create_namespace(UNMANAGED);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let (repairs, round_trip) = runtime.block_on(async {
        let managed = join_all(servers.iter().map(|server| deployments(&server.kubeconfig, NAMESPACE))).await;
        (
            repair::times(&managed, 0..SAMPLES.min(apps)).await,
            round_trip(&deployments(&servers[0].kubeconfig, UNMANAGED).await).await,
        )
    });
    drop(runtime);
    let mut file = File::create(servers[0].home().join("synced")).unwrap();
    let fsync = median((0..SAMPLES).map(|_| measure::write_and_sync(&mut file, &[1; 4096])));

    apply(2 * apps);
    let written = || Vec::from_iter(servers.iter().map(Server::write_requests));
    let cpu = || Vec::from_iter(daemons.iter().map(|daemon| measure::cpu(daemon.id())));
    let (written_before, cpu_before) = (written(), cpu());
    std::thread::sleep(rest);
    let cpu_after = cpu();
    assert_eq!(written(), written_before, "a daemon wrote while at rest");
    let figures = |at: usize| DaemonFigures {
        repair: repairs[at],
        round_trip,
        fsync,
        resident: measure::resident(daemons[at].id()).unwrap(),
        share_of_a_core: (cpu_after[at] - cpu_before[at]) / rest.as_secs_f64(),
    };
    (0..programs.len()).map(figures).collect()
}

/// Of an apply that changes a Deployment's image, on an open connection.
async fn round_trip(deployments: &Api<Deployment>) -> f64 {
    let mut samples = Vec::new();
    for version in 0..SAMPLES {
        tokio::time::sleep(PAUSE).await;
        let mut object = workload::parse(&workload::deployment(0, version));
        object["metadata"]["namespace"] = UNMANAGED.into();
        let started = Instant::now();
        deployments
            .patch(&workload::name(0), &PatchParams::apply("bare"), &Patch::Apply(object))
            .await
            .unwrap();
        samples.push(started.elapsed().as_secs_f64());
    }
    median(samples)
}
