//! The settings of a journal in PostgreSQL, and the ways to reach it.

use super::catches_up;
use crate::support::Project;
use crate::support::manifests::*;
use crate::support::postgres::{PASSWORD, Postgres};
use crate::support::standbys::KEY;

const IN_FOLDER: &str = "--target dir:out --set s";

#[test]
fn settings_that_cannot_work_are_refused_by_name_and_without_the_password() {
    let (project, server) = (Project::without_cluster(), Postgres::shared());
    let (database, foreign, careless) = (server.database(), server.database(), server.database());
    foreign.sql("SET ROLE wherefore; CREATE TABLE commits (theirs text)");
    server.sql(&format!("ALTER DATABASE {} SET synchronous_commit = off", careless.name));
    let flags = project.journal_flags(&database);
    project.write("long", &format!("{KEY}\n"));
    for (arguments, says) in [
        ("--key-file key".into(), "key-file needs journal"),
        ("--lease 3s".into(), "lease needs journal"),
        (flags.replace("--key-file key", ""), "journal needs key-file"),
        (flags.replace("file key", "file long"), "exactly 32 bytes"),
        (flags.replace("file key", &format!("file {PASSWORD}")), "cannot read the file of key-file"),
        (format!("{flags} --lease 0s"), "from 1s to 1h"),
        (flags.replace("127.0.0.1", "db.invalid"), "only for loopback"),
        (flags.replace("sslmode=disable", "sslcert=a"), "sslcert is not supported"),
        (flags.replace("sslmode=disable", "sslmode=require"), "journal-ca-file names the authority"),
        (flags.replace(PASSWORD, &format!("{PASSWORD}s")), "password authentication failed"),
        (flags.replace(PASSWORD, &format!("{PASSWORD}@{PASSWORD}")), "write @ as %40"),
        (flags.replace(&database.name, "absent"), "create it"),
        (project.journal_flags(&foreign), "an empty database or schema"),
        (project.journal_flags(&careless), "synchronous_commit"),
    ] {
        let mut command = project.command(&format!("daemon {arguments}"));
        crate::support::Run::from(command.env("WHEREFORE_LOG", "trace").output().unwrap())
            .exits(2)
            .says(says)
            .never_says(PASSWORD);
    }
    assert_eq!(foreign.sql("SELECT to_regclass('journal')"), "");
    project.write("settings.toml", &format!("lease = '{}'", database.url()));
    project.run("daemon --settings settings.toml").exits(2).says("settings.toml:1").never_says(PASSWORD);
    project
        .run(&format!("daemon {}", project.journal_flags(&database.through(9))))
        .exits(1)
        .never_says(PASSWORD);
    // None of that has made the folder a mirror.
    project.apply(&[config_map("a", "red")], IN_FOLDER).exits(0);
}

#[test]
fn it_connects_over_verified_tls_or_a_socket_and_takes_only_its_own_key() {
    let (first, server) = (Project::without_cluster(), Postgres::shared());
    let (second, database) = (first.twin(), server.database());
    let url = database.url().replace(&format!(":{PASSWORD}"), "").replace("disable", "verify-full");
    let authority = server.authority().display().to_string();
    first.write("key", KEY);
    first.write("password", &format!("{PASSWORD}\r\n"));
    let settings = format!(
        "journal = '{url}'\nkey-file = 'key'\njournal-password-file = 'password'\njournal-ca-file = '{authority}'"
    );
    first.write("settings.toml", &settings);
    let misnamed = format!("--journal {}", url.replace("127.0.0.1", "localhost"));
    first.run(&format!("daemon --settings settings.toml {misnamed}")).exits(2).says("certificate");
    let leader = first.daemon_with("--settings settings.toml");
    let encrypted = format!(
        "SELECT bool_and(ssl) FROM pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE datname = '{}'",
        database.name
    );
    assert_eq!(server.sql(&format!("{encrypted} AND usename = 'wherefore'")), "t");
    first.apply(&[secret("login", "hunter2")], &format!("{IN_FOLDER} --reveal-secrets")).exits(0);

    let flags = format!("--journal {} --key-file key", database.socket_url());
    second.write("key", &KEY.to_uppercase());
    second.run(&format!("daemon {flags}")).exits(2).says("wrong key");
    second.write("key", KEY);
    let _standby = second.daemon_with(&flags);
    catches_up(&second, &first);
    leader.stop();
    first.write("key", &KEY.to_uppercase());
    first.run("daemon --settings settings.toml").exits(2).says("wrong key");
    let (dump, in_hex) = (database.dump(), String::from_iter(KEY.bytes().map(|byte| format!("{byte:02x}"))));
    assert!([KEY, &in_hex, "hunter2"].iter().all(|secret| !dump.contains(secret)));
    assert!(!first.read("daemon.log").contains(PASSWORD));
}

#[test]
fn through_pgbouncer_it_follows_takes_over_and_compacts() {
    let (first, (_pooler, port)) = (Project::without_cluster(), Postgres::shared().pooler());
    let (second, database) = (first.twin(), Postgres::shared().database().through(port));
    let (leader, _standby) = (first.daemon_on(&database, ""), second.daemon_on(&database, ""));
    for password in ["hunter2", "hunter3", "hunter4"] {
        first.apply(&[secret("login", password)], &format!("{IN_FOLDER} --reveal-secrets")).exits(0);
    }
    first.ok(&format!("compact --before {}", first.events().len()));
    catches_up(&second, &first);
    leader.stop();
    second.comes_to_lead();
    second.ok("pause --set s -m Mine");
    assert_eq!(second.leadership()["term"], 2);
}
