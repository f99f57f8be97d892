//! The contestants, and one round of the races for one of them.

use std::fs;
use std::path::Path;
use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};
use clap::ValueEnum;

use crate::server::{self, Server};
use crate::support::measure::{self, isolated};
use crate::support::program::{Daemon, wherefore};
use crate::support::workload::{self, NAMESPACE};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub enum Contestant {
    Wherefore,
    Kubectl,
    Helm,
    /// Only the requests that are needed, by curl
    Bare,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Race {
    Create,
    Unchanged,
    NewImage,
}

/// Seconds, and a count.
pub struct Lap {
    pub wall: f64,
    pub client_cpu: f64,
    pub daemon_cpu: f64,
    pub server_cpu: f64,
    pub write_requests: f64,
}

impl Race {
    pub const ALL: [Self; 3] = [Self::Create, Self::Unchanged, Self::NewImage];

    pub fn label(self) -> &'static str {
        match self {
            Self::Create => "Create",
            Self::Unchanged => "Nothing changed",
            Self::NewImage => "A new image in each Deployment",
        }
    }

    fn version(self) -> usize {
        usize::from(self == Self::NewImage)
    }
}

impl Contestant {
    pub fn label(self) -> &'static str {
        match self {
            Self::Wherefore => "wherefore",
            Self::Kubectl => "kubectl",
            Self::Helm => "Helm",
            Self::Bare => "bare requests",
        }
    }

    pub fn round(self, apps: usize) -> Vec<(Race, Lap)> {
        let server = Server::start();
        let daemon = (self == Self::Wherefore).then(|| Daemon::start(server.home()));
        let daemon_cpu = || daemon.as_ref().map_or(0.0, |daemon| measure::cpu(daemon.id()));
        let lap = |race: Race| {
            let mut command = self.prepare(&server, race, apps)?;
            let written = server.write_requests();
            let before = [measure::cpu_of_commands(), daemon_cpu(), server.cpu()];
            let wall = measure::timed(|| drop(measure::output(&mut command)));
            let lap = Lap {
                wall,
                client_cpu: measure::cpu_of_commands() - before[0],
                daemon_cpu: daemon_cpu() - before[1],
                server_cpu: server.cpu() - before[2],
                write_requests: server.write_requests() - written,
            };
            server.assert_has(apps, race.version());
            Some((race, lap))
        };
        Race::ALL.into_iter().filter_map(lap).collect()
    }

    /// Writes the input. `None` if there is nothing to run.
    fn prepare(self, server: &Server, race: Race, apps: usize) -> Option<Command> {
        let home = server.home();
        workload::write(&home.join("chart/templates"), apps, race.version());
        let tool = |name: &str, arguments: &str| {
            let mut command =
                isolated(Path::new(env!("CARGO_MANIFEST_DIR")).join(".tools/bin").join(name), home);
            command.args(arguments.split(' '));
            command
        };
        Some(match self {
            Self::Wherefore => wherefore(home, "apply -f chart/templates"),
            Self::Kubectl => tool("kubectl", "apply --server-side -f chart/templates"),
            Self::Helm => {
                fs::write(home.join("chart/Chart.yaml"), "apiVersion: v2\nname: apps\nversion: 1.0.0\n")
                    .unwrap();
                tool("helm", &format!("upgrade --install apps ./chart --namespace {NAMESPACE}"))
            }
            Self::Bare => curl(
                server,
                match race {
                    Race::Create => {
                        (0..apps).flat_map(|app| workload::documents(app, race.version())).collect()
                    }
                    Race::Unchanged => return None,
                    Race::NewImage => {
                        (0..apps).map(|app| workload::deployment(app, race.version())).collect()
                    }
                },
            ),
        })
    }
}

/// The server is spared what we spare it: a second parse, and the indenting that it does for curl.
fn curl(server: &Server, documents: Vec<String>) -> Command {
    let setting = |pointer: &str| server.kubeconfig.pointer(pointer).unwrap().as_str().unwrap();
    let authority =
        BASE64_STANDARD.decode(setting("/clusters/0/cluster/certificate-authority-data")).unwrap();
    fs::write(server.home().join("ca.crt"), authority).unwrap();
    let (address, token) = (setting("/clusters/0/cluster/server"), setting("/users/0/user/token"));
    let transfer = |document: &String| {
        let object = workload::parse(document);
        let collection = server::collection(object["kind"].as_str().unwrap(), NAMESPACE);
        let (name, body) = (object["metadata"]["name"].as_str().unwrap(), object.to_string());
        format!(
            r#"url = "{address}{collection}/{name}?fieldManager=bare&force=true&fieldValidation=Ignore"
request = PATCH
user-agent = bare
header = "Authorization: Bearer {token}"
header = "Content-Type: application/apply-patch+yaml"
data-binary = {body:?}
cacert = ca.crt
output = /dev/null
fail
"#
        )
    };
    fs::write(server.home().join("requests"), Vec::from_iter(documents.iter().map(transfer)).join("next\n"))
        .unwrap();
    let mut command = isolated("curl", server.home());
    command
        .args("--parallel --parallel-max 32 --fail-early --no-progress-meter --config requests".split(' '));
    command
}
