//! From sending an edit to the API server until `log --follow` prints it, and until the History screen shows it.

use std::io::{BufRead, BufReader};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::{Api, Patch, PatchParams};
use kube::config::{Config, KubeConfigOptions};
use serde_json::json;
use wherefore_test_support::browser::Browser;
use wherefore_test_support::manifests::config_map;
use wherefore_test_support::{Cluster, Daemon, Project};

use super::once_painted;
use crate::support::measure::median;
use crate::support::table::{self, time};

const NAMESPACE: &str = "edited";
const SAMPLES: usize = 31;
/// Between samples, so that each finds everything idle.
const PAUSE: Duration = Duration::from_millis(900);

fn now() -> f64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs_f64()
}

pub fn report() {
    let cluster = Cluster::start();
    let project = Project::on(&cluster, NAMESPACE);
    let _daemon = project.daemon();
    project
        .apply(&Vec::from_iter((0..500).map(|number| config_map(&format!("c{number}"), "red"))), "")
        .exits(0);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let config_maps: Api<ConfigMap> = runtime.block_on(async {
        let kubeconfig = serde_json::from_str(&project.read("kubeconfig")).unwrap();
        let mut config =
            Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await.unwrap();
        config.proxy_url = None;
        Api::namespaced(kube::Client::try_from(config).unwrap(), NAMESPACE)
    });
    let colour = |number: usize| format!("colour-{number:03}");
    // Each is to another object, since repeated repairs of one are slowed. Returns when it was sent.
    let edit = |number: usize| {
        std::thread::sleep(PAUSE);
        let (sent, patch) = (now(), Patch::Merge(json!({"data": {"colour": colour(number)}})));
        runtime.block_on(config_maps.patch(&format!("c{number}"), &PatchParams::default(), &patch)).unwrap();
        sent
    };

    let (reader, writer) = std::io::pipe().unwrap();
    let follower = Daemon::spawn(project.command("log --follow").stdout(writer));
    let mut lines = BufReader::new(reader).lines().map(Result::unwrap);
    lines.find(|line| line.contains("c499"));
    let (sender, arrivals) = std::sync::mpsc::channel();
    std::thread::spawn(move || lines.try_for_each(|line| sender.send((now(), line))));
    let to_log = median((0..SAMPLES).map(|number| {
        let sent = edit(number);
        arrivals.iter().find(|(_, line)| line.contains(&colour(number))).unwrap().0 - sent
    }));
    drop(follower);

    let (view, browser) = (project.web_view(""), Browser::start());
    browser.open(&format!("{}#/history", view.link));
    browser.shows(".row", "");
    let to_screen = median((SAMPLES..2 * SAMPLES).map(|number| {
        let painted = once_painted(&format!(
            "document.querySelector('.row').textContent.includes('{}')",
            colour(number)
        ));
        browser.evaluate(&format!("window.shown = {painted}.then(() => Date.now() / 1000); 0"));
        let sent = edit(number);
        browser.evaluate("window.shown").as_f64().unwrap() - sent
    }));
    table::heading(&["", "To `log --follow`", "To the screen", "Ratio", "Target", ""]);
    table::ratio_row("From an outside edit", [to_log, to_screen], time, 5.0);
}
