//! Takes a cluster back in time, as a restore of etcd does.

use std::fs;
use std::process::Command;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::{Cluster, NO_FSYNC, start_etcd};

const BACKUP: &str = "etcd-backup";

impl Cluster {
    pub fn back_up_etcd(&self) {
        let etcd = Pid::from_raw(self.process_ids()[0].cast_signed());
        kill(etcd, Signal::SIGSTOP).unwrap();
        let copied = Command::new("cp").arg("-a").args([self.path("etcd"), self.path(BACKUP)]).status();
        kill(etcd, Signal::SIGCONT).unwrap();
        assert!(copied.unwrap().success());
    }

    /// Returns when the API server is ready again.
    pub fn restore_etcd(&self) {
        self.stop_server();
        self.etcd.lock().unwrap().take();
        fs::remove_dir_all(self.path("etcd")).unwrap();
        fs::rename(self.path(BACKUP), self.path("etcd")).unwrap();
        let etcd = start_etcd(self.folder.path(), &self.etcd_url, &[NO_FSYNC]).unwrap();
        *self.etcd.lock().unwrap() = Some(etcd);
        self.start_server();
    }
}
