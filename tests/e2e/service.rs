//! The settings file, the log, the manual page and completions.

use std::fs::File;

use serde_json::{Value, json};

use crate::support::manifests::*;
use crate::support::{Cluster, Project, Run, Sandbox, eventually};

const USUAL_SETTINGS: &str = ".config/wherefore/settings.toml";

#[test]
fn a_json_log_has_one_object_a_line_with_fields() {
    let project = Project::without_cluster();
    project.write(USUAL_SETTINGS, "\u{feff}log-format = \"json\"\r\n");
    let daemon = project.daemon();
    project.apply(&[config_map("a", "red")], "--target dir:out").exits(0);
    let refusal: Value = project.run("daemon").exits(1).stderr.parse().unwrap();
    assert_eq!([&refusal["level"], &refusal["hint"]], ["ERROR", "stop it, or pass another --state"]);
    daemon.stop();

    let lines: Vec<Value> = project.read("daemon.log").lines().map(|line| line.parse().unwrap()).collect();
    let of_type = |name: &str| lines.iter().find(|line| line["type"] == name).unwrap().clone();
    let event = project.events().into_iter().find(|event| event["type"] == "decided").unwrap();
    let mut decided = of_type("decided");
    decided["timestamp"].take().as_str().unwrap().parse::<jiff::Timestamp>().unwrap();
    let expected = json!({
        "timestamp": null, "level": "INFO", "message": "ConfigMap default/a: decided on a create",
        "event": event["seq"], "type": "decided", "action": "create", "resource": "ConfigMap default/a",
        "target": event["resource"]["target"], "group": "", "kind": "ConfigMap", "namespace": "default", "name": "a",
    });
    assert_eq!(decided, expected);
    assert_eq!(of_type("finished")["outcome"], "applied");
    assert_eq!(of_type("change")["uid"], nix::unistd::getuid().as_raw());
}

#[test]
fn the_deletion_of_an_old_copy_is_not_logged_as_that_of_the_resource() {
    let project = Project::without_cluster();
    let daemon = project.daemon_with("--survey-interval 1s");
    for colour in ["red", "blue"] {
        let settings = annotated(config_map("settings", colour), "keep-copies", "0") + "immutable: true\n";
        project.apply(&[settings, deployment("web")], "--target dir:out").exits(0);
    }
    let words = "its superseded copy settings: deleted";
    eventually("the copy is logged", || project.read("daemon.log").contains(words));
    daemon.stop();
    project.run("log").exits(0).says(words);
    let retirement = project.events().into_iter().find(|event| event["action"] == "retire").unwrap();
    project.run(&format!("why --event {}", retirement["seq"])).exits(0).says(words);
}

#[test]
fn a_flag_wins_over_the_file() {
    let project = Project::without_cluster();
    project.write("mine.toml", "log-format = 'json'\nlisten = '127.0.0.1:0'");
    let daemon = project.daemon_with("--settings mine.toml --log-format text");
    project.apply(&[config_map("a", "red")], "--target dir:out").exits(0);
    daemon.stop();
    let log = project.read("daemon.log");
    assert!(log.contains("INFO serving metrics"), "{log}");
    assert!(
        log.contains("INFO ConfigMap default/a: decided on a create event=") && !log.contains("kind="),
        "{log}"
    );
}

#[test]
fn bad_settings_are_refused_before_the_state_is_touched() {
    let project = Project::without_cluster();
    project.write(USUAL_SETTINGS, "concurrency = 4\nretries = 2\n");
    project.run("daemon").exits(2).says("settings.toml:2: there is no setting `retries`");
    project.run("daemon --settings absent.toml").exits(2).says("cannot read the settings in absent.toml");
    project.run("daemon --poll-interval 0s").exits(2).says("--poll-interval").says("above zero");
    assert!(!project.path("state").exists());
}

#[test]
fn concurrency_bounds_the_writes_under_way() {
    let sandbox = Sandbox::new("concurrency");
    sandbox.write(USUAL_SETTINGS, "concurrency = 1");
    let _daemon = sandbox.daemon();
    let documents: Vec<_> = (10..40).map(|number| config_map(&format!("c{number}"), "red")).collect();
    sandbox.apply(&documents, "").exits(0);
    // Only if each waited for the one before does the server store them in the order of their decisions.
    let versions = "jsonpath={.items[*].metadata.resourceVersion}";
    let versions = Cluster::shared().kubectl(&["get", "configmaps", "-n", "concurrency", "-o", versions]);
    let versions: Vec<u64> = versions.split(' ').map(|version| version.parse().unwrap()).collect();
    assert!(versions.len() == documents.len() && versions.is_sorted(), "{versions:?}");
}

#[test]
fn a_log_that_cannot_be_written_stops_nothing() {
    let project = Project::without_cluster();
    let full = File::options().write(true).open("/dev/full").unwrap();
    let daemon = crate::support::Daemon::spawn(project.command("daemon").stderr(full));
    eventually("the daemon listens", || project.path(crate::socket::SOCKET).exists());
    project.apply(&[config_map("a", "red")], "--target dir:out").exits(0).says("1 created");
    daemon.stop();
}

fn without_a_home(project: &Project, arguments: &str) -> String {
    Run::from(project.command(arguments).env_clear().output().unwrap()).exits(0).stdout
}

#[test]
fn the_manual_and_completions_have_every_command_and_flag_and_need_no_home() {
    let project = Project::without_cluster();
    let page = without_a_home(&project, "man").replace("\\-", "-");
    let scripts =
        ["bash", "zsh", "fish"].map(|shell| without_a_home(&project, &format!("completions {shell}")));
    let help = project.ok("--help");
    let listed = help.split("\n\n").find_map(|part| part.strip_prefix("Commands:\n")).unwrap();
    let commands: Vec<_> = listed.lines().filter_map(|line| line[2..].split(' ').next()).collect();
    assert!(commands.contains(&"apply"));
    for command in commands.into_iter().filter(|command| !["", "help"].contains(command)) {
        let section =
            page.split("\n.SS ").find(|section| section.starts_with(&format!("{command}\n"))).unwrap();
        let help = project.ok(&format!("{command} -h"));
        let own = help.split("Global options").next().unwrap().split_whitespace();
        for flag in own
            .filter_map(|word| word.strip_prefix("--"))
            .map(|flag| flag.split(['[', ',', '.', '`']).next().unwrap())
        {
            assert!(flag == "help" || section.contains(flag), "{command} --{flag}");
            assert!(scripts.iter().all(|script| script.contains(flag)), "{command} --{flag}");
        }
    }
    assert_eq!(project.files("").len(), 0);

    project.write("script", &scripts[0]);
    let complete = "source ./script; COMP_WORDS=(wherefore daemon --lis); COMP_CWORD=2; \
        _wherefore wherefore --lis daemon; echo \"${COMPREPLY[*]}\"";
    let bash =
        std::process::Command::new("bash").args(["-c", complete]).current_dir(project.path("")).output();
    assert_eq!(Run::from(bash.unwrap()).exits(0).stdout, "--listen\n");
}
