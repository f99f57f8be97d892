//! An open set holds stacks only with a role of its own, and they are seen with the set.

use super::Team;
use crate::support::aws::REGION;
use crate::support::manifests::*;
use crate::support::stacks::{cluster_config, stack};
use crate::support::{Cluster, FakeAws, Project};

const OTHER: &str = "222222222222";

#[test]
fn stacks_need_the_role_that_configure_gave_on_the_socket_and_use_no_other() {
    let aws = FakeAws::start();
    let (of_role, role) = (aws.at(OTHER, REGION), format!("--aws-role arn:aws:iam::{OTHER}:role/shop"));
    let lead_to_aws = |project: &mut Project| project.environment.extend(aws.environment());
    let team = Team::start_with(Cluster::shared(), "team-stacks", lead_to_aws, "");
    let (deployer, set) = (team.member("pipeline", "get,plan,apply,admin"), "--set team-stacks");
    for documents in [cluster_config("demo", &["name: web"]), stack("paint", "red")] {
        deployer.apply(std::slice::from_ref(&documents), set).exits(1).says("no AWS role");
    }
    assert!(aws.calls().is_empty());
    team.apply(&[stack("paint", "red")], set).exits(1).says("no AWS role");
    team.apply(&[stack("paint", "red")], &format!("{set} {role}")).exits(1).says("no AWS role");
    deployer.run(&format!("apply -f app.yaml {set} {role}")).exits(2).says("--aws-role");
    deployer.run(&format!("configure {set} {role}")).exits(1).says("cannot name an AWS role");

    team.ok(&format!("configure {set} {role}"));
    deployer.run(&format!("plan -f app.yaml {set}")).exits(0).says("Stack paint").never_says("left out");
    deployer.ok(&format!("apply -f app.yaml {set}"));
    assert_eq!(of_role.state().status("paint"), "CREATE_COMPLETE");
    assert!(aws.state().stacks.is_empty());
    team.run(&format!("apply -f app.yaml {set} {role}2")).exits(2).says("and no others");
    team.run(&format!("configure {set} --unset aws-role")).exits(1).says("no AWS role");

    deployer.run("why stack/paint").exits(0).says("was created");
    team.member("outsider", "").run("why stack/paint").exits(2);

    team.apply(&[stack("theirs", "zebra")], "--set theirs").exits(0);
    team.run("configure --set theirs --service-account team-stacks/deploy").exits(1).says("no AWS role");
    let reading = |stack: &str| [config_map("a", &format!("'${{stack:{stack}.Colour}}'"))];
    deployer
        .apply(&reading("theirs"), &team.place())
        .exits(1)
        .says("a stack that is not in set")
        .never_says("zebra");
    deployer.apply(&reading("paint"), &team.place()).exits(0);
    deployer.ok(&format!("delete {set} --allow-cascade"));
    deployer.run("why stack/paint").exits(0).says("was deleted");
}
