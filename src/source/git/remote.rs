//! The repository that a source follows.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use wherefore_model::sources::{Reference, SourceSettings};
use wherefore_model::{Error, Result};
use wherefore_query::without_credentials;
use wherefore_render::program::{self, Finished};
use wherefore_render::versions::{self, Range};

use super::git;
use crate::settings::{Transport, check_ref_name, is_commit_id, transport_of};

const LONGEST_LISTING: Duration = Duration::from_secs(60);
const LONGEST_FETCH: Duration = Duration::from_secs(900);
const NO_MATCH: i32 = 2;

#[derive(Clone)]
pub struct Remote(pub SourceSettings);

#[derive(Clone, Debug, PartialEq)]
pub struct RemoteRef {
    /// In full. A commit has none.
    pub name: Option<String>,
    /// A commit, or an annotated tag.
    pub object: String,
}

impl RemoteRef {
    pub fn tag(&self) -> Option<&str> {
        self.name.as_ref()?.strip_prefix("refs/tags/")
    }
}

impl Remote {
    pub fn url(&self) -> &str {
        &self.0.git
    }

    /// Sources with the same key share a clone. One without credentials must not read what others fetched with theirs.
    pub fn key(&self) -> String {
        format!("{}{}", self.url(), if self.0.anonymous { "\nanonymous" } else { "" })
    }

    /// Asks once, and for a commit not at all.
    pub fn followed(&self) -> Result<RemoteRef> {
        let exactly = |name: String| {
            self.list(&[&name]).map(|all| all.into_iter().find(|found| found.name.as_ref() == Some(&name)))
        };
        let found = match &self.0.reference {
            Reference::Commit(id) => Some(RemoteRef { name: None, object: id.clone() }),
            Reference::Head => exactly("HEAD".into())?,
            Reference::Branch(name) => exactly(format!("refs/heads/{name}"))?,
            Reference::Tag(name) => exactly(format!("refs/tags/{name}"))?,
            Reference::Semver(range) => {
                let (range, version) =
                    (Range::parse(range)?, |found: &RemoteRef| versions::version(found.tag()?));
                let tags = self.list(&["refs/tags/*"])?.into_iter();
                tags.filter(|found| version(found).is_some_and(|version| range.has(&version)))
                    .max_by_key(version)
            }
        };
        found.ok_or_else(|| {
            Error::failed(format!("{} is not in {}", self.0.reference, self.url()))
                .hint("push it, or name another with `wherefore source add`")
        })
    }

    /// A branch, a tag, a full ref such as `refs/pull/7/head`, or a commit.
    pub fn named(&self, name: &str) -> Result<RemoteRef> {
        check_ref_name(name)?;
        let spellings = ["", "refs/", "refs/heads/", "refs/tags/"].map(|prefix| format!("{prefix}{name}"));
        let mut found = self.list(&spellings.each_ref().map(String::as_str))?;
        found.retain(|found| found.name.as_ref().is_some_and(|name| spellings.contains(name)));
        match &found[..] {
            // Anybody could name a branch after a commit.
            _ if name.len() >= 40 && is_commit_id(name) => Ok(RemoteRef { name: None, object: name.into() }),
            [] if is_commit_id(name) => Ok(RemoteRef { name: None, object: name.into() }),
            [only] => Ok(only.clone()),
            [] => Err(Error::input(format!("{} has no ref {name}", self.url())).hint("push it first")),
            several => Err(several
                .iter()
                .flat_map(|it| it.name.clone())
                .fold(Error::input(format!("{name} is ambiguous; write one of these")), Error::hint)),
        }
    }

    /// A pattern also matches the end of a longer name.
    fn list(&self, patterns: &[&str]) -> Result<Vec<RemoteRef>> {
        let mut command = self.command()?;
        command.args(["ls-remote", "--exit-code", "--", self.url()]).args(patterns);
        let finished =
            program::run("git", &mut command, LONGEST_LISTING).map_err(|error| error.at(self.url()))?;
        if !finished.succeeded() && finished.code != Some(NO_MATCH) {
            return Err(self.failure(&finished));
        }
        let text = finished.text();
        let refs = text.lines().filter_map(|line| line.split_once('\t')).filter(|(id, _)| is_commit_id(id));
        Ok(refs.map(|(id, name)| RemoteRef { name: Some(name.into()), object: id.into() }).collect())
    }

    pub fn fetch(&self, into: &Path, refspecs: &[String]) -> Result<()> {
        let mut command = self.command()?;
        command.arg("--git-dir").arg(into).args([
            "-c",
            "fetch.unpackLimit=1",
            "fetch",
            "--quiet",
            "--no-tags",
        ]);
        command.args([
            "--no-recurse-submodules",
            "--no-write-fetch-head",
            "--update-shallow",
            "--prune",
            "--",
            self.url(),
        ]);
        let finished = program::run("git", command.args(refspecs), LONGEST_FETCH)
            .map_err(|error| error.at(self.url()))?;
        if finished.succeeded() { Ok(()) } else { Err(self.failure(&finished)) }
    }

