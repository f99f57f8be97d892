//! A build of the program, with its state and its input in one folder.

use std::path::{Path, PathBuf};
use std::process::Command;

use wherefore_test_support::{Daemon, command};

use super::measure::output;

#[derive(Clone)]
pub struct Program(PathBuf);

impl Program {
    pub fn built() -> Self {
        Self(command::program())
    }

    /// Another build, such as the last release's.
    pub fn at(path: &str) -> std::io::Result<Self> {
        Path::new(path).canonicalize().map(Self)
    }

    /// Arguments are split at spaces.
    pub fn command(&self, home: &Path, arguments: &str) -> Command {
        command::wherefore(&self.0, home, arguments)
    }

    /// Returns once it has answered a query.
    pub fn daemon(&self, home: &Path) -> Daemon {
        self.daemon_with(home, "")
    }

    pub fn daemon_with(&self, home: &Path, flags: &str) -> Daemon {
        let daemon =
            Daemon::start(&mut self.command(home, &format!("daemon {flags}")), &home.join("daemon.log"));
        output(&mut self.command(home, "status -n nowhere"));
        daemon
    }
}
