//! One suite, for a journal in the state folder and for one in PostgreSQL. There, each restart is on a new machine,
//! which has only what the database gives it.

use std::ops::Deref;

use crate::support::manifests::*;
use crate::support::postgres::{Database, Postgres};
use crate::support::receiver::Receiver;
use crate::support::{Cluster, Daemon, Repository, Sandbox, eventually, linger};

struct Backend {
    daemon: Option<Daemon>,
    sandbox: Sandbox,
    database: Option<Database>,
    flags: &'static str,
}

impl Deref for Backend {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

impl Backend {
    fn new(test: &str, database: Option<Database>) -> Self {
        let name = format!(
            "{}-{:.40}-test",
            if database.is_some() { "pg" } else { "folder" },
            test.replace('_', "-")
        );
        Self {
            daemon: None,
            sandbox: Sandbox::on(Cluster::shared_with_fence(), name.leak()),
            database,
            flags: "",
        }
    }

    fn start(&mut self, flags: &'static str) {
        self.flags = flags;
        self.daemon = Some(match &self.database {
            Some(database) => self.daemon_on(database, flags),
            None => self.daemon_with(flags),
        });
    }

    fn restart_after(&mut self, meanwhile: impl FnOnce(&Sandbox)) {
        self.daemon.take().unwrap().stop();
        let head = self.head();
        if self.database.is_some() {
            std::fs::remove_dir_all(self.path("state")).unwrap();
        }
        meanwhile(self);
        self.start(self.flags);
        self.ok(&format!("verify --head {}", head["hash"].as_str().unwrap()));
    }
}

macro_rules! on_both {
    ($($test:ident),* $(,)?) => {
        mod in_folder {
            $(#[test] fn $test() { super::$test(super::Backend::new(stringify!($test), None)) })*
        }
        mod in_postgres {
            $(#[test] fn $test() {
                super::$test(super::Backend::new(stringify!($test), Some(super::Postgres::shared().database())))
            })*
        }
    };
}

on_both!(
    a_secret_is_repaired_explained_and_rolled_back,
    a_restart_writes_nothing_and_keeps_every_answer,
    a_rename_and_a_prune_finish,
    a_compacted_history_goes_on,
    a_pause_ends_at_its_time,
    a_source_goes_on_from_its_commit,
    notices_wait_and_none_is_sent_twice,
    an_observed_change_in_a_gap_is_recorded,
);

fn a_secret_is_repaired_explained_and_rolled_back(mut backend: Backend) {
    backend.start("");
    backend.apply(&[secret("login", "hunter2")], "--set s -m First").exits(0);
    let first = backend.live("secret/login")["data"].take();
    backend.apply(&[secret("login", "hunter3")], "--set s -m Second").exits(0);
    let second = backend.live("secret/login")["data"].take();
    backend.restart_after(|sandbox| sandbox.kubectl("delete secret login"));
    eventually("it is back", || backend.live("secret/login")["data"] == second);
    backend.comes_to_say("history", "Second");
    backend.ok("rollback --set s --previous");
    assert_eq!(backend.live("secret/login")["data"], first);
    backend.run("export").exits(0).never_says("hunter").never_says("aHVudGVy");
    assert!(backend.database.iter().all(|database| !database.dump().contains("hunter")));
}

fn a_restart_writes_nothing_and_keeps_every_answer(mut backend: Backend) {
    backend.start("");
    backend.apply(&[config_map("settings", "red"), secret("login", "hunter2")], "--set s").exits(0);
    let answers = |it: &Backend| {
        ["export", "blame cm/settings -o json", "graph", "history -o json"].map(|query| it.ok(query))
    };
    let writes = |it: &Backend| {
        Vec::from_iter(it.writes().into_iter().filter(|write| !write.contains("wherefore-terms")))
    };
    let before = (answers(&backend), writes(&backend));
    backend.restart_after(|_| ());
    backend.ok("apply -f app.yaml --set s");
    linger();
    assert_eq!((answers(&backend), writes(&backend)), before);
}

fn a_rename_and_a_prune_finish(mut backend: Backend) {
    backend.start("");
    let with = |colour| [immutable(config_map("settings", colour)), deployment("web")];
    backend.apply(&[&with("red")[..], &[config_map("old", "red")]].concat(), "--set s").exits(0);
    backend.restart_after(|_| ());
    backend.apply(&with("blue"), "--set s").exits(0);
    let name = backend.status("cm/settings")["name"].as_str().unwrap().to_owned();
    assert!(name != "settings" && backend.live("deploy/web").to_string().contains(&name));
    backend.ok("delete cm/old");
    assert!(!backend.exists("cm/old"));
}

fn a_compacted_history_goes_on(mut backend: Backend) {
    backend.start("");
    for password in ["hunter2", "hunter3"] {
        backend
            .apply(&[secret("login", password)], &format!("--set s -m Number-{}", &password[6..]))
            .exits(0);
    }
    let (data, last) = (backend.live("secret/login")["data"].take(), backend.events().len());
    assert_eq!(backend.json(&format!("compact --before {}", last - 1))["removed_secrets"], 1);
    backend.restart_after(|_| ());
    backend.run("why secret/login").exits(0).says("Number-3");
    backend.kubectl("delete secret login");
    eventually("it is back", || backend.live("secret/login")["data"] == data);
    assert!(backend.path("state/secrets/removed").exists());
}

fn a_pause_ends_at_its_time(mut backend: Backend) {
    backend.start("");
    backend.apply(&[config_map("a", "red")], "--set s").exits(0);
    backend.ok("pause --set s --for 4s -m Looking");
    backend.restart_after(|sandbox| sandbox.recolour("cm/a", "blue"));
    backend.turns("cm/a", "red");
}

fn a_source_goes_on_from_its_commit(mut backend: Backend) {
    let repo = Repository::init(backend.path("repo"));
    repo.write("app/a.yaml", &config_map("a", "red")).commit("Begin");
    backend.start("");
    backend.ok(&format!(
        "source add app --git {} --branch main --path app --interval 1s",
        repo.path().display()
    ));
    backend.turns("cm/a", "red");
    backend.restart_after(|_| drop(repo.edit("app/a.yaml", "red", "blue").commit("Repaint")));
    backend.turns("cm/a", "blue");
    backend.comes_to_say("why cm/a", "Repaint");
    assert_eq!(backend.ok("history").matches("Begin").count(), 1);
}

fn notices_wait_and_none_is_sent_twice(mut backend: Backend) {
    let receiver = Receiver::start();
    backend.write("secret", "whsec_YS1rZXktb2YtdGhpcnR5LXR3by1ieXRlcy1vci1zbyE=");
    backend.write(
        "settings.toml",
        &format!("[[notify]]\nwebhook = '{}'\nsecret-file = 'secret'\n", receiver.url),
    );
    backend.start("--settings settings.toml");
    backend.apply(&[config_map("a", "red")], "--set s -m One").exits(0);
    receiver.takes(1);
    receiver.answer_with(Some(503));
    backend.apply(&[config_map("a", "blue")], "--set s -m Two").exits(0);
    backend.comes_to_say("status", "1 waiting");
    backend.restart_after(|_| receiver.answer_with(Some(200)));
    backend.apply(&[config_map("a", "green")], "--set s -m Three").exits(0);
    let causes = Vec::from_iter(receiver.takes(3).iter().map(|notice| notice["data"]["cause"].clone()));
    assert_eq!(causes, ["\"One\"", "\"Two\"", "\"Three\""]);
}

fn an_observed_change_in_a_gap_is_recorded(mut backend: Backend) {
    backend.kubectl("create configmap theirs --from-literal=colour=red");
    backend.start(
        format!(
            "--observe configmaps -n {}",
            backend.live("cm/theirs")["metadata"]["namespace"].as_str().unwrap()
        )
        .leak(),
    );
    backend.comes_to_say("show cm/theirs", "red");
    backend.restart_after(|sandbox| sandbox.recolour("cm/theirs", "blue"));
    backend.comes_to_say("show cm/theirs", "blue");
    let is_change =
        |event: &serde_json::Value| event["resource"]["name"] == "theirs" && event.get("gap").is_some();
    let changed = backend.events().into_iter().rfind(is_change).unwrap();
    assert!(changed["gap"]["since"].is_string(), "{changed}");
}
