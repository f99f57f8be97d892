//! One notice for each change or outage, at least once and in order.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::{Value, json};

use crate::support::manifests::*;
use crate::support::receiver::{Receiver, hmac_sha256};
use crate::support::{Cluster, Daemon, Project, Repository, Sandbox, eventually, linger};

const KEY: &str = "a-key-of-thirty-two-bytes-or-so!";
const IN_FOLDER: &str = "--target dir:out --set app";

fn webhook(project: &Project, receiver: &Receiver) -> String {
    project.write("webhook-secret", &format!("whsec_{}\r\n", BASE64_STANDARD.encode(KEY)));
    format!("[[notify]]\nwebhook = '{}'\nsecret-file = 'webhook-secret'\n", receiver.url)
}

fn daemon(project: &Project, tables: &str) -> Daemon {
    project.write("settings.toml", &format!("public-url = 'https://wherefore.example.com'\n{tables}"));
    project.daemon_with("--settings settings.toml")
}

/// Each as its type, its summary and its cause.
fn lines(notices: &[Value]) -> Vec<String> {
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    notices
        .iter()
        .map(|it| [&it["type"], &it["data"]["summary"], &it["data"]["cause"]].map(text).join(" | "))
        .collect()
}

#[test]
fn an_outage_of_a_target_with_a_thousand_resources_gives_two_notices() {
    let (cluster, receiver) = (Cluster::start(), Receiver::start());
    let project = Project::on(&cluster, "shop");
    let many = (0..1000).map(|at| {
        if at % 10 == 0 { secret(&format!("s{at}"), "x") } else { config_map(&format!("c{at}"), "red") }
    });
    let daemon_before = daemon(&project, &webhook(&project, &receiver));
    project.apply(&Vec::from_iter(many), "--set shop -m Many").exits(0);
    assert_eq!(
        lines(&receiver.takes(1)),
        [r#"change.finished | A change to set shop is done: 1000 created | "Many""#]
    );

    cluster.stop_server();
    let began = receiver.takes(2).remove(1);
    assert_eq!((&began["type"], &began["data"]["sets"]), (&json!("target.unreadable"), &json!(["shop"])));
    daemon_before.stop();
    let _daemon = project.daemon_with("--settings settings.toml");
    linger();
    cluster.start_server();
    assert_eq!(receiver.takes(3)[2]["data"]["summary"], "Target kube:test can be read again");
    project.ok("pause --set shop -m Last");
    assert_eq!(receiver.takes(4)[3]["data"]["cause"], r#"pause "Last""#);
}

#[test]
fn a_notice_has_the_set_the_cause_the_person_and_a_link_and_no_value() {
    let (sandbox, receiver) = (Sandbox::new("notices-causes"), Receiver::start());
    let _daemon = daemon(&sandbox, &webhook(&sandbox, &receiver));
    let user = deployment("web").replace("name: settings", "name: a");
    let documents = [immutable(config_map("a", "zebra-1")), config_map("b", "zebra"), user];
    let change = sandbox.apply(&documents, "--set shop -m Open -o json").json()["change"].take();
    let first = receiver.takes(1).remove(0);
    assert_eq!(first["data"]["link"], format!("https://wherefore.example.com/#/why?event={change}"));
    assert!(first["data"]["person"].as_str().unwrap().contains(&sandbox.user), "{first}");
    crate::schemas::conforms("notice", [&first]);
    let sent = &receiver.received()[0];
    let signed =
        format!("{}.{}.{}", sent.headers["webhook-id"], sent.headers["webhook-timestamp"], sent.body);
    let signature =
        BASE64_STANDARD.decode(sent.headers["webhook-signature"].strip_prefix("v1,").unwrap()).unwrap();
    assert_eq!(
        String::from_iter(signature.iter().map(|byte| format!("{byte:02x}"))),
        hmac_sha256(KEY, &signed)
    );
    assert!(sandbox.events().iter().any(|event| event["hash"] == sent.headers["webhook-id"]));

    sandbox.ok("apply -f app.yaml --set shop");
    sandbox.apply(&[immutable(config_map("a", "zebra-2"))], "--set shop -m Rename").exits(0);
    sandbox.kubectl(r#"patch cm/b -p {"data":{"colour":"zebra-drift"}}"#);
    receiver.takes(3);
    sandbox
        .apply(&[config_map("bad", "x").replace("colour", "zebra key"), config_map("c", "x")], "--set shop")
        .exits(1);
    sandbox.ok("delete cm/c");
    sandbox.ok("configure --set shop --approval always");
    let id =
        sandbox.apply(&[config_map("b", "zebra-3")], "--set shop -m Ask -o json").json()["proposal"]["id"]
            .take();
    sandbox.ok(&format!("reject {id} -m No"));
    let notices = receiver.takes(8);
    assert_eq!(
        lines(&notices[1..]),
        [
            r#"change.finished | A change to set shop is done: 1 renamed, 1 updated | "Rename""#,
            "drift.repaired | Drift was repaired in 1 resource of set shop | a change to data.colour, made outside wherefore, with kubectl-patch",
            "change.failed | A change to set shop is not done for 1 resource: 1 created, 1 failed | apply",
            "change.finished | A change to set shop is done: 1 deleted | delete",
            "change.finished | A change to set shop is done: 1 configured (spec.approval) | configure",
            &format!(
                r#"approval.wanted | Proposal {id}, for set shop, waits for approval: 1 to update | apply "Ask""#
            ),
            &format!(r#"approval.rejected | Proposal {id}, for set shop, was rejected | "No""#),
        ]
    );
    assert_eq!(notices[3]["data"]["resources"], json!(["ConfigMap notices-causes/bad"]));
    assert!(!json!(notices).to_string().contains("zebra"));
}

#[test]
fn a_commits_notice_names_whoever_wrote_the_line_and_a_broken_source_is_told_once() {
    let (project, receiver) = (Project::without_cluster().with_tools(), Receiver::start());
    let repository = Repository::init(project.path("repository"));
    repository.write("a.yaml", &config_map("a", "red")).commit("First");
    project.ok("source add app --git repository --target dir:out --interval 1s");
    project.ok("source sync app");
    repository.edit("a.yaml", "red", "blue").commit_by("painter", "Paint it blue");
    let head = repository.write("README.md", "Hello").commit_by("writer", "Say hello");
    let _daemon = daemon(&project, &webhook(&project, &receiver));
    let data = receiver.takes(1).remove(0)["data"].take();
    assert!(data["person"].as_str().unwrap().starts_with("painter"), "{data}");
    assert!(data["cause"].as_str().unwrap().contains("Paint it blue"), "{data}");
    assert_eq!(data["commit"].as_str().unwrap()[..7], head);

    repository.write("a.yaml", "zebra: [").commit("Break it");
    receiver.takes(2);
    linger();
    repository.write("a.yaml", &config_map("a", "blue")).commit("Mend it");
    let notices = receiver.takes(3);
    assert_eq!([&notices[1]["type"], &notices[2]["type"]], ["source.broken", "source.recovered"]);
    assert!(!json!(notices).to_string().contains("zebra"));
}

#[test]
fn notices_outlast_a_receivers_failure_and_a_crash_and_keep_their_order() {
    let (project, failing, other) = (Project::without_cluster(), Receiver::start(), Receiver::start());
    let paint = |colour: &str| {
        project.apply(&[config_map("a", colour)], &format!("{IN_FOLDER} -m {colour}")).exits(0)
    };
    paint("before");
    failing.answer_with(Some(503));
    let slack = format!("[[notify]]\nslack = '{}'\nsets = ['app']\ntypes = ['change']\n", other.url);
    let crashing = daemon(&project, &(webhook(&project, &failing) + &slack));
    paint("one");
    paint("two");
    project.apply(&[config_map("b", "red")], "--target dir:out --set another -m another").exits(0);
    project.comes_to_say("status", "503 Service Unavailable; 3 waiting");
    project.run("status --check").exits(3).never_says("secret-path");
    eventually("the other has taken its own", || project.json("status")["receivers"][1]["waiting"] == 0);
    drop(crashing);
    paint("three");
    project
        .run(&format!("compact --before {}", project.events().len()))
        .exits(1)
        .says("notices are yet to be made");

    failing.answer_with(Some(200));
    project.edit("settings.toml", &failing.url, &format!("{}?corrected", failing.url));
    let _daemon = project.daemon_with("--settings settings.toml");
    let causes = Vec::from_iter(
        failing.takes(4).iter().map(|notice| notice["data"]["cause"].to_string().replace(['"', '\\'], "")),
    );
    assert_eq!(causes, ["one", "two", "another", "three"]);
    let (refused, taken) = (&failing.received()[0], &failing.taken()[0]);
    assert_eq!(taken["data"]["id"], refused.headers["webhook-id"]);
    assert!(other.takes(3)[2]["text"].as_str().unwrap().contains("Cause: \"three\""));
    eventually("all is well", || project.run("status --check").code == Some(0));
    project.ok(&format!("compact --before {}", project.events().len()));
}

#[test]
fn a_repair_that_keeps_failing_is_told_once_and_so_is_a_fight() {
    let (cluster, receiver) = (Cluster::start(), Receiver::start());
    let project = Project::on(&cluster, "shop");
    let _daemon = daemon(
        &project,
        &format!("longest-backoff = '1s'\n{}types = ['drift']", webhook(&project, &receiver)),
    );
    project.apply(&[config_map("a", "red")], "--set shop").exits(0);
    let kubectl =
        |arguments: &str| cluster.kubectl(&Vec::from_iter(arguments.split(' ').chain(["-n", "shop"])));
    // With no controller to fill in its status, a quota refuses all that it counts.
    kubectl("create quota full --hard=count/configmaps=0");
    kubectl(r#"patch quota full --subresource=status -p {"status":{"hard":{"count/configmaps":"0"}}}"#);
    linger();
    kubectl("delete cm/a");
    receiver.takes(1);
    kubectl("delete quota full");
    assert_eq!(
        lines(&receiver.takes(2)),
        [
            "drift.failed | Drift cannot be repaired in 1 resource of set shop | a deletion, made outside wherefore",
            "drift.repaired | Drift was repaired in 1 resource of set shop | a deletion, made outside wherefore",
        ]
    );
    eventually("it is contested", || {
        kubectl(r#"patch cm/a -p {"data":{"colour":"blue"}}"#);
        receiver.taken().iter().any(|notice| notice["type"] == "drift.contested")
    });
}

#[test]
fn a_copy_sends_nothing_until_it_is_activated() {
    let (project, receiver) = (Project::without_cluster(), Receiver::start());
    project.apply(&[config_map("a", "red")], IN_FOLDER).exits(0);
    project.ok("backup saved");
    std::fs::remove_dir_all(project.path("state")).unwrap();
    project.ok("restore saved");
    let _daemon = daemon(&project, &webhook(&project, &receiver));
    project.apply(&[config_map("a", "blue")], IN_FOLDER);
    linger();
    assert!(receiver.received().is_empty());
    project.ok("activate --yes");
    assert_eq!(
        lines(&receiver.takes(1)),
        ["change.finished | A change to set app is done: 1 updated | activate"]
    );
}

#[test]
fn a_receiver_that_hangs_delays_no_repair_and_one_that_refuses_is_not_waited_for_for_ever() {
    let (sandbox, receiver) = (Sandbox::new("notices-hanging"), Receiver::start());
    receiver.answer_with(None);
    let _daemon = daemon(&sandbox, &(webhook(&sandbox, &receiver) + "types = ['change.finished']"));
    sandbox.apply(&[config_map("a", "red")], "-m one").exits(0);
    eventually("it hangs", || !receiver.received().is_empty());
    sandbox.kubectl("delete cm/a");
    eventually("it is repaired", || sandbox.exists("cm/a"));
    receiver.answer_with(Some(404));
    sandbox.comes_to_say("status", "404 Not Found; 0 waiting; 1 given up on");
    receiver.answer_with(Some(200));
    sandbox.apply(&[config_map("a", "blue")], "-m two").exits(0);
    assert_eq!(receiver.takes(1)[0]["data"]["cause"], "\"two\"");
}

#[test]
fn notify_test_sends_one_and_a_bad_receiver_is_refused_without_its_url() {
    let (project, receiver) = (Project::without_cluster(), Receiver::start());
    project.run("notify test").exits(2).says("no receiver");
    let running = daemon(&project, &webhook(&project, &receiver));
    project.run("notify test").exits(0).says("sent    receiver 1 (webhook at 127.0.0.1)");
    running.stop();
    project.ok("notify test --settings settings.toml");
    assert_eq!(receiver.takes(2)[1]["type"], "test");
    receiver.answer_with(Some(302));
    project.run("notify test --settings settings.toml").exits(1).says("302").never_says("secret-path");

    project.write("short", "whsec_c2hvcnQ=");
    for (table, problem) in [
        ("slack = 'http://hooks.example.com/secret-path'", "bad.toml:1: a receiver's URL must be https"),
        ("slack = https://hooks.example.com/secret-path", "bad.toml:2"),
        ("slack = ['https://hooks.example.com/secret-path']", "bad.toml:2"),
        ("webhook = 'https://hooks.example.com/secret-path'", "needs a secret-file"),
        ("webhook = 'https://hooks.example.com/a'\nsecret-file = 'whsec_secret-path'", "takes a path"),
        ("webhook = 'https://hooks.example.com/a'\nsecret-file = 'short'", "at least 24 bytes"),
        ("slack = 'https://hooks.example.com/a'\ntypes = ['chang']", "no type of notice `chang`"),
        ("slack = 'https://hooks.example.com/a'\nset = 'shop'", "there is no setting `set`"),
    ] {
        project.write("bad.toml", &format!("[[notify]]\n{table}\n"));
        project.run("daemon --settings bad.toml").exits(2).says(problem).never_says("secret-path");
    }
}
