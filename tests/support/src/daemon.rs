//! The program, running in the background.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::eventually;
use crate::process::{Process, read_log};

/// Short, since a benchmark times the start.
const POLL: Duration = Duration::from_millis(1);

/// Dropping it is a kill -9.
pub struct Daemon(Process);

impl Daemon {
    /// Returns when it listens. Its output is appended to `log`.
    #[track_caller]
    pub fn start(command: &mut Command, log: &Path) -> Self {
        let starts = || read_log(log).matches("listening").count();
        let before = starts();
        let mut process = Process::spawn_logged(command, log);
        if let Err(failure) = process.wait_until(POLL, || starts() > before) {
            panic!("{failure}");
        }
        Self(process)
    }

    /// Returns at once.
    pub fn spawn(command: &mut Command) -> Self {
        Self(Process::spawn(command))
    }

    pub fn id(&self) -> u32 {
        self.0.id()
    }

    /// Sets a limit as `prlimit` spells it. A write past `--fsize` fails as one to a full disk does.
    pub fn limit(&self, limit: &str) {
        let status = Command::new("prlimit").args([&format!("--pid={}", self.id()), limit]).status();
        assert!(status.unwrap().success());
    }

    /// Sends SIGTERM, and expects a clean exit.
    pub fn stop(self) {
        self.signal(Signal::SIGTERM);
        self.ends_well();
    }

    pub fn freeze(&self) {
        self.signal(Signal::SIGSTOP);
    }

    pub fn thaw(&self) {
        self.signal(Signal::SIGCONT);
    }

    fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.id().cast_signed()), signal).unwrap();
    }

    pub fn ends_well(self) {
        self.ends_with(0);
    }

    pub fn ends_with(mut self, code: i32) {
        eventually("it has ended", || self.0.exit_status().is_some());
        assert_eq!(self.0.exit_status().unwrap().code(), Some(code));
    }
}
