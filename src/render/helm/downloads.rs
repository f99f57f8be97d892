//! Downloads a chart's dependencies, before the render and from allowed hosts.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use percent_encoding::percent_decode_str;
use serde_json::json;
use url::Url;
use wherefore_model::provider::lock;
use wherefore_model::{Context, Error, Result};

use crate::tree::Content;
use crate::{program, scratch};

const LONGEST_DOWNLOAD: Duration = Duration::from_secs(120);
const PASSED_ON: [&str; 8] = [
    "HTTPS_PROXY",
    "https_proxy",
    "HTTP_PROXY",
    "http_proxy",
    "NO_PROXY",
    "no_proxy",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
];

#[derive(Clone, Default)]
pub struct ChartAccess {
    /// Each is `host` or `host:port`.
    pub hosts: Vec<String>,
    /// In the format of git-credential-store.
    pub credentials: Option<PathBuf>,
    pub ca_file: Option<PathBuf>,
}

pub struct Downloads {
    access: ChartAccess,
    archives: Mutex<HashMap<String, Result<Content>>>,
}

impl Downloads {
    pub fn new(access: ChartAccess) -> Self {
        Self { access, archives: Mutex::default() }
    }

    /// With the name under which its digest is recorded.
    pub fn get(&self, repository: &str, name: &str, version: &str) -> Result<(String, Content)> {
        let url = self.allowed(repository)?;
        let key = format!("{}/{name}:{version}", url.as_str().trim_end_matches('/'));
        let archive =
            lock(&self.archives).entry(key.clone()).or_insert_with(|| self.pull(&url, name, version)).clone();
        archive.map(|archive| (key, archive))
    }

    fn allowed(&self, repository: &str) -> Result<Url> {
        let vendor = "or put the chart in charts/, as `helm dependency build` does";
        let is_loopback = |url: &Url| matches!(url.host_str(), Some("127.0.0.1" | "localhost" | "[::1]"));
        let url = Url::parse(repository)
            .ok()
            .filter(|url| url.has_host() && url.query().is_none() && url.fragment().is_none());
        let url = url.filter(|url| {
            matches!(url.scheme(), "https" | "oci") || (url.scheme() == "http" && is_loopback(url))
        });
        let url = url.ok_or_else(|| {
            Error::input("it is not in charts/, and its repository is no URL with https, oci or file")
                .hint(format!("write the URL, {vendor}"))
        })?;
        if !url.username().is_empty() || url.password().is_some() {
            return Err(Error::input("its repository has credentials in the URL")
                .hint("put them in a file, and pass --credentials"));
        }
        let host = authority(&url);
        if !self.access.hosts.iter().any(|allowed| allowed.eq_ignore_ascii_case(&host)) {
            return Err(Error::input(format!("it is at {host}, from where no chart may be downloaded"))
                .hint(format!("pass --chart-host {host}, {vendor}")));
        }
        Ok(url)
    }

    /// The user and the password.
    fn credentials_for(&self, url: &Url) -> Result<Option<[String; 2]>> {
        let Some(path) = &self.access.credentials else { return Ok(None) };
        let lines = std::fs::read_to_string(path).cannot(format_args!("read {}", path.display()))?;
        let own = lines
            .lines()
            .filter_map(|line| Url::parse(line).ok())
            .find(|line| authority(line) == authority(url));
        let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        Ok(own.as_ref().map(|line| [line.username(), line.password().unwrap_or_default()].map(decoded)))
    }

    /// Helm gets the password in a file, since others can read a command line.
    fn pull(&self, url: &Url, name: &str, version: &str) -> Result<Content> {
        let credentials = self.credentials_for(url)?;
        let folder = scratch::create(credentials.is_some())?;
        let (home, task) = (folder.path(), "prepare the download");
        let [user, password] = credentials.clone().unwrap_or_default();
        let auths =
            credentials.map(|both| json!({authority(url): {"auth": BASE64_STANDARD.encode(both.join(":"))}}));
        let entry = json!({"name": "source", "url": url.as_str(), "username": user, "password": password, "caFile": self.access.ca_file});
        std::fs::write(home.join("registry.json"), json!({"auths": auths.unwrap_or(json!({}))}).to_string())
            .cannot(task)?;
        std::fs::write(home.join("repositories.yaml"), json!({"repositories": [entry]}).to_string())
            .cannot(task)?;
        std::fs::create_dir(home.join("out")).cannot(task)?;
        let chart = match url.scheme() {
            "oci" => format!("{}/{name}", url.as_str().trim_end_matches('/')),
            _ => helm(home, |command| _ = command.args(["repo", "update"]))
                .map(|()| format!("source/{name}"))?,
        };
        helm(home, |command| {
            command.args(["pull", "--destination=out", &format!("--version={version}")]);
            command
                .args(self.access.ca_file.iter().flat_map(|file| [Path::new("--ca-file"), file]))
                .args(["--", &chart]);
        })?;
        let archive = std::fs::read_dir(home.join("out")).cannot(task)?.flatten().next();
        let archive = archive.ok_or_else(|| Error::failed("helm downloaded nothing"))?;
        std::fs::read(archive.path()).map(Into::into).cannot("read the download")
    }
}

fn authority(url: &Url) -> String {
    let host = url.host_str().unwrap_or_default().to_lowercase();
    url.port().map_or(host.clone(), |port| format!("{host}:{port}"))
}

/// With none of the user's plugins, repositories or logins.
fn helm(home: &Path, prepare: impl FnOnce(&mut Command)) -> Result<()> {
    let mut command = Command::new(program::find("helm")?);
    command.env_clear().current_dir(home).env("HOME", home).env("TMPDIR", home);
    command.envs(PASSED_ON.iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
    command
        .env("HELM_REGISTRY_CONFIG", home.join("registry.json"))
        .env("HELM_REPOSITORY_CONFIG", home.join("repositories.yaml"));
    prepare(&mut command);
    let finished = program::run("helm", &mut command, LONGEST_DOWNLOAD)?;
    if finished.succeeded() {
        return Ok(());
    }
    // `repo update` gives its reason only there.
    let said = finished.text();
    let reason = said
        .lines()
        .find_map(|line| line.strip_prefix('\t'))
        .map_or_else(|| finished.complaint(), Into::into);
    Err(Error::failed(format!("it cannot be downloaded: {reason}")))
}
