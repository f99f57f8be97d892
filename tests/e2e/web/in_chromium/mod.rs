//! Each screen in a real browser, against a real daemon and API server. scripts/test chooses these by the module's name.

mod history;
mod now;
mod object;
mod plan;
mod sources;
mod team;
mod why;

use std::ops::Deref;
use std::sync::OnceLock;

use crate::support::browser::Browser;
use crate::support::manifests::*;
use crate::support::{Cluster, Daemon, Project, Sandbox, WebView, eventually};

const MARKUP: &str = "</script><!--<img src=x onerror=alert(1)>{nonce}";

fn cluster() -> &'static Cluster {
    static SHARED: OnceLock<Cluster> = OnceLock::new();
    SHARED.get_or_init(Cluster::with_full_audit_log)
}

/// A namespace, with a daemon that observes it and names people, and a browser that is signed in.
struct Desk {
    browser: Browser,
    view: WebView,
    daemon: Option<Daemon>,
    sandbox: Sandbox,
    oncall: Project,
}

impl Deref for Desk {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

impl Desk {
    fn new(namespace: &'static str) -> Self {
        let sandbox = Sandbox::on(cluster(), namespace);
        let log = cluster().audit_log();
        let daemon = sandbox.daemon_with(&format!(
            "--observe deploy,rs,pods,cm -n {namespace} --audit-log {}",
            log.display()
        ));
        eventually("all is listed", || crate::socket::http(&sandbox, "GET /readyz", "").0 == 200);
        let (view, browser) = (sandbox.web_view(""), Browser::start());
        browser.open(&view.link);
        Self { browser, view, daemon: Some(daemon), oncall: Project::on(cluster(), namespace), sandbox }
    }

    /// The set `shop`.
    #[track_caller]
    fn release(&self, image: &str, message: &str) {
        let documents = [
            config_map("settings", "red"),
            secret("login", "hunter2"),
            deployment("web").replace("nginx:1", image),
        ];
        self.apply(&documents, &format!("--set shop -m {message}")).exits(0);
    }

    #[track_caller]
    fn paint(&self, colour: &str) {
        self.apply(&[config_map("paint", colour)], &format!("--set paint -m {colour}")).exits(0);
    }

    fn oncall_recolours(&self, config_map: &str, colour: &str) {
        self.oncall.tool(
            "kubectl",
            "kubeconfig",
            &format!(r#"patch cm {config_map} -p {{"data":{{"colour":"{colour}"}}}}"#),
        );
    }
}