    /// Nothing can prompt, and no redirect or rewriting leads to another protocol.
    fn command(&self) -> Result<Command> {
        let (mut command, transport) = (git()?, transport_of(self.url())?);
        command.env("GIT_ALLOW_PROTOCOL", if transport == Transport::Local { "file" } else { "https:ssh" });
        command.envs([
            ("GIT_TERMINAL_PROMPT", "0"),
            ("GIT_ASKPASS", ""),
            ("SSH_ASKPASS_REQUIRE", "never"),
            ("GCM_INTERACTIVE", "never"),
        ]);
        if self.0.anonymous {
            // Helpers, headers and `insteadOf` are in git's settings, and .netrc is in the home folder.
            command.envs([
                ("GIT_CONFIG_GLOBAL", "/dev/null"),
                ("GIT_CONFIG_NOSYSTEM", "1"),
                ("GIT_CONFIG_COUNT", "0"),
            ]);
            command.envs([("HOME", "/nonexistent"), ("GIT_ALLOW_PROTOCOL", "https")]);
            ["GIT_CONFIG_PARAMETERS", "GIT_SSL_CERT", "NETRC"]
                .iter()
                .for_each(|name| _ = command.env_remove(name));
        }
        command.args(["-c", "http.lowSpeedLimit=1", "-c", "http.lowSpeedTime=60"]);
        command.envs(self.0.ca_file.iter().map(|file| ("GIT_SSL_CAINFO", file)));
        if let Some(file) = &self.0.credentials {
            // Git would have the helper erase a password that is refused.
            let helper = r#"credential.helper=!read_only() { test "$1" != get || git credential-store --file="$WHEREFORE_CREDENTIALS" get; }; read_only"#;
            command.args(["-c", "credential.helper=", "-c", helper]).env("WHEREFORE_CREDENTIALS", file);
        }
        if transport != Transport::Local {
            self.set_ssh_command(&mut command, transport)?;
        }
        Ok(command)
    }

    /// The paths go through the environment, so that the shell takes them for text.
    fn set_ssh_command(&self, command: &mut Command, transport: Transport) -> Result<()> {
        let configured = || {
            let mut query = git().ok().filter(|_| transport == Transport::Ssh)?;
            let answer = program::run("git", query.args(["config", "core.sshCommand"]), LONGEST_LISTING);
            Some(answer.ok()?.text()).filter(|text| !text.is_empty())
        };
        let mut ssh = std::env::var("GIT_SSH_COMMAND").ok().or_else(configured).unwrap_or("ssh".into());
        ssh += " -o BatchMode=yes -o StrictHostKeyChecking=yes -o UpdateHostKeys=no -o ConnectTimeout=30 -o ServerAliveInterval=20";
        let quoted = |path: &Path| {
            format!(
                "\"{}\"",
                path.to_string_lossy().replace('\\', "\\\\").replace('"', "\\\"").replace('%', "%%")
            )
        };
        if let Some(key) = &self.0.ssh_key {
            ssh += r#" -o IdentitiesOnly=yes -o "IdentityFile=$WHEREFORE_SSH_KEY""#;
            command.env("WHEREFORE_SSH_KEY", quoted(key));
        }
        if let Some(hosts) = &self.0.known_hosts {
            ssh += r#" -o GlobalKnownHostsFile=/dev/null -o "UserKnownHostsFile=$WHEREFORE_KNOWN_HOSTS""#;
            command.env("WHEREFORE_KNOWN_HOSTS", quoted(hosts));
        }
        command.env("GIT_SSH_COMMAND", ssh);
        Ok(())
    }

    fn failure(&self, finished: &Finished) -> Error {
        let complaint = without_credentials(finished.complaint());
        let complaint =
            complaint.split(" fatal: Could not read from remote repository").next().unwrap_or_default();
        let remedies = [
            (
                "Host key verification failed",
                "check the host's key, and pass a file that has it with --known-hosts",
            ),
            ("Permission denied (", "pass --ssh-key FILE, with a key that needs no passphrase"),
            (
                "could not read Username",
                "put https://USER:PASSWORD@HOST in a file, and pass --credentials FILE",
            ),
            ("Authentication failed", "check the password in the file of --credentials"),
            ("certificate", "if the server has a private authority, pass --ca-file FILE"),
        ];
        let error = Error::failed(format!(
            "cannot fetch {}: {}",
            self.url(),
            complaint.trim_start_matches("fatal: ")
        ));
        remedies
            .iter()
            .filter(|(sign, _)| complaint.contains(sign))
            .fold(error, |error, (_, hint)| error.hint(*hint))
    }
}
