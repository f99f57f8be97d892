//! A process that is stopped, or a reader that does not read, holds nobody else up for ever.

use std::io::{BufRead, BufReader, Read, pipe};
use std::os::unix::net::UnixStream;
use std::process::Stdio;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::socket::SOCKET;
use crate::support::manifests::*;
use crate::support::{Daemon, Project, Run, eventually};

fn signal(process: &Daemon, signal: Signal) {
    kill(Pid::from_raw(process.id().cast_signed()), signal).unwrap();
}

fn stop(process: &Daemon) {
    signal(process, Signal::SIGSTOP);
    let stat = || std::fs::read_to_string(format!("/proc/{}/stat", process.id())).unwrap();
    eventually("it is stopped", || stat().contains(") T "));
}

/// Runs them all at once.
fn time_out_naming(project: &Project, holder: &Daemon, commands: &[&str]) {
    let start = |arguments: &&str| project.command(arguments).stderr(Stdio::piped()).spawn().unwrap();
    for command in Vec::from_iter(commands.iter().map(start)) {
        Run::from(command.wait_with_output().unwrap())
            .exits(1)
            .says(&format!("timed out waiting for the wherefore (pid {}) at ", holder.id()))
            .says(&format!("kill -CONT {}", holder.id()))
            .never_says("may be live");
    }
}

fn write_gated(project: &Project) {
    project.write("gated.yaml", &annotated(config_map("gated", "red"), "depends-on", "cm/gate"));
}

/// Each is named in a line of the output, and together they overfill a pipe.
fn many_documents() -> Vec<String> {
    Vec::from_iter((0..500).map(|number| config_map(&format!("{}-{number}", "c".repeat(180)), "red")))
}

#[test]
fn a_stopped_daemon_is_named_and_gets_no_change() {
    let project = Project::without_cluster();
    let daemon = project.daemon();
    project.apply(&[config_map("a", "red")], "--target dir:out --set app").exits(0);
    project.edit("app.yaml", "red", "blue");
    stop(&daemon);
    let apply = "apply -f app.yaml --set app --timeout 1s";
    let commands = [
        apply,
        &format!("{apply} --target dir:out"),
        "status",
        "log --follow",
        "pause cm/a -m now",
        "daemon",
    ];
    time_out_naming(&project, &daemon, &commands);
    // As when it is stopped in the middle of a compaction.
    let rewriting = std::fs::File::open(project.path("state/journal")).unwrap();
    rewriting.lock().unwrap();
    time_out_naming(&project, &daemon, &["verify", "replay", "export", "backup copy"]);
    drop(rewriting);
    signal(&daemon, Signal::SIGCONT);
    project.run("log").exits(0).never_says("blue").never_says("pause");
}

#[test]
fn a_change_that_was_sent_may_be_live() {
    let project = Project::without_cluster();
    let daemon = project.daemon();
    write_gated(&project);
    let mut command = project.command("apply -f gated.yaml --target dir:out --timeout 10s");
    let applying = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    eventually("it waits", || project.ok("status").contains("waiting"));
    stop(&daemon);
    let run = Run::from(applying.wait_with_output().unwrap()).exits(1);
    // On a slow machine the daemon may have reported the time-out itself.
    assert!(run.stderr.contains("may be live") || run.stdout.contains("gated"), "{}", run.stderr);
}

#[test]
fn a_change_outlasts_a_stop_that_is_shorter_than_its_time_out() {
    let project = Project::without_cluster();
    let daemon = project.daemon();
    project.write("app.yaml", &config_map("a", "red"));
    stop(&daemon);
    let mut command = project.command("apply -f app.yaml --target dir:out");
    let mut applying = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let warning = BufReader::new(applying.stderr.take().unwrap()).lines().next().unwrap().unwrap();
    assert!(warning.ends_with("wherefore.sock, which is stopped"), "{warning}");
    signal(&daemon, Signal::SIGCONT);
    assert!(applying.wait().unwrap().success());
}

#[test]
fn a_stopped_command_is_named_with_or_without_its_socket() {
    let project = Project::without_cluster();
    write_gated(&project);
    let applying = Daemon::spawn(&mut project.command("apply -f gated.yaml --target dir:out"));
    eventually("it listens", || UnixStream::connect(project.path(SOCKET)).is_ok());
    stop(&applying);
    let commands = ["status", "apply -f gated.yaml --target dir:out --timeout 1s"];
    time_out_naming(&project, &applying, &commands);
    std::fs::remove_file(project.path(SOCKET)).unwrap();
    time_out_naming(&project, &applying, &commands);
}

#[test]
fn a_command_lets_go_of_the_folder_before_its_output_is_read() {
    let project = Project::without_cluster();
    project.write("many.yaml", &many_documents().concat());
    for verb in ["plan", "apply"] {
        let (mut pager, output) = pipe().unwrap();
        let _paged =
            Daemon::spawn(project.command(&format!("{verb} -f many.yaml --target dir:many")).stdout(output));
        pager.read_exact(&mut [0]).unwrap();
        project.apply(&[config_map(verb, "red")], "--target dir:out --timeout 60s").exits(0);
    }
}

#[test]
fn a_daemon_whose_log_is_not_read_works_and_stops() {
    let project = Project::without_cluster();
    let (_unread, log) = pipe().unwrap();
    let daemon = Daemon::spawn(project.command("daemon").stderr(log));
    eventually("it listens", || UnixStream::connect(project.path(SOCKET)).is_ok());
    project.apply(&many_documents(), "--target dir:out").exits(0).says("500 created");
    project.run("status").exits(0);
    daemon.stop();
}

#[test]
fn a_reader_that_comes_back_gets_the_last_lines() {
    let project = Project::without_cluster();
    let (reader, log) = pipe().unwrap();
    let daemon = Daemon::spawn(project.command("daemon").stderr(log));
    eventually("it listens", || UnixStream::connect(project.path(SOCKET)).is_ok());
    project.apply(&many_documents(), "--target dir:out").exits(0);
    signal(&daemon, Signal::SIGTERM);
    let log = std::io::read_to_string(reader).unwrap();
    assert!(log.contains("-499") && log.ends_with("stopped\n"));
    daemon.ends_well();
}
