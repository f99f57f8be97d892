//! A source of a gated set proposes each commit once.

use super::Team;
use crate::support::manifests::*;
use crate::support::ssh_server::make_key;
use crate::support::{Repository, eventually, linger};

fn followed(name: &'static str) -> (Team, Repository) {
    let team = Team::start(name);
    let repository = Repository::init(team.path("repository"));
    repository.write("a.yaml", &config_map("a", "red")).commit("First");
    team.ok(&format!("configure --set {name} --approval always"));
    (team, repository)
}

#[track_caller]
fn proposes(team: &Team, commit: &str) -> u64 {
    eventually("the commit is proposed", || {
        team.json("proposals")["proposals"][0]["commit"]["id"]
            .as_str()
            .is_some_and(|id| id.starts_with(commit))
    });
    assert_eq!(team.proposals().len(), 1);
    team.proposals()[0]
}

#[test]
fn no_commit_gets_past_and_the_one_that_was_read_is_the_one_that_is_applied() {
    let (mut team, repository) = followed("gate-source");
    let approver = team.approver();
    team.ok("source add gate-source --git repository --interval 1s");
    let first = proposes(&team, &repository.head());
    team.run("source sync gate-source --accept")
        .exits(1)
        .says(&format!("Proposal {first} waits for approval"));
    team.run("source list").says("proposed");
    approver.run(&format!("proposals {first}")).says("not proven").says("+   colour: red");
    let events = team.events().len();
    linger();
    assert_eq!((team.events().len(), team.colour_of("a")), (events, None));
    approver.ok(&team.approval());

    proposes(&team, &repository.edit("a.yaml", "red", "pink").commit("Slip"));
    let slip = team.approval();
    repository.edit("a.yaml", "pink", "red").commit("Take it back");
    eventually("it is superseded", || team.proposals().is_empty());
    approver.run(&slip).exits(1).says("superseded");

    let rejected = proposes(&team, &repository.edit("a.yaml", "red", "green").commit("Green"));
    approver.ok(&format!("reject {rejected}"));
    team.comes_to_say("source list", "was rejected");
    team.daemon.take().unwrap().stop();
    let _daemon = team.daemon_with(&team.server.flags());
    linger();
    assert_eq!((team.proposals(), team.colour_of("a").unwrap()), (vec![], "red".into()));

    proposes(&team, &repository.edit("a.yaml", "green", "blue").commit_by("painter", "Blue"));
    team.ok("source pause gate-source");
    approver.run(&team.approval()).exits(1).says("is paused");
    team.ok("source resume gate-source");
    approver.ok(&team.approval());
    team.comes_to_say("why cm/a", "a.yaml:7");
    team.run("why cm/a").says("painter").says("approved by system:serviceaccount:gate-source:releaser");
    team.run("history --set gate-source").says("approved by").says("was rejected by");
    assert_eq!((team.proposals(), team.colour_of("a").unwrap()), (vec![], "blue".into()));
}

#[test]
fn a_signer_is_a_proven_author_and_cannot_approve() {
    let (team, repository) = followed("gate-signed");
    let (signer, approver) = (team.member("signer", "get,approve"), team.approver());
    team.write("signers", &format!("{} {}\n", signer.user, make_key(&team.path("signing"))));
    repository.git(&format!("config user.signingKey {}", team.path("signing").display()));
    repository.git("config gpg.format ssh");
    repository.git("config commit.gpgSign true");
    let commit = repository.edit("a.yaml", "red", "blue").commit("Signed");
    team.ok("source add gate-signed --git repository --signers signers");
    approver
        .run(&format!("proposals {}", proposes(&team, &commit)))
        .says(&signer.user)
        .never_says("not proven");
    signer.run(&team.approval()).exits(1).says("is your own");
    approver.ok(&team.approval());
}

#[test]
fn a_later_commit_hides_neither_the_one_that_makes_the_change_nor_its_author() {
    let (team, repository) = followed("gate-commits");
    let approver = team.approver();
    team.ok("source add gate-commits --git repository --interval 1s");
    proposes(&team, &repository.head());
    approver.ok(&team.approval());

    repository.edit("a.yaml", "red", "blue");
    repository.git_with(&[
        "commit",
        "--all",
        &format!("--author=Releaser <{}>", approver.user),
        "--message=Blue",
    ]);
    let id = proposes(&team, &repository.write("README.md", "Hello").commit_by("writer", "Say hello"));
    team.run("proposals").says("\"Blue\"").says("Releaser").never_says("writer");
    approver.run(&team.approval()).exits(1).says("is your own");
    approver.run(&format!("proposals {id}")).says("Say hello");

    proposes(&team, &repository.write("b.yaml", &config_map("b", "red")).commit_by("adder", "Add b"));
    team.run("proposals").says("2 commits: \"Add b\", \"Blue\"").says("adder").says("Releaser");
}
