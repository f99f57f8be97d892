//! Runs `identity-provider.mjs`, and signs a browser in through it.

use serde_json::json;

use crate::browser::Browser;
use crate::command::{installed, tool};
use crate::process::{Process, SERVER_POLL, ServerFolder, free_port, read_log};
use crate::team::TeamServer;
use crate::tls::{CERTIFICATE, make_certificate};

pub struct IdentityProvider {
    _process: Process,
    folder: ServerFolder,
    port: u16,
    client_url: String,
}

impl IdentityProvider {
    pub fn start(client: &TeamServer, seconds_per_token: u32) -> Self {
        let (folder, port) = (ServerFolder::new("identity-provider"), free_port());
        make_certificate(folder.path());
        std::fs::write(folder.path().join("secret"), "client-secret\n").unwrap();
        let (mut node, log) = (tool("node", folder.path()), folder.path().join("log"));
        node.arg(crate::in_repository("tests/support/identity-provider.mjs"));
        node.arg(installed("node/node_modules/oidc-provider/lib/index.js"));
        node.args([
            port.to_string(),
            format!("{}/auth/callback", client.url()),
            seconds_per_token.to_string(),
        ]);
        let mut process = Process::spawn_logged(&mut node, &log);
        process.wait_until(SERVER_POLL, || read_log(&log).contains("listening")).unwrap();
        Self { _process: process, folder, port, client_url: client.url() }
    }

    /// For `daemon`.
    pub fn flags(&self) -> String {
        let folder = self.folder.path().display();
        format!(
            "--public-url {} --oidc-issuer-url https://127.0.0.1:{} --oidc-ca-file {folder}/{CERTIFICATE} \
            --oidc-client-id wherefore --oidc-client-secret-file {folder}/secret \
            --oidc-username-claim email --oidc-groups-claim groups",
            self.client_url, self.port
        )
    }

    pub fn refreshes(&self) -> usize {
        read_log(&self.folder.path().join("log")).matches("granted refresh_token").count()
    }

    /// A new browser that has asked for this view, and has given the provider these names.
    pub fn sign_in(&self, view: &str, email: &str, groups: &str) -> Browser {
        let browser = Browser::start();
        browser.call("Security.setIgnoreCertificateErrors", json!({"ignore": true}));
        browser.open(&format!("{}/#{view}", self.client_url));
        browser.wait_until("document.querySelector('input[name=email]')");
        let (email, groups) = (json!(email), json!(groups));
        browser.evaluate(&format!(
            "{{ const [form] = document.forms; form.email.value = {email}; form.groups.value = {groups}; form.submit(); }}"
        ));
        browser.wait_until(&format!(
            "location.origin === '{}' && document.readyState === 'complete'",
            self.client_url
        ));
        browser
    }
}
