//! The installed tools, and servers that do not outlive the tests.

use std::fs::{self, File};
use std::net::TcpListener;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

const START_TIMEOUT: Duration = Duration::from_secs(120);

/// A port below the range used for outgoing connections, so that it stays free while its server is stopped.
pub fn free_port() -> u16 {
    std::iter::repeat_with(|| fastrand::u16(10_000..32_000))
        .take(1000)
        .find(|&port| TcpListener::bind(("127.0.0.1", port)).is_ok())
        .expect("no loopback port is free")
}

/// An installed tool that sees nothing of the user's environment.
pub fn tool(name: &str, folder: &Path) -> Command {
    let program = Path::new(env!("CARGO_MANIFEST_DIR")).join(".tools/bin").join(name);
    assert!(program.exists(), "{} is missing: run scripts/install-tools", program.display());
    let mut command = Command::new(program);
    command.env_clear().env("HOME", folder).env("KUBECONFIG", folder.join("kubeconfig")).stdin(Stdio::null());
    command
}

pub fn output_of(command: &mut Command) -> Result<String, String> {
    let output = command.output().unwrap();
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    if output.status.success() { Ok(text(&output.stdout)) } else { Err(text(&output.stderr)) }
}

/// A process that is killed on drop, or when the test process ends.
pub struct Server {
    process: Child,
    watchdog: Option<Watchdog>,
    pub log: PathBuf,
}

impl Server {
    pub fn spawn(name: &str, folder: &Path, flags: &[&str]) -> Self {
        let log = folder.join(format!("{name}-{}.log", fastrand::u32(..)));
        let output = File::create(&log).unwrap();
        let mut command = tool(name, folder);
        command.current_dir(folder).args(flags).stdout(output.try_clone().unwrap()).stderr(output);
        let process = command.spawn().unwrap();
        let watchdog = Watchdog::new(r#"kill -KILL "$1""#, &process.id().to_string());
        Self { process, watchdog: Some(watchdog), log }
    }

    pub fn wait_until(&mut self, is_ready: impl Fn() -> bool) -> Result<(), String> {
        let deadline = Instant::now() + START_TIMEOUT;
        while !is_ready() {
            if self.process.try_wait().unwrap().is_some() || Instant::now() > deadline {
                let log = fs::read_to_string(&self.log).unwrap_or_default();
                let lines: Vec<_> = log.lines().collect();
                let tail = lines[lines.len().saturating_sub(15)..].join("\n");
                return Err(format!("a server did not become ready; {} ends:\n{tail}", self.log.display()));
            }
            std::thread::sleep(Duration::from_millis(100));
        }
        Ok(())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // The watchdog goes first: once the process is reaped, its id may be given to another.
        self.watchdog.take();
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// A shell that cleans up when its input closes, that is, if the test process ends without dropping it.
/// A parent-death signal would not do: that fires as soon as the spawning thread ends.
pub struct Watchdog(Child);

impl Watchdog {
    pub fn new(cleanup: &str, argument: &str) -> Self {
        let mut shell = Command::new("sh");
        shell.args(["-c", &format!("read -r _; {cleanup}"), "watchdog", argument]);
        // In a group of its own, it survives the Ctrl-C that ends the tests.
        shell.process_group(0).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        Self(shell.spawn().unwrap())
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
