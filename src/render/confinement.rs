//! Runs a renderer where it can read only what it is given, write nothing, and open no socket.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use landlock::{
    ABI, Access, AccessFs, AccessNet, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetError, RulesetStatus,
    Scope, path_beneath_rules,
};
use nix::libc;
use rustix::process::{Pid, Resource, Rlimit, prlimit, setpriority_process};
use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};
use wherefore_model::{Context, Error, Result};

use crate::program::{self, Finished};

const LONGEST_RUN: Duration = Duration::from_secs(60);
const MOST_MEMORY: u64 = 2 << 30;
/// What a program needs in order to start, and to tell the time.
const SYSTEM: [&str; 8] = [
    "/lib",
    "/lib64",
    "/usr/lib",
    "/usr/lib64",
    "/nix/store",
    "/etc/ld.so.cache",
    "/usr/share/zoneinfo",
    "/dev/null",
];
const BACKGROUND_NICENESS: i32 = 15;

#[derive(Clone, Copy, Default)]
pub struct Confinement {
    /// It may run where the kernel has no Landlock.
    pub is_trusted: bool,
    /// It yields the processor to an apply.
    pub is_background: bool,
}

impl Confinement {
    /// Runs the program in `folder`, with an empty environment but for what `prepare` sets.
    pub fn run(
        self,
        name: &str,
        folder: &Path,
        also_readable: &[&Path],
        prepare: impl FnOnce(&mut Command),
    ) -> Result<Finished> {
        let path = program::find(name)?;
        refuse_script(name, &path)?;
        let mut command = Command::new(&path);
        // Without these, Go and Helm would look in the real home folder.
        command.env_clear().current_dir(folder).envs([("HOME", "/nonexistent"), ("PATH", "/nonexistent")]);
        prepare(&mut command);
        let readable =
            SYSTEM.iter().map(Path::new).chain([folder, &path]).chain(also_readable.iter().copied());
        // All three hold for one thread, and for what that starts.
        let start = || {
            if self.is_background {
                let _ = setpriority_process(None, BACKGROUND_NICENESS);
            }
            self.check(restrict_files(readable), deny_sockets())?;
            program::start(name, &mut command)
        };
        let child = std::thread::scope(|scope| scope.spawn(start).join())
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
        // The second ends it even if we are killed first.
        for (resource, most) in
            [(Resource::Data, MOST_MEMORY), (Resource::Cpu, 4 * LONGEST_RUN.as_secs()), (Resource::Core, 0)]
        {
            let _ = prlimit(
                Some(Pid::from_child(&child)),
                resource,
                Rlimit { current: Some(most), maximum: Some(most) },
            );
        }
        let finished = program::finish(name, child, LONGEST_RUN)?;
        let is_out_of_memory =
            ["out of memory", "cannot allocate memory"].iter().any(|it| finished.stderr.contains(it));
        if !finished.succeeded() && is_out_of_memory && finished.stderr.contains("fatal error: ") {
            return Err(Error::input(format!("{name} needs more than {} GiB of memory", MOST_MEMORY >> 30)));
        }
        Ok(finished)
    }

    fn check(
        self,
        files: std::result::Result<RulesetStatus, RulesetError>,
        sockets: Result<()>,
    ) -> Result<()> {
        let lack = match (files, sockets) {
            _ if self.is_trusted => return Ok(()),
            (Ok(RulesetStatus::NotEnforced), _) => "this kernel has no Landlock, or forbids it".into(),
            (Err(cause), _) => cause.to_string(),
            (_, Err(error)) => error.message,
            _ => return Ok(()),
        };
        Err(Error::failed(format!("the renderer cannot be confined: {lack}"))
            .hint("use Linux 5.13 or later with Landlock on; or pass --trusted, if whoever writes these files may read all that wherefore can"))
    }
}

/// A version manager's shim needs a shell, a home folder and more.
fn refuse_script(name: &str, path: &Path) -> Result<()> {
    let mut start = [0; 2];
    if std::fs::File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok() && start == *b"#!" {
        return Err(Error::failed(format!("{} is a script, which cannot run confined", path.display()))
            .hint(format!("put the folder of the real `{name}` first on the PATH")));
    }
    Ok(())
}

fn restrict_files<'a>(
    readable: impl Iterator<Item = &'a Path>,
) -> std::result::Result<RulesetStatus, RulesetError> {
    let abi = ABI::V6;
    let ruleset =
        Ruleset::default().handle_access(AccessFs::from_all(abi))?.handle_access(AccessNet::from_all(abi))?;
    let rules = ruleset
        .scope(Scope::from_all(abi))?
        .create()?
        .add_rules(path_beneath_rules(readable, AccessFs::from_read(abi)))?;
    Ok(rules.restrict_self()?.ruleset)
}

/// Landlock leaves UDP open, and with it DNS. Before Linux 6.7 it leaves TCP open too.
fn deny_sockets() -> Result<()> {
    let task = "forbid sockets";
    let denied = BTreeMap::from([libc::SYS_socket, libc::SYS_io_uring_setup].map(|call| (call, Vec::new())));
    let (refusal, architecture) =
        (SeccompAction::Errno(libc::EACCES.cast_unsigned()), std::env::consts::ARCH.try_into());
    let filter =
        SeccompFilter::new(denied, SeccompAction::Allow, refusal, architecture.cannot(task)?).cannot(task)?;
    seccompiler::apply_filter(&BpfProgram::try_from(filter).cannot(task)?).cannot(task)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_program_reads_its_folder_and_no_other_and_writes_nowhere() {
        let [own, other] = [(); 2].map(|()| tempfile::tempdir().unwrap());
        [&own, &other].iter().for_each(|folder| std::fs::write(folder.path().join("f"), "text").unwrap());
        let run = |name, argument: &Path| {
            Confinement::default().run(name, own.path(), &[], |command| _ = command.arg(argument)).unwrap()
        };
        assert_eq!(run("cat", Path::new("f")).text(), "text");
        assert!(run("cat", &other.path().join("f")).complaint().ends_with("Permission denied"));
        assert!(run("touch", Path::new("new")).complaint().ends_with("Permission denied"));
        assert_eq!(std::fs::read(other.path().join("f")).unwrap(), b"text", "we are not confined ourselves");
    }

    #[test]
    fn without_landlock_only_what_is_trusted_runs() {
        let check = |is_trusted| {
            Confinement { is_trusted, is_background: false }.check(Ok(RulesetStatus::NotEnforced), Ok(()))
        };
        assert!(check(false).unwrap_err().hints[0].contains("--trusted"));
        assert!(check(true).is_ok());
    }
}
