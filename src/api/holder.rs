//! The process that has the state folder, and how long to wait for it once it has stopped answering.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use wherefore_model::Error;

use crate::server::SOCKET;

/// After this long without a sign of life, the user is told whom we wait for.
pub const NOTICEABLE_SILENCE: Duration = Duration::from_secs(2);
const LONGEST_STOP: Duration = Duration::from_secs(5);
/// For one that is not seen to be stopped, and may only be short of processor time.
const LONGEST_SILENCE: Duration = Duration::from_secs(15);

pub struct Holder {
    /// Unknown if it is in another pid namespace.
    pid: Option<i32>,
    place: PathBuf,
}

impl Holder {
    pub fn on_socket(folder: &Path, stream: &tokio::net::UnixStream) -> Self {
        let pid = stream.peer_cred().ok().and_then(|peer| peer.pid()).filter(|pid| *pid > 0);
        Self { pid, place: folder.join(SOCKET) }
    }

    /// A stopped process that has the folder's lock open. Some commands have no socket.
    pub fn stopped_in(folder: &Path) -> Option<Self> {
        let lock = folder.join("lock").canonicalize().ok()?;
        let has_lock = |pid: &i32| {
            let mut files = fs::read_dir(format!("/proc/{pid}/fd")).into_iter().flatten().flatten();
            files.any(|file| fs::read_link(file.path()).is_ok_and(|path| path == lock))
        };
        let pids =
            fs::read_dir("/proc").ok()?.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
        let pid = pids.filter(|pid| is_stopped(*pid)).find(has_lock)?;
        Some(Self { pid: Some(pid), place: folder.into() })
    }

    /// A command with a `--timeout` waits until its `deadline`, and any other for a few seconds.
    pub fn has_run_out_of_time(&self, silence: Duration, deadline: Option<Instant>) -> bool {
        let longest = match (self.is_stopped(), deadline) {
            (false, _) => LONGEST_SILENCE,
            (true, None) => LONGEST_STOP,
            (true, Some(_)) => NOTICEABLE_SILENCE,
        };
        silence >= longest && deadline.is_none_or(|deadline| Instant::now() >= deadline)
    }

    pub fn waiting(&self) -> String {
        let pid = self.pid.map(|pid| format!(" (pid {pid})")).unwrap_or_default();
        let state = if self.is_stopped() { "is stopped" } else { "does not answer" };
        format!("waiting for the wherefore{pid} at {}, which {state}", self.place.display())
    }

    pub fn timed_out(&self) -> Error {
        Error::failed(format!("timed out {}", self.waiting())).hint(match self.stopped_pid() {
            Some(pid) => format!("continue it with `kill -CONT {pid}`, or with `fg` in its terminal"),
            None => "see whether it is frozen or short of memory; killing it loses nothing that it recorded"
                .into(),
        })
    }

    pub fn is_stopped(&self) -> bool {
        self.stopped_pid().is_some()
    }

    fn stopped_pid(&self) -> Option<i32> {
        self.pid.filter(|pid| is_stopped(*pid))
    }
}

/// By a signal or a debugger.
fn is_stopped(pid: i32) -> bool {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).unwrap_or_default();
    stat.rsplit_once(") ").is_some_and(|(_, fields)| fields.starts_with(['T', 't']))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_that_is_not_stopped_is_waited_for_longer_and_never_for_less_than_the_time_out() {
        let holder = Holder { pid: Some(std::process::id().cast_signed()), place: PathBuf::new() };
        let (now, tomorrow) = (Instant::now(), Instant::now() + Duration::from_secs(24 * 3600));
        assert!(!holder.has_run_out_of_time(LONGEST_STOP, Some(now)));
        assert!(!holder.has_run_out_of_time(LONGEST_SILENCE, Some(tomorrow)));
        assert!(
            [None, Some(now)].iter().all(|deadline| holder.has_run_out_of_time(LONGEST_SILENCE, *deadline))
        );
    }
}
