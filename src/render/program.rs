//! Runs another program within limits of time and output.

use std::collections::BTreeSet;
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::{Mutex, mpsc};
use std::time::Duration;

use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process_group, waitid};
use wherefore_manifest::MAX_FILE_BYTES;
use wherefore_model::provider::lock;
use wherefore_model::{Context, Error, Result};

const LONGEST_COMPLAINT: usize = 2000;
const MOST_COMPLAINTS: u64 = 1 << 20;

/// The process groups that are running.
static RUNNING: Mutex<BTreeSet<i32>> = Mutex::new(BTreeSet::new());

/// The first on the `PATH`, with its links resolved.
pub fn find(name: &str) -> Result<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    // A relative entry could lead into the very folder that is not trusted.
    let candidates =
        std::env::split_paths(&path).filter(|it| it.is_absolute()).map(|folder| folder.join(name));
    let is_program =
        |it: &PathBuf| it.metadata().is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0);
    candidates.filter(is_program).find_map(|found| found.canonicalize().ok()).ok_or_else(|| {
        Error::failed(format!("the program `{name}` is needed, and is not on the PATH"))
            .hint("install it; a daemon looks on its own PATH")
    })
}

pub struct Finished {
    /// `None` if a signal ended it.
    pub code: Option<i32>,
    pub stdout: Vec<u8>,
    pub stderr: String,
}

impl Finished {
    pub fn succeeded(&self) -> bool {
        self.code == Some(0)
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.stdout).trim().to_owned()
    }

    /// What it said of its failure, in one line.
    pub fn complaint(&self) -> String {
        let said = self.stderr.split("\nUse --debug").next().unwrap_or_default();
        // Go's account of a crash starts with what matters.
        let said = said
            .split("\ngoroutine ")
            .next()
            .unwrap_or_default()
            .split("\nruntime stack:")
            .next()
            .unwrap_or_default();
        let from_error = ["\nError: ", "\nerror: "].iter().find_map(|start| said.find(start)).unwrap_or(0);
        let mut line = Vec::from_iter(said[from_error..].split_whitespace()).join(" ");
        if line.len() > LONGEST_COMPLAINT {
            line.truncate(line[..line.floor_char_boundary(LONGEST_COMPLAINT)].rfind(' ').unwrap_or(0));
            line.push_str(" …");
        }
        match line.strip_prefix("Error: ").unwrap_or(&line) {
            "" => self.code.map_or("it was killed".into(), |code| format!("it exited with {code}")),
            said => said.into(),
        }
    }
}

pub fn run(name: &str, command: &mut Command, limit: Duration) -> Result<Finished> {
    finish(name, start(name, command)?, limit)
}

pub(crate) fn start(name: &str, command: &mut Command) -> Result<Child> {
    let command = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0);
    let child = command.spawn().cannot(format_args!("run {name}"))?;
    lock(&RUNNING).insert(child.id().cast_signed());
    Ok(child)
}

pub(crate) fn finish(name: &str, mut child: Child, limit: Duration) -> Result<Finished> {
    let (group, (stdout, stderr)) = (Pid::from_child(&child), (child.stdout.take(), child.stderr.take()));
    let read = |pipe: Option<Box<dyn Read + Send>>, most: u64| {
        let mut bytes = Vec::new();
        let _ = pipe.map(|pipe| pipe.take(most + 1).read_to_end(&mut bytes));
        if bytes.len() as u64 > most {
            let _ = kill_process_group(group, Signal::KILL);
        }
        bytes
    };
    let (ended, waited) = mpsc::channel::<()>();
    let (stdout, stderr, is_late) = std::thread::scope(|scope| {
        let stdout = scope.spawn(|| read(stdout.map(|it| Box::new(it) as _), MAX_FILE_BYTES));
        let stderr = scope.spawn(|| read(stderr.map(|it| Box::new(it) as _), MOST_COMPLAINTS));
        let timer = scope.spawn(move || {
            let is_late = waited.recv_timeout(limit) == Err(mpsc::RecvTimeoutError::Timeout);
            // Also after an exit, since what it left behind would keep the pipes open.
            let _ = kill_process_group(group, Signal::KILL);
            is_late
        });
        // It is not reaped yet, so its id stays its own.
        let _ = rustix::io::retry_on_intr(|| {
            waitid(WaitId::Pid(group), WaitIdOptions::EXITED | WaitIdOptions::NOWAIT)
        });
        drop(ended);
        (
            stdout.join().unwrap_or_default(),
            stderr.join().unwrap_or_default(),
            timer.join().unwrap_or_default(),
        )
    });
    lock(&RUNNING).remove(&child.id().cast_signed());
    let code = child.wait().cannot(format_args!("run {name}"))?.code();
    if is_late {
        return Err(Error::failed(format!("{name} did not finish in {} seconds", limit.as_secs())));
    }
    if stdout.len() as u64 > MAX_FILE_BYTES {
        return Err(Error::input(format!("{name} printed more than {} MiB", MAX_FILE_BYTES >> 20)));
    }
    Ok(Finished { code, stdout, stderr: String::from_utf8_lossy(&stderr).into() })
}

pub(crate) fn kill_all() {
    for group in lock(&RUNNING).iter().filter_map(|id| Pid::from_raw(*id)) {
        let _ = kill_process_group(group, Signal::KILL);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shell(script: &str, limit: Duration) -> Result<Finished> {
        run("it", Command::new("sh").args(["-c", script]), limit)
    }

    #[test]
    fn a_program_that_hangs_or_floods_is_ended_with_all_that_it_started() {
        let message = |outcome: Result<Finished>| outcome.err().unwrap().message;
        assert_eq!(
            message(shell("sleep 600 & sleep 600", Duration::from_secs(1))),
            "it did not finish in 1 seconds"
        );
        assert_eq!(message(shell("yes", Duration::from_secs(600))), "it printed more than 64 MiB");
        assert_eq!(shell("sleep 600 & echo done", Duration::from_secs(600)).unwrap().text(), "done");
    }
}
