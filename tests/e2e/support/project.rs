//! A user's working folder, state folder and kubeconfig, with the program to run in them.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Child, Command, Output, Stdio};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::Value;
use tempfile::TempDir;
use walkdir::{DirEntry, WalkDir};

use super::cluster::User;
use super::{Cluster, eventually};

pub struct Project {
    folder: TempDir,
    /// The cluster user that the program acts as. Empty without a cluster.
    pub user: String,
    /// Set for each command, over the defaults.
    pub environment: Vec<(String, String)>,
}

impl Project {
    pub fn without_cluster() -> Self {
        Self { folder: TempDir::new().unwrap(), user: String::new(), environment: Vec::new() }
    }

    /// As an administrator of its own, whose default namespace is created here.
    pub fn on(cluster: &Cluster, namespace: &str) -> Self {
        if cluster.get(&format!("namespace/{namespace}"), "").is_none() {
            cluster.kubectl(&["create", "namespace", namespace]);
        }
        Self::as_user(cluster, &cluster.admin(), namespace)
    }

    pub fn as_user(cluster: &Cluster, user: &User, namespace: &str) -> Self {
        let mut project = Self::without_cluster();
        project.user.clone_from(&user.name);
        project.write("kubeconfig", &cluster.kubeconfig(user, "test", Some(namespace)).to_string());
        project
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// Replaces text that must be there.
    #[track_caller]
    pub fn edit(&self, name: &str, from: &str, to: &str) {
        let text = self.read(name);
        assert!(text.contains(from), "{name} has no `{from}`");
        self.write(name, &text.replace(from, to));
    }

    /// Arguments are split at spaces. The environment has nothing of the user who runs the tests.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_wherefore"));
        command
            .args(arguments.split_whitespace())
            .current_dir(self.folder.path())
            .stdin(Stdio::null())
            .env_clear();
        command.env("PATH", std::env::var_os("PATH").unwrap_or_default()).env("HOME", self.folder.path());
        command.env("WHEREFORE_STATE", self.path("state")).env("KUBECONFIG", self.path("kubeconfig"));
        command.env("AWS_ACCESS_KEY_ID", "dummy").env("AWS_SECRET_ACCESS_KEY", "dummy");
        command.env("AWS_ENDPOINT_URL", "http://127.0.0.1:9").env("AWS_EC2_METADATA_DISABLED", "true");
        command.envs(self.environment.iter().cloned());
        command
    }

    pub fn run(&self, arguments: &str) -> Run {
        self.command(arguments).output().unwrap().into()
    }

    /// The output of a command that must succeed.
    #[track_caller]
    pub fn ok(&self, arguments: &str) -> String {
        self.run(arguments).exits(0).stdout
    }

    #[track_caller]
    pub fn json(&self, arguments: &str) -> Value {
        self.run(&format!("{arguments} -o json")).exits(0).json()
    }

    pub fn events(&self) -> Vec<Value> {
        self.ok("log -o json").lines().map(|line| line.parse().unwrap()).collect()
    }

    /// Writes the documents to `app.yaml`, and applies that.
    pub fn apply(&self, documents: &[String], flags: &str) -> Run {
        self.write("app.yaml", &documents.concat());
        self.run(&format!("apply -f app.yaml {flags}"))
    }

    #[track_caller]
    pub fn status(&self, resource: &str) -> Value {
        self.json(&format!("status {resource}"))["resources"][0].take()
    }

    /// Waits until `status` gives the resource this sync word.
    #[track_caller]
    pub fn reaches(&self, resource: &str, sync: &str) {
        eventually(&format!("{resource} is {sync}"), || self.status(resource)["sync"] == sync);
    }

    #[track_caller]
    pub fn comes_to_say(&self, arguments: &str, text: &str) {
        eventually(&format!("`{arguments}` says `{text}`"), || self.run(arguments).stdout.contains(text));
    }

    /// The output of an installed tool, such as `helm`, that must succeed. `kubeconfig` names a file of the project.
    #[track_caller]
    pub fn tool(&self, name: &str, kubeconfig: &str, arguments: &str) -> String {
        let mut tool = Command::new(format!("{}/.tools/bin/{name}", env!("CARGO_MANIFEST_DIR")));
        tool.args(arguments.split(' ')).current_dir(self.folder.path()).env_clear();
        tool.env("HOME", self.folder.path()).env("KUBECONFIG", self.path(kubeconfig));
        Run::from(tool.output().unwrap()).exits(0).stdout
    }

    /// Every file below a folder, in order of name.
    pub fn files(&self, folder: &str) -> Vec<PathBuf> {
        let entries = WalkDir::new(self.path(folder)).sort_by_file_name().into_iter().map(Result::unwrap);
        entries.filter(|entry| entry.file_type().is_file()).map(DirEntry::into_path).collect()
    }

    /// Returns when it listens. Its log is in `daemon.log`.
    pub fn daemon(&self) -> Daemon {
        self.daemon_with("")
    }

    pub fn daemon_with(&self, arguments: &str) -> Daemon {
        self.start_daemon(&mut self.command(&format!("daemon {arguments}")))
    }

    /// A daemon that logs all it can.
    pub fn verbose_daemon(&self) -> Daemon {
        self.start_daemon(self.command("daemon").env("WHEREFORE_LOG", "trace"))
    }

    fn start_daemon(&self, command: &mut Command) -> Daemon {
        let log = File::options().create(true).append(true).open(self.path("daemon.log")).unwrap();
        let starts = || self.read("daemon.log").matches("listening").count();
        let before = starts();
        let daemon = Daemon::spawn(command.stderr(log));
        eventually("the daemon listens", || starts() > before);
        daemon
    }
}

/// Every test ends by replaying the history that it made.
impl Drop for Project {
    fn drop(&mut self) {
        // A test that damages its journal says so by leaving this file.
        if !std::thread::panicking() && self.path("state/journal").exists() && !self.path("damaged").exists()
        {
            self.run("replay").exits(0).says("with no difference");
        }
    }
}

pub struct Run {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Run {
    fn from(output: Output) -> Self {
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Self { code: output.status.code(), stdout, stderr }
    }
}

impl Run {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "stdout:\n{}\nstderr:\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(
            self.stdout.contains(text) || self.stderr.contains(text),
            "no `{text}` in:\n{}{}",
            self.stdout,
            self.stderr
        );
        self
    }

    #[track_caller]
    pub fn never_says(self, text: &str) -> Self {
        let output = format!("{}{}", self.stdout, self.stderr);
        assert!(!output.contains(text), "`{text}` is in:\n{output}");
        self
    }

    pub fn json(&self) -> Value {
        self.stdout.parse().unwrap()
    }
}

/// Dropping it is a kill -9.
pub struct Daemon(Child);

impl Daemon {
    pub fn spawn(command: &mut Command) -> Self {
        Self(command.spawn().unwrap())
    }

    /// Sets a limit as `prlimit` spells it. A write past `--fsize` fails as one to a full disk does.
    pub fn limit(&self, limit: &str) {
        assert!(
            Command::new("prlimit")
                .args([&format!("--pid={}", self.0.id()), limit])
                .status()
                .unwrap()
                .success()
        );
    }

    /// Sends SIGTERM, and expects a clean exit.
    pub fn stop(self) {
        kill(Pid::from_raw(self.0.id().try_into().unwrap()), Signal::SIGTERM).unwrap();
        self.ends_well();
    }

    pub fn ends_well(mut self) {
        eventually("it has ended", || self.0.try_wait().unwrap().is_some());
        assert!(self.0.wait().unwrap().success());
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
