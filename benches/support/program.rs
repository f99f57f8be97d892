//! The real binary, with its state and its input in one folder.

use std::fs::{self, File};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::{Child, Command};
use std::time::Duration;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::measure::{isolated, output};

/// Arguments are split at spaces.
pub fn wherefore(home: &Path, arguments: &str) -> Command {
    let mut command = isolated(env!("CARGO_BIN_EXE_wherefore"), home);
    command.env("WHEREFORE_STATE", home.join("state")).args(arguments.split_whitespace());
    command
}

pub struct Daemon(Child);

impl Daemon {
    /// Returns once it has answered a query.
    pub fn start(home: &Path) -> Self {
        let log = home.join("daemon.log");
        let mut daemon = Self(wherefore(home, "daemon").stderr(File::create(&log).unwrap()).spawn().unwrap());
        while UnixStream::connect(home.join("state/wherefore.sock")).is_err() {
            let has_ended = daemon.0.try_wait().unwrap().is_some();
            assert!(!has_ended, "the daemon ended: {}", fs::read_to_string(&log).unwrap());
            std::thread::sleep(Duration::from_millis(1));
        }
        output(&mut wherefore(home, "status -n nowhere"));
        daemon
    }

    pub fn id(&self) -> u32 {
        self.0.id()
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        if self.0.try_wait().is_ok_and(|ended| ended.is_none()) {
            let _ = kill(Pid::from_raw(self.id().cast_signed()), Signal::SIGTERM);
            let _ = self.0.wait();
        }
    }
}
